"""The agent file: a zip archive of JSON and raw arrays. Loading one runs no code from it."""

import io
import os
import zipfile
import zlib
from compression import zstd
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec
import numpy as np

from alfagent.errors import FileFormatError, StorageError, did_you_mean
from alfagent.genome import Genome, Layer
from alfagent.records import Checkpoint, State
from alfagent.runtime.file_kinds import AGENT_MARKER, FileKind
from alfagent.runtime.files import PathLike, atomic_write, check_destination, os_errors
from alfagent.storage import cells
from alfagent.storage.files import decoding, require_version
from alfagent.storage.state import encode_state, read_state

FORMAT_VERSION = 2
# The version is a member of its own, so that later formats are free to change all the others.
VERSION, DOCUMENT, ARRAYS = AGENT_MARKER, "agent.json", "arrays.bin"
# In place of ARRAYS. Deflate is ten times slower, and `zipfile`'s own Zstandard is not bounded.
COMPRESSED_ARRAYS = "arrays.zst"
# In bytes, unpacked.
SIZE_LIMITS = {VERSION: 16, DOCUMENT: 16 * 2**20, ARRAYS: 2**30, COMPRESSED_ARRAYS: 2**30}
# A member may unpack to this many times the file's size, or to the allowance if that is more.
MAX_EXPANSION, EXPANSION_ALLOWANCE = 16, 128 * 2**20

# `zipfile` raises RuntimeError for features that it lacks, such as encryption.
_BROKEN_ZIP = (zipfile.BadZipFile, zlib.error, zstd.ZstdError, EOFError, RuntimeError)


class Origin(NamedTuple):
    """The recorded run and the generation that an agent was taken from."""

    uuid: str
    generation: int


class SavedAgent(NamedTuple):
    settings: State
    checkpoint: Checkpoint
    origin: Origin | None


class _StoredOrigin(msgspec.Struct):
    uuid: str
    generation: int


class _StoredGenome(msgspec.Struct):
    layers: tuple[Layer, ...]
    genes: np.ndarray  # gaps, or in format 1 the genes themselves
    weights: np.ndarray  # byte planes, or in format 1 the weights themselves


class _Document(msgspec.Struct, forbid_unknown_fields=True):
    """The schema of agent.json."""

    origin: _StoredOrigin | None
    settings: dict[str, Any]
    state: dict[str, Any]
    genomes: dict[int, _StoredGenome]


def agent_path(given: PathLike) -> Path:
    """The path that an agent is saved to: `given`, with ".zip" added if it has no suffix."""
    path = Path(given).expanduser()
    return path if path.suffix else Path(f"{path}.zip")


def check_agent_destination(path: PathLike) -> None:
    """Raise the error that saving an agent to `path` would. It creates nothing."""
    check_destination(agent_path(path), FileKind.AGENT)


def write_agent(destination: PathLike | IO[bytes], agent: SavedAgent) -> Path | None:
    """Write to a binary file, or to `agent_path(destination)`, which is then returned."""
    if not isinstance(destination, str | os.PathLike):
        with os_errors("write the agent"):
            destination.write(_serialize(agent))
        return None
    check_agent_destination(destination)
    content, path = _serialize(agent), agent_path(destination)
    with atomic_write(path) as file:
        file.write(content)
    return path


def read_agent(source: PathLike | IO[bytes]) -> SavedAgent:
    """Read from a binary file, or from a path with or without its ".zip"."""
    if not isinstance(source, str | os.PathLike):
        with os_errors("read the agent"):
            return _read_zip(source, "The agent file")
    with os_errors(f"read {source}"):
        path = _find(Path(source).expanduser())
        with path.open("rb") as file:
            return _read_zip(file, str(path))


def _find(path: Path) -> Path:
    zipped = Path(f"{path}.zip")
    # Without a suffix, prefer the file that `write_agent` makes of the same path.
    for candidate in (path, zipped) if path.suffix else (zipped, path):
        if candidate.is_file():
            return candidate
    hint = did_you_mean(path.stem, (other.stem for other in path.parent.glob("*.zip")))
    raise StorageError(f"There is no agent file at {path}.{hint}")


def _serialize(agent: SavedAgent) -> bytes:
    """The content of an agent file. It is read back, so that whatever is saved will load."""
    try:
        content = _pack(_encode(agent))
        _read_zip(io.BytesIO(content), "its file")
    except FileFormatError as error:
        raise StorageError(f"Cannot save this agent, as it would not load: {error}") from error
    return content


def _encode(agent: SavedAgent) -> dict[str, bytes]:
    genomes = {str(key): _encode_genome(each) for key, each in agent.checkpoint.genomes.items()}
    text, arrays = encode_state(
        {
            "origin": agent.origin and agent.origin._asdict(),
            "settings": agent.settings,
            "state": agent.checkpoint.state,
            "genomes": genomes,
        }
    )
    return {VERSION: b"%d" % FORMAT_VERSION, DOCUMENT: text.encode(), ARRAYS: arrays}


def _encode_genome(genome: Genome) -> State:
    with decoding("A genome"):
        genome = _typed(genome)
        if genome.genes.ndim != 1 or genome.weights.ndim != 1:
            raise ValueError("its arrays are not flat")
        genes, weights = cells.to_gaps(genome.genes), cells.to_planes(genome.weights)
    return {"layers": genome.layers, "genes": genes, "weights": weights}


def _pack(members: dict[str, bytes]) -> bytes:
    """A compressed archive, or an uncompressed one if that would exceed the limit on expansion."""
    text = {name: members[name] for name in (VERSION, DOCUMENT)}
    compressed = _zip(deflated=text, stored={COMPRESSED_ARRAYS: cells.compress([members[ARRAYS]])})
    if max(map(len, members.values())) <= _expansion_limit(len(compressed)):
        return compressed
    return _zip(deflated={}, stored=members)


def _zip(deflated: dict[str, bytes], stored: dict[str, bytes]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in (deflated | stored).items():
            method = zipfile.ZIP_STORED if name in stored else zipfile.ZIP_DEFLATED
            # A bare ZipInfo has a fixed date, so equal agents give equal files.
            archive.writestr(zipfile.ZipInfo(name), content, method, compresslevel=1)
    return file.getvalue()


def _expansion_limit(file_size: int) -> int:
    return max(MAX_EXPANSION * file_size, EXPANSION_ALLOWANCE)


def _read_zip(file: IO[bytes], label: str) -> SavedAgent:
    with decoding(label, *_BROKEN_ZIP), _open_archive(file, label) as archive:
        file.seek(0, os.SEEK_END)
        file_size = file.tell()

        def member(name: str) -> zipfile.ZipInfo:
            return _checked_member(archive, name, file_size, label)

        version = int(_read_member(archive, member(VERSION)))
        require_version(label, version, FORMAT_VERSION)
        text = _read_member(archive, member(DOCUMENT))
        if COMPRESSED_ARRAYS in archive.namelist():
            frame = _read_member(archive, member(COMPRESSED_ARRAYS))
            size = cells.unpacked_size(frame)
            _check_size(COMPRESSED_ARRAYS, size, file_size, label)
            data: IO[bytes] = io.BufferedReader(zstd.ZstdFile(io.BytesIO(frame)))
        else:
            size, data = member(ARRAYS).file_size, archive.open(ARRAYS)
        with data:
            return _decode(read_state(text, data, size, _Document), version)


def _open_archive(file: IO[bytes], label: str) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(file)
    except zipfile.BadZipFile as error:
        raise FileFormatError(f"{label} is not an alfagent agent, or is cut short.") from error
    if VERSION not in archive.namelist():
        raise FileFormatError(f"{label} is a zip file, but not an alfagent agent.")
    return archive


def _checked_member(
    archive: zipfile.ZipFile, name: str, file_size: int, label: str
) -> zipfile.ZipInfo:
    """A member's directory entry, once that shows it to be safe to unpack."""
    if name not in archive.namelist():
        raise KeyError(name)
    member = archive.getinfo(name)
    _check_size(name, member.file_size, file_size, label)
    # With the other methods, `zipfile` does not bound how much one read unpacks.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is compressed by a method other than deflate")
    if not 0 <= member.header_offset < file_size:
        raise ValueError(f"{name} lies outside the file")
    return member


def _check_size(name: str, size: int, file_size: int, label: str) -> None:
    if size > (limit := min(SIZE_LIMITS[name], _expansion_limit(file_size))):
        raise FileFormatError(
            f"{label} is too large: {name} unpacks to {size:,} bytes,"
            f" past the limit of {limit:,} for a file of {file_size:,} bytes."
        )


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member) as content:
        return content.read(member.file_size + 1)  # `read()` would unpack past the stated size


def _decode(document: _Document, version: int) -> SavedAgent:
    origin = Origin(document.origin.uuid, document.origin.generation) if document.origin else None
    genomes = {key: _decode_genome(each, version) for key, each in document.genomes.items()}
    return SavedAgent(document.settings, Checkpoint(document.state, genomes), origin)


def _decode_genome(stored: _StoredGenome, version: int) -> Genome:
    genes, weights = stored.genes, stored.weights
    if version > 1:
        if not (genes.dtype == weights.dtype == np.uint8 and weights.shape[:-1] == (4,)):
            raise ValueError("a genome needs gaps and four byte planes")
        weights = cells.from_planes(weights)
        genes = cells.from_gaps(genes.ravel(), len(weights))
    genome = _typed(Genome(stored.layers, genes, weights))
    genome.validate()
    return genome


def _typed(genome: Genome) -> Genome:
    """In this machine's byte order. Arrays of any other type are refused."""
    return Genome(
        genome.layers,
        genome.genes.astype(np.int64, casting="equiv", copy=False),
        genome.weights.astype(np.float32, casting="equiv", copy=False),
    )
