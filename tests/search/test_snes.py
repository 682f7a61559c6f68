import numpy as np
import pytest
from gymnasium import spaces
from toy_envs import NoisyEcho, learner

from alfagent import ALF, ALFConfig, Tournament
from alfagent.search.snes import _utilities

ROOMY = {"population_size": 40, "gradient": False}


class Regression(NoisyEcho):
    """Pays for a linear function of all twenty inputs, more than a new network is wired to."""

    observation_space, action_space = spaces.Box(-1, 1, (20,)), spaces.Box(-np.inf, np.inf, (1,))

    def observe(self):
        self.signal = self.np_random.uniform(-1, 1, 20).astype(np.float32)
        return self.signal

    def step(self, action):
        error, self.time = action[0] - self.signal @ np.linspace(-1, 1, 20), self.time + 1
        return self.observe(), -abs(error), self.time >= self.length, False, {}


def operators_of(model, count):
    born = []
    model.learn(count, lambda variables, _: born.extend(variables["generation"].born) or True)
    return {operator for each in born for operator in each.operators}


def test_it_tunes_many_weights_better_than_mutation_alone():
    refined, plain = (
        learner(Regression, settings=ROOMY | {"refine": refine}).learn(80).best_fitness
        for refine in (True, False)
    )
    assert plain < 2 * refined < 0


def test_the_paper_preset_and_tournaments_go_without_it():
    assert "refine" in operators_of(learner(settings=ROOMY), 2)
    assert "refine" not in operators_of(learner(settings=ROOMY, selection=Tournament()), 2)
    paper = ALF("MlpPolicy", NoisyEcho, config=ALFConfig.paper(), n_jobs=1, storage=None)
    assert "refine" not in operators_of(paper, 2)


def test_utilities_follow_the_ranks_and_ties_pull_nowhere():
    weights = np.log([1, 3, 1, 1.5])  # of the places 3, 1, 4 and 2: ln(3 / place), at least 0
    assert _utilities(np.array([0.0, 9, -5, 1])) == pytest.approx(weights / weights.sum() - 0.25)
    assert _utilities(np.full(6, 2.0)) == pytest.approx(0)
