"""The same generations of the default with one job and with all cores, by the wall clock."""

import tempfile
from pathlib import Path

import click

from alfagent import ALF, ALFConfig
from benchmarks import harness, perturbed
from benchmarks.harness import Row

TASKS = ("7-2", "LunarLander-v3", "BipedalWalker-v3", "Hopper-v5")


def run(task: str, seed: int, seconds: int) -> Row:
    def learner(n_jobs: int, **options: object) -> ALF:
        env, threshold = (perturbed.make(task), None) if task in perturbed.CAPS else (task, 1e9)
        return ALF(
            "MlpPolicy", env, seed=seed, n_jobs=n_jobs, fitness_threshold=threshold, **options
        )

    learner(1, storage=None, config=ALFConfig(population_size=2)).learn(3)  # loads compiled code
    shared = alone = 0.0
    with (
        tempfile.TemporaryDirectory() as folder,
        learner(-1, storage=Path(folder, "all.db")) as fast,
        learner(1, storage=Path(folder, "one.db")) as slow,
    ):
        while shared < seconds and not fast.solved:  # in turns, since a machine's speed drifts
            shared += harness.seconds_of(lambda: fast.learn(1))
            alone += harness.seconds_of(lambda: slow.learn(1))
    return {
        "one job": alone,
        "all cores": shared,
        "ratio": alone / shared,
        "same run": (slow.num_timesteps, slow.policy.genome)
        == (fast.num_timesteps, fast.policy.genome),
    }


@click.command(help=__doc__)
@harness.seeds_option(1)
@click.option("--seconds", default=60, show_default=True, help="For the run with all cores.")
@harness.only_option
def main(seeds: range, seconds: int, only: tuple[str, ...]) -> None:
    cases = [{"task": task, "seed": seed, "seconds": seconds} for task in TASKS for seed in seeds]
    harness.print_table(harness.measure("cores", run, cases, 1, only))


if __name__ == "__main__":
    main()
