"""A genome's cells as bytes that compress well, for the database and for agent files.

Genes become the gaps between them, which in a dense layer are nearly all 1. Weights become byte
planes, which keep the few distinct exponents, and the zeros that rounding leaves, apart from the
bytes that are noise.
"""

from collections.abc import Sequence
from compression import zstd

import numpy as np
from numpy.typing import NDArray

from alfagent.genome import Floats, Genes
from alfagent.runtime.jit import kernel

type Bytes = NDArray[np.uint8]

MAX_GAP_BYTES = 7  # a gene has 48 bits

# Short matches in a plane are chance, and cost more than the Huffman codes that they replace.
_ZSTD_OPTIONS: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.min_match: 7,
    zstd.CompressionParameter.hash_log: 10,
}


@kernel
def to_gaps(genes: Genes) -> Bytes:
    """Each gene minus the one before, in LEB128."""
    gaps = np.empty(len(genes) * MAX_GAP_BYTES, np.uint8)
    n_bytes = previous = 0
    for gene in genes:
        gap, previous = gene - previous, gene
        if gap >> 7 * MAX_GAP_BYTES:
            raise ValueError("the genes are out of order or out of range")
        while gap > 0x7F:
            gaps[n_bytes] = gap & 0x7F | 0x80
            gap, n_bytes = gap >> 7, n_bytes + 1
        gaps[n_bytes] = gap
        n_bytes += 1
    return gaps[:n_bytes]


@kernel
def from_gaps(gaps: Bytes, count: int) -> Genes:
    """The inverse of `to_gaps`, for bytes that should hold exactly `count` genes."""
    genes = np.empty(min(count, len(gaps)), np.int64)
    n = gene = shift = 0
    for byte in gaps:
        if n == len(genes) or shift == 7 * MAX_GAP_BYTES:
            raise ValueError("the address of a connection is malformed")
        gene += int(byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            genes[n] = gene
            n, shift = n + 1, 0
    if n != count:
        raise ValueError("it needs one address for each weight")
    return genes


def to_planes(weights: Floats) -> Bytes:
    """Shape (4, n): the lowest byte of every weight, and so on up to the highest."""
    return np.ascontiguousarray(weights, "<f4").view(np.uint8).reshape(-1, 4).T.copy()


def from_planes(planes: Bytes) -> Floats:
    return planes.T.copy().view("<f4").ravel().astype(np.float32, copy=False)


def compress(parts: Sequence[bytes]) -> bytes:
    """One Zstandard frame that states its size. Each part gets Huffman codes of its own."""
    compressor = zstd.ZstdCompressor(options=_ZSTD_OPTIONS)
    compressor.set_pledged_input_size(sum(map(len, parts)))
    blocks = [compressor.compress(part, compressor.FLUSH_BLOCK) for part in parts]
    return b"".join((*blocks, compressor.flush()))


def unpacked_size(frame: bytes) -> int:
    """The size that a frame states, which a reader must check and then not read past."""
    if (size := zstd.get_frame_info(frame).decompressed_size) is None:
        raise ValueError("its compressed data states no size")
    return size
