"""Threads for calls that release the interpreter lock, as kernels do."""

import collections
import contextlib
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from alfagent.runtime.interrupts import check_interrupt, interrupts_deferred, time_limit


class Threads:
    """Keeps up to `count()` threads busy, the caller's among them. Its methods may be nested."""

    def __init__(self, count: Callable[[], int]) -> None:
        self.count = count
        # joblib's threads poll for results every 10 ms, about as long as a whole batch takes.
        self._executor: ThreadPoolExecutor | None = None
        self._closing = threading.Event()

    def run[T](self, calls: Sequence[Callable[[], T]]) -> list[T]:
        """The results of the calls, in their order. Other threads join in as they become free."""
        waiting, results = iter(list(enumerate(calls))), {}

        def work() -> None:
            try:
                for index, call in waiting:
                    check_interrupt()
                    results[index] = call()
            finally:
                collections.deque(waiting, maxlen=0)  # after an error, the others stop too

        with interrupts_deferred():
            helpers = [self._submit(work) for _ in range(min(self.count(), len(calls)) - 1)]
            work()
            for helper in helpers:
                if not helper.cancel():
                    helper.result()
        return [results[index] for index in range(len(calls))]

    @contextlib.contextmanager
    def meanwhile(self, call: Callable[[], None] | None) -> Iterator[None]:
        """Make any call on another thread during the block, or before it if there is no other."""
        if call is None:
            yield
        elif self.count() == 1:
            call()
            yield
        else:
            future = self._submit(call)
            yield
            future.result()

    def close(self) -> None:
        """Interrupt any call that is left, and wait for it. The next use starts new threads."""
        if self._executor:
            self._closing.set()
            self._executor.shutdown(cancel_futures=True)
            self._executor, self._closing = None, threading.Event()

    def _submit(self, call: Callable[[], None]) -> Future[None]:
        self._executor = self._executor or ThreadPoolExecutor(max(self.count() - 1, 1))
        return self._executor.submit(time_limit(math.inf, self._closing)(call))
