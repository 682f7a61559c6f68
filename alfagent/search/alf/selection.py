"""ALF's own selection: species, fitness sharing and the dynamic population size (DAP)."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from alfagent.policies.network import Doubles
from alfagent.records import ONLY_SPECIES, Extinction, Individual, State
from alfagent.search.alf import equations
from alfagent.search.alf.normaliser import FitnessNormaliser
from alfagent.search.alf.speciation import Mascots, pick_probes
from alfagent.search.base import Pair, Problem, Selection

type Members = dict[
    int, list[Individual]
]  # by species; the first survivor is its mascot (representative)

MIN_STRENGTH = 1e-3  # so that a species with a normalised fitness of 0 still has a share
REPLAYED_SHARE = 0.2  # of the survivors, the best that play again under noise

_rank = attrgetter("rank")


class Species(NamedTuple):
    founded: int  # generation
    improved: int  # the last generation in which a member beat the mascot


class SpeciesSelection(Selection):
    def setup(self, problem: Problem) -> None:
        self._config = problem.config
        self._normaliser = FitnessNormaliser(problem.threshold)
        self._species: dict[int, Species] = {}
        self._next_species, self._generation = problem.first_species, 0
        self._size = problem.config.population_size
        # Of the current generation.
        self._not_replayed: set[Individual] = set()
        self._extinctions: dict[int, Extinction] = {}

    def vacancies(self, survivors: list[Individual]) -> int:
        return max(0, self._size - len(survivors))

    def parents(self, survivors: list[Individual], count: int, rng: Generator) -> list[Pair]:
        """Each species breeds by its share of the fitness, and favours its better members."""
        species, ranked = _by_species(survivors), sorted(survivors, key=_rank, reverse=True)
        counts = equations.apportion(self._shares(species), count)
        quantiles = iter((rng.random((count, 2)) ** self._config.selection_pressure).tolist())
        pairs = []
        for members, n_pairs in zip(species.values(), counts, strict=True):
            mates = members if len(members) > 1 else ranked  # a species of one looks outside
            for _, (first, second) in zip(range(n_pairs), quantiles, strict=False):
                pairs.append((members[int(first * len(members))], mates[int(second * len(mates))]))
        return pairs

    def candidates(
        self, survivors: list[Individual], offspring: list[Individual], rng: Generator
    ) -> list[Individual]:
        """Under noise, only the mascots and the best survivors play again."""
        self._not_replayed = set()
        if not self.problem.noisy or any(each.fitness is None for each in survivors):
            return super().candidates(survivors, offspring, rng)
        best = sorted(survivors, key=_rank, reverse=True)
        mascots = [members[0] for members in _by_species(survivors).values()]
        replayed = dict.fromkeys(best[: math.ceil(REPLAYED_SHARE * len(best))] + mascots)
        self._not_replayed = set(survivors).difference(replayed)
        return [*offspring, *replayed]

    def speciate(self, population: list[Individual]) -> list[Individual]:
        """Each new member joins the most compatible mascot, or founds a species."""
        now = self._generation + 1
        existing = _by_species(each for each in population if each.species is not None)
        ids, mascots = list(existing), None
        if self._config.sss:
            episode = max(population, key=_rank).trajectory
            probes = pick_probes(self.problem.observations if episode is None else episode.inputs)
            mascots = Mascots([each[0].genome for each in existing.values()], probes, self._config)

        def classified(child: Individual) -> Individual:
            index = mascots.classify(child.genome) if mascots else len(ids)
            if index == len(ids):
                ids.append(self._next_species)
                self._species[self._next_species] = Species(now, now)
                self._next_species += 1
            return child.in_species(ids[index])

        return [classified(each) if each.species is None else each for each in population]

    def select(self, population: list[Individual], rng: Generator) -> list[Individual]:
        """Delete stale and weak species, then cull the others."""
        self._generation += 1
        self._normaliser.update(
            [each.score for each in population if each not in self._not_replayed]
        )
        species = {}
        for number, members in _by_species(population).items():
            species[number] = ranked = self._ranked(members)
            if ranked[0].score > members[0].score:
                self._species[number] = self._species[number]._replace(improved=self._generation)
        self._extinctions = self._failed(species)
        if self._config.dap:
            deleted_share = len(self._extinctions) / len(species)
            self._size = equations.next_population_size(self._size, deleted_share, self._config)
        kept = self._culled({n: each for n, each in species.items() if n not in self._extinctions})
        self._species = {number: self._species[number] for number in kept}
        return [member for members in kept.values() for member in members]

    def extinctions(self) -> Mapping[int, Extinction]:
        return self._extinctions

    def _ranked(self, members: list[Individual]) -> list[Individual]:
        """Best first, then those who did not play: their scores are from other seeds."""
        played = sorted(
            (e for e in members if e not in self._not_replayed), key=_rank, reverse=True
        )
        return played + [
            replace(e, score=played[-1].score) for e in members if e in self._not_replayed
        ]

    def _shares(self, species: Members) -> Doubles:
        """Each species' mean normalised fitness, as a share of the sum of those means."""
        progress = self._normaliser.progress
        means = [sum(progress(e.score) for e in group) / len(group) for group in species.values()]
        strengths = np.maximum(means, MIN_STRENGTH)
        return np.asarray(strengths / strengths.sum())

    def _failed(self, species: Members) -> dict[int, Extinction]:
        now, config = self._generation, self._config
        oldest_age = 1 + now - min(self._species[number].founded for number in species)
        best = max(species, key=lambda number: species[number][0].rank)
        failed: dict[int, Extinction] = {}
        for number, share in zip(species, self._shares(species).tolist(), strict=True):
            founded, improved = self._species[number]
            if number == best:
                continue
            if now - improved >= config.staleness:
                failed[number] = "stale"
            elif equations.is_weak(share, len(species), 1 + now - founded, oldest_age, config):
                failed[number] = "weak"
        return failed

    def _culled(self, species: Members) -> Members:
        """Without up to half of the individuals. Weaker species lose more, but never their best."""
        budget = sum(map(len, species.values())) // 2
        if not self._config.sss:  # every species is one individual, so sparing its best culls none
            return dict(sorted(species.items(), key=lambda item: item[1][0].rank)[budget:])
        shares = self._shares(species)
        spare = np.array([len(members) - 1 for members in species.values()])
        losses = spare * (1 - shares / shares.max() / 2)
        if not (total := min(budget, math.ceil(losses.sum()))):
            return species
        counts = equations.apportion(losses, total)
        return {
            number: members[: max(1, len(members) - count)]
            for (number, members), count in zip(species.items(), counts, strict=True)
        }

    def forget_scores(self) -> None:
        self._normaliser.forget_scores()

    def state(self) -> State:
        return {
            "species": [(number, *species) for number, species in self._species.items()],
            "next_species": self._next_species,
            "generation": self._generation,
            "size": self._size,
            "normaliser": self._normaliser.state(),
        }

    def restore(self, state: State) -> None:
        self._species = {number: Species(*dates) for number, *dates in state["species"]}
        self._next_species, self._generation = int(state["next_species"]), int(state["generation"])
        self._size = min(int(state["size"]), self._config.population_limit)
        self._normaliser.restore(state["normaliser"])


def _by_species(individuals: Iterable[Individual]) -> Members:
    species = defaultdict(list)
    for individual in individuals:
        species[individual.species or ONLY_SPECIES].append(individual)
    return dict(species)
