"""Tournaments of four: two comparisons, whose winners breed to replace the losers."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

from numpy.random import Generator

from alfagent.config import check_settings
from alfagent.errors import InputError
from alfagent.records import Individual, Offspring, State
from alfagent.search.alf.emitter import AlfEmitter
from alfagent.search.base import Emitter, Pair, Problem, Selection
from alfagent.search.comparators import Comparator, FitnessComparator, Judge, JudgeComparator


@dataclass(kw_only=True)
class Tournament(Selection):
    """Every member is in one comparison a generation. An odd one out survives without one.

    Args:
        judge: takes the place of a fitness. `judge(first, second)` gets two agents that have
            `predict`, and returns the better one, or None if neither is clearly better.
    """

    kind: ClassVar[str] = "tournament"

    judge: Judge | None = None

    def __post_init__(self) -> None:
        check_settings(self)
        if self.judge is not None and not callable(self.judge):
            raise InputError(f"judge must be a function of two agents, not {self.judge!r}.")

    @property
    def uses_fitness(self) -> bool:
        return self.judge is None

    def setup(self, problem: Problem) -> None:
        self._comparator: Comparator = (
            FitnessComparator(problem.noisy)
            if self.judge is None
            else JudgeComparator(self.judge, problem)
        )
        self._favourite: Individual | None = None
        self._order: list[Individual] = []  # this generation's draw: neighbours are compared

    def parents(self, survivors: list[Individual], count: int, rng: Generator) -> list[Pair]:
        """The two winners of a tournament stand side by side, and mate with each other."""
        n = len(survivors)
        return [(survivors[index % n], survivors[(index ^ 1) % n]) for index in range(count)]

    def breed(self, emitter: Emitter, parents: list[Pair], rng: Generator) -> list[Offspring]:
        if not isinstance(emitter, AlfEmitter):
            return emitter.ask(parents, rng)
        return emitter.children_of(parents, rng)  # a tournament admits no random newcomers

    def candidates(
        self, survivors: list[Individual], offspring: list[Individual], rng: Generator
    ) -> list[Individual]:
        self._draw(survivors + offspring, rng)
        return self._comparator.to_evaluate(self._order)

    def select(self, population: list[Individual], rng: Generator) -> list[Individual]:
        self._take_scores(population)
        winners = [each.winner for each in self._comparator.compare(self._pairs())]
        return self._survivors(winners, compared=winners)

    def favourite(self, survivors: list[Individual]) -> Individual:
        return self._favourite or super().favourite(survivors)

    def metrics(self) -> dict[str, float]:
        return self._comparator.metrics()

    def state(self) -> State:
        return {"favourite": self._favourite}

    def restore(self, state: State) -> None:
        self._favourite = state["favourite"]

    def _draw(self, members: list[Individual], rng: Generator) -> None:
        self._order = [members[index] for index in rng.permutation(len(members))]

    def _take_scores(self, population: Iterable[Individual]) -> None:
        """Replace the members of the draw with their measured copies."""
        measured = {each.id: each for each in population}
        self._order = [measured[each.id] for each in self._order]

    def _pairs(self) -> list[Pair]:
        return list(zip(self._order[::2], self._order[1::2], strict=False))

    def _survivors(self, winners: list[Individual], compared: list[Individual]) -> list[Individual]:
        """`winners` has one for each pair. `compared` are those who won a real comparison."""
        survivors = winners + self._order[2 * len(winners) :]
        holder = None
        if self._favourite in self._order:  # whoever has beaten the favourite succeeds it
            holder = survivors[self._order.index(self._favourite) // 2]
        self._favourite = self._comparator.favourite(holder, compared)
        return survivors
