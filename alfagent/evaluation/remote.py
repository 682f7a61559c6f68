"""The worker's side of the pool: an environment that is built on first use and then reused."""

import pickle
from collections.abc import Callable, Sequence

import cloudpickle

from alfagent.envs.capabilities import Env
from alfagent.evaluation.rollout import EpisodeResult, RolloutRunner, RolloutSpec
from alfagent.policies.interface import Interface
from alfagent.runtime.interrupts import check_interrupt, cooperative_interrupts
from alfagent.runtime.workers import picklable_errors

type Chunk = Sequence[RolloutSpec]


class RemoteRunner:
    """Created in the learner's process and sent to workers. Each copy owns one environment."""

    def __init__(self, factory: Callable[[], Env], interface: Interface) -> None:
        # Unpickled on first use, so that a failure to do so is reported like any other error.
        self._pickled: bytes = cloudpickle.dumps((factory, interface))
        self._env: Env | None = None
        self._runner: RolloutRunner | None = None

    @property
    def is_compiled(self) -> bool:
        """Whether `play` may be called from several threads. False until the first call."""
        return self._runner is not None and self._runner.is_compiled

    def play(self, chunk: Chunk) -> list[EpisodeResult]:
        with picklable_errors():
            runner, results = self._runner or self._open(), []
            with cooperative_interrupts():
                for spec in chunk:
                    check_interrupt()
                    results.append(runner.play(spec))
            return results

    def play_and_close(self, chunk: Chunk) -> list[EpisodeResult]:
        try:
            return self.play(chunk)
        finally:
            self.close()

    def close(self) -> None:
        env, self._env, self._runner = self._env, None, None
        if env is not None:
            env.close()

    def _open(self) -> RolloutRunner:
        factory, interface = pickle.loads(self._pickled)
        check_interrupt()  # the imports may have outlasted the run
        self._env = factory() if self._env is None else self._env
        self._runner = RolloutRunner(self._env, interface)
        return self._runner
