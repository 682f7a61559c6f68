"""Who really decides a comparison: the measured fitness, or the user's judge."""

import math
import statistics
from collections.abc import Callable
from typing import Protocol

from alfagent.errors import InputError
from alfagent.policies.policy import Policy
from alfagent.records import Individual
from alfagent.search.alf.breeder import rank
from alfagent.search.base import Context
from alfagent.search.verdicts import Pair, Verdict

type Judge = Callable[[Policy, Policy], Policy | None]
type Comparison = tuple[Verdict, Individual]  # with the winner, for even an unclear one has one

FIRST_SCORE = {Verdict.FIRST: 1.0, Verdict.SECOND: 0.0, Verdict.UNCLEAR: 0.5}


class Comparator(Protocol):
    def knows(self, individual: Individual) -> bool:
        """Whether it can be compared without playing again."""

    def to_evaluate(self, individuals: list[Individual]) -> list[Individual]:
        """Those that the evaluator has to score before these can be compared."""

    def rule(self, pairs: list[Pair]) -> list[Comparison]: ...

    def crown(self, holder: Individual | None, winners: list[Individual]) -> Individual | None:
        """The favourite, given the last one if it survived, and the winners of real comparisons."""

    def metrics(self) -> dict[str, float]: ...


class FitnessComparator:
    def __init__(self, noisy: bool, tolerance: float) -> None:
        self._noisy, self._tolerance = noisy, tolerance

    def knows(self, individual: Individual) -> bool:
        return not self._noisy and individual.fitness is not None

    def to_evaluate(self, individuals: list[Individual]) -> list[Individual]:
        return [individual for individual in individuals if not self.knows(individual)]

    def rule(self, pairs: list[Pair]) -> list[Comparison]:
        spread = statistics.pstdev([each.merit for pair in pairs for each in pair] or [0.0])
        rulings = []
        for first, second in pairs:
            lead = first.merit - second.merit
            verdict = Verdict.FIRST if lead > 0 else Verdict.SECOND
            is_clear = abs(lead) > self._tolerance * spread
            rulings.append((verdict if is_clear else Verdict.UNCLEAR, max(first, second, key=rank)))
        return rulings

    def crown(self, holder: Individual | None, winners: list[Individual]) -> Individual | None:
        return max([holder, *winners] if holder else winners, key=rank, default=None)

    def metrics(self) -> dict[str, float]:
        return {}


class JudgeComparator:
    """Nothing is measured. Merit is an Elo rating, made only of who was ranked above whom."""

    def __init__(self, judge: Judge, context: Context) -> None:
        self._judge, self._context = judge, context
        self._questions = 0  # in this generation
        context.breeder.normaliser.threshold = None  # a return, which says nothing about ratings
        context.explorer = None  # it learns from recorded episodes, and there will be none

    def knows(self, individual: Individual) -> bool:
        return False

    def to_evaluate(self, individuals: list[Individual]) -> list[Individual]:
        return []

    def rule(self, pairs: list[Pair]) -> list[Comparison]:
        self._questions = 0
        rulings = []
        for pair in pairs:
            verdict = self._ask(*pair)
            winner = max(pair, key=rank) if verdict is Verdict.UNCLEAR else pair[verdict]
            rulings.append((verdict, winner))
        return rulings

    def crown(self, holder: Individual | None, winners: list[Individual]) -> Individual | None:
        """Ratings are rough, so the title changes hands only in a direct comparison."""
        rivals = [winner for winner in winners if winner is not holder]
        challenger = max(rivals, key=rank, default=None)
        if holder is None or challenger is None:
            return holder or challenger
        return challenger if self._ask(holder, challenger) is Verdict.SECOND else holder

    def metrics(self) -> dict[str, float]:
        return {"judge/questions": self._questions}

    def _ask(self, first: Individual, second: Individual) -> Verdict:
        context = self._context
        agents = [context.policy_class(each.genome, context.interface) for each in (first, second)]
        answer = self._judge(*agents)
        self._questions += 1
        for verdict, expected in zip(Verdict, [*agents, None], strict=True):
            if answer is expected:
                surprise = FIRST_SCORE[verdict] - (1 + math.tanh(first.merit - second.merit)) / 2
                first.merit += surprise
                second.merit -= surprise
                return verdict
        raise InputError(
            "judge(first, second) must return the better of the two agents, or None if neither "
            f"is clearly better, not {answer!r}."
        )
