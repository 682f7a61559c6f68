"""Where a run stands between two generations, in the form that is saved."""

import dataclasses
import operator
from dataclasses import dataclass, field
from typing import Any, Self

from alfagent.genome import Genome
from alfagent.records import Checkpoint, Individual, State

# What is saved of an individual, and of the run.
_ROW_TYPES: dict[str, Any] = {
    "id": int,
    "generation": int,
    "parents": list | tuple,
    "operators": list | tuple,
    "species": int | None,
    "fitness": float | None,
    "success": float | int,
    "merit": float | int,
}
_STATE_TYPES: dict[str, Any] = {
    "champion_id": int,
    "generation": int,
    "num_evaluations": int,
    "num_timesteps": int,
    "best_fitness": float | None,
    "solved": bool,
    "unpruned_size": list | tuple | None,
    "next_id": int,
    "rows": list,
    "training": dict | None,
}
_row_of = operator.attrgetter(*_ROW_TYPES)


@dataclass(frozen=True)
class RunState:
    """Nothing changes it, so it can be saved or returned to whatever becomes of the run."""

    champion: Genome
    champion_id: int = 0
    generation: int = 0
    num_evaluations: int = 0
    num_timesteps: int = 0
    best_fitness: float | None = None
    solved: bool = False
    unpruned_size: tuple[int, int] | None = None  # the winner's H and E before pruning
    next_id: int = 0
    rows: list[list[Any]] = field(default_factory=list)  # one for each individual in use
    genomes: dict[int, Genome] = field(default_factory=dict)  # theirs
    # The state of evolution. Without it, the individuals found a new population.
    training: State | None = None

    @classmethod
    def of(cls, champion: Individual, individuals: list[Individual], **fields: Any) -> Self:
        distinct = {individual.id: individual for individual in [champion, *individuals]}
        rows = [list(_row_of(individual)) for individual in distinct.values()]
        genomes = {number: individual.genome for number, individual in distinct.items()}
        return cls(champion.genome, champion.id, rows=rows, genomes=genomes, **fields)

    def individuals(self) -> dict[int, Individual]:
        """New copies, the champion first. The founders of a new population have no scores."""
        individuals = {}
        for number, generation, parents, operators, *scores in self.rows:
            history: Any = (tuple(parents), tuple(operators), *scores) if self.training else ()
            individuals[number] = Individual(number, generation, self.genomes[number], *history)
        return individuals

    def restarted(self) -> Self:
        """For another task or other settings, under which nothing measured so far holds."""
        former = set((self.training or {}).get("former", ()))  # only remembered, so no founders
        return dataclasses.replace(
            self,
            rows=[row for row in self.rows if row[0] not in former],
            genomes={number: each for number, each in self.genomes.items() if number not in former},
            training=None,
            solved=False,
            best_fitness=None,
            unpruned_size=None,
        )

    def founded_on(self, founder: Individual) -> Self:
        """With only the counters kept."""
        return self.of(
            founder,
            [],
            generation=self.generation,
            num_evaluations=self.num_evaluations,
            num_timesteps=self.num_timesteps,
            next_id=founder.id + 1,
        )

    def checkpoint(self) -> Checkpoint:
        state = {name: getattr(self, name) for name in _STATE_TYPES}
        return Checkpoint(state, self.genomes or {self.champion_id: self.champion})

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:
        state, genomes = checkpoint
        fields = _checked(state, _STATE_TYPES)
        for row in fields["rows"]:
            saved = _checked(dict(zip(_ROW_TYPES, row, strict=True)), _ROW_TYPES)
            if saved["id"] not in genomes or saved["id"] >= fields["next_id"]:
                raise ValueError(f"individual {saved['id']} is unknown")
        if (size := fields["unpruned_size"]) is not None and list(map(type, size)) != [int, int]:
            raise TypeError("unpruned_size is not two whole numbers")
        if len({(genome.n_inputs, genome.n_outputs) for genome in genomes.values()}) > 1:
            raise ValueError("its genomes are for different spaces")
        return cls(genomes[fields["champion_id"]], genomes=genomes, **fields)


def _checked(state: State, types: dict[str, Any]) -> State:
    for name, kind in types.items():
        if not isinstance(state[name], kind):
            raise TypeError(f"{name} is a {type(state[name]).__name__}")
        if kind is int and not 0 <= state[name] < 2**63:
            raise ValueError(f"{name} is out of range")
    return {name: state[name] for name in types}
