"""Stable-Baselines3's own tools, unmodified, on our learner."""

from pathlib import Path

import gymnasium as gym
import pytest

pytest.importorskip("stable_baselines3")

from stable_baselines3.common import callbacks, logger
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor, load_results
from stable_baselines3.common.vec_env import VecEnvWrapper, VecFrameStack, VecMonitor, VecNormalize
from toy_envs import Corridor, Echo, NoisyEcho, learner

from alfagent import ALF
from alfagent.assessment import score
from alfagent.errors import InputError
from alfagent.storage import LineageDB


@pytest.mark.parametrize("n_envs", [1, 3])
@pytest.mark.parametrize("policy", ["MlpPolicy", "RecurrentPolicy"])
def test_evaluate_policy_agrees_with_training(policy, n_envs):
    model = learner(Echo, policy).learn(5)
    assert evaluate_policy(model, make_vec_env(Echo, n_envs), 6) == (model.best_fitness, 0)


def test_evaluate_policy_on_mario(mario_agent):
    model = ALF.load(mario_agent)
    assert evaluate_policy(model, Monitor(model.make_env()), 1)[0] == score(model, 1).mean_reward


class Doubled(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        observations, rewards, dones, infos = self.venv.step_wait()
        return observations, 2 * rewards, dones, infos


@pytest.mark.parametrize(
    ("wrap", "factor"),
    [(lambda env: env, 1), (Doubled, 2), (lambda env: VecFrameStack(env, 2), 1), (VecMonitor, 1)],
)
def test_training_goes_through_a_vector_s_wrappers(wrap, factor):
    env = wrap(make_vec_env(Echo, 2))
    model = learner(env, fitness_threshold=8 * factor).learn(60)
    assert model.observation_space == env.observation_space
    assert (model.solved, model.best_fitness) == (True, 8 * factor)
    observations, total = env.reset(), 0
    for _ in range(Echo.length):
        observations, rewards, *_ = env.step(model.predict(observations)[0])
        total += rewards[0]
    assert total == 8 * factor


def test_success_is_seen_through_a_vector_s_wrappers():
    short = type("Short", (Corridor,), {"length": 2})
    assert learner(VecMonitor(make_vec_env(short, 2)), fitness_threshold=None).learn(30).solved


def test_running_normalisation_is_refused_and_frozen_statistics_are_not():
    env = VecNormalize(make_vec_env("CartPole-v1", 2))
    with pytest.raises(InputError, match="VecNormalize"):
        learner(env).learn(1)
    env.training = False
    assert learner(env).learn(1).generation == 1


@pytest.mark.parametrize(("wrap", "threshold"), [(VecMonitor, 475), (Doubled, None)])
def test_the_spec_s_threshold_holds_only_for_unchanged_rewards(wrap, threshold):
    env = wrap(make_vec_env("CartPole-v1", 2))
    model = learner(env, fitness_threshold=None, storage="runs.db").learn(1)
    assert LineageDB("runs.db").settings(model.run_name)["fitness_threshold"] == threshold


@pytest.mark.parametrize("n_jobs", [-1, 2])
@pytest.mark.filterwarnings("ignore:Playing in this process")
def test_a_monitor_s_log_has_every_step(n_jobs):
    with learner(lambda: Monitor(NoisyEcho(), "."), n_jobs=n_jobs) as model:
        score(model.learn(2), episodes=3)
    assert load_results(".")["l"].sum() == model.num_timesteps + 3 * Echo.length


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
