"""The "alf" emitter: the paper's crossover and mutation, at rates that depend on fitness."""

from itertools import compress

import numpy as np
from numpy.random import Generator

from alfagent.records import Individual, Offspring, State
from alfagent.search.alf import equations
from alfagent.search.alf.normaliser import FitnessNormaliser
from alfagent.search.alf.variation import Variation
from alfagent.search.base import Emitter, Pair, Problem

type Parent = Individual | Offspring


def variation_for(problem: Problem) -> Variation:
    interface, recurrent = problem.interface, problem.policy_class.recurrent
    return Variation(interface.n_inputs, interface.n_outputs, recurrent, problem.config)


class AlfEmitter(Emitter):
    name = "alf"

    def setup(self, problem: Problem) -> None:
        self._config, self.variation = problem.config, variation_for(problem)
        self._normaliser = FitnessNormaliser(problem.threshold)

    def ask(self, parents: list[Pair], rng: Generator) -> list[Offspring]:
        """An offspring for most pairs. By equation 6, the rest of the room is for newcomers."""
        used = equations.offspring_counts(np.ones(len(parents)), len(parents), self._config)
        return self.children_of(list(compress(parents, used)), rng)

    def tell(self, offspring: list[Individual], others: list[Individual]) -> None:
        self._normaliser.update([each.score for each in offspring + others])

    def children_of(self, parents: list[Pair], rng: Generator) -> list[Offspring]:
        # A judge's ratings change during selection, so `tell` has not seen them.
        self._normaliser.raise_best([parent.score for parent, _ in parents])
        return [self.child_of(parent, mate, self.variation, rng) for parent, mate in parents]

    def child_of(
        self, parent: Parent, mate: Parent, variation: Variation, rng: Generator
    ) -> Offspring:
        """A mutant of `parent`, which is first crossed with `mate` with probability P_cross."""
        parents, genome, operators = [parent], parent.genome, []
        progress = self._normaliser.progress(parent.score)
        if mate != parent and rng.random() < variation.config.crossover_probability:
            fitter, weaker = parents = sorted([parent, mate], key=lambda e: e.rank, reverse=True)
            high, low = (self._normaliser.progress(each.score) for each in parents)
            share = high / (high + low) if high else 0.5
            genome = variation.cross(fitter.genome, weaker.genome, share, rng)
            progress, operators = (high + low) / 2, ["crossover"]
        genome, mutations = variation.mutate(genome, progress, rng)
        return Offspring(genome, parents, (*operators, *mutations))

    def forget_scores(self) -> None:
        self._normaliser.forget_scores()

    def state(self) -> State:
        return self._normaliser.state()

    def restore(self, state: State) -> None:
        self._normaliser.restore(state)
