"""The search over a population: any number of emitters and one selection, behind ask and tell."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

from numpy.random import Generator

from alfagent.records import (
    ONLY_SPECIES,
    Component,
    Extinction,
    Individual,
    Offspring,
    Result,
    SpeciesCensus,
)
from alfagent.search.alf.emitter import AlfEmitter, variation_for
from alfagent.search.base import Emitter, Pair, Problem, Selection
from alfagent.search.births import Births
from alfagent.search.checks import checked_offspring, checked_survivors, is_built_in, read_only
from alfagent.search.scheduler import Scheduler

# Of dense parents, for one emitter in one generation. Each copy takes time, memory and storage.
MAX_DENSE_CONNECTIONS = 100_000


class Census(NamedTuple):
    """One generation after its evaluation."""

    born: list[Individual]  # parents come before their offspring
    population: list[Individual]  # before selection
    species: list[SpeciesCensus]

    def with_parents_species(self, child: Individual) -> Individual:
        """For one that is born outside the population."""
        species = (each.species for each in self.population if each.id in child.parents[:1])
        return child.in_species(next(species, None) or ONLY_SPECIES)


class Search(Protocol):
    """What the generation loop needs. Each `ask` is followed by one `tell`."""

    survivors: list[Individual]
    components: dict[str, Component]  # by the names under which their states are saved

    @property
    def favourite(self) -> Individual:
        """The champion while no fitness has been measured."""

    def ask(self, births: Births, rng: Generator) -> list[Individual]:
        """Breed, and return the individuals to evaluate."""

    def tell(self, births: Births, results: list[Result], rng: Generator) -> Census:
        """Select, and let the emitters learn."""

    def credit(self, champion: Individual, steps: int) -> None:
        """After validation: the champion, and the steps of the whole generation."""


class PopulationSearch:
    """The first generation is `founders` and random networks. Later ones come from the emitters."""

    def __init__(
        self,
        problem: Problem,
        selection: Selection,
        emitters: Sequence[Emitter],
        founders: Sequence[Individual] = (),
    ) -> None:
        self._problem, self._selection, self._founders = problem, selection, list(founders)
        # Large batches are served first. ALF's operators go last, and use any pairs that are left.
        self._emitters = sorted(emitters, key=lambda e: (e.name == AlfEmitter.name, -e.min_batch))
        self._scheduler = Scheduler(emitters)
        self.survivors: list[Individual] = []
        self.components = {"scheduler": self._scheduler, "selection": selection}
        self.components |= {f"emitter {emitter.name}": emitter for emitter in emitters}
        # Between `ask` and `tell`: the new members, and which emitter made which.
        self._offspring: list[Individual] = []
        self._emitted: dict[str, list[Individual]] = {}
        selection.problem = problem
        selection.setup(problem)
        for emitter in emitters:
            emitter.setup(problem)

    @property
    def favourite(self) -> Individual:
        return self._selection.favourite(self.survivors)

    def admit(self, immigrant: Individual) -> None:
        """It takes one of the next generation's vacancies."""
        self._founders.append(immigrant)

    def census_with(self, child: Individual, others: list[Individual]) -> Census:
        """For a generation without selection, in which only `child` is born."""
        population = self._selection.speciate([*self.survivors, *others, child])
        return Census(population[-1:], population, _species_census(population, population, {}))

    def ask(self, births: Births, rng: Generator) -> list[Individual]:
        vacancies = self._selection.vacancies(self.survivors)
        offspring = self._founders[:vacancies]
        room = vacancies - len(offspring)
        self._emitted = dict(self._emit(room, births, rng)) if self.survivors else {}
        offspring += [child for batch in self._emitted.values() for child in batch]
        variation = variation_for(self._problem)
        while len(offspring) < vacancies:
            offspring.append(births.add(Offspring(variation.minimal(rng)), "init"))
        self._offspring, self._founders = offspring, []
        return self._selection.candidates(list(self.survivors), list(offspring), rng)

    def tell(self, births: Births, results: list[Result], rng: Generator) -> Census:
        measured = {result.individual.id: result.individual for result in results}
        members = [measured.get(each.id, each) for each in self.survivors + self._offspring]
        population = self._selection.speciate(members)
        latest = {each.id: each for each in population}
        self._inform_emitters(latest, measured)
        survivors = self._selection.select(list(population), rng)
        self.survivors = [_as_saved(each) for each in checked_survivors(survivors, latest)]
        # One that is born and never joins the population is an ancestor of one that does.
        born = [latest.get(each.id) or each.in_species(ONLY_SPECIES) for each in births.individuals]
        species = _species_census(population, self.survivors, self._selection.extinctions())
        return Census(born, population, species)

    def credit(self, champion: Individual, steps: int) -> None:
        """Its emitters have had their credit, from the scores in `tell`."""

    def _emit(
        self, count: int, births: Births, rng: Generator
    ) -> Iterator[tuple[str, list[Individual]]]:
        """Deal `count` pairs of parents to the emitters by their shares."""
        pairs = list(self._selection.parents(list(self.survivors), count, rng))[:count]
        if len(shares := self._scheduler.shares()) > 1:
            pairs = [pairs[index] for index in rng.permutation(len(pairs))]
        for emitter in self._emitters:
            quota = max(int(count * shares[emitter.name]), emitter.min_batch)
            if offered := pairs[:] if emitter is self._emitters[-1] else pairs[:quota]:
                offered = _affordable(offered, self.survivors)
                bred = self._selection.breed(emitter, _protected(offered, emitter), rng)
                offspring = checked_offspring(bred, len(offered), emitter, self._problem)
                del pairs[: len(offspring)]
                yield emitter.name, [births.add(child, emitter.name) for child in offspring]

    def _inform_emitters(
        self, latest: dict[int, Individual], measured: dict[int, Individual]
    ) -> None:
        # Under noise a survivor's score compares with the offspring's only if it played again.
        known = [] if self._problem.noisy else [e for e in self.survivors if e.fitness is not None]
        comparable = known + [each for each in self.survivors if each.id in measured]
        best_survivor = max((latest[each.id].score for each in comparable), default=None)
        for emitter in self._emitters:
            own = {each.id: latest[each.id] for each in self._emitted.get(emitter.name, ())}
            others = [latest[each.id] for each in self._offspring if each.id not in own]
            if is_built_in(type(emitter)):
                emitter.tell(list(own.values()), others)
            else:
                emitter.tell(list(map(read_only, own.values())), list(map(read_only, others)))
            if best_survivor is not None:
                self._scheduler.update(emitter.name, list(own.values()), best_survivor)


def _species_census(
    population: list[Individual], survivors: list[Individual], causes: Mapping[int, Extinction]
) -> list[SpeciesCensus]:
    fitnesses = defaultdict(list)
    for each in population:
        fitnesses[each.species or ONLY_SPECIES].append(each.fitness)
    living = {each.species for each in survivors}
    return [
        SpeciesCensus(
            id=species,
            size=len(values),
            best_fitness=max((value for value in values if value is not None), default=None),
            extinction=None if species in living else causes.get(species, "culled"),
        )
        for species, values in fitnesses.items()
    ]


def _affordable(pairs: list[Pair], survivors: list[Individual]) -> list[Pair]:
    """Once dense parents have used up their allowance, the best sparse survivor stands in."""
    if not (dense := {each for each in survivors if each.genome.is_dense}):
        return pairs
    stand_in = max(set(survivors) - dense, key=lambda each: each.rank, default=None)
    kept, allowance = [], MAX_DENSE_CONNECTIONS
    for pair in pairs:
        size = max(each.genome.n_connections if each in dense else 0 for each in pair)
        if size <= allowance:
            kept.append(pair)
            allowance -= size
        elif stand_in:
            kept.append((stand_in, stand_in))
    return kept


def _protected(pairs: list[Pair], emitter: Emitter) -> list[Pair]:
    if is_built_in(type(emitter)):
        return pairs
    return [(read_only(parent), read_only(mate)) for parent, mate in pairs]


def _as_saved(survivor: Individual) -> Individual:
    """Without what a resumed run would lack, so that both go on alike."""
    if survivor.parent_trajectory is None and survivor.observation_sample is None:
        return survivor
    return replace(survivor, parent_trajectory=None, observation_sample=None)
