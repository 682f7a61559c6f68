"""Episodes on a Dask cluster. This module needs the `dask` extra."""

import asyncio
import contextlib
import functools
import math
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent import futures
from typing import Any

import distributed
import joblib

from alfagent.errors import EpisodeError, InputError
from alfagent.evaluation.remote import Chunk, RemoteRunner
from alfagent.evaluation.rollout import EpisodeResult
from alfagent.runtime.interrupts import TimeUp, check_interrupt, interrupts_deferred, time_limit
from alfagent.runtime.workers import POLL_SECONDS, STOP_SECONDS

CONNECT_SECONDS = 10  # to reach the scheduler, and then for its first worker to appear
IDLE_SECONDS = 60.0  # after which a worker closes its environment, in case the learner was killed

# Episodes seed the global random generators, so a worker process plays them on one thread.
_rollout_thread = futures.ThreadPoolExecutor(1, "alfagent-rollouts")


@contextlib.contextmanager
def dask_cluster(address: str) -> Iterator[None]:
    """Within this, episodes are played by the workers of the Dask scheduler at `address`."""
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client, joblib.parallel_config("dask", wait_for_workers_timeout=CONNECT_SECONDS):
        count_threads(client)
        yield


def count_threads(client: Any) -> int:
    """The threads of all workers. If there are none, joblib's active backend waits for one."""
    with contextlib.suppress(TimeoutError):
        if count := joblib.effective_n_jobs():
            return int(count)
    address = client.scheduler.address
    raise InputError(
        f"The Dask cluster at {address} has no workers. Start one with: dask worker {address}"
    )


class Cluster:
    """One run's share of the cluster behind a joblib Dask backend.

    It uses the backend's client, since `joblib.Parallel` cannot stop or clean up remote work.
    """

    def __init__(self, backend: Any, runner: RemoteRunner) -> None:
        self.client, self._name = backend.client, f"alfagent-{uuid.uuid4().hex}"
        self._executor = self.client.get_executor(**backend.submit_kwargs | {"pure": False})
        self.client.register_plugin(_RolloutPlugin(runner), name=self._name)

    def play(self, chunks: Sequence[Chunk]) -> list[list[EpisodeResult]]:
        with interrupts_deferred():
            # As arguments, the chunks would be searched for task keys.
            tasks = [self._executor.submit(functools.partial(_play, self._name, c)) for c in chunks]
            waiting = set(tasks)
            try:
                while waiting:
                    check_interrupt()
                    done, waiting = futures.wait(waiting, POLL_SECONDS, futures.FIRST_EXCEPTION)
                    for task in done:
                        task.result()
            except (distributed.KilledWorker, futures.CancelledError) as error:
                raise EpisodeError(f"The Dask cluster lost some episodes: {error}") from error
            finally:
                for task in waiting:
                    task.cancel()
        return [task.result() for task in tasks]

    def close(self) -> None:
        """Stop this run's episodes and close its environments, on every worker."""
        if self.client.status == "running":
            with contextlib.suppress(OSError):  # the cluster may be gone
                self.client.unregister_worker_plugin(self._name)


class _RolloutPlugin(distributed.WorkerPlugin):
    """Holds a run's environment on a worker, until the run or the worker is closed."""

    def __init__(self, runner: RemoteRunner) -> None:
        self._runner, self._last_used = runner, math.inf

    def setup(self, worker: distributed.Worker) -> None:
        self._stop = threading.Event()
        self._idle_check = asyncio.create_task(self._check_periodically())

    async def teardown(self, worker: distributed.Worker) -> None:
        self._stop.set()
        self._idle_check.cancel()
        closing = asyncio.wrap_future(_rollout_thread.submit(self._runner.close))
        await asyncio.wait([closing], timeout=STOP_SECONDS)

    def play(self, chunk: Chunk) -> list[EpisodeResult]:
        if self._runner.is_compiled:
            return self._play_until_stopped(chunk)
        return _rollout_thread.submit(self._play_until_stopped, chunk).result()

    def _play_until_stopped(self, chunk: Chunk) -> list[EpisodeResult]:
        self._last_used = math.inf
        try:
            with time_limit(math.inf, self._stop):
                return self._runner.play(chunk)
        except TimeUp:
            return []
        finally:
            self._last_used = time.monotonic()

    async def _check_periodically(self) -> None:
        while True:
            await asyncio.sleep(IDLE_SECONDS / 4)
            _rollout_thread.submit(self._close_if_idle)

    def _close_if_idle(self) -> None:
        if time.monotonic() - self._last_used > IDLE_SECONDS:
            self._runner.close()


def _play(name: str, chunk: Chunk) -> list[EpisodeResult]:
    plugin = distributed.get_worker().plugins.get(name)
    return plugin.play(chunk) if isinstance(plugin, _RolloutPlugin) else []  # the run was closed
