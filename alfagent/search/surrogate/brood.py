"""Broods, our addition: candidates compete and breed on forecasts, and only the last one plays."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from alfagent.policies.network import Doubles
from alfagent.records import Individual
from alfagent.search.alf.breeder import Breeder
from alfagent.search.pruning import trimmed
from alfagent.search.surrogate.classifiers import Predictor
from alfagent.search.surrogate.features import DEVIATION, GaussianProcess
from alfagent.search.verdicts import Pair, Verdict

LITTER = 2  # a couple's candidates in one round
UCB_WEIGHT = 12.0  # the worth of doubt, without which near copies of the parents would win
PARSIMONY = 0.6  # the cost of size, without which curiosity would fill networks with nodes
NO_GROWTH = {"node_mutation_share": 0, "layer_mutation_share": 0}


@dataclass(frozen=True)
class Brooder:
    breeder: Breeder
    profiler: GaussianProcess
    predict: Predictor

    def rear(self, couples: list[Pair], size: int, rng: Generator) -> list[Individual]:
        """For each couple, the most promising of `size` descendants.

        Each round's leaders are the next round's parents, so changes add up without an episode.
        The leaders enter the lineage, and the other candidates leave no record.
        """
        leaders = [parent for parent, _ in couples]
        rivals, to_beat = self.profiler.profiles(leaders), np.full(len(couples), -np.inf)
        for n_bred in range(0, size, LITTER):
            nursery, count = self._nursery(may_grow=not n_bred), min(LITTER, size - n_bred)
            litters = [[nursery.offspring(*each, rng) for _ in range(count)] for each in couples]
            for index, promises in enumerate(self._promises(litters, rivals)):
                if promises.max() > to_beat[index]:
                    leaders[index] = self._adopt(litters[index][promises.argmax()], couples[index])
                    to_beat[index] = promises.max()
            mates = rng.permutation(len(leaders))
            couples = [(leader, leaders[mate]) for leader, mate in zip(leaders, mates, strict=True)]
        return leaders

    def _nursery(self, may_grow: bool) -> Breeder:
        """Crossover keeps both parents' nodes, so growth in every round would soon add up."""
        variation = self.breeder.variation
        if not may_grow:
            variation = replace(variation, config=variation.config.updated(NO_GROWTH))
        return Breeder(variation, self.breeder.normaliser)

    def _promises(self, litters: list[list[Individual]], rivals: Doubles) -> Doubles:
        """A row for each litter: the odds against its rival, with the benefit of the doubt."""
        candidates = [child for litter in litters for child in litter]
        profiles = self.profiler.profiles(candidates)
        odds = self.predict(profiles, rivals.repeat(len(litters[0]), axis=0))
        edge = odds[:, Verdict.FIRST] - odds[:, Verdict.SECOND]
        sizes = [each.genome.n_hidden + each.genome.n_connections for each in candidates]
        promises = edge + UCB_WEIGHT * profiles[:, DEVIATION] - PARSIMONY * np.log1p(sizes)
        return np.reshape(promises, (len(litters), -1))

    def _adopt(self, child: Individual, couple: Pair) -> Individual:
        by_id = {parent.id: parent for parent in couple}
        parents = [by_id[number] for number in child.parents]
        genome = trimmed(child.genome)
        trim = () if genome.layers == child.genome.layers else ("trim",)
        return self.breeder.adopt(genome, parents, child.operators + trim)
