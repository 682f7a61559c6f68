import numpy as np
import pytest
from genomes import dense, grown, quickly, seeds, variation
from hypothesis import given

from alfagent import genome as encoding
from alfagent.errors import InputError
from alfagent.genome import INPUT, OUTPUT, Genome, Layer, gene, node, split_gene, split_node


@quickly
@given(seeds)
def test_matrices_hold_exactly_the_connections(seed):
    genome = grown(variation(recurrent=True), np.random.default_rng(seed))
    matrices = genome.matrices()
    (sources, columns), (targets, rows) = map(split_node, split_gene(genome.genes))
    links = list(zip(sources.tolist(), targets.tolist(), strict=True))
    assert genome.links() == sorted(set(links))
    cells = [matrices[link][r, c] for link, r, c in zip(links, rows, columns, strict=True)]
    assert np.array_equal(cells, genome.weights)
    assert Genome.from_matrices(genome.layers, dict(reversed(matrices.items()))) == genome


def test_two_million_weights_go_to_matrices_and_back():
    genome = dense((7700, 256, 128, 11), np.random.default_rng(0))
    assert genome.n_connections > 2 * 10**6
    assert genome.links() == [(INPUT, 1), (INPUT, 2), (INPUT, OUTPUT), (1, 2), (2, OUTPUT)]
    assert Genome.from_matrices(genome.layers, genome.matrices()) == genome


@pytest.mark.parametrize("weight", [np.nan, np.inf])
def test_a_matrix_must_be_finite(weight):
    with pytest.raises(InputError, match="finite"):
        Genome.from_matrices([Layer(2), Layer(1)], {(INPUT, OUTPUT): [[1, weight]]})


def test_a_node_that_does_not_exist_is_never_indexed():
    genome = Genome.unconnected([Layer(2), Layer(1)])
    genome = genome.with_cells([gene(node(INPUT, 2), node(OUTPUT, 0))], [1])
    with pytest.raises(InputError, match="does not have"):
        genome.validate()
    with pytest.raises(IndexError):
        genome.matrices()


def test_the_number_of_connections_is_limited(monkeypatch):
    monkeypatch.setattr(encoding, "MAX_CONNECTIONS", 100)
    dense((9, 10), np.random.default_rng(0))
    with pytest.raises(InputError, match="at most 100 connections"):
        dense((100, 1), np.random.default_rng(0))
