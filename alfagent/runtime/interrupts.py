"""Ctrl-C, SIGTERM and time limits, delivered at points where stopping is safe.

Python raises `KeyboardInterrupt` between any two bytecodes. Inside Numba that turns into a
`SystemError`, and inside a write it separates the database from the learner. So within
`cooperative_interrupts()` a signal is only noted, and its handler runs at the next
`check_interrupt()`. Code that never checks, such as a user's `input()`, is interrupted where it
stands after a short delay.
"""

import contextlib
import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from types import FrameType
from typing import Any

SIGNALS = (signal.SIGINT, signal.SIGTERM)
FORCE_AFTER = 0.25  # seconds without a check
_UNSAFE_PACKAGES = ("numba", "llvmlite", "importlib")  # they garble or swallow an exception


class TimeUp(BaseException):
    """A time limit has passed. Like `KeyboardInterrupt`, `except Exception` lets it through."""


@dataclass
class _Interrupts:
    pending: list[Callable[[], object]] = field(default_factory=list)  # handlers still to run
    deadline: float = math.inf  # of `time.monotonic`
    active: bool = False  # within `cooperative_interrupts`
    deferred: int = 0  # depth of `interrupts_deferred`
    forced: bool = False  # the next signal comes from our own watchdog

    @property
    def due(self) -> bool:
        return bool(self.pending) or time.monotonic() > self.deadline


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.interrupts = _Interrupts()


_thread = _PerThread()


def check_interrupt() -> None:
    """Run the handler of a signal that has arrived, or raise `TimeUp`. Call it in long loops."""
    interrupts = _thread.interrupts
    if interrupts.pending:
        interrupts.pending.pop()()
    if time.monotonic() > interrupts.deadline:
        raise TimeUp


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[Callable[[], None]]:
    """After this long, `check_interrupt` raises `TimeUp` in this thread.

    Yields a function with which any thread can end the time early.
    """
    interrupts = _thread.interrupts
    outer = interrupts.deadline
    interrupts.deadline = min(outer, time.monotonic() + seconds)
    try:
        yield partial(setattr, interrupts, "deadline", -math.inf)
    finally:
        if interrupts.deadline != -math.inf:
            interrupts.deadline = outer


@contextlib.contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Within this, only an explicit `check_interrupt` can raise."""
    with cooperative_interrupts():
        _thread.interrupts.deferred += 1
        try:
            yield
        finally:
            _thread.interrupts.deferred -= 1


@contextlib.contextmanager
def cooperative_interrupts() -> Iterator[None]:
    """Postpone the Python handlers of SIGINT and SIGTERM, at the latest to the end of the block."""
    interrupts = _thread.interrupts
    if interrupts.active or threading.current_thread() is not threading.main_thread():
        yield
        return
    handlers: dict[int, Any] = {n: h for n in SIGNALS if callable(h := signal.getsignal(n))}

    def note(number: int, frame: FrameType | None) -> None:
        if not interrupts.forced:
            interrupts.pending[:] = [partial(handlers[number], number, frame)]
            return
        interrupts.forced = False
        if not interrupts.deferred and _can_raise_in(frame):
            check_interrupt()

    finished = threading.Event()
    watchdog = threading.Thread(
        target=_force_when_overdue, args=(interrupts, list(handlers), finished), daemon=True
    )
    for number in handlers:
        signal.signal(number, note)
    interrupts.active = True
    watchdog.start()
    try:
        yield
    finally:
        interrupts.deferred += 1
        finished.set()
        watchdog.join()
        interrupts.deferred -= 1
        interrupts.active = interrupts.forced = False
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if interrupts.pending:
            interrupts.pending.pop()()


def _force_when_overdue(
    interrupts: _Interrupts, numbers: list[int], finished: threading.Event
) -> None:
    was_due = False
    while numbers and not finished.wait(FORCE_AFTER):
        if was_due and interrupts.due and sys.platform != "win32":
            interrupts.forced = True
            signal.pthread_kill(threading.main_thread().ident or 0, numbers[0])
        was_due = interrupts.due


def _can_raise_in(frame: FrameType | None) -> bool:
    """Whether the calls since our own code's last are free of the unsafe packages."""
    while frame is not None:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package in _UNSAFE_PACKAGES:
            return False
        frame = None if package == "alfagent" else frame.f_back
    return True
