"""Environments whose true mean return is known exactly."""

import random

import gymnasium as gym
import numpy as np
from gymnasium import spaces

ONE = np.ones(1, np.float32)
DRAWS = {
    "np_random": lambda env: env.np_random.random(),
    "the seed": lambda env: env.seed * 0.6180339887498949 % 1,
    "a generator of its own": lambda env: np.random.default_rng(env.seed).random(),
    "random": lambda env: random.random(),
    "np.random": lambda env: np.random.random(),
}


class Bridge(gym.Env):
    """Action 1 crosses a plank. One plank may break, and the far side pays 100."""

    observation_space, action_space = spaces.Box(0, 1, (1,), np.float32), spaces.Discrete(2)
    length = 16

    def __init__(self, depth, rate, draw):
        self.depth, self.rate, self.draw = depth, rate, DRAWS[draw]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.plank, self.seed = 0, seed
        return ONE, {}

    def step(self, action):
        self.plank += 1
        fell = action == 0 or (self.plank == self.depth and self.draw(self) < self.rate)
        across = not fell and self.plank == self.length
        return ONE, 100.0 * across, fell or across, False, {"across": across}


class MappedBridge(Bridge):
    """With places and snapshots, so that most steps are reused and not played."""

    def place(self):
        return self.plank

    def snapshot(self):
        return self.plank

    def restore(self, snapshot):
        self.plank = snapshot
        return ONE


class Dial(gym.Env):
    """Pays 1 with a probability that peaks at one action, so a true mean is known exactly."""

    observation_space = action_space = spaces.Box(-1, 1, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return ONE, {}

    def step(self, action):
        return ONE, float(self.np_random.random() < self.chance(action)), True, False, {}

    @staticmethod
    def chance(action):
        return 0.5 * float(np.exp(-4 * (action[0] - 0.4) ** 2))


class Target(gym.Env):
    observation_space = action_space = spaces.Box(-1, 1, (1,), np.float32)
    target, prize = 0.7, 10.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return ONE, {}

    def step(self, action):
        return (
            ONE,
            self.prize - 5 * abs(float(action[0]) - self.target) + self.noise(),
            True,
            False,
            {},
        )

    def noise(self):
        return 0.0


class NoisyTarget(Target):
    def noise(self):
        return self.np_random.normal(0, 0.01)


class UnseededTarget(Target):
    def noise(self):
        return np.random.default_rng().normal(0, 0.01)
