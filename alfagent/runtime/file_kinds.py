"""Identifies a file by its content, so that no output replaces a file of another kind."""

import re
import zipfile
from contextlib import suppress
from enum import Enum
from pathlib import Path

from alfagent.errors import InputError, StorageError

AGENT_MARKER = "alfagent-format"  # the first member of every agent file's zip archive


class FileKind(Enum):
    AGENT = "an alfagent agent"
    DATABASE = "a database"
    GIF = "a GIF"
    MP4 = "an MP4 video"
    ONNX = "an ONNX model"
    REPORT = "an alfagent report"


_HEADER_SIZE = 2**16
_SIGNATURES = {
    FileKind.AGENT: rb"PK\x03\x04.{26}" + AGENT_MARKER.encode(),
    FileKind.DATABASE: rb"SQLite format 3\x00",
    FileKind.GIF: rb"GIF8[79]a",
    FileKind.MP4: rb".{4}ftyp(iso|mp4|avc1|M4V|dash)",
    # ONNX has no magic number. This is the `ir_version` field and the tag of the next field.
    FileKind.ONNX: rb"\x08[\x01-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]",
    FileKind.REPORT: rb"\s*<!doctype html>.*alfagent report</title>",
}


def kind_of(path: Path) -> FileKind | None:
    """The kind of an existing file, or None if it is none that this package writes."""
    # Opening and closing a database in use would drop this process's SQLite locks on it.
    if Path(f"{path.resolve()}-wal").exists(follow_symlinks=False):
        return FileKind.DATABASE
    with path.open("rb") as file:
        header = file.read(_HEADER_SIZE)
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, header, re.DOTALL):
            return kind
    # An agent that was unpacked and zipped again can have its members in any order.
    with suppress(zipfile.BadZipFile, ValueError, RuntimeError), zipfile.ZipFile(path) as archive:
        if AGENT_MARKER in archive.namelist():
            return FileKind.AGENT
    return None


def check_replaceable(path: Path, kind: FileKind | None) -> None:
    """Raise unless `path` is absent, an empty file, or a file of this kind."""
    if not path.exists():
        return
    if not path.is_file():
        what = "a folder" if path.is_dir() else "not an ordinary file"
        raise StorageError(f"Cannot write {path}: it is {what}.")
    found = kind_of(path)
    if found is None and path.stat().st_size == 0:
        return
    if found is None or found is not kind:
        old, new = found.value if found else "a file of another kind", kind and kind.value
        raise InputError(
            f"{path} is {old}, which {new or 'this output'} would replace."
            " Name another file, or delete it first."
        )
