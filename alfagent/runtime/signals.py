"""Ctrl-C and SIGTERM: the main process handles them, at a moment when it can."""

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator


@contextlib.contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Hold both back until the end. A process started meanwhile is born deaf to Ctrl-C."""
    received: list[int] = []
    on_main_thread = threading.current_thread() is threading.main_thread()
    handlers = {
        number: signal.signal(number, lambda arrived, _: received.append(arrived))
        for number in (signal.SIGINT, signal.SIGTERM)
        if on_main_thread and signal.getsignal(number) is not None
    }
    if sys.platform != "win32":
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        if sys.platform != "win32":
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for arrived in received:
            signal.raise_signal(arrived)


def tie_to_parent(parent: int) -> None:
    """Make this worker leave Ctrl-C to its parent, and end when the parent does, however."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
