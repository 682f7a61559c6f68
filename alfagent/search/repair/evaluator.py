"""Scoring for repair: fresh episodes until enough have failed, which are kept to learn from."""

from collections.abc import Mapping
from typing import NamedTuple

from alfagent.evaluation.evaluator import Arena, Evaluator, Goal
from alfagent.evaluation.stats import Tally
from alfagent.records import Individual, State
from alfagent.search.repair.bank import Bank
from alfagent.runtime.seeding import Stream, episode_seeds, generator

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

    def __init__(self, arena: Arena) -> None:
        super().__init__(arena)
        self.leader: Individual | None = None

    @property
    def members(self) -> list[Individual]:
        return [each for each in (self.champion, self.leader) if each]

    def evaluate(self, individuals: list[Individual]) -> None:
        (leader,), goal = individuals, self.arena.goal
        test_size = self.arena.config.confirmation_episodes
        self.leader, tally = leader, self._fill_banks(leader)
        self.arena.num_timesteps += sum(outcome.steps for outcome in tally.outcomes)
        self._note(leader, "selection", tally.outcomes)
        if tally.clears(goal, test_size):  # asked every generation, so it takes a second opinion
            tally = self._confirm(leader, max(len(tally.outcomes), test_size))
            self.solved = tally.clears(goal, test_size)
        leader.merit = tally.mean_reward()
        if self.solved or not self._is_clearly_worse(tally):
            self.champion, self.best_fitness, self.witness = leader, leader.fitness, tally.witness

    def retrace(self, individuals: list[Individual]) -> None:
        if self.leader and not self.solved:
            self._fill_banks(self.leader)

    def metrics(self) -> dict[str, float]:
        return {"repair/success_rate": self.leader.success} if self.leader else {}

    def _is_clearly_worse(self, tally: Tally) -> bool:
        """Than the champion: in its share of successes or, if neither has any, in its return."""
        if (champion := self.champion) is None or champion is tally.individual:
            return False
        goal = self.arena.goal if champion.success or tally.individual.success else Goal(None)
        return tally.bounds(goal)[1] < goal.score(champion.fitness or 0.0, champion.success)

    def _fill_banks(self, individual: Individual) -> Tally:
        vars(self).pop("banks", None)  # or two generations' would be in memory at once
        arena, tally = self.arena, Tally(individual)
        network = arena.network(individual.genome)
        rng = generator(arena.seed, Stream.EPISODES, self.generation)
        failures_wanted = min(FIRST_FAILURES + MORE_FAILURES * self.generation, MAX_FAILURES)
        steps_left = min(MAX_STEPS, MAX_INPUT_VALUES / network.n_inputs)
        while failures_wanted > 0 and steps_left > 0 and len(tally.outcomes) < MAX_EPISODES:
            seeds = episode_seeds(rng, BATCH)
            episodes = [arena.episode(network, seed, traced=True) for seed in seeds]
            tally.add(seeds, outcomes := arena.pool.play(episodes))
            failures_wanted -= sum(not outcome.success for outcome in outcomes)
            steps_left -= sum(outcome.steps for outcome in outcomes)
        traces = [outcome.trace for outcome in tally.outcomes if outcome.trace]
        self.banks = Banks(Bank(traces[: len(traces) // 3]), Bank(traces[len(traces) // 3 :]))
        return tally

    def _confirm(self, individual: Individual, count: int) -> Tally:
        arena, tally = self.arena, Tally(individual)
        rng = generator(arena.seed, Stream.CONFIRMATION, self.generation)
        seeds = episode_seeds(rng, count)
        tally.add(seeds, arena.play_seeds(individual.genome, seeds))
        self._note(individual, "confirmation", tally.outcomes)
        return tally

    def state(self) -> State:
        leader = self.leader and self.leader.id
        return super().state() | {"leader": leader, "generation": self.generation}

    def restore(self, state: State, individuals: Mapping[int, Individual]) -> None:
        super().restore(state, individuals)
        self.leader, self.generation = individuals[state["leader"]], int(state["generation"])
