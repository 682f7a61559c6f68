"""From what the user passes as `env` to the environment that is trained on, and copies of it."""

import atexit
import contextlib
import functools
import inspect
import io
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym

from alfagent.envs.attributes import EditWatch, overwritten_file
from alfagent.envs.capabilities import Env
from alfagent.envs.contract import OLD_API
from alfagent.envs.spec import EnvSpec
from alfagent.envs.vector import single_env
from alfagent.errors import InputError

type EnvLike = str | Env | Callable[[], Env] | Any  # or a vectorised environment


class EnvSource:
    """Never trains on anything but what was passed: an instance is used as it is, not copied."""

    def __init__(self, given: EnvLike | EnvSpec, previous: EnvSpec | None = None) -> None:
        self.env_spec: EnvSpec | None = None
        self._make: Callable[..., Env] | None = None
        self._env: Env | None = None
        self._finalizer: weakref.finalize[[], EnvSource] | None = None  # if the env is ours
        self._watch: EditWatch | None = None
        self._is_shared = False  # the user holds the environment, and may edit it
        if isinstance(given, str | EnvSpec):
            self.env_spec = EnvSpec.of_id(given, previous) if isinstance(given, str) else given
            self._make = self.env_spec.make
        elif callable(given):
            self._make = given
        else:
            self._env, self._is_shared = _as_env(given, owned=False), True
            self._watch = EditWatch(self._env)
        if self.env_spec is None:
            self.env_spec = EnvSpec.of_instance(self.env)

    @property
    def env(self) -> Env:
        if self._env is None:
            assert self._make is not None
            self._env = _made_by(self._make)
            self._watch = EditWatch(self._env)
            self._finalizer = weakref.finalize(self, self._env.close)
        return self._env

    @property
    def is_open(self) -> bool:
        return self._env is not None

    @property
    def env_id(self) -> str | None:
        if self.env_spec:
            return self.env_spec.env_id
        return self.env.spec.id if self.env.spec else None

    def share(self) -> Env:
        """The environment, for a user who may edit it, or keep it longer than this object."""
        env = self.env
        if self._watch and not self._is_shared:
            self._watch.after_play()
            if self._finalizer and self._finalizer.detach():
                atexit.register(env.close)
        self._is_shared = True
        return env

    def finds_edit(self) -> bool:
        """Whether the user has changed a setting of the environment since it was last played."""
        return self._is_shared and self._watch is not None and self._watch.finds_edit()

    @contextlib.contextmanager
    def playing(self, *, always_watched: bool = False) -> Iterator[Env]:
        """What changes within this block is the environment's state, and no edit."""
        try:
            yield self.env
        finally:
            if self._watch and (self._is_shared or always_watched):
                self._watch.after_play()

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
        return _made_by(functools.partial(self._make, **overrides))

    def why_not_copied(self) -> str | None:
        """The reason why workers cannot have faithful copies, or None if they can."""
        env = self.env
        if env.render_mode == "human":
            return "workers open no windows"
        if self._watch and self._watch.was_edited:
            return "the environment was changed after it was built, and a copy would not be"
        if name := overwritten_file(env):
            return f"another copy of the environment would overwrite {name}"
        if self.env_spec is None and (self._make is None or _holds(self._make, env.unwrapped)):
            return (
                "an environment instance cannot be copied faithfully. For workers, pass an id, or "
                "a function that returns a new environment: ALF(policy, lambda: gym.make(...))"
            )
        return None

    def copier(self) -> Callable[[], Env]:
        """A function that builds a copy in a worker. See `why_not_copied` first."""
        if self.env_spec:
            return self.env_spec.copier(self.env)
        assert self._make is not None
        return functools.partial(_made_by, self._make)

    def close(self) -> None:
        """Close the environment if it was made here. It is made again when next needed."""
        if self._finalizer is not None and (env := self._env) is not None:
            self._finalizer.detach()
            atexit.unregister(env.close)
            self._env, self._finalizer, self._watch, self._is_shared = None, None, None, False
            env.close()


def _made_by(make: Callable[[], Env]) -> Env:
    return _as_env(make(), owned=True)


def _as_env(env: Any, *, owned: bool) -> Env:
    if isinstance(env, gym.Env):
        return env
    if hasattr(env, "num_envs"):
        return single_env(env, owned=owned)
    hint = f" {OLD_API}" if hasattr(env, "step") and hasattr(env, "reset") else ""
    raise InputError(
        "env must be a Gymnasium id, an environment, or a function that returns one, "
        f"not {type(env).__name__}.{hint}"
    )


def _holds(make: Callable[[], Env], env: Env) -> bool:
    """Whether sending `make` to a worker would send this instance, as `lambda: env` does."""
    if isinstance(make, type):
        return False
    import cloudpickle

    found = []

    class Finder(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, value: object) -> str | None:
            found.extend([value] if value is env else [])
            return "env" if value is env else None

    with contextlib.suppress(Exception):  # the pool reports a function that cannot be sent
        Finder(io.BytesIO()).dump(make)
    return bool(found)
