"""From the options of `train` to a learner."""

import contextlib
import importlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import click
import gymnasium as gym

import alfagent
from alfagent import ALF, ALFConfig
from alfagent.envs.plugins import GYMNASIUM, plugin_for
from alfagent.envs.spec import EnvSpec, unknown_id

SELECTIONS = {"tournament": "Tournament", "meta-model": "MetaModelTournament"}


class Settings(NamedTuple):
    """The options that define a new run, each None unless it was given."""

    name: str | None
    seed: int | None
    policy: str | None
    preset: str | None
    selection: str | None
    config: str | None
    threshold: float | None
    noop_max: int | None
    sticky: float | None
    random_enemies: bool | None
    observation: str | None
    motion: bool | None

    def learner(self, env: Any, jobs: int, db: str) -> ALF:
        config = ALFConfig.paper() if self.preset == "paper" else ALFConfig()
        selection = SELECTIONS.get(self.selection or "alf")
        return ALF(
            self.policy or "MlpPolicy",
            env,
            config=config.updated_from_file(self.config) if self.config else config,
            selection=getattr(alfagent, selection)() if selection else None,
            fitness_threshold=self.threshold,
            seed=self.seed,
            n_jobs=jobs,
            storage=db,
            run_name=self.name,
        )

    def mario_options(self, env_id: str) -> dict[str, Any]:
        """Arguments of `make_mario`. There are none if the id alone describes the environment."""
        is_noisy = bool(self.noop_max or self.sticky)
        if not (is_noisy or self.random_enemies or self.observation or self.motion):
            return {}
        if plugin_for(env_id) is GYMNASIUM:
            if not _may_be_registered(env_id):
                raise unknown_id(env_id)
            raise click.UsageError(
                "--noop-max, --sticky, --random-enemies, --observation and --motion are for Mario "
                "stages only."
            )
        random_enemies = is_noisy if self.random_enemies is None else self.random_enemies
        options = {
            "noop_max": self.noop_max or 0,
            "sticky_action_prob": self.sticky or 0.0,
            "random_enemies": random_enemies,
        }
        default_view = "detailed" if is_noisy and self.motion is None else "tiles"
        if (self.observation or default_view) == "tiles":
            motion = is_noisy or random_enemies if self.motion is None else self.motion
            return options | {"motion": motion}
        if self.motion is not None:
            raise click.UsageError("--motion and --no-motion are for --observation tiles only.")
        from alfagent.mario import PAD_MOVEMENT  # here, so that other tasks do not load nes-py

        return options | {"observation": "detailed", "actions": PAD_MOVEMENT}


class _Placeholder(gym.Env[Any, Any]):
    """Lets a learner check its other arguments. It is never played."""

    observation_space = action_space = gym.spaces.Discrete(2)


@contextlib.contextmanager
def new_learner(env_id: str, settings: Settings, jobs: int, db: str) -> Iterator[ALF]:
    """A learner that is closed, with its environment, at the end of the block."""
    with contextlib.ExitStack() as stack:
        env: Any = env_id
        if options := settings.mario_options(env_id):
            env = stack.enter_context(EnvSpec.of_id(env_id).make(**options))
        yield stack.enter_context(settings.learner(env, jobs, db))


def check_options(env_ids: Sequence[str], settings: Settings, jobs: int, db: str) -> None:
    """Raise for an unknown id or an unusable option, without building any id's environment."""
    settings.learner(_Placeholder(), jobs, db).close()
    for env_id in env_ids:
        spec = EnvSpec.of_id(env_id)
        if spec.plugin is GYMNASIUM and not _may_be_registered(env_id):
            spec.make().close()  # raises, and says why
        spec.plugin.checked(settings.mario_options(env_id))


def compile_shared(env_ids: Sequence[str]) -> None:
    """Fill the cache once, so that the workers do not all compile the same code."""
    for spec in map(EnvSpec.of_id, env_ids):
        spec.plugin.precompile(spec.env_id)


def _may_be_registered(env_id: str) -> bool:
    module, _, name = env_id.rpartition(":")
    try:
        if module:
            importlib.import_module(module)
    except ImportError:
        return False
    except Exception:
        return True  # a broken module fails its own ids only, when they are trained
    # Gymnasium fills in a missing version.
    return name in gym.registry or any(each.rpartition("-v")[0] == name for each in gym.registry)
