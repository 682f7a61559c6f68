"""Scoring for repair: fresh episodes until enough have failed, which are kept to learn from."""

from collections.abc import Mapping
from typing import NamedTuple

from alfagent.evaluation.evaluator import Evaluator, Goal, Rollouts
from alfagent.evaluation.stats import EpisodeStats
from alfagent.records import Individual, State
from alfagent.runtime.seeding import Stream, episode_seeds, generator
from alfagent.search.repair.bank import Bank

BATCH, MAX_EPISODES = 32, 4000
# The first faults are plain to see. Later ones take more failures to tell from bad luck.
FIRST_FAILURES, MORE_FAILURES, MAX_FAILURES = 96, 12, 480
MAX_STEPS, MAX_INPUT_VALUES = 240_000, 24_000_000  # either takes about 400 MB on Mario


class Banks(NamedTuple):
    """Among many patches some look good by luck, so other episodes have the last word."""

    design: Bank
    check: Bank


class BankEvaluator(Evaluator):
    """Scores one individual a generation, the leader."""

    banks: Banks  # the leader's

    def __init__(self, rollouts: Rollouts) -> None:
        super().__init__(rollouts)
        self.leader: Individual | None = None

    @property
    def members(self) -> list[Individual]:
        return [each for each in (self.champion, self.leader) if each]

    def evaluate(self, individuals: list[Individual]) -> None:
        (leader,), goal = individuals, self.rollouts.goal
        test_size = self.rollouts.config.confirmation_episodes
        self.leader, stats = leader, self._fill_banks(leader)
        self.rollouts.num_timesteps += sum(outcome.steps for outcome in stats.outcomes)
        self._note(leader, "selection", stats.outcomes)
        if stats.clears(goal, test_size):  # asked every generation, so it takes a second opinion
            stats = self._confirm(leader, max(len(stats.outcomes), test_size))
            self.solved = stats.clears(goal, test_size)
        leader.merit = stats.mean_reward()
        if self.solved or not self._is_clearly_worse(stats):
            self.champion, self.best_fitness, self.witness = leader, leader.fitness, stats.witness

    def retrace(self, individuals: list[Individual]) -> None:
        if self.leader and not self.solved:
            self._fill_banks(self.leader)

    def metrics(self) -> dict[str, float]:
        return {"repair/success_rate": self.leader.success} if self.leader else {}

    def _is_clearly_worse(self, stats: EpisodeStats) -> bool:
        """Than the champion: in its share of successes or, if neither has any, in its return."""
        if (champion := self.champion) is None or champion is stats.individual:
            return False
        goal = self.rollouts.goal if champion.success or stats.individual.success else Goal(None)
        return stats.bounds(goal)[1] < goal.score(champion.fitness or 0.0, champion.success)

    def _fill_banks(self, individual: Individual) -> EpisodeStats:
        vars(self).pop("banks", None)  # or two generations' would be in memory at once
        rollouts, stats = self.rollouts, EpisodeStats(individual)
        network = rollouts.network(individual.genome)
        rng = generator(rollouts.seed, Stream.EPISODES, self.generation)
        failures_wanted = min(FIRST_FAILURES + MORE_FAILURES * self.generation, MAX_FAILURES)
        steps_left = min(MAX_STEPS, MAX_INPUT_VALUES / network.n_inputs)
        while failures_wanted > 0 and steps_left > 0 and len(stats.outcomes) < MAX_EPISODES:
            seeds = episode_seeds(rng, BATCH)
            episodes = [rollouts.episode(network, seed, recorded=True) for seed in seeds]
            stats.add(seeds, outcomes := rollouts.pool.play(episodes))
            failures_wanted -= sum(not outcome.success for outcome in outcomes)
            steps_left -= sum(outcome.steps for outcome in outcomes)
        trajectories = [outcome.trajectory for outcome in stats.outcomes if outcome.trajectory]
        self.banks = Banks(
            Bank(trajectories[: len(trajectories) // 3]),
            Bank(trajectories[len(trajectories) // 3 :]),
        )
        return stats

    def _confirm(self, individual: Individual, count: int) -> EpisodeStats:
        rollouts, stats = self.rollouts, EpisodeStats(individual)
        rng = generator(rollouts.seed, Stream.CONFIRMATION, self.generation)
        seeds = episode_seeds(rng, count)
        stats.add(seeds, rollouts.play_seeds(individual.genome, seeds))
        self._note(individual, "confirmation", stats.outcomes)
        return stats

    def state(self) -> State:
        leader = self.leader and self.leader.id
        return super().state() | {"leader": leader, "generation": self.generation}

    def restore(self, state: State, individuals: Mapping[int, Individual]) -> None:
        super().restore(state, individuals)
        self.leader, self.generation = individuals[state["leader"]], int(state["generation"])
