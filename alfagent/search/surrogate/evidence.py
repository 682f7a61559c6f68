"""What real comparisons have shown: examples to learn from, and the hit rate of the classifier."""

import math

import numpy as np
from numpy.typing import NDArray

from alfagent.policies.network import Doubles
from alfagent.records import Component, State
from alfagent.search.surrogate.features import PROFILE_SIZE
from alfagent.search.verdicts import Verdict

MAX_EXAMPLES = 1000  # bounds the checkpoint and the time to fit, whatever the window
CHECKS = 200  # the latest, from which the hit rate is taken
MARGIN = 1.645  # standard errors above chance, which guessing reaches one time in twenty


class Examples(Component):
    """The real comparisons of the last `window` generations that had any, or of all."""

    def __init__(self, window: int | None) -> None:
        self._window = window
        # As they were before the comparison, or a classifier would learn to read off the result.
        self.profiles = np.empty((0, 2, PROFILE_SIZE), np.float32)
        self.verdicts: NDArray[np.int64] = np.empty(0, np.int64)
        self._ages: NDArray[np.int64] = np.empty(0, np.int64)

    def add(self, profiles: list[Doubles], verdicts: list[Verdict]) -> None:
        """Add one generation's comparisons. Each profile is (2, PROFILE_SIZE), a row a side."""
        if not verdicts:
            return
        ages = np.append(self._ages + 1, [0] * len(verdicts))
        kept = np.flatnonzero(ages < (self._window or math.inf))[-MAX_EXAMPLES:]
        self.profiles = np.concatenate([self.profiles, profiles], dtype=np.float32)[kept]
        self.verdicts, self._ages = np.append(self.verdicts, verdicts)[kept], ages[kept]

    def state(self) -> State:
        return {"profiles": self.profiles, "verdicts": self.verdicts, "ages": self._ages}

    def restore(self, state: State) -> None:
        self.verdicts = np.array(list(map(Verdict, state["verdicts"])), np.int64)
        profiles = np.asarray_chkfinite(state["profiles"], np.float32)
        self.profiles = profiles.reshape(len(self.verdicts), 2, PROFILE_SIZE)
        self._ages = state["ages"].reshape(self.verdicts.shape)


class TrackRecord(Component):
    """Confident predictions whose comparison was made for real all the same."""

    def __init__(self) -> None:
        self._checks: list[tuple[int, int]] = []  # predicted, actual

    def add(self, predicted: Verdict, actual: Verdict) -> None:
        self._checks = [*self._checks, (int(predicted), int(actual))][-CHECKS:]

    @property
    def hit_rate(self) -> float | None:
        hits = sum(predicted == actual for predicted, actual in self._checks)
        return hits / len(self._checks) if self._checks else None

    @property
    def beats_chance(self) -> bool:
        """Chance is the hit rate that the same predictions would have had in a random order."""
        if (hit_rate := self.hit_rate) is None:
            return False
        n = len(self._checks)
        predicted, actual = zip(*self._checks, strict=True)
        chance = sum(predicted.count(each) * actual.count(each) for each in Verdict) / n**2
        return hit_rate > chance + MARGIN * math.sqrt(chance * (1 - chance) / n)

    def state(self) -> State:
        return {"checks": [list(check) for check in self._checks]}

    def restore(self, state: State) -> None:
        self._checks = [(int(predicted), int(actual)) for predicted, actual in state["checks"]]
