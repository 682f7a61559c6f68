"""Components' states as plain data, in which an individual is a row that refers to its genome."""

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Annotated, Any, NamedTuple, Self

import msgspec
import numpy as np

from alfagent.errors import InputError
from alfagent.genome import Genome
from alfagent.records import Individual

type Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]

INDIVIDUAL = "$individual"
_PLAIN = frozenset({type(None), bool, int, float, str})


class Row(NamedTuple):
    """What is saved of an individual, besides its genome."""

    id: Count
    generation: Count
    parents: tuple[Count, ...] = ()
    operators: tuple[str, ...] = ()
    species: Count | None = None
    fitness: float | None = None
    success: float = 0.0
    score: float = 0.0
    recorded: bool = False  # it had a trajectory, which a resumed run plays again

    @classmethod
    def of(cls, individual: Individual) -> Self:
        return cls._make((*_saved_fields(individual), individual.trajectory is not None))

    def individual(self, genome: Genome) -> Individual:
        return Individual(self.id, self.generation, genome, *self[2:-1])


_saved_fields = attrgetter(*Row._fields[:-1])


def pack(value: Any, genomes: dict[int, Genome]) -> Any:
    """A copy that shares nothing mutable with `value`. Its individuals' genomes go in `genomes`."""
    if type(value) in _PLAIN:
        return value
    match value:
        case Individual():
            genomes.setdefault(value.id, value.genome)
            return {INDIVIDUAL: Row.of(value)}
        case list() | tuple():
            return [each if type(each) in _PLAIN else pack(each, genomes) for each in value]
        case dict() if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: pack(each, genomes) for key, each in value.items()}
        case np.ndarray() | np.generic() if value.dtype.kind in "biuf":
            return value.copy() if isinstance(value, np.ndarray) else value.item()
    raise InputError(
        f"it holds {value!r:.60}, which cannot be saved. Use numbers, text, lists, dicts with "
        "text keys, numeric arrays and individuals."
    )


def unpack(value: Any, individual: Callable[[Row], Individual]) -> Any:
    match value:
        case {"$individual": row}:
            return individual(msgspec.convert(row, Row))
        case dict():
            return {key: unpack(each, individual) for key, each in value.items()}
        case list() | tuple():
            return [unpack(each, individual) for each in value]
    return value.copy() if isinstance(value, np.ndarray) else value


def rows_in(value: Any) -> Iterator[Row]:
    match value:
        case {"$individual": row}:
            yield msgspec.convert(row, Row)
        case dict() | list():
            for each in value.values() if isinstance(value, dict) else value:
                yield from rows_in(each)
