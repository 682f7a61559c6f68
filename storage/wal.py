"""Checkpoints the write-ahead log every second, so that the database file alone stays current.

SQLite's automatic checkpoint runs only within a commit, and only once the log holds 4 MB. A thread
also covers the generation that was committed just before a slow one.
"""

import sqlite3
import threading
from contextlib import closing, suppress
from pathlib import Path

from alfagent.storage.database import Database

INTERVAL = 1.0  # seconds
_READER_WAIT = 0.25  # seconds for which a checkpoint blocks writers while queries finish


class WalCheckpointer:
    """Starts its thread when it is created. `close` runs a last checkpoint and ends the thread."""

    def __init__(self, database: Database) -> None:
        self._connection = database.connect("mode=rw", timeout=_READER_WAIT)
        self._pending = False  # the log holds commits that the database file lacks
        self._copied = -1  # frames of the log that the last checkpoint left in the database file
        self._stalled = False  # one long read transaction has held back two checkpoints in a row
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="alfagent-wal", daemon=True)
        self._thread.start()

    def note_commit(self) -> None:
        self._pending = True

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _run(self) -> None:
        with closing(self._connection):
            last = False
            while not last:
                last = self._closing.wait(INTERVAL)
                if self._pending:
                    self._pending = False  # first, so that a concurrent commit is not missed
                    if not self._checkpoint():
                        self._pending = True

    def _checkpoint(self) -> bool:
        """Copy the log into the database file. Returns whether all of it was copied."""
        # A checkpoint that a reader cuts short leaves the file unusable without its log, so wait
        # for readers. Waiting for a stalled one every second would only slow the trainers down.
        pragma = f"PRAGMA wal_checkpoint({'PASSIVE' if self._stalled else 'RESTART'})"
        with suppress(sqlite3.Error):  # such as a full disk, which the next commit reports
            _, frames, copied = self._connection.execute(pragma).fetchone()
            self._stalled = self._copied == copied < frames
            self._copied = copied
            return bool(copied == frames >= 0)  # both are -1 if another checkpoint is running
        return False


def merge_write_ahead_log(db: str) -> None:
    """SQLite's last connection does this, but of workers that close at once none is the last."""
    path = Path(db).expanduser().resolve()
    if Path(f"{path}-wal").exists():
        with (
            suppress(sqlite3.Error),  # another program is using it, and will do so
            closing(sqlite3.connect(path, timeout=0)) as connection,
        ):
            connection.execute("PRAGMA wal_checkpoint")
