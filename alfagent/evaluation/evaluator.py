"""What evaluators share: their interface, and a way to play episodes and count them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from alfagent.config import ALFConfig
from alfagent.envs.randomness import global_generators_restored
from alfagent.evaluation.pool import Pool
from alfagent.evaluation.rollout import EpisodeResult, RolloutRunner, RolloutSpec
from alfagent.genome import Genome
from alfagent.policies.network import Doubles, Network, build_network
from alfagent.records import Component, Individual, Result


class NotDeterministicError(Exception):
    """An environment that was believed to be deterministic has shown that it is not."""


@dataclass
class Rollouts:
    """Plays episodes, and counts what was really run."""

    pool: Pool
    runner: RolloutRunner  # on the user's own environment, not a worker's copy
    heads: Doubles
    config: ALFConfig
    seed: int  # the run's
    num_evaluations: int = 0
    num_episodes: int = 0
    num_timesteps: int = 0

    def network(self, genome: Genome) -> Network:
        return build_network(genome, self.heads)

    def spec(self, network: Network, seed: int, **wanted: bool) -> RolloutSpec:
        return RolloutSpec(network, seed, self.config.max_episode_steps, **wanted)  # type: ignore[arg-type]

    def play(self, specs: Sequence[RolloutSpec]) -> list[EpisodeResult]:
        return self.counted(self.replay(specs))

    def play_here(self, spec: RolloutSpec) -> EpisodeResult:
        """On the user's own environment, where any change that workers missed will show."""
        with global_generators_restored():
            return self.counted([self.runner.play(spec)])[0]

    def replay(self, specs: Sequence[RolloutSpec]) -> list[EpisodeResult]:
        """Without counting them, for episodes that were counted when first played."""
        if self.runner.is_compiled or not specs:  # a simulator leaves the global generators alone
            return self.pool.play(specs)
        with global_generators_restored():
            return self.pool.play(specs)

    def counted(self, episodes: list[EpisodeResult]) -> list[EpisodeResult]:
        self.num_episodes += len(episodes)
        self.num_timesteps += sum(episode.steps for episode in episodes)
        return episodes


class Evaluator(Component, ABC):
    """Scores candidates. It changes nothing that it is given."""

    @abstractmethod
    def evaluate(self, candidates: list[Individual], generation: int) -> list[Result]:
        """A measured copy of each candidate, in order. Their scores compare with each other."""

    def with_trajectories(self, individuals: list[Individual]) -> list[Individual]:
        """Copies with the trajectories that they had before they were saved."""
        return individuals
