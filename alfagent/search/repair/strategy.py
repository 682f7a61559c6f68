"""One line of descent. Each generation keeps the patches that save more episodes than they lose."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.random import Generator

from alfagent.genome import BIAS, INPUT, OUTPUT, Genome, Layer
from alfagent.policies.network import Doubles
from alfagent.records import ONLY_SPECIES, Individual, SpeciesCensus, State, Trajectory
from alfagent.search.alf.breeder import Breeder
from alfagent.search.alf.variation import pick
from alfagent.search.frontier.steering import Steering, steer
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


class Repair:
    def __init__(
        self, breeder: Breeder, evaluator: BankEvaluator, useful_actions: Doubles | None
    ) -> None:
        self._breeder, self._evaluator, self._rollouts = breeder, evaluator, evaluator.rollouts
        self._useful_actions = useful_actions
        self._steering = Steering(self._rollouts.heads, useful_actions)
        self.members: list[Individual] = []
        self._probation = Probation(self._rollouts)

    @property
    def favourite(self) -> Individual | None:
        return self._evaluator.leader

    def ask(self, rng: Generator, immigrants: list[Individual]) -> list[Individual]:
        if leader := self._evaluator.leader:
            self.members = [self._successor(leader, rng)]
        else:
            self.members = immigrants[:1] or [self._founder(rng)]
        self.members[0].species = ONLY_SPECIES
        return self.members

    def tell(self, rng: Generator) -> list[SpeciesCensus]:
        return [SpeciesCensus(ONLY_SPECIES, 1, self.members[0].fitness)]

    def metrics(self) -> dict[str, float]:
        return {}

    def state(self) -> State:
        return self._probation.state()

    def restore(self, state: State, individuals: Mapping[int, Individual]) -> None:
        assert self._evaluator.leader is not None
        self._probation.restore(state, self._evaluator.leader.genome)

    def _founder(self, rng: Generator) -> Individual:
        """It always takes the first useful action, so all that it does otherwise has a reason."""
        if self._useful_actions is None:
            return self._breeder.newcomer(rng)
        shape = self._breeder.variation
        layers = [Layer(1 + shape.n_inputs), Layer(shape.n_outputs)]
        idle = self._rollouts.network(Genome.unconnected(layers))
        matrix = np.zeros((shape.n_outputs, 1 + shape.n_inputs))
        nothing = np.zeros((1, shape.n_inputs), np.float32)
        matrix[:, BIAS] = steer(idle, nothing, 0, self._useful_actions[0], 1.0)
        genome = Genome.from_matrices(layers, {(INPUT, OUTPUT): matrix})
        return self._breeder.adopt(genome, (), ("init",))

    def _successor(self, leader: Individual, rng: Generator) -> Individual:
        genome, banks = leader.genome, self._evaluator.banks
        designer = Designer(genome, self._rollouts.heads, self._steering, banks.design)
        trials = [each for each in self._search(designer, rng) if each.certainty > MIN_CERTAINTY]
        trials.sort(key=lambda trial: trial.certainty, reverse=True)
        new = [trial.patch for trial in trials[:FINALISTS]] + designer.removals(REMOVAL_SHARE, rng)
        if not (patches := self._probation.review(new, genome, banks.check, rng)):
            return leader
        for patch in patches:
            genome = patch.applied_to(genome)
        operators = tuple(sorted({"repair" if each.growth > 0 else "prune" for each in patches}))
        return self._breeder.adopt(renumbered(without_dead_ends(genome)), [leader], operators)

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
