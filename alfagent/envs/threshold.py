"""Whether a spec's `reward_threshold` applies: only to whole episodes with unchanged rewards."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np

from alfagent.envs.capabilities import Env, layers

_ADDED_BY_MAKE = (
    gym.wrappers.PassiveEnvChecker,
    gym.wrappers.OrderEnforcing,
    gym.wrappers.TimeLimit,
)
_REWARD_KEEPING_STEPS = (gym.Wrapper.step, gym.ObservationWrapper.step, gym.ActionWrapper.step)


def has_registered_time_limit(spec: gym.envs.registration.EnvSpec) -> bool:
    registered = gym.registry.get(spec.id, spec)
    return registered.max_episode_steps == spec.max_episode_steps


def tapped_layer(env: Env) -> Env | None:
    """The registered environment, if it has a threshold and added wrappers could change rewards."""
    spec = env.unwrapped.spec
    if spec is None or spec.reward_threshold is None:
        return None
    inside_out = layers(env)[::-1]
    # From the inside: what the entry point returned, `gym.make`'s wrappers, the registered ones.
    top = next((i for i, e in enumerate(inside_out) if type(e) in _ADDED_BY_MAKE), 1) - 1
    for kind in _ADDED_BY_MAKE:
        top += top + 1 < len(inside_out) and type(inside_out[top + 1]) is kind
    top += len(gym.registry.get(spec.id, spec).additional_wrappers)
    added = inside_out[top + 1 :]
    return None if all(type(e).step in _REWARD_KEEPING_STEPS for e in added) else inside_out[top]


class RewardTap:
    """Adds up one episode's rewards beneath the user's wrappers."""

    def __init__(self) -> None:
        self.total, self.ended = 0.0, False

    def has_total(self, total_reward: float) -> bool:
        return math.isclose(self.total, total_reward, rel_tol=1e-6, abs_tol=1e-9)


@contextmanager
def tapping(layer: Env | None) -> Iterator[RewardTap | None]:
    if layer is None:
        yield None
        return
    tap, step, patched = RewardTap(), layer.step, vars(layer).get("step")

    def tapped_step(action: Any) -> Any:
        result = step(action)
        tap.total += float(np.sum(np.asarray(result[1])))
        tap.ended = bool(result[2] or result[3])
        return result

    vars(layer)["step"] = tapped_step
    try:
        yield tap
    finally:
        del vars(layer)["step"]
        if patched:
            vars(layer)["step"] = patched
