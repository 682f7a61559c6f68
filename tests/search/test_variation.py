import numpy as np
import pytest
from genomes import GROWING, grown, observations, quickly, seeds, variation
from hypothesis import given
from hypothesis import strategies as st

from alfagent.genome import INPUT, OUTPUT, Genome, Layer
from alfagent.search.alf.speciation import behaviour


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
