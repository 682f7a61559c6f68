"""Shares each generation's offspring among the emitters, by what they have lately gained.

This is probability matching (Thierens, 2005). An emitter's gain is a moving average of the
fraction of its offspring that beat the best survivor.
"""

from collections.abc import Sequence

from alfagent.records import Component, Individual, State
from alfagent.search.base import Emitter

MIN_SHARE = 0.1  # so that an emitter can still show that it has become useful
SMOOTHING = 0.1  # a gain is averaged over about ten generations
PRIOR_GAIN = 0.05  # added to every gain, so the weights decide while nobody gains


class Scheduler(Component):
    def __init__(self, emitters: Sequence[Emitter]) -> None:
        self._weights = {emitter.name: emitter.weight for emitter in emitters}
        self._gains = dict.fromkeys(self._weights, 0.0)

    def shares(self) -> dict[str, float]:
        """By the emitters' names. They add up to 1."""
        claims = {name: self._weights[name] * (g + PRIOR_GAIN) for name, g in self._gains.items()}
        floored = {name: max(share, MIN_SHARE) for name, share in _normalised(claims).items()}
        return _normalised(floored)

    def update(self, name: str, offspring: list[Individual], best_survivor: float) -> None:
        if scores := [each.score for each in offspring if each.fitness is not None]:
            gain = sum(score > best_survivor for score in scores) / len(scores)
            self._gains[name] += SMOOTHING * (gain - self._gains[name])

    def metrics(self) -> dict[str, float]:
        shares = self.shares() if len(self._gains) > 1 else {}
        return {f"{name}/share": share for name, share in shares.items()}

    def state(self) -> State:
        return {"gains": self._gains}

    def restore(self, state: State) -> None:
        self._gains = {name: abs(state["gains"].get(name, 0.0)) for name in self._weights}


def _normalised(values: dict[str, float]) -> dict[str, float]:
    total = sum(values.values())
    return {name: value / total for name, value in values.items()}
