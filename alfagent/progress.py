"""Where a run stands between two generations, in the form that is saved."""

import dataclasses
import operator
from dataclasses import dataclass, field
from typing import Any, Self

from alfagent.genome import Genome
from alfagent.records import Checkpoint, Individual, State

_SAVED_FIELDS = "id", "generation", "parents", "operators", "species", "fitness", "success", "merit"


@dataclass(frozen=True)
class Progress:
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
        rows = [list(_saved_fields(individual)) for individual in distinct.values()]
        genomes = {number: individual.genome for number, individual in distinct.items()}
        return cls(champion.genome, champion.id, rows=rows, genomes=genomes, **fields)

    def individuals(self) -> dict[int, Individual]:
        """New copies, the champion first."""
        individuals = {}
        for number, generation, parents, operators, *scores in self.rows:
            genome = self.genomes[number]
            individuals[number] = Individual(
                number, generation, genome, tuple(parents), tuple(operators), *scores
            )
        return individuals

    def restarted(self) -> Self:
        """For another task or other settings, under which nothing measured so far holds."""
        return dataclasses.replace(
            self, training=None, solved=False, best_fitness=None, unpruned_size=None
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
        for name, kind in _STATE_TYPES.items():
            if not isinstance(state[name], kind):
                raise TypeError(f"{name} is a {type(state[name]).__name__}")
        fields = {name: state[name] for name in _STATE_TYPES}
        champion = genomes[state["champion_id"]]
        if len({(genome.n_inputs, genome.n_outputs) for genome in genomes.values()}) > 1:
            raise ValueError("its genomes are for different spaces")
        progress = cls(champion, genomes=genomes, **fields)
        progress.individuals()
        return progress


_saved_fields = operator.attrgetter(*_SAVED_FIELDS)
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
