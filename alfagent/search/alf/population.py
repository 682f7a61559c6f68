"""ALF's own selection: species, fitness sharing and the dynamic population (DAP)."""

import math
from collections.abc import Mapping
from typing import Literal

import numpy as np
from numpy.random import Generator

from alfagent.policies.network import Doubles
from alfagent.records import Individual, SpeciesCensus, State
from alfagent.search.alf import equations
from alfagent.search.alf.breeder import Breeder, rank
from alfagent.search.alf.speciation import Mascots, Species
from alfagent.search.base import Context, Explorer

type Extinction = Literal["stale", "weak", "culled"]

# Keeps a species at the floor from having no share at all.
MIN_STRENGTH = 1e-3
# Where episodes vary, the share of the survivors that play again. The rest have shown enough.
CONTENDER_SHARE = 0.2


class Population:
    def __init__(self, context: Context) -> None:
        self._context, self._config = context, context.breeder.config
        self._breeder: Breeder = context.breeder
        self._species: list[Species] = []
        self._next_species_id = 0
        self._size = self._config.population_size
        self._newborn: list[Individual] = []

    @property
    def members(self) -> list[Individual]:
        return [member for species in self._species for member in species.members] + self._newborn

    @property
    def favourite(self) -> Individual | None:
        return max(self.members, key=rank, default=None)

    def metrics(self) -> dict[str, float]:
        return {}

    def ask(self, rng: Generator, immigrants: list[Individual]) -> list[Individual]:
        """Fill the room that the last generation left."""
        survivors = self.members
        room = self._size - len(survivors)
        born = immigrants[:room]
        if self._species:
            explorer: Explorer | None = self._context.explorer
            if explorer:
                born += explorer.propose(room - len(born), rng)
            counts = equations.offspring_counts(self._shares(), room - len(born), self._config)
            for species, count in zip(self._species, counts, strict=True):
                # A species of one has to look outside for a mate.
                mates = species.members
                if len(mates) == 1 and count:
                    mates = sorted(survivors, key=rank, reverse=True)
                for _ in range(count):
                    parents = self._draw(species.members, rng), self._draw(mates, rng)
                    born.append(self._breeder.offspring(*parents, rng))
        self._newborn = born + [self._breeder.newcomer(rng) for _ in range(room - len(born))]
        if not self._context.noisy:
            return self.members
        survivors.sort(key=rank, reverse=True)
        return self._newborn + survivors[: math.ceil(CONTENDER_SHARE * len(survivors))]

    def tell(self, rng: Generator) -> list[SpeciesCensus]:
        """Sort the newborn into species, then delete species and cull the rest."""
        self._breeder.normaliser.update([member.merit for member in self.members])
        self._speciate()
        for species in self._species:
            species.members.sort(key=rank, reverse=True)
            if species.members[0].merit > species.record:
                species.record, species.improved = (
                    species.members[0].merit,
                    self._breeder.generation,
                )
        census = {species.id: _census(species) for species in self._species}

        extinct = self._failed_species()
        deleted_share = len(extinct) / len(self._species)
        self._species = [species for species in self._species if species.id not in extinct]
        extinct |= self._cull()
        if self._config.dap:
            self._size = equations.next_population_size(self._size, deleted_share, self._config)
        return [entry._replace(extinction=extinct.get(entry.id)) for entry in census.values()]

    def _draw(self, ranked: list[Individual], rng: Generator) -> Individual:
        return ranked[int(len(ranked) * rng.random() ** self._config.selection_pressure)]

    def _speciate(self) -> None:
        genomes = [species.members[0].genome for species in self._species]
        config, generation = self._config, self._breeder.generation
        mascots = Mascots(genomes, self._context.probes, config) if config.sss else None
        for child in self._newborn:
            index = mascots.classify(child.genome) if mascots else len(self._species)
            if index == len(self._species):
                self._species.append(Species(self._next_species_id, generation, generation))
                self._next_species_id += 1
            self._species[index].members.append(child)
            child.species = self._species[index].id
        self._newborn = []

    def _shares(self) -> Doubles:
        """Each species' mean fitness, as a share of the sum of those means."""
        progress = self._breeder.normaliser.progress
        means = [
            sum(progress(member.merit) for member in species.members) / len(species.members)
            for species in self._species
        ]
        strengths = np.maximum(means, MIN_STRENGTH)
        return np.asarray(strengths / strengths.sum())

    def _failed_species(self) -> dict[int, Extinction]:
        generation, config = self._breeder.generation, self._config
        oldest_age = 1 + generation - min(species.founded for species in self._species)
        best = max(self._species, key=lambda species: rank(species.members[0]))
        failed: dict[int, Extinction] = {}
        for species, share in zip(self._species, self._shares().tolist(), strict=True):
            age = 1 + generation - species.founded
            if species is best:
                continue
            if generation - species.improved >= config.staleness:
                failed[species.id] = "stale"
            elif equations.is_weak(share, len(self._species), age, oldest_age, config):
                failed[species.id] = "weak"
        return failed

    def _cull(self) -> dict[int, Extinction]:
        """Remove up to half of the individuals, more of them from weaker species."""
        budget = len(self.members) // 2
        if not self._config.sss:  # every species is one individual, so sparing its best culls none
            self._species.sort(key=lambda species: rank(species.members[0]))
            culled, self._species = self._species[:budget], self._species[budget:]
            return {species.id: "culled" for species in culled}
        shares = self._shares()
        spare = np.array([len(species.members) - 1 for species in self._species])
        losses = spare * (1 - shares / shares.max() / 2)
        if total := min(budget, math.ceil(losses.sum())):
            for species, count in zip(
                self._species, equations.apportion(losses, total), strict=True
            ):
                del species.members[max(1, len(species.members) - count) :]
        return {}

    def state(self) -> State:
        species = [
            [each.id, each.founded, each.improved, each.record, [m.id for m in each.members]]
            for each in self._species
        ]
        return {"species": species, "next_species_id": self._next_species_id, "size": self._size}

    def restore(self, state: State, individuals: Mapping[int, Individual]) -> None:
        self._species = [
            Species(number, founded, improved, record, [individuals[i] for i in members])
            for number, founded, improved, record, members in state["species"]
        ]
        self._next_species_id, self._size = state["next_species_id"], state["size"]
        self._newborn = []


def _census(species: Species) -> SpeciesCensus:
    measured = [member.fitness for member in species.members if member.fitness is not None]
    return SpeciesCensus(species.id, len(species.members), max(measured, default=None))
