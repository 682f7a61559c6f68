"""From what the user passes as `env` to the environment that is trained on, and copies of it."""

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import gymnasium as gym

from alfagent.envs.capabilities import Env
from alfagent.envs.vector import single_env
from alfagent.errors import InputError, did_you_mean
from alfagent.mario.env import HeadlessMario, MarioEnv, NesPyMario, make_mario
from alfagent.mario.settings import Settings
from alfagent.mario.stages import NAMESPACE, is_mario_id

type EnvLike = str | Env | Callable[[], Env] | Any  # or a vectorised environment

_MODULE_AND_ID = re.compile(r"(\w[\w.]*:)?[^:]+")
_AGENT_SETTINGS = ("frame_skip", "motion")  # of Mario's, those that a network is built around


class EnvSpec(NamedTuple):
    """An environment described in full by plain data, so that it can be saved."""

    env_id: str
    options: dict[str, Any]  # of `make_mario`

    @classmethod
    def of_id(cls, env_id: str, previous: EnvSpec | None = None) -> EnvSpec:
        """An agent that moves on from a `previous` stage sees and acts as it did there."""
        if is_mario_id(env_id):
            options = previous.options if previous else {}
            kept = {name: options[name] for name in _AGENT_SETTINGS if name in options}
            return cls(env_id.removeprefix(NAMESPACE), dataclasses.asdict(Settings(**kept)))
        # Gymnasium would fill in a stage's missing version, and give the game's pixels.
        if is_mario_id(f"{env_id}-v0") or not _MODULE_AND_ID.fullmatch(env_id):
            raise _unknown(env_id)
        return cls(env_id, {})

    @classmethod
    def from_file(cls, env_id: str, options: Mapping[str, Any]) -> EnvSpec | None:
        """None if following it would import a module, which a file must not make us do."""
        if ":" in env_id:
            return None
        return cls(env_id, dataclasses.asdict(Settings(**options)) if is_mario_id(env_id) else {})

    def make(self, **overrides: Any) -> Env:
        if is_mario_id(self.env_id):
            return make_mario(self.env_id, **self.options | overrides)
        try:
            return gym.make(self.env_id, **overrides)
        except (gym.error.DependencyNotInstalled, ImportError) as error:
            raise InputError(f"{self.env_id} needs a package that is missing: {error}") from error
        except gym.error.Error:
            if self.env_id in gym.registry:
                raise
            raise _unknown(self.env_id) from None


class EnvSource:
    """Never trains on anything but what was passed: an instance is used as it is, not copied."""

    def __init__(self, given: EnvLike | EnvSpec, previous: EnvSpec | None = None) -> None:
        self.env_spec: EnvSpec | None = None
        self._make: Callable[[], Env] | None = None
        self._env: Env | None = None
        if isinstance(given, str | EnvSpec):
            self.env_spec = EnvSpec.of_id(given, previous) if isinstance(given, str) else given
            self._make = self.env_spec.make
        elif callable(given):
            self._make = given
        else:
            self._env = _checked(given)
        self._owned = self._env is None
        if self.env_spec is None:
            self.env_spec = _mario_recipe(self.env)

    @property
    def env(self) -> Env:
        if self._env is None:
            assert self._make is not None
            self._env = _checked(self._make())
        return self._env

    @property
    def env_id(self) -> str | None:
        if self.env_spec:
            return self.env_spec.env_id
        return self.env.spec.id if self.env.spec else None

    def make(self, **overrides: Any) -> Env:
        if self.env_spec:
            return self.env_spec.make(**overrides)
        if self._make is None:
            raise InputError(
                "This agent was given an environment instance, which cannot be rebuilt faithfully. "
                "Make another the way you made that one, or pass an id or a function as env."
            )
        try:
            inspect.signature(self._make).bind(**overrides)
        except TypeError:
            names = " and ".join(overrides)
            raise InputError(f"The function passed as env must take {names} for this.") from None
        return _checked(self._make(**overrides))

    def worker_factory(self) -> Callable[[], Env] | None:
        """A function that gives faithful copies in other processes, if there can be one."""
        env = self.env
        if env.render_mode == "human":
            return None
        if self.env_spec and isinstance(env, MarioEnv):
            backend = "headless" if isinstance(env, HeadlessMario) else "nes-py"
            return functools.partial(self.env_spec.make, backend=backend)
        if self.env_spec:  # a worker may not have run the code that registered the id
            module, _, env_id = self.env_spec.env_id.rpartition(":")
            spec = None if module else gym.registry.get(env_id)
            return functools.partial(gym.make, spec) if spec else self.env_spec.make
        if self._make is None or (second := _checked(self._make())).unwrapped is env.unwrapped:
            return None  # `lambda: env` would send a pickled instance
        second.close()
        return functools.partial(_made_by, self._make)

    def close(self) -> None:
        """Close the environment if it was made here. It is made again when next needed."""
        if self._owned and self._env is not None:
            self._env.close()
            self._env = None


def _unknown(env_id: str) -> InputError:
    known = [name for name in gym.registry if not name.startswith(NAMESPACE)]
    hint = did_you_mean(env_id, known) or (
        " If a module registers it, name that too, as in ale_py:ALE/Pong-v5."
    )
    return InputError(f"Unknown environment {env_id!r}.{hint}")


def _made_by(make: Callable[[], Env]) -> Env:
    return _checked(make())


def _checked(env: Any) -> Env:
    if isinstance(env, gym.Env):
        return env
    if hasattr(env, "num_envs"):
        return single_env(env)
    raise InputError(
        "env must be a Gymnasium id, an environment, or a function that returns one, "
        f"not {type(env).__name__}."
    )


def _mario_recipe(env: Env) -> EnvSpec | None:
    """What `make_mario` returns is fixed by its arguments. Nothing else can be shown to be."""
    if isinstance(env, MarioEnv) and type(env) in (HeadlessMario, NesPyMario) and env.spec:
        return EnvSpec(env.spec.id.removeprefix(NAMESPACE), dataclasses.asdict(env.settings))
    return None
