"""Ziegler and Banzhaf's section 4, with its simulated classifier, and their Table 2."""

import itertools
import random
import statistics
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import click

from alfagent import ALF, ALFConfig, MetaModelTournament
from alfagent.search.surrogate.evidence import TrackRecord
from benchmarks import harness
from benchmarks.harness import FIRST_SEED, Row
from benchmarks.walker import Walker

type Bits = list[int]

RUNS, POPULATION, LENGTH, MUTATION = 100, 100, 10, 0.7  # the paper's Table 1
START_SHARE = 0.25  # of the plain algorithm's tournaments, before anything is classified
ROBOTS, GENERATIONS = 26, 25  # its section 6


def equation_9(bits: Bits) -> int:
    if bits[5] + bits[6] >= 1:
        return 100 * bits[9]
    return (bits[0] + 10 * bits[3]) ** 2 - (bits[1] + bits[2] + bits[4]) ** 3


FUNCTIONS: dict[str, tuple[Callable[[Bits], int], int]] = {
    "Equation 8": (sum, LENGTH),
    "Equation 9": (equation_9, 121),
}


def evaluations(function: str, seed: int, k: float = 1, error: float = 0, start: float = 0) -> int:
    """Until the mean fitness is above 80% of the greatest. An error swaps winner and loser."""
    (fitness, greatest), rng, count = FUNCTIONS[function], random.Random(seed), 0
    population = [rng.choices((0, 1), k=LENGTH) for _ in range(POPULATION)]
    for tournament in itertools.count():
        if statistics.fmean(map(fitness, population)) > 0.8 * greatest:
            break
        entrants = rng.sample(range(POPULATION), 4)
        pairs = [entrants[:2], entrants[2:]]
        for pair in pairs:
            is_classified = tournament >= start and rng.random() > k
            is_wrong = is_classified and rng.random() < error
            pair.sort(key=lambda index: fitness(population[index]), reverse=not is_wrong)
            count += 0 if is_classified else 2
        for (winner, loser), (mate, _) in zip(pairs, pairs[::-1], strict=True):
            child, point = list(population[winner]), rng.randrange(LENGTH)
            if rng.random() < MUTATION:
                child[point] ^= 1
            else:
                child[point:] = population[mate][point:]
            population[loser] = child
    return count


def section_4() -> Iterator[Row]:
    def mean(function: str, *classifier: float) -> float:
        seeds = range(FIRST_SEED, FIRST_SEED + RUNS)
        return statistics.fmean(evaluations(function, seed, *classifier) for seed in seeds)

    for function in FUNCTIONS:
        tournaments = (plain := mean(function)) / 4
        for k in (0.7, 0.9):
            row = {"function": function, "plain tournaments": tournaments, "k": k}
            for error in (0.05, 0.1, 0.2, 0.3):
                saved = 1 - mean(function, k, error, START_SHARE * tournaments) / plain
                row[f"saved at error {error}"] = f"{saved:.0%}"
            yield row


def predictions(classifier: str, combination: str, window: int | None, seed: int) -> Row:
    """Every comparison is also made for real, so each confident prediction is checked."""
    selection = MetaModelTournament.paper(
        classifier=classifier, combination=combination, window=window, full_evaluation_interval=1
    )
    config, compared = ALFConfig(population_size=ROBOTS), []
    model = ALF(
        "MlpPolicy", Walker, config=config, selection=selection, seed=seed, n_jobs=1, storage=None
    ).learn(selection.warm_up)

    def count(variables: dict[str, Any], _: Any) -> bool:
        compared.append(variables["generation"].metrics["meta_model/comparisons_evaluated"])
        return True

    with mock.patch.object(TrackRecord, "add") as check:
        model.learn(GENERATIONS - selection.warm_up, count)
    wrong = sum(call.args[0] != call.args[1] for call in check.call_args_list)
    return {"compared": sum(compared), "confident": check.call_count, "wrong": wrong}


def table_2(seeds: range) -> Iterator[Row]:
    """Each cell is the share of predictions that were confident, and of those that were wrong."""
    for classifier, rule in itertools.product(("linear-gp", "logistic"), ("highest", "complement")):
        row = {"classifier": classifier, "combination": rule}
        for window in (None, 5, 2):
            runs = [predictions(classifier, rule, window, seed).values() for seed in seeds]
            compared, confident, wrong = map(sum, zip(*runs, strict=True))
            row[f"window {window}"] = f"{confident / compared:.0%}, {wrong / max(confident, 1):.0%}"
        yield row


@click.command(help=__doc__)
@harness.seeds_option(5)
def main(seeds: range) -> None:
    harness.print_table(section_4())
    harness.print_table(table_2(seeds))


if __name__ == "__main__":
    main()
