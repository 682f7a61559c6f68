"""The seams of evolution: a strategy selects and breeds, and an explorer adds offspring to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from numpy.random import Generator

from alfagent.genome import Floats
from alfagent.policies.interface import Interface
from alfagent.policies.policy import Policy
from alfagent.records import Individual, SpeciesCensus, State
from alfagent.search.alf.breeder import Breeder


class Stateful(Protocol):
    @property
    def members(self) -> list[Individual]:
        """Every individual that `state` refers to."""

    def state(self) -> State:
        """A copy of all that is needed to go on from between two generations."""

    def restore(self, state: State, individuals: Mapping[int, Individual]) -> None: ...

    def metrics(self) -> dict[str, float]:
        """Figures of the last generation, for the logs and the database."""


class Explorer(Stateful, Protocol):
    def propose(self, room: int, rng: Generator) -> list[Individual]:
        """Offspring for its share of `room`."""

    def observe(self, born: list[Individual]) -> None:
        """Learn from this generation's newborn, whoever bred them, once they have played."""


class Strategy(Stateful, Protocol):
    """Each generation is one `ask`, the evaluation of what it returns, and one `tell`."""

    @property
    def favourite(self) -> Individual | None:
        """The best by the strategy's own lights. It is the champion if no fitness is measured."""

    def ask(self, rng: Generator, immigrants: list[Individual]) -> list[Individual]:
        """Breed, take in the immigrants, and return the individuals that need a fitness."""

    def tell(self, rng: Generator) -> list[SpeciesCensus]:
        """Select, now that those have their `fitness` and `merit`."""


@dataclass
class Context:
    """What a strategy has to work with."""

    breeder: Breeder
    interface: Interface
    policy_class: type[Policy]
    noisy: bool  # if not, a measured fitness holds for good
    probes: Floats  # scaled observations met in training, the same for all genomes
    explorer: Explorer | None = None
    # The rest is for the strategy to set.
    watches: bool = False  # it wants each evaluated individual's `glimpses`
    remembered: list[Individual] = field(default_factory=list)  # saved too, members or not


class Selection(Protocol):
    """The settings of a strategy, as users pass them. They hold no state, so runs share them."""

    def start(self, context: Context) -> Strategy: ...

    def state(self) -> State:
        """Plain data from which `selection_from_state` rebuilds these settings."""
