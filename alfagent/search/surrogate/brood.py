"""Brood selection (Tackett, 1994) on a surrogate's predictions: only the best candidate plays."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from alfagent.policies.network import Doubles
from alfagent.records import Offspring
from alfagent.search.alf.emitter import AlfEmitter, Parent
from alfagent.search.base import Pair
from alfagent.search.pruning import trimmed
from alfagent.search.surrogate.classifiers import Predictor
from alfagent.search.surrogate.features import DEVIATION, GaussianProcess
from alfagent.search.verdicts import Verdict

PER_ROUND = 2  # candidates for each pair
UCB_WEIGHT = 12.0  # on the posterior deviation; without it, near copies of the parents would win
PARSIMONY = 0.6  # on the logarithm of size; without it, the UCB term would reward added nodes
NO_GROWTH = {"node_mutation_share": 0, "layer_mutation_share": 0}


@dataclass(frozen=True)
class BroodSelection:
    emitter: AlfEmitter
    process: GaussianProcess
    predict: Predictor

    def breed(self, parents: list[Pair], size: int, rng: Generator) -> list[Offspring]:
        """For each pair, the most promising of `size` descendants.

        Each round's leaders are the next round's parents, so changes add up without an episode.
        """
        pairs: list[tuple[Parent, Parent]] = list(parents)
        rivals = self.process.profiles([parent for parent, _ in parents])
        leaders: dict[int, Offspring] = {}
        to_beat, variation = np.full(len(pairs), -np.inf), self.emitter.variation
        # Crossover keeps both parents' nodes, so growth in every round would soon add up.
        without_growth = replace(variation, config=variation.config.updated(NO_GROWTH))
        for n_bred in range(0, size, PER_ROUND):
            draws = range(min(PER_ROUND, size - n_bred))
            broods = [[self.emitter.child_of(*e, variation, rng) for _ in draws] for e in pairs]
            for index, values in enumerate(self._acquisition(broods, rivals)):
                if index not in leaders or values.max() > to_beat[index]:
                    leaders[index] = _trimmed(broods[index][values.argmax()])
                    to_beat[index] = values.max()
            mates = rng.permutation(len(leaders)).tolist()
            pairs = [(leaders[index], leaders[mate]) for index, mate in enumerate(mates)]
            variation = without_growth
        return list(leaders.values())

    def _acquisition(self, broods: list[list[Offspring]], rivals: Doubles) -> Doubles:
        """(broods, candidates): the predicted edge over the rival, plus UCB, less parsimony."""
        candidates = [child for brood in broods for child in brood]
        profiles = self.process.profiles(candidates)
        odds = self.predict(profiles, rivals.repeat(len(broods[0]), axis=0))
        edge = odds[:, Verdict.FIRST] - odds[:, Verdict.SECOND]
        sizes = [each.genome.n_hidden + each.genome.n_connections for each in candidates]
        values = edge + UCB_WEIGHT * profiles[:, DEVIATION] - PARSIMONY * np.log1p(sizes)
        return np.reshape(values, (len(broods), -1))


def _trimmed(child: Offspring) -> Offspring:
    genome = trimmed(child.genome)
    trim = () if genome.layers == child.genome.layers else ("trim",)
    return Offspring(genome, child.parents, child.operators + trim)
