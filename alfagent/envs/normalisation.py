"""Refuses wrappers whose running statistics would be part of the agent without being saved."""

from typing import Any

from alfagent.envs.capabilities import Env, layers
from alfagent.envs.vector import FirstOfVector
from alfagent.errors import InputError


def refuse_running_normalisation(env: Env) -> None:
    wrappers: list[Any] = layers(env)
    if isinstance(vector := wrappers[-1], FirstOfVector):
        wrappers += vector.wrappers
    names = [type(e).__name__ for e in wrappers if "obs_rms" in vars(e) and _is_updating(e)]
    if isinstance(vector, FirstOfVector) and vector.spec:  # its copies may be in other processes
        inner = [each.name for each in vector.spec.additional_wrappers]
        names += [name for name in inner if name == "NormalizeObservation"]
    if names:
        raise InputError(
            f"{names[0]} keeps changing how observations are scaled, and an agent is saved without "
            "its statistics, so it would not play as it did in training. Remove it, or turn that "
            "scaling off: an agent scales its own inputs, and its scaling is saved."
        )


def _is_updating(wrapper: Any) -> bool:
    if "norm_obs" in vars(wrapper):  # Stable-Baselines3's
        return bool(wrapper.norm_obs and wrapper.training)
    return bool(getattr(wrapper, "update_running_mean", True))
