"""How well an agent plays, on episodes that training never saw."""

import math
import statistics
from collections.abc import Sequence
from contextlib import closing
from typing import Any, NamedTuple

from alfagent.alf import ALF
from alfagent.envs.capabilities import Env, success_key_of
from alfagent.errors import InputError
from alfagent.evaluation.rollout import EpisodeResult, RolloutRunner, RolloutSpec
from alfagent.mario.env import MarioEnv

EPISODES = 100
# The customary test of robustness.
PERTURBED_EPISODES, NOOP_MAX, STICKY_ACTION_PROB = 200, 30, 0.25
FIXED_START: dict[str, Any] = {"noop_max": 0, "sticky_action_prob": 0.0}
CONFIDENCE = 0.95
NOT_MARIO = "Idle starts and sticky actions are for Mario stages only."


class Score(NamedTuple):
    episodes: int
    mean_reward: float
    std_reward: float
    successes: int | None  # None where an episode has no goal to reach

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's interval for the share of successes, which stays sound at none and at all."""
        z, n = statistics.NormalDist().inv_cdf((1 + CONFIDENCE) / 2), self.episodes
        share = (self.successes or 0) / n
        centre = share + z**2 / (2 * n)
        radius = z * math.sqrt(share * (1 - share) / n + z**2 / (4 * n**2))
        low, high = ((centre + sign * radius) / (1 + z**2 / n) for sign in (-1, 1))
        return max(low, 0.0), min(high, 1.0)


class MarioScore(NamedTuple):
    fixed_start: Score
    perturbed: Score
    noop_max: int
    sticky_action_prob: float


def play_on(env: Env, model: ALF, seeds: Sequence[int]) -> list[EpisodeResult]:
    """The champion's episodes, one for each seed."""
    model.policy.interface.check_fits(env.observation_space, env.action_space)
    runner, max_steps = RolloutRunner(env, model.policy.interface), model.config.max_episode_steps
    return [runner.play(RolloutSpec(model.policy.network, seed, max_steps)) for seed in seeds]


def play_episodes(model: ALF, seeds: Sequence[int], **env_overrides: Any) -> list[EpisodeResult]:
    """The champion's episodes in a new environment."""
    with closing(model.make_env(**env_overrides)) as env:
        return play_on(env, model, seeds)


def score(model: ALF, episodes: int = EPISODES, first_seed: int = 0, **env_overrides: Any) -> Score:
    outcomes = play_episodes(model, range(first_seed, first_seed + episodes), **env_overrides)
    rewards, env = [outcome.total_reward for outcome in outcomes], model.get_env()
    has_goal = env is not None and success_key_of(env)
    successes = sum(outcome.success for outcome in outcomes) if has_goal else None
    return Score(episodes, statistics.fmean(rewards), statistics.pstdev(rewards), successes)


def score_mario(
    model: ALF,
    episodes: int = PERTURBED_EPISODES,
    first_seed: int = 0,
    noop_max: int | None = None,
    sticky_action_prob: float | None = None,
) -> MarioScore:
    """From the fixed start, and perturbed: as given, else as in training, else as is customary."""
    env = model.get_env()
    if not isinstance(env, MarioEnv):
        raise InputError(NOT_MARIO)
    trained = env.settings.noop_max, env.settings.sticky_action_prob
    noops, sticky = trained if env.settings.perturbed else (NOOP_MAX, STICKY_ACTION_PROB)
    noops = noops if noop_max is None else noop_max
    sticky = sticky if sticky_action_prob is None else sticky_action_prob
    perturbed = score(model, episodes, first_seed, noop_max=noops, sticky_action_prob=sticky)
    return MarioScore(score(model, 1, **FIXED_START), perturbed, noops, sticky)


def clears_on_nes_py(model: ALF) -> bool:
    """Whether the first episode that the agent clears is cleared on the stock emulator too."""
    seeds = range(10)
    outcomes = play_episodes(model, seeds)
    cleared = [seed for seed, outcome in zip(seeds, outcomes, strict=True) if outcome.success]
    return bool(cleared) and play_episodes(model, cleared[:1], backend="nes-py")[0].success
