"""The plain data that passes between the search, the evaluator, storage and callbacks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alfagent.genome import Floats, Genome

type State = dict[str, Any]  # JSON values and NumPy arrays
type Extinction = Literal["stale", "weak", "culled"]

NO_PLACE = -1
ONLY_SPECIES = 0  # for a selection that has no species
SNAPSHOT_INTERVAL = 4  # steps


class Component:
    """A part of a run that may keep state between generations."""

    def state(self) -> State:
        """What is needed to resume: numbers, text, lists, dicts, numeric arrays and individuals."""
        return {}

    def restore(self, state: State) -> None:
        """Continue from what `state` returned. Tuples come back as lists."""

    def forget_scores(self) -> None:
        """Called after `restore` if the environment has changed, so that no earlier score holds."""

    def metrics(self) -> dict[str, float]:
        """Figures of the last generation, for the logs, the database and the report."""
        return {}


@dataclass(eq=False)
class Trajectory:
    """One episode, with a row for each step."""

    inputs: Floats  # (steps, inputs): the scaled observation before the step
    places: NDArray[np.int64]  # (steps,): the place before the step
    actions: NDArray[np.float64]  # (steps, action components)
    rewards: NDArray[np.float64]  # (steps,)
    snapshots: list[Any]  # before every SNAPSHOT_INTERVAL-th step, if the environment has them
    success: bool

    def __len__(self) -> int:
        return len(self.rewards)

    @property
    def total_reward(self) -> float:
        return float(self.rewards.sum())

    @property
    def has_snapshots(self) -> bool:
        return bool(self.snapshots)

    def snapshot_at(self, step: int) -> Any:
        """The snapshot before this step, which is a multiple of SNAPSHOT_INTERVAL."""
        return self.snapshots[step // SNAPSHOT_INTERVAL]

    def last_advance(self, pace: float) -> int:
        """The last step whose reward exceeds an eighth of `pace`. After it the agent was stuck."""
        advances = np.flatnonzero(self.rewards > pace / 8)
        return int(advances[-1]) if len(advances) else len(self)


class ParentTrajectory(NamedTuple):
    """An ancestor's episode, whose first steps an offspring may reuse."""

    trajectory: Trajectory
    branch_step: int | None = None  # the first step with another action, if that is known


@dataclass(frozen=True, slots=True, eq=False)
class Individual:
    """A genome in a run. Measuring it gives a copy, and copies are equal because their id is."""

    id: int  # counts from 0 within a run
    generation: int
    genome: Genome
    parents: tuple[int, ...] = ()  # the fitter one first
    operators: tuple[str, ...] = ()
    species: int | None = None
    # The mean return and the share of successes, as last measured. Never a prediction.
    fitness: float | None = None
    success: float = 0.0
    # What selection ranks by; higher is better. Until it is measured, the mean of its parents'.
    score: float = 0.0
    # Playing gives these again, so they are not saved.
    trajectory: Trajectory | None = None
    parent_trajectory: ParentTrajectory | None = None
    observation_sample: Floats | None = None  # (samples, inputs), if the selection asks for one

    @property
    def rank(self) -> tuple[float, float]:
        """Sorts by score. The newer wins a tie, so that a population can cross a plateau."""
        return self.score, self.id

    def measured(
        self,
        fitness: float,
        success: float,
        score: float,
        trajectory: Trajectory | None = None,
        observation_sample: Floats | None = None,
    ) -> Individual:
        lineage = self.id, self.generation, self.genome, self.parents, self.operators, self.species
        return Individual(*lineage, fitness, success, score, trajectory, None, observation_sample)

    def in_species(self, species: int) -> Individual:
        # `dataclasses.replace` takes several times as long, and this runs for every offspring.
        lineage = self.id, self.generation, self.genome, self.parents, self.operators, species
        episodes = self.trajectory, self.parent_trajectory, self.observation_sample
        return Individual(*lineage, self.fitness, self.success, self.score, *episodes)

    def bare(self) -> Individual:
        """Without the episodes that it refers to, which take much memory."""
        return replace(self, trajectory=None, parent_trajectory=None, observation_sample=None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Individual) and self.id == other.id

    def __hash__(self) -> int:
        return self.id


@dataclass(frozen=True, slots=True, eq=False)
class Offspring:
    """A new genome as an emitter returns it. The search gives it an id.

    Args:
        genome: the network.
        parents: where it comes from, the fitter first. A parent may be an `Offspring` too.
        operators: their names, for the lineage. By default the emitter's name.
        branch_step: the first step on which it acts unlike its first parent, if that is known.
    """

    genome: Genome
    parents: Sequence[Individual | Offspring] = ()
    operators: tuple[str, ...] = ()
    branch_step: int | None = None

    @property
    def fitness(self) -> None:
        return None

    @property
    def score(self) -> float:
        return sum(parent.score for parent in self.parents) / max(len(self.parents), 1)

    @property
    def rank(self) -> tuple[float, float]:
        return self.score, math.inf

    @property
    def parent_trajectory(self) -> ParentTrajectory | None:
        match self.parents:
            case [Individual(trajectory=Trajectory() as trajectory), *_]:
                return ParentTrajectory(trajectory, self.branch_step)
            case [Offspring(parent_trajectory=ParentTrajectory() as inherited), *_]:
                return ParentTrajectory(inherited.trajectory)
        return None


class Result(NamedTuple):
    """What an evaluator returns for one candidate."""

    individual: Individual  # a measured copy
    episodes: int
    steps: int  # really run: those reused from a parent are left out

    def evaluation(self) -> Evaluation:
        each, figures = self.individual, (self.episodes, self.steps)
        return Evaluation(each.id, "selection", each.fitness or 0.0, each.success, *figures)


class Evaluation(NamedTuple):
    """A measurement of one individual, as the lineage database stores it."""

    individual: int
    purpose: Literal["selection", "confirmation"]
    fitness: float
    success: float
    episodes: int
    steps: int


class Estimate(NamedTuple):
    """A mean return, the episodes behind it, and its 95% confidence interval."""

    mean: float
    episodes: int
    low: float
    high: float


class SpeciesCensus(NamedTuple):
    id: int
    size: int
    best_fitness: float | None
    extinction: Extinction | None = None  # why it ends in this generation


@dataclass(frozen=True, slots=True)
class Generation:
    """All that happened in one generation."""

    number: int  # counts from 1
    born: list[Individual]  # parents come before their offspring
    evaluations: list[Evaluation]
    species: list[SpeciesCensus]
    population_size: int
    mean_fitness: float | None
    champion: Individual
    best_fitness: float | None  # the champion's; None when a judge takes the place of a fitness
    solved: bool
    num_evaluations: int  # in the run so far
    num_timesteps: int  # in the run so far
    seconds: float
    metrics: dict[str, float] = field(default_factory=dict)  # such as "frontier/share"


class Checkpoint(NamedTuple):
    """A run between two generations."""

    state: State  # refers to genomes by the id of their individual
    genomes: dict[int, Genome]  # all that the state refers to
