import tracemalloc

import numpy as np
import pytest
from genomes import GROWING, grown, observations, quickly, seeds, variation
from hypothesis import given
from hypothesis import strategies as st

from alfagent.genome import BIAS, INPUT, OUTPUT, Genome, Layer, split_gene
from alfagent.policies.spaces import MAX_INPUTS, MAX_OUTPUTS
from alfagent.search.alf.speciation import Mascots, behaviour


def by_matrices(genome, rows):
    """The paper's description of a network, in plain NumPy."""
    values = {layer: np.zeros(genome.layer(layer).size) for layer in genome.layer_ids}
    for row in rows:
        values[INPUT] = np.array([1, *row])
        # A layer that has not had its turn still holds the last step's values.
        for target in genome.layer_ids[1:]:
            total = sum(genome.matrix(source, target) @ values[source] for source in values)
            values[target] = np.tanh(2.45 * total)
        yield from values[OUTPUT]


@quickly
@given(seeds, st.booleans())
def test_the_compiled_network_is_the_matrix_encoding(seed, recurrent):
    rng = np.random.default_rng(seed)
    genome, rows = grown(variation(recurrent), rng), observations(rng, count=3)
    assert behaviour(genome, rows) == pytest.approx(list(by_matrices(genome, rows)), abs=1e-3)
    matrices = {link: genome.matrix(*link) for link in genome.links()}
    assert Genome.from_matrices(genome.layers, matrices) == genome


@quickly
@given(seeds, st.booleans())
def test_offspring_are_sound_and_leave_their_parents_alone(seed, recurrent):
    rng, operators = np.random.default_rng(seed), variation(recurrent)
    first, second = grown(operators, rng), grown(operators, rng)
    before = first.weights.copy()
    child, _ = operators.mutate(operators.cross(first, second, 0.6, rng), 0.2, rng)
    child.validate()
    assert recurrent or all(source < target for source, target in child.links())
    assert np.array_equal(first.weights, before)


def test_growth_brings_layers_skips_and_feedback():
    genome = grown(variation(recurrent=True), np.random.default_rng(0), mutations=100)
    assert len(genome.layers) > 3
    assert {(INPUT, OUTPUT), (INPUT, 1)} <= set(genome.links())
    assert any(source >= target for source, target in genome.links())


@pytest.mark.parametrize(("fbgo", "expected"), [(True, 0.8), (False, 0.5)])
def test_the_fitter_parent_gives_its_share_of_the_genes(fbgo, expected):
    layers, cells = [Layer(2000), Layer(2)], np.ones((2, 2000))
    fitter = Genome.from_matrices(layers, {(INPUT, OUTPUT): cells})
    weaker = Genome.from_matrices(layers, {(INPUT, OUTPUT): cells * [[2], [0]]})
    operators = variation(config=GROWING.updated({"fbgo": fbgo}))
    child = operators.cross(fitter, weaker, 0.8, np.random.default_rng(0))
    matching, disjoint = (child.matrix(INPUT, OUTPUT) == 1).mean(axis=1)
    assert (matching, disjoint) == pytest.approx((expected, expected), abs=0.04)


@pytest.mark.parametrize("fbgo", [True, False])
def test_only_with_fbgo_does_fitness_steer_mutation(fbgo):
    operators = variation(config=GROWING.updated({"fbgo": fbgo}))
    parent = operators.minimal(np.random.default_rng(0))
    unfit, fit = (operators.mutate(parent, each, np.random.default_rng(1))[0] for each in (0, 1))
    assert (unfit != fit) == fbgo


@pytest.mark.parametrize(
    ("n_inputs", "n_outputs", "fan_in"), [(40, 300, 12), (1000, 2000, 12), (300, 1000, 500)]
)
def test_each_output_starts_with_the_bias_and_distinct_random_inputs(n_inputs, n_outputs, fan_in):
    operators = variation(False, n_inputs, n_outputs, GROWING.updated({"initial_fan_in": fan_in}))
    genome = operators.minimal(np.random.default_rng(0))
    genome.validate()
    sources = split_gene(genome.genes)[0].reshape(n_outputs, 1 + min(fan_in, n_inputs))
    assert (sources[:, 0] == BIAS).all()
    assert np.array_equal(np.unique(sources[:, 1:]), np.arange(1, n_inputs + 1))


def test_the_largest_genome_takes_memory_in_proportion_to_its_connections():
    rng = np.random.default_rng(0)
    variation().minimal(rng)  # compiling would count as memory
    tracemalloc.start()
    try:
        genome = variation(n_inputs=MAX_INPUTS, n_outputs=MAX_OUTPUTS).minimal(rng)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 500 * genome.n_connections


def test_each_of_many_mascots_is_the_best_match_of_its_own_genome():
    rng = np.random.default_rng(0)
    genomes = [grown(variation(), rng) for _ in range(40)]
    strict = GROWING.updated({"compatibility_threshold": 0.999})
    mascots = Mascots(genomes[:3], observations(rng, count=32), strict)
    for _ in range(2):
        assert list(map(mascots.classify, genomes)) == list(range(40))
