"""Which Gymnasium spaces a network can be connected to."""

from typing import Any

import numpy as np
from gymnasium import spaces

from alfagent.errors import InputError

type Space = spaces.Space[Any]

MAX_INPUTS = 10_000
MAX_OUTPUTS = 2_000

_ARRAY_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_ARRAY_SPACE_NAMES = "Box, Discrete, MultiDiscrete or MultiBinary"


def leaves(space: Space) -> list[Space]:
    """The spaces inside nested Dicts and Tuples, in the order of Gymnasium's flattening."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.values() if isinstance(space, spaces.Dict) else space.spaces
        return [leaf for part in parts for leaf in leaves(part)]
    return [space]


def check_spaces(observation_space: Space, action_space: Space) -> None:
    """Raise an InputError if a space is of an unsupported type or size."""
    for name, space in [("observation", observation_space), ("action", action_space)]:
        if not isinstance(space, spaces.Space):
            kind = f"{type(space).__module__}.{type(space).__name__}"
            raise InputError(f"The {name} space must come from gymnasium.spaces, not be a {kind}.")
    for leaf in leaves(observation_space):
        if not isinstance(leaf, _ARRAY_SPACES):
            raise InputError(
                f"{type(leaf).__name__} observations are not supported. Use a wrapper, such as "
                f"TransformObservation, to give {_ARRAY_SPACE_NAMES}, or a Tuple or Dict of those."
            )
    if not isinstance(action_space, _ARRAY_SPACES):
        raise InputError(
            f"{type(action_space).__name__} actions are not supported. Use a wrapper, such as "
            f"TransformAction, to take {_ARRAY_SPACE_NAMES}."
        )
    if (dtype := np.dtype(action_space.dtype)).itemsize > 8:  # Gymnasium cannot sample these
        raise InputError(f"Actions of dtype {dtype} are not supported. Use float64.")
    if not 1 <= (n_inputs := spaces.flatdim(observation_space)) <= MAX_INPUTS:
        raise InputError(
            f"The observation has {n_inputs:,} inputs; ALF takes 1 to {MAX_INPUTS:,}. Give it "
            'features instead of pixels: RamTileObservation for Mario, obs_type="ram" for Atari.'
        )
    if not 1 <= (n_outputs := spaces.flatdim(action_space)) <= MAX_OUTPUTS:
        raise InputError(
            f"The action needs {n_outputs:,} outputs; ALF takes 1 to {MAX_OUTPUTS:,}. "
            "Split a large choice into a MultiDiscrete of smaller ones."
        )
