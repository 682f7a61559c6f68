"""Scoring where the same actions always give the same episode: one episode a genome, for good."""

import math

from alfagent.evaluation.evaluator import Evaluator, Rollouts
from alfagent.evaluation.prefix import divergence, replay
from alfagent.evaluation.rollout import EpisodeResult
from alfagent.genome import Genome
from alfagent.records import Heritage, Individual, Trajectory
from alfagent.runtime.seeding import Stream, episode_seeds, generator

CONFIRMATION_EPISODES = 2


class DeterministicEvaluator(Evaluator):
    """With `traced`, individuals keep their episode, for offspring to reuse and branch off."""

    def __init__(self, rollouts: Rollouts, recorded: bool) -> None:
        super().__init__(rollouts)
        self.recorded = recorded
        self.saw_noise = False  # a winner did otherwise on fresh seeds
        (self._seed,) = episode_seeds(generator(rollouts.seed, Stream.EPISODES), 1)

    def evaluate(self, individuals: list[Individual]) -> None:
        unscored = [individual for individual in individuals if individual.fitness is None]
        outcomes = self._play([(each.genome, each.heritage) for each in unscored])
        for individual, outcome in zip(unscored, outcomes, strict=True):
            self._score(individual, outcome)
        best = max(self.members + individuals, key=self._standing, default=None)
        if best is not None and best is not self.champion:
            self._crown(best)

    def retrace(self, individuals: list[Individual]) -> None:
        lacking = [each for each in individuals if self.recorded and each.fitness is not None]
        networks = [self.rollouts.network(individual.genome) for individual in lacking]
        episodes = [
            self.rollouts.episode(network, self._seed, recorded=True) for network in networks
        ]
        for individual, outcome in zip(lacking, self.rollouts.pool.play(episodes), strict=True):
            individual.trajectory = outcome.trajectory

    def winning_trace(self, genome: Genome, similar: Trajectory) -> Trajectory | None:
        """The genome's episode, if that reaches the goal."""
        if not similar.snapshots:  # each try would cost a whole episode, so take only free ones
            acts_alike = divergence(self.rollouts.network(genome), Heritage(similar)) is None
            return similar if acts_alike else None
        (outcome,) = self._play([(genome, Heritage(similar))])
        self.rollouts.num_evaluations += outcome.steps > 0
        wins = self.rollouts.goal.met_by(
            self.rollouts.goal.score(outcome.total_reward, outcome.success)
        )
        return outcome.trajectory if wins else None

    def succeed(self, heir: Individual, trajectory: Trajectory) -> None:
        """Make a winner's smaller self the champion."""
        self._score(heir, EpisodeResult.repeating(trajectory))
        self._crown(heir)

    def _play(self, genomes: list[tuple[Genome, Heritage | None]]) -> list[EpisodeResult]:
        rollouts = self.rollouts
        episodes = [
            rollouts.episode(rollouts.network(genome), self._seed, self.recorded, rollouts.watches)
            for genome, _ in genomes
        ]
        return replay(episodes, [heritage for _, heritage in genomes], rollouts.play)

    def _score(self, individual: Individual, outcome: EpisodeResult) -> None:
        self._note(individual, "selection", [outcome])
        individual.merit = outcome.total_reward
        individual.trajectory, individual.heritage = outcome.trajectory, None

    def _standing(self, individual: Individual) -> tuple[float, float]:
        return self.rollouts.goal.standing(individual.fitness or 0.0, individual.success)

    def _crown(self, individual: Individual) -> None:
        rollouts, (score, fitness) = self.rollouts, self._standing(individual)
        self.champion, self.best_fitness, self.solved = individual, fitness, False
        self.witness = self._seed, fitness
        if rollouts.goal.met_by(score):
            # From the start and on other seeds, in case the environment only seemed to repeat.
            rng = generator(rollouts.seed, Stream.CONFIRMATION, self.generation)
            seeds = episode_seeds(rng, CONFIRMATION_EPISODES)
            outcomes = rollouts.play_seeds(individual.genome, seeds)
            self._note(individual, "confirmation", outcomes)
            self.solved = all(math.isclose(each.total_reward, fitness) for each in outcomes)
            self.saw_noise = not self.solved
