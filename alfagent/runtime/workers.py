"""Worker processes that fail independently and clean up before they exit.

The executors of loky and `concurrent.futures` kill every worker when one dies, and cannot interrupt
a running call. Here each worker has a pipe of its own for tasks, and all share a lifeline: a pipe
whose closing interrupts them. The operating system closes both if the parent is killed.
"""

import atexit
import contextlib
import math
import os
import pickle
import signal
import sys
import threading
import time
import traceback
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from multiprocessing import connection, resource_tracker
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

import cloudpickle

from alfagent.errors import EpisodeError
from alfagent.runtime.interrupts import (
    SIGNALS,
    check_interrupt,
    interrupt_main_thread,
    interrupts_deferred,
)

POLL_SECONDS = 0.05  # between checks for interrupts while waiting
# A worker is killed if it takes longer than this to give up its task, or then to clean up.
STOP_SECONDS, EXIT_SECONDS = 5.0, 30.0


class WorkerDiedError(EpisodeError):
    """A worker process ended without answering its task."""


class RemoteTraceback(Exception):  # noqa: N818
    """Shown as the cause of an error that was raised in a worker."""


class Workers[Task, Result]:
    """Calls `function(task)` in up to `count` processes, which start when they are needed.

    Workers leave Ctrl-C and SIGTERM to the parent. `function` runs with interrupts deferred, and
    after `interrupt()` its next check raises `KeyboardInterrupt`.

    Args:
        finalizer: called in each worker before it exits. It is pickled together with `function`,
            so they can be methods of one object.
        variables: environment variables to set in the workers.
    """

    def __init__(
        self,
        count: int,
        function: Callable[[Task], Result],
        finalizer: Callable[[], None] | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        self.count, self._variables = count, dict(variables or {})
        self._program: bytes = cloudpickle.dumps((function, finalizer))
        self._their_lifeline, self._lifeline = connection.Pipe(duplex=False)
        self._processes: dict[Connection, BaseProcess] = {}
        self._queued: deque[tuple[Task, Future[Result]]] = deque()
        self._running: dict[Connection, Future[Result]] = {}
        self._kill_at = math.inf
        _instances.add(self)
        # Registered last, it runs before multiprocessing's exit handler waits for the workers.
        atexit.unregister(_close_all)
        atexit.register(_close_all)

    @property
    def is_busy(self) -> bool:
        return bool(self._queued or self._running)

    def submit(self, task: Task) -> Future[Result]:
        """Queue a task. Its future is resolved by `poll` or `as_completed`."""
        future: Future[Result] = Future()
        self._queued.append((task, future))
        return future

    def as_completed(self) -> Iterator[Future[Result]]:
        """Yield futures until no task is left. After an interrupt it can be called again."""
        while self.is_busy:
            check_interrupt()
            yield from self.poll(POLL_SECONDS)

    def poll(self, timeout: float = 0.0) -> list[Future[Result]]:
        """Hand out queued tasks, and return the futures that finish within `timeout` seconds."""
        with interrupts_deferred():
            self._hand_out()
            ready: list[Any] = connection.wait(list(self._running), timeout)
            if time.monotonic() > self._kill_at:
                for pipe in self._running.keys() - ready:
                    _kill(self._processes[pipe])
            # A child of a dead worker may still hold its pipe open.
            ready = ready or [p for p in self._running if not self._processes[p].is_alive()]
            return [self._receive(pipe) for pipe in ready]

    def interrupt(self, grace: float | None = None) -> None:
        """Cancel queued tasks, and give running ones `grace` seconds to end. This is final."""
        while self._queued:
            self._queued.pop()[1].cancel()
        self._lifeline.close()
        seconds = STOP_SECONDS if grace is None else grace
        self._kill_at = min(self._kill_at, time.monotonic() + seconds)

    def close(self) -> None:
        """Interrupt the workers, and wait until they have run the finalizer and exited."""
        with interrupts_deferred():
            self.interrupt()
            while self._running:
                self.poll(POLL_SECONDS)
            deadline = time.monotonic() + EXIT_SECONDS
            for process in self._disconnect():
                process.join(max(0.0, deadline - time.monotonic()))
                _kill(process)

    def _disconnect(self) -> list[BaseProcess]:
        processes, self._processes, self._running = self._processes, {}, {}
        for pipe in (self._lifeline, self._their_lifeline, *processes):
            pipe.close()
        return list(processes.values())

    def _hand_out(self) -> None:
        # All start before any is sent a task, because a large send waits for its reader.
        while len(self._processes) < min(self.count, len(self._running) + len(self._queued)):
            self._start_worker()
        for pipe in self._processes:
            if self._queued and pipe not in self._running:
                task, future = self._queued.popleft()
                message = cloudpickle.dumps(task)
                self._running[pipe] = future
                with contextlib.suppress(ConnectionError):  # `_receive` reports the death
                    pipe.send_bytes(message)

    def _start_worker(self) -> None:
        # Unlike multiprocessing's, loky's processes do not run the user's script again.
        from joblib.externals.loky.backend import get_context

        ours, theirs = connection.Pipe()
        arguments = theirs, self._their_lifeline, self._program
        process = get_context("loky").Process(target=_serve, args=arguments, env=self._variables)
        with theirs, _signals_blocked():
            process.start()
        self._processes[ours] = process

    def _receive(self, pipe: Connection) -> Future[Result]:
        future = self._running.pop(pipe)
        try:
            message = pipe.recv_bytes() if pipe.poll() else None
        except EOFError, OSError:
            message = None
        if message is None:
            pipe.close()
            future.set_exception(WorkerDiedError(_cause_of_death(self._processes.pop(pipe))))
            return future
        value, remote_traceback = pickle.loads(message)
        if remote_traceback is None:
            future.set_result(value)
        else:
            value.__cause__ = RemoteTraceback(f"\n{remote_traceback}")
            future.set_exception(value)
        return future


@contextlib.contextmanager
def picklable_errors() -> Iterator[None]:
    """Replace an error that pickling would break or strip of its notes with an `EpisodeError`."""
    try:
        yield
    except Exception as error:
        notes = getattr(error, "__notes__", [])
        try:
            copy = pickle.loads(cloudpickle.dumps(error))
        except Exception:
            copy = None
        if copy is not None and getattr(copy, "__notes__", []) == notes:
            raise
        substitute = EpisodeError(f"{type(error).__name__}: {error}")
        substitute.__notes__ = list(notes)
        raise substitute from error


@contextlib.contextmanager
def _signals_blocked() -> Iterator[None]:
    """A process started within this block inherits the mask, so it survives its own start-up."""
    if sys.platform == "win32":
        yield
        return
    from joblib.externals.loky.backend import resource_tracker as loky_tracker

    # The first worker would start these, and starting them unblocks the signals.
    resource_tracker.ensure_running()
    loky_tracker.ensure_running()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _kill(process: BaseProcess) -> None:
    if process.pid and process.is_alive():
        os.kill(process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        process.join()


def _cause_of_death(process: BaseProcess) -> str:
    process.join(STOP_SECONDS)
    _kill(process)
    code = process.exitcode or 0
    cause = f"signal {-code}, {signal.strsignal(-code)}" if code < 0 else f"exit status {code}"
    return f"A worker died ({cause})."


def _serve(pipe: Connection, lifeline: Connection, program: bytes) -> None:
    """A worker's main function: answer tasks until the parent closes the pipe."""
    _leave_signals_to_parent()
    threading.Thread(target=_watch, args=[lifeline], daemon=True).start()
    function = finalizer = None
    with contextlib.suppress(KeyboardInterrupt), interrupts_deferred():
        with contextlib.suppress(EOFError, OSError):
            while message := pipe.recv_bytes():
                try:
                    with picklable_errors():
                        check_interrupt()
                        if function is None:
                            function, finalizer = pickle.loads(program)
                        reply = cloudpickle.dumps((function(pickle.loads(message)), None))
                except BaseException as error:
                    reply = cloudpickle.dumps((error, traceback.format_exc()))
                pipe.send_bytes(reply)
        if finalizer:
            finalizer()


def _leave_signals_to_parent() -> None:
    worker = os.getpid()

    # Not SIG_IGN, which would make the environment's own subprocesses impossible to terminate.
    def ignore(number: int, _: object) -> None:
        if os.getpid() != worker:  # in a forked child
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    for number in SIGNALS:
        signal.signal(number, ignore)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)


def _watch(lifeline: Connection) -> None:
    with contextlib.suppress(EOFError, OSError):
        lifeline.recv_bytes()
    interrupt_main_thread()
    time.sleep(2 * EXIT_SECONDS)  # a parent that is alive has killed a stuck worker by then
    os._exit(1)


_instances: weakref.WeakSet[Workers[Any, Any]] = weakref.WeakSet()


def _close_all() -> None:
    for workers in list(_instances):
        workers.close()


def _disconnect_all() -> None:
    """A forked child must not keep the pipes open, or the workers would not see them close."""
    for workers in list(_instances):
        workers._disconnect()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disconnect_all)
