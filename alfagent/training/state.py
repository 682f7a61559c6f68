"""Where a run stands between two generations, in the form that is saved."""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import msgspec

from alfagent.evaluation.best import ReferenceEpisode
from alfagent.genome import Genome
from alfagent.records import Checkpoint, Estimate, Individual
from alfagent.storage.files import require_version
from alfagent.training.emitters import Choice
from alfagent.training.migration import from_version_1
from alfagent.training.packing import Count, Row, rows_in

VERSION = 2


class Fingerprint(NamedTuple):
    """How the environment behaved when the scores were measured."""

    seed: Count  # of the probe
    digest: str  # of the probe's random play
    reference: ReferenceEpisode | None


@dataclass(frozen=True, kw_only=True)
class RunState:
    """It is immutable, so a run can be saved from it or return to it at any moment."""

    champion: Row
    population: tuple[Row, ...] = ()  # the survivors
    genomes: dict[int, Any]  # the `Genome` of each row in this state, by its id

    generation: Count = 0
    next_id: Count = 0
    next_species: Count = 0
    num_evaluations: Count = 0
    num_episodes: Count = 0
    num_timesteps: Count = 0

    # The rest holds only for one environment and one set of settings.
    best: Estimate | None = None
    solved: bool = False
    unpruned_size: tuple[Count, Count] | None = None  # the winner's hidden nodes and connections
    outdated: bool = False  # the environment has changed since the rows were measured
    noisy: bool = False
    reproducible: bool = True  # an episode repeats under its seed
    fingerprint: Fingerprint | None = None
    emitters: tuple[Choice, ...] = ()
    # The packed state of each component. Without it, the individuals found a new population.
    components: dict[str, Any] | None = None

    @classmethod
    def untrained(cls, genome: Genome) -> Self:
        return cls(champion=Row(0, 0), genomes={0: genome})

    @classmethod
    def founded_on(cls, founder: Individual) -> Self:
        row, genomes = Row(founder.id, founder.generation), {founder.id: founder.genome}
        return cls(
            champion=row,
            population=(row,),
            genomes=genomes,
            generation=founder.generation,
            next_id=founder.id + 1,
        )

    @property
    def champion_genome(self) -> Genome:
        genome: Genome = self.genomes[self.champion.id]
        return genome

    def rows(self) -> list[Row]:
        """Of every individual in use, the champion first. There are none before training."""
        rows = [self.champion, *self.population, *rows_in(self.components)]
        return rows if self.population else []

    def individuals(self) -> list[Individual]:
        distinct: dict[int, Row] = {}
        for row in self.rows():
            distinct.setdefault(row.id, row)
        return [row.individual(self.genomes[row.id]) for row in distinct.values()]

    def restarted(self, **changes: Any) -> RunState:
        """With the champion, the population and the counters, but no measurement."""
        champion, *population = (Row(e.id, e.generation) for e in (self.champion, *self.population))
        kept = RunState(
            champion=champion,
            population=tuple(population),
            genomes={row.id: self.genomes[row.id] for row in (champion, *population)},
            generation=self.generation,
            next_id=self.next_id,
            next_species=self.next_species,
            num_evaluations=self.num_evaluations,
            num_episodes=self.num_episodes,
            num_timesteps=self.num_timesteps,
        )
        return replace(kept, **changes)

    def with_scores_outdated(self, **changes: Any) -> RunState:
        """The search goes on from where it stands, but the next generation measures everyone."""
        if self.components is None:
            return self.restarted(**{"noisy": self.noisy} | changes)
        unknown: dict[str, Any] = {
            "best": None,
            "solved": False,
            "unpruned_size": None,
            "fingerprint": None,
        }
        return replace(self, outdated=True, **unknown | changes)

    def checkpoint(self) -> Checkpoint:
        state = {each.name: getattr(self, each.name) for each in fields(self)}
        genomes = state.pop("genomes")
        return Checkpoint(state | {"version": VERSION}, genomes)

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:
        document, genomes = checkpoint
        if "version" in document:
            require_version("The state of training", document["version"], VERSION)
        else:
            document = from_version_1(document)
        try:
            state = msgspec.convert(document | {"genomes": genomes}, cls)
            unknown = [e.id for e in state.rows() if e.id not in genomes or e.id >= state.next_id]
        except msgspec.ValidationError as error:
            raise ValueError(error) from None
        if unknown or state.champion.id not in genomes:
            raise ValueError(f"individual {[*unknown, state.champion.id][0]} is unknown")
        if len({(genome.n_inputs, genome.n_outputs) for genome in genomes.values()}) > 1:
            raise ValueError("its genomes are for different spaces")
        return state
