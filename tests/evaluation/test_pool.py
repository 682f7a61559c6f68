import functools
import os
import signal
import traceback
from pathlib import Path

import joblib
import psutil
import pytest
from click.testing import CliRunner
from toy_envs import STAGE, NoisyEcho, has_ended, history, learner, start_python, wait_until

from alfagent.cli import cli
from alfagent.errors import EpisodeError


def in_workers(action):
    """A factory of environments that call `action` on each reset outside this process."""
    home = os.getpid()

    class Remote(NoisyEcho):
        def reset(self, **arguments):
            if os.getpid() != home:
                action()
            return super().reset(**arguments)

    return Remote


def dying_once(fuse):
    """The first worker to find the file takes it away, and is killed."""

    def die():
        try:
            fuse.unlink()
        except FileNotFoundError:
            return
        os.kill(os.getpid(), signal.SIGKILL)

    return in_workers(die)


def run_with_a_killed_worker(tmp_path, **options):
    fuse = tmp_path / "fuse"
    with learner(dying_once(fuse), storage="workers.db", **options) as model:
        model.learn(1)
        fuse.touch()
        model.learn(2)
    assert not fuse.exists()
    return history(model)


def test_two_jobs_give_the_same_run_though_one_is_killed(tmp_path):
    alone = learner(storage="alone.db").learn(3)
    assert run_with_a_killed_worker(tmp_path, n_jobs=2) == history(alone)


def test_mario_is_the_same_in_one_process_on_threads_and_on_workers():
    runs = []
    for n_jobs in (1, -1, 2):
        with learner(STAGE, n_jobs=n_jobs, storage=f"jobs{n_jobs}.db") as model:
            runs.append(history(model.learn(3)))
    assert runs[0] == runs[1] == runs[2]


def test_dask_gives_the_same_run_though_a_worker_is_killed(tmp_path):
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client:
        with joblib.parallel_config(backend="dask"):
            on_cluster = run_with_a_killed_worker(tmp_path, n_jobs=-1)
        assert on_cluster == history(learner(storage="alone.db").learn(3))

        def count_tasks():
            return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)

        client.wait_for_workers(2)  # with one, joblib would play in this process
        before = count_tasks()
        Path("small.toml").write_text("population_size = 12")
        train = "train Pendulum-v1 --generations 1 --config small.toml --scheduler"
        result = CliRunner().invoke(cli, [*train.split(), cluster.scheduler_address])
        assert result.exit_code == 0, result.output
        assert count_tasks() > before


def test_an_error_arrives_with_its_traceback():
    def break_down():
        raise ZeroDivisionError

    with learner(in_workers(break_down), n_jobs=2) as model, pytest.raises(ZeroDivisionError) as e:
        model.learn(1)
    assert "in break_down" in "".join(traceback.format_exception(e.value))


def test_workers_that_keep_dying_are_given_up_on(monkeypatch):
    monkeypatch.setattr("alfagent.evaluation.pool.ATTEMPTS", 1)
    with pytest.raises(EpisodeError, match="worker died"):
        learner(in_workers(functools.partial(os._exit, 1)), n_jobs=2).learn(1)


def test_closing_ends_the_workers(tmp_path):
    with learner(in_workers(lambda: (tmp_path / f"{os.getpid()}").touch()), n_jobs=2) as model:
        model.learn(1)
        workers = [psutil.Process(int(file.name)) for file in tmp_path.iterdir()]
    assert workers
    assert all(map(has_ended, workers))


SCRIPT = """
from toy_envs import NoisyEcho, learner

class DefinedInMain(NoisyEcho):
    pass

model = learner(lambda: DefinedInMain(), n_jobs=2).learn(1)
print("learning", flush=True)
model.learn(10**9)
"""


@pytest.mark.parametrize(("send", "number"), [(os.killpg, "SIGINT"), (os.kill, "SIGTERM")])
def test_no_worker_outlives_its_parent(send, number):
    with start_python("-c", SCRIPT) as process:
        assert process.stdout.readline() == "learning\n"
        children = psutil.Process(process.pid).children(recursive=True)
        send(process.pid, signal.Signals[number])
        wait_until(lambda: all(map(has_ended, children)))
    assert len(children) >= 2


def test_ctrl_c_while_workers_start_is_heard_by_the_parent_alone():
    script = "from toy_envs import learner\nlearner(n_jobs=2).learn(10**9)"
    with start_python("-c", script) as process:
        # Two workers and two resource trackers, long before the workers have imported anything.
        wait_until(lambda: len(psutil.Process(process.pid).children()) >= 4)
        os.killpg(process.pid, signal.SIGINT)
        _, errors = process.communicate()
    assert errors.count("KeyboardInterrupt") == 1, errors
