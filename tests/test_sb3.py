"""Stable-Baselines3's own tools, unmodified, on our learner."""

from pathlib import Path

import gymnasium as gym
import pytest

pytest.importorskip("stable_baselines3")

from stable_baselines3.common import callbacks, logger
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from toy_envs import Echo, learner

from alfagent import ALF
from alfagent.assessment import score


@pytest.mark.parametrize("n_envs", [1, 3])
@pytest.mark.parametrize("policy", ["MlpPolicy", "RecurrentPolicy"])
def test_evaluate_policy_agrees_with_training(policy, n_envs):
    model = learner(Echo, policy).learn(5)
    assert evaluate_policy(model, make_vec_env(Echo, n_envs), 6) == (model.best_fitness, 0)


def test_evaluate_policy_on_mario(mario_agent):
    model = ALF.load(mario_agent)
    assert evaluate_policy(model, Monitor(model.make_env()), 1)[0] == score(model, 1).mean_reward


@pytest.mark.parametrize("wrap", [lambda env: env, VecNormalize, lambda env: VecFrameStack(env, 2)])
def test_vectorised_environments_can_be_trained_on(wrap):
    env = wrap(make_vec_env("CartPole-v1", 2))
    model = learner(env).learn(1)
    assert model.observation_space == env.observation_space
    assert evaluate_policy(model, env, 2)[0] > 0


def test_callbacks_and_logger():
    model = learner("CartPole-v1")
    model.set_logger(logger.configure("logs", ["csv"]))
    evaluation = callbacks.EvalCallback(
        Monitor(gym.make("CartPole-v1")), eval_freq=2, best_model_save_path="best", log_path="logs"
    )
    periodic = callbacks.EveryNTimesteps(1, callbacks.CheckpointCallback(1, "periodic"))
    checkpoints = callbacks.CheckpointCallback(2, "saved", save_vecnormalize=True)
    listed = callbacks.CallbackList([evaluation, periodic, checkpoints])
    model.learn(4, [listed, callbacks.LogEveryNTimesteps(1)])
    assert sorted(ALF.load(file).generation for file in Path("saved").iterdir()) == [2, 4]
    assert len(list(Path("periodic").iterdir())) == 4
    assert ALF.load("best/best_model").generation in (2, 4)
    assert "eval/mean_reward" in Path("logs/progress.csv").read_text()


@pytest.mark.parametrize(
    "stop",
    [
        {"callback_on_new_best": callbacks.StopTrainingOnRewardThreshold(0)},
        {"callback_after_eval": callbacks.StopTrainingOnNoModelImprovement(1)},
    ],
)
def test_callbacks_stop_training(stop):
    evaluation = callbacks.EvalCallback(Monitor(Echo()), eval_freq=1, **stop)
    assert learner(Echo).learn(50, evaluation).generation < 50


def test_a_frequency_meant_for_timesteps_is_pointed_out():
    with pytest.warns(UserWarning, match="never fire"):
        learner().learn(1, callbacks.EvalCallback(Monitor(Echo())))
