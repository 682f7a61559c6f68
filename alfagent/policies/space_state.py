"""Serialising Gymnasium spaces as JSON values and NumPy arrays."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from gymnasium import spaces

from alfagent.errors import InputError
from alfagent.policies.spaces import Space
from alfagent.records import State

# An integer Box stores an infinite bound as its type's extreme, and notes that in these masks.
_BOUND_MASKS = ("bounded_below", "bounded_above")


def space_to_state(space: Space) -> State:
    """The saved form of a space. Raises an InputError if it could not be restored."""
    match space:
        case spaces.Box():
            low, high = (np.asarray(bound, space.dtype) for bound in (space.low, space.high))
            state = {"type": "Box", "low": low, "high": high}
            if low.dtype.kind == "i" and not space.is_bounded():
                state |= {name: np.asarray(getattr(space, name)) for name in _BOUND_MASKS}
            return state
        case spaces.Discrete():
            size, start = int(space.n), int(space.start)
            return {"type": "Discrete", "n": size, "start": start, "dtype": str(space.dtype)}
        case spaces.MultiDiscrete():
            return {"type": "MultiDiscrete", "nvec": space.nvec, "start": space.start}
        case spaces.MultiBinary():
            return {"type": "MultiBinary", "n": np.asarray(space.n).tolist()}
        case spaces.Dict():
            parts = [[_key_to_state(key), space_to_state(part)] for key, part in space.items()]
            return {"type": "Dict", "parts": parts}
        case spaces.Tuple():
            return {"type": "Tuple", "parts": [space_to_state(part) for part in space]}
    raise InputError(f"{space} cannot be saved.")


def space_from_state(state: State) -> Space:
    """A space equal to the saved one, with its Dict keys in the same order."""
    match state:
        case {"type": "Box", "low": np.ndarray() as low, "high": np.ndarray() as high}:
            box = spaces.Box(low, high, dtype=low.dtype)
            for name in state.keys() & _BOUND_MASKS:
                setattr(box, name, np.asarray(state[name], bool).reshape(box.shape))
            return box
        case {"type": "Discrete", "n": n, "start": start, "dtype": dtype}:
            return spaces.Discrete(n, start=start, dtype=dtype)
        case {"type": "MultiDiscrete", "nvec": np.ndarray() as nvec, "start": start}:
            return spaces.MultiDiscrete(nvec, start=start, dtype=nvec.dtype.str)
        case {"type": "MultiBinary", "n": n}:
            return spaces.MultiBinary(n)
        case {"type": "Dict", "parts": parts}:
            # Dict sorts a mapping by key, but keeps the order of a list.
            return spaces.Dict([(_key_from_state(key), space_from_state(s)) for key, s in parts])
        case {"type": "Tuple", "parts": parts}:
            return spaces.Tuple(space_from_state(part) for part in parts)
    raise InputError("A saved space is of an unknown kind.")


def _key_to_state(key: Hashable) -> Any:
    """A JSON value for a Dict key. Restored, it finds the same entry of an observation."""
    match key:
        case None | bool():
            return key
        case tuple():
            return [_key_to_state(item) for item in key]
        case frozenset():
            return {"frozenset": sorted(map(_key_to_state, key), key=repr)}
        case bytes():
            return {"bytes": key.hex()}
    plain = _plain_scalar(key)
    # NaN is not equal to itself, and a subclass may compare or hash in its own way.
    if plain is None or plain != key or hash(plain) != hash(key):
        raise InputError(
            f"The Dict key {key!r}, of type {type(key).__name__}, cannot be saved with an agent. "
            "Use strings, numbers, bytes or tuples of those as keys, or an IntEnum or StrEnum."
        )
    return plain


def _plain_scalar(key: Hashable) -> str | float | None:
    """The built-in value behind a string or number, such as an enum member or a NumPy scalar."""
    match key:
        case str():
            return str.__str__(key)  # str() gives the name of some enum members
        case int() | np.integer() | np.bool_():
            return int(key)
        case float() | np.floating():
            return float(key)
    return None


def _key_from_state(state: Any) -> Any:
    match state:
        case list():
            return tuple(map(_key_from_state, state))
        case {"frozenset": items}:
            return frozenset(map(_key_from_state, items))
        case {"bytes": digits}:
            return bytes.fromhex(digits)
    return state
