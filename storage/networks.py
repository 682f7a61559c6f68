"""Delta encoding of genomes: a row of `networks` holds one whole, or its difference from a base.

A cell is one entry of a weight matrix. The data of a row is, in little-endian order:

    uint32      CRC-32 of the rest
    uint8       number of layers
    uint32      number of cells
    per layer   uint16 size, uint8 activation
    per cell    float32 weight, where zero deletes the base's connection
    per cell    LEB128 distance from the gene of the cell before
"""

import json
import sqlite3
import struct
import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alfagent.genome import Activation, Floats, Genes, Genome, Layer, align
from alfagent.runtime.jit import kernel
from alfagent.storage.files import decoding

MAX_DEPTH = 64  # the longest chain of deltas from a genome that is stored whole

_CHECKSUM, _COUNTS, _LAYER = struct.Struct("<I"), struct.Struct("<BI"), struct.Struct("<HB")
_MAX_GAP_BYTES = 7  # a gene has 48 bits

_CHAINS = """
WITH RECURSIVE chain(id) AS (
    SELECT value FROM json_each(?)
    UNION
    SELECT base_id FROM networks JOIN chain ON genome_id = chain.id
)
SELECT genome_id, base_id, depth, data FROM chain JOIN networks ON genome_id = chain.id
ORDER BY depth
"""

type NetworkRow = tuple[int, int | None, int, bytes]


class Stored(NamedTuple):
    genome: Genome
    depth: int  # deltas between it and a genome that is stored whole


def network_rows(
    genome_id: int, genome: Genome, parent_id: int | None, bases: dict[int, Stored]
) -> Iterator[NetworkRow]:
    """The rows that store a genome. It is added to `bases`, as a base for its own offspring."""
    if parent_id in bases:
        parent, depth = bases[parent_id]
        n_cells, data = _pack(genome, parent)
        if n_cells < genome.n_connections:
            if depth == MAX_DEPTH:
                # Rewrite the parent whole, once, rather than each of its many offspring.
                yield from network_rows(parent_id, parent, None, bases)
                depth = 0
            bases[genome_id] = Stored(genome, depth + 1)
            yield genome_id, parent_id, depth + 1, data
            return
    bases[genome_id] = Stored(genome, 0)
    yield genome_id, None, 0, _pack(genome, Genome.unconnected(genome.layers))[1]


def load_networks(connection: sqlite3.Connection, genome_ids: Iterable[int]) -> dict[int, Stored]:
    """These genomes, rebuilt and validated. A base that several share is rebuilt once."""
    wanted = list(genome_ids)
    rows = connection.execute(_CHAINS, (json.dumps(wanted),)).fetchall()
    rebuilt: dict[int, Stored] = {}
    with decoding("A genome in the database", struct.error):
        for genome_id, base_id, depth, data in rows:
            base = None if base_id is None else rebuilt[base_id]
            if depth != (base.depth + 1 if base else 0) or depth > MAX_DEPTH:
                raise ValueError("its chain of deltas is broken")
            rebuilt[genome_id] = Stored(_unpack(data, base.genome if base else None), depth)
        for genome_id in wanted:
            rebuilt[genome_id].genome.validate()
    return {genome_id: rebuilt[genome_id] for genome_id in wanted}


def _pack(genome: Genome, base: Genome) -> tuple[int, bytes]:
    """The number of cells that differ from the base, and the data of a row."""
    weights, gaps = _changes(*align(base.genes, base.weights, genome.genes, genome.weights, 0.0))
    counts = _COUNTS.pack(len(genome.layers), len(weights))
    body = b"".join((counts, _pack_layers(genome.layers), weights.tobytes(), gaps.tobytes()))
    return len(weights), _CHECKSUM.pack(zlib.crc32(body)) + body


@lru_cache(maxsize=1024)
def _pack_layers(layers: tuple[Layer, ...]) -> bytes:
    return b"".join(_LAYER.pack(*layer) for layer in layers)


@kernel
def _changes(genes: Genes, old: Floats, new: Floats) -> tuple[Floats, NDArray[np.uint8]]:
    """The new weights where they differ from the old, and the LEB128 gaps between their genes."""
    weights = np.empty(len(genes), np.float32)
    gaps = np.empty(len(genes) * _MAX_GAP_BYTES, np.uint8)
    n_cells = n_bytes = previous = 0
    for i in range(len(genes)):
        if old[i] != new[i]:
            gap, previous = genes[i] - previous, genes[i]
            while gap > 0x7F:
                gaps[n_bytes] = gap & 0x7F | 0x80
                gap, n_bytes = gap >> 7, n_bytes + 1
            gaps[n_bytes], weights[n_cells] = gap, new[i]
            n_cells, n_bytes = n_cells + 1, n_bytes + 1
    return weights[:n_cells], gaps[:n_bytes]


def _unpack(data: bytes, base: Genome | None) -> Genome:
    body = data[_CHECKSUM.size :]
    if _CHECKSUM.unpack_from(data) != (zlib.crc32(body),):
        raise ValueError("its checksum is wrong")
    n_layers, n_cells = _COUNTS.unpack_from(body)
    cells_start = _COUNTS.size + n_layers * _LAYER.size
    layers = tuple(
        Layer(size, Activation(kind))
        for size, kind in _LAYER.iter_unpack(body[_COUNTS.size : cells_start])
    )
    weights = np.frombuffer(body, "<f4", n_cells, cells_start).astype(np.float32)
    genes = _unpack_genes(np.frombuffer(body[cells_start + weights.nbytes :], np.uint8))
    if len(genes) != n_cells or not np.isfinite(weights).all():
        raise ValueError("it needs one finite weight for each connection")
    if base is None:
        return Genome(layers, genes, weights)
    return Genome(layers, base.genes, base.weights).with_cells(genes, weights)


def _unpack_genes(gaps: NDArray[np.uint8]) -> Genes:
    ends = np.flatnonzero(gaps < 0x80)
    lengths = np.diff(ends, prepend=-1)
    if lengths.sum() != len(gaps) or (lengths > _MAX_GAP_BYTES).any():
        raise ValueError("the address of a connection is malformed")
    digit = np.arange(len(gaps)) - np.repeat(ends - lengths + 1, lengths)
    genes: Genes = ((gaps & 0x7F).astype(np.int64) << 7 * digit).cumsum()[ends]
    return genes
