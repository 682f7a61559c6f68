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
    origin: str | None  # the run that this one was loaded from: its name, or uuid if elsewhere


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


class SpeciesRecord(NamedTuple):
    species: int
    born: int
    died: int | None  # None while it lives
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
    fitness: float | None  # as last measured; None if it never was
    success: float | None
    n_hidden: int
    n_connections: int
    parents: tuple[int, ...]  # the fitter one first
    operators: tuple[str, ...]
