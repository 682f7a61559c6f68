"""Flattening observations into vectors, as Gymnasium does, but checked against their space.

Gymnasium's one-hot encoding indexes an array with the value, so one that is out of range is
silently read as another state. Box bounds are not enforced: many environments exceed theirs.
"""

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from alfagent.errors import InputError
from alfagent.policies.spaces import Space, leaves

type Flattener = Callable[[Any], NDArray[Any]]


def flat_dtype(space: Space) -> type[np.floating[Any]]:
    """The dtype of a flattened observation. There are only two, so few kernels are compiled."""
    narrow = isinstance(space, spaces.Box) and np.can_cast(space.dtype, np.float32)
    return np.float32 if narrow else np.float64


def flattener(space: Space) -> Flattener:
    """A function from one observation to a vector of shape (n_inputs,) and dtype `flat_dtype`.

    It raises an InputError for a discrete value outside its space. The size of a top-level Box
    is left to the kernel that reads the vector, which checks it at no extra cost.
    """
    if isinstance(space, spaces.Box):
        dtype = flat_dtype(space)
        return lambda observation: np.asarray(observation, dtype).ravel()
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        return _leaf_flattener(space)
    flatteners = [_leaf_flattener(leaf) for leaf in leaves(space)]

    def flatten(observation: Any) -> NDArray[Any]:
        parts = map(operator.call, flatteners, _leaf_values(space, observation), strict=True)
        return np.concatenate(list(parts), dtype=np.float64)

    return flatten


def batch_size(space: Space, observation: Any) -> int | None:
    """The length of a batch in the layout of Gymnasium's vector environments, or None for one."""
    sizes = set(map(_leaf_batch_size, leaves(space), _leaf_values(space, observation), strict=True))
    if len(sizes) != 1:
        raise InputError(f"The observation is not one of {space}, nor a batch of them.")
    return sizes.pop()


def batch_item(space: Space, batch: Any, index: int) -> Any:
    """One observation of a batch."""
    if isinstance(space, spaces.Dict):
        return {key: batch_item(part, batch[key], index) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(batch_item(part, rows, index) for part, rows in zip(space, batch, strict=True))
    return batch[index]


def _leaf_values(space: Space, observation: Any) -> list[Any]:
    """The parts of an observation or a batch, one for each of `leaves(space)`."""
    if isinstance(space, spaces.Dict):
        try:
            pairs = [(part, observation[key]) for key, part in space.spaces.items()]
        except LookupError, TypeError, ValueError:
            raise _outside(space, observation) from None
    elif isinstance(space, spaces.Tuple):
        if isinstance(observation, Mapping):
            raise _outside(space, observation)
        try:
            pairs = list(zip(space.spaces, observation, strict=True))
        except TypeError, ValueError:
            raise _outside(space, observation) from None
    else:
        return [observation]
    return [value for part, item in pairs for value in _leaf_values(part, item)]


def _leaf_batch_size(space: Space, value: Any) -> int | None:
    try:
        shape = np.shape(value)
    except ValueError:  # rows of different lengths
        raise _outside(space, value) from None
    if shape == space.shape:
        return None
    if shape and shape[1:] == space.shape:
        return int(shape[0])
    raise InputError(f"An observation of shape {shape} is not one of {space}, nor a batch.")


def _leaf_flattener(space: Space) -> Flattener:
    if isinstance(space, spaces.Discrete):
        return _discrete_flattener(space)
    if isinstance(space, spaces.MultiDiscrete):
        return _multi_discrete_flattener(space)
    size = spaces.flatdim(space)

    def flatten_box(value: Any) -> NDArray[Any]:
        try:
            return np.asarray(value, space.dtype).reshape(size)
        except OverflowError, TypeError, ValueError:
            raise _outside(space, value) from None

    def flatten_binary(value: Any) -> NDArray[Any]:
        bits = _integers(space, value, size)
        if np.count_nonzero(bits >> 1):
            raise _outside(space, value)
        return bits.astype(np.float64)

    return flatten_box if isinstance(space, spaces.Box) else flatten_binary


def _discrete_flattener(space: spaces.Discrete[Any]) -> Flattener:
    start, size = int(space.start), int(space.n)

    def flatten(value: Any) -> NDArray[Any]:
        try:
            index = operator.index(value) - start
        except TypeError:
            index = int(_integers(space, value, 1)[0]) - start
        if not 0 <= index < size:
            raise _outside(space, value)
        one_hot = np.zeros(size)
        one_hot[index] = 1
        return one_hot

    return flatten


def _multi_discrete_flattener(space: spaces.MultiDiscrete[Any]) -> Flattener:
    starts, sizes = space.start.ravel().astype(np.int64), space.nvec.ravel().astype(np.int64)
    offsets, width = sizes.cumsum() - sizes, int(sizes.sum())

    def flatten(value: Any) -> NDArray[Any]:
        indices = _integers(space, value, len(sizes)) - starts
        if np.count_nonzero(indices // sizes):  # zero only from 0 to size - 1
            raise _outside(space, value)
        one_hot = np.zeros(width)
        one_hot[offsets + indices] = 1
        return one_hot

    return flatten


def _integers(space: Space, value: Any, size: int) -> NDArray[np.int64]:
    """`value` as an array of shape (size,). Booleans and whole floats count as integers."""
    try:
        array = np.asarray(value).reshape(size)
        if array.dtype.kind in "biu":
            return array.astype(np.int64, copy=False)
        with np.errstate(invalid="ignore"):
            integers = array.astype(np.int64) if array.dtype.kind in "fO" else None
    except OverflowError, TypeError, ValueError:
        integers = None
    if integers is None or np.count_nonzero(integers != array):
        raise _outside(space, value)
    return integers


def _outside(space: Space, value: Any) -> InputError:
    shown = " ".join(repr(value.item() if isinstance(value, np.generic) else value).split())
    return InputError(f"The observation {shown[:200]} is not in its space, {space}.")
