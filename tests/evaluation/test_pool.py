import json
import multiprocessing
import os
import signal
import threading
import time
import traceback
from pathlib import Path
from types import SimpleNamespace

import joblib
import psutil
import pytest
from joblib.parallel import LokyBackend
from toy_envs import STAGE, NoisyEcho, has_ended, history, learner, start_python, wait_until
from tracked_envs import Tracked, built, dying_once, in_workers, is_playing, left_open

from alfagent.errors import EpisodeError
from alfagent.evaluation.pool import count_jobs

LONG_EPISODES = {"max_episode_steps": 1_000_000}


def test_two_jobs_give_the_same_run_though_a_worker_is_killed(tmp_path):
    fuse = tmp_path / "fuse"
    with learner(dying_once(fuse), storage="workers.db", n_jobs=2) as model:
        model.learn(1)
        fuse.touch()
        model.learn(2)
    assert not fuse.exists()
    assert history(model) == history(learner(storage="alone.db").learn(3))
    assert len(left_open()) == 1, "only the worker that was killed cannot close its environment"


def test_mario_is_the_same_in_one_process_on_threads_and_on_workers():
    runs = []
    for n_jobs, backend in [(1, "loky"), (2, "loky"), (2, "multiprocessing")]:
        with (
            joblib.parallel_config(backend),
            learner(STAGE, n_jobs=n_jobs, storage=f"{len(runs)}.db") as model,
        ):
            runs.append(history(model.learn(3)))
    assert runs[0] == runs[1] == runs[2]


def test_workers_take_over_in_the_middle_of_a_batch_and_do_not_change_the_run(monkeypatch):
    monkeypatch.setattr("alfagent.evaluation.pool.SECONDS_BEFORE_WORKERS", 0.5)
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    home, joined, played_alone = os.getpid(), Path("joined").absolute(), []

    def on_reset():
        if os.getpid() != home:
            joined.touch()
        elif not joined.exists():
            time.sleep(0.1)  # so that the batch outlasts the workers' start-up
            played_alone.append(True)

    large = {"settings": {"population_size": 300}}
    with learner(Tracked.here(on_reset), n_jobs=-1, storage="workers.db", **large) as model:
        model.learn(1)
    assert len(played_alone) < 300
    assert history(model) == history(learner(storage="alone.db", **large).learn(1))
    assert not left_open()


def test_a_cpu_quota_limits_threads_and_workers(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    before = set(threading.enumerate())
    with learner(STAGE, n_jobs=-1) as model:
        model.learn(1)
        assert not [each for each in set(threading.enumerate()) - before if not each.daemon]
    assert [count_jobs(n_jobs) for n_jobs in (-1, -2, 3)] == [1, 1, 3]


@pytest.mark.parametrize(
    ("make_error", "kind"),
    [
        (lambda: ZeroDivisionError(), ZeroDivisionError),
        (lambda: json.JSONDecodeError("pickling drops my notes", "", 0), EpisodeError),
    ],
    ids=["picklable", "unpicklable"],
)
def test_an_error_keeps_its_traceback_and_notes_and_environments_are_closed(make_error, kind):
    def break_down():
        error = make_error()
        error.add_note("on level 7")
        raise error

    with learner(in_workers(break_down), n_jobs=2) as model, pytest.raises(kind) as caught:
        model.learn(1)
    assert "in break_down" in "".join(traceback.format_exception(caught.value))
    assert "on level 7" in caught.value.__notes__
    assert not left_open()


def test_workers_that_keep_dying_are_given_up_on(monkeypatch):
    monkeypatch.setattr("alfagent.evaluation.pool.ATTEMPTS", 1)
    with pytest.raises(EpisodeError, match=r"worker died \(exit status 3\)"):
        learner(in_workers(lambda: os._exit(3)), n_jobs=2).learn(1)


def test_a_time_limit_stops_the_workers_episodes():
    with learner(Tracked.here(), n_jobs=2, settings=LONG_EPISODES) as model:
        model.learn(1)
        workers = [psutil.Process(pid) for pid in built() if pid != os.getpid()]
        endless = SimpleNamespace(on_rollout_start=Path("endless").touch, on_step=bool)
        assert model.learn(1, endless, seconds=1).generation == 1
        assert len(workers) == 2
        assert all(map(has_ended, workers))
    assert not left_open()


def train_and_count():
    with learner(Tracked.here(), n_jobs=2) as model:
        model.learn(3)
    return os.getpid(), built(), left_open()


def under_threading():
    with joblib.parallel_config(backend="threading"):
        return train_and_count()


def in_a_joblib_thread():
    return joblib.Parallel(2, prefer="threads")([joblib.delayed(train_and_count)()])[0]


def as_a_daemon():
    process = multiprocessing.current_process()
    process.daemon = True
    try:
        return train_and_count()
    finally:
        process.daemon = False


@pytest.mark.parametrize("run", [under_threading, in_a_joblib_thread, as_a_daemon])
def test_episodes_stay_in_this_process_where_workers_are_unsuitable(run):
    pid, builders, still_open = run()
    assert (set(builders), still_open) == ({pid}, [])
    assert len(builders) == 1


class ThirdPartyBackend(LokyBackend):
    pass


def test_another_backend_gives_the_same_run_and_closes_its_environments():
    with (
        joblib.parallel_config(ThirdPartyBackend(idle_worker_timeout=3)),
        learner(Tracked.here(), n_jobs=2, storage="workers.db") as model,
    ):
        model.learn(2)
    assert history(model) == history(learner(NoisyEcho, storage="alone.db").learn(2))
    assert set(built()) > {os.getpid()}
    assert not left_open()


SCRIPT = """
import os, pathlib, sys
from toy_envs import learner
from tracked_envs import Tracked

class DefinedInMain(Tracked):
    pass

model = learner(DefinedInMain.here(), n_jobs=2, settings={"max_episode_steps": 10**6}).learn(1)
if sys.argv[1] == "kill":
    pathlib.Path("endless").touch()
    model.learn(1)
"""


@pytest.mark.parametrize("ending", ["exit", "kill"])
def test_workers_close_their_environments_when_the_parent_ends_without_closing(ending):
    with start_python("-c", SCRIPT, ending) as process:
        if ending == "kill":
            wait_until(lambda: is_playing() or process.poll() is not None)
            process.kill()
        _, errors = process.communicate()  # the workers hold the pipes until they end
    assert len(set(built())) == 3
    assert (set(left_open()) - {process.pid}, errors) == (set(), "")


def test_ctrl_c_while_workers_start_is_handled_by_the_parent_alone():
    script = "from toy_envs import learner\nlearner(n_jobs=2).learn(10**9)"
    with start_python("-c", script) as process:
        # Two workers and two resource trackers, long before the workers have imported anything.
        wait_until(lambda: len(psutil.Process(process.pid).children()) >= 4)
        os.killpg(process.pid, signal.SIGINT)
        _, errors = process.communicate()
    assert errors.count("KeyboardInterrupt") == 1, errors
