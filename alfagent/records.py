"""The plain data that flows from the evolver to the evaluator, to storage and to callbacks."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alfagent.genome import Floats, Genome

type State = dict[str, Any]  # JSON values and NumPy arrays

NO_PLACE = -1
ONLY_SPECIES = 0  # where a strategy does without species
SNAPSHOT_INTERVAL = 4  # steps


@dataclass(eq=False)
class Trajectory:
    """One episode, a row a step: enough to resume it anywhere and to branch off it."""

    inputs: Floats  # the scaled observation before the step
    places: NDArray[np.int64]  # the place before the step
    actions: NDArray[np.float64]
    rewards: NDArray[np.float64]
    snapshots: list[Any]  # before every SNAPSHOT_INTERVAL-th step, if the environment has them
    success: bool

    def __len__(self) -> int:
        return len(self.rewards)

    @property
    def total_reward(self) -> float:
        return float(self.rewards.sum())

    def last_advance(self, pace: float) -> int:
        """The last step that gained a fair part of `pace`. Any later ones were spent stuck."""
        advances = np.flatnonzero(self.rewards > pace / 8)
        return int(advances[-1]) if len(advances) else len(self)


class Heritage(NamedTuple):
    """What an offspring may reuse of its first parent."""

    trajectory: Trajectory
    branch_step: int | None = None  # the first on which it acts otherwise, if it was bred for that


@dataclass(slots=True, eq=False)
class Individual:
    id: int  # counts from 0 within a run
    generation: int
    genome: Genome
    parents: tuple[int, ...] = ()  # the fitter one first
    operators: tuple[str, ...] = ()
    species: int | None = None
    # The mean return and share of successes, as last measured. Never an estimate.
    fitness: float | None = None
    success: float = 0.0
    # What selection goes by. It is inherited until the individual is scored, and may be estimated.
    merit: float = 0.0
    # These can be rebuilt by playing, so they are not saved.
    observation_sample: Floats | None = (
        None  # of its last episode, if the strategy watches episodes
    )
    trajectory: Trajectory | None = None
    heritage: Heritage | None = None


class Evaluation(NamedTuple):
    """A measurement of one individual."""

    individual: int
    purpose: Literal["selection", "confirmation"]
    fitness: float
    success: float
    episodes: int
    steps: int  # really run: those reused from a parent are left out


class SpeciesCensus(NamedTuple):
    id: int
    size: int
    best_fitness: float | None
    extinction: Literal["stale", "weak", "culled"] | None = None  # why it ends in this generation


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
