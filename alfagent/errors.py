"""Errors whose message names the cause, and the helpers that word them."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class AlfagentError(Exception):
    """Base of every error that a user can act on. The command line prints it as one line."""


class InputError(AlfagentError, ValueError):
    """An argument, setting or name that cannot be used."""


class FileFormatError(AlfagentError, ValueError):
    """A file that is damaged, not ours, or from a newer release."""


class StorageError(AlfagentError, OSError):
    """A file that could not be read or written."""


class EpisodeError(AlfagentError, RuntimeError):
    """An environment gave something that no agent can be scored on."""


class MissingExtraError(AlfagentError, ImportError):
    """A feature needs an optional package."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to `name`, or "" if none is near."""
    by_lowercase = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name[:200].lower(), by_lowercase, n=1)
    return f" Did you mean {by_lowercase[nearest[0]]!r}?" if nearest else ""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional package, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'This needs {module}. In the alfagent clone, run: pip install ".[{extra}]"'
            f" (or use: uv run --extra {extra} alfagent ...)"
        ) from error
