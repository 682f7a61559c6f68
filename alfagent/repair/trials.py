"""What a patch is worth, in episodes saved, from short stretches that start where it acts."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from alfagent.evaluation.episode import Outcome
from alfagent.evaluation.evaluator import Arena
from alfagent.evaluation.prefix import resumed
from alfagent.policies.network import Doubles
from alfagent.repair.bank import Bank, Steps
from alfagent.repair.patches import Patch

NODE_COST = 0.5  # in episodes
PARTIAL_CREDIT = 0.25  # for a stretch that fails at its very end
SLOWEST = 3  # times the steps that a stretch takes at the usual pace
FIRST_SAMPLE = 4  # stretches from each stratum; each round doubles it


def play_stretches(
    arena: Arena, bank: Bank, starts: list[tuple[Patch, int]], traced: bool = False
) -> list[tuple[float, Outcome]]:
    """Play each patch from a step of the bank, with that episode's luck.

    Each outcome comes with how much better it went than in the bank, from -1 to 1.
    """
    episodes = []
    for patch, step in starts:
        number, snapshot_step = bank.episode_of[step], step - bank.offset(step)
        episode = arena.episode(patch.network, seed=0, traced=traced)
        episode = resumed(episode, bank.traces[number], int(snapshot_step - bank.starts[number]))
        max_steps = min(episode.max_steps, SLOWEST * math.ceil(patch.reach / bank.pace))
        enough = patch.reach + bank.progress[step] - bank.progress[snapshot_step]
        episodes.append(episode._replace(max_steps=max_steps, enough=enough))
    outcomes = arena.play(episodes)
    reaches = np.array([patch.reach for patch, _ in starts])
    before = reaches - bank.progress_left(np.array([step for _, step in starts], np.int64))
    after = [
        0.0 if outcome.success else episode.enough - outcome.total_reward
        for episode, outcome in zip(episodes, outcomes, strict=True)
    ]
    gains = _credit(np.array(after) / reaches) - _credit(before / reaches)
    return list(zip(gains.tolist(), outcomes, strict=True))


def _credit(shortfall: Doubles) -> Doubles:
    return np.where(shortfall <= 0, 1, PARTIAL_CREDIT * (1 - shortfall).clip(0, 1))


@dataclass
class Stratum:
    steps: Steps  # in a random order
    gains: list[float] = field(default_factory=list)  # at the first of them

    def total(self) -> tuple[float, float]:
        """The gain over all steps, and its variance from one bank and sample to the next."""
        if not self.gains:
            return 0.0, 0.0
        total, squares = sum(self.gains), sum(gain * gain for gain in self.gains)
        weight = len(self.steps) / len(self.gains)
        # The half allows for a rare harm that the sample has missed.
        scatter = squares - total**2 / len(self.gains) + 0.5
        return weight * total, weight * squares + weight * (weight - 1) * scatter


class Trial:
    """A patch on a bank. It can gain only where the bank failed, so those steps are kept apart."""

    def __init__(self, patch: Patch, bank: Bank, rng: Generator) -> None:
        steps = bank.divergences(patch.network, np.array(patch.incoming), patch.reach)
        steps = rng.permutation(steps)
        failed = bank.progress_left(steps) < patch.reach
        self.patch, self.failed, self.passed = (
            patch,
            Stratum(steps[failed]),
            Stratum(steps[~failed]),
        )

    @property
    def strata(self) -> tuple[Stratum, Stratum]:
        return self.failed, self.passed

    @property
    def certainty(self) -> float:
        """The gain, less the cost of the nodes, in standard errors."""
        gain, variance = map(sum, zip(self.failed.total(), self.passed.total(), strict=True))
        return float(gain - NODE_COST * self.patch.growth) / (math.sqrt(variance) + 0.01)

    @property
    def harmed(self) -> Steps:
        return self.passed.steps[np.flatnonzero(np.array(self.passed.gains) < 0)]

    def is_complete(self, sample: int) -> bool:
        return all(len(each.gains) >= min(len(each.steps), sample) for each in self.strata)


def race(arena: Arena, bank: Bank, trials: list[Trial], limit: int, cut: float = 1) -> list[Trial]:
    """Sample more and more stretches for the trials with a chance. Returns those that got through.

    After each round only one in `cut` goes on.
    """
    finished, sample = [], FIRST_SAMPLE
    while trials:
        due = [
            (trial.patch, stratum, step)
            for trial in trials
            for stratum in trial.strata
            for step in stratum.steps[len(stratum.gains) : sample].tolist()
        ]
        results = play_stretches(arena, bank, [(patch, step) for patch, _, step in due])
        for (_, stratum, _), (gain, _) in zip(due, results, strict=True):
            stratum.gains.append(gain)
        finished += [trial for trial in trials if trial.is_complete(limit)]
        bar = math.log2(sample / 32) / 4  # a small sample gets the benefit of the doubt
        trials = [each for each in trials if not each.is_complete(limit) and each.certainty > bar]
        trials.sort(key=lambda trial: trial.certainty, reverse=True)
        trials, sample = trials[: max(2, math.ceil(len(trials) / cut))], 2 * sample
    return finished
