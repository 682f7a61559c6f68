"""The learner, with the interface of Stable-Baselines3."""

import contextlib
import secrets
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Self

from alfagent.config import ALFConfig
from alfagent.envs.capabilities import Env
from alfagent.envs.source import EnvLike, EnvSource
from alfagent.errors import InputError, did_you_mean
from alfagent.policies.interface import Interface
from alfagent.policies.parameters import from_parameters, to_parameters
from alfagent.policies.policy import Memory, Policy, policy_class
from alfagent.policies.spaces import Space
from alfagent.records import Estimate, Generation, State
from alfagent.runtime.interrupts import TimeUp, cooperative_interrupts, time_limit
from alfagent.runtime.seeding import Stream, generator
from alfagent.search.alf.variation import Variation
from alfagent.search.base import Emitter, Selection
from alfagent.storage.agent_file import SavedAgent, write_agent
from alfagent.storage.files import PathLike
from alfagent.training.budget import Budget
from alfagent.training.callbacks import Callbacks
from alfagent.training.checkpoint import Saved, saved_agent, saved_genome, saved_run
from alfagent.training.emitters import checked_emitters
from alfagent.training.logger import Logger, record_generation
from alfagent.training.spec import RunSpec
from alfagent.training.state import RunState
from alfagent.training.trainer import Trainer

DEFAULT_STORAGE = "alfagent.db"

_OPTIONS = {
    "n_jobs": -1,
    "storage": DEFAULT_STORAGE,
    "run_name": None,
    "tensorboard_log": None,
    "verbose": 0,
}
_SETTINGS = ("policy", "config", "selection", "emitters", "fitness_threshold", "seed")
_TORCH_ONLY = ("device", "custom_objects", "print_system_info", "force_reset")


class _constructor(classmethod):  # type: ignore[type-arg]  # noqa: N801
    """A class method that warns about `model.load(path)`, which looks as if it changed `model`."""

    def __get__(self, instance: Any, owner: Any = None) -> Callable[..., Any]:
        if instance is not None:
            warnings.warn("This returns a new model. Write: model = ALF.load(path)", stacklevel=2)
        return super().__get__(instance, owner)


class ALF:
    """Evolves the topology and weights of a neural network for a Gymnasium environment.

    Args:
        policy: "MlpPolicy" (feed-forward), "RecurrentPolicy", or a policy class.
        env: a Gymnasium id, a function that returns an environment, or an instance.
        config: the hyper-parameters. `ALFConfig.paper()` is the published algorithm.
        selection: None for ALF's species, or a `Selection` such as `Tournament()`.
        emitters: what makes offspring: a list of the names "alf", "frontier", "snes" and
            "gradient", and of `Emitter` objects. None chooses from the environment.
        fitness_threshold: the mean return that solves the task. By default the spec's
            `reward_threshold`, or clearing the stage for Mario.
        seed: the same seed gives the same run, whatever `n_jobs` is.
        n_jobs: worker processes. -1 uses all cores once that is faster.
        storage: the lineage database. None writes nothing.
        run_name: the run's name there. A name that is taken gets a suffix.
        tensorboard_log: a folder for TensorBoard events.
        verbose: 1 prints a line a generation.
    """

    policy: Policy  # the champion
    logger: Any  # ours, or Stable-Baselines3's

    def __init__(
        self,
        policy: str | type[Policy],
        env: EnvLike,
        *,
        config: ALFConfig | None = None,
        selection: Selection | None = None,
        emitters: Sequence[str | Emitter] | None = None,
        fitness_threshold: float | None = None,
        seed: int | None = None,
        n_jobs: int = -1,
        storage: PathLike | None = DEFAULT_STORAGE,
        run_name: str | None = None,
        tensorboard_log: PathLike | None = None,
        verbose: int = 0,
    ) -> None:
        policy_type, source = policy_class(policy), EnvSource(env)
        spec = RunSpec(
            policy_class=policy_type,
            interface=Interface(source.env.observation_space, source.env.action_space),
            env_spec=source.env_spec,
            env_id=source.env_id,
            config=ALFConfig() if config is None else config,
            selection=selection,
            emitters=checked_emitters(emitters),
            fitness_threshold=fitness_threshold,
            seed=secrets.randbits(32) if seed is None else seed,
        )
        shape = spec.interface.n_inputs, spec.interface.n_outputs, policy_type.recurrent
        untrained = Variation(*shape, spec.config).minimal(generator(spec.seed, Stream.BREEDING))
        state = RunState.untrained(untrained)
        trainer = Trainer(spec, state, source, n_jobs=n_jobs, storage=storage, run_name=run_name)
        self._attach(trainer, tensorboard_log, verbose)

    def learn(
        self,
        total_generations: int | None = None,
        callback: Any = None,
        *,
        total_timesteps: float | None = None,
        total_episodes: float | None = None,
        seconds: float | None = None,
        progress_bar: bool = False,
        log_interval: int = 1,
        tb_log_name: str = "ALF",
        reset_num_timesteps: bool = False,
    ) -> Self:
        """Train on until the task is solved or one of the budgets is spent.

        Args:
            total_generations: at most this many more.
            callback: a Stable-Baselines3 callback, a function of (locals, globals), or a list.
            total_timesteps: stop after the generation that brings this many more.
            total_episodes: likewise.
            seconds: stop after this long, and discard the generation that is under way.
            progress_bar: show one on standard error.
            log_interval: generations between two dumps of the logger.
            tb_log_name: the name of TensorBoard's folder.
            reset_num_timesteps: ignored, since a run always goes on from where it stands.
        """
        limits = total_generations, total_timesteps, total_episodes, seconds
        budget, callbacks = Budget(self._trainer.state, *limits), Callbacks(callback, progress_bar)
        variables: dict[str, Any] = {"self": self, "total_generations": total_generations}
        with cooperative_interrupts(), contextlib.suppress(TimeUp):
            if not budget.is_spent(self._trainer.state):
                self._prepare(budget)
            self._own_logger.open(tb_log_name)
            try:
                callbacks.start(self, variables)
                for generation in self._generations(budget, callbacks):
                    record_generation(self.logger, generation)
                    variables["generation"] = generation
                    going_on = callbacks.step(variables)
                    if log_interval and (generation.number % log_interval == 0 or self.solved):
                        self.dump_logs()
                    if not going_on:
                        break
            finally:
                self._refresh_policy()  # Ctrl-C may arrive just after a generation is stored
                self._trainer.pause()
                self._own_logger.close()
                callbacks.notify("on_training_end")
        return self

    def predict(
        self,
        observation: Any,
        state: Memory | None = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, Memory | None]:
        """The champion's action for an observation or a batch, and its next recurrent state."""
        return self.policy.predict(observation, state, episode_start, deterministic)

    def save(self, path: PathLike | IO[bytes]) -> Path | None:
        """Write the champion and all it takes to train on. Returns the path, with its ".zip"."""
        trainer = self._trainer
        checkpoint = trainer.state.checkpoint()
        return write_agent(path, SavedAgent(trainer.spec.state(), checkpoint, trainer.origin))

    @_constructor
    def load(cls, path: PathLike | IO[bytes], env: EnvLike = None, **overrides: Any) -> Self:  # noqa: N805
        """A saved agent. `overrides` are the constructor's keyword arguments."""
        model: Self = cls._revive(saved_agent(path), env, overrides)
        return model

    @classmethod
    def resume(cls, storage: PathLike, run_name: str, env: EnvLike = None, **options: Any) -> Self:
        """The learner as of a run's last stored generation. It goes on writing to that run."""
        saved, recorder = saved_run(storage, run_name)
        model = cls._revive(saved, env, options | {"storage": storage})
        if model._trainer.state is not saved.state or model.seed != saved.spec.seed:
            raise InputError(
                "A run is resumed with its own environment and settings. To change them, save its "
                "agent and pass the changes to ALF.load."
            )
        model._trainer.continue_in(recorder)
        return model

    @classmethod
    def from_genome(
        cls, storage: PathLike, genome_id: int, env: EnvLike = None, **overrides: Any
    ) -> Self:
        """Any stored genome as an agent. Training it founds a new population."""
        return cls._revive(saved_genome(storage, genome_id), env, {"storage": storage} | overrides)

    @property
    def solved(self) -> bool:
        return self._trainer.current_state().solved

    @property
    def generation(self) -> int:
        return self._trainer.state.generation

    @property
    def best_fitness(self) -> float | None:
        """The champion's mean return. Under noise, on episodes that had no part in choosing it."""
        best = self._trainer.current_state().best
        return best and best.mean

    @property
    def best_estimate(self) -> Estimate | None:
        """Under noise, `best_fitness` with its number of episodes and its 95% interval."""
        state = self._trainer.current_state()
        return state.best if state.noisy else None

    @property
    def emitters(self) -> tuple[str, ...]:
        """The names of those in use. Before training, a few random episodes decide them."""
        state = self._trainer.current_state()
        chosen = state.emitters if state.fingerprint else self._trainer.prepare().algorithm.emitters
        return tuple(choice.name for choice in chosen)

    @property
    def num_evaluations(self) -> int:
        return self._trainer.state.num_evaluations

    @property
    def num_episodes(self) -> int:
        return self._trainer.state.num_episodes

    @property
    def num_timesteps(self) -> int:
        return self._trainer.state.num_timesteps

    @property
    def unpruned_size(self) -> tuple[int, int] | None:
        """The hidden nodes and connections that a pruned winner had before."""
        return self._trainer.state.unpruned_size

    @property
    def config(self) -> ALFConfig:
        return self._trainer.spec.config

    @property
    def seed(self) -> int:
        return self._trainer.spec.seed

    @property
    def env_id(self) -> str | None:
        return self._trainer.spec.env_id

    @property
    def storage(self) -> Path | None:
        return self._trainer.storage

    @property
    def run_name(self) -> str | None:
        """The name under which the run is recorded, once it has begun."""
        recorder = self._trainer.recorder
        return recorder.name if recorder else self._trainer.run_name

    @property
    def observation_space(self) -> Space:
        return self.policy.observation_space

    @property
    def action_space(self) -> Space:
        return self.policy.action_space

    def make_env(self, **overrides: Any) -> Env:
        """A new environment with the settings that the agent was trained with."""
        return self._trainer.source.make(**overrides)

    def borrow_env(self, **overrides: Any) -> contextlib.AbstractContextManager[Env]:
        """An environment for the length of a `with` block: the training one, or a new one."""
        source = self._trainer.source
        if source.is_open and not overrides:
            self._trainer.current_state()  # so that an edit is not taken for the effect of play
            return source.playing()
        return contextlib.closing(source.make(**overrides))

    def get_env(self) -> Env | None:
        """The training environment. After a change to it, the population is measured anew."""
        return self._trainer.source.share() if self._trainer.has_source else None

    def get_vec_normalize_env(self) -> None:
        """The agent scales its own inputs."""

    def set_env(self, env: EnvLike, force_reset: bool = True) -> None:
        """Train on in another environment with the same spaces. The population is measured anew."""
        self._trainer.move_to(env)

    def set_random_seed(self, seed: int | None = None) -> None:
        if seed is not None:
            self._trainer.change(seed=seed)

    def get_parameters(self) -> State:
        return {"policy": to_parameters(self.policy)}

    def set_parameters(
        self, parameters: Mapping[str, Any] | PathLike, exact_match: bool = True, device: Any = None
    ) -> None:
        """Make this network, or a saved agent's, the champion, and found a population on it."""
        if not isinstance(parameters, Mapping):
            parameters = type(self).load(parameters).get_parameters()
        self._trainer.found_on(from_parameters(parameters, self.policy))
        self._refresh_policy()

    def set_logger(self, logger: Any) -> None:
        self.logger = logger

    def dump_logs(self) -> None:
        self.logger.dump(self.num_timesteps)

    def close(self) -> None:
        """Stop the workers, and close the environment if it was made here."""
        self._trainer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @classmethod
    def _revive(cls, saved: Saved, env: EnvLike, given: dict[str, Any]) -> Self:
        known = [*_OPTIONS, *_SETTINGS, *_TORCH_ONLY]
        if unknown := [name for name in given if name not in known]:
            raise InputError(f"Unknown argument {unknown[0]!r}.{did_you_mean(unknown[0], known)}")
        options = {name: given.get(name, default) for name, default in _OPTIONS.items()}
        tensorboard_log, verbose = options.pop("tensorboard_log"), options.pop("verbose")
        env_spec = saved.spec.env_spec
        trainer = Trainer(saved.spec, saved.state, env_spec and EnvSource(env_spec), **options)
        trainer.origin = saved.origin
        trainer.change(env, **_changes(saved.spec, given))
        if missing := trainer.spec.missing_policy:
            base = trainer.spec.policy_class.__name__
            warnings.warn(
                f"The agent plays as a {base} unless you pass {missing.how}.", stacklevel=3
            )
        model = cls.__new__(cls)
        model._attach(trainer, tensorboard_log, verbose)
        return model

    def _prepare(self, budget: Budget) -> None:
        trainer = self._trainer
        with time_limit(budget.seconds_left):
            trainer.spec.require_user_code()
            trainer.verify_scores()
            if not trainer.state.solved:
                description = trainer.prepare().algorithm.describe()
                self._print(*description)
        self._refresh_policy()

    def _generations(self, budget: Budget, callbacks: Callbacks) -> Iterator[Generation]:
        while not (budget.is_spent(self._trainer.state) or self.solved):
            callbacks.notify("on_rollout_start")
            with time_limit(budget.seconds_left):
                generation = self._trainer.step()
            self._refresh_policy()
            if self.storage and generation.number == budget.start.generation + 1:
                self._print(f"Recording run {self.run_name!r} in {self.storage}")
            yield generation

    def _print(self, *lines: str) -> None:
        if self.verbose:
            sys.stdout.writelines(f"{line}\n" for line in lines)

    def _attach(self, trainer: Trainer, tensorboard_log: PathLike | None, verbose: int) -> None:
        self._trainer, self.verbose = trainer, verbose
        self.logger = self._own_logger = Logger(bool(verbose), tensorboard_log)
        self._refresh_policy()

    def _refresh_policy(self) -> None:
        spec, champion = self._trainer.spec, self._trainer.state.champion_genome
        self.policy = spec.policy_class(champion, spec.interface)


def _changes(spec: RunSpec, given: dict[str, Any]) -> dict[str, Any]:
    """The fields of `spec` that a call of `load` overrides. None means what it does in `ALF()`."""
    changes = {name: given[name] for name in _SETTINGS if name in given}
    if changes.get("seed", 0) is None:
        del changes["seed"]
    if changes.get("config", 0) is None:
        changes["config"] = ALFConfig()
    if "policy" in changes:
        kind = policy_class(changes.pop("policy"))
        if spec.policy_class.recurrent and not kind.recurrent:
            raise InputError(f"This agent may have feedback, so it cannot use {kind.__name__}.")
        changes |= {"policy_class": kind, "missing_policy": None}
    return changes
