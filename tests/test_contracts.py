"""Environments as users really write them, and the budgets of `learn`."""

import gc
import time
import warnings

import gymnasium as gym
import numpy as np
import pytest
from toy_envs import Corridor, Echo, NoisyEcho, history, learner

from alfagent import ALF
from alfagent.assessment import score
from alfagent.errors import InputError
from alfagent.evaluation import store
from alfagent.storage import LineageDB


class FourValues(Echo):
    def step(self, action):
        return self.observe(), 1.0, True, {}


class NoSeed(Echo):
    def reset(self):
        return super().reset()


class NoInfo(Echo):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0]


@pytest.mark.parametrize("wrap", [lambda env: env, lambda env: gym.wrappers.TimeLimit(env, 9)])
@pytest.mark.parametrize(
    ("kind", "fault"),
    [(FourValues, "step must return"), (NoSeed, "reset must take"), (NoInfo, "reset must return")],
)
def test_the_old_gym_api_is_named(kind, fault, wrap):
    with pytest.raises(InputError, match=f"{kind.__name__}.{fault}.*old Gym"):
        learner(wrap(kind())).learn(1)


@pytest.mark.parametrize("healthy", [0, 10])  # episodes: it fails in the probe, or after it
def test_an_error_in_an_episode_names_the_seed(healthy):
    seeds = []

    class Failing(Echo):
        def reset(self, *, seed=None, options=None):
            seeds.append(seed)
            if len(seeds) > healthy:
                raise IndexError
            return super().reset(seed=seed)

    with pytest.raises(IndexError) as caught:
        learner(Failing).learn(1)
    assert f"seed={seeds[healthy]}" in caught.value.__notes__[0]


def test_a_reward_may_be_an_array_of_one():
    wrapped = learner(gym.wrappers.TransformReward(Echo(), np.atleast_1d))
    assert wrapped.learn(2).best_fitness == learner(Echo).learn(2).best_fitness


@pytest.mark.parametrize("mode", gym.vector.AutoresetMode)
def test_a_wrapped_vector_reports_success_under_any_autoreset(mode):
    class Short(Corridor):
        def reset(self, *, seed=None, options=None):
            result = super().reset(seed=seed)
            self.length = int(self.np_random.integers(1, 3))  # so the copies end at other times
            return result

    vector = gym.vector.SyncVectorEnv([Short] * 3, autoreset_mode=mode)
    wrapped = (
        gym.wrappers.vector.TransformReward(vector, lambda rewards: rewards)
        if mode.name == "NEXT_STEP"
        else gym.vector.VectorWrapper(vector)
    )
    assert learner(wrapped, fitness_threshold=None).learn(20).solved


def test_running_normalisation_is_refused():
    with pytest.raises(InputError, match="NormalizeObservation keeps changing"):
        learner(gym.wrappers.NormalizeObservation(NoisyEcho())).learn(1)


@pytest.mark.parametrize("ending", ["close", "collect"])
def test_one_environment_is_built_and_it_is_closed(ending):
    events = []

    class Device(NoisyEcho):
        def __init__(self):
            events.append("open")

        def close(self):
            events.append("close")

    model = learner(lambda: Device(), n_jobs=-1).learn(2)
    score(model, 2)
    if ending == "close":
        model.close()
    del model
    gc.collect()
    assert events == ["open", "close"]


def test_attributes_of_any_kind_are_no_obstacle_to_workers():
    class Proxy:
        __slots__ = ()

        def __getattr__(self, name):
            raise ConnectionError

    class Cluttered(NoisyEcho):
        def reset(self, **arguments):
            self.remote, self.started, self.me = Proxy(), time.time(), {(1, 2): [self, len]}
            self.loop = []
            self.loop.append(self.loop)
            return super().reset(**arguments)

    with warnings.catch_warnings(action="error", category=UserWarning):
        assert learner(Cluttered, n_jobs=2).emitters == ("alf", "snes", "gradient")


def test_a_function_that_returns_an_existing_instance_is_not_sent_to_workers():
    env = Echo()
    with pytest.warns(UserWarning, match="instance cannot be copied"):
        learner(lambda: gym.Wrapper(env), n_jobs=2).learn(1)


def test_an_overlong_run_name_is_refused_at_once():
    with pytest.raises(InputError, match="200"):
        learner(run_name="x" * 201)


@pytest.mark.parametrize("counter", ["timesteps", "episodes"])
def test_learning_stops_with_the_generation_that_spends_the_budget(counter):
    model, counts = learner().learn(2), []
    start = getattr(model, f"num_{counter}")
    model.learn(
        callback=lambda *_: counts.append(getattr(model, f"num_{counter}") - start),
        **{f"total_{counter}": 6e2},
    )
    assert counts[-2] < 600 <= counts[-1]
    assert model.learn(1, total_timesteps=10**9).generation == 3 + len(counts)


def test_seconds_end_a_generation_that_would_never_finish():
    class Endless(Echo):
        length = 10**12

    model = learner(Endless, settings={"max_episode_steps": 10**12}).learn(seconds=0.5)
    assert (model.generation, model.best_fitness) == (0, None)


@pytest.mark.parametrize(
    "budget", [{}, {"total_generations": 1.5}, {"total_timesteps": -1}, {"seconds": "9"}]
)
def test_a_wrong_budget_is_refused(budget):
    with pytest.raises(InputError, match=next(iter(budget), "learn needs")):
        learner().learn(**budget)


def test_a_small_memory_budget_bounds_trajectories_and_changes_no_result(monkeypatch):
    def stored_bytes():
        segments = [each for each in gc.get_objects() if type(each) is store._Segment]
        return sum(each.nbytes for each in segments if each.content is not None)

    options = {"env": Corridor, "policy": "RecurrentPolicy", "settings": {"population_size": 40}}
    with learner(**options, storage="ample.db") as ample:
        ample.learn(12)
        unbounded = stored_bytes()
    gc.collect()
    monkeypatch.setattr(store, "MEMORY_BUDGET", unbounded // 5)
    tight = learner(**options, storage="tight.db").learn(12)
    assert 0 < stored_bytes() <= unbounded // 5
    assert history(tight) == history(ample)


def test_a_noisy_genome_from_the_database_has_no_fitness_until_it_is_measured(monkeypatch):
    for env, is_kept in [("CartPole-v1", False), ("Plain-v0", True)]:
        monkeypatch.setitem(
            gym.registry, "Plain-v0", gym.envs.registration.EnvSpec("Plain-v0", Echo)
        )
        model = learner(env, storage=f"{env}.db").learn(2)
        revived = ALF.from_genome(model.storage, LineageDB(model.storage).best(env).id)
        assert revived.best_fitness == (model.best_fitness if is_kept else None)


def test_an_error_names_the_only_seed_that_the_environment_was_given():
    class FewSeeds(NoisyEcho):
        def reset(self, *, seed=None, options=None):
            given.add(seed)
            raise IndexError

    given = set()
    with pytest.raises(IndexError) as caught:
        learner(FewSeeds).learn(1)
    (seed,) = given
    assert f"reset(seed={seed})" in caught.value.__notes__[0]
