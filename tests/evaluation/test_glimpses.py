import numpy as np
import pytest
from toy_envs import STAGE, Echo, learner

from alfagent.evaluation.rollout import GLIMPSES, Episode, Player


class LongEcho(Echo):
    length = 2000


def play(env, **options):
    model = learner(env, settings={"population_size": 4}).learn(1)
    player = Player(model.make_env(), model.policy.interface)
    return player.play(Episode(model.policy.network, 0, 10_000, traced=True, **options))


@pytest.mark.parametrize("env", [Echo, LongEcho, STAGE])
def test_glimpses_are_a_few_of_the_inputs(env):
    outcome = play(env, watched=True)
    assert 0 < len(outcome.glimpses) <= GLIMPSES
    assert set(map(bytes, outcome.glimpses)) <= set(map(bytes, outcome.trace.inputs))
    assert play(env).glimpses is None


def test_glimpses_come_from_all_over_a_long_episode():
    outcome = play(LongEcho, watched=True)
    steps = outcome.trace.inputs[:, 1].searchsorted(outcome.glimpses[:, 1])
    assert np.bincount(4 * steps // LongEcho.length, minlength=4).min() >= GLIMPSES // 8
