"""Send SIGINT and SIGTERM to `alfagent train` at random moments, and count what goes wrong.

It needs Linux, to see when Python has started and the command has installed its signal handlers.
"""

import collections
import contextlib
import itertools
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import click
import psutil

from alfagent import ALF, AlfagentError
from alfagent.storage import LineageDB

FAULTS = ("agent lost", "traceback", "wrong status", "process left")
ENDLESS = "--threshold 1e9"
PATIENCE = 120.0  # seconds for a command to start or to end


class Scenario(NamedTuple):
    arguments: str
    n_runs: int  # that train at the same time
    finishes: bool = False  # by itself, so that signals also meet the saving and scoring


SCENARIOS = {
    "one Mario stage": Scenario(f"SuperMarioBros-8-4-v0 {ENDLESS}", 1),
    "one Mario stage to the end": Scenario("SuperMarioBros-1-1-v0", 1, finishes=True),
    "one Python id on workers": Scenario(f"Pendulum-v1 --jobs 2 {ENDLESS}", 1),
    "several Mario stages": Scenario(
        f"SuperMarioBros-8-3-v0 SuperMarioBros-8-4-v0 SuperMarioBros-1-1-v0 --jobs 2 {ENDLESS}", 2
    ),
    "several Python ids": Scenario(f"Pendulum-v1 MountainCar-v0 --jobs 2 {ENDLESS}", 2),
}


def wait_until(condition: Callable[[], bool], seconds: float = PATIENCE) -> bool:
    deadline = time.monotonic() + seconds
    while not (is_met := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return is_met


def has_handlers(pid: int) -> bool:
    caught = re.search(r"SigCgt:\s*(\w+)", Path(f"/proc/{pid}/status").read_text())
    return bool(caught and int(caught[1], 16) >> (signal.SIGTERM - 1) & 1)


def group_members(group: int) -> list[psutil.Process]:
    members = []
    for process in psutil.process_iter():
        with contextlib.suppress(OSError, psutil.Error):
            if os.getpgid(process.pid) == group and process.status() != psutil.STATUS_ZOMBIE:
                members.append(process)
    return members


def stored_generations(folder: Path) -> dict[str, int]:
    """For each run that has finished a generation, how many it has."""
    try:
        runs = LineageDB(folder / "alfagent.db").runs()
    except AlfagentError:
        return {}
    return {run.name: run.generations for run in runs if run.generations}


def saved_generations(file: Path) -> int | None:
    try:
        return ALF.load(file).generation
    except AlfagentError:
        return None


@contextlib.contextmanager
def training(scenario: Scenario, cold: bool) -> Iterator[tuple[subprocess.Popen[bytes], Path]]:
    """The command in a process group and a folder of its own, with its output in `log`."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "alfagent", "train", *scenario.arguments.split(), "--seed", "1"],
            cwd=folder,
            env=os.environ | ({"ALFAGENT_CACHE_DIR": f"{folder}/cache"} if cold else {}),
            stdout=log,
            stderr=log,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        try:
            wait_until(lambda: process.poll() is not None or has_handlers(process.pid))
            yield process, Path(folder)
        finally:
            for member in group_members(process.pid):
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.kill()
            process.wait()


def measure_window(scenario: Scenario, cold: bool) -> float:
    """The seconds within which to signal: a whole run, or twice the time to a first generation."""
    with training(scenario, cold) as (process, folder):
        started = time.monotonic()
        if scenario.finishes:
            process.wait()
            return time.monotonic() - started
        if not wait_until(lambda: len(stored_generations(folder)) >= scenario.n_runs):
            raise click.ClickException(f"Training did not start:\n{(folder / 'log').read_text()}")
        return 2 * (time.monotonic() - started)


def trial(
    scenario: Scenario, cold: bool, number: int, to_group: bool, delays: list[float]
) -> tuple[list[str], int, str]:
    """Signal after each delay. Returns the faults, the number of agents due, and the output."""
    with training(scenario, cold) as (process, folder):
        for delay in delays:
            time.sleep(delay)
            if process.poll() is None:
                (os.killpg if to_group else os.kill)(process.pid, number)
        wait_until(lambda: process.poll() is not None)
        has_leftovers = not wait_until(lambda: not group_members(process.pid), 5)
        output, stored = (folder / "log").read_text(), stored_generations(folder)
        had_finished = scenario.finishes and ": cleared" in output
        found = (
            any(saved_generations(folder / f"{run}.zip") != n for run, n in stored.items()),
            "Traceback" in output,
            process.returncode not in ((0, 130) if had_finished else (130,)),
            has_leftovers,
        )
    return list(itertools.compress(FAULTS, found)), len(stored), output


@click.command(help=__doc__)
@click.option("--count", default=50, show_default=True, help="Runs for each of the two signals.")
@click.option("--seed", default=0, show_default=True, help="Of the moments.")
@click.option("--cold", is_flag=True, help="Start each run with an empty compile cache.")
def main(count: int, seed: int, cold: bool) -> None:
    rng, windows = random.Random(seed), {}
    totals, n_agents = collections.Counter[str](), 0
    if not cold:  # fill the cache, so that compilation does not stretch the windows
        measure_window(SCENARIOS["one Mario stage to the end"], cold)
    cases = zip(itertools.cycle(SCENARIOS), itertools.cycle((True, False)))
    for name, to_group in itertools.islice(cases, count):
        if name not in windows:
            windows[name] = measure_window(SCENARIOS[name], cold)
        for number in (signal.SIGINT, signal.SIGTERM):
            delays = [rng.uniform(0, windows[name])]
            if rng.random() < 1 / 3:  # an impatient user signals twice
                delays.append(rng.uniform(0, 0.3))
            faults, n_due, output = trial(SCENARIOS[name], cold, number, to_group, delays)
            totals.update(faults)
            n_agents += n_due
            target = "group" if to_group else "process"
            moments = " + ".join(f"{delay:.2f}" for delay in delays)
            line = f"{name}: {number.name} to the {target} at {moments} s"
            click.echo(f"{line}: {', '.join(faults)}\n{output}" if faults else line, err=True)
    click.echo(f"{2 * count} runs, in which {n_agents} agents had finished a generation.")
    for fault in FAULTS:
        click.echo(f"{fault}: {totals[fault]}")
    sys.exit(bool(totals))


if __name__ == "__main__":
    main()
