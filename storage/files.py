"""Writing a file whole or not at all, and wording what goes wrong with files."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from alfagent.errors import AlfagentError, FileFormatError, InputError, StorageError

type PathLike = str | os.PathLike[str]

_SQLITE_HEADER = b"SQLite format 3\0"
# What parsing and indexing raise when the data is not of the form that the code expects.
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


@contextmanager
def os_errors(action: str) -> Iterator[None]:
    """Turn the system's refusal into "Cannot <action>: <reason>."."""
    try:
        yield
    except AlfagentError:
        raise
    except OSError as error:
        raise StorageError(f"Cannot {action}: {error.strerror or error}.") from error


@contextmanager
def decoding(what: object, *also: type[Exception]) -> Iterator[None]:
    """Blame the stored data, not the program, for a failure to make sense of it."""
    malformed: tuple[type[Exception], ...] = (*_MALFORMED, *also)
    try:
        yield
    except FileFormatError:
        raise
    except malformed as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise FileFormatError(f"{what} is damaged: {reason.rstrip('.')[:200]}.") from error


def require_version(what: object, found: int, supported: int) -> None:
    if found > supported:
        raise FileFormatError(
            f"{what} is from a newer alfagent (format {found}; this release reads {supported})."
            " Upgrade alfagent to open it."
        )
    if found != supported:
        raise FileFormatError(f"{what} is damaged: there is no format {found}.")


def make_parents(path: Path) -> None:
    # With a file in a folder's place, the next step says "Not a directory", which is clearer.
    with suppress(FileExistsError):
        path.parent.mkdir(parents=True, exist_ok=True)


def refuse_database(path: Path) -> None:
    """One misplaced argument must not cost every run that was ever recorded."""
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER:
                raise InputError(f"{path} is a database, which this would replace. Name another.")


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` once it is complete and on the disk."""
    with os_errors(f"write {path}"):
        target = path.resolve()  # write through a link, as `open` would
        if target.exists() and not target.is_file():
            raise StorageError(f"Cannot write {path}: it is not an ordinary file.")
        refuse_database(path)
        make_parents(target)
        # Not from `tempfile`, whose files only their owner may read.
        draft = target.with_name(f".alfagent-{secrets.token_hex(8)}.tmp")
        try:
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            with suppress(OSError):
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    _sync_folder(target.parent)


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network file systems cannot
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
