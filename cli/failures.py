"""Errors as one line of text."""

from alfagent.cli.output import printable
from alfagent.errors import AlfagentError


def describe_error(error: BaseException) -> str:
    """The message and its notes, after the type's name unless it is an `AlfagentError`."""
    kind = "" if isinstance(error, AlfagentError) else f"{type(error).__name__}:"
    text = " ".join([kind, str(error), *getattr(error, "__notes__", [])])
    return printable(" ".join(text.split()).removesuffix(":"))
