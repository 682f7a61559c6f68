"""What a patch is worth, in episodes saved, from short stretches that start where it acts."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from alfagent.evaluation.evaluator import Rollouts
from alfagent.evaluation.prefix import resumed
from alfagent.evaluation.rollout import EpisodeResult
from alfagent.policies.network import Doubles, Network
from alfagent.search.repair.bank import Bank, Steps
from alfagent.search.repair.patches import Patch

NODE_COST = 0.5  # in episodes
PARTIAL_CREDIT = 0.25  # for a stretch that fails at its very end
SLOWEST = 3  # times the steps that a stretch takes at the usual pace
FIRST_SAMPLE = 4  # stretches from each stratum; each round doubles it


class Stretch(NamedTuple):
    network: Network
    step: int  # of the bank
    reach: float


def play_stretches(
    rollouts: Rollouts, bank: Bank, stretches: list[Stretch], recorded: bool = False
) -> list[tuple[float, EpisodeResult]]:
    """Play each from its step, with that episode's noise, until it has gained its reach.

    Each outcome comes with how much better it went than in the bank, from -1 to 1.
    """
    episodes = []
    for network, step, reach in stretches:
        number, snapshot_step = bank.episode_of[step], step - bank.offset(step)
        episode = rollouts.spec(network, seed=0, recorded=recorded)
        episode = resumed(
            episode, bank.trajectories[number], int(snapshot_step - bank.starts[number])
        )
        max_steps = min(episode.max_steps, SLOWEST * math.ceil(reach / bank.pace))
        enough = reach + bank.progress[step] - bank.progress[snapshot_step]
        episodes.append(episode._replace(max_steps=max_steps, enough=enough))
    outcomes = rollouts.play(episodes)
    reaches = np.array([each.reach for each in stretches])
    before = reaches - bank.progress_left(np.array([each.step for each in stretches], np.int64))
    after = [
        0.0 if outcome.success else episode.enough - outcome.total_reward
        for episode, outcome in zip(episodes, outcomes, strict=True)
    ]
    gains = _credit(np.array(after) / reaches) - _credit(before / reaches)
    return list(zip(gains.tolist(), outcomes, strict=True))


def _credit(shortfall: Doubles) -> Doubles:
    return np.where(shortfall <= 0, 1, PARTIAL_CREDIT * (1 - shortfall).clip(0, 1))


class Evidence(NamedTuple):
    gain: float  # in episodes
    variance: float  # from one bank and sample to the next

    def plus(self, other: Evidence) -> Evidence:
        return Evidence(self.gain + other.gain, self.variance + other.variance)


NO_EVIDENCE = Evidence(0.0, 0.0)


@dataclass
class Stratum:
    steps: Steps  # in a random order
    gains: list[float] = field(default_factory=list)  # at the first of them

    def total(self) -> Evidence:
        """Scaled up to all the steps."""
        if not self.gains:
            return NO_EVIDENCE
        total, squares = sum(self.gains), sum(gain * gain for gain in self.gains)
        weight = len(self.steps) / len(self.gains)
        # The half allows for a rare harm that the sample has missed.
        scatter = squares - total**2 / len(self.gains) + 0.5
        return Evidence(weight * total, weight * squares + weight * (weight - 1) * scatter)


class Trial:
    """A patch on a bank. It can gain only where the bank failed, so those steps are kept apart."""

    def __init__(
        self,
        patch: Patch,
        network: Network,
        bank: Bank,
        rng: Generator,
        earlier: Evidence = NO_EVIDENCE,
    ) -> None:
        self.patch, self.network, self.earlier = patch, network, earlier
        steps = rng.permutation(bank.divergences(network, patch.incoming, patch.reach))
        failed = bank.progress_left(steps) < patch.reach
        self.failed, self.passed = Stratum(steps[failed]), Stratum(steps[~failed])

    @property
    def strata(self) -> tuple[Stratum, Stratum]:
        return self.failed, self.passed

    @property
    def evidence(self) -> Evidence:
        return self.earlier.plus(self.failed.total()).plus(self.passed.total())

    @property
    def certainty(self) -> float:
        """The gain, less the cost of the nodes, in standard errors."""
        gain, variance = self.evidence
        return (gain - NODE_COST * self.patch.growth) / (math.sqrt(variance) + 0.01)

    @property
    def helped(self) -> Steps:
        return self.failed.steps[np.flatnonzero(np.array(self.failed.gains) > 0)]

    @property
    def harmed(self) -> Steps:
        return self.passed.steps[np.flatnonzero(np.array(self.passed.gains) < 0)]

    def is_complete(self, sample: int) -> bool:
        return all(len(each.gains) >= min(len(each.steps), sample) for each in self.strata)


def race(
    rollouts: Rollouts, bank: Bank, trials: list[Trial], limit: int, cut: float = 1
) -> list[Trial]:
    """Sample more and more stretches for the trials with a chance. Returns those that got through.

    After each round only one in `cut` goes on.
    """
    finished, sample = [], FIRST_SAMPLE
    while trials:
        due = [
            (stratum, Stretch(trial.network, step, trial.patch.reach))
            for trial in trials
            for stratum in trial.strata
            for step in stratum.steps[len(stratum.gains) : sample].tolist()
        ]
        results = play_stretches(rollouts, bank, [stretch for _, stretch in due])
        for (stratum, _), (gain, _) in zip(due, results, strict=True):
            stratum.gains.append(gain)
        finished += [trial for trial in trials if trial.is_complete(limit)]
        bar = math.log2(sample / 32) / 4  # a small sample gets the benefit of the doubt
        trials = [each for each in trials if not each.is_complete(limit) and each.certainty > bar]
        trials.sort(key=lambda trial: trial.certainty, reverse=True)
        trials, sample = trials[: max(2, math.ceil(len(trials) / cut))], 2 * sample
    return finished
