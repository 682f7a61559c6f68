"""Write transactions on a lineage database, which several processes may share."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from sqlalchemy import Connection, QueuePool, create_engine
from sqlalchemy.exc import DBAPIError

from alfagent.runtime.files import make_parents
from alfagent.storage import schema
from alfagent.storage.database import SCHEMA_VERSION, Database, retry_while_busy
from alfagent.storage.wal import WalCheckpointer


class Writer:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._engine = create_engine("sqlite://", creator=self._connect, poolclass=QueuePool)
        self._checkpointer: WalCheckpointer | None = None

    def create(self) -> None:
        """Create the file and its tables unless they exist. Another program's file is refused."""
        database = self.database
        with database.explained("write"):
            if database.path.is_file():
                database.read_unchecked(database.has_tables)
            else:
                make_parents(database.path)
                # Not `touch`: closing a file drops every lock that this process holds on it.
                database.connect("mode=rwc").close()
        with self.transaction() as connection:
            if not database.has_tables(_driver(connection)):
                schema.create(connection)

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Hold the write lock, and commit if the block succeeds. The wait can be interrupted."""
        with self.database.explained("write"):
            try:
                with self._engine.begin() as connection:
                    # A deferred transaction would fail, not wait, on meeting another writer.
                    retry_while_busy(lambda: _driver(connection).execute("BEGIN IMMEDIATE"))
                    self._checkpointer = self._checkpointer or WalCheckpointer(self.database)
                    _migrate(_driver(connection))
                    yield connection
            except DBAPIError as error:
                raise error.orig or error from None
            finally:
                if self._checkpointer is not None:
                    self._checkpointer.note_commit()

    def close(self) -> None:
        """Checkpoint the log and release the file. The next transaction opens it again."""
        checkpointer, self._checkpointer = self._checkpointer, None
        try:
            if checkpointer is not None:
                checkpointer.close()
        finally:
            self._engine.dispose()

    def _connect(self) -> sqlite3.Connection:
        connection = self.database.connect("mode=rw")
        try:
            retry_while_busy(lambda: connection.execute("PRAGMA journal_mode = WAL").fetchall())
            retry_while_busy(lambda: connection.execute("PRAGMA synchronous = NORMAL"))
            connection.execute("PRAGMA wal_autocheckpoint = 0")  # left to `WalCheckpointer`
        except BaseException:
            connection.close()
            raise
        return connection


def _migrate(connection: sqlite3.Connection) -> None:
    """Every row of version 1 is valid in version 2, so only the number changes."""
    if connection.execute("PRAGMA user_version").fetchall() == [(1,)]:
        connection.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")


def _driver(connection: Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, connection.connection.driver_connection)
