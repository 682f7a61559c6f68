"""Tournaments of four: two comparisons, whose winners breed to replace the losers."""

import dataclasses
import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from numpy.random import Generator

from alfagent.config import check_settings
from alfagent.errors import InputError
from alfagent.records import ONLY_SPECIES, Individual, SpeciesCensus, State
from alfagent.search.base import Context, Strategy
from alfagent.search.comparators import Comparator, FitnessComparator, Judge, JudgeComparator
from alfagent.search.verdicts import Pair

NOT_SAVED = "not saved"  # stands in a file for the user's own code


@dataclass(frozen=True, kw_only=True)
class Tournament:
    """Tournaments of four, in a population of `ALFConfig.population_size`.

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

    def start(self, context: Context) -> Strategy:
        return TournamentStrategy(context, self.judge)

    def state(self) -> State:
        state: State = {"kind": self.kind}
        for spec in dataclasses.fields(self):
            value = getattr(self, spec.name)
            state[spec.name] = value if isinstance(value, str | int | float | None) else NOT_SAVED
        return state


class TournamentStrategy:
    """Every member is in one comparison a generation. An odd one out stays without."""

    def __init__(self, context: Context, judge: Judge | None, tolerance: float = 0.0) -> None:
        self._context, self._breeder = context, context.breeder
        self._comparator: Comparator = (
            FitnessComparator(context.noisy, tolerance)
            if judge is None
            else JudgeComparator(judge, context)
        )
        # Between generations these are the winners, with those of a tournament side by side.
        self.members: list[Individual] = []
        self.favourite: Individual | None = None
        self._explorers: list[Individual] = []  # this generation's offspring of the explorer

    def ask(self, rng: Generator, immigrants: list[Individual]) -> list[Individual]:
        self._refill(rng, immigrants)
        return self._comparator.to_evaluate(self.members)

    def tell(self, rng: Generator) -> list[SpeciesCensus]:
        winners = [winner for _, winner in self._comparator.rule(self._pairs())]
        return self._keep(winners, proven=winners)

    def metrics(self) -> dict[str, float]:
        return self._comparator.metrics()

    def state(self) -> State:
        favourite = self.favourite and self.favourite.id
        return {"members": [member.id for member in self.members], "favourite": favourite}

    def restore(self, state: State, individuals: Mapping[int, Individual]) -> None:
        self.members = [individuals[number] for number in state["members"]]
        self.favourite = None if state["favourite"] is None else individuals[state["favourite"]]

    def _refill(self, rng: Generator, immigrants: list[Individual]) -> None:
        """Replace the losers, and draw the next tournaments by shuffling."""
        winners, explorer = self.members, self._context.explorer
        room = self._breeder.config.population_size - len(winners)
        born = immigrants[:room]
        if winners:
            self._explorers = explorer.propose(room - len(born), rng) if explorer else []
            born += self._explorers
            couples = [
                (winners[index], winners[(index ^ 1) % len(winners)])
                for index in range(room - len(born))
            ]
            born += self._breed(couples, rng)
        born += [self._breeder.newcomer(rng) for _ in range(room - len(born))]
        for child in immigrants + self._breeder.born:
            child.species = ONLY_SPECIES
        everyone = winners + born
        self.members = [everyone[index] for index in rng.permutation(len(everyone))]

    def _breed(self, couples: list[Pair], rng: Generator) -> list[Individual]:
        return [self._breeder.offspring(parent, mate, rng) for parent, mate in couples]

    def _pairs(self) -> list[Pair]:
        return list(zip(self.members[::2], self.members[1::2], strict=False))

    def _keep(self, winners: list[Individual], proven: list[Individual]) -> list[SpeciesCensus]:
        """End the generation. `proven` are the winners of the comparisons that were real."""
        measured = [member.fitness for member in self.members if member.fitness is not None]
        census = SpeciesCensus(ONLY_SPECIES, len(self.members), max(measured, default=None))
        # One who has beaten the favourite succeeds it.
        heirs = itertools.compress(winners, (self.favourite in pair for pair in self._pairs()))
        self.favourite = self._comparator.crown(next(heirs, self.favourite), proven)
        self._breeder.normaliser.update([member.merit for member in self.members])
        self.members = winners + self.members[2 * len(winners) :]
        return [census]
