"""The paper's F / f_t, for scores of any sign and scale."""

import statistics
from collections.abc import Sequence

from alfagent.records import Component, State


class FitnessNormaliser(Component):
    """Maps the first generation's median score to 0 and the threshold to 1."""

    def __init__(self, threshold: float | None) -> None:
        self._threshold = threshold
        self._floor: float | None = None
        self._best: float | None = None

    def update(self, scores: Sequence[float]) -> None:
        if scores and self._floor is None:
            self._floor = self._best = statistics.median_low(scores)
        self.raise_best(scores)

    def raise_best(self, scores: Sequence[float]) -> None:
        if self._best is not None:
            self._best = max([self._best, *scores])

    def forget_scores(self) -> None:
        self._floor = self._best = None

    def progress(self, score: float) -> float:
        if self._floor is None or self._best is None or score <= self._floor:
            return 0.0
        # With no threshold, take the best so far to be two thirds of the way.
        estimate = self._floor + 1.5 * (max(self._best, score) - self._floor)
        goal = estimate if self._threshold is None else self._threshold
        return 1.0 if score >= goal else (score - self._floor) / (goal - self._floor)

    def state(self) -> State:
        return {"floor": self._floor, "best": self._best}

    def restore(self, state: State) -> None:
        if state["floor"] is not None:
            self._floor, self._best = float(state["floor"]), float(state["best"])
