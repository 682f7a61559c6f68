"""A lineage database as a file: how it is recognised and read, and what its errors mean.

Reading uses sqlite3 alone, because importing SQLAlchemy takes longer than most queries.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from alfagent.errors import AlfagentError, FileFormatError, InputError, StorageError, did_you_mean
from alfagent.storage.files import PathLike, os_errors, require_version

APPLICATION_ID = int.from_bytes(b"ALFA")
SCHEMA_VERSION = 1
# A genome's id is its run's id times this, plus its number within the run. So a writer needs no
# look-up, and a run's rows lie side by side in every table that is keyed by genome.
IDS_PER_RUN = 10**9

BUSY_TIMEOUT = 60.0  # seconds that a connection waits for its turn
_SMALLEST_DATABASE = 512  # bytes

type Query[T] = Callable[[sqlite3.Connection], T]


class Database:
    """One SQLite file in WAL mode, in which readers and writers do not wait for each other."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser().resolve()

    def read[T](self, query: Query[T]) -> T:
        """The result of `query` on one consistent state of the file. It may be called again."""

        def checked(connection: sqlite3.Connection) -> T:
            if not self.has_tables(connection):
                raise FileFormatError(f"{self.path} is empty: no run has been recorded in it.")
            return query(connection)

        return self.read_unchecked(checked)

    def read_unchecked[T](self, query: Query[T]) -> T:
        """Like `read`, for a file that may be empty or someone else's."""
        with self.explained("read"):
            if not self.path.is_file():
                raise StorageError(f"There is no lineage database at {self.path}.{self._hint()}")
            # Even a read-only connection would create -wal and -shm files and leave them behind.
            # So a file at rest is read without them, and again if a writer came in the meantime.
            while True:
                at_rest = self._resting_state()
                try:
                    options = "mode=ro&immutable=1" if at_rest else "mode=ro"
                    with closing(self.connect(options)) as connection:
                        connection.row_factory = sqlite3.Row
                        connection.execute("BEGIN")
                        result = query(connection)
                except Exception:
                    if self._resting_state() == at_rest:
                        raise
                else:
                    if at_rest is None or self._resting_state() == at_rest:
                        return result

    def connect(self, options: str) -> sqlite3.Connection:
        return sqlite3.connect(
            f"{self.path.as_uri()}?{options}",
            uri=True,
            timeout=BUSY_TIMEOUT,
            isolation_level=None,
            check_same_thread=False,
        )

    def has_tables(self, connection: sqlite3.Connection) -> bool:
        """False for an empty database. Raises unless it is that, or ours in this version."""
        application, version, n_objects = connection.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application == APPLICATION_ID:
            require_version(self.path, version, SCHEMA_VERSION)
            return True
        # SQLite takes a file of one byte for an empty database.
        if application or version or n_objects or 0 < self.path.stat().st_size < _SMALLEST_DATABASE:
            raise self._not_ours()
        return False

    def _resting_state(self) -> tuple[int, int] | None:
        """The file's size and time of change, or None while it has a log."""
        if Path(f"{self.path}-wal").exists():
            return None
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns

    def _hint(self) -> str:
        if self.path.is_dir():
            return " That is a folder: name a file in it."
        return did_you_mean(self.path.name, (other.name for other in self.path.parent.glob("*.db")))

    def _not_ours(self) -> FileFormatError:
        return FileFormatError(f"{self.path} is not an alfagent lineage database.")

    @contextmanager
    def explained(self, verb: str) -> Iterator[None]:
        with os_errors(f"{verb} {self.path}"):
            try:
                yield
            except (sqlite3.Error, UnicodeDecodeError) as error:
                raise self._explain(verb, error) from error

    def _explain(self, verb: str, error: Exception) -> AlfagentError:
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


def error_code(error: Exception) -> int:
    """SQLite's primary result code, or 0 for an error that did not come from SQLite."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def find_run(connection: sqlite3.Connection, name: str) -> sqlite3.Row:
    """The row of `runs` with this name."""
    ids = {str(known): run_id for known, run_id in connection.execute("SELECT name, id FROM runs")}
    found = connection.execute("SELECT * FROM runs WHERE id = ?", (ids.get(name),))
    run: sqlite3.Row | None = found.fetchone()
    if run is None:
        hint = did_you_mean(str(name), ids) or " List the runs with: alfagent lineage runs"
        raise InputError(f"There is no run named {name!r}.{hint}")
    return run
