"""What all evaluators share: the goal, the counters and the log of measurements."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from alfagent.config import ALFConfig
from alfagent.evaluation.pool import Pool
from alfagent.evaluation.rollout import EpisodeResult, RolloutSpec
from alfagent.genome import Genome
from alfagent.policies.network import Doubles, Network, build_network
from alfagent.records import Evaluation, Individual, State


@dataclass(frozen=True)
class Goal:
    """What solves a task: a mean return, or a share of successful episodes. It may be neither."""

    target: float | None
    by_success: bool = False

    def score(self, total_reward: float, success: float) -> float:
        """The measure that `target` is for."""
        return float(success) if self.by_success else total_reward

    def standing(self, total_reward: float, success: float) -> tuple[float, float]:
        """Orders would-be champions."""
        return self.score(total_reward, success), total_reward

    def met_by(self, score: float) -> bool:
        return self.target is not None and score >= self.target


@dataclass
class Rollouts:
    """Plays episodes, and counts what was really run."""

    pool: Pool
    heads: Doubles
    goal: Goal
    config: ALFConfig
    seed: int
    num_evaluations: int = 0
    num_timesteps: int = 0
    watches: bool = False  # whether the strategy wants a glimpse of each individual

    def network(self, genome: Genome) -> Network:
        return build_network(genome, self.heads)

    def episode(
        self, network: Network, seed: int, recorded: bool = False, sampled: bool = False
    ) -> RolloutSpec:
        return RolloutSpec(network, seed, self.config.max_episode_steps, recorded, sampled)

    def play(self, episodes: Sequence[RolloutSpec]) -> list[EpisodeResult]:
        outcomes = self.pool.play(episodes)
        self.num_timesteps += sum(outcome.steps for outcome in outcomes)
        return outcomes

    def play_seeds(self, genome: Genome, seeds: Sequence[int]) -> list[EpisodeResult]:
        network = self.network(genome)
        return self.play([self.episode(network, seed) for seed in seeds])


class Evaluator(ABC):
    """Scores individuals, and keeps the champion."""

    def __init__(self, rollouts: Rollouts) -> None:
        self.rollouts = rollouts
        self.champion: Individual | None = None
        self.best_fitness: float | None = None
        self.solved = False
        self.witness: tuple[int, float] | None = None  # a seed, and the champion's return on it
        self.generation = 0
        self.log: list[Evaluation] = []  # of this generation

    def begin(self, generation: int) -> None:
        self.generation, self.log = generation, []

    @abstractmethod
    def evaluate(self, individuals: list[Individual]) -> None:
        """Set `fitness`, `success` and `merit`, and crown the best if it beats the champion."""

    def retrace(self, individuals: list[Individual]) -> None:  # noqa: B027
        """Rebuild the traces of a restored run. Their steps were counted when first played."""

    @property
    def members(self) -> list[Individual]:
        return [self.champion] if self.champion else []

    def metrics(self) -> dict[str, float]:
        return {}

    def state(self) -> State:
        return {
            "champion": self.champion and self.champion.id,
            "best_fitness": self.best_fitness,
            "solved": self.solved,
            "witness": self.witness,
        }

    def restore(self, state: State, individuals: Mapping[int, Individual]) -> None:
        self.champion = None if state["champion"] is None else individuals[state["champion"]]
        self.best_fitness, self.solved = state["best_fitness"], state["solved"]
        self.witness = state["witness"]

    def _note(
        self,
        individual: Individual,
        purpose: Literal["selection", "confirmation"],
        outcomes: Sequence[EpisodeResult],
    ) -> None:
        """Take these episodes as the individual's measurement."""
        individual.fitness = sum(outcome.total_reward for outcome in outcomes) / len(outcomes)
        individual.success = sum(outcome.success for outcome in outcomes) / len(outcomes)
        steps = sum(outcome.steps for outcome in outcomes)
        if purpose == "selection":
            self.rollouts.num_evaluations += steps > 0
            individual.observation_sample = outcomes[0].observation_sample
        self.log.append(
            Evaluation(
                individual.id, purpose, individual.fitness, individual.success, len(outcomes), steps
            )
        )
