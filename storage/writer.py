"""Write transactions on a lineage database, which several processes may share."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from sqlalchemy import Connection, QueuePool, create_engine
from sqlalchemy.exc import DBAPIError

from alfagent.storage import schema
from alfagent.storage.database import BUSY_TIMEOUT, Database, error_code
from alfagent.storage.files import make_parents


class Writer:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._engine = create_engine("sqlite://", creator=self._connect, poolclass=QueuePool)

    def create(self) -> None:
        """Make the file and its tables unless they exist. Anyone else's file is left untouched."""
        database = self.database
        with database.explained("write"):
            if database.path.is_file():
                database.read_unchecked(database.has_tables)
            else:
                make_parents(database.path)
                # Not `touch`: closing a file drops every lock that this process holds on it.
                database.connect("mode=rwc").close()
        with self.transaction() as connection:
            driver = cast(sqlite3.Connection, connection.connection.driver_connection)
            if not database.has_tables(driver):
                schema.create(connection)

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self.database.explained("write"):
            try:
                with self._engine.begin() as connection:
                    # One that began as a reader would fail, not wait, on meeting another writer.
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                    yield connection
            except DBAPIError as error:
                raise error.orig or error from None

    def close(self) -> None:
        """The last to close folds the log into the file. The next transaction reopens it."""
        self._engine.dispose()

    def _connect(self) -> sqlite3.Connection:
        deadline = time.monotonic() + BUSY_TIMEOUT
        connection = self.database.connect("mode=rw")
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
