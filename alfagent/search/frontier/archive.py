"""The archive of places reached, each with the individual that gets there most cheaply."""

from collections.abc import Mapping

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from alfagent.policies.network import Doubles
from alfagent.records import NO_PLACE, Individual, State
from alfagent.runtime.jit import kernel

MAX_PLACES = 5_000
NODE_COST = 24  # in steps
# Each try makes a holder dearer, so that another way to arrive can take over from a barren one.
TRY_COST = 3.0
# A place's odds fall to a quarter at LEAD_STEPS behind the furthest, and again after PATIENT_TRIES.
# Both fall slowly after that, because the way out of a dead end may lie anywhere before it.
LEAD_STEPS, PATIENT_TRIES = 18, 3

_ROW = np.dtype(
    [
        ("place", np.int64),
        ("holder", np.int64),
        ("step", np.int64),
        ("tries", np.int64),
        ("progress", np.float64),  # the rewards above zero up to there
        ("cost", np.float64),
    ]
)


class CellArchive:
    def __init__(self) -> None:
        self._rows = np.empty(0, _ROW)  # in the order of their places
        self.holders: dict[int, Individual] = {}

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def pace(self) -> float:
        """Progress for each step, on the way to the furthest place."""
        furthest = self._rows[self._rows["progress"].argmax()]
        return float(furthest["progress"] / max(furthest["step"], 1))

    def draw(self, count: int, rng: Generator) -> list[tuple[Individual, int]]:
        """Holders with their steps of arrival, favouring places far along and seldom tried."""
        rows = self._rows
        lag = (rows["progress"].max() - rows["progress"]) / (self.pace or 1)
        odds = np.cumsum(((1 + lag / LEAD_STEPS) * (1 + rows["tries"] / PATIENT_TRIES)) ** -2)
        drawn = odds.searchsorted(rng.random(count) * odds[-1])
        tries = np.bincount(drawn, minlength=len(rows))
        rows["tries"] += tries
        rows["cost"] += TRY_COST * tries
        holders, steps = rows["holder"][drawn].tolist(), rows["step"][drawn].tolist()
        return [(self.holders[holder], step) for holder, step in zip(holders, steps, strict=True)]

    def add(self, own_steps: Mapping[Individual, int]) -> dict[Individual, bool]:
        """Enter where each has been from that step on. Says whether it reached an unknown place."""
        known, rows, discoveries = len(self._rows), self._rows, {}
        unknown: dict[int, tuple[int, int, int, int, float, float]] = {}
        for each, start in own_steps.items():
            assert each.trajectory is not None
            places, size_penalty = each.trajectory.places, each.genome.n_hidden * NODE_COST
            steps, progress = _visit(
                rows, each.id, places, each.trajectory.rewards, start, size_penalty
            )
            for step, reached in zip(steps.tolist(), progress.tolist(), strict=True):
                place = int(places[step])
                if place not in unknown or step + size_penalty < unknown[place][-1]:
                    unknown[place] = place, each.id, step, 0, reached, step + size_penalty
            discoveries[each] = len(steps) > 0
        if unknown:
            if known + len(unknown) > MAX_PLACES:
                rows = rows[rows["tries"].argsort(kind="stable")[: MAX_PLACES // 2]]
            rows = np.concatenate([rows, np.array(list(unknown.values()), _ROW)])
            self._rows = rows[rows["place"].argsort()]
        self._keep_holders(self.holders | {each.id: each for each in own_steps})
        return discoveries

    def state(self) -> State:
        return {name: self._rows[name].copy() for name in _ROW.names or ()}

    def restore(self, state: State, individuals: Mapping[int, Individual]) -> None:
        self._rows = np.empty(len(state["place"]), _ROW)
        for name in _ROW.names or ():
            self._rows[name] = state[name]
        self._keep_holders(individuals)

    def _keep_holders(self, candidates: Mapping[int, Individual]) -> None:
        self.holders = {holder: candidates[holder] for holder in self._rows["holder"].tolist()}


@kernel
def _visit(
    rows: NDArray[np.void],
    holder: int,
    places: NDArray[np.int64],
    rewards: Doubles,
    start: int,
    size_penalty: int,
) -> tuple[NDArray[np.int64], Doubles]:
    """Take over the places that this episode reaches more cheaply. Returns arrivals at new ones."""
    steps, progresses = np.empty(len(places), np.int64), np.empty(len(places))
    n, progress, previous = 0, 0.0, NO_PLACE
    for step in range(len(places)):
        place = places[step]
        if step >= start and place != NO_PLACE and place != previous:
            previous, low, high = place, 0, len(rows)
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if rows[middle]["place"] < place else (low, middle)
            if low == len(rows) or rows[low]["place"] != place:
                steps[n], progresses[n], n = step, progress, n + 1
            elif step + size_penalty < rows[low]["cost"]:
                row = rows[low]
                row["holder"], row["step"], row["progress"] = holder, step, progress
                row["cost"] = step + size_penalty
        progress += max(rewards[step], 0.0)
    return steps[:n], progresses[:n]
