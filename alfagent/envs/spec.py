"""An environment described in full by plain data, so that it can be saved."""

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import gymnasium as gym

from alfagent.envs.capabilities import Env
from alfagent.envs.plugins import GYMNASIUM, Options, Plugin, plugin_for, plugin_named_in
from alfagent.errors import InputError, did_you_mean

_MODULE_AND_ID = re.compile(r"(\w[\w.]*:)?[^:]+")


class EnvSpec(NamedTuple):
    env_id: str
    options: Options  # the plugin's

    @classmethod
    def of_id(cls, env_id: str, previous: EnvSpec | None = None) -> EnvSpec:
        """An agent that comes from a `previous` environment keeps the options it was built for."""
        if not _MODULE_AND_ID.fullmatch(env_id):
            raise unknown_id(env_id)
        return cls(*plugin_for(env_id).resolve(env_id, previous.options if previous else {}))

    @classmethod
    def of_instance(cls, env: Env) -> EnvSpec | None:
        spec = env.unwrapped.spec
        described = plugin_for(spec.id if spec else None).describe(env)
        return described and cls(*described)

    @classmethod
    def from_file(cls, env_id: str, options: Mapping[str, Any]) -> EnvSpec | None:
        """None if following it would import a module, which a file must not make us do."""
        return None if ":" in env_id else cls(env_id, plugin_for(env_id).checked(options))

    @property
    def plugin(self) -> Plugin:
        return plugin_for(self.env_id)

    def make(self, **overrides: Any) -> Env:
        try:
            return self.plugin.make(self.env_id, **self.options | overrides)
        except (gym.error.DependencyNotInstalled, ImportError) as error:
            raise InputError(f"{self.env_id} needs a package that is missing: {error}") from error
        except gym.error.Error:
            if self.env_id in gym.registry:
                raise
            raise unknown_id(self.env_id) from None

    def copier(self, env: Env) -> Callable[[], Env]:
        """A function that builds another like `env` in a worker."""
        if self.plugin is GYMNASIUM and (registered := gym.registry.get(self.env_id)):
            return functools.partial(gym.make, registered)  # a worker may not have registered it
        return functools.partial(self.make, **self.plugin.copy_options(env))


def unknown_id(env_id: str) -> InputError:
    plugin = plugin_named_in(env_id)
    known = [name for name in gym.registry if plugin_for(name) is GYMNASIUM] + plugin.ids()
    hint = did_you_mean(env_id, known) or (
        " If a module registers it, name that too, as in ale_py:ALE/Pong-v5."
    )
    return InputError(f"Unknown environment {env_id!r}.{hint}")
