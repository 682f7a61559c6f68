"""A saved agent: one zip of JSON and raw arrays, from which no code is ever run."""

import os
import zipfile
import zlib
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from alfagent.errors import FileFormatError, StorageError, did_you_mean
from alfagent.genome import Activation, Genome, Layer
from alfagent.records import Checkpoint, State
from alfagent.storage.files import PathLike, atomic_write, decoding, os_errors, require_version
from alfagent.storage.state import encode_state, read_state

FORMAT_VERSION = 1
# The version is a member of its own, so that later formats are free to change all the others.
VERSION, DOCUMENT, ARRAYS = "alfagent-format", "agent.json", "arrays.bin"
SIZE_LIMITS = {VERSION: 16, DOCUMENT: 16 * 2**20, ARRAYS: 2**30}  # bytes, unpacked

# `zipfile` raises RuntimeError for features that it lacks, such as encryption.
_BROKEN_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


class Origin(NamedTuple):
    """The point in a recorded run that an agent was taken from."""

    uuid: str
    generation: int


class SavedAgent(NamedTuple):
    settings: State
    checkpoint: Checkpoint
    origin: Origin | None


def agent_path(given: PathLike) -> Path:
    path = Path(given).expanduser()
    return path if path.suffix else Path(f"{path}.zip")


def write_agent(destination: PathLike | IO[bytes], agent: SavedAgent) -> Path | None:
    """Write to a binary file, or to a path, which gets ".zip" if it has no suffix."""
    members = _encode(agent)
    if not isinstance(destination, str | os.PathLike):
        with os_errors("write the agent"):
            _write_zip(destination, members)
        return None
    path = agent_path(destination)
    with atomic_write(path) as file:
        _write_zip(file, members)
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


def _encode(agent: SavedAgent) -> dict[str, bytes]:
    genomes = {
        str(individual): {"layers": genome.layers, "genes": genome.genes, "weights": genome.weights}
        for individual, genome in agent.checkpoint.genomes.items()
    }
    text, arrays = encode_state(
        {
            "origin": agent.origin and agent.origin._asdict(),
            "settings": agent.settings,
            "state": agent.checkpoint.state,
            "genomes": genomes,
        }
    )
    members = {VERSION: b"%d" % FORMAT_VERSION, DOCUMENT: text.encode(), ARRAYS: arrays}
    for name, content in members.items():
        if len(content) > SIZE_LIMITS[name]:
            raise StorageError(f"Cannot save this agent: {_past_limit(name)}")
    return members


def _write_zip(file: IO[bytes], members: dict[str, bytes]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            # A bare ZipInfo has a fixed date, so equal agents give equal files.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def _read_zip(file: IO[bytes], label: str) -> SavedAgent:
    with decoding(label, *_BROKEN_ZIP), _open_archive(file, label) as archive:
        require_version(label, int(_read_member(archive, VERSION, label)), FORMAT_VERSION)
        text = _read_member(archive, DOCUMENT, label)
        member = _checked_member(archive, ARRAYS, label)
        with archive.open(member) as arrays:
            return _decode(read_state(text, arrays, member.file_size))


def _open_archive(file: IO[bytes], label: str) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(file)
    except zipfile.BadZipFile as error:
        raise FileFormatError(f"{label} is not an alfagent agent, or is cut short.") from error
    if VERSION not in archive.namelist():
        raise FileFormatError(f"{label} is a zip file, but not an alfagent agent.")
    return archive


def _checked_member(archive: zipfile.ZipFile, name: str, label: str) -> zipfile.ZipInfo:
    if name not in archive.namelist():
        raise KeyError(name)
    member = archive.getinfo(name)
    if member.file_size > SIZE_LIMITS[name]:
        raise FileFormatError(f"{label} is too large: {_past_limit(name)}")
    # With the other methods, `zipfile` unpacks without a bound whatever size is asked for.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is compressed by a method other than deflate")
    if not 0 <= member.header_offset < archive.start_dir:
        raise ValueError(f"{name} lies outside the file")
    return member


def _read_member(archive: zipfile.ZipFile, name: str, label: str) -> bytes:
    member = _checked_member(archive, name, label)
    with archive.open(member) as content:
        return content.read(member.file_size + 1)  # an unsized read trusts the stream to end


def _past_limit(name: str) -> str:
    return f"{name} is past the limit of {SIZE_LIMITS[name]:,} bytes."


def _decode(document: State) -> SavedAgent:
    origin = document["origin"]
    if origin is not None:
        origin = Origin(_expect(origin["uuid"], str), _expect(origin["generation"], int))
    genomes = {int(key): _decode_genome(parts) for key, parts in document["genomes"].items()}
    checkpoint = Checkpoint(_expect(document["state"], dict), genomes)
    return SavedAgent(_expect(document["settings"], dict), checkpoint, origin)


def _decode_genome(parts: State) -> Genome:
    genes, weights = (_expect(parts[key], np.ndarray) for key in ("genes", "weights"))
    genome = Genome(
        tuple(Layer(_expect(size, int), Activation(kind)) for size, kind in parts["layers"]),
        genes.astype(np.int64, casting="equiv", copy=False),
        weights.astype(np.float32, casting="equiv", copy=False),
    )
    genome.validate()
    return genome


def _expect[T](value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}, found {type(value).__name__}")
    return value
