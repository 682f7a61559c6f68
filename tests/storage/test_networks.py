import sqlite3
import struct
import tracemalloc
import zlib
from contextlib import closing, suppress

import numpy as np
import pytest
from genomes import dense, quickly, seeds, variation
from hypothesis import given
from hypothesis import strategies as st

from alfagent.errors import FileFormatError, StorageError
from alfagent.genome import Genome
from alfagent.storage import cells, networks
from tests.storage.synthetic import mutations


def rows_of(line):
    """The rows of genomes that are each the parent of the next."""
    bases = {}
    return [row for n, g in enumerate(line) for row in networks.network_rows(n, g, n - 1, bases)]


def load(rows, ids):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE networks(genome_id PRIMARY KEY, base_id, depth, data)")
        connection.executemany("INSERT OR REPLACE INTO networks VALUES (?, ?, ?, ?)", rows)
        return [stored.genome for stored in networks.load_networks(connection, ids).values()]


def whole_row(body):
    return 0, None, 0, struct.pack("<I", zlib.crc32(body)) + body


@quickly
@given(st.sets(st.integers(0, 2**48 - 1)), st.lists(st.floats(width=32)))
def test_gaps_and_planes_are_lossless(genes, weights):
    genes, weights = np.array(sorted(genes), np.int64), np.array(weights, np.float32)
    assert np.array_equal(cells.from_gaps(cells.to_gaps(genes), len(genes)), genes)
    assert cells.from_planes(cells.to_planes(weights)).tobytes() == weights.tobytes()


@quickly
@given(seeds, st.integers(1, 400))
def test_a_line_of_mutants_and_crosses_of_any_size_comes_back(seed, n_inputs):
    rng, operators = np.random.default_rng(seed), variation(n_inputs=n_inputs)
    line = [dense((n_inputs, 48, 8, 3), rng, absent=0.2)]
    for share in rng.uniform(0.7, 1, 3):
        line.append(operators.mutate(line[-1], 0.5, rng)[0])
        line.append(operators.cross(line[-1], dense((n_inputs, 48, 8, 3), rng), share, rng))
    rows = rows_of(line)
    assert load(rows, range(len(line))) == line
    assert load(rows, [len(line) - 1]) == line[-1:]


@pytest.mark.parametrize("absent", [0, 0.4])
def test_a_rounded_dense_genome_is_stored_whole_in_under_1_4_bytes_a_weight(absent):
    rng = np.random.default_rng(0)
    parent = dense((2900, 256, 128, 11), rng, absent=absent)
    child = parent.with_weights(parent.weights * rng.choice([1, 2], parent.n_connections))
    rows = rows_of([parent, child])
    assert all(base is None and len(data) < 1.4 * child.n_connections for _, base, _, data in rows)
    assert load(rows, [0, 1]) == [parent, child]


def test_a_long_chain_of_deltas_takes_the_memory_of_a_few_genomes():
    line = [dense((300, 128, 3), np.random.default_rng(0))]
    for n in range(networks.MAX_DEPTH):
        line.append(line[-1].with_cells(line[0].genes[[n // 2]], [n % 3]))
    rows = rows_of(line)
    assert rows[-1][2] == networks.MAX_DEPTH
    assert load(rows, [len(line) - 1]) == line[-1:]
    tracemalloc.start()
    try:
        load(rows, [len(line) - 1])
        assert tracemalloc.get_traced_memory()[1] < 10 * line[0].genes.nbytes
    finally:
        tracemalloc.stop()


def test_a_damaged_compressed_row_is_refused_or_safe_to_run():
    ((*_, data),) = rows_of([dense((60, 48, 3), np.random.default_rng(0))])
    for body in [
        *mutations(data[4:], 100),
        *(head + data[64:] for head in mutations(data[4:64], 100)),
    ]:
        with suppress(FileFormatError):
            load([whole_row(body)], [0])[0].validate()


@pytest.mark.parametrize("n_cells", [10, 2**32 - 1])
def test_a_row_that_would_unpack_to_too_much_is_refused(n_cells):
    body = struct.pack("<BIHBHB", 0x82, n_cells, 2, 0, 1, 0) + cells.compress([bytes(2**20)])
    with pytest.raises(FileFormatError, match="more than a genome can hold"):
        load([whole_row(body)], [0])


def test_what_could_not_be_loaded_is_not_stored(monkeypatch):
    monkeypatch.setattr(networks, "MAX_CONNECTIONS", 10)
    genome = dense((10, 1), np.random.default_rng(0))
    assert rows_of([Genome.unconnected(genome.layers)])
    with pytest.raises(StorageError, match="more than 10 connections"):
        rows_of([genome])
