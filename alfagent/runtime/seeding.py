"""Every random draw derives from the run's seed and from what it is for.

No generator outlives its generation, so there is no random state to save, and none can depend on
which worker ran what.
"""

from enum import IntEnum

import numpy as np
from numpy.random import Generator

# Training never resets an environment with a seed below this, so those are always unseen.
FIRST_TRAINING_SEED = 2**30


class Stream(IntEnum):
    PROBE = 0
    BREEDING = 1
    SELECTION = 2
    EPISODES = 3
    CONFIRMATION = 4
    SPOT_CHECK = 5
    EXPLORATION = 6


def generator(seed: int, stream: Stream, generation: int = 0) -> Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, generation)))


def episode_seeds(rng: Generator, count: int) -> list[int]:
    return [int(seed) for seed in rng.integers(FIRST_TRAINING_SEED, 2**31, count)]
