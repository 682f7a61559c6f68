"""Gives new genomes their identity and their lineage."""

import statistics
from collections.abc import Sequence

from numpy.random import Generator

from alfagent.genome import Genome
from alfagent.records import Heritage, Individual, State
from alfagent.search.alf.variation import Variation


class FitnessNormaliser:
    """Turns merit into the paper's F / f_t. Shifting all returns by a constant changes nothing."""

    def __init__(self, threshold: float | None) -> None:
        self.threshold = threshold
        self._floor: float | None = None  # what a random network gets
        self._best: float | None = None

    def update(self, merits: Sequence[float]) -> None:
        if self._floor is None:
            self._floor = statistics.median_low(merits)
        self._best = max(merits) if self._best is None else max(self._best, *merits)

    def progress(self, merit: float) -> float:
        if self._floor is None or self._best is None or merit <= self._floor:
            return 0.0
        # With no threshold, take the best so far to be two thirds of the way.
        estimate = self._floor + 1.5 * (max(self._best, merit) - self._floor)
        goal = estimate if self.threshold is None else self.threshold
        return 1.0 if merit >= goal else (merit - self._floor) / (goal - self._floor)

    def state(self) -> State:
        return {"floor": self._floor, "best": self._best}

    def restore(self, state: State) -> None:
        self._floor, self._best = state["floor"], state["best"]


class Breeder:
    def __init__(self, variation: Variation, normaliser: FitnessNormaliser) -> None:
        self.variation, self.normaliser, self.config = variation, normaliser, variation.config
        self.generation = 0
        self.next_id = 0
        self.born: list[Individual] = []  # in this generation

    def begin(self, generation: int) -> None:
        self.generation, self.born = generation, []

    def newcomer(self, rng: Generator) -> Individual:
        return self.adopt(self.variation.minimal(rng), (), ("init",))

    def offspring(self, parent: Individual, mate: Individual | None, rng: Generator) -> Individual:
        """A mutant of `parent`, crossed first with `mate` if there is one and chance says so."""
        parents, genome, operators = [parent], parent.genome, []
        progress = self.normaliser.progress(parent.merit)
        if mate not in (None, parent) and rng.random() < self.config.crossover_probability:
            assert mate is not None
            fitter, weaker = parents = sorted([parent, mate], key=rank, reverse=True)
            high, low = (self.normaliser.progress(each.merit) for each in parents)
            share = high / (high + low) if high else 0.5
            genome = self.variation.cross(fitter.genome, weaker.genome, share, rng)
            progress, operators = (high + low) / 2, ["crossover"]
        genome, mutations = self.variation.mutate(genome, progress, rng)
        return self.adopt(genome, parents, (*operators, *mutations))

    def adopt(
        self,
        genome: Genome,
        parents: Sequence[Individual],
        operators: tuple[str, ...],
        branch_step: int | None = None,
    ) -> Individual:
        parent_ids = tuple(parent.id for parent in parents)
        child = Individual(self.next_id, self.generation, genome, parent_ids, operators)
        if parents:
            child.merit = sum(parent.merit for parent in parents) / len(parents)
            if parents[0].trajectory is not None:
                child.heritage = Heritage(parents[0].trajectory, branch_step)
            elif parents[0].heritage:  # it has not played, so its own parent's episode serves
                child.heritage = Heritage(parents[0].heritage.trajectory)
        self.next_id += 1
        self.born.append(child)
        return child


def rank(individual: Individual) -> tuple[float, int]:
    """Sorts by merit. The newer wins a tie, so that a population can drift across a plateau."""
    return individual.merit, individual.id
