"""Ranks in which ties share their mean position."""

import numpy as np
from numpy.typing import ArrayLike

from alfagent.policies.network import Doubles


def midranks(ascending: Doubles, values: ArrayLike) -> Doubles:
    """For each value, how many of `ascending` lie below it, with equal ones counted as half."""
    below, not_above = (np.searchsorted(ascending, values, side) for side in ("left", "right"))
    return np.asarray((below + not_above) / 2)
