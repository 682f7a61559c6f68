"""What decides a real comparison: the measured fitness, or the user's judge."""

import math
import statistics
from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple, Protocol

from alfagent.errors import InputError
from alfagent.policies.policy import Policy
from alfagent.records import Individual
from alfagent.search.base import Pair, Problem
from alfagent.search.verdicts import Verdict

type Judge = Callable[[Policy, Policy], Policy | None]

FIRST_POINTS = {Verdict.FIRST: 1.0, Verdict.SECOND: 0.0, Verdict.UNCLEAR: 0.5}

_rank = attrgetter("rank")


class Comparison(NamedTuple):
    verdict: Verdict
    winner: Individual  # even an unclear comparison has one
    loser: Individual


class Comparator(Protocol):
    def knows(self, individual: Individual) -> bool:
        """Whether it can be compared without playing again."""

    def to_evaluate(self, individuals: list[Individual]) -> list[Individual]:
        """Those that the evaluator has to score before these can be compared."""

    def compare(self, pairs: list[Pair], tolerance: float = 0.0) -> list[Comparison]:
        """A lead of at most `tolerance` standard deviations of the scores is unclear."""

    def favourite(self, holder: Individual | None, winners: list[Individual]) -> Individual | None:
        """The best, given the last favourite or its successor, and this generation's winners."""

    def metrics(self) -> dict[str, float]: ...


class FitnessComparator:
    def __init__(self, noisy: bool) -> None:
        self._noisy = noisy

    def knows(self, individual: Individual) -> bool:
        return not self._noisy and individual.fitness is not None

    def to_evaluate(self, individuals: list[Individual]) -> list[Individual]:
        return [individual for individual in individuals if not self.knows(individual)]

    def compare(self, pairs: list[Pair], tolerance: float = 0.0) -> list[Comparison]:
        margin = tolerance * statistics.pstdev([e.score for pair in pairs for e in pair] or [0.0])
        comparisons = []
        for first, second in pairs:
            lead = first.score - second.score
            verdict = Verdict.FIRST if lead > 0 else Verdict.SECOND
            loser, winner = sorted((first, second), key=_rank)
            comparisons.append(
                Comparison(verdict if abs(lead) > margin else Verdict.UNCLEAR, winner, loser)
            )
        return comparisons

    def favourite(self, holder: Individual | None, winners: list[Individual]) -> Individual | None:
        if holder and self._noisy and holder not in winners:
            return holder  # its score may be from other seeds
        return max([holder, *winners] if holder else winners, key=_rank, default=None)

    def metrics(self) -> dict[str, float]:
        return {}


class JudgeComparator:
    """Nothing is measured. A score is an Elo rating, made only of the judge's answers."""

    def __init__(self, judge: Judge, problem: Problem) -> None:
        self._judge, self._problem = judge, problem
        self._questions = 0  # in this generation

    def knows(self, individual: Individual) -> bool:
        return False

    def to_evaluate(self, individuals: list[Individual]) -> list[Individual]:
        return []

    def compare(self, pairs: list[Pair], tolerance: float = 0.0) -> list[Comparison]:
        self._questions = 0
        comparisons = []
        for first, second in pairs:
            verdict = self._ask(first, second)
            surprise = FIRST_POINTS[verdict] - (1 + math.tanh(first.score - second.score)) / 2
            rated = [
                replace(first, score=first.score + surprise),
                replace(second, score=second.score - surprise),
            ]
            winner = max(rated, key=_rank) if verdict is Verdict.UNCLEAR else rated[verdict]
            comparisons.append(Comparison(verdict, winner, rated[winner == first]))
        return comparisons

    def favourite(self, holder: Individual | None, winners: list[Individual]) -> Individual | None:
        """Ratings are rough, so the favourite changes only in a direct comparison."""
        challenger = max((each for each in winners if each != holder), key=_rank, default=None)
        if holder is None or challenger is None:
            return holder or challenger
        return challenger if self._ask(holder, challenger) is Verdict.SECOND else holder

    def metrics(self) -> dict[str, float]:
        return {"judge/questions": self._questions}

    def _ask(self, first: Individual, second: Individual) -> Verdict:
        problem = self._problem
        agents = [problem.policy_class(each.genome, problem.interface) for each in (first, second)]
        answer = self._judge(*agents)
        self._questions += 1
        for verdict, expected in zip(Verdict, [*agents, None], strict=True):
            if answer is expected:
                return verdict
        raise InputError(
            "judge(first, second) must return the better of the two agents, or None if neither "
            f"is clearly better, not {answer!r}."
        )
