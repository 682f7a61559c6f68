"""Errors for stored data that is damaged or in an unknown format."""

from collections.abc import Iterator
from contextlib import contextmanager

from alfagent.errors import FileFormatError
from alfagent.runtime.files import PathLike as PathLike
from alfagent.runtime.files import atomic_write as atomic_write
from alfagent.runtime.files import make_parents as make_parents
from alfagent.runtime.files import os_errors as os_errors

# What parsing and indexing raise on malformed data. msgspec's errors are `ValueError`s.
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


@contextmanager
def decoding(what: object, *also: type[Exception]) -> Iterator[None]:
    """Re-raise a parsing error, or one of `also`, as a `FileFormatError` that names `what`."""
    malformed: tuple[type[Exception], ...] = (*_MALFORMED, *also)
    try:
        yield
    except FileFormatError:
        raise
    except malformed as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise FileFormatError(f"{what} is damaged: {reason.rstrip('.')[:200]}.") from error


def require_version(what: object, found: int, newest: int) -> None:
    """Accept the format versions from 1 to `newest`."""
    if found > newest:
        raise FileFormatError(
            f"{what} is from a newer alfagent (format {found}; this release reads up to {newest})."
            " Upgrade alfagent to open it."
        )
    if found < 1:
        raise FileFormatError(f"{what} is damaged: there is no format {found}.")
