import numpy as np
import pytest
from genomes import grown, observations, quickly, seeds, variation
from hypothesis import given
from toy_envs import NoisyEcho, Ramp, learner

from alfagent import MetaModelTournament
from alfagent.genome import Activation
from alfagent.policies.network import build_network, respond
from alfagent.report.history import History
from alfagent.search.pruning import trimmed
from alfagent.storage import LineageDB


@quickly
@given(seeds)
def test_trimming_drops_spare_nodes_and_changes_no_output(seed):
    def outputs(genome):
        network = build_network(genome, np.empty((0, 3)))
        return respond(network, network.new_values(), inputs)

    rng = np.random.default_rng(seed)
    genome, inputs = grown(variation(recurrent=True), rng), observations(rng)
    padded = genome.with_nodes(1, 3, Activation.SIGMOID)
    padded = padded.with_nodes(len(padded.layers) - 1, 2, Activation.SIGMOID)
    trimmed(padded).validate()
    assert trimmed(padded) == trimmed(genome)
    assert trimmed(padded).n_hidden <= genome.n_hidden
    assert np.array_equal(outputs(trimmed(padded)), outputs(genome))


@pytest.mark.parametrize("population_size", [2, 3, 12])
@pytest.mark.parametrize("brood", [2, 7])
def test_members_descend_from_leaders_that_are_in_the_lineage(population_size, brood):
    known, sizes = set(), set()

    def check(variables, _):
        for child in variables["generation"].born:
            assert set(child.parents) <= known
            assert child.species is not None
            known.add(child.id)
        sizes.add(variables["generation"].population_size)

    selection = MetaModelTournament(warm_up=2, safeguard=False, brood=brood)
    learner(NoisyEcho, settings={"population_size": population_size}, selection=selection).learn(
        15, check
    )
    assert sizes == {population_size}
    assert known == set(range(len(known)))


def test_the_report_credits_a_gain_to_all_births_since_the_last_measurement():
    selection = MetaModelTournament(warm_up=2, safeguard=False)
    model = learner(Ramp, selection=selection, storage="runs.db").learn(60)
    history, spans = History(LineageDB("runs.db"), model.run_name), []
    measured = [genome for genome in history.line if genome.fitness is not None]
    for gain in history.largest_gains(100):
        before = measured[measured.index(gain.genome) - 1]
        births = [each for each in history.line if before.id < each.id <= gain.genome.id]
        assert gain.added - gain.removed == gain.genome.n_connections - before.n_connections
        assert set(gain.operators) == {name for each in births for name in each.operators}
        spans.append(len(births))
    assert max(spans) > 1
