"""Go-Explore (Ecoffet et al., 2021) around a policy: finds routes to success for it to imitate.

From a cell it follows the policy, holds a few random actions, and follows the policy again. Each
cell keeps the route with the fewest forced steps, so that routes stay close to the policy.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from alfagent.genome import Floats
from alfagent.policies.exploration import FORCE, Experience, draw_noise
from alfagent.policies.network import Doubles
from alfagent.records import NO_PLACE

ROUND, TRIAL_STEPS = 32, 64  # trials at a time, and the length of each
MAX_HOLDS, MAX_HELD_STEPS, MAX_DELAY = 3, 12, 8
ROUTES = 8  # the search ends once it has this many


class Trial(NamedTuple):
    snapshot: Any
    forced: Floats  # (steps, n_outputs): added to the policy's noise


@dataclass(frozen=True)
class _Route:
    """The first `steps` of an episode that began where `before` ends."""

    before: _Route | None
    episode: Experience
    steps: int
    total_reward: float
    forced_steps: int

    def experience(self) -> Experience:
        parts, route = [self.episode.until(self.steps)], self
        while route.before:
            route = route.before
            parts.append(route.episode.until(route.steps))
        return Experience.joined(parts[::-1])


@dataclass
class _Cell:
    route: _Route
    snapshot: Any
    visits: int = 0


class Teacher:
    """One search. `play` runs trials for TRIAL_STEPS steps with the policy."""

    def __init__(self, heads: Doubles, play: Callable[[list[Trial]], list[Experience]]) -> None:
        self._heads, self._play = heads, play
        self._cells: dict[int, _Cell] = {}
        self._successes: list[_Route] = []

    def routes(self, episodes: list[Experience], budget: int, rng: Generator) -> list[Experience]:
        """Whole successful episodes, found within `budget` steps from the policy's own."""
        for episode in episodes:
            self._add(None, episode)
        n_outputs = episodes[0].noise.shape[1]
        while budget > 0 and self._cells and len(self._successes) < ROUTES:
            cells = self._draw(rng)
            routes = [cell.route for cell in cells]
            played = self._play([Trial(e.snapshot, self._holds(n_outputs, rng)) for e in cells])
            for before, episode in zip(routes, played, strict=True):
                self._add(before, episode)
                budget -= len(episode.rewards)
        best = sorted(self._successes, key=lambda route: route.forced_steps)[:ROUTES]
        return [route.experience() for route in best]

    def _add(self, before: _Route | None, episode: Experience) -> None:
        earned, forced = (before.total_reward, before.forced_steps) if before else (0.0, 0)
        rewards = np.r_[earned, episode.rewards].cumsum().tolist()
        costs = np.r_[forced, episode.is_forced()].cumsum().tolist()
        for step, place, snapshot in episode.waypoints:
            cell = self._cells.get(place)
            if place != NO_PLACE and (cell is None or costs[step] < cell.route.forced_steps):
                route = _Route(before, episode, step, rewards[step], costs[step])
                self._cells[place] = _Cell(route, snapshot, cell.visits if cell else 0)
        if episode.success:
            steps = len(episode.rewards)
            self._successes.append(_Route(before, episode, steps, rewards[-1], costs[-1]))

    def _draw(self, rng: Generator) -> list[_Cell]:
        """Favouring those that are far along and seldom visited."""
        cells = sorted(self._cells.values(), key=lambda cell: cell.route.total_reward)
        ranks = np.arange(1, len(cells) + 1) / len(cells)
        weights = ranks**3 / (1 + np.array([cell.visits for cell in cells])) ** 2
        drawn = [cells[index] for index in rng.choice(len(cells), ROUND, p=weights / weights.sum())]
        for cell in drawn:
            cell.visits += 1
        return drawn

    def _holds(self, n_outputs: int, rng: Generator) -> Floats:
        """Noise so large that it alone decides the action, held for some steps after a delay."""
        count = int(rng.integers(MAX_HOLDS + 1))
        offsets = 10 * FORCE * draw_noise(self._heads, (count + 1, n_outputs), 1.0, rng)
        offsets[0] = 0
        lengths = [rng.integers(MAX_DELAY), *rng.integers(1, MAX_HELD_STEPS + 1, count)]
        return offsets.repeat(lengths, axis=0)
