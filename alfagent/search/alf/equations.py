"""Equations 2 to 9 of the ALF paper (Krauss, Merten, Bockholt and Drechsler, 2021).

Equations 1 and 12 are in `policies/network.py`, and 10 and 11 are in `mario/rules.py`.
`progress` is the paper's F / f_t: fitness normalised so that a random network has 0 and the
fitness threshold has 1.
"""

import functools
import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from alfagent.config import ALFConfig
from alfagent.genome import Floats, Genes
from alfagent.runtime.jit import kernel

CONFIDENCE = 0.8  # the level at which a correlation counts as significant


@kernel
def structural_similarity(a: Genes, b: Genes) -> float:
    """The paper's T: the Jaccard index of two sorted arrays of genes."""
    i = j = shared = 0
    while i < len(a) and j < len(b):
        left, right = a[i], b[j]
        shared += left == right
        i += left <= right
        j += right <= left
    union = len(a) + len(b) - shared
    return shared / union if union else 1.0


@kernel
def correlation(x: Floats, y: Floats) -> float:
    """Equation 2: the Pearson correlation of two arrays of shape (n,).

    It is undefined for a constant array. That gets 1 with an equal array, and 0 with any other.
    """
    sum_x = sum_y = sum_xx = sum_yy = sum_xy = 0.0
    for i in range(len(x)):
        # Subtracting the first value makes the variance of a constant array exactly 0.
        dx, dy = np.float64(x[i]) - x[0], np.float64(y[i]) - y[0]
        sum_x, sum_y = sum_x + dx, sum_y + dy
        sum_xx, sum_yy, sum_xy = sum_xx + dx * dx, sum_yy + dy * dy, sum_xy + dx * dy
    variance_x, variance_y = sum_xx - sum_x**2 / len(x), sum_yy - sum_y**2 / len(x)
    if variance_x <= 0 or variance_y <= 0:
        return 1.0 if variance_x == variance_y and x[0] == y[0] else 0.0
    return (sum_xy - sum_x * sum_y / len(x)) / math.sqrt(variance_x * variance_y)


@functools.cache
def least_significant_correlation(samples: int) -> float:
    """The least r that passes a two-sided t-test, where t = r sqrt((n - 2) / (1 - r²))."""
    freedom = samples - 2
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    # Student's quantile by the Cornish-Fisher expansion, good to four places from 30 samples.
    t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    return t / math.sqrt(freedom + t**2)


@kernel
def compatibility(structural: float, semantic: float, c1: float, c2: float) -> float:
    """Equation 3: the weighted mean of structural and semantic similarity."""
    return (structural * c1 + semantic * c2) / (c1 + c2)


def is_weak(share: float, n_species: int, age: int, oldest_age: int, config: ALFConfig) -> bool:
    """Equation 4: whether a species is both old and low in its `share` of the total fitness."""
    return (
        share < config.fitness_coefficient / n_species and age > oldest_age * config.age_coefficient
    )


def next_population_size(size: int, deleted_share: float, config: ALFConfig) -> int:
    """Equation 5: grow by the share of species deleted or, if none was, shrink by the ebb."""
    if deleted_share > 0:
        return min(config.population_limit, round(size * (1 + deleted_share)))
    return max(round(size - config.population_size * config.ebb), config.population_size)


def offspring_counts(shares: NDArray[np.float64], room: int, config: ALFConfig) -> list[int]:
    """Equation 6: the offspring of each species, from fitness shares of shape (n_species,).

    `room` is P_new less the survivors. The rest of it is filled with new minimal genomes.
    """
    return apportion(shares, round((1 - config.newcomer_share) * room))


def apportion(weights: NDArray[np.float64], total: int) -> list[int]:
    """Whole numbers in proportion to `weights` that add up to exactly `total`."""
    running = np.cumsum(weights)
    bounds = np.rint(running / running[-1] * total).astype(int)
    return [int(count) for count in np.diff(bounds, prepend=0)]


def mutation_rate(progress: float, config: ALFConfig) -> int:
    """Equation 7: how many mutations are attempted."""
    attempts = config.mutation_attempts
    return round(min(max(1, (1 + config.mutation_offset - progress) * attempts), attempts))


def weight_deviation(progress: float) -> float:
    """The standard deviation of a weight mutation."""
    return 1.25 - progress


def growth_probability(density: float, progress: float, config: ALFConfig) -> float:
    """Equation 8: the probability of a structural mutation. `density` is E / E_full."""
    return min(1 + config.mutation_offset - (density + progress) / 2, 1)


def added_nodes(progress: float, config: ALFConfig) -> int:
    """Equation 9: how many nodes a structural mutation adds."""
    return max(1, math.ceil(config.max_added_nodes - progress * config.max_added_nodes))
