"""A run with what it holds open: the environment, the pool and the lineage database."""

import dataclasses
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from alfagent.config import is_whole
from alfagent.envs.probe import probe
from alfagent.envs.source import EnvLike, EnvSource
from alfagent.errors import InputError
from alfagent.evaluation.pool import Pool, user_chose_backend
from alfagent.policies import Policy
from alfagent.records import Generation, Individual
from alfagent.runtime.interrupts import interrupts_deferred
from alfagent.storage.agent_file import Origin
from alfagent.storage.files import PathLike, decoding
from alfagent.training.fingerprint import is_foreign
from alfagent.training.loop import Run
from alfagent.training.spec import RunSpec
from alfagent.training.state import RunState

if TYPE_CHECKING:
    from alfagent.storage.recorder import Recorder


class Trainer:
    """Nothing is opened or written before the first generation."""

    def __init__(
        self,
        spec: RunSpec,
        progress: RunState,
        source: EnvSource | None,
        *,
        n_jobs: int,
        storage: PathLike | None,
        run_name: str | None,
    ) -> None:
        if not is_whole(n_jobs) or n_jobs == 0:
            raise InputError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}.")
        self.spec, self.progress, self._source = spec, progress, source
        self.n_jobs, self.run_name = int(n_jobs), run_name
        self.storage = None if storage is None else Path(storage).expanduser().absolute()
        self.origin: Origin | None = None  # the last recorded point of this lineage
        self.recorder: Recorder | None = None
        self._must_continue = False  # a resumed run may not turn into another
        self._on_trial = False  # the environment may not be the one that the progress was made in
        self._pool: Pool | None = None
        self._run: Run | None = None

    @property
    def has_source(self) -> bool:
        return self._source is not None

    @property
    def source(self) -> EnvSource:
        if self._source is None:
            raise InputError(
                "This agent's environment was not given by an id that can be rebuilt safely. "
                "Pass it again, as env=... in Python or --env on the command line."
            )
        return self._source

    def change(self, env: EnvLike = None, **settings: Any) -> None:
        """Go on in another environment or with other settings."""
        before = self.spec
        source = None if env is None else EnvSource(env, before.env_spec)
        if source is not None:
            before.interface.check_fits(source.env.observation_space, source.env.action_space)
            settings |= {"env_spec": source.env_spec, "env_id": source.env_id}
        after = dataclasses.replace(before, **settings)
        self.close(keep_env=source is None)
        self.spec, self._source = after, source or self._source
        # Without two recipes to compare, `prepare` finds out whether the environment differs.
        self._on_trial |= source is not None and not (before.env_spec and after.env_spec)
        if not after.same_task_as(before):
            self._start_over(self.progress.restarted())
        elif after.seed != before.seed:
            self._start_over(self.progress)

    def move_to(self, env: EnvLike) -> None:
        """As `change`, but an environment that cannot be shown to be the same counts as new."""
        self.change(env)
        if self._on_trial:
            self._start_over(self.progress.restarted())

    def found_on(self, policy: Policy) -> None:
        """Start a new population from this network."""
        progress = self.progress
        founder = Individual(progress.next_id, progress.generation, policy.genome)
        self.spec = dataclasses.replace(self.spec, interface=policy.interface)
        self.origin = None  # the network may come from anywhere
        self._start_over(progress.founded_on(founder))

    def continue_in(self, recorder: Recorder) -> None:
        self.recorder, self._must_continue = recorder, True

    def prepare(self) -> None:
        """Get ready for `step`. In another environment than before, the run starts over."""
        if self._run is not None:
            return
        env = self.source.env
        self.spec.interface.check_fits(env.observation_space, env.action_space)
        found = probe(env, self.spec.interface, self.spec.seed)
        if not self.progress.rows:  # no genome depends on the scaling yet
            interface = self.spec.interface.fitted_to(found.observations)
            self.spec = dataclasses.replace(self.spec, interface=interface)
        elif self._on_trial and is_foreign(env, self.spec, self.progress):
            if self._must_continue:
                raise InputError(
                    "This environment does not play as the run's did, so the run cannot be resumed "
                    "on it. Pass the original, or train on in a new run from a saved agent."
                )
            self._start_over(self.progress.restarted())
        self._on_trial = False
        self._pool = self._pool or self._open_pool()
        with decoding("The saved state of training"):
            run = Run(self.spec, env, self._pool, self.progress, found)
        run.warm_up()
        self._run = run

    def step(self) -> Generation:
        """Run and store a generation. If anything interrupts it, it is as if it never began."""
        try:
            self.prepare()
            assert self._run is not None
            if self.recorder is None and self.storage is not None:
                self.recorder = self._start_recorder(self.storage)
            generation = self._run.step()
            with interrupts_deferred():  # so that the database and the learner agree
                if self.recorder is not None:
                    self.recorder.record(generation, self._run.progress.checkpoint())
                    self.origin = Origin(self.recorder.uuid, generation.number)
                self.progress = self._run.progress
        except BaseException:
            self.close(keep_env=True)
            raise
        return generation

    def pause(self) -> None:
        """Let go of the database, but stay ready for the next generation."""
        if self.recorder is not None:
            self.recorder.close()

    def close(self, keep_env: bool = False) -> None:
        self.pause()
        if self._pool is not None:
            self._pool.close()
        if self._source is not None and not keep_env:
            self._source.close()
        self._pool = self._run = None

    def _start_over(self, progress: RunState) -> None:
        """What follows is recorded as a new run, linked to this one."""
        self.close(keep_env=True)
        self.progress, self.recorder, self._must_continue = progress, None, False

    def _open_pool(self) -> Pool:
        factory = self.source.worker_factory() if self.n_jobs != 1 else None
        if factory is None and (self.n_jobs not in (1, -1) or user_chose_backend()):
            warnings.warn(
                "Playing in this process: an environment instance cannot be copied faithfully, and "
                "workers open no windows. For workers, pass an id, or a function that returns a "
                "new environment: ALF(policy, lambda: gym.make(...)).",
                stacklevel=4,
            )
        return Pool(self.source.env, factory, self.spec.interface, self.n_jobs)

    def _start_recorder(self, path: Path) -> Recorder:
        from alfagent.storage.recorder import Recorder  # SQLAlchemy takes a while to import

        return Recorder.start(
            path,
            self.spec.state(self.source.env),
            name=self.run_name,
            origin=self.origin,
            founders=list(self.progress.individuals().values()),
        )
