"""Patches wait here until enough fresh episodes have shown them to be good, or not."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from alfagent.evaluation.evaluator import Rollouts
from alfagent.genome import Genome
from alfagent.records import Component, State
from alfagent.search.repair.bank import Bank
from alfagent.search.repair.patches import Patch
from alfagent.search.repair.trials import NO_EVIDENCE, Evidence, Trial, race

SAMPLE = 256  # the most stretches from a stratum
TO_ADD, TO_REMOVE = 1.7, 0.5  # the certainty that it takes
PATIENCE = 10  # generations
# Some patches only put a failure off, so they are now judged further ahead than when designed.
FURTHER = 1.5
MAX_OVERLAP = 0.25  # of the episodes that a patch saves, those that a surer one may save too


class Case(NamedTuple):
    patch: Patch
    evidence: Evidence = NO_EVIDENCE
    age: int = 0


class Probation(Component):
    def __init__(self, rollouts: Rollouts, n_inputs: int, n_outputs: int) -> None:
        self._rollouts, self._n_inputs, self._n_outputs = rollouts, n_inputs, n_outputs
        self._cases: list[Case] = []

    def review(self, new: list[Patch], genome: Genome, bank: Bank, rng: Generator) -> list[Patch]:
        """Try all patches on a bank of `genome` that none was designed on. Returns the proven."""
        cases = [Case(dataclasses.replace(each, reach=FURTHER * each.reach)) for each in new]
        ages = {}
        for patch, evidence, age in cases + self._cases:
            network = self._rollouts.network(patch.applied_to(genome))
            ages[Trial(patch, network, bank, rng, evidence)] = age
        trials = race(self._rollouts, bank, list(ages), SAMPLE)
        proven, self._cases = [], []
        saved: set[int] = set()
        for trial in sorted(trials, key=lambda trial: trial.certainty, reverse=True):
            episodes = set(bank.episode_of[trial.helped].tolist())
            if len(episodes & saved) > MAX_OVERLAP * len(episodes):
                continue
            if _is_proven(trial):
                proven.append(trial.patch)
                saved |= episodes
            elif trial.patch.growth > 0 and trial.evidence.gain >= 0 and ages[trial] < PATIENCE:
                self._cases.append(Case(trial.patch, trial.evidence, ages[trial] + 1))
        return proven

    def state(self) -> State:
        cases = [
            {"incoming": patch.incoming, "outgoing": patch.outgoing}
            | {"figures": [patch.reach, *evidence, age]}
            for patch, evidence, age in self._cases
        ]
        return {"cases": cases}

    def restore(self, state: State) -> None:
        self._cases = []
        for case in state["cases"]:
            reach, gain, variance, age = map(float, case["figures"])
            if not (0 < reach < math.inf and variance >= 0):
                raise ValueError("a patch's figures are out of range")
            incoming = case["incoming"].astype(np.float32).reshape(-1, 1 + self._n_inputs)
            outgoing = case["outgoing"].astype(np.float32).reshape(len(incoming), self._n_outputs)
            patch = Patch(reach, incoming, outgoing)
            self._cases.append(Case(patch, Evidence(gain, variance), int(age)))


def _is_proven(trial: Trial) -> bool:
    if trial.patch.growth < 0:
        return trial.certainty > TO_REMOVE
    # Its earlier gains may have come from failures that another patch has mended since.
    return trial.certainty > TO_ADD and trial.evidence.gain > trial.earlier.gain
