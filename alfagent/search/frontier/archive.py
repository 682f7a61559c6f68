"""The cell archive: each place reached so far, with the elite that gets there most cheaply."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from alfagent.policies.network import Doubles
from alfagent.records import NO_PLACE, Individual, State
from alfagent.runtime.jit import kernel

MAX_PLACES = 5_000
NODE_COST = 24  # the size penalty of a hidden node, in steps
VISIT_COST = 3.0  # each visit raises the elite's cost, so another genome can replace it
# A place is drawn a quarter as often once it lies LAG_STEPS behind the furthest one, and again
# after VISITS visits. The tails are long, because the way out of a dead end may lie far back.
LAG_STEPS, VISITS = 18, 3

_CELL = np.dtype(
    [
        ("place", np.int64),
        ("elite", np.int64),  # its id
        ("step", np.int64),  # at which the elite arrives
        ("visits", np.int64),
        ("progress", np.float64),  # the sum of the positive rewards up to there
        ("cost", np.float64),
    ]
)


class CellArchive:
    def __init__(self) -> None:
        self._cells = np.empty(0, _CELL)  # sorted by place
        self._elites: dict[int, Individual] = {}

    def __len__(self) -> int:
        return len(self._cells)

    @property
    def pace(self) -> float:
        """The mean progress of a step on the way to the furthest place."""
        furthest = self._cells[self._cells["progress"].argmax()]
        return float(furthest["progress"] / max(furthest["step"], 1))

    def draw(self, count: int, rng: Generator) -> list[tuple[Individual, int]]:
        """Elites with their steps of arrival, favouring places far along and seldom visited."""
        cells = self._cells
        lag = (cells["progress"].max() - cells["progress"]) / (self.pace or 1)
        odds = np.cumsum(((1 + lag / LAG_STEPS) * (1 + cells["visits"] / VISITS)) ** -2)
        drawn = odds.searchsorted(rng.random(count) * odds[-1])
        visits = np.bincount(drawn, minlength=len(cells))
        cells["visits"] += visits
        cells["cost"] += VISIT_COST * visits
        elites, steps = cells["elite"][drawn].tolist(), cells["step"][drawn].tolist()
        return [(self._elites[elite], step) for elite, step in zip(elites, steps, strict=True)]

    def add(self, episodes: Sequence[tuple[Individual, int]]) -> list[bool]:
        """Enter each individual's places from that step on. Says which reached a new place."""
        new: dict[int, tuple[int, int, int, int, float, float]] = {}
        found = []
        for each, start in episodes:
            assert each.trajectory is not None
            places, rewards = each.trajectory.places, each.trajectory.rewards
            size_penalty = each.genome.n_hidden * NODE_COST
            steps, progress = _enter(self._cells, each.id, places, rewards, start, size_penalty)
            for step, reached in zip(steps.tolist(), progress.tolist(), strict=True):
                place = int(places[step])
                if place not in new or step + size_penalty < new[place][-1]:
                    new[place] = place, each.id, step, 0, reached, step + size_penalty
            found.append(len(steps) > 0)
        if new:
            cells = np.concatenate([self._cells, np.array(list(new.values()), _CELL)])
            cells = _worth_keeping(cells) if len(cells) > MAX_PLACES else cells
            self._cells = cells[cells["place"].argsort()]
        self._keep_elites(self._elites | {each.id: each for each, _ in episodes})
        return found

    def state(self) -> State:
        columns = {name: self._cells[name] for name in _CELL.names or ()}
        return columns | {"elites": list(self._elites.values())}

    def restore(self, state: State) -> None:
        self._cells = np.empty(len(state["place"]), _CELL)
        for name in _CELL.names or ():
            self._cells[name] = state[name]
        self._keep_elites({elite.id: elite for elite in state["elites"]})

    def _keep_elites(self, candidates: Mapping[int, Individual]) -> None:
        self._elites = {elite: candidates[elite] for elite in self._cells["elite"].tolist()}


def _worth_keeping(cells: NDArray[np.void]) -> NDArray[np.void]:
    """Half of MAX_PLACES: the furthest places, and as many of the least visited others."""
    by_distance = np.lexsort((-cells["step"], -cells["progress"]))
    furthest, others = np.split(by_distance, [MAX_PLACES // 4])
    least_visited = others[cells["visits"][others].argsort(kind="stable")[: MAX_PLACES // 4]]
    return np.take(cells, np.concatenate([furthest, least_visited]))


@kernel
def _enter(
    cells: NDArray[np.void],
    individual: int,
    places: NDArray[np.int64],
    rewards: Doubles,
    start: int,
    size_penalty: int,
) -> tuple[NDArray[np.int64], Doubles]:
    """Take over the cells that this episode reaches more cheaply.

    Returns the step and the progress of each arrival at a place that has no cell.
    """
    steps, progresses = np.empty(len(places), np.int64), np.empty(len(places))
    n, progress, previous = 0, 0.0, NO_PLACE
    for step in range(len(places)):
        place = places[step]
        if step >= start and place != NO_PLACE and place != previous:
            previous, low, high = place, 0, len(cells)
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if cells[middle]["place"] < place else (low, middle)
            if low == len(cells) or cells[low]["place"] != place:
                steps[n], progresses[n], n = step, progress, n + 1
            elif step + size_penalty < cells[low]["cost"]:
                cell = cells[low]
                cell["elite"], cell["step"], cell["progress"] = individual, step, progress
                cell["cost"] = step + size_penalty
        progress += max(rewards[step], 0.0)
    return steps[:n], progresses[:n]
