"""Scoring for repair: fresh episodes until enough have failed, which are kept to learn from."""

import math
from typing import NamedTuple

from alfagent.evaluation.evaluator import Evaluator, Rollouts
from alfagent.evaluation.rollout import EpisodeResult
from alfagent.records import Individual, Result, State
from alfagent.runtime.seeding import Stream, episode_seeds, generator
from alfagent.search.repair.bank import Bank

BATCH, MAX_EPISODES = 32, 4000
# The first faults are plain to see. Later ones take more failures to tell from noise.
FIRST_FAILURES, MORE_FAILURES, MAX_FAILURES = 96, 12, 480
MAX_STEPS, MAX_INPUT_VALUES = 240_000, 24_000_000  # either takes about 400 MB on Mario


class Banks(NamedTuple):
    """Among many patches some look good by chance, so they are checked on other episodes."""

    design: Bank
    check: Bank


class BankEvaluator(Evaluator):
    """Scores one individual a generation, and keeps its episodes."""

    def __init__(self, rollouts: Rollouts) -> None:
        self.rollouts = rollouts
        self._leader: Individual | None = None
        self._generation = 0
        self._banks: Banks | None = None

    @property
    def banks(self) -> Banks:
        """The episodes of the last evaluation. A resumed run plays them again."""
        if self._banks is None and self._leader is not None:
            self._fill_banks(self._leader)
        assert self._banks is not None
        return self._banks

    def evaluate(self, candidates: list[Individual], generation: int) -> list[Result]:
        (leader,), self._generation = candidates, generation
        episodes = self.rollouts.counted(self._fill_banks(leader))
        self.rollouts.num_evaluations += 1
        fitness = sum(each.total_reward for each in episodes) / len(episodes)
        success = sum(each.success for each in episodes) / len(episodes)
        self._leader = leader.measured(fitness, success, fitness)
        return [Result(self._leader, len(episodes), sum(each.steps for each in episodes))]

    def metrics(self) -> dict[str, float]:
        return {"repair/success_rate": self._leader.success} if self._leader else {}

    def _fill_banks(self, individual: Individual) -> list[EpisodeResult]:
        self._banks = None  # or two generations' would be in memory at once
        rollouts, network = self.rollouts, self.rollouts.network(individual.genome)
        rng = generator(rollouts.seed, Stream.EPISODES, self._generation)
        failures_wanted = min(FIRST_FAILURES + MORE_FAILURES * self._generation, MAX_FAILURES)
        steps_left = min(MAX_STEPS, MAX_INPUT_VALUES / network.n_inputs)
        episodes: list[EpisodeResult] = []
        while failures_wanted > 0 and steps_left > 0 and len(episodes) < MAX_EPISODES:
            specs = [rollouts.spec(network, s, recorded=True) for s in episode_seeds(rng, BATCH)]
            episodes += (batch := rollouts.replay([e._replace(max_bytes=math.inf) for e in specs]))
            failures_wanted -= sum(not each.success for each in batch)
            steps_left -= sum(each.steps for each in batch)
        trajectories = [each.trajectory for each in episodes if each.trajectory]
        third = len(trajectories) // 3
        self._banks = Banks(Bank(trajectories[:third]), Bank(trajectories[third:]))
        return episodes

    def state(self) -> State:
        return {"leader": self._leader, "generation": self._generation}

    def restore(self, state: State) -> None:
        self._leader, self._generation = state["leader"], int(state["generation"])
