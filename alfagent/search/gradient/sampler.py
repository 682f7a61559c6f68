"""Plays the episodes from which PPO learns."""

from typing import Any

from numpy.random import Generator

from alfagent.evaluation.evaluator import Rollouts
from alfagent.evaluation.explorer import Exploration
from alfagent.policies.exploration import Experience
from alfagent.policies.network import Network
from alfagent.runtime.seeding import episode_seeds
from alfagent.search.gradient.settings import Settings
from alfagent.search.gradient.teacher import TRIAL_STEPS, Teacher, Trial

RESTART_SHARE = 0.5  # of a batch
RESTART_STEPS = 64  # expected of a restarted episode, which is cut off at twice that
RESTART_WINDOW = slice(-16, -1)  # of a failed episode's waypoints: its last 8 to 64 steps or so


class Sampler:
    """For one policy, which is `network` with the noise of `exploration`."""

    def __init__(
        self,
        rollouts: Rollouts,
        settings: Settings,
        network: Network,
        exploration: Exploration,
        rng: Generator,
    ) -> None:
        self._rollouts, self._settings = rollouts, settings
        self._network, self._exploration, self._rng = network, exploration, rng

    def batch(
        self, length: float, max_steps: int, earlier: list[Experience], routes: list[Experience]
    ) -> tuple[list[Experience], list[Experience]]:
        """Episodes from the start, which are expected to have this length, and restarted ones.

        A restart is from a snapshot just before one of the `earlier` failures, or along a route.
        """
        settings, rng = self._settings, self._rng
        earlier = earlier if self._exploration.waypoints else []
        failures = [each for each in earlier if each.ended and not each.success]
        groups = [
            [point for each in failures for point in each.waypoints[RESTART_WINDOW]],
            [point for each in routes for point in each.waypoints],
        ]
        groups = [each for each in groups if each]
        n_restarts = round(RESTART_SHARE * settings.batch_steps / RESTART_STEPS)
        restarts = [
            points[index].snapshot
            for points in groups
            for index in rng.permutation(len(points))[: n_restarts // len(groups)]
        ]
        pairs = round((settings.batch_steps - len(restarts) * RESTART_STEPS) / length / 2)
        count = min(2 * max(pairs, 1), self._rollouts.config.population_size)  # even, for two cores
        starts = [(None, max_steps, None)] * count
        played = self._play(starts + [(each, 2 * RESTART_STEPS, None) for each in restarts])
        return played[:count], played[count:]

    def routes(self, episodes: list[Experience]) -> list[Experience]:
        def play(trials: list[Trial]) -> list[Experience]:
            return self._play([(snapshot, TRIAL_STEPS, forced) for snapshot, forced in trials])

        teacher = Teacher(self._rollouts.heads, play)
        return teacher.routes(episodes, self._settings.generation_steps, self._rng)

    def _play(self, starts: list[tuple[Any, int, Any]]) -> list[Experience]:
        rollouts, seeds = self._rollouts, episode_seeds(self._rng, len(starts))
        specs = [
            rollouts.spec(self._network, seed)._replace(
                snapshot=snapshot,
                max_steps=min(max_steps, rollouts.config.max_episode_steps),
                exploration=self._exploration._replace(forced=forced),
            )
            for seed, (snapshot, max_steps, forced) in zip(seeds, starts, strict=True)
        ]
        return [each.experience for each in rollouts.play(specs) if each.experience]
