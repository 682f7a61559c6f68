import gymnasium as gym
import numpy as np
import pytest

from alfagent import ALF
from alfagent.envs.box2d import renew_world
from alfagent.evaluation.explorer import Exploration
from alfagent.evaluation.rollout import RolloutRunner, RolloutSpec

pytest.importorskip("Box2D")
WALKER = "BipedalWalker-v3"


def test_a_used_walker_plays_as_a_new_one():
    policy = ALF("MlpPolicy", WALKER, seed=0, storage=None).policy
    used = RolloutRunner(gym.make(WALKER), policy.interface)
    for seed in range(6):
        spec = RolloutSpec(policy.network, seed, 300, checked=True, exploration=Exploration())
        new = RolloutRunner(gym.make(WALKER), policy.interface)
        assert used.play(spec).digest == new.play(spec).digest


def test_a_walker_keeps_the_gravity_and_the_bodies_that_it_was_given():
    env = gym.make(WALKER)
    env.reset(seed=0)
    walker = env.unwrapped
    walker.world.gravity = 0, -2
    renew_world(env)
    walker.world.CreateStaticBody(position=(7, 7))
    renew_world(env)
    assert tuple(walker.world.gravity) == (0, -2)
    assert np.array([body.position for body in walker.world.bodies]).tolist() == [[7, 7]]
