"""What survives a kill in the database file alone, and interrupts while the file is locked."""

import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from alfagent.errors import AlfagentError, StorageError
from alfagent.runtime.interrupts import interrupts_deferred
from alfagent.storage import LineageDB, Recorder, database, wal
from tests.storage.synthetic import SyntheticRun, make_settings

PATIENCE = 30  # seconds until a test gives up; less than the wait for a lock
TRAINER = """
import sys
from alfagent.storage import Recorder
from tests.storage.synthetic import SyntheticRun, make_settings

run, recorder = SyntheticRun(), Recorder.start(sys.argv[1], make_settings(), name="run")
for line in sys.stdin:
    for _ in range(int(line)):
        recorder.record(*run.step())
    print(run.number, flush=True)
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "lineage.db"


@pytest.fixture
def trainer(path):
    """A process that records generations on request, and is idle as in a slow one otherwise."""
    command, root = [sys.executable, "-c", TRAINER, path], Path(__file__).parents[2]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=root, text=True, **pipes) as process:
        yield process
        process.kill()


def record(trainer, n_generations):
    print(n_generations, file=trainer.stdin, flush=True)
    return int(trainer.stdout.readline())


def generations_in_a_copy(path):
    """Without the log. None if the copy is unsound."""
    copy = path.with_name("copy.db")
    # In another process, since closing the file here would drop this one's SQLite locks.
    subprocess.run(["cp", path, copy], check=True)
    with suppress(AlfagentError):
        if LineageDB(copy).sql("PRAGMA integrity_check") == [{"integrity_check": "ok"}]:
            return LineageDB(copy).runs()[0].generations
    return None


def wait_for_checkpoint(path, generation):
    deadline = time.monotonic() + PATIENCE
    while generations_in_a_copy(path) != generation:
        assert time.monotonic() < deadline
        time.sleep(0.1)


@contextmanager
def other_program(path, *statements):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        for statement in statements:
            connection.execute(statement).fetchall()
        yield connection


def test_the_file_alone_catches_up_during_a_slow_generation_and_survives_a_kill(trainer, path):
    wait_for_checkpoint(path, record(trainer, 3))
    wait_for_checkpoint(path, record(trainer, 1))
    trainer.kill()
    trainer.wait()
    assert generations_in_a_copy(path) == 4
    assert Recorder.resume(path.with_name("copy.db"), "run")[2].state["generation"] == 4


def test_a_long_read_stops_no_trainer_and_the_file_catches_up_after_it(trainer, path):
    record(trainer, 1)
    with other_program(path, "BEGIN", "SELECT * FROM generations") as reader:
        record(trainer, 2)
        time.sleep(2.5 * wal.INTERVAL)  # so that checkpoints are held back
        last = record(trainer, 2)
        time.sleep(1.5 * wal.INTERVAL)
        reader.execute("COMMIT")
        wait_for_checkpoint(path, last)


def test_the_file_keeps_up_and_the_log_is_reused_under_constant_queries(path, monkeypatch):
    monkeypatch.setattr(wal, "INTERVAL", 0.02)
    run, done = SyntheticRun(), threading.Event()

    def query():
        while not done.is_set():
            LineageDB(path).generations("run")

    with closing(Recorder.start(path, make_settings(), name="run")) as recorder:
        (reader := threading.Thread(target=query)).start()
        try:
            while run.number < 300:
                recorder.record(*run.step())
                time.sleep(0.002)
            wait_for_checkpoint(path, run.number)
            # Each generation adds at least ten pages to a log that never restarts.
            assert Path(f"{path}-wal").stat().st_size < 300 * 10 * 4096 / 2
        finally:
            done.set()
            reader.join()


def test_closing_checkpoints_although_another_program_has_the_file_open(path, monkeypatch):
    monkeypatch.setattr(wal, "INTERVAL", 3600)
    recorder = Recorder.start(path, make_settings(), name="run")
    with other_program(path, "SELECT * FROM runs") as editor:
        recorder.record(*SyntheticRun().step())
        editor.execute("BEGIN IMMEDIATE")
        recorder.close()
        assert generations_in_a_copy(path) == 1


@pytest.mark.parametrize("starting", [False, True])
@pytest.mark.parametrize("locking_mode", ["NORMAL", "EXCLUSIVE"])
def test_ctrl_c_ends_the_wait_for_a_lock(path, locking_mode, starting):
    recorder, step = Recorder.start(path, make_settings(), name="run"), SyntheticRun().step()
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # ignored in background jobs
    try:
        with (
            other_program(path, f"PRAGMA locking_mode = {locking_mode}", "BEGIN IMMEDIATE"),
            interrupts_deferred(),
        ):
            signal.raise_signal(signal.SIGINT)
            with pytest.raises(KeyboardInterrupt):
                Recorder.start(path, make_settings()) if starting else recorder.record(*step)
            recorder.close()
    finally:
        signal.signal(signal.SIGINT, before)
    with closing(recorder):
        recorder.record(*step)
    assert [run.generations for run in LineageDB(path).runs()] == [1]


def test_a_lock_that_is_never_released_is_explained(path, monkeypatch):
    monkeypatch.setattr(database, "BUSY_TIMEOUT", 0.2)
    with (
        closing(Recorder.start(path, make_settings(), name="run")) as recorder,
        other_program(path, "BEGIN IMMEDIATE"),
        pytest.raises(StorageError, match="keeps a transaction open"),
    ):
        recorder.record(*SyntheticRun().step())
