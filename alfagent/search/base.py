"""The two extension points of the search: an emitter makes offspring, a selection keeps some."""

from collections.abc import Mapping
from dataclasses import dataclass

from numpy.random import Generator

from alfagent.config import ALFConfig
from alfagent.errors import InputError
from alfagent.genome import Floats
from alfagent.policies.interface import Interface
from alfagent.policies.network import Doubles
from alfagent.policies.policy import Policy
from alfagent.records import ONLY_SPECIES, Component, Extinction, Individual, Offspring

type Pair = tuple[Individual, Individual]


@dataclass(frozen=True, kw_only=True)
class Problem:
    """What emitters and selections are told about the task."""

    config: ALFConfig
    interface: Interface  # the spaces, `n_inputs`, `n_outputs` and the scaling of the inputs
    policy_class: type[Policy]
    noisy: bool  # episodes vary, so scores compare only within one generation
    threshold: float | None  # the return that counts as the goal: the paper's f_t
    observations: Floats  # (samples, inputs): scaled observations from random play
    useful_actions: Doubles | None = None  # (actions, components), if the environment lists any
    first_species: int = 0  # the lowest species id that the run has not used


class Emitter(Component):
    """A source of offspring, in the sense of Fontaine et al. (2020). Only `ask` is required.

    Each run works on a shallow copy, so create whatever changes in `setup`. Draw random numbers
    from the `rng` that is passed in, and the run stays repeatable.
    """

    weight: float = 1.0  # its share of the offspring is in proportion to this times its gain
    min_batch: int = 1  # `ask` gets at least this many pairs, if the generation has room

    @property
    def name(self) -> str:
        """For `model.emitters`, the logs and the lineage."""
        return type(self).__name__

    def setup(self, problem: Problem) -> None:
        """Start afresh. Called before the first `ask`, and before `restore`."""

    def ask(self, parents: list[Pair], rng: Generator) -> list[Offspring]:
        """At most one offspring for each pair. An emitter may use other parents than these."""
        raise NotImplementedError(f"{type(self).__name__} must implement ask(parents, rng).")

    def tell(self, offspring: list[Individual], others: list[Individual]) -> None:
        """Learn from the scores of what `ask` returned, in order, and of the other new members."""


class Selection(Component):
    """Chooses who survives and who becomes a parent. Only `select` is required.

    A generation calls `vacancies`, `parents`, `breed`, `candidates`, `speciate` and `select`, in
    that order. Each run works on a shallow copy, so create whatever changes in `setup`.
    """

    problem: Problem  # set before `setup`
    wants_observations = False  # whether evaluated individuals need an `observation_sample`

    @property
    def uses_fitness(self) -> bool:
        """If not, nothing is evaluated, and `favourite` names the champion."""
        return True

    def setup(self, problem: Problem) -> None:
        """Start afresh. Called before the first generation, and before `restore`."""

    def vacancies(self, survivors: list[Individual]) -> int:
        """How many new members this generation gets."""
        size = self.problem.config.population_size
        if len(survivors) >= size:
            raise InputError(
                f"{type(self).__name__}.select kept {len(survivors)} individuals, which leaves no "
                f"room for offspring in a population_size of {size}."
            )
        return size - len(survivors)

    def parents(self, survivors: list[Individual], count: int, rng: Generator) -> list[Pair]:
        """`count` pairs of a parent and its mate. By default both are drawn uniformly."""
        drawn = rng.integers(len(survivors), size=(count, 2))
        return [(survivors[parent], survivors[mate]) for parent, mate in drawn]

    def breed(self, emitter: Emitter, parents: list[Pair], rng: Generator) -> list[Offspring]:
        """Ask an emitter for offspring. Override it to screen them before any episode."""
        return emitter.ask(parents, rng)

    def candidates(
        self, survivors: list[Individual], offspring: list[Individual], rng: Generator
    ) -> list[Individual]:
        """Who is evaluated. Under noise the survivors play again, so that all share the seeds."""
        stale = [each for each in survivors if self.problem.noisy or each.fitness is None]
        return offspring + stale

    def speciate(self, population: list[Individual]) -> list[Individual]:
        """The same individuals in the same order, each with a species."""
        return [
            each.in_species(ONLY_SPECIES) if each.species is None else each for each in population
        ]

    def select(self, population: list[Individual], rng: Generator) -> list[Individual]:
        """The survivors. `population` is the last survivors and then the offspring, all scored."""
        raise NotImplementedError(f"{type(self).__name__} must implement select(population, rng).")

    def extinctions(self) -> Mapping[int, Extinction]:
        """Why the last `select` ended a species. One that is not listed counts as culled."""
        return {}

    def favourite(self, survivors: list[Individual]) -> Individual:
        """The selection's own best, which is the champion while no fitness has been measured."""
        return max(survivors, key=lambda each: each.rank)
