"""One line of descent. Each generation keeps the patches that save more episodes than they lose."""

import dataclasses
import math
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.random import Generator

from alfagent.evolution.breeder import Breeder
from alfagent.evolution.pruning import renumbered, without_dead_ends
from alfagent.evolution.steering import Steering, steer
from alfagent.evolution.variation import pick
from alfagent.genome import BIAS, INPUT, OUTPUT, Genome, Layer
from alfagent.policies.network import Doubles
from alfagent.records import Individual, SpeciesCensus, State, Trace
from alfagent.repair.evaluator import BankEvaluator
from alfagent.repair.patches import Designer, Mend, Patch
from alfagent.repair.trials import Trial, play_stretches, race

SPECIES = 0  # the only one
MENDS_PER_FAILURE, ROUND = 8, 48
EXTENDED_SHARE, MAX_DETECTORS = 0.4, 6  # of a round's mends; in one mend
NARROWED = ROUND // 4
MIN_GAIN = 0.02  # on the stretch that a mend was designed for
REMOVAL_SHARE = 0.05  # of the detectors, tried in each generation
DESIGN_SAMPLE, CHECK_SAMPLE = 32, 256  # the most stretches from a stratum
DESIGN_CERTAINTY, CHECK_CERTAINTY = 1.0, 0.7  # standard errors
# Some patches only put a failure off, so the check looks further ahead.
CHECK_REACH = 1.5
MAX_OVERLAP = 0.25  # of the episodes that a patch saves, those that a better one saves too


class Repair:
    def __init__(
        self, breeder: Breeder, evaluator: BankEvaluator, useful_actions: Doubles | None
    ) -> None:
        self._breeder, self._evaluator, self._arena = breeder, evaluator, evaluator.arena
        self._useful_actions = useful_actions
        self._steering = Steering(self._arena.heads, useful_actions)
        self.members: list[Individual] = []

    @property
    def favourite(self) -> Individual | None:
        return self._evaluator.leader

    def ask(self, rng: Generator, immigrants: list[Individual]) -> list[Individual]:
        if leader := self._evaluator.leader:
            self.members = [self._successor(leader, rng)]
        else:
            self.members = immigrants[:1] or [self._founder(rng)]
        self.members[0].species = SPECIES
        return self.members

    def tell(self, rng: Generator) -> list[SpeciesCensus]:
        return [SpeciesCensus(SPECIES, 1, self.members[0].fitness)]

    def metrics(self) -> dict[str, float]:
        return {}

    def state(self) -> State:
        """The evaluator has the leader, and there is nothing else."""
        return {}

    def restore(self, state: State, individuals: Mapping[int, Individual]) -> None:
        pass

    def _founder(self, rng: Generator) -> Individual:
        """It always takes the first useful action, so all that it does otherwise has a reason."""
        if self._useful_actions is None:
            return self._breeder.newcomer(rng)
        shape = self._breeder.variation
        layers = [Layer(1 + shape.n_inputs), Layer(shape.n_outputs)]
        idle = self._arena.network(Genome.unconnected(layers))
        matrix = np.zeros((shape.n_outputs, 1 + shape.n_inputs))
        nothing = np.zeros((1, shape.n_inputs), np.float32)
        matrix[:, BIAS] = steer(idle, nothing, 0, self._useful_actions[0], 1.0)
        genome = Genome.from_matrices(layers, {(INPUT, OUTPUT): matrix})
        return self._breeder.adopt(genome, (), ("init",))

    def _successor(self, leader: Individual, rng: Generator) -> Individual:
        genome, bank = leader.genome, self._evaluator.banks.design
        designer = Designer(genome, self._arena.heads, self._steering, bank)
        candidates = [*self._promising(designer, rng), *designer.removals(REMOVAL_SHARE, rng)]
        if not (patches := list(self._proven(candidates, rng))):
            return leader
        for patch in patches:
            genome = patch.applied_to(genome)
        operators = tuple(sorted({"repair" if each.growth > 0 else "prune" for each in patches}))
        return self._breeder.adopt(renumbered(without_dead_ends(genome)), [leader], operators)

    def _promising(self, designer: Designer, rng: Generator) -> Iterator[Patch]:
        """Mends that save the episode that they were designed for, and then do well on the rest."""
        arena, bank = self._arena, self._evaluator.banks.design
        near_misses: list[tuple[Mend, Trace]] = []
        drafts: list[Mend | None] = []
        for _ in range(math.ceil(MENDS_PER_FAILURE * len(bank.failures) / ROUND)):
            while len(drafts) < ROUND:
                if near_misses and rng.random() < EXTENDED_SHARE:
                    mend, trace = near_misses.pop(pick(rng, len(near_misses)))
                    drafts.append(designer.extended(mend, trace, rng))
                else:
                    drafts.append(designer.fresh(rng))
            mends, near_misses, trials = [mend for mend in drafts if mend], [], {}
            arena.num_evaluations += len(mends)
            starts = [(mend.patch, mend.source) for mend in mends]
            results = play_stretches(arena, bank, starts, traced=True)
            for mend, (gain, outcome) in zip(mends, results, strict=True):
                if gain > MIN_GAIN:
                    trials[Trial(mend.patch, bank, rng)] = mend
                elif outcome.trace and mend.patch.growth < MAX_DETECTORS:
                    near_misses.append((mend, outcome.trace))
            contenders = [trial for trial in trials if len(trial.failed.steps) > 1]
            finished = race(arena, bank, contenders, DESIGN_SAMPLE, cut=2)
            yield from (trial.patch for trial in finished if trial.certainty > DESIGN_CERTAINTY)
            too_wide = [each for each in contenders if each.patch.growth == 1 and each.harmed.size]
            too_wide.sort(key=lambda trial: trial.failed.total()[0], reverse=True)
            drafts = [designer.narrowed(trials[t], t.harmed, rng) for t in too_wide[:NARROWED]]

    def _proven(self, patches: list[Patch], rng: Generator) -> Iterator[Patch]:
        """Those that hold up on other episodes, less any that repeat a better one's work."""
        bank = self._evaluator.banks.check
        patches = [dataclasses.replace(each, reach=CHECK_REACH * each.reach) for each in patches]
        trials = race(self._arena, bank, [Trial(each, bank, rng) for each in patches], CHECK_SAMPLE)
        saved: set[int] = set()
        for trial in sorted(trials, key=lambda trial: trial.certainty, reverse=True):
            helped = trial.failed.steps[np.flatnonzero(np.array(trial.failed.gains) > 0)]
            episodes = set(bank.episode_of[helped].tolist())
            is_new = len(episodes & saved) <= MAX_OVERLAP * len(episodes)
            if trial.certainty > CHECK_CERTAINTY and is_new:
                saved |= episodes
                yield trial.patch
