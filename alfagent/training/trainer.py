"""A run with what it holds open: the environment, the pool and the lineage database."""

import logging
import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from alfagent.config import is_whole
from alfagent.envs.normalisation import refuse_running_normalisation
from alfagent.envs.probe import Probe, probe
from alfagent.envs.source import EnvLike, EnvSource
from alfagent.errors import InputError
from alfagent.evaluation.evaluator import NotDeterministicError, Rollouts
from alfagent.evaluation.pool import Pool, user_chose_backend
from alfagent.evaluation.rollout import RolloutRunner
from alfagent.policies import Policy
from alfagent.records import Generation, Individual
from alfagent.runtime.interrupts import interrupts_deferred
from alfagent.storage import check_run_name
from alfagent.storage.agent_file import Origin
from alfagent.storage.files import PathLike
from alfagent.training import fingerprint
from alfagent.training.algorithm import Algorithm, assemble
from alfagent.training.loop import Run
from alfagent.training.spec import RunSpec
from alfagent.training.state import RunState

if TYPE_CHECKING:
    from alfagent.storage.recorder import Recorder

_log = logging.getLogger("alfagent")


class Trainer:
    """Nothing is opened or written before the first generation."""

    def __init__(
        self,
        spec: RunSpec,
        state: RunState,
        source: EnvSource | None,
        *,
        n_jobs: int,
        storage: PathLike | None,
        run_name: str | None,
    ) -> None:
        if not is_whole(n_jobs) or n_jobs == 0:
            raise InputError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}.")
        if run_name is not None:
            check_run_name(run_name)
        self.spec, self.state, self._source = spec, state, source
        self.n_jobs, self.run_name = int(n_jobs), run_name
        self.storage = None if storage is None else Path(storage).expanduser().absolute()
        self.origin: Origin | None = None  # the last recorded point of this lineage
        self.recorder: Recorder | None = None
        self._must_continue = False  # a resumed run may not turn into another
        self._env_is_new = False  # it was passed after the scores were measured, and is unchecked
        self._probe: Probe | None = None
        self._pool: Pool | None = None
        self._run: Run | None = None
        self._description: list[str] = []  # of the algorithm, as last logged
        self._recorded: list[str] = []  # and as last stored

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
        after = replace(before, **settings)
        self.close(keep_env=source is None)
        self.spec, self._source, self._probe = after, source or self._source, None
        self._env_is_new |= source is not None
        is_other_id = before.env_spec and after.env_spec and before.env_spec != after.env_spec
        if is_other_id or not after.same_search_as(before):
            self._start_new_run(self.state.restarted())
        elif after.seed != before.seed:
            self._start_new_run(self.state)

    def move_to(self, env: EnvLike) -> None:
        """As `change`, but an environment that cannot be shown to be the same counts as new."""
        known = self.spec.env_spec
        self.change(env)
        if known is None or self.spec.env_spec is None:
            self._start_new_run(self.state.restarted())

    def found_on(self, policy: Policy) -> None:
        """Start a new population from this network."""
        state = self.state
        new = RunState.founded_on(Individual(state.next_id, state.generation, policy.genome))
        self.spec = replace(self.spec, interface=policy.interface)
        self.origin = None  # the network may come from anywhere
        names = ("champion", "population", "genomes", "next_id")
        self._start_new_run(state.restarted(**{name: getattr(new, name) for name in names}))

    def continue_in(self, recorder: Recorder) -> None:
        self.recorder, self._must_continue = recorder, True

    def current_state(self) -> RunState:
        """Without scores that the user has outdated, by passing an environment or editing it."""
        if self._env_is_new:
            self.verify_scores()
        elif self._source is not None and self._source.finds_edit():
            self._measure_anew()
        return self.state

    def verify_scores(self) -> None:
        """Drop the scores unless the environment still gives them. It plays a few episodes."""
        if self.source.finds_edit():
            self._measure_anew()
        state = self.state
        if state.fingerprint is None:
            self.state = state.with_scores_outdated() if self._env_is_new else state
        else:
            is_first_check, found = self._probe is None, self._probed(state.fingerprint.seed)
            is_other = fingerprint.random_play_differs(state, found)
            with self.source.playing() as env:
                if is_other or (state.reproducible and found.reproducible):
                    changed = is_other or fingerprint.reference_differs(env, self.spec, state)
                else:
                    changed = is_first_check and fingerprint.mean_differs(env, self.spec, state)
            if is_other and self._must_continue and self._env_is_new:
                self._refuse_to_resume(found)
            if changed and self._env_is_new and not self._must_continue:
                self._start_new_run(state.restarted())
                self._probe = None
            elif changed:
                self._measure_anew()
        self._env_is_new = False

    def prepare(self) -> Run:
        """The run, ready for its next generation."""
        self.current_state()
        if self._run is None:
            self.spec.require_user_code()
            try:
                self._run = self._new_run()
            except NotDeterministicError:  # a saved trajectory no longer repeats
                self._measure_anew()
                self._run = self._new_run()
            if (description := self._run.algorithm.describe()) != self._description:
                self._description = description
                _log.info("%s", "\n".join(description))
        return self._run

    def step(self) -> Generation:
        """Run and store a generation. If anything interrupts it, it is as if it never began."""
        try:
            run = self.prepare()
            self._record_settings(run.algorithm)
            try:
                with self.source.playing():
                    generation = run.step()
            except NotDeterministicError:
                _log.info("Episodes do not repeat after all, so the population is measured anew.")
                self.state = self.state.with_scores_outdated(noisy=True, **run.counters())
                self._run = None
                return self.step()
            with interrupts_deferred():  # so that the database and the learner agree
                if self.recorder is not None:
                    self.recorder.record(generation, run.state.checkpoint())
                    self.origin = Origin(self.recorder.uuid, generation.number)
                before, self.state = self.state, run.state
        except BaseException:
            self.close(keep_env=True)
            raise
        if before.reproducible and not self.state.reproducible:
            self.close(keep_env=True)  # to decide again where episodes are played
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
            self._probe = None
        self._pool = self._run = None

    def _measure_anew(self) -> None:
        """The environment has changed. The run goes on, and its population is scored again."""
        self.close(keep_env=True)
        self.state, self._probe = self.state.with_scores_outdated(), None

    def _start_new_run(self, state: RunState) -> None:
        """What follows is recorded as a new run, linked to this one."""
        self.close(keep_env=True)
        self.state, self.recorder, self._must_continue = state, None, False

    def _refuse_to_resume(self, found: Probe) -> None:
        # An earlier release did not seed the global generators, so its probe cannot be repeated.
        if self.spec.env_spec is None and not found.uses_global_generators:
            raise InputError(
                "This environment does not play as the run's did, so the run cannot be resumed "
                "on it. Pass the original, or train on in a new run from a saved agent."
            )

    def _probed(self, seed: int) -> Probe:
        if self._probe is None or self._probe.seed != seed:
            with self.source.playing(always_watched=True) as env:
                self.spec.interface.check_fits(env.observation_space, env.action_space)
                self._probe = found = probe(env, self.spec.interface, seed)
            if (state := self.state).fingerprint is None:  # resuming adds nothing to a run's cost
                self.state = replace(
                    state,
                    num_episodes=state.num_episodes + found.episodes,
                    num_timesteps=state.num_timesteps + found.steps,
                )
        return self._probe

    def _new_run(self) -> Run:
        env = self.source.env
        refuse_running_normalisation(env)
        found = self._probed(self.spec.seed)
        if not self.state.population:  # no genome depends on the scaling yet
            self.spec = replace(
                self.spec, interface=self.spec.interface.fitted_to(found.observations)
            )
        spec, state, interface = self.spec, self.state, self.spec.interface
        self._pool = self._pool or self._open_pool(found)
        counters = state.num_evaluations, state.num_episodes, state.num_timesteps
        runner = RolloutRunner(env, interface)
        rollouts = Rollouts(self._pool, runner, interface.heads, spec.config, spec.seed, *counters)
        with self.source.playing():
            algorithm = assemble(spec, state, env, found, rollouts)
            before, now = ([each.name for each in of.emitters] for of in (state, algorithm))
            if state.components and (state.noisy, before) != (algorithm.noisy, now):
                # The environment offers something else than it did.
                self.state = state.with_scores_outdated()
            return Run(algorithm, rollouts, self.state, found)

    def _open_pool(self, found: Probe) -> Pool:
        source, interface = self.source, self.spec.interface
        if self.n_jobs == 1:
            return Pool(source.env, None, interface, 1)
        reason = source.why_not_copied()
        if found.counts_episodes:
            reason = "the environment keeps a count across episodes, which copies would not share"
        elif found.reproducible and not self.state.reproducible:
            reason = "the environment has stopped repeating its episodes under the same seed"
        if reason and (self.n_jobs != -1 or user_chose_backend()):
            warnings.warn(f"Playing in this process: {reason}.", stacklevel=2)
        return Pool(source.env, None if reason else source.copier(), interface, self.n_jobs)

    def _record_settings(self, algorithm: Algorithm) -> None:
        """Start the run in the database, or keep what it says of the algorithm up to date."""
        if self.storage is None or (self.recorder and self._recorded == algorithm.describe()):
            return
        from alfagent.storage.recorder import Recorder  # SQLAlchemy takes a while to import

        goal = algorithm.goal
        settings = self.spec.state() | {
            "fitness_threshold": None if goal.by_success else goal.target,
            "goal": goal.description,
            "emitters": [choice._asdict() for choice in algorithm.emitters],
        }
        if self.recorder is None:
            founders, name = self.state.individuals(), self.run_name
            self.recorder = Recorder.start(
                self.storage, settings, name=name, origin=self.origin, founders=founders
            )
        else:
            self.recorder.update_settings(settings)
        self._recorded = algorithm.describe()
