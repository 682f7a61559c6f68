"""From the options of `train` to a learner. Mario's modules are imported only for Mario's ids."""

import contextlib
import importlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import click
import gymnasium as gym

import alfagent
from alfagent import ALF, ALFConfig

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
        if not (self.noop_max or self.sticky or self.motion):
            return {}
        if not may_be_mario(env_id):
            raise click.UsageError("--noop-max, --sticky and --motion are for Mario stages only.")
        return {
            "noop_max": self.noop_max or 0,
            "sticky_action_prob": self.sticky or 0.0,
            "motion": self.motion is not False,
        }


class _Placeholder(gym.Env[Any, Any]):
    """Lets a learner check its other arguments. It is never played."""

    observation_space = action_space = gym.spaces.Discrete(2)


def may_be_mario(env_id: str | None) -> bool:
    return "mario" in (env_id or "").lower()


@contextlib.contextmanager
def new_learner(env_id: str, settings: Settings, jobs: int, db: str) -> Iterator[ALF]:
    """A learner that is closed, with its environment, at the end of the block."""
    with contextlib.ExitStack() as stack:
        env: Any = env_id
        if options := settings.mario_options(env_id):
            from alfagent.mario import make_mario

            env = stack.enter_context(make_mario(env_id, **options))
        yield stack.enter_context(settings.learner(env, jobs, db))


def check_options(env_ids: Sequence[str], settings: Settings, jobs: int, db: str) -> None:
    """Raise for an unknown id or an unusable option, without building any id's environment."""
    settings.learner(_Placeholder(), jobs, db).close()
    for env_id in env_ids:
        options = settings.mario_options(env_id)
        if not (_mario_stage(env_id) or _may_be_registered(env_id)):
            ALF("MlpPolicy", env_id, storage=None).close()  # raises, with a suggestion
        if options:
            from alfagent.mario.settings import Settings as MarioSettings

            MarioSettings(**options)


def compile_cores(env_ids: Sequence[str]) -> None:
    """Fill the cache with each ROM's headless core, so that the workers do not all compile it."""
    for rom in {stage.rom for stage in map(_mario_stage, env_ids) if stage}:
        from alfagent.nes import CoreUnavailableError, load_core

        with contextlib.suppress(CoreUnavailableError):  # the workers fall back to nes-py
            load_core(rom)


def _mario_stage(env_id: str) -> Any:
    if not may_be_mario(env_id):
        return None
    from alfagent.mario.stages import NAMESPACE, is_mario_id, stage_of

    return stage_of(env_id.removeprefix(NAMESPACE)) if is_mario_id(env_id) else None


def _may_be_registered(env_id: str) -> bool:
    module, _, name = env_id.rpartition(":")
    try:
        if module:
            importlib.import_module(module)
    except ImportError:
        return False
    except Exception:
        return True  # a broken module fails its own ids only, when they are trained
    if name in gym.registry:
        return True
    # Gymnasium fills in a missing version, but a Mario stage must be named in full.
    return not may_be_mario(name) and any(each.rpartition("-v")[0] == name for each in gym.registry)
