"""A running mean and standard deviation, for scaling inputs and value targets."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alfagent.policies.network import Doubles


class Moments(NamedTuple):
    mean: Doubles
    variance: Doubles
    weight: float = 0.0  # the samples so far, less what has been forgotten

    def updated(self, samples: NDArray[Any], retained: float = 1.0) -> Moments:
        """With these rows added, after the earlier ones' weight is multiplied by `retained`."""
        weight = retained * self.weight + len(samples)
        share, shift = len(samples) / weight, samples.mean(axis=0, dtype=np.float64) - self.mean
        spread = samples.var(axis=0, dtype=np.float64) + (1 - share) * shift**2
        return Moments(
            self.mean + share * shift, (1 - share) * self.variance + share * spread, weight
        )

    def deviation(self, least: float) -> Doubles:
        return np.sqrt(self.variance + least**2)


def unit_moments(size: int) -> Moments:
    return Moments(np.zeros(size), np.ones(size))
