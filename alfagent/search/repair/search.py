"""One line of descent. Each generation keeps the patches that save more episodes than they lose."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from alfagent.genome import BIAS, INPUT, OUTPUT, Genome, Layer
from alfagent.records import (
    ONLY_SPECIES,
    Component,
    Individual,
    Offspring,
    Result,
    SpeciesCensus,
    Trajectory,
)
from alfagent.search.alf.emitter import variation_for
from alfagent.search.alf.variation import pick
from alfagent.search.base import Problem
from alfagent.search.births import Births
from alfagent.search.frontier.steering import Steering, steer
from alfagent.search.population import Census
from alfagent.search.pruning import renumbered, without_dead_ends
from alfagent.search.repair.evaluator import BankEvaluator
from alfagent.search.repair.patches import Designer, Mend
from alfagent.search.repair.probation import Probation
from alfagent.search.repair.trials import Stretch, Trial, play_stretches, race

# Mends are designed in rounds: at least so many for each failure, and one for so many steps.
ROUND, MENDS_PER_FAILURE, STEPS_PER_MEND = 48, 8, 80
NARROWED = 12  # of a round, the best of the round before that also did harm
EXTENDED_SHARE, MAX_DETECTORS = 0.4, 6  # of the rest; in one mend
MIN_GAIN = 0.02  # on the stretch that a mend was designed for
SAMPLE = 32  # the most stretches from a stratum
FINALISTS, MIN_CERTAINTY = 24, 0.45  # one saved episode and no lost one is just enough
REMOVAL_SHARE = 0.05  # of the detectors, tried in each generation


class RepairSearch:
    def __init__(
        self, problem: Problem, evaluator: BankEvaluator, founders: Sequence[Individual]
    ) -> None:
        self._variation, self._useful_actions = variation_for(problem), problem.useful_actions
        self._evaluator, self._rollouts, self._founders = evaluator, evaluator.rollouts, founders
        self._steering = Steering(self._rollouts.heads, problem.useful_actions)
        interface = problem.interface
        self._probation = Probation(self._rollouts, interface.n_inputs, interface.n_outputs)
        self.survivors: list[Individual] = []
        self.components: dict[str, Component] = {"probation": self._probation}

    @property
    def favourite(self) -> Individual:
        return self.survivors[0]

    def ask(self, births: Births, rng: Generator) -> list[Individual]:
        if not self.survivors:
            return list(self._founders[:1]) or [births.add(Offspring(self._founder(rng)), "init")]
        successor = self._successor(self.survivors[0], rng)
        return [births.add(successor, "repair")] if successor else self.survivors

    def tell(self, births: Births, results: list[Result], rng: Generator) -> Census:
        self.survivors = [leader := results[0].individual.in_species(ONLY_SPECIES)]
        born = self.survivors if births.individuals else []
        return Census(list(born), [leader], [SpeciesCensus(ONLY_SPECIES, 1, leader.fitness)])

    def _founder(self, rng: Generator) -> Genome:
        """It always takes the first useful action, so all that it does otherwise has a reason."""
        if self._useful_actions is None:
            return self._variation.minimal(rng)
        shape = self._variation
        layers = [Layer(1 + shape.n_inputs), Layer(shape.n_outputs)]
        idle = self._rollouts.network(Genome.unconnected(layers))
        matrix = np.zeros((shape.n_outputs, 1 + shape.n_inputs))
        nothing = np.zeros((1, shape.n_inputs), np.float32)
        matrix[:, BIAS] = steer(idle, nothing, 0, self._useful_actions[0], 1.0)
        return Genome.from_matrices(layers, {(INPUT, OUTPUT): matrix})

    def _successor(self, leader: Individual, rng: Generator) -> Offspring | None:
        genome, banks = leader.genome, self._evaluator.banks
        designer = Designer(genome, self._rollouts.heads, self._steering, banks.design)
        trials = [each for each in self._search(designer, rng) if each.certainty > MIN_CERTAINTY]
        trials.sort(key=lambda trial: trial.certainty, reverse=True)
        new = [trial.patch for trial in trials[:FINALISTS]] + designer.removals(REMOVAL_SHARE, rng)
        if not (patches := self._probation.review(new, genome, banks.check, rng)):
            return None
        for patch in patches:
            genome = patch.applied_to(genome)
        operators = tuple(sorted({"repair" if each.growth > 0 else "prune" for each in patches}))
        return Offspring(renumbered(without_dead_ends(genome)), [leader], operators)

    def _search(self, designer: Designer, rng: Generator) -> Iterator[Trial]:
        """Mends that save the episode that they were designed for, tried on the rest."""
        bank = self._evaluator.banks.design
        if not len(bank.failures):
            return
        count = max(MENDS_PER_FAILURE * len(bank.failures), len(bank) / STEPS_PER_MEND)
        near_misses: list[tuple[Mend, Trajectory]] = []
        drafts: list[Mend | None] = []
        for _ in range(math.ceil(count / ROUND)):
            while len(drafts) < ROUND:
                if near_misses and rng.random() < EXTENDED_SHARE:
                    mend, trajectory = near_misses.pop(pick(rng, len(near_misses)))
                    drafts.append(designer.extended(mend, trajectory, rng))
                else:
                    drafts.append(designer.fresh(rng))
            saving, near_misses = self._try_at_source([mend for mend in drafts if mend])
            mends = {Trial(mend.patch, mend.network, bank, rng): mend for mend in saving}
            yield from race(self._rollouts, bank, list(mends), SAMPLE, cut=2)
            too_wide = [trial for trial in mends if trial.patch.growth == 1 and trial.harmed.size]
            too_wide.sort(key=lambda trial: trial.failed.total().gain, reverse=True)
            drafts = [
                designer.narrowed(mends[trial], bank.inputs[trial.harmed], rng)
                for trial in too_wide[:NARROWED]
            ]

    def _try_at_source(self, mends: list[Mend]) -> tuple[list[Mend], list[tuple[Mend, Trajectory]]]:
        """Those that gain there, and the others with how they failed."""
        stretches = [Stretch(mend.network, mend.source, mend.patch.reach) for mend in mends]
        results = play_stretches(
            self._rollouts, self._evaluator.banks.design, stretches, recorded=True
        )
        self._rollouts.num_evaluations += len(mends)
        saving, near_misses = [], []
        for mend, (gain, outcome) in zip(mends, results, strict=True):
            if gain > MIN_GAIN:
                saving.append(mend)
            elif outcome.trajectory and mend.patch.growth < MAX_DETECTORS:
                near_misses.append((mend, outcome.trajectory))
        return saving, near_misses
