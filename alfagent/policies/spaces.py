"""Gymnasium spaces as data: what a network needs to know of them, and their saved form."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from alfagent.errors import InputError
from alfagent.policies.network import Doubles, Head
from alfagent.records import State

type Space = spaces.Space[Any]

MAX_INPUTS = 10_000
MAX_OUTPUTS = 2_000

_ARRAY_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_ARRAY_SPACE_NAMES = "Box, Discrete, MultiDiscrete or MultiBinary"


def leaves(space: Space) -> list[Space]:
    """The parts of an observation, in the order of Gymnasium's flattening."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.values() if isinstance(space, spaces.Dict) else space.spaces
        return [leaf for part in parts for leaf in leaves(part)]
    return [space]


def check_spaces(observation_space: Space, action_space: Space) -> None:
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


def action_heads(space: Space) -> Doubles:
    low: Any
    high: Any
    match space:
        case spaces.Discrete():
            head, low, high = Head.CHOICE, space.start, int(space.start) + int(space.n) - 1
        case spaces.MultiDiscrete():
            head, low, high = Head.CHOICE, space.start, space.start + (space.nvec - 1)
        case spaces.Box():
            head, low, high = Head.RANGE, space.low, space.high
        case _:
            head, low, high = Head.BUTTON, np.zeros(space.shape or ()), 1
    columns = np.broadcast_arrays(head, np.ravel(low), np.ravel(high))
    return np.stack(columns, axis=1, dtype=np.float64)


def action_maker(space: Space) -> Callable[[Doubles], Any]:
    """A function from the network's flat action, or rows of them, to new members of `space`."""
    shape, dtype = space.shape or (), np.dtype(space.dtype)
    scalar = isinstance(space, spaces.Discrete)
    rounded = isinstance(space, spaces.Box) and dtype.kind != "f"

    def make_action(action: Doubles) -> Any:
        if scalar and action.ndim == 1:
            return dtype.type(action.item())  # JoypadSpace and others use it as a dictionary key
        result = (action.round() if rounded else action).astype(dtype)
        return result if len(shape) == 1 else result.reshape(action.shape[:-1] + shape)

    return make_action


def space_to_state(space: Space) -> State:
    match space:
        case spaces.Box():
            return {"type": "Box", "low": space.low, "high": space.high}
        case spaces.Discrete():
            size, start = int(space.n), int(space.start)
            return {"type": "Discrete", "n": size, "start": start, "dtype": str(space.dtype)}
        case spaces.MultiDiscrete():
            return {"type": "MultiDiscrete", "nvec": space.nvec, "start": space.start}
        case spaces.MultiBinary():
            return {"type": "MultiBinary", "n": np.asarray(space.n).tolist()}
        case spaces.Dict():
            parts = [[key, space_to_state(part)] for key, part in space.items()]
            return {"type": "Dict", "parts": parts}
        case spaces.Tuple():
            return {"type": "Tuple", "parts": [space_to_state(part) for part in space]}
    raise InputError(f"{space} cannot be saved.")


def space_from_state(state: State) -> Space:
    match state:
        case {"type": "Box", "low": np.ndarray() as low, "high": np.ndarray() as high}:
            return spaces.Box(low, high, dtype=low.dtype.type)
        case {"type": "Discrete", "n": n, "start": start, "dtype": dtype}:
            return spaces.Discrete(n, start=start, dtype=dtype)
        case {"type": "MultiDiscrete", "nvec": np.ndarray() as nvec, "start": start}:
            return spaces.MultiDiscrete(nvec, start=start, dtype=nvec.dtype.type)
        case {"type": "MultiBinary", "n": n}:
            return spaces.MultiBinary(n)
        case {"type": "Dict", "parts": parts}:
            return spaces.Dict([(key, space_from_state(part)) for key, part in parts])
        case {"type": "Tuple", "parts": parts}:
            return spaces.Tuple(space_from_state(part) for part in parts)
    raise InputError("A saved space is of an unknown kind.")
