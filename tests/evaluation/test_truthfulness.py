"""`solved` and `best_fitness` are true of the task, however its chance is hidden."""

import random

import gymnasium as gym
import numpy as np
import pytest
from chance_envs import DRAWS, ONE, Bridge, Dial, MappedBridge
from genomes import quickly, seeds
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from toy_envs import Corridor, Echo, NoisyEcho, history, learner

from alfagent import ALF
from alfagent.evaluation.stats import estimate
from alfagent.storage import LineageDB


@settings(quickly, max_examples=60, suppress_health_check=list(HealthCheck))
@given(
    st.sampled_from([Bridge, MappedBridge]),
    st.integers(1, Bridge.length),
    st.floats(0.1, 0.6),
    st.sampled_from(list(DRAWS)),
    seeds,
)
def test_no_run_is_solved_whose_true_mean_is_below_the_threshold(kind, depth, rate, draw, seed):
    true_mean = 100 * (1 - rate)
    model = learner(kind(depth, rate, draw), fitness_threshold=true_mean + 7, seed=seed).learn(5)
    assert not model.solved


@pytest.mark.parametrize("draw", DRAWS)
def test_a_task_with_late_chance_is_solved_once_its_mean_really_suffices(draw):
    model = learner(Bridge(16, 0.3, draw), fitness_threshold=50).learn(40)
    assert model.solved
    assert model.best_estimate.episodes >= 100
    assert model.best_fitness == pytest.approx(70, abs=15)


@pytest.mark.parametrize("what", ["observation", "success"])
def test_chance_that_leaves_the_return_alone_still_counts(what):
    class Quiet(Echo):
        length, success_key = 250, "won"  # beyond the probe's steps

        def reset(self, *, seed=None, options=None):
            self.is_odd = seed % 2
            return super().reset(seed=seed)

        def step(self, action):
            observation, _, ended, *_ = super().step(action)
            observation[0] += (what == "observation" and self.time > 240) * self.is_odd
            return observation, 0.0, ended, False, {"won": what != "success" or self.is_odd}

    model = learner(Quiet, fitness_threshold=None, settings={"population_size": 4}).learn(4)
    assert model.best_estimate is not None
    assert model.solved == (what == "observation")


def test_the_switch_to_noisy_resumes_exactly_and_does_not_depend_on_jobs():
    def make():
        return MappedBridge(16, 0.3, "the seed")

    unbroken = learner(make, storage="unbroken.db").learn(8)
    assert (
        unbroken.emitters
        == LineageDB("unbroken.db").runs()[0].emitters
        == ("alf", "snes", "gradient")
    )
    with learner(make, storage="parts.db", n_jobs=2) as begun:
        begun.learn(3)
    resumed = ALF.resume("parts.db", begun.run_name, make, n_jobs=1).learn(5)
    assert history(resumed) == history(unbroken)


def test_a_spec_that_says_nondeterministic_is_believed():
    spec = gym.envs.registration.EnvSpec("Doubtful-v0", Echo, nondeterministic=True)
    assert learner(lambda: gym.make(spec)).learn(1).best_estimate is not None
    assert learner(Echo).learn(1).best_estimate is None


@pytest.mark.parametrize("draw", ["random", "np.random"])
def test_global_generators_are_seeded_for_each_episode_and_left_as_they_were(draw):
    def run(outer_seed):
        random.seed(outer_seed)
        np.random.seed(outer_seed)
        fitness = learner(Bridge(1, 0.5, draw)).learn(6).best_fitness
        assert random.random() == random.Random(outer_seed).random()
        assert np.random.random() == np.random.RandomState(outer_seed).random()
        return fitness

    assert run(1) == run(2)


def test_best_fitness_is_unbiased_and_its_interval_covers_the_truth():
    models = [learner(Dial, seed=seed, emitters=["alf", "snes"]).learn(12) for seed in range(40)]
    truths = [Dial.chance(model.predict(ONE)[0]) for model in models]
    estimates = [model.best_estimate for model in models]
    assert abs(np.mean([each.mean for each in estimates]) - np.mean(truths)) < 0.04
    assert sum(e.low <= truth <= e.high for e, truth in zip(estimates, truths, strict=True)) >= 34


def test_the_interval_is_student_s():
    returns = [1, 2, 3, 4, 5, 6, 7, 8]
    assert estimate(returns) == pytest.approx((4.5, 8, 2.452, 6.548), abs=0.01)


def test_the_count_and_the_interval_are_stored_and_shown(capsys):
    model = learner(NoisyEcho, storage="runs.db", verbose=1).learn(3, progress_bar=True)
    (run,) = LineageDB("runs.db").runs()
    assert (run.best_fitness, run.best_episodes, run.best_low, run.best_high) == model.best_estimate
    printed = capsys.readouterr()
    assert f"{model.best_estimate.low:.6g}" in printed.out
    assert "episodes" in printed.err


@pytest.mark.parametrize("change", [{"fitness_threshold": 0.9}, {"emitters": ["alf"]}])
def test_other_settings_do_not_cost_the_champion_its_title(change):
    for seed in range(6):
        model = learner(Dial, seed=seed).learn(20)
        loaded = ALF.load(model.save("agent"), Dial, storage=None, **change).learn(1)
        assert Dial.chance(loaded.predict(ONE)[0]) >= Dial.chance(model.predict(ONE)[0])


class Toll(Echo):
    """Every step costs 1, so nobody reaches its threshold."""

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, -1.0, *rest


class LateBonus(gym.Wrapper):
    def step(self, action):
        observation, reward, ended, *rest = self.env.step(action)
        return observation, reward + 1000 * ended, ended, *rest


class Passive(gym.Wrapper):
    def step(self, action):
        return self.env.step(action)


@pytest.fixture
def registered(monkeypatch):
    def register(kind, threshold, **options):
        spec = gym.envs.registration.EnvSpec("Task-v0", kind, threshold, **options)
        monkeypatch.setitem(gym.registry, spec.id, spec)
        return spec.id

    return register


@pytest.mark.parametrize(
    ("make", "config"),
    [
        (lambda name: gym.wrappers.TransformReward(gym.make(name), lambda r: r / 100), {}),
        (lambda name: LateBonus(gym.make(name)), {}),
        (lambda name: gym.wrappers.TimeLimit(gym.make(name), 3), {}),
        (lambda name: gym.make(name, max_episode_steps=3), {}),
        (lambda name: name, {"max_episode_steps": 3}),
    ],
)
@pytest.mark.parametrize("nondeterministic", [False, True])
def test_a_spec_s_threshold_is_not_met_by_other_rewards_or_shorter_episodes(
    registered, make, config, nondeterministic
):
    long_toll = type("Toll", (Toll,), {"length": 210})  # it ends beyond the probe's steps
    name = registered(long_toll, -5, nondeterministic=nondeterministic)
    settings = {"population_size": 4} | config
    model = learner(make(name), settings=settings, fitness_threshold=None).learn(2)
    assert model.best_fitness > -5
    assert not model.solved


@pytest.mark.parametrize("wrap", [Passive, gym.wrappers.RecordEpisodeStatistics])
def test_a_wrapper_that_changes_no_reward_keeps_the_threshold(registered, wrap):
    env = wrap(gym.make(registered(Toll, -8, max_episode_steps=20)))
    assert learner(env, fitness_threshold=None).learn(1).solved


def test_a_wrapper_leaves_the_nominal_threshold_in_place():
    def champion(wrap):
        env = wrap(type("Long", (Corridor,), {"nominal_threshold": 9.0, "snapshot": None})())
        return learner(env, fitness_threshold=None, emitters=["alf"]).learn(6).policy.genome

    assert champion(Passive) == champion(lambda env: env)
