"""Delta encoding of genomes: a row of `networks` holds one whole, or its difference from a base.

A cell is one entry of a weight matrix. The data of a row is, in little-endian order:

    uint32      CRC-32 of the rest
    uint8       number of layers
    uint32      number of cells
    per layer   uint16 size, uint8 activation
    per cell    float32 weight, where zero deletes the base's connection
    per cell    LEB128 distance from the gene of the cell before

In a large row, the number of layers has its top bit set, and the cells are one Zstandard frame of
the weights' four byte planes and then the distances. Version 1 has no such rows.
"""

import json
import sqlite3
import struct
import zlib
from collections.abc import Iterable, Iterator
from compression import zstd
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from alfagent.errors import StorageError
from alfagent.genome import (
    MAX_CONNECTIONS,
    Activation,
    Floats,
    Genes,
    Genome,
    Layer,
    align,
    overlay,
)
from alfagent.runtime.jit import kernel
from alfagent.storage import cells
from alfagent.storage.files import decoding

MAX_DEPTH = 64  # the longest chain of deltas from a genome that is stored whole
LARGE_ROW = 2048  # cells; from here on a row is compressed

_CHECKSUM, _COUNTS, _LAYER = struct.Struct("<I"), struct.Struct("<BI"), struct.Struct("<HB")
_COMPRESSED = 0x80  # a flag in the number of layers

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


class _Chain(NamedTuple):
    """A genome that is stored whole, and the net effect of the deltas that follow it."""

    root: Genome
    layers: tuple[Layer, ...]
    changes: tuple[Genes, Floats] | None = None

    def then(self, delta: Genome) -> _Chain:
        # Deltas are merged with each other, so that a large root is copied only once.
        changes = delta.genes, delta.weights
        if self.changes:
            changes = overlay(*self.changes, *changes)
        if len(changes[0]) > 4 * MAX_CONNECTIONS:  # deleted connections count too
            raise ValueError("its deltas hold too many connections")
        return _Chain(self.root, delta.layers, changes)

    def genome(self) -> Genome:
        genome = Genome(self.layers, self.root.genes, self.root.weights)
        genome = genome.with_cells(*self.changes) if self.changes else genome
        genome.validate()
        return genome


def network_rows(
    genome_id: int, genome: Genome, parent_id: int | None, bases: dict[int, Stored]
) -> Iterator[NetworkRow]:
    """The rows that store a genome. It is added to `bases`, as a base for its own offspring."""
    if genome.n_connections > MAX_CONNECTIONS:
        raise StorageError(f"Cannot store a genome of more than {MAX_CONNECTIONS:,} connections.")
    if parent_id in bases:
        parent, depth = bases[parent_id]
        genes, weights = _changes(parent.genes, parent.weights, genome.genes, genome.weights)
        # A large delta must save much, since each descendant's loading has to unpack it.
        if len(genes) * (1 if len(genes) < LARGE_ROW else 4) < genome.n_connections:
            if depth == MAX_DEPTH:
                # Rewrite the parent whole, once, rather than each of its many offspring.
                yield from network_rows(parent_id, parent, None, bases)
                depth = 0
            bases[genome_id] = Stored(genome, depth + 1)
            yield genome_id, parent_id, depth + 1, _pack(genome.layers, genes, weights)
            return
    bases[genome_id] = Stored(genome, 0)
    yield genome_id, None, 0, _pack(genome.layers, genome.genes, genome.weights)


def load_networks(connection: sqlite3.Connection, genome_ids: Iterable[int]) -> dict[int, Stored]:
    """These genomes, rebuilt and validated. A base that several share is unpacked once."""
    wanted = dict.fromkeys(genome_ids)
    rows = connection.execute(_CHAINS, (json.dumps(list(wanted)),)).fetchall()
    loaded: dict[int, Stored] = {}
    chains: dict[int, _Chain] = {}
    with decoding("A genome in the database", struct.error, zstd.ZstdError):
        for depth, (stated, level) in enumerate(groupby(rows, itemgetter(2))):
            bases, chains = chains, {}  # only the level before stays in memory
            for genome_id, base_id, _, data in level:
                if stated != depth or depth > MAX_DEPTH or (base_id is None) != (depth == 0):
                    raise ValueError("its chain of deltas is broken")
                row = _unpack(data)
                chains[genome_id] = bases[base_id].then(row) if depth else _Chain(row, row.layers)
                if genome_id in wanted:
                    loaded[genome_id] = Stored(chains[genome_id].genome(), depth)
        return {genome_id: loaded[genome_id] for genome_id in wanted}


@kernel
def _changes(a: Genes, a_weights: Floats, b: Genes, b_weights: Floats) -> tuple[Genes, Floats]:
    """The cells in which `b` differs from `a`, with a zero for each that it lacks."""
    genes, old, new = align(a, a_weights, b, b_weights, 0.0)
    n = 0
    for i in range(len(genes)):
        if old[i] != new[i]:
            genes[n], new[n] = genes[i], new[i]
            n += 1
    return genes[:n], new[:n]


def _pack(layers: tuple[Layer, ...], genes: Genes, weights: Floats) -> bytes:
    gaps = cells.to_gaps(genes).tobytes()
    if len(genes) < LARGE_ROW:
        flag, content = 0, weights.astype("<f4", copy=False).tobytes() + gaps
    else:
        planes = [plane.tobytes() for plane in cells.to_planes(weights)]
        flag, content = _COMPRESSED, cells.compress([*planes, gaps])
    body = b"".join((_COUNTS.pack(len(layers) | flag, len(genes)), _pack_layers(layers), content))
    return _CHECKSUM.pack(zlib.crc32(body)) + body


@lru_cache(maxsize=1024)
def _pack_layers(layers: tuple[Layer, ...]) -> bytes:
    return b"".join(_LAYER.pack(*layer) for layer in layers)


def _unpack(data: bytes) -> Genome:
    """A row's layers and cells, not yet validated. Those of a delta may include zeros."""
    body = data[_CHECKSUM.size :]
    if _CHECKSUM.unpack_from(data) != (zlib.crc32(body),):
        raise ValueError("its checksum is wrong")
    flagged, n_cells = _COUNTS.unpack_from(body)
    cells_start = _COUNTS.size + (flagged & ~_COMPRESSED) * _LAYER.size
    layers = tuple(
        Layer(size, Activation(kind))
        for size, kind in _LAYER.iter_unpack(body[_COUNTS.size : cells_start])
    )
    content = body[cells_start:]
    if flagged & _COMPRESSED:
        content = _decompress(content, n_cells)
        weights = cells.from_planes(np.frombuffer(content, np.uint8, 4 * n_cells).reshape(4, -1))
    else:
        weights = np.frombuffer(content, "<f4", n_cells).astype(np.float32)
    if not np.isfinite(weights).all():
        raise ValueError("it needs one finite weight for each connection")
    gaps = np.frombuffer(content, np.uint8)[weights.nbytes :]
    return Genome(layers, cells.from_gaps(gaps, n_cells), weights)


def _decompress(frame: bytes, n_cells: int) -> bytes:
    size = cells.unpacked_size(frame)
    if n_cells > MAX_CONNECTIONS or size > n_cells * (4 + cells.MAX_GAP_BYTES):
        raise ValueError("it unpacks to more than a genome can hold")
    return zstd.ZstdDecompressor().decompress(frame, max_length=size)
