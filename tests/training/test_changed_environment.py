"""No score outlives the environment that gave it."""

import gymnasium as gym
import pytest
from chance_envs import ONE, NoisyTarget, Target, UnseededTarget
from toy_envs import Echo, NoisyEcho, history, learner

from alfagent import ALF
from alfagent.assessment import score
from alfagent.storage import LineageDB

quietly = pytest.mark.filterwarnings("ignore:Playing in this process")


every_kind = pytest.mark.parametrize("kind", [Target, NoisyTarget, UnseededTarget])


def assert_true(model):
    assert model.best_fitness == pytest.approx(score(model, 10).mean_reward, abs=0.05)


@every_kind
@pytest.mark.parametrize("how", ["load", "resume"])
def test_an_edit_under_the_same_id_is_noticed(kind, how, monkeypatch):
    monkeypatch.setitem(gym.registry, "T-v0", gym.envs.registration.EnvSpec("T-v0", kind))
    model = learner("T-v0", fitness_threshold=9.5, storage="runs.db").learn(50)
    assert model.solved
    monkeypatch.setattr(Target, "target", -0.7)
    again = ALF.load(model.save("a")) if how == "load" else ALF.resume("runs.db", model.run_name)
    assert again.learn(50).solved
    assert again.predict(ONE)[0] == pytest.approx(-0.7, abs=0.11)
    assert_true(again)


@every_kind
def test_an_agent_is_solved_only_in_the_environment_that_it_solved(kind):
    path = learner(kind, fitness_threshold=9.5).learn(50).save("agent")
    other = ALF.load(path, type("Other", (kind,), {"target": -0.7}))
    assert (other.solved, other.best_fitness) == (False, None)
    assert ALF.load(path, kind).solved


@quietly
@pytest.mark.parametrize("kind", [Target, NoisyTarget])
@pytest.mark.parametrize("after", [0, 3])
def test_an_edit_through_get_env_counts_for_any_number_of_jobs(kind, after):
    runs = []
    for n_jobs in (1, 2):
        with learner(kind, n_jobs=n_jobs, storage=f"{n_jobs}.db") as model:
            model.learn(after).get_env().prize = 0.0
            assert model.best_fitness is None
            assert model.learn(3).best_fitness < 0.1
            assert_true(model)
            runs.append(history(model))
    assert runs[0] == runs[1]
    assert len(LineageDB("2.db").runs()) == 1


def test_a_curriculum_that_moves_in_every_generation_is_followed():
    def move(variables, _):
        variables["self"].get_env().target -= 0.02

    model = (
        learner(Target, emitters=["alf", "snes"], settings={"population_size": 30})
        .learn(60, move)
        .learn(1)
    )
    assert model.predict(ONE)[0] == pytest.approx(0.7 - 60 * 0.02, abs=0.05)


@pytest.mark.parametrize("env", [Echo, NoisyEcho, "CartPole-v1"])
def test_playing_in_the_training_environment_is_no_edit(env):
    def play(variables, _):
        shared = variables["self"].get_env()
        shared.reset(seed=0)
        shared.step(0)

    watched = learner(env, storage="watched.db").learn(5, play)
    assert history(watched) == history(learner(env, storage="plain.db").learn(5))


@quietly
@pytest.mark.parametrize("kind", [Target, NoisyTarget])
def test_an_environment_that_grows_harder_by_itself_is_measured_as_it_is_now(kind):
    class Hardening(kind):
        played = 0

        def reset(self, *, seed=None, options=None):
            self.played += 1
            if self.played > 60:
                self.target, self.prize = -0.7, 8.0
            return super().reset(seed=seed)

    runs = []
    for n_jobs in (1, 2):
        with learner(Hardening, n_jobs=n_jobs, storage=f"{n_jobs}.db") as model:
            assert model.learn(40).best_fitness == pytest.approx(8, abs=0.2)
            assert_true(model)
            runs.append(history(model))
    assert runs[0] == runs[1]
