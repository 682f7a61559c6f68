"""The champion, and the evidence behind `best_fitness` and `solved`."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple, Self

from alfagent.evaluation.evaluator import NotDeterministicError, Rollouts
from alfagent.evaluation.goal import Goal
from alfagent.evaluation.rollout import EpisodeResult
from alfagent.records import Component, Estimate, Evaluation, Individual, Result, State
from alfagent.runtime.seeding import Stream, episode_seeds, generator

# For each episode of a generation, the replays of the champion, and those of other candidates.
REPLAY_SHARE = 0.05


class ReferenceEpisode(NamedTuple):
    """An episode of the champion. Replaying it shows whether the environment has changed."""

    seed: int
    total_reward: float
    digest: int | None

    @classmethod
    def of(cls, seed: int, episode: EpisodeResult) -> Self:
        return cls(seed, episode.total_reward, episode.digest)

    def matches(self, episode: EpisodeResult) -> bool:
        is_close = math.isclose(self.total_reward, episode.total_reward, abs_tol=1e-9)
        return is_close and self.digest in (None, episode.digest)


class Best(Component, ABC):
    def __init__(self, rollouts: Rollouts, goal: Goal) -> None:
        self._rollouts, self._goal = rollouts, goal
        self.champion: Individual | None = None  # None until a fitness is measured
        self.reference: ReferenceEpisode | None = None
        self.solved = False
        self.reproducible = True  # false once the reference episode has gone otherwise

    @property
    @abstractmethod
    def estimate(self) -> Estimate | None:
        """The champion's mean return."""

    @abstractmethod
    def update(self, results: list[Result], generation: int) -> list[Evaluation]:
        """Let the generation's best challenge the champion. Returns the further measurements."""

    def state(self) -> State:
        return {"champion": self.champion, "reference": self.reference}

    def restore(self, state: State) -> None:
        self.champion = state["champion"]
        self.reference = state["reference"] and ReferenceEpisode(*state["reference"])


class DeterministicBest(Best):
    """The best single episode wins. Replays on new seeds check the belief that it always repeats.

    If one goes otherwise in any input or reward, `update` raises `NotDeterministicError`.
    """

    def __init__(self, rollouts: Rollouts, goal: Goal) -> None:
        super().__init__(rollouts, goal)
        rng = generator(rollouts.seed, Stream.CONFIRMATION)
        seeds = episode_seeds(rng, rollouts.config.confirmation_episodes)
        self._is_proven, self._any_seed = rollouts.runner.ignores_seeds(seeds), seeds[0]

    @property
    def estimate(self) -> Estimate | None:
        fitness = self.champion.fitness if self.champion else None
        return None if fitness is None else Estimate(fitness, 1, fitness, fitness)

    def update(self, results: list[Result], generation: int) -> list[Evaluation]:
        contenders = [self.champion] if self.champion else []
        best = max(contenders + [e.individual for e in results], key=self._standing, default=None)
        if best is None:
            return []
        played = [each.individual for each in results if each.steps]
        count = 0 if self._is_proven else max(1, int(REPLAY_SHARE * len(played)))
        log = self._spot_check(played, count, generation)
        if best is not self.champion:
            return log + self.crown(best, generation, count)
        return log + _confirmation(best, self._replay_champion(count, generation))

    def crown(self, winner: Individual, generation: int, replays: int = 0) -> list[Evaluation]:
        self.champion, fitness = winner, winner.fitness or 0.0
        self.reference = ReferenceEpisode(self._any_seed, fitness, None)
        may_solve = self._goal.met_by(self._standing(winner)[0])
        if self._is_proven:
            replays = 2 * may_solve  # from the start, as a check on prefix reuse
        else:
            replays = self._rollouts.config.confirmation_episodes if may_solve else max(2, replays)
        episodes = self._replay_champion(replays, generation)
        self.solved = may_solve and self._goal.applies_to(all(e.as_registered for e in episodes))
        return _confirmation(winner, episodes)

    def _standing(self, individual: Individual) -> tuple[float, float]:
        fitness = individual.fitness or 0.0
        return self._goal.measure(fitness, individual.success), fitness

    def _spot_check(
        self, played: list[Individual], count: int, generation: int
    ) -> list[Evaluation]:
        """Other candidates may reach stochastic states that the champion does not."""
        if not (count and played):
            return []
        rollouts, rng = (
            self._rollouts,
            generator(self._rollouts.seed, Stream.SPOT_CHECK, generation),
        )
        chosen = [played[index] for index in rng.choice(len(played), count, replace=False)]
        specs = [
            rollouts.spec(rollouts.network(each.genome), seed, checked=True)
            for each, seed in zip(chosen, episode_seeds(rng, count), strict=True)
        ]
        log = []
        for each, episode in zip(chosen, rollouts.play(specs), strict=True):
            _require_repeat(each, ReferenceEpisode(0, each.fitness or 0.0, None), episode)
            log += _confirmation(each, [episode])
        return log

    def _replay_champion(self, count: int, generation: int) -> list[EpisodeResult]:
        rollouts, champion, reference = self._rollouts, self.champion, self.reference
        if not (count and champion and reference):
            return []
        seeds = episode_seeds(generator(rollouts.seed, Stream.CONFIRMATION, generation), count)
        network = rollouts.network(champion.genome)
        first, *others = (rollouts.spec(network, seed, checked=True) for seed in seeds)
        episodes = [rollouts.play_here(first)]
        if reference.matches(episodes[0]):
            reference = self.reference = ReferenceEpisode.of(first.seed, episodes[0])
            episodes += rollouts.play(others)
        for each in episodes:
            _require_repeat(champion, reference, each)
        return episodes


def _require_repeat(player: Individual, before: ReferenceEpisode, again: EpisodeResult) -> None:
    if again.drew_random or again.success != player.success or not before.matches(again):
        raise NotDeterministicError


def _confirmation(player: Individual, episodes: list[EpisodeResult]) -> list[Evaluation]:
    figures = player.fitness or 0.0, player.success, len(episodes), sum(e.steps for e in episodes)
    return [Evaluation(player.id, "confirmation", *figures)] if episodes else []
