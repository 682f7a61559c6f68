"""What an environment can offer, beyond Gymnasium's interface, to be trained on faster.

All of it is optional. Members that are only read are found through wrappers. Snapshots and a
simulator would bypass a wrapper, so they count only on the outermost environment.
"""

import inspect
from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

import gymnasium as gym
import numpy as np

from alfagent.genome import Floats
from alfagent.policies.exploration import Experience
from alfagent.policies.network import Doubles, Network
from alfagent.records import Trajectory

type Env = gym.Env[Any, Any]


@runtime_checkable
class Resumable(Protocol):
    """Lets an offspring play on from where it first acts unlike its parent."""

    def snapshot(self) -> Any:
        """All that the rest of this episode depends on, as a picklable copy."""

    def restore(self, snapshot: Any) -> Any:
        """Go back to a snapshot without changing it, and return the observation there."""


class Simulator(Protocol):
    """Whole episodes with no Python between steps. Picklable, and safe to share among threads."""

    def start(self, seed: int) -> Any:
        """The snapshot after `reset(seed=seed)`."""

    def play(
        self, snapshot: Any, network: Network, values: Floats, max_steps: int, recorded: bool
    ) -> Trajectory:
        """What stepping from `snapshot` gives, on unscaled inputs.

        Unless `recorded`, only its rewards and its success are read.
        """

    def explore(self, snapshot: Any, network: Network, noise: Floats) -> tuple[Experience, Any]:
        """A step for each row of `noise`, which is added to the outputs, and the last snapshot.

        Only the gradient emitter needs this. It may end an episode that can no longer succeed.
        """


def simulator_of(env: Env) -> Simulator | None:
    return getattr(env, "simulator", None) if isinstance(env, Resumable) else None


def can_explore(env: Env) -> bool:
    return (simulator := simulator_of(env)) is None or hasattr(simulator, "explore")


def place_reader(env: Env) -> Callable[[], int | None] | None:
    """`place()`: a whole number from 0 that names where the agent is, or None between places."""
    place = _through_wrappers(env, "place")
    return place if callable(place) and _takes_no_arguments(place) else None


def useful_actions_of(env: Env, heads: Doubles) -> Doubles | None:
    """Flat actions for frontier search to try, a row each. NaN leaves a component as it is."""
    actions = np.asarray(_through_wrappers(env, "useful_actions"), np.float64)
    if actions.ndim != 2 or actions.shape[1] != len(heads) or not len(actions):
        return None  # there are none, or a wrapper has changed the action space
    return None if ((actions < heads[:, 1]) | (actions > heads[:, 2])).any() else actions.copy()


def success_key_of(env: Env) -> str | None:
    """The key of `info` that is true at the end of an episode that reached its goal."""
    key = _through_wrappers(env, "success_key")
    return key if isinstance(key, str) else None


def nominal_threshold_of(env: Env) -> float | None:
    """A typical return of a successful episode, which serves as the paper's f_t."""
    threshold = _through_wrappers(env, "nominal_threshold")
    return float(threshold) if isinstance(threshold, int | float) else None


def layers(env: Env) -> list[Env]:
    """The outermost wrapper first, and the unwrapped environment last."""
    return [env, *layers(env.env)] if isinstance(env, gym.Wrapper) else [env]


def _through_wrappers(env: Env, name: str) -> Any:
    return env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else None


def _takes_no_arguments(function: Callable[..., Any]) -> bool:
    """A board game may well have a `place(piece)` of its own."""
    return not inspect.signature(function).parameters
