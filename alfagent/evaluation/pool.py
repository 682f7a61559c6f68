"""Where episodes run: in this process, on its threads, or on joblib's workers.

An episode's result depends on its network and seed alone, so the choice changes only the time.
"""

import functools
import logging
import os
import pickle
import sys
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing import resource_tracker
from typing import Any

from alfagent.envs.capabilities import Env
from alfagent.errors import EpisodeError
from alfagent.evaluation.rollout import EpisodeResult, RolloutRunner, RolloutSpec
from alfagent.policies.interface import Interface
from alfagent.runtime.signals import interrupts_deferred, tie_to_parent

ATTEMPTS = 3  # for a batch whose worker dies
CHUNKS_PER_WORKER = 8
# Each is set to 1, since a worker has one core.
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# With n_jobs=-1, workers start once a run has played this long, so that their start is a small
# part of it. After that they get each batch that should take longer than a call to them.
SECONDS_BEFORE_WORKERS = 6.0
SECONDS_PER_CALL = 0.03


@dataclass
class WorkerSpec:
    """All that a worker needs in order to play."""

    factory: Callable[[], Env]
    interface: Interface

    @functools.cached_property
    def packed(self) -> bytes:
        """Pickled once, since that takes longer than many a chunk of episodes."""
        import cloudpickle

        # The id makes a worker that outlives a run, as Dask's do, build a new environment.
        return bytes(cloudpickle.dumps((uuid.uuid4(), self.factory, self.interface)))


class Pool:
    """`factory` makes faithful copies of `env`. Without one, episodes stay in this process."""

    def __init__(
        self, env: Env, factory: Callable[[], Env] | None, interface: Interface, n_jobs: int
    ) -> None:
        self._runner, self._n_jobs = RolloutRunner(env, interface), n_jobs
        self._worker_spec = WorkerSpec(factory, interface) if factory else None
        self._threads: ThreadPoolExecutor | None = None
        self._warm_up: threading.Thread | None = None
        self._processes: Any = None
        self._seconds_played = self._seconds_per_episode = 0.0

    def play(self, episodes: Sequence[RolloutSpec]) -> list[EpisodeResult]:
        if len(episodes) > 1 and self._worker_spec and self._n_jobs != 1:
            if self._n_jobs != -1 or user_chose_backend():
                return self._play_on_workers(self._worker_spec, episodes)
            if self._runner.is_compiled:
                return self._play_on_threads(episodes)
            if self._workers_pay_off(self._worker_spec, len(episodes)):
                return self._play_on_workers(self._worker_spec, episodes)
        started = time.perf_counter()
        outcomes = [self._runner.play(episode) for episode in episodes]
        self._note(time.perf_counter() - started, len(episodes))
        return outcomes

    def close(self) -> None:
        if self._threads:
            self._threads.shutdown(cancel_futures=True)
        if self._warm_up:
            self._warm_up.join()
        self._end_processes()
        self._threads = self._warm_up = None

    def _end_processes(self) -> None:
        if self._processes:
            # loky forgets the calls that wait, but not their numbers, and then trips over those.
            with (waiting := self._processes._work_ids).mutex:
                waiting.queue.clear()
            self._processes.shutdown(kill_workers=True)
        self._processes = None

    def _note(self, seconds: float, n_episodes: int) -> None:
        if n_episodes:
            self._seconds_played += seconds
            self._seconds_per_episode = seconds / n_episodes

    def _play_on_threads(self, episodes: Sequence[RolloutSpec]) -> list[EpisodeResult]:
        # joblib's threads poll for results every 10 ms, about as long as a whole batch takes.
        n_helpers = (os.process_cpu_count() or 1) - 1
        self._threads = self._threads or ThreadPoolExecutor(max(n_helpers, 1))
        waiting, outcomes = iter(list(enumerate(episodes))), {}

        def work() -> None:
            for index, episode in waiting:
                outcomes[index] = self._runner.play(episode)

        helpers = [self._threads.submit(work) for _ in range(min(n_helpers, len(episodes) - 1))]
        work()
        for helper in helpers:
            helper.result()
        return [outcomes[index] for index in range(len(episodes))]

    def _workers_pay_off(self, worker_spec: WorkerSpec, n_episodes: int) -> bool:
        if self._seconds_per_episode * n_episodes < SECONDS_PER_CALL or os.process_cpu_count() == 1:
            return False
        if self._warm_up is None and self._seconds_played > SECONDS_BEFORE_WORKERS:
            self._warm_up = threading.Thread(target=self._start_workers, args=[worker_spec])
            self._warm_up.start()
        return self._warm_up is not None and not self._warm_up.is_alive()

    def _start_workers(self, worker_spec: WorkerSpec) -> None:
        try:
            self._dispatch(worker_spec, [[]] * CHUNKS_PER_WORKER)
        except Exception as error:
            # Nobody asked for workers, so a factory that cannot travel is no reason to stop.
            logging.getLogger("alfagent").warning("Playing in one process: %s", error)
            self._worker_spec = None

    def _play_on_workers(
        self, worker_spec: WorkerSpec, episodes: Sequence[RolloutSpec]
    ) -> list[EpisodeResult]:
        import joblib

        n_workers = joblib.effective_n_jobs(self._n_jobs)
        chunks = _shrinking_chunks(episodes, n_workers)
        started = time.perf_counter()
        results = self._dispatch(worker_spec, chunks)
        self._note((time.perf_counter() - started) * n_workers, len(episodes))
        return [outcome for chunk in results for outcome in chunk]

    def _dispatch(self, worker_spec: WorkerSpec, chunks: list[Sequence[RolloutSpec]]) -> Any:
        import joblib
        from joblib.externals import loky
        from joblib.externals.loky.process_executor import TerminatedWorkerError

        play = functools.partial(_play_chunk, worker_spec.packed)
        if user_chose_backend():
            parallel = joblib.Parallel(self._n_jobs, batch_size=1, pre_dispatch="all")
            return parallel(map(joblib.delayed(play), chunks))
        if sys.platform != "win32":  # started with the first worker, it would let Ctrl-C reach them
            resource_tracker.ensure_running()
        # joblib's own pool, but not through `Parallel`, which polls for results every 10 ms.
        for _ in range(ATTEMPTS):
            self._processes = self._processes or loky.ProcessPoolExecutor(
                joblib.effective_n_jobs(self._n_jobs),
                initializer=tie_to_parent,
                initargs=(os.getpid(),),
                env={name: os.environ.get(name, "1") for name in THREAD_LIMITS},
            )
            try:
                # Not `map`: it cancels on an error, which loky's shutdown does not survive.
                with interrupts_deferred():
                    futures = [self._processes.submit(play, chunk) for chunk in chunks]
                return [future.result() for future in futures]
            except TerminatedWorkerError:
                self._end_processes()
        raise EpisodeError(
            f"A worker died {ATTEMPTS} times on the same episodes. The environment may be crashing "
            "or running out of memory; n_jobs=1 shows how."
        )


def user_chose_backend() -> bool:
    if "joblib" not in sys.modules:  # importing it would add a tenth of a second to every run
        return False
    from joblib.parallel import LokyBackend, get_active_backend

    return not isinstance(get_active_backend()[0], LokyBackend)


def _shrinking_chunks(
    episodes: Sequence[RolloutSpec], n_workers: int
) -> list[Sequence[RolloutSpec]]:
    """Large chunks first and small ones last, so that few calls end at nearly the same time."""
    chunks = []
    while episodes:
        size = max(1, len(episodes) // (2 * n_workers))
        chunks.append(episodes[:size])
        episodes = episodes[size:]
    return chunks


_worker = threading.local()


def _play_chunk(packed: bytes, episodes: Sequence[RolloutSpec]) -> list[EpisodeResult]:
    """Runs in a worker, which keeps the environment of the latest run."""
    if getattr(_worker, "packed", None) != packed:
        previous, (_, factory, interface) = getattr(_worker, "player", None), pickle.loads(packed)
        _worker.runner, _worker.packed = RolloutRunner(factory(), interface), packed
        if previous:
            previous.env.close()
    return [_worker.runner.play(episode) for episode in episodes]
