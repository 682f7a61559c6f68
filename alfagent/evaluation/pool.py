"""Chooses where episodes run: in this process, on its threads, on workers or on a cluster.

An episode's result depends only on its network and seed, so the choice affects only the time taken.
Modules for workers are imported on first use, because joblib adds a tenth of a second to a run.
"""

import contextlib
import functools
import logging
import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from alfagent.envs.capabilities import Env
from alfagent.errors import EpisodeError
from alfagent.evaluation.rollout import EpisodeResult, RolloutRunner, RolloutSpec
from alfagent.policies.interface import Interface
from alfagent.runtime.interrupts import check_interrupt, interrupts_deferred
from alfagent.runtime.threads import Threads

if TYPE_CHECKING:
    from alfagent.evaluation.cluster import Cluster
    from alfagent.evaluation.remote import Chunk, RemoteRunner
    from alfagent.runtime.workers import Workers

ATTEMPTS = 3  # for a chunk of episodes whose worker dies
# Each defaults to 1 in a worker, which has one core.
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# With n_jobs=-1, workers start after this much play, so that their start-up is a small part of the
# run. They then get every batch that is expected to take longer than a round trip.
SECONDS_BEFORE_WORKERS = 2.0
SECONDS_PER_ROUND_TRIP = 0.03
SECONDS_PER_CHOICE = 0.1  # of play in this process, after which workers may take over the batch
# After this much play, importing joblib to learn a container's CPU quota is a small part of a run.
SECONDS_BEFORE_QUOTA = 2.0


class Pool:
    """Plays batches of episodes, and checks for interrupts while it does.

    Args:
        env: the environment for episodes in this process. The caller closes it.
        factory: builds an equal environment in a worker. None keeps episodes in this process.
        n_jobs: as in joblib, but -1 starts workers only once they would be faster.
    """

    def __init__(
        self, env: Env, factory: Callable[[], Env] | None, interface: Interface, n_jobs: int
    ) -> None:
        self._runner = RolloutRunner(env, interface)
        self._factory, self._interface, self._n_jobs = factory, interface, n_jobs
        self.threads = Threads(self._n_threads)
        self._workers: Workers[Chunk, list[EpisodeResult]] | None = None
        self._cluster: Cluster | None = None
        self._seconds_played = self._seconds_per_episode = 0.0

    def play(self, specs: Sequence[RolloutSpec]) -> list[EpisodeResult]:
        """The results in the order of `specs`. If it raises, no worker is left playing."""
        results: list[EpisodeResult] = []
        try:
            while len(results) < len(specs):
                started = time.perf_counter()
                played, n_parallel = self._play(specs[len(results) :])
                seconds = time.perf_counter() - started
                self._seconds_played += seconds
                self._seconds_per_episode = seconds * n_parallel / len(played)
                results += played
        except BaseException:
            self.close()
            raise
        return results

    def close(self) -> None:
        """End threads and workers, and close the workers' environments. `play` restarts them."""
        with interrupts_deferred(), contextlib.closing(self.threads):
            self._close_workers()

    def _close_workers(self) -> None:
        with interrupts_deferred(), contextlib.ExitStack() as stack:
            if self._workers:
                stack.callback(self._workers.close)
            if self._cluster:
                stack.callback(self._cluster.close)
            self._workers = self._cluster = None

    def _play(self, specs: Sequence[RolloutSpec]) -> tuple[list[EpisodeResult], int]:
        """The results of the first episodes or of all, and how many were played at a time."""
        if len(specs) > 1 and self._n_jobs != 1 and not _in_joblib_worker():
            can_copy = self._factory is not None and _can_use_processes()
            if can_copy and user_chose_backend():
                return self._play_on_backend(specs)
            if self._runner.is_compiled:  # sending its episodes would take as long as playing them
                calls = [functools.partial(self._runner.play, spec) for spec in specs]
                return self.threads.run(calls), self._n_threads()
            if can_copy and (self._n_jobs != -1 or self._workers_pay_off(len(specs))):
                return self._play_on_workers(specs)
        results, deadline = [], time.perf_counter() + SECONDS_PER_CHOICE
        for spec in specs:
            check_interrupt()
            results.append(self._runner.play(spec))
            if time.perf_counter() > deadline:
                break
        return results, 1

    @functools.cached_property
    def _n_local(self) -> int:
        return count_jobs(self._n_jobs)

    @functools.cached_property
    def _remote_runner(self) -> RemoteRunner:
        from alfagent.evaluation.remote import RemoteRunner

        assert self._factory is not None
        return RemoteRunner(self._factory, self._interface)

    def _n_threads(self) -> int:
        is_short = self._seconds_played < SECONDS_BEFORE_QUOTA and "joblib" not in sys.modules
        if is_short and self._n_jobs == -1 and "LOKY_MAX_CPU_COUNT" not in os.environ:
            return os.process_cpu_count() or 1
        return 1 if _in_joblib_worker() else self._n_local

    def _local_workers(self) -> Workers[Chunk, list[EpisodeResult]]:
        from alfagent.runtime.workers import Workers

        if self._workers is None:
            runner = self._remote_runner
            limits = {name: os.environ.get(name, "1") for name in THREAD_LIMITS}
            self._workers = Workers(self._n_local, runner.play, runner.close, limits)
        return self._workers

    def _workers_pay_off(self, n_episodes: int) -> bool:
        """Start the workers when it is time, and use them once they have built environments."""
        if (
            self._seconds_played < SECONDS_BEFORE_WORKERS
            or self._seconds_per_episode * n_episodes < SECONDS_PER_ROUND_TRIP
            or self._n_local == 1
        ):
            return False
        try:
            is_new, workers = self._workers is None, self._local_workers()
            for _ in range(workers.count if is_new else 0):
                workers.submit([])
            for future in workers.poll():
                future.result()
        except Exception as error:
            # The user did not ask for workers, so failing to start them does not end the run.
            logging.getLogger("alfagent").warning("Playing in one process: %s", error)
            self._factory = None
            self._close_workers()
            return False
        return not workers.is_busy

    def _play_on_workers(self, specs: Sequence[RolloutSpec]) -> tuple[list[EpisodeResult], int]:
        from alfagent.runtime.workers import WorkerDiedError

        workers = self._local_workers()
        chunks = _shrinking_chunks(specs, workers.count)
        indices: dict[Future[list[EpisodeResult]], int] = {
            workers.submit(chunk): index for index, chunk in enumerate(chunks)
        }
        results, deaths = {}, [0] * len(chunks)
        for future in workers.as_completed():
            if (index := indices.get(future)) is None:
                continue  # an empty chunk, sent to start a worker
            try:
                results[index] = future.result()
            except WorkerDiedError as error:
                deaths[index] += 1
                if deaths[index] == ATTEMPTS:
                    raise EpisodeError(
                        f"{error} This happened {ATTEMPTS} times on the same episodes. The "
                        "environment may be crashing or running out of memory; n_jobs=1 shows how."
                    ) from None
                indices[workers.submit(chunks[index])] = index
        return [result for index in sorted(results) for result in results[index]], workers.count

    def _play_on_backend(self, specs: Sequence[RolloutSpec]) -> tuple[list[EpisodeResult], int]:
        import joblib
        from joblib.parallel import BACKENDS

        backend = _active_backend()
        if type(backend) is BACKENDS.get("multiprocessing"):
            return self._play_on_workers(specs)  # its own would be terminated after each batch
        if isinstance(backend, BACKENDS.get("dask", ())):
            from alfagent.evaluation.cluster import Cluster, count_threads

            count = count_threads(backend.client)
            if self._cluster is None or self._cluster.client is not backend.client:
                self._close_workers()
                with interrupts_deferred():
                    self._cluster = Cluster(backend, self._remote_runner)
            results = self._cluster.play(_shrinking_chunks(specs, count))
        else:
            # No later call is sure to reach the same worker, so each closes its environment.
            count = joblib.effective_n_jobs(self._n_jobs)
            size = -(-len(specs) // count)
            play = joblib.delayed(self._remote_runner.play_and_close)
            calls = [play(specs[start : start + size]) for start in range(0, len(specs), size)]
            results = joblib.Parallel(self._n_jobs, batch_size=1)(calls)
        return [result for chunk in results for result in chunk], count


def count_jobs(n_jobs: int) -> int:
    """The processes that `n_jobs` stands for on this machine, within a container's CPU quota."""
    if n_jobs > 0:
        return n_jobs
    import joblib

    return max(1, int(joblib.cpu_count()) + 1 + n_jobs)


def user_chose_backend() -> bool:
    """Whether `joblib.parallel_config` names a backend, other than loky, to send episodes to."""
    if (backend := _active_backend()) is None:
        return False
    from joblib.parallel import BACKENDS

    is_default = type(backend) is BACKENDS.get("loky")
    return not is_default and not _in_joblib_worker() and _can_use_processes()


def _active_backend() -> Any:
    if "joblib" not in sys.modules:  # then no backend can have been chosen
        return None
    from joblib.parallel import get_active_backend

    return get_active_backend()[0]


def _in_joblib_worker() -> bool:
    """If so, the outer `joblib.Parallel` already occupies the cores."""
    return bool(getattr(_active_backend(), "nesting_level", 0))


def _can_use_processes() -> bool:
    """Not under a backend of threads, and not in a daemon, which may have no children."""
    uses_threads = getattr(_active_backend(), "uses_threads", False)
    return not uses_threads and not multiprocessing.current_process().daemon


def _shrinking_chunks(specs: Sequence[RolloutSpec], n_workers: int) -> list[Chunk]:
    """Guided self-scheduling: large chunks first, then small ones to even out the finish."""
    chunks = []
    while specs:
        size = max(1, len(specs) // (2 * n_workers))
        chunks.append(specs[:size])
        specs = specs[size:]
    return chunks
