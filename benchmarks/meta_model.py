"""The episodes that each selection needs to get as far as plain tournaments do in a minute.

A task's target is the lower median of the held-out fitness with which `Tournament` ends. The others
stop there, or count as a miss after as many episodes as a whole `Tournament` run plays, or after
three minutes. Every episode played counts, those that race or confirm a genome too.
"""

import math
import statistics
from typing import Any, Self

import click
import numpy as np

from alfagent import ALF, ALFConfig, MetaModelTournament, Tournament
from alfagent.assessment import score
from benchmarks import harness
from benchmarks.harness import FOREVER, Row, Stopwatch
from benchmarks.walker import Walker

TASKS = {
    "Walker": (Walker, ALFConfig()),
    "Mario": ("SuperMarioBros-4-2-v0", ALFConfig.paper()),
    "LunarLander": ("LunarLander-v3", ALFConfig()),
}
HELD_OUT_EPISODES = 20  # where episodes vary
SLOW_EPISODE = 0.05  # seconds
BUDGET, CAP = 60, 180  # CPU-seconds: of a `Tournament` run, and of any other


class Coin:
    """A classifier that is sure of a random winner in this share of the comparisons."""

    def __init__(self, share: float) -> None:
        self.share, self.random_state = share, None

    def fit(self, features: Any, labels: Any) -> Self:
        self._n_classes = len(set(labels))
        return self

    def predict_proba(self, features: Any) -> Any:
        rng = np.random.default_rng(self.random_state)
        winners = np.eye(self._n_classes)[rng.integers(2, size=len(features))]
        return np.where(rng.random((len(features), 1)) < self.share, winners, 0.5)


def selection_named(name: str, share: float) -> Tournament | None:
    at_once = {"combination": "highest", "warm_up": 0, "full_evaluation_interval": 0}
    return {
        "Tournament": Tournament(),
        "MetaModelTournament": MetaModelTournament(),
        "Random skips": MetaModelTournament.paper(classifier=Coin(share), **at_once),
        "The paper's": MetaModelTournament.paper(),
        "ALF's own": None,
    }[name]


def evolve(
    task: str,
    selection: Tournament | None,
    seed: int,
    seconds: float,
    target: float = math.inf,
    episodes: float = math.inf,
) -> Row:
    """`curve` has the episodes, the CPU-seconds and the held-out fitness at each new champion."""
    env, config = TASKS[task]
    ALF("MlpPolicy", env, config=ALFConfig(population_size=4), n_jobs=1, storage=None).learn(2)
    model = ALF(
        "MlpPolicy", env, config=config, selection=selection, seed=seed, n_jobs=1, storage=None
    )
    clock, curve, champion = Stopwatch(), [], None
    totals = {"episodes": 0, "comparisons_decided": 0, "comparisons_evaluated": 0, "seconds": 0}

    def going_on(variables: dict[str, Any], _: Any) -> bool:
        nonlocal champion
        generation = variables["generation"]
        for name in totals:
            totals[name] += generation.metrics.get(f"meta_model/{name}", 0)
        totals["episodes"] = model.num_episodes
        if generation.champion != champion:
            champion, fitness = generation.champion, generation.best_fitness
            if task == "LunarLander":
                with clock.paused():
                    fitness = score(model, episodes=HELD_OUT_EPISODES).mean_reward
            curve.append([totals["episodes"], clock.seconds, fitness])
        return curve[-1][-1] < target and clock.seconds < seconds and totals["episodes"] < episodes

    model.learn(FOREVER, going_on)
    played, decided, evaluated, classifying = totals.values()
    return {
        "curve": curve,
        "played": played,
        "skipped": decided / max(decided + evaluated, 1),
        "classifier ms": 1000 * classifying / played,
    }


def run(task: str, selection: str, seed: int, share: float = 0, **limits: float) -> Row:
    return evolve(task, selection_named(selection, share), seed, **limits)


def summary(runs: list[Row], target: float) -> Row:
    """Medians in which a miss counts as endless."""
    miss = [math.inf] * 2
    arrivals = [next((at for *at, fit in run["curve"] if fit >= target), miss) for run in runs]
    episodes, seconds = map(statistics.median, zip(*arrivals, strict=True))
    classifying = (harness.mean(runs, "classifier ms") or 0) / 1000
    return {
        "reached": f"{len(runs) - arrivals.count(miss)} of {len(runs)}",
        "episodes": episodes,
        "seconds": seconds,
        f"with {SLOW_EPISODE} s episodes": statistics.median(
            seconds + SLOW_EPISODE * episodes for episodes, seconds in arrivals
        ),
        "classifier's share of that": f"{classifying / (classifying + SLOW_EPISODE):.1%}",
        "comparisons skipped": f"{harness.mean(runs, 'skipped'):.0%}",
    }


def compare(task: str, seeds: range, others: range, papers: range, jobs: int) -> list[Row]:
    def measure(selection: str, seeds: range, **settings: float) -> list[Row]:
        cases = [{"task": task, "selection": selection, "seed": seed} | settings for seed in seeds]
        return harness.measure("meta_model", run, cases, jobs)

    rows = measure("Tournament", seeds, seconds=BUDGET)
    target = statistics.median_low(run["curve"][-1][-1] for run in rows)
    limits = {"seconds": CAP, "target": target, "episodes": harness.median(rows, "played")}
    rows += (ours := measure("MetaModelTournament", seeds, **limits))
    rows += measure("Random skips", others, share=harness.mean(ours, "skipped"), **limits)
    rows += measure("ALF's own", others, **limits)
    rows += measure("The paper's", papers, **limits)
    groups = harness.grouped(rows, "task", "selection")
    return [key | {"target": target} | summary(runs, target) for key, runs in groups]


@click.command(help=__doc__)
@harness.seeds_option(10)
@click.option("--other-seeds", default=10, show_default=True, help="For the control and ALF's own.")
@click.option("--paper-seeds", default=3, show_default=True, help="For the paper's method.")
@harness.jobs_option
@harness.only_option
def main(seeds: range, other_seeds: int, paper_seeds: int, jobs: int, only: list[str]) -> None:
    others, papers = seeds[:other_seeds], seeds[:paper_seeds]
    tables = (compare(task, seeds, others, papers, jobs) for task in only or TASKS)
    harness.print_table(row for table in tables for row in table)


if __name__ == "__main__":
    main()
