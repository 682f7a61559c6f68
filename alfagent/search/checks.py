"""Checks on what users' emitters and selections return."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from alfagent.errors import InputError
from alfagent.genome import Genome
from alfagent.records import Individual, Offspring
from alfagent.search.base import Emitter, Problem


def is_built_in(kind: type) -> bool:
    return kind.__module__.startswith("alfagent.")


def read_only(individual: Individual) -> Individual:
    """For a user's emitter, which could otherwise change a parent's weights in place."""
    genome = individual.genome
    genes, weights = genome.genes.view(), genome.weights.view()
    genes.flags.writeable = weights.flags.writeable = False
    return replace(individual, genome=Genome(genome.layers, genes, weights))


def checked_offspring(
    returned: list[Offspring], limit: int, emitter: Emitter, problem: Problem
) -> list[Offspring]:
    """Compiled code checks no bounds, so a user's genomes are validated before they reach it."""
    if is_built_in(type(emitter)):
        return returned
    checked: dict[Offspring, Offspring] = {}

    def check(child: object) -> Offspring:
        if not (isinstance(child, Offspring) and isinstance(child.genome, Genome)):
            raise InputError(f"It must return a list of Offspring(genome), not of {child!r:.80}.")
        if child not in checked:
            if not (isinstance(child.parents, list | tuple) and _are_names(child.operators)):
                raise InputError("An Offspring takes a list of parents and a tuple of names.")
            parents = [e if isinstance(e, Individual) else check(e) for e in child.parents]
            genome = _checked_genome(child.genome, problem)
            checked[child] = Offspring(genome, parents, tuple(child.operators), child.branch_step)
        return checked[child]

    try:
        offspring = list(returned) if isinstance(returned, Iterable) else [None]
        if len(offspring) > limit:
            raise InputError(f"It returned {len(offspring)} offspring for {limit} pairs.")
        if len(set(valid := [check(child) for child in offspring])) < len(valid):
            raise InputError("It returned the same Offspring twice.")
        return valid
    except InputError as error:
        raise InputError(f"{type(emitter).__name__}.ask: {error}") from None


def checked_survivors(returned: object, population: Mapping[int, Individual]) -> list[Individual]:
    survivors = list(returned) if isinstance(returned, Iterable) else []
    if not survivors or not all(
        isinstance(e, Individual) and e.id in population for e in survivors
    ):
        raise InputError(
            "select(population, rng) must return one or more of the individuals that it was "
            f"given, not {returned!r:.80}."
        )
    return list(dict.fromkeys(survivors))


def _are_names(operators: object) -> bool:
    return isinstance(operators, list | tuple) and all(isinstance(e, str) for e in operators)


def _checked_genome(given: Genome, problem: Problem) -> Genome:
    genes, weights = np.array(given.genes, np.int64), np.array(given.weights, np.float32)
    genome = Genome(tuple(given.layers), genes, weights)
    genome.validate()
    problem.policy_class(genome, problem.interface)  # it refuses other sizes, and unwanted feedback
    return genome
