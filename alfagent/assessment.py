"""How well an agent plays, on episodes that training never saw."""

import math
import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

from alfagent.alf import ALF
from alfagent.config import is_whole
from alfagent.envs.capabilities import Env, success_key_of
from alfagent.envs.randomness import global_generators_restored
from alfagent.errors import InputError
from alfagent.evaluation.rollout import EpisodeResult, RolloutRunner, RolloutSpec
from alfagent.runtime.interrupts import check_interrupt, cooperative_interrupts

EPISODES = 100
CONFIDENCE = 0.95


class Score(NamedTuple):
    episodes: int
    mean_reward: float
    std_reward: float
    successes: int | None  # None where an episode has no goal to reach

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's interval for the share of successes, which also holds at 0% and 100%."""
        z, n = statistics.NormalDist().inv_cdf((1 + CONFIDENCE) / 2), self.episodes
        share = (self.successes or 0) / n
        centre = share + z**2 / (2 * n)
        radius = z * math.sqrt(share * (1 - share) / n + z**2 / (4 * n**2))
        low, high = ((centre + sign * radius) / (1 + z**2 / n) for sign in (-1, 1))
        return max(low, 0.0), min(high, 1.0)

    def describe_successes(self) -> str:
        (low, high), successes = self.interval, self.successes or 0
        return (
            f"{successes:,} of {self.episodes:,} cleared, {successes / self.episodes:.1%} "
            f"(95% interval {low:.1%} to {high:.1%})"
        )

    def lines(self) -> list[str]:
        text = (
            f"Mean reward {self.mean_reward:,.2f} (standard deviation {self.std_reward:,.2f}) "
            f"over {self.episodes:,} episodes"
        )
        return [text if self.successes is None else f"{text}; {self.describe_successes()}"]

    def fields(self) -> dict[str, Any]:
        if self.successes is None:
            return {key: value for key, value in self._asdict().items() if value is not None}
        share = {"success_rate": self.successes / self.episodes, "interval": self.interval}
        return self._asdict() | share


def play_on(env: Env, model: ALF, seeds: Sequence[int]) -> list[EpisodeResult]:
    """The champion's episodes, one for each seed."""
    interface, network = model.policy.interface, model.policy.network
    interface.check_fits(env.observation_space, env.action_space)
    runner, max_steps = RolloutRunner(env, interface), model.config.max_episode_steps
    with global_generators_restored(), cooperative_interrupts():
        results = []
        for seed in seeds:
            check_interrupt()
            results.append(runner.play(RolloutSpec(network, seed, max_steps)))
        return results


def play_episodes(model: ALF, seeds: Sequence[int], **env_overrides: Any) -> list[EpisodeResult]:
    with model.borrow_env(**env_overrides) as env:
        return play_on(env, model, seeds)


def score(model: ALF, episodes: int = EPISODES, first_seed: int = 0, **env_overrides: Any) -> Score:
    """The champion's returns and successes on consecutive seeds.

    Args:
        model: the agent.
        episodes: how many to play.
        first_seed: training uses no seed below 2**30.
        env_overrides: for `model.make_env`. Without any, it plays in the model's own environment.
    """
    if not is_whole(episodes) or episodes < 1:
        raise InputError(f"episodes must be a whole number of at least 1, not {episodes!r}.")
    with model.borrow_env(**env_overrides) as env:
        results = play_on(env, model, range(first_seed, first_seed + episodes))
        successes = sum(each.success for each in results) if success_key_of(env) else None
    rewards = [each.total_reward for each in results]
    return Score(episodes, statistics.fmean(rewards), statistics.pstdev(rewards), successes)
