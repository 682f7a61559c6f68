"""The control tasks: the score that counts as reaching each, and the seconds allowed."""

from typing import NamedTuple

import gymnasium as gym

EMITTERS = ("alf", "snes", "gradient")  # those that apply where episodes vary
FIRST_SEED = 2000  # those from 1000 have helped to choose between designs
BLIND = "CartPole-v1 without velocities"


class Task(NamedTuple):
    target: float | None  # None: it trains for the whole time
    cap: int  # on two cores
    policy: str = "MlpPolicy"


TASKS = {
    "CartPole-v1": Task(475, 30),
    "Acrobot-v1": Task(-100, 30),
    "MountainCar-v0": Task(-110, 240),
    BLIND: Task(475, 120, "RecurrentPolicy"),
    "Pendulum-v1": Task(-200, 30),
    "LunarLander-v3": Task(200, 30),
    "BipedalWalker-v3": Task(300, 240),
    "Hopper-v5": Task(3000, 240),
    **dict.fromkeys(("HalfCheetah-v5", "Walker2d-v5", "Ant-v5", "Swimmer-v5"), Task(None, 240)),
}


def make(task: str) -> gym.Env:
    if task != BLIND:
        return gym.make(task)
    env = gym.make("CartPole-v1")
    space = gym.spaces.Box(env.observation_space.low[::2], env.observation_space.high[::2])
    return gym.wrappers.TransformObservation(env, lambda seen: seen[::2], space)
