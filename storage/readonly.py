"""Runs a user's SQL under an authorizer that permits only reading the open database."""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from alfagent.errors import InputError
from alfagent.runtime.files import free_name
from alfagent.storage.database import error_code

type Parameters = Sequence[Any] | Mapping[str, Any]

_READING = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}
_DESCRIBING_PRAGMAS = {
    "foreign_key_check",
    "foreign_key_list",
    "index_info",
    "index_list",
    "integrity_check",
    "quick_check",
    "table_info",
    "table_list",
}
_SETTING_PRAGMAS = {"application_id", "user_version"}  # they read only when given no value
_FILE_ERRORS = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL}
_STEPS_BETWEEN_SIGNALS = 100_000


def select_only(
    connection: sqlite3.Connection, query: str, parameters: Parameters
) -> list[dict[str, Any]]:
    """`connection` must be read-only already. That alone would still allow ATTACH and VACUUM."""
    connection.set_authorizer(_authorize)
    # Python notices Ctrl-C only while Python code runs.
    connection.set_progress_handler(lambda: 0, _STEPS_BETWEEN_SIGNALS)
    try:
        cursor = connection.execute(query, parameters)
        names = _distinct(column[0] for column in cursor.description or ())
        return [dict(zip(names, row, strict=True)) for row in cursor]
    except (sqlite3.Error, UnicodeEncodeError, OverflowError) as error:
        code = error_code(error)
        if code == sqlite3.SQLITE_INTERRUPT:
            raise KeyboardInterrupt from None
        if code in _FILE_ERRORS:
            raise
        if code == sqlite3.SQLITE_AUTH or "VACUUM" in str(error):
            raise InputError("This SQL may only read the database. Use a SELECT.") from error
        raise InputError(f"Cannot run this SQL: {str(error).rstrip('.')}.") from error


def _authorize(action: int, subject: str | None, value: str | None, *_: str | None) -> int:
    if action == sqlite3.SQLITE_PRAGMA:
        pragma = str(subject).lower()
        allowed = pragma in _DESCRIBING_PRAGMAS or (pragma in _SETTING_PRAGMAS and value is None)
    else:
        # SQLite requests this update, but makes none, on first using a table such as json_each.
        allowed = action in _READING or (action, subject) == (
            sqlite3.SQLITE_UPDATE,
            "sqlite_master",
        )
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def _distinct(names: Iterable[str]) -> list[str]:
    """A join may repeat a column's name, which would lose a value in a dict."""
    distinct: list[str] = []
    for name in names:
        distinct.append(free_name(name, distinct.__contains__, separator="_"))
    return distinct
