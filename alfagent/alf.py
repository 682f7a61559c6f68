"""The learner: the Stable-Baselines face of evolution."""

import math
import secrets
import sys
import time
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any, Self

from alfagent.config import ALFConfig, is_whole
from alfagent.envs.capabilities import Env
from alfagent.envs.source import EnvLike, EnvSource
from alfagent.errors import InputError, did_you_mean
from alfagent.policies.interface import Interface
from alfagent.policies.parameters import from_parameters, to_parameters
from alfagent.policies.policy import Memory, Policy, policy_class
from alfagent.policies.spaces import Space
from alfagent.records import State
from alfagent.runtime.interrupts import TimeUp, check_interrupt, cooperative_interrupts, time_limit
from alfagent.runtime.seeding import Stream, generator
from alfagent.search.base import Selection
from alfagent.storage.agent_file import SavedAgent, write_agent
from alfagent.storage.files import PathLike
from alfagent.training.callbacks import Callbacks
from alfagent.training.checkpoint import Saved, saved_agent, saved_genome, saved_run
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
_SETTINGS = ("config", "selection", "fitness_threshold", "seed")
_TORCH_ONLY = ("device", "custom_objects", "print_system_info", "force_reset")


class _constructor(classmethod):  # type: ignore[type-arg]  # noqa: N801
    """A class method that objects to `model.load(path)`, which looks as if it changed `model`."""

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
        selection: None for ALF's own, `Tournament(...)` or `MetaModelTournament(...)`.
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
            fitness_threshold=fitness_threshold,
            seed=secrets.randbits(32) if seed is None else seed,
        )
        untrained = spec.variation.minimal(generator(spec.seed, Stream.BREEDING))
        trainer = Trainer(
            spec,
            RunState(untrained),
            source,
            n_jobs=n_jobs,
            storage=storage,
            run_name=run_name,
        )
        self._attach(trainer, tensorboard_log, verbose)

    def learn(
        self,
        total_generations: int,
        callback: Any = None,
        *,
        seconds: float | None = None,
        progress_bar: bool = False,
        log_interval: int = 1,
        tb_log_name: str = "ALF",
        reset_num_timesteps: bool = False,
    ) -> Self:
        """Run this many more generations, or until the task is solved.

        A run always goes on from where it stands, so `reset_num_timesteps` changes nothing.
        """
        if not is_whole(total_generations) or total_generations < 0:
            raise InputError(f"total_generations must be 0 or more, not {total_generations!r}.")
        callbacks = Callbacks(callback, progress_bar)
        variables: dict[str, Any] = {"self": self, "total_generations": total_generations}
        if total_generations:
            self._trainer.prepare()
        self._own_logger.open(tb_log_name)
        deadline = math.inf if seconds is None else time.monotonic() + seconds
        try:
            callbacks.start(self, variables)
            for index in range(total_generations):
                if self.solved:
                    break
                callbacks.notify("on_rollout_start")
                try:
                    with cooperative_interrupts(), time_limit(deadline - time.monotonic()):
                        check_interrupt()
                        variables["generation"] = generation = self._trainer.step()
                except TimeUp:
                    break
                self._refresh_policy()
                if self.verbose and index == 0 and self.storage:
                    sys.stdout.write(f"Recording run {self.run_name!r} in {self.storage}\n")
                record_generation(self.logger, generation)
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
        checkpoint = trainer.progress.checkpoint()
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
        if model._trainer.progress.training is None or model.seed != saved.spec.seed:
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
        return self._trainer.progress.solved

    @property
    def generation(self) -> int:
        return self._trainer.progress.generation

    @property
    def best_fitness(self) -> float | None:
        """The champion's mean return: on fresh seeds, where the environment is noisy."""
        return self._trainer.progress.best_fitness

    @property
    def num_evaluations(self) -> int:
        return self._trainer.progress.num_evaluations

    @property
    def num_timesteps(self) -> int:
        return self._trainer.progress.num_timesteps

    @property
    def unpruned_size(self) -> tuple[int, int] | None:
        """The hidden nodes and connections that a pruned winner had before."""
        size = self._trainer.progress.unpruned_size
        return size and (size[0], size[1])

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

    def get_env(self) -> Env | None:
        return self._trainer.source.env if self._trainer.has_source else None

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
        trainer = Trainer(saved.spec, saved.progress, env_spec and EnvSource(env_spec), **options)
        trainer.origin = saved.origin
        changes = {name: given[name] for name in _SETTINGS if given.get(name) is not None}
        trainer.change(env, **changes)
        model = cls.__new__(cls)
        model._attach(trainer, tensorboard_log, verbose)
        return model

    def _attach(self, trainer: Trainer, tensorboard_log: PathLike | None, verbose: int) -> None:
        self._trainer, self.verbose = trainer, verbose
        self.logger = self._own_logger = Logger(bool(verbose), tensorboard_log)
        self._refresh_policy()

    def _refresh_policy(self) -> None:
        spec, champion = self._trainer.spec, self._trainer.progress.champion
        self.policy = spec.policy_class(champion, spec.interface)
