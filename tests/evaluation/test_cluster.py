import os
from pathlib import Path

import joblib
import pytest
from click.testing import CliRunner
from toy_envs import history, learner, wait_until
from tracked_envs import Tracked, built, dying_once, in_workers, left_open

from alfagent.cli import cli

distributed = pytest.importorskip("distributed")

LOCAL = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
}


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(n_workers=2, threads_per_worker=2, **LOCAL) as cluster:
        yield cluster


@pytest.fixture
def backend(cluster):
    with distributed.Client(cluster), joblib.parallel_config(backend="dask"):
        yield


def test_an_error_keeps_its_notes_and_environments_are_closed(backend):
    def break_down():
        error = ZeroDivisionError()
        error.add_note("on level 7")
        raise error

    with learner(in_workers(break_down), n_jobs=-1) as model:
        with pytest.raises(ZeroDivisionError, match="on level 7"):
            model.learn(1)
        assert set(left_open()) == {os.getpid()}


def test_a_time_limit_stops_the_episodes(backend):
    with learner(Tracked.here(), n_jobs=-1, settings={"max_episode_steps": 10**6}) as model:
        model.learn(1)
        Path("endless").touch()
        assert model.learn(1, seconds=0.3).generation == 1
    assert set(built()) > {os.getpid()}
    assert not left_open()


def test_the_command_plays_on_the_cluster(cluster):
    Path("small.toml").write_text("population_size = 12")
    before = cluster.scheduler.n_tasks
    train = "train Pendulum-v1 --generations 1 --config small.toml --scheduler"
    result = CliRunner().invoke(cli, [*train.split(), cluster.scheduler_address])
    assert result.exit_code == 0, result.output
    assert cluster.scheduler.n_tasks > before


def test_a_cluster_gives_the_same_run_though_a_worker_is_killed(backend, tmp_path):
    fuse = tmp_path / "fuse"
    with learner(dying_once(fuse), storage="cluster.db", n_jobs=-1) as model:
        model.learn(1)
        fuse.touch()
        model.learn(2)
    assert not fuse.exists()
    with joblib.parallel_config(backend="loky"):
        assert history(model) == history(learner(storage="alone.db").learn(3))
    assert len(left_open()) == 1, "only the worker that was killed cannot close its environment"


def test_workers_close_the_environments_of_a_learner_that_is_gone(monkeypatch):
    monkeypatch.setattr("alfagent.evaluation.cluster.IDLE_SECONDS", 0.2)
    options = LOCAL | {"n_workers": 1, "processes": False, "protocol": "tcp://"}
    with distributed.Client(**options), joblib.parallel_config(backend="dask"):
        learner(Tracked.here(), n_jobs=-1).learn(1)
        wait_until(lambda: len(left_open()) == 1)


def test_a_cluster_without_workers_gets_one_line(monkeypatch):
    monkeypatch.setattr("alfagent.evaluation.cluster.CONNECT_SECONDS", 2)
    with distributed.LocalCluster(n_workers=0, **LOCAL) as empty:
        arguments = ["train", "Pendulum-v1", "--scheduler", empty.scheduler_address]
        result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
    (error,) = result.stderr.splitlines()
    assert "has no workers" in error
