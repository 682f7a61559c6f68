"""Scoring where episodes vary: a race on shared seeds, and a champion proved on fresh ones."""

import itertools
import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from alfagent.evaluation.episode import Outcome
from alfagent.evaluation.evaluator import Arena, Evaluator, Goal
from alfagent.records import Individual, State
from alfagent.seeding import Stream, episode_seeds, generator

FIRST_TRIAL = 4  # episodes; each later trial doubles the count
# A champion has solved the task when its mean clears the target by this many standard errors:
# the first after all confirmation episodes, or the second after at least EARLY_EPISODES.
MARGIN, EARLY_MARGIN, EARLY_EPISODES = 2.0, 4.0, 32


@dataclass
class Tally:
    """An individual's episodes on fresh seeds, which had no part in its selection."""

    individual: Individual
    outcomes: list[Outcome] = field(default_factory=list)

    def standing(self, goal: Goal) -> tuple[float, float]:
        reward, success = np.mean([outcome[:2] for outcome in self.outcomes], axis=0).tolist()
        return goal.standing(reward, success)

    def lower_bound(self, goal: Goal, margin: float) -> float:
        scores = np.array([goal.score(each.total_reward, each.success) for each in self.outcomes])
        return float(scores.mean() - margin * scores.std(ddof=1) / math.sqrt(len(scores)))


class RacingEvaluator(Evaluator):
    def __init__(self, arena: Arena) -> None:
        super().__init__(arena)
        self._tally: Tally | None = None  # the champion's

    def evaluate(self, individuals: list[Individual]) -> None:
        if individuals:
            rng = generator(self.arena.seed, Stream.CONFIRMATION, self.generation)
            self._challenge(self._race(individuals), rng)
            self._confirm(rng)

    def _race(self, individuals: list[Individual]) -> Individual:
        """All play the same seeds, and the better third goes on to play as many again, and more."""
        arena, config = self.arena, self.arena.config
        rng = generator(arena.seed, Stream.EPISODES, self.generation)
        networks = {each: arena.network(each.genome) for each in individuals}
        played: dict[Individual, list[Outcome]] = {each: [] for each in individuals}
        order, n_running = list(individuals), len(individuals)
        for lap in range(config.race_rounds):
            running, seeds = order[:n_running], episode_seeds(rng, config.episodes * 2**lap)
            episodes = [arena.episode(networks[each], seed) for each in running for seed in seeds]
            outcomes = iter(arena.play(episodes))
            for each in running:
                played[each] += itertools.islice(outcomes, len(seeds))
                each.merit = statistics.fmean(outcome.total_reward for outcome in played[each])
            order[:n_running] = sorted(running, key=lambda each: each.merit, reverse=True)
            n_running = math.ceil(n_running / config.race_cut)
        # Means over different seeds do not compare, so nobody outranks one who ran further.
        for ahead, behind in itertools.pairwise(order):
            if len(played[behind]) < len(played[order[0]]) and behind.merit >= ahead.merit:
                behind.merit = math.nextafter(ahead.merit, -math.inf)
        for each in individuals:
            self._note(each, "selection", played[each])
        return order[0]

    def _challenge(self, winner: Individual, rng: Generator) -> None:
        """The race's winner takes the title if it stays ahead over as many fresh episodes."""
        goal, reigning, challenger = self.arena.goal, self._tally, Tally(winner)
        if reigning is not None:
            # The race flatters its winner, so one that is behind even there has no chance.
            raced = goal.standing(winner.fitness or 0.0, winner.success)
            if winner is reigning.individual or raced <= reigning.standing(goal):
                return
            self._extend(reigning, FIRST_TRIAL, rng)  # in case it got there by luck
        while True:
            self._extend(challenger, max(FIRST_TRIAL, len(challenger.outcomes)), rng)
            if reigning is not None and challenger.standing(goal) <= reigning.standing(goal):
                return
            if reigning is None or 2 * len(challenger.outcomes) > len(reigning.outcomes):
                self._tally = challenger
                return

    def _confirm(self, rng: Generator) -> None:
        """Play the champion on for as long as it may turn out to have solved the task."""
        goal, tally = self.arena.goal, self._tally
        assert tally is not None
        while goal.met_by(tally.standing(goal)[0]) and not self.solved:
            count = len(tally.outcomes)
            if count >= self.arena.config.confirmation_episodes:
                self.solved = goal.met_by(tally.lower_bound(goal, MARGIN))
                break
            if count >= EARLY_EPISODES and goal.met_by(tally.lower_bound(goal, EARLY_MARGIN)):
                self.solved = True
            else:
                self._extend(tally, count, rng)
        self.champion, self.best_fitness = tally.individual, tally.standing(goal)[1]

    def _extend(self, tally: Tally, count: int, rng: Generator) -> None:
        arena = self.arena
        if count := min(count, max(0, arena.config.confirmation_episodes - len(tally.outcomes))):
            network = arena.network(tally.individual.genome)
            outcomes = arena.play(
                [arena.episode(network, seed) for seed in episode_seeds(rng, count)]
            )
            # Earlier episodes count again towards the mean, but their steps do not.
            earlier = [outcome._replace(steps=0) for outcome in tally.outcomes]
            tally.outcomes = earlier + outcomes
            self._note(tally.individual, "confirmation", tally.outcomes)

    def state(self) -> State:
        outcomes = self._tally.outcomes if self._tally else []
        return super().state() | {"tally": [outcome[:2] for outcome in outcomes]}

    def restore(self, state: State, individuals: Mapping[int, Individual]) -> None:
        super().restore(state, individuals)
        outcomes = [Outcome(reward, success, 0, None) for reward, success in state["tally"]]
        self._tally = Tally(self.champion, outcomes) if self.champion else None
