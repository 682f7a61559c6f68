import numpy as np
import pytest
from genomes import quickly, seeds
from hypothesis import HealthCheck, given, settings
from toy_envs import STAGE, Corridor, learner

from alfagent.evaluation.rollout import RolloutRunner, RolloutSpec
from alfagent.policies.network import build_network

OPERATORS = {"init", "crossover", "weight", "node", "layer", "frontier"}
SETTINGS = {"population_size": 40, "node_mutation_share": 0.2, "layer_mutation_share": 0.2}


@pytest.mark.parametrize("policy", ["MlpPolicy", "RecurrentPolicy"])
@pytest.mark.parametrize("env", [STAGE, Corridor])
def test_reusing_a_prefix_gives_what_playing_from_the_start_does(env, policy):
    operators, steps = set(), {"run": 0, "stood for": 0}

    def replay_the_newborn(variables, _):
        model, generation = variables["self"], variables["generation"]
        runner = RolloutRunner(model.make_env(), interface := model.policy.interface)
        for child in generation.born:
            network = build_network(child.genome, interface.heads)
            expected = runner.play(RolloutSpec(network, 0, 10_000, recorded=True)).trajectory
            for field in ("inputs", "places", "actions", "rewards", "snapshots", "success"):
                assert np.array_equal(getattr(child.trajectory, field), getattr(expected, field))
            assert child.fitness == expected.total_reward
            operators.update(child.operators)
            steps["stood for"] += len(expected)
        steps["run"] += sum(evaluation.steps for evaluation in generation.evaluations)

    @settings(quickly, max_examples=4, suppress_health_check=list(HealthCheck))
    @given(seeds)
    def check(seed):
        learner(env, policy, SETTINGS, seed=seed).learn(8, replay_the_newborn)

    check()
    assert operators >= OPERATORS
    assert steps["run"] < 0.8 * steps["stood for"]
