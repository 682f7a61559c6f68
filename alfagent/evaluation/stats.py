"""Means of episodes, and how certain they are."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alfagent.evaluation.goal import Goal
from alfagent.records import Estimate

MARGIN = 2.0  # standard errors by which a mean has to clear the goal
_Z = statistics.NormalDist().inv_cdf(0.975)


class Outcome(NamedTuple):
    """What is kept of an episode."""

    seed: int
    total_reward: float
    success: bool
    as_registered: bool


def standard_error(values: Sequence[float], size: float = math.inf) -> float:
    """Of the mean of these values, or of a smaller sample of `size` like them."""
    return float(np.std(values, ddof=1)) / math.sqrt(min(len(values), size))


def estimate(returns: Sequence[float]) -> Estimate:
    """With Student's t interval, from two or more returns."""
    mean, freedom = statistics.fmean(returns), len(returns) - 1
    # The Cornish-Fisher expansion of the t quantile is within 0.5% from 7 degrees of freedom on.
    t = _Z + (_Z**3 + _Z) / (4 * freedom) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * freedom**2)
    radius = t * standard_error(returns)
    return Estimate(mean, len(returns), mean - radius, mean + radius)


def meets(goal: Goal, outcomes: Sequence[Outcome], test_size: int | None = None) -> bool:
    """Whether their mean does or, with `test_size`, that of so many new ones very likely would."""
    if not goal.applies_to(all(each.as_registered for each in outcomes)):
        return False
    values = [goal.measure(each.total_reward, each.success) for each in outcomes]
    if test_size is None:
        return goal.met_by(statistics.fmean(values))
    if len(values) < test_size:
        return False
    # Rounding in the mean and the deviation must not fail episodes that all reach the target.
    lower_bound = statistics.fmean(values) - MARGIN * standard_error(values, test_size)
    return goal.met_by(max(lower_bound, min(values)))
