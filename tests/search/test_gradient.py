"""The gradient emitter in whole runs."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from toy_envs import SPACE_PAIRS, STAGE, Echo, Hurdles, NoisyEcho, Spaces, history, learner

from alfagent import ALF, Tournament
from alfagent.assessment import score
from alfagent.errors import InputError
from alfagent.evaluation.explorer import Exploration
from alfagent.evaluation.rollout import RolloutRunner, RolloutSpec
from alfagent.mario import PAD_MOVEMENT, make_mario
from alfagent.search.alternation import Turns
from alfagent.search.gradient import settings
from alfagent.storage import LineageDB

ALONE, ROOMY = {"emitters": ["gradient"]}, {"settings": {"population_size": 40}}


def watch(model, generations):
    seen = []
    model.learn(generations, lambda variables, _: seen.append(variables["generation"]))
    return seen


def learned(generations):
    return [e for each in generations for e in each.born if e.operators == ("gradient",)]


@pytest.mark.parametrize(("observations", "actions"), SPACE_PAIRS, ids=str)
def test_it_improves_in_every_kind_of_space(observations, actions):
    seen = watch(learner(Spaces(observations, actions), **ALONE, **ROOMY), 11)
    first, *_, last = (each.metrics["gradient/return"] for each in seen[1:])
    assert last > 0.95 * first  # they are negative, and partly beyond the agent's control


class Xor(NoisyEcho):
    """No linear policy solves it, and its inputs and rewards are far from unit size."""

    observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float64)
    length = 20

    def observe(self):
        point = self.np_random.uniform(-1, 1, 2)
        self.signal = point.prod()
        return 5000 + 100 * point

    def step(self, action):
        observation, reward, *rest = super().step(action)
        return observation, 1e6 * reward, *rest


def test_the_default_learns_what_mutation_fits_badly_and_its_offspring_are_ordinary():
    model = learner(Xor, storage="runs.db", **ROOMY)
    seen, lineage = watch(model, 40), LineageDB("runs.db")
    assert score(model, episodes=50).mean_reward > 18e6
    offspring = learned(seen)
    assert [each.parents for each in offspring[1:]] == [(each.id,) for each in offspring[:-1]]
    assert all(each.species is not None and each.fitness is not None for each in offspring)
    assert lineage.load_genome(lineage.best(model.run_name).id) == model.policy.genome
    bred_from = {
        parent
        for each in seen
        for e in each.born
        if "weight" in e.operators
        for parent in e.parents
    }
    assert bred_from & {each.id for each in offspring}


def test_a_loaded_agent_learns_on_from_its_weights():
    trained = learner(Xor, **ALONE, **ROOMY).learn(14)
    model = ALF.load(trained.save("agent"), Xor, fitness_threshold=1e8, storage=None, n_jobs=1)
    seen = watch(model, 2)
    assert learned(seen)[0].parents == (seen[0].champion.id,)
    assert learned(seen)[0].fitness > 16e6


class Lock(Echo):
    """Opens only after 24 right actions in a row, and pays nothing before."""

    observation_space, action_space = spaces.Box(0, 1, (25,), np.float32), spaces.Discrete(6)
    success_key = "open"

    def reset(self, *, seed=None, options=None):
        gym.Env.reset(self, seed=seed)
        self.np_random.random()  # so that frontier search does not apply
        return self.restore(0), {}

    def step(self, action):
        is_right = action == (self.time // 12 + 2) % 6
        observation = self.restore(self.time + int(is_right))
        return observation, 0.0, not is_right or self.time == 24, False, {"open": self.time == 24}

    def snapshot(self):
        return self.time

    def restore(self, snapshot):
        self.time = snapshot
        return np.eye(25, dtype=np.float32)[snapshot]

    def place(self):
        return self.time


class BlindLock(Lock):
    place = None


def test_the_teacher_finds_what_exploring_never_does():
    taught, untaught = (
        learner(env, fitness_threshold=None, **ALONE, **ROOMY).learn(12)
        for env in (Lock, BlindLock)
    )
    assert taught.solved
    assert not score(untaught, episodes=1).successes


def test_a_repairable_environment_is_solved_with_its_rare_hurdles():
    model = learner(Hurdles, fitness_threshold=None, settings={"success_rate": 1}).learn(60)
    assert model.solved
    assert score(model, episodes=200).successes == 200


def test_the_side_that_gains_more_for_its_cost_gets_all_but_the_floor():
    for gaining, expected in [("population", 0.1), ("gradient", 0.9), ("neither", 0.1)]:
        turns, best, spent = Turns(), 0.0, {"population": 0, "gradient": 0}
        for _ in range(500):
            side, cost = ("gradient", 30) if turns.owed > 0 else ("population", 10)
            best, spent[side] = best + (side == gaining), spent[side] + cost
            turns.update(best, gaining == "gradient", cost, 0.0 if side == "gradient" else None)
        assert spent["gradient"] / sum(spent.values()) == pytest.approx(expected, abs=0.02)


def test_a_judge_is_refused():
    with pytest.raises(InputError, match="a judge plays no episodes"):
        learner(selection=Tournament(judge=lambda first, _: first), **ALONE).learn(1)


def detailed_mario():
    options = {"noop_max": 30, "sticky_action_prob": 0.25, "random_enemies": True}
    return make_mario(STAGE, observation="detailed", actions=PAD_MOVEMENT, **options)


def test_compiled_exploration_equals_stepping():
    policy = learner(detailed_mario).policy
    forced = np.tile(200 * np.eye(11, dtype=np.float32)[[4, 0, 0, 0, 7, 0, 0]], (18, 1))
    exploration = Exploration(waypoints=True, forced=forced)
    spec = RolloutSpec(policy.network, 2, 200, exploration=exploration)
    compiled, stepped = (
        RolloutRunner(env, policy.interface).play(spec).experience
        for env in (detailed_mario(), gym.Wrapper(detailed_mario()))
    )
    assert len(compiled.rewards) > 128  # so it has two blocks of noise
    np.testing.assert_equal(compiled._replace(waypoints=[]), stepped)
    env = detailed_mario()
    for step, _, snapshot in compiled.waypoints:
        assert np.array_equal(env.restore(snapshot), compiled.inputs.dense(2877)[step])


def test_mario_gives_the_same_run_on_two_jobs_and_when_resumed(monkeypatch):
    short = replace(settings.COMPILED, batch_steps=1000, generation_steps=3000)
    monkeypatch.setattr(settings, "COMPILED", short)
    whole = learner(detailed_mario(), fitness_threshold=None, storage="one.db").learn(6)
    begun = learner(detailed_mario(), fitness_threshold=None, storage="two.db", n_jobs=2).learn(2)
    resumed = ALF.resume("two.db", begun.run_name, n_jobs=2).learn(4)
    assert history(resumed) == history(whole)
    assert sum(record.operators == ("gradient",) for record, _ in history(whole)[0]) > 1
