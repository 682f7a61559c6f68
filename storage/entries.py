"""What the queries of `LineageDB` return. A list of any of these makes a `pandas.DataFrame`."""

from typing import NamedTuple


class RunRecord(NamedTuple):
    """A run as of its last generation."""

    name: str
    env_id: str | None
    policy: str
    seed: int
    generations: int  # the number of the last one
    solved: bool
    best_fitness: float | None
    champion: int | None
    num_evaluations: int
    num_timesteps: int
    seconds: float
    started_at: str
    origin: str | None  # the run that this one was loaded from; a uuid if in another database
    best_episodes: int | None  # these three as in `GenerationRecord`
    best_low: float | None
    best_high: float | None
    emitters: tuple[str, ...]  # their names; empty if the run's settings list none


class GenerationRecord(NamedTuple):
    generation: int
    best_fitness: float | None  # the champion's
    mean_fitness: float | None
    solved: bool
    champion: int
    n_hidden: int  # the champion's
    n_connections: int  # the champion's
    population_size: int
    n_species: int
    num_evaluations: int  # in the run so far
    num_timesteps: int  # in the run so far
    seconds: float
    # Where `best_fitness` is an estimate: its number of episodes and its 95% confidence interval.
    best_episodes: int | None
    best_low: float | None
    best_high: float | None


class SpeciesRecord(NamedTuple):
    species: int
    born: int
    died: int | None  # None if the species is not extinct
    cause: str | None
    peak_size: int
    best_fitness: float | None


class MetricRecord(NamedTuple):
    generation: int
    name: str
    value: float | None


class GenomeRecord(NamedTuple):
    id: int  # unique in the database
    run: str
    generation: int
    species: int | None
    fitness: float | None  # as last measured; None if it was never evaluated
    success: float | None
    n_hidden: int
    n_connections: int
    parents: tuple[int, ...]  # the fitter one first
    operators: tuple[str, ...]
