"""Tiny environments, and small learners for them."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
from gymnasium import spaces

from alfagent import ALF, ALFConfig
from alfagent.storage import LineageDB
from alfagent.storage.networks import load_networks

STAGE = "SuperMarioBros-1-1-v0"
NEVER = 1e9  # a threshold out of reach


class Echo(gym.Env):
    """Rewards the action that matches a signal. Every episode is the same."""

    observation_space = spaces.Box(-2, 2, (2,), np.float32)
    action_space = spaces.Discrete(2)
    length = 8

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.observe(), {}

    def observe(self):
        self.signal = self.draw()
        return np.array([self.signal, self.time / self.length], np.float32)

    def draw(self):
        return np.sin(2 * self.time + 1)

    def step(self, action):
        reward = float(action == (self.signal > 0))
        self.time += 1
        return self.observe(), reward, self.time >= self.length, False, {}


class NoisyEcho(Echo):
    def draw(self):
        return self.np_random.uniform(-1, 1)


class Corridor(Echo):
    """A long walk that ends at the first wrong action. It offers the whole protocol."""

    length, success_key = 40, "arrived"

    def observe(self):
        self.signal = np.sin(self.time**2 + 1)  # not shown, so it has to be learned by heart
        return np.array([np.cos(self.time), self.time / self.length], np.float32)

    def step(self, action):
        observation, reward, arrived, _, _ = super().step(action)
        return observation, reward, arrived or not reward, False, {"arrived": arrived and reward}

    def place(self):
        return self.time

    def snapshot(self):
        return self.time

    def restore(self, snapshot):
        self.time = snapshot
        return self.observe()


class Hurdles(Echo):
    """Every episode has another track, with three kinds of hurdle. Only a hurdle may be jumped."""

    observation_space, length, success_key = spaces.Box(0, 1, (4,), np.float32), 30, "arrived"
    useful_actions, repairable = np.array([[0.0], [1.0]]), True

    def reset(self, *, seed=None, options=None):
        gym.Env.reset(self, seed=seed)
        return self.restore((0, self.np_random.choice(4, 31, p=[0.85, 0.1, 0.04, 0.01]))), {}

    def observe(self):
        self.signal = self.track[self.time]
        return np.eye(4, dtype=np.float32)[self.signal]

    def step(self, action):
        observation, reward, arrived, _, _ = super().step(action)
        return observation, reward, arrived or not reward, False, {"arrived": arrived and reward}

    def snapshot(self):
        return self.time, self.track

    def restore(self, snapshot):
        self.time, self.track = snapshot
        return self.observe()


class Ramp(Echo):
    """Pays for coming close to a curve, so there is always a little more to gain."""

    action_space = Echo.observation_space

    def step(self, action):
        miss = float(np.abs(action - [self.signal, self.signal**2]).sum())
        observation, _, *rest = super().step(0)
        return observation, -miss, *rest


class Spaces(gym.Env):
    """Random observations of any space. It refuses an action outside its own."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        self.time = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert action in self.action_space
        self.time += 1
        reward = -float(np.abs(np.asarray(action, float) - 3).sum())
        return self.observation_space.sample(), reward, self.time == 3, False, {}


OBSERVATION_SPACES = [
    spaces.Box(-np.inf, np.inf, (2, 3), np.float64),
    spaces.Box(0, 255, (4,), np.uint8),
    spaces.Box(-3, 3, (), np.float32),
    spaces.Discrete(4, start=-2),
    spaces.MultiDiscrete([2, 3], start=[1, -1]),
    spaces.MultiBinary([2, 2]),
    spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 9, (2,))]),
    spaces.Dict(b=spaces.MultiBinary(2), a=spaces.Dict(c=spaces.Discrete(3))),
]
ACTION_SPACES = [
    spaces.Discrete(3, start=-1),
    spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[0, 5], [-2, 1]]),
    spaces.MultiBinary(3),
    spaces.MultiBinary([2, 2]),
    spaces.Box(-2, 5, (2, 2), np.float32),
    spaces.Box(np.array([-np.inf, 0, -1]), np.array([np.inf, np.inf, 1]), dtype=np.float64),
    spaces.Box(-3, 3, (2,), np.int32),
    spaces.Box(-1, 1, (), np.float32),
]
SPACE_PAIRS = list(zip(OBSERVATION_SPACES, ACTION_SPACES, strict=True))


def learner(env=NoisyEcho, policy="MlpPolicy", settings=None, **options):
    """A small learner in one process, which by default never finishes and writes nothing."""
    config = ALFConfig(population_size=12).updated(settings or {})
    defaults = {"fitness_threshold": NEVER, "seed": 1, "n_jobs": 1, "storage": None}
    return ALF(policy, env, config=config, **defaults | options)


def history(model):
    """Every genome of a recorded run, and what became of it."""
    lineage = LineageDB(model.storage)
    ids = [row["id"] for row in lineage.sql("SELECT id FROM genomes ORDER BY id")]
    with closing(sqlite3.connect(model.storage)) as connection:
        networks = load_networks(connection, ids)
    genomes = [(lineage.genome(each), networks[each].genome) for each in ids]
    return genomes, [each._replace(seconds=0) for each in lineage.generations(model.run_name)]


def start_python(*arguments, **variables):
    """In a process group of its own, as from a terminal, and able to import this module."""
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parent)} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def run_python(*arguments, **variables):
    process = start_python(*arguments, **variables)
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return output


def wait_until(condition):
    for _ in range(2400):
        if condition():
            return
        time.sleep(0.05)
    raise TimeoutError


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


if "Endless-v0" not in gym.registry:  # without a threshold, so training goes on until stopped
    gym.register("Endless-v0", entry_point="toy_envs:NoisyEcho")
