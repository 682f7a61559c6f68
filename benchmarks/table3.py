"""The ALF paper's Table 3: every learner on the same environment, one core and one time cap."""

import click

from alfagent import ALFConfig
from benchmarks import harness, mario_runs
from benchmarks.harness import Row
from benchmarks.mario_runs import EXPLORING

EVOLVERS = ("default", "paper", "neat-python")
LEARNERS = {
    "1-1": ("default", "PPO"),
    "4-2": (*EVOLVERS, "PPO"),
    "4-4": EVOLVERS,
    "7-2": EVOLVERS,
}


def run(stage: str, learner: str, seed: int, cap: int) -> Row:
    if learner == "PPO":
        return mario_runs.run_ppo(stage, seed, cap)
    if learner == "neat-python":
        return mario_runs.run_neat(stage, seed, cap)
    config = ALFConfig.paper() if learner == "paper" else ALFConfig()
    return mario_runs.run_alf(stage, seed, config, seconds=cap)


@click.command(help=__doc__)
@harness.seeds_option(3)
@click.option("--cap", default=180, show_default=True, help="CPU-seconds for each run.")
@harness.jobs_option
@harness.only_option
def main(seeds: range, cap: int, jobs: int, only: tuple[str, ...]) -> None:
    cases = [
        {"stage": stage, "learner": learner, "seed": seed, "cap": cap}
        for seed in seeds
        for stage, learners in LEARNERS.items()
        for learner in learners
    ]
    rows = harness.measure("table3", run, cases, jobs, only)
    harness.print_table(
        key | mario_runs.summary(runs) for key, runs in harness.grouped(rows, "stage", "learner")
    )
    for key, runs in harness.grouped([row for row in rows if row["learner"] == "PPO"], "stage"):
        times = [f"{run[EXPLORING]:.0f} s" if EXPLORING in run else "never" for run in runs]
        click.echo(f"PPO's first flag on {key['stage']} while exploring: {', '.join(times)}")


if __name__ == "__main__":
    main()
