"""Scoring where the same actions always give the same episode: one episode a genome, for good."""

import math

from alfagent.evaluation.rollout import Outcome
from alfagent.evaluation.evaluator import Arena, Evaluator
from alfagent.evaluation.prefix import divergence, replay
from alfagent.genome import Genome
from alfagent.records import Heritage, Individual, Trace
from alfagent.runtime.seeding import Stream, episode_seeds, generator

CONFIRMATION_EPISODES = 2


class ExactEvaluator(Evaluator):
    """With `traced`, individuals keep their episode, for offspring to reuse and branch off."""

    def __init__(self, arena: Arena, traced: bool) -> None:
        super().__init__(arena)
        self.traced = traced
        self.saw_noise = False  # a winner did otherwise on fresh seeds
        (self._seed,) = episode_seeds(generator(arena.seed, Stream.EPISODES), 1)

    def evaluate(self, individuals: list[Individual]) -> None:
        unscored = [individual for individual in individuals if individual.fitness is None]
        outcomes = self._play([(each.genome, each.heritage) for each in unscored])
        for individual, outcome in zip(unscored, outcomes, strict=True):
            self._score(individual, outcome)
        best = max(self.members + individuals, key=self._standing, default=None)
        if best is not None and best is not self.champion:
            self._crown(best)

    def retrace(self, individuals: list[Individual]) -> None:
        lacking = [each for each in individuals if self.traced and each.fitness is not None]
        networks = [self.arena.network(individual.genome) for individual in lacking]
        episodes = [self.arena.episode(network, self._seed, traced=True) for network in networks]
        for individual, outcome in zip(lacking, self.arena.pool.play(episodes), strict=True):
            individual.trace = outcome.trace

    def winning_trace(self, genome: Genome, similar: Trace) -> Trace | None:
        """The genome's episode, if that reaches the goal."""
        if not similar.snapshots:  # each try would cost a whole episode, so take only free ones
            acts_alike = divergence(self.arena.network(genome), Heritage(similar)) is None
            return similar if acts_alike else None
        (outcome,) = self._play([(genome, Heritage(similar))])
        self.arena.num_evaluations += outcome.steps > 0
        wins = self.arena.goal.met_by(self.arena.goal.score(outcome.total_reward, outcome.success))
        return outcome.trace if wins else None

    def succeed(self, heir: Individual, trace: Trace) -> None:
        """Make a winner's smaller self the champion."""
        self._score(heir, Outcome.repeating(trace))
        self._crown(heir)

    def _play(self, genomes: list[tuple[Genome, Heritage | None]]) -> list[Outcome]:
        arena = self.arena
        episodes = [
            arena.episode(arena.network(genome), self._seed, self.traced, arena.watches)
            for genome, _ in genomes
        ]
        return replay(episodes, [heritage for _, heritage in genomes], arena.play)

    def _score(self, individual: Individual, outcome: Outcome) -> None:
        self._note(individual, "selection", [outcome])
        individual.merit = outcome.total_reward
        individual.trace, individual.heritage = outcome.trace, None

    def _standing(self, individual: Individual) -> tuple[float, float]:
        return self.arena.goal.standing(individual.fitness or 0.0, individual.success)

    def _crown(self, individual: Individual) -> None:
        arena, (score, fitness) = self.arena, self._standing(individual)
        self.champion, self.best_fitness, self.solved = individual, fitness, False
        self.witness = self._seed, fitness
        if arena.goal.met_by(score):
            # From the start and on other seeds, in case the environment only seemed to repeat.
            rng = generator(arena.seed, Stream.CONFIRMATION, self.generation)
            seeds = episode_seeds(rng, CONFIRMATION_EPISODES)
            outcomes = arena.play_seeds(individual.genome, seeds)
            self._note(individual, "confirmation", outcomes)
            self.solved = all(math.isclose(each.total_reward, fitness) for each in outcomes)
            self.saw_noise = not self.solved
