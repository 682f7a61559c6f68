"""Control tasks with every default, timed by the wall clock and scored on 100 unseen episodes."""

import functools
import tempfile
import time
from pathlib import Path

import click

from alfagent import ALF
from alfagent.assessment import score
from benchmarks import harness, tasks
from benchmarks.harness import Row
from benchmarks.tasks import TASKS


def run(task: str, seed: int) -> Row:
    (target, cap, policy), started = TASKS[task], time.perf_counter()
    env = functools.partial(tasks.make, task) if task == tasks.BLIND else task
    options = {"seed": seed, "fitness_threshold": 1e9 if target is None else target}
    with (
        tempfile.TemporaryDirectory() as folder,
        ALF(policy, env, storage=Path(folder, "runs.db"), **options) as model,
    ):
        seconds = model.learn(seconds=cap) and time.perf_counter() - started
        unseen = score(model, episodes=100).mean_reward
    return {
        "seconds": seconds,
        "solved": model.solved,
        "unseen": unseen,
        "dense": model.policy.genome.is_dense,
    }


def summary(runs: list[Row]) -> Row:
    target, cap, _ = TASKS[runs[0]["task"]]
    return {
        "target": target,
        "cap": cap,
        "solved": target and harness.share(runs, "solved"),
        "seconds": ", ".join(f"{run['seconds']:.0f}" for run in runs),
        "unseen means": ", ".join(f"{run['unseen']:.0f}" for run in runs),
        "champion from gradients": harness.share(runs, "dense"),
    }


@click.command(help=__doc__)
@harness.seeds_option(3, tasks.FIRST_SEED)
@harness.only_option
def main(seeds: range, only: tuple[str, ...]) -> None:
    cases = [{"task": task, "seed": seed} for task in TASKS for seed in seeds]
    rows = harness.measure("control", run, cases, 1, only)
    harness.print_table(key | summary(runs) for key, runs in harness.grouped(rows, "task"))


if __name__ == "__main__":
    main()
