"""The on-disk cache of machine code: a folder for Numba, and checksummed files for other code."""

import atexit
import functools
import hashlib
import logging
import os
import pickle
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from alfagent.errors import StorageError
from alfagent.runtime.files import atomic_write

KEPT_FOLDERS = 16  # of Numba's; the least recently used ones are deleted

_CHECKSUM_SIZE = hashlib.sha256().digest_size
_PROBE_SIZE = 2**20  # bytes; more than one compiled function takes


def cache_folder() -> Path:
    return Path(os.environ.get("ALFAGENT_CACHE_DIR") or platformdirs.user_cache_path("alfagent"))


def source_digest(folder: Path) -> bytes:
    """The SHA-256 of all the Python modules under `folder`."""
    files = sorted(file for file in folder.rglob("*.py") if file.is_file())
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).digest()


@dataclass(frozen=True)
class CacheEntry:
    """One file of machine code. A checksum makes damaged or outdated code a cache miss."""

    name: str
    variant: str  # such as the CPU; each variant has a file of its own
    source: bytes  # what the code was built from; a change invalidates the file

    @property
    def path(self) -> Path:
        digest = hashlib.sha256(self.variant.encode()).hexdigest()
        return cache_folder() / f"{self.name}-{digest[:16]}"

    def read(self) -> bytes | None:
        try:
            content = self.path.read_bytes()
        except OSError:
            return None
        checksum, code = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
        return code if checksum == self._checksum(code) else None

    def write(self, code: bytes) -> None:
        """Store `code`. A failure only logs a warning, since the code can be compiled again."""
        try:
            with atomic_write(self.path, replace_any=True) as file:
                file.write(self._checksum(code) + code)
        except StorageError:
            _warn_unwritable(cache_folder())

    def _checksum(self, code: bytes) -> bytes:
        return hashlib.sha256(self.source + code).digest()


def numba_folder(key: str) -> Path | None:
    """A writable folder for the Numba cache with this key, or None if there can be none."""
    folder = cache_folder().absolute() / f"kernels-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Numba raises from the compiled function's first call if it cannot save, as on a full disk.
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(_PROBE_SIZE))
    except OSError:
        # Numba does not read a folder that it cannot write to, so it gets a copy.
        if (copy := _temporary_copy(folder)) is None:
            _warn_unwritable(cache_folder())
            return None
        folder = copy
    else:
        _evict_all_but_recent(folder)
    _delete_truncated_files(folder)
    return folder


def _temporary_copy(folder: Path) -> Path | None:
    """A writable copy that is deleted at exit. None if there is nothing to copy, or no room."""
    with suppress(OSError):
        if files := list(folder.glob("*/*.nb[ic]")):
            copy = Path(tempfile.mkdtemp(prefix="alfagent-"))
            atexit.register(shutil.rmtree, copy, ignore_errors=True)
            for file in files:  # `copytree` would copy the read-only permissions too
                (copy / file.parent.name).mkdir(exist_ok=True)
                shutil.copyfile(file, copy / file.relative_to(folder))
            return copy
    return None


def _evict_all_but_recent(in_use: Path) -> None:
    """Mark `in_use` as just used, and delete all but the `KEPT_FOLDERS` most recent folders."""
    with suppress(OSError):  # another process may be evicting too
        os.utime(in_use)
        others = set(in_use.parent.glob("kernels-" + "[0-9a-f]" * 16)) - {in_use}
        for folder in sorted(others, key=os.path.getmtime, reverse=True)[KEPT_FOLDERS - 1 :]:
            shutil.rmtree(folder, ignore_errors=True)


def _delete_truncated_files(folder: Path) -> None:
    """Numba does not sync its pickles, and fails on one that a power cut left incomplete."""
    for file in folder.glob("*/*.nb[ic]"):
        with suppress(OSError):
            content = file.read_bytes()
            if not (content.startswith(pickle.PROTO) and content.endswith(pickle.STOP)):
                file.unlink()


@functools.cache
def _warn_unwritable(folder: Path) -> None:
    logging.getLogger("alfagent").warning(
        "Cannot write compiled code to %s, so every process will compile it again. "
        "Set ALFAGENT_CACHE_DIR to a writable folder with free space.",
        folder,
    )
