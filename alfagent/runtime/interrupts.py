"""Ctrl-C, SIGTERM and time limits, delivered at points where stopping is safe.

Python raises `KeyboardInterrupt` between any two bytecodes. Inside Numba that becomes a
`SystemError`, and inside a write it leaves the database out of step with the learner. Within
`cooperative_interrupts()` a signal is therefore only recorded, and its handler runs at the next
`check_interrupt()`. Code that never checks, such as an environment that blocks, is preempted after
a short delay. `interrupts_deferred()` turns preemption off.
"""

import contextlib
import itertools
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from types import FrameType
from typing import Any

SIGNALS = (signal.SIGINT, signal.SIGTERM)
PREEMPT_AFTER = 0.2  # seconds for which an interrupt waits for a check
PREEMPT_IMPORTS_AFTER = 5.0  # extension modules turn an exception into an ImportError
# Ignored by default, so one that arrives late does no harm. Windows has no such signal.
_PREEMPTION_SIGNAL: int | None = getattr(signal, "SIGURG", None)


class TimeUp(BaseException):
    """A time limit has passed. Like `KeyboardInterrupt`, it is not caught by `except Exception`."""


class _State:
    """The interrupts of one thread. Only the main thread receives signals."""

    def __init__(self) -> None:
        self.pending: dict[int, Callable[[], object]] = {}  # signal handlers still to run
        self.limits: tuple[Callable[[], bool], ...] = ()  # each says whether its time is up
        self.timed_out = False  # `TimeUp` was raised, and its clean-up must not be preempted
        self.preemptible = False
        self.overdue = 0.0  # seconds for which an interrupt has waited
        self.replaced: dict[int, Any] | None = None  # the original handlers, within a block
        self.in_block = threading.Event()
        self.watchdog: threading.Thread | None = None

    @property
    def is_due(self) -> bool:
        return bool(self.pending) or (not self.timed_out and any(up() for up in self.limits))


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.state = _main if threading.current_thread() is threading.main_thread() else _State()


_main = _State()
_thread = _PerThread()


def check_interrupt() -> None:
    """Run the handlers of signals that have arrived, or raise `TimeUp`. Call it in long loops."""
    state = _thread.state
    if state.pending:
        _run_pending(state)
    for is_up in state.limits:
        if is_up():
            state.timed_out = True
            raise TimeUp


def interrupt_main_thread() -> None:
    """From any thread, make the main thread's next check raise `KeyboardInterrupt`."""
    _main.pending[0] = partial(signal.default_int_handler, signal.SIGINT, None)


@contextlib.contextmanager
def time_limit(seconds: float, stop: threading.Event | None = None) -> Iterator[None]:
    """After this long, or once `stop` is set, `check_interrupt` raises `TimeUp` in this thread."""
    state, deadline = _thread.state, time.monotonic() + seconds
    outer = state.limits
    try:
        state.limits += (lambda: time.monotonic() >= deadline or bool(stop and stop.is_set()),)
        yield
    finally:
        state.limits, state.timed_out = outer, False


def cooperative_interrupts() -> contextlib.AbstractContextManager[None]:
    """Postpone the Python handlers of SIGINT and SIGTERM to the next check or preemption.

    Blocks of both kinds nest, and the innermost decides whether preemption is allowed. A signal
    that is still pending is delivered at the end of the outermost.
    """
    return _block(preemptible=True)


def interrupts_deferred() -> contextlib.AbstractContextManager[None]:
    """As `cooperative_interrupts`, but only an explicit `check_interrupt` can raise."""
    return _block(preemptible=False)


@contextlib.contextmanager
def _block(preemptible: bool) -> Iterator[None]:
    state = _thread.state
    is_outermost = state is _main and state.replaced is None
    with _signals_recorded(state) if is_outermost else contextlib.nullcontext():
        outer = state.preemptible
        try:
            state.preemptible = preemptible
            yield
        finally:
            state.preemptible = outer


@contextlib.contextmanager
def _signals_recorded(state: _State) -> Iterator[None]:
    replaced: dict[int, Any] = {n: h for n in SIGNALS if callable(h := signal.getsignal(n))}
    if _PREEMPTION_SIGNAL and signal.getsignal(_PREEMPTION_SIGNAL) == signal.SIG_DFL:
        replaced[_PREEMPTION_SIGNAL] = signal.SIG_DFL

    def on_signal(number: int, frame: FrameType | None) -> None:
        if state.replaced is not replaced:  # other code kept this handler beyond the block
            if callable(replaced[number]):
                replaced[number](number, frame)
        elif number == _PREEMPTION_SIGNAL or (sys.platform == "win32" and state.pending):
            if state.preemptible and state.is_due and _can_raise_in(frame, state.overdue):
                check_interrupt()
        else:
            state.pending[number] = partial(replaced[number], number, frame)

    try:
        state.replaced = replaced
        for number in replaced:
            signal.signal(number, on_signal)
        if _PREEMPTION_SIGNAL in replaced:
            _wake_watchdog(state)
        yield
    finally:
        state.in_block.clear()
        state.replaced = None
        for number, handler in replaced.items():
            if signal.getsignal(number) is on_signal:  # else the block installed its own
                signal.signal(number, handler)
        _run_pending(state)


def _run_pending(state: _State) -> None:
    # All are taken at once, so that none is left to surface later if the first raises.
    handlers = [state.pending.pop(number, None) for number in list(state.pending)]
    for handler in filter(None, handlers):
        handler()


def _wake_watchdog(state: _State) -> None:
    # One thread serves all blocks: starting one for each would slow short generations.
    if state.watchdog is None:
        state.watchdog = threading.Thread(
            target=_preempt_when_overdue, args=[state], name="alfagent-watchdog", daemon=True
        )
        state.watchdog.start()
    state.in_block.set()


def _preempt_when_overdue(state: _State) -> None:
    while _PREEMPTION_SIGNAL and state.in_block.wait():
        was_due = state.is_due
        time.sleep(PREEMPT_AFTER)
        state.overdue = state.overdue + PREEMPT_AFTER if was_due and state.is_due else 0.0
        if state.overdue and state.preemptible:
            signal.pthread_kill(threading.main_thread().ident or 0, _PREEMPTION_SIGNAL)


def _can_raise_in(frame: FrameType | None, overdue: float) -> bool:
    """Whether an exception would reach our code unchanged from this point of the call stack."""
    frames = [each for each, _ in traceback.walk_stack(frame)]
    if any(each.f_code.co_name == "__del__" for each in frames):
        return False
    packages = [str(each.f_globals.get("__name__")).partition(".")[0] for each in reversed(frames)]
    called = set(itertools.dropwhile(lambda package: package != "alfagent", packages))
    is_importing = "importlib" in called and overdue < PREEMPT_IMPORTS_AFTER
    return not (is_importing or called & {"numba", "llvmlite"})


def _reset_after_fork() -> None:
    """A forked child never reaches a check, so it gets the original handlers back."""
    global _main
    replaced, _main.replaced = _main.replaced or {}, None
    _main.pending.clear()
    for number, handler in replaced.items():
        signal.signal(number, handler)
    _thread.state = _main = _State()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_reset_after_fork)
