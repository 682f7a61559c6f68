"""Machine code kept between runs, in the user's cache folder.

An entry carries a checksum of its code and of the source that it was built from. One that is
damaged or out of date is therefore never run, only built again.
"""

import contextlib
import functools
import hashlib
import logging
import os
import uuid
from dataclasses import dataclass
from pathlib import Path

import platformdirs

_CHECKSUM_SIZE = hashlib.sha256().digest_size


def cache_folder() -> Path:
    return Path(os.environ.get("ALFAGENT_CACHE_DIR") or platformdirs.user_cache_path("alfagent"))


@dataclass(frozen=True)
class CacheEntry:
    name: str
    variant: str  # entries that differ in this, such as the CPU, live side by side
    source: bytes  # a change in this replaces the entry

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
        """Keep `code` if the folder allows it. Without a cache, a run only starts later."""
        draft = self.path.with_name(f"{uuid.uuid4().hex}.tmp")
        try:
            draft.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(self._checksum(code) + code)
            draft.replace(self.path)
        except OSError as error:
            _warn_once(draft.parent, error.strerror)
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()

    def _checksum(self, code: bytes) -> bytes:
        return hashlib.sha256(self.source + code).digest()


@functools.cache
def _warn_once(folder: Path, cause: str) -> None:
    logging.getLogger("alfagent").warning(
        "Cannot keep compiled code in %s (%s), so every process will compile it again. "
        "Set ALFAGENT_CACHE_DIR to a writable folder.",
        folder,
        cause,
    )
