import numpy as np
import pytest
from toy_envs import STAGE, Echo, learner

from alfagent.evaluation.rollout import SAMPLE_SIZE, RolloutRunner, RolloutSpec


class LongEcho(Echo):
    length = 2000


def play(env, **options):
    model = learner(env, settings={"population_size": 4}).learn(1)
    runner = RolloutRunner(model.make_env(), model.policy.interface)
    return runner.play(RolloutSpec(model.policy.network, 0, 10_000, recorded=True, **options))


@pytest.mark.parametrize("env", [Echo, LongEcho, STAGE])
def test_a_sample_is_a_few_of_the_inputs(env):
    outcome = play(env, sampled=True)
    assert 0 < len(outcome.observation_sample) <= SAMPLE_SIZE
    assert set(map(bytes, outcome.observation_sample)) <= set(map(bytes, outcome.trajectory.inputs))
    assert play(env).observation_sample is None


def test_a_sample_comes_from_all_over_a_long_episode():
    outcome = play(LongEcho, sampled=True)
    steps = outcome.trajectory.inputs[:, 1].searchsorted(outcome.observation_sample[:, 1])
    assert np.bincount(4 * steps // LongEcho.length, minlength=4).min() >= SAMPLE_SIZE // 8
