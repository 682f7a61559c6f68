"""The rules for the name of a run."""

from alfagent.errors import InputError

MAX_NAME_LENGTH = 200  # characters


def check_run_name(name: object) -> None:
    """Raise `InputError` unless a run can be recorded under this name."""
    if not isinstance(name, str):
        raise InputError(f"A run's name must be text, not {type(name).__name__}.")
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(
            f"A run's name can have at most {MAX_NAME_LENGTH} characters, not {len(name):,}."
        )
    if not name.strip():
        raise InputError("A run's name must not be blank.")
    if any(character == "\0" or "\ud800" <= character <= "\udfff" for character in name):
        raise InputError(f"A run's name must be valid Unicode without NUL, not {name!r}.")
