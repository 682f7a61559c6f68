"""Opens and reads a lineage database, and translates SQLite's errors.

Reading uses sqlite3 alone, because importing SQLAlchemy takes longer than most queries.
"""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from alfagent.errors import AlfagentError, FileFormatError, InputError, StorageError, did_you_mean
from alfagent.runtime.files import PathLike, os_errors
from alfagent.runtime.interrupts import check_interrupt
from alfagent.storage.files import require_version

APPLICATION_ID = int.from_bytes(b"ALFA")
SCHEMA_VERSION = 2  # adds compressed rows of `networks` to version 1
# A genome's id is its run's id times this, plus its number within the run. So a writer needs no
# look-up, and a run's rows are contiguous in every table that is keyed by genome.
IDS_PER_RUN = 10**9

BUSY_TIMEOUT = 60.0  # seconds to wait for a lock in all
_BUSY_SLICE = 0.1  # seconds to wait inside SQLite, where no signal handler can run
_SMALLEST_DATABASE = 512  # bytes

type Query[T] = Callable[[sqlite3.Connection], T]


class Database:
    """One SQLite file in WAL mode, in which readers and writers do not wait for each other."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser().resolve()

    def read[T](self, query: Query[T]) -> T:
        """Run `query` on one consistent snapshot. It may be called more than once."""

        def checked(connection: sqlite3.Connection) -> T:
            if not self.has_tables(connection):
                raise FileFormatError(f"{self.path} is empty: no run has been recorded in it.")
            return query(connection)

        return self.read_unchecked(checked)

    def read_unchecked[T](self, query: Query[T]) -> T:
        """Like `read`, for a file that may be empty or another program's."""
        with self.explained("read"):
            if not self.path.is_file():
                raise StorageError(f"There is no lineage database at {self.path}.{self._hint()}")
            # Even a read-only connection would create -wal and -shm files and leave them behind.
            # So an idle file is read as immutable, and read again if a writer came meanwhile.
            while True:
                idle = self._idle_state()
                try:
                    options = "mode=ro&immutable=1" if idle else "mode=ro"
                    result = retry_while_busy(partial(self._run_query, query, options))
                except Exception:
                    if self._idle_state() == idle:
                        raise
                else:
                    if idle is None or self._idle_state() == idle:
                        return result

    def connect(self, options: str, timeout: float = _BUSY_SLICE) -> sqlite3.Connection:
        return sqlite3.connect(
            f"{self.path.as_uri()}?{options}",
            uri=True,
            timeout=timeout,
            isolation_level=None,
            check_same_thread=False,
        )

    def has_tables(self, connection: sqlite3.Connection) -> bool:
        """True for a lineage database and False for an empty one. Raises for any other file."""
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

    def _run_query[T](self, query: Query[T], options: str) -> T:
        with closing(self.connect(options)) as connection:
            connection.row_factory = sqlite3.Row
            connection.execute("BEGIN")
            return query(connection)

    def _idle_state(self) -> tuple[int, int] | None:
        """The file's size and modification time, or None while it has a write-ahead log."""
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
        """Re-raise SQLite's and the system's errors with their cause and a remedy."""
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


def retry_while_busy[T](action: Callable[[], T]) -> T:
    """Repeat `action` while the database is locked, and check for interrupts between attempts."""
    deadline = time.monotonic() + BUSY_TIMEOUT
    while True:
        try:
            return action()
        except sqlite3.Error as error:
            if error_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        check_interrupt()
        time.sleep(0.01)  # SQLite does not wait at all when two processes enable WAL at once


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
