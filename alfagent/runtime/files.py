"""Atomic writes, unused names, and readable messages for file-system errors."""

import itertools
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from alfagent.errors import AlfagentError, StorageError
from alfagent.runtime.file_kinds import FileKind, check_replaceable, kind_of

type PathLike = str | os.PathLike[str]


def free_name(
    name: str, is_taken: Callable[[str], bool], *, separator: str = "-", number_first: bool = False
) -> str:
    """The first of `name`, `name-2`, `name-3`, ... that is not taken.

    With `number_first`, the sequence starts at `name-1` in place of `name`.
    """
    candidates = (
        f"{name}{separator}{n}" if n > 1 or number_first else name for n in itertools.count(1)
    )
    return next(itertools.filterfalse(is_taken, candidates))


@contextmanager
def os_errors(action: str) -> Iterator[None]:
    """Re-raise an `OSError` as a `StorageError` that reads "Cannot <action>: <reason>."."""
    try:
        yield
    except AlfagentError:
        raise
    except OSError as error:
        raise StorageError(f"Cannot {action}: {error.strerror or error}.") from error


def make_parents(path: Path) -> None:
    # If a parent is a file, opening `path` fails with "Not a directory", which is clearer.
    with suppress(FileExistsError):
        path.parent.mkdir(parents=True, exist_ok=True)


def check_destination(path: Path, kind: FileKind) -> None:
    """Raise what `atomic_write` would for a file of this kind, without leaving anything behind."""
    with os_errors(f"write {path}"):
        with suppress(FileNotFoundError):
            path.stat()  # unlike `exists`, this reports a name that is too long or a link loop
        check_replaceable(path, kind)
        folder = next(parent for parent in path.resolve().parents if parent.exists())
        tempfile.TemporaryFile(dir=folder).close()


@contextmanager
def atomic_write(path: Path, *, replace_any: bool = False) -> Iterator[IO[bytes]]:
    """Yield a temporary file, which is synced and renamed to `path` if the block succeeds.

    Unless `replace_any` is set, it replaces only a file of the kind that was written.
    """
    with os_errors(f"write {path}"):
        target = path.resolve()  # write through a symbolic link, as `open` would
        make_parents(target)
        # Not from `tempfile`, whose files only their owner may read.
        draft = target.parent / f".alfagent-{secrets.token_hex(8)}.tmp"
        try:
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if not replace_any:
                check_replaceable(path, kind_of(draft))
            with suppress(OSError):
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    _sync_folder(target.parent)


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network file systems cannot sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
