"""How a network's outputs are mapped to the members of an action space."""

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from alfagent.errors import InputError
from alfagent.policies.network import Doubles, Head
from alfagent.policies.spaces import Space

# A bound of this size stands for infinity. It is the largest int32, a common choice for that.
_HUGE_BOUND = 2**31 - 1
# Box(0, 255, dtype=uint8) reaches its type's extreme, yet means exactly that range.
_BYTE_RANGE = 255
_LARGEST_EXACT_INTEGER = 2**53  # in float64, in which the kernels compute actions


def action_heads(space: Space, linear_heads: bool) -> Doubles:
    """A row of (Head, low, high) for each component of an action: shape (n_components, 3).

    With `linear_heads`, the unbounded components of a Box get `Head.LINEAR`. Without it, all get
    `Head.RANGE`, which agents saved without that flag were trained with.
    """
    head: Any
    low: Any
    high: Any
    match space:
        case spaces.Discrete():
            head, (low, high) = Head.CHOICE, _choice_limits(space, space.start, space.n)
        case spaces.MultiDiscrete():
            head, (low, high) = Head.CHOICE, _choice_limits(space, space.start, space.nvec)
        case spaces.Box() if linear_heads:
            head = np.where(np.logical_or(*_unbounded_sides(space)), Head.LINEAR, Head.RANGE)
            low, high = _box_limits(space)
        case spaces.Box():
            head, low, high = Head.RANGE, space.low, space.high
        case _:
            head, low, high = Head.BUTTON, np.zeros(space.shape or ()), 1
    columns = np.broadcast_arrays(np.ravel(head), np.ravel(low), np.ravel(high))
    return np.stack(columns, axis=1, dtype=np.float64)


def action_maker(space: Space) -> Callable[[Doubles], Any]:
    """A function from a flat action to a new member of `space`, or to a batch of them.

    It takes an array of shape (n_components,) or (batch, n_components).
    """
    shape, dtype = space.shape or (), np.dtype(space.dtype)
    scalar = isinstance(space, spaces.Discrete)
    rounded = isinstance(space, spaces.Box) and dtype.kind != "f"

    def make_action(action: Doubles) -> Any:
        if scalar and action.ndim == 1:
            return dtype.type(action.item())  # JoypadSpace and others use it as a dictionary key
        result = (action.round() if rounded else action).astype(dtype)
        return result if len(shape) == 1 else result.reshape(action.shape[:-1] + shape)

    return make_action


def sampling_space(space: Space) -> Space:
    """A copy of `space` whose `sample` treats bounds that stand for infinity as infinite.

    Uniform samples up to the largest float overflow in most environments, or in `sample` itself.
    """
    space = copy.deepcopy(space)
    if isinstance(space, spaces.Box):
        below, above = _unbounded_sides(space)
        space.bounded_below, space.bounded_above = ~below, ~above
    return space


def _unbounded_sides(space: spaces.Box[Any]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Masks of the lower and upper bounds that are infinite, or that stand for infinity."""
    low, high = space.low.astype(np.float64), space.high.astype(np.float64)
    least, greatest = map(float, _dtype_range(space))
    wide = high / 2 - low / 2 > _BYTE_RANGE / 2
    # A range that is huge at both ends, such as 1e10 to 2e10, is meant as written.
    below = ((low <= least) & (low < 0)) | ((low <= -_HUGE_BOUND) & (high > -_HUGE_BOUND))
    above = (high >= greatest) | ((high >= _HUGE_BOUND) & (low < _HUGE_BOUND))
    below, above = below & wide, above & wide
    if space.dtype.kind == "i":  # only these masks show that an int8 was given an infinite bound
        return below | ~space.bounded_below, above | ~space.bounded_above
    return below, above


def _box_limits(space: spaces.Box[Any]) -> tuple[Doubles, Doubles]:
    """The least and greatest finite float64 values that stay in the space when cast to it."""
    least, greatest = _dtype_range(space)
    limits = []
    # Python compares an int with a float exactly, where NumPy would round the int first.
    for low, high in zip(space.low.ravel().tolist(), space.high.ravel().tolist(), strict=True):
        low, high = max(low, least), min(high, greatest)
        first = float(low) if float(low) >= low else math.nextafter(low, math.inf)
        last = float(high) if float(high) <= high else math.nextafter(high, -math.inf)
        if first > last:
            raise _not_representable(space)
        limits.append((first, last))
    lows, highs = np.array(limits).T
    return lows, highs


def _choice_limits(space: Space, start: Any, count: Any) -> tuple[list[int], list[int]]:
    firsts, counts = np.ravel(start).tolist(), np.ravel(count).tolist()
    lasts = [first + size - 1 for first, size in zip(firsts, counts, strict=True)]
    greatest = min(_dtype_range(space)[1], _LARGEST_EXACT_INTEGER)
    if min(firsts) < -_LARGEST_EXACT_INTEGER or max(lasts) > greatest:
        raise _not_representable(space)
    return firsts, lasts


def _dtype_range(space: Space) -> tuple[float, float]:
    """The least and greatest finite values of the space's dtype."""
    dtype: np.dtype[Any] = np.dtype(space.dtype)
    if dtype.kind == "f":
        return float(np.finfo(dtype).min), float(np.finfo(dtype).max)
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _not_representable(space: Space) -> InputError:
    return InputError(
        f"The actions of {space} cannot be represented exactly in both float64 and {space.dtype}. "
        "Use a wrapper, such as TransformAction, to take values nearer to zero."
    )
