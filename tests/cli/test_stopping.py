"""Commands that end early: by a signal, a time limit or a failure."""

import os
import signal
from pathlib import Path

import pytest
from click.testing import CliRunner
from toy_envs import STAGE, learner, start_python, wait_until
from tracked_envs import built, is_playing, left_open

from alfagent import ALF, AlfagentError
from alfagent.cli import cli
from alfagent.storage import LineageDB

TRACKED = "tracked_envs:Tracked-v0"


@pytest.fixture(autouse=True)
def small_config(in_scratch_folder):
    Path("small.toml").write_text("population_size = 12\n")


def train(*arguments):
    arguments = ["train", "--config", "small.toml", *arguments]
    return CliRunner().invoke(cli, arguments, catch_exceptions=False)


def runs_with_a_generation():
    try:
        return sum(run.generations > 0 for run in LineageDB("alfagent.db").runs())
    except AlfagentError, TypeError:
        return 0


def interrupt(arguments, when, send=os.killpg, number=signal.SIGINT):
    """Run a command, signal it again and again from a moment on, and return its output."""
    with start_python("-m", "alfagent", *arguments) as process:
        wait_until(lambda: when() or process.poll() is not None)
        wait_until(lambda: process.poll() is not None or send(process.pid, number))
        output, errors = process.communicate()  # a process that is left would hold the pipes
    assert (process.returncode, "Traceback" in errors) == (130, False), errors
    return output


def agents():
    return [ALF.load(file).generation for file in sorted(Path().glob("*.zip"))]


@pytest.mark.parametrize(
    ("env_ids", "jobs", "send", "number"),
    [
        (["SuperMarioBros-8-4-v0"], "-1", os.kill, signal.SIGINT),
        ([TRACKED], "2", os.killpg, signal.SIGTERM),
        ([TRACKED, "Pendulum-v1", "Acrobot-v1"], "2", os.killpg, signal.SIGTERM),
    ],
)
def test_signals_save_every_agent_and_leave_nothing_else(env_ids, jobs, send, number):
    count, options = min(len(env_ids), 2), ["--config", "small.toml", "--jobs", jobs]
    output = interrupt(
        ["train", *env_ids, *options], lambda: runs_with_a_generation() == count, send, number
    )
    assert output.count("interrupted") == count
    assert output.count("not started") == len(env_ids) - count
    assert [generation > 0 for generation in agents()] == [True] * count
    others = {file.name for file in Path().iterdir() if file.suffix != ".zip"}
    assert others - {"envs"} == {"alfagent.db", "small.toml"}
    assert not left_open()


def test_another_command_ends_without_a_traceback():
    learner().save("agent")
    Path("endless").touch()
    interrupt(["evaluate", "agent", "--env", TRACKED], is_playing)
    assert not left_open()


def test_an_interrupt_during_the_final_scoring_still_reports_the_agent(monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(ALF, "borrow_env", interrupted)
    result = train(STAGE, "--generations", "1")
    assert (result.exit_code, agents()) == (130, [1])
    assert f"Agent: {STAGE}.zip" in result.stdout


def test_minutes_hold_within_a_generation():
    Path("small.toml").write_text("population_size = 500\n")
    result = train("CliffWalking-v1", "--minutes", "0.005", "--jobs", "1")
    assert (result.exit_code, agents()) == (0, [])
    assert "before the first generation finished" in result.stdout


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_failing_ids_do_not_stop_the_others(jobs):
    env_ids = ["tracked_envs:Crashing-v0", "tracked_envs:Raising-v0", TRACKED]
    result = train(*env_ids, "--generations", "2", "--jobs", jobs)
    crashing, raising, sound = result.stdout.splitlines()[2:]
    assert all(word in crashing for word in ("Crashing-v0", "failed", "signal 9"))
    assert all(word in raising for word in ("Raising-v0", "failed", "ZeroDivisionError"))
    assert "not solved" in sound
    assert (result.exit_code, agents()) == (1, [2])
    assert (len(built()), left_open()) == (2, [])
    assert os.getpid() not in built()


def test_a_mistake_closes_the_environment():
    assert train(TRACKED, "--out", "small.toml/agent.zip").exit_code == 1
    assert not left_open()
