"""How a family of environments, such as Mario's stages, adds to the generic code.

A plugin's module is imported only when one of its ids is used.
"""

import importlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import gymnasium as gym

from alfagent.envs.capabilities import Env
from alfagent.errors import InputError

type Options = dict[str, Any]

_MODULES = {"mario": "alfagent.mario.plugin"}  # by a part of the id, in lower case
_PERTURBATIONS = ("noop_max", "sticky_action_prob", "random_enemies")
DEFAULT_FPS = 30


class GridView(NamedTuple):
    """Inputs that lie on a grid, row by row, before any others."""

    title: str
    rows: int
    columns: int
    agent: tuple[int, int]  # the row and column where it stands


class ReportStyle(NamedTuple):
    """For a task whose return is the distance covered, plus a bonus on success."""

    success_bonus: float
    unit: str
    bin_width: int  # of the map of failures, in those units
    view: GridView | None
    action_names: tuple[str, ...]


class Assessment(Protocol):
    """A plugin's own test of a trained agent."""

    def lines(self) -> list[str]:
        """For a person to read."""

    def columns(self) -> dict[str, str]:
        """For a table of agents."""

    def fields(self) -> dict[str, Any]:
        """For JSON."""


class Plugin:
    """This class does what Gymnasium does. A plugin overrides what differs."""

    report_style: ReportStyle | None = None
    verifier: str | None = None  # another implementation, on which `confirms` replays a winner

    def owns(self, env_id: str) -> bool:
        """Whether this id is the plugin's."""
        return False

    def ids(self) -> list[str]:
        """Those that can be trained on, to suggest in place of a misspelt one."""
        return []

    def resolve(self, env_id: str, previous: Mapping[str, Any]) -> tuple[str, Options]:
        """The id as it is saved, and its options for an agent that had the `previous` ones."""
        return env_id, {}

    def checked(self, options: Mapping[str, Any]) -> Options:
        """Options from a file, without any that could make us run foreign code."""
        return {}

    def make(self, env_id: str, **options: Any) -> Env:
        return gym.make(env_id, **options)

    def precompile(self, env_id: str) -> None:
        """Build what several processes would otherwise each build for this id."""

    def describe(self, env: Env) -> tuple[str, Options] | None:
        """The id and options that rebuild this instance exactly, if that is certain."""
        return None

    def copy_options(self, env: Env) -> Options:
        """Further options that make a worker's copy like this one."""
        return {}

    def network_style(self, options: Mapping[str, Any]) -> ReportStyle | None:
        """`report_style`, with the view and the action names of an agent that has these options."""
        return self.report_style

    def assess(self, model: Any, **conditions: Any) -> Assessment | None:
        """None if there is no test beyond the mean return."""
        self.check_overrides(conditions)
        return None

    def confirms(self, model: Any) -> bool:
        """Whether an agent that has solved its task also does so on the `verifier`."""
        return True

    def check_overrides(self, overrides: Mapping[str, Any]) -> None:
        if any(overrides.get(name) is not None for name in _PERTURBATIONS):
            raise InputError(
                "Idle starts, sticky actions and random enemies are for Mario stages only."
            )

    def fps(self, env: Env) -> float:
        return env.metadata.get("render_fps") or DEFAULT_FPS

    def wrap_for_rendering(
        self, env: Env, render_steps: Callable[[Env, Env], Env], overlay: bool
    ) -> Env:
        """`render_steps(stepped, drawn)` wraps `stepped` to render `drawn` at each step."""
        return render_steps(env, env)


GYMNASIUM = Plugin()


def plugin_for(env_id: str | None) -> Plugin:
    plugin = plugin_named_in(env_id or "")
    return plugin if env_id and plugin.owns(env_id) else GYMNASIUM


def plugin_named_in(env_id: str) -> Plugin:
    """Also for an id that is misspelt."""
    for part, module in _MODULES.items():
        if part in env_id.lower():
            plugin: Plugin = importlib.import_module(module).PLUGIN
            return plugin
    return GYMNASIUM
