import contextlib
import os
import signal
import time
from pathlib import Path

import pytest
from toy_envs import run_python, wait_until

from alfagent.runtime.interrupts import cooperative_interrupts
from alfagent.runtime.workers import WorkerDiedError, Workers


def workers_that_mark_their_exit(count):
    folder = Path.cwd()
    return contextlib.closing(
        Workers(count, lambda task: task(), lambda: (folder / f"{os.getpid()}.exited").touch())
    )


def start_and_wait(workers, task):
    started = Path("started").absolute()
    future = workers.submit(lambda: (started.touch(), task()))
    wait_until(lambda: workers.poll() or started.exists())
    return future


def test_a_dying_worker_fails_its_own_task_only():
    with workers_that_mark_their_exit(2) as workers:
        dying = workers.submit(lambda: os.kill(os.getpid(), signal.SIGKILL))
        others = [workers.submit(lambda: os.getpid()) for _ in range(4)]
        assert len(list(workers.as_completed())) == 5
    with pytest.raises(WorkerDiedError, match="signal 9"):
        dying.result()
    assert all(Path(f"{future.result()}.exited").exists() for future in others)


def test_workers_ignore_signals_but_their_subprocesses_do_not():
    def task():
        import subprocess

        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGTERM)
        with subprocess.Popen(["sleep", "60"]) as child:
            child.terminate()
        return child.returncode

    with workers_that_mark_their_exit(1) as workers:
        workers.submit(task)
        assert [future.result() for future in workers.as_completed()] == [-signal.SIGTERM]


def test_closing_interrupts_the_running_task_and_cancels_the_queued_one():
    def block():
        with cooperative_interrupts():
            time.sleep(1000)

    with workers_that_mark_their_exit(1) as workers:
        running, queued = start_and_wait(workers, block), workers.submit(block)
    assert isinstance(running.exception(), KeyboardInterrupt)
    assert queued.cancelled()
    assert list(Path().glob("*.exited"))


def test_a_stuck_worker_is_killed_after_the_grace_period(monkeypatch):
    monkeypatch.setattr("alfagent.runtime.workers.STOP_SECONDS", 0.1)
    with workers_that_mark_their_exit(1) as workers:
        stuck = start_and_wait(workers, lambda: time.sleep(1000))
    assert isinstance(stuck.exception(), WorkerDiedError)


FORKED = """
import multiprocessing
from alfagent.runtime.workers import Workers

def leave_open():
    global workers
    workers = Workers(1, abs, lambda: print("finalized"))
    workers.submit(0)
    list(workers.as_completed())

multiprocessing.get_context("fork").Process(target=leave_open).start()
"""


def test_a_forked_process_that_leaves_its_workers_open_still_exits():
    assert run_python("-c", FORKED) == "finalized\n"
