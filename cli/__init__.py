"""The `alfagent` command. This module imports almost nothing, so that signals are handled early."""

import signal
import sys
from typing import TYPE_CHECKING, Any

from alfagent.cli.status import INTERRUPTED

if TYPE_CHECKING:
    from alfagent.cli.commands import cli as cli


def main() -> None:
    """Run a command. Ctrl-C or SIGTERM ends it with `INTERRUPTED` and without a traceback."""
    signalled = running = False

    def on_signal(*_: object) -> None:
        nonlocal signalled
        signalled = True
        if running:
            raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, on_signal)
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as it is in a background job
        signal.signal(signal.SIGINT, on_signal)

    from alfagent.cli.commands import cli, log_to_stderr
    from alfagent.cli.failures import describe_error
    from alfagent.runtime.interrupts import SIGNALS, cooperative_interrupts, interrupts_deferred

    log_to_stderr()
    try:
        with interrupts_deferred():
            try:
                running = True
                if not signalled:
                    with cooperative_interrupts():
                        cli()
            finally:
                running = False
    except BaseException as error:
        if not signalled:
            raise
        if isinstance(error, Exception):  # the signal may have ended an environment's subprocess
            sys.stderr.write(f"Error: {describe_error(error)}\n")
    finally:
        for number in SIGNALS:  # Python restores the default handlers while it shuts down
            signal.signal(number, signal.SIG_IGN)
    raise SystemExit(INTERRUPTED)


def __getattr__(name: str) -> Any:
    if name != "cli":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from alfagent.cli.commands import cli

    return cli
