"""Connections to a lineage database: who may open it, how, and what its errors mean."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, NullPool, QueuePool, Row, create_engine, select
from sqlalchemy.exc import DBAPIError

from alfagent.errors import AlfagentError, FileFormatError, InputError, StorageError, did_you_mean
from alfagent.storage import schema
from alfagent.storage.files import PathLike, make_parents, os_errors, require_version

BUSY_TIMEOUT = 60.0  # seconds that a writer waits for its turn
_SMALLEST_DATABASE = 512  # bytes


class Database:
    """One SQLite file in WAL mode, in which readers and writers never wait for each other."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser().resolve()
        self._reader = create_engine("sqlite://", creator=self._open_to_read, poolclass=NullPool)
        self._writer = create_engine("sqlite://", creator=self._open_to_write, poolclass=QueuePool)

    def create(self) -> None:
        """Make the file and its tables unless they exist. Anyone else's file is left untouched."""
        with self._explained("write"):
            make_parents(self.path)
            if self.path.exists():
                self._read_consistently(self._has_tables)
            else:
                # Closing a file drops this process's locks on it, so only SQLite may open it.
                self._open("mode=rwc").close()
        with self.transaction() as connection:
            if not self._has_tables(connection):
                schema.create(connection)

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self._explained("write"), self._writer.begin() as connection:
            # A transaction that starts as a reader would fail, not wait, on meeting another writer.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def read[T](self, query: Callable[[Connection], T]) -> T:
        """The result of `query` on one consistent state of the file. It may be called again."""

        def checked(connection: Connection) -> T:
            if not self._has_tables(connection):
                raise FileFormatError(f"{self.path} is empty: no run has been recorded in it.")
            return query(connection)

        with self._explained("read"):
            if not self.path.exists():
                hint = did_you_mean(self.path.name, (p.name for p in self.path.parent.glob("*.db")))
                raise StorageError(f"There is no lineage database at {self.path}.{hint}")
            return self._read_consistently(checked)

    def close(self) -> None:
        """The last writer to close folds the log into the file. Writing again reopens it."""
        self._writer.dispose()

    def _read_consistently[T](self, query: Callable[[Connection], T]) -> T:
        # A file at rest is read without locks. If a writer came meanwhile, the result is void.
        if not self.path.is_file():
            raise StorageError(f"{self.path} is not a file. Give the path of a database.")
        while True:
            before = self._resting_state()
            try:
                with self._reader.connect() as connection:
                    connection.exec_driver_sql("BEGIN")
                    result = query(connection)
            except Exception:
                if self._resting_state() == before:
                    raise
            else:
                if before is None or self._resting_state() == before:
                    return result

    def _resting_state(self) -> tuple[int, int] | None:
        """The file's size and time of change, or None while it has a log."""
        if Path(f"{self.path}-wal").exists():
            return None
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns

    def _open_to_read(self) -> sqlite3.Connection:
        # Even a read-only connection would create -wal and -shm files, and leave them behind.
        return self._open("mode=ro&immutable=1" if self._resting_state() else "mode=ro")

    def _open_to_write(self) -> sqlite3.Connection:
        deadline = time.monotonic() + BUSY_TIMEOUT
        connection = self._open("mode=rw")
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                connection.execute("PRAGMA synchronous = NORMAL")
                return connection
            except sqlite3.Error as error:
                # SQLite does not wait when two processes turn a new file to WAL at once.
                if error_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    connection.close()
                    raise
                time.sleep(0.01)

    def _open(self, options: str) -> sqlite3.Connection:
        return sqlite3.connect(
            f"{self.path.as_uri()}?{options}",
            uri=True,
            timeout=BUSY_TIMEOUT,
            isolation_level=None,
            check_same_thread=False,
        )

    def _has_tables(self, connection: Connection) -> bool:
        """False for an empty database. Raises unless it is that, or ours in this version."""
        application, version, n_objects = connection.exec_driver_sql(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).one()
        if application == schema.APPLICATION_ID:
            require_version(self.path, version, schema.SCHEMA_VERSION)
            return True
        # SQLite takes a file of one byte for an empty database.
        if application or version or n_objects or 0 < self.path.stat().st_size < _SMALLEST_DATABASE:
            raise self._not_ours()
        return False

    def _not_ours(self) -> FileFormatError:
        return FileFormatError(f"{self.path} is not an alfagent lineage database.")

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        with os_errors(f"{verb} {self.path}"):
            try:
                yield
            except DBAPIError as error:
                raise self._explain(verb, error.orig) from error
            except (sqlite3.Error, UnicodeDecodeError) as error:
                raise self._explain(verb, error) from error

    def _explain(self, verb: str, error: BaseException | None) -> AlfagentError:
        match error_code(error):
            case sqlite3.SQLITE_NOTADB:
                return self._not_ours()
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                advice = "Check for a full disk or quota. The generations stored so far are safe."
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED | sqlite3.SQLITE_PROTOCOL:
                advice = "Close the program that keeps a transaction open on it."
            case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM:
                advice = "Check the path, and the permissions of the file and its folder."
            case sqlite3.SQLITE_CONSTRAINT:
                advice = "Each generation and each genome can be recorded only once."
            case _:
                return FileFormatError(f"{self.path} is damaged: {str(error)[:200]}.")
        return StorageError(f"Cannot {verb} {self.path}: {error}. {advice}")


def error_code(error: BaseException | None) -> int:
    """SQLite's primary result code, or 0 for an error that did not come from SQLite."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def find_run(connection: Connection, name: str) -> Row[Any]:
    """The row of `runs` with this name."""
    names = [str(known) for known in connection.scalars(select(schema.runs.c.name))]
    if name not in names:
        hint = did_you_mean(str(name), names) or " List the runs with: alfagent lineage runs"
        raise InputError(f"There is no run named {name!r}.{hint}")
    return connection.execute(schema.runs.select().where(schema.runs.c.name == name)).one()
