import gymnasium as gym
import numpy as np
import pytest
from gym_super_mario_bros import SuperMarioBrosEnv
from gym_super_mario_bros.actions import SIMPLE_MOVEMENT
from nes_py.wrappers import JoypadSpace
from toy_envs import STAGE, learner

from alfagent.errors import InputError
from alfagent.mario import RamTileObservation, make_mario


def test_a_stack_over_the_stock_game_trains_and_plays():
    env = RamTileObservation(JoypadSpace(gym.make(STAGE), SIMPLE_MOVEMENT))
    model = learner(env, settings={"max_episode_steps": 10}, fitness_threshold=None).learn(2)
    observation, _ = env.reset()
    assert np.array_equal(observation, make_mario(STAGE).reset()[0])
    env.step(model.predict(observation)[0])
    assert not model.solved
    env.close()
    env.close()


def test_no_wrapper_is_skipped():
    steps = []

    def penalty(reward):
        steps.append(reward)
        return -1.0

    model = learner(lambda: gym.wrappers.TransformReward(make_mario(STAGE, patience=20), penalty))
    assert model.learn(3).best_fitness < 0
    assert model.num_timesteps == len(steps)


def test_a_world_that_the_lost_levels_rom_lacks_is_refused():
    with pytest.raises(InputError, match="worlds 1 to 4"):
        RamTileObservation(gym.make("SuperMarioBros2-5-1-v0"))
    with pytest.raises(InputError, match="worlds 1 to 4"):
        RamTileObservation(SuperMarioBrosEnv(lost_levels=True, target=(5, 1))).reset()
    RamTileObservation(gym.make("SuperMarioBros-5-1-v0")).reset()
    RamTileObservation(gym.make("SuperMarioBros2-4-1-v0")).reset()


def test_other_games_are_refused():
    with pytest.raises(InputError, match="needs gym-super-mario-bros"):
        RamTileObservation(gym.make("CartPole-v1"))
