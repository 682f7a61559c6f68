"""Exit statuses, beyond those that click gives."""

INTERRUPTED = 130  # after Ctrl-C or SIGTERM
