"""The "gradient" emitter, our addition: it trains a dense network by PPO, and emits the result."""

import functools
import math
import statistics
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from alfagent.evaluation.evaluator import Rollouts
from alfagent.evaluation.explorer import Exploration
from alfagent.evaluation.goal import Goal
from alfagent.policies.exploration import Experience, is_discrete
from alfagent.records import Component, Individual, Offspring, State
from alfagent.search.base import Problem
from alfagent.search.gradient.encoding import Encoding
from alfagent.search.gradient.ppo import PPO
from alfagent.search.gradient.sampler import Sampler
from alfagent.search.gradient.settings import settings_for

GRADIENT = "gradient"
MULTIPLY_ADDS_PER_STEP = 1e6  # take about as long as a step of a typical environment
TAUGHT_BELOW = 0.1  # the share of successes under which the teacher searches
# Generations lengthen as learning slows, so that fewer are validated and stored.
GROWTH_PER_UPDATE, MAX_GROWTH = 0.01, 3
MAX_STEPS = 4096  # of an episode; the critic estimates what would follow
FIRST_STEPS, STEPS_PER_UPDATE = 200, 5  # that limit, where episodes grow
SUCCESS_BONUS = 0.5  # of the typical return of a success


class GradientEmitter(Component):
    """Unlike other emitters it plays episodes of its own, and has one offspring at a time."""

    def __init__(self, problem: Problem, rollouts: Rollouts, goal: Goal) -> None:
        self._rollouts, self._goal, heads = rollouts, goal, rollouts.heads
        self._settings = settings = settings_for(rollouts.runner.is_compiled, is_discrete(heads))
        self._ppo = PPO(settings, heads, problem.observations, problem.interface.n_outputs)
        self._encoding = Encoding(self._ppo.actor)
        self.parent: Individual | None = None  # its last offspring
        self.waiting: Individual | None = None  # the same, until it has joined the population
        self._lengths: list[list[int]] = []  # of the episodes from the start, by recent batch
        self._record = -math.inf  # of a generation's mean return
        self._figures: dict[str, float] = {}  # of the last generation
        # Also of the last generation: its gain on the record, and its arithmetic, in steps.
        self.progress = self.cost = 0.0

    def ask(self, favourite: Individual, rng: Generator) -> Offspring:
        ppo = self._ppo
        if not ppo.updates:
            # A loaded agent may be one of this emitter's, which then learns on.
            matrices = self._encoding.matrices(favourite.genome)
            self.parent = favourite if matrices else None
            ppo.initialise(matrices, rng)
        max_steps = self._max_steps()
        returns, steps = self._learn(max_steps, rng)
        mean = statistics.fmean(returns)
        if self._record == -math.inf:
            self._record = statistics.fmean(returns[: len(returns) // 2])
        self.progress, self._record = max(mean - self._record, 0.0), max(mean, self._record)
        if max_steps < self._max_steps() and max_steps in self._recent_lengths():
            self.forget_scores()  # the next returns will be of longer episodes
        self.cost = steps * ppo.multiply_adds_per_step() / MULTIPLY_ADDS_PER_STEP
        self._figures = self._figures | {"return": mean, "updates": ppo.updates}
        genome = self._encoding.genome(ppo.end_generation(), ppo.input_scaling())
        return Offspring(genome, [self.parent] if self.parent else [])

    def _learn(self, max_steps: int, rng: Generator) -> tuple[list[float], int]:
        """The returns of the episodes from the start, and the steps of all episodes."""
        threads, (shuffling,) = self._rollouts.pool.threads, rng.spawn(1)
        returns: list[float] = []
        batch: list[Experience] = []
        routes: list[Experience] = []
        pending: Callable[[], None] | None = None  # an update, while the next batch is played
        successes = steps = 0
        while not self._is_enough(len(returns), steps):
            sampler = self._sampler(rng)
            length = statistics.fmean(self._recent_lengths() or [self._settings.batch_steps])
            with threads.meanwhile(pending):
                fresh, restarted = sampler.batch(length, max_steps, batch, routes)
            if not returns and self._needs_teacher():
                routes = self._rewarded(sampler.routes(fresh))
            batch = fresh + restarted
            returns += [float(each.rewards.sum()) for each in fresh]
            successes += sum(each.success for each in fresh)
            steps += sum(len(each.rewards) for each in batch)
            self._lengths.append([len(each.rewards) for each in fresh])
            del self._lengths[: -self._settings.window]
            lesson = self._rewarded(batch), routes, shuffling, threads
            update = functools.partial(self._ppo.update, *lesson)
            if self._settings.overlapped:
                pending = update
            else:
                update()
        if pending:
            pending()
        if self._goal.by_success:
            self._figures = {"success": successes / len(returns), "routes": len(routes)}
        return returns, steps

    def _recent_lengths(self) -> list[int]:
        return [length for batch in self._lengths for length in batch]

    def _max_steps(self) -> int:
        if self._goal.by_success or not self._settings.episodes_grow:  # success may come late
            return MAX_STEPS
        return min(FIRST_STEPS + STEPS_PER_UPDATE * self._ppo.updates, MAX_STEPS)

    def _needs_teacher(self) -> bool:
        is_stuck = self._figures.get("success", 1.0) < TAUGHT_BELOW
        return is_stuck and is_discrete(self._rollouts.heads)

    def _is_enough(self, episodes: int, steps: int) -> bool:
        """A generation has at least the episodes of a population, so that validation is cheap."""
        least = self._rollouts.config.population_size
        is_many = episodes >= 2 * least and not self._rollouts.runner.is_compiled
        growth = min(1 + GROWTH_PER_UPDATE * self._ppo.updates, MAX_GROWTH)
        return episodes >= least and (is_many or steps >= growth * self._settings.generation_steps)

    def _sampler(self, rng: Generator) -> Sampler:
        ppo = self._ppo
        network = self._encoding.network(ppo.actor, ppo.input_scaling(), self._rollouts.heads)
        exploration = Exploration(ppo.deviation, waypoints=self._goal.by_success)
        return Sampler(self._rollouts, self._settings, network, exploration, rng)

    def _rewarded(self, episodes: list[Experience]) -> list[Experience]:
        """Where the goal is success, that earns a bonus, and nothing follows any other ending.

        Failure costs only the rewards that it forgoes. With a penalty, a policy that often fails
        learns to stand still.
        """
        if not self._goal.by_success:
            return episodes
        largest = max((abs(each.rewards.sum()) for each in episodes), default=0.0)
        bonus = SUCCESS_BONUS * abs(self._goal.nominal_return or 0.0) or max(largest, 1.0)
        return [
            each._replace(
                rewards=np.r_[each.rewards[:-1], bonus] if each.success else each.rewards,
                terminated=each.ended,
            )
            for each in episodes
        ]

    def forget_scores(self) -> None:
        self._record = -math.inf

    def metrics(self) -> dict[str, float]:
        return self._figures

    def state(self) -> State:
        return {
            "ppo": self._ppo.state(),
            "offspring": [self.parent, self.waiting],
            "lengths": self._lengths,
            "record": self._record,
            "figures": self._figures,
        }

    def restore(self, state: State) -> None:
        self._ppo.restore(state["ppo"])
        (self.parent, self.waiting), self._figures = state["offspring"], state["figures"]
        self._lengths = [[int(length) for length in batch] for batch in state["lengths"]]
        self._record = float(state["record"])
