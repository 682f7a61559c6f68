"""Clear errors for environments that break Gymnasium's contract."""

import inspect
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from alfagent.envs.capabilities import Env, layers
from alfagent.errors import EpisodeError, InputError

OLD_API = (
    "It seems to follow the API of the old Gym. Port it to Gymnasium's, or wrap it with the "
    "shimmy package."
)


def as_reward(reward: Any, step: int, seed: int) -> float:
    try:
        value = float(reward)
    except TypeError, ValueError:
        is_one_number = np.size(reward) == 1 and np.asarray(reward).dtype.kind in "biuf"
        value = float(np.asarray(reward).item()) if is_one_number else math.nan
    if not math.isfinite(value):
        raise unusable("reward", reward, step, seed)
    return value


def unusable(what: str, value: Any, step: int, seed: int) -> EpisodeError:
    shown = " ".join(repr(value).split())[:200]
    return EpisodeError(
        f"The environment gave the {what} {shown} at step {step} after reset(seed={seed}). "
        "A reward must be one finite number (no NaN), and an observation must be finite and fit "
        "its space."
    )


def seed_note(seed: int) -> str:
    return f"This happened in the episode that began with reset(seed={seed})."


@contextmanager
def old_api_explained(env: Env, seed: int) -> Iterator[None]:
    """If the block fails, find out whether the old Gym API is the cause, and say so."""
    try:
        yield
    except Exception as error:
        for layer in reversed(layers(env)):
            with suppress(Exception):  # then the first error is the one to show
                if fault := _old_api_fault(layer, seed):
                    break
        else:
            raise
        raise InputError(f"{type(layer).__name__}.{fault} {OLD_API}") from error


def _old_api_fault(env: Env, seed: int) -> str | None:
    parameters = inspect.signature(env.reset).parameters.values()
    if not any(each.name == "seed" or each.kind is each.VAR_KEYWORD for each in parameters):
        return "reset must take a seed: reset(self, *, seed=None, options=None)."
    match env.reset(seed=seed):
        case (_, dict()):
            if len(env.step(env.action_space.sample())) == 5:
                return None
            return "step must return (observation, reward, terminated, truncated, info)."
    return "reset must return (observation, info)."
