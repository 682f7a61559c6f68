"""The rows that a generation adds to each table, as tuples in the order of the table's columns.

Numbers go through `int` and `float`, because sqlite3 would store a NumPy scalar as a blob.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import Any

from sqlalchemy import Connection, Table
from sqlalchemy.dialects import sqlite

from alfagent.records import Checkpoint, Evaluation, Generation, Individual
from alfagent.storage import schema
from alfagent.storage.database import IDS_PER_RUN
from alfagent.storage.networks import Stored, network_rows
from alfagent.storage.state import encode_state

_REMEASURE = "UPDATE genomes SET fitness = ?, success = ? WHERE id = ?"


class Rows:
    """Rows gathered before a transaction begins, so that it holds the lock only to write them."""

    def __init__(self, run_id: int, bases: dict[int, Stored]) -> None:
        self.bases = dict(bases)  # a copy, as these rows may never be written
        self._run_id = run_id
        self._first_id = run_id * IDS_PER_RUN
        self._rows: defaultdict[Table, list[tuple[Any, ...]]] = defaultdict(list)
        self._remeasured: list[tuple[float | None, float | None, int]] = []

    def genome_id(self, individual: int) -> int:
        return self._first_id + int(individual)

    def add_generation(self, generation: Generation) -> None:
        key = (self._run_id, int(generation.number))
        self._rows[schema.generations].append(
            (
                *key,
                self.genome_id(generation.champion.id),
                _real(generation.best_fitness),
                _real(generation.mean_fitness),
                bool(generation.solved),
                int(generation.population_size),
                len(generation.species),
                int(generation.num_evaluations),
                int(generation.num_timesteps),
                float(generation.seconds),
            )
        )
        self._rows[schema.metrics] += [
            (*key, name, _real(value)) for name, value in generation.metrics.items()
        ]
        self._rows[schema.census] += [
            (
                *key,
                int(species.id),
                int(species.size),
                _real(species.best_fitness),
                species.extinction,
            )
            for species in generation.species
        ]
        self._add_evaluations(int(generation.number), generation.evaluations)
        latest = {evaluation.individual: evaluation for evaluation in generation.evaluations}
        for child in generation.born:
            self._add_genome(child, latest.pop(child.id, child), child.parents, child.operators)
        self._remeasured += [
            (*_scores(evaluation), self.genome_id(survivor))
            for survivor, evaluation in latest.items()
        ]

    def add_founder(self, founder: Individual) -> None:
        """Add an individual that comes from another run."""
        self._add_genome(founder, founder, (), ("import",))

    def add_parents(self, genome_id: int, parents: Iterable[int]) -> None:
        self._rows[schema.parentage] += [(genome_id, *parent) for parent in enumerate(parents)]

    def add_checkpoint(self, number: int, stamp: int, checkpoint: Checkpoint) -> None:
        individuals = json.dumps([int(individual) for individual in checkpoint.genomes])
        self._rows[schema.checkpoints].append(
            (self._run_id, int(number), stamp, individuals, *encode_state(checkpoint.state))
        )

    def write(self, connection: Connection) -> None:
        for table, rows in self._rows.items():
            if rows:
                connection.exec_driver_sql(_insert(table), rows)
        if self._remeasured:
            connection.exec_driver_sql(_REMEASURE, self._remeasured)

    def _add_genome(
        self,
        individual: Individual,
        measured: Individual | Evaluation,
        parents: Sequence[int],
        operators: Sequence[str],
    ) -> None:
        genome_id, genome = self.genome_id(individual.id), individual.genome
        self._rows[schema.genomes].append(
            (
                genome_id,
                self._run_id,
                int(individual.generation),
                None if individual.species is None else int(individual.species),
                *_scores(measured),
                int(genome.n_hidden),
                genome.n_connections,
                _json_list(tuple(operators)),
            )
        )
        parent_ids = [self.genome_id(parent) for parent in parents]
        self.add_parents(genome_id, parent_ids)
        base_id = parent_ids[0] if parent_ids else None
        self._rows[schema.networks] += network_rows(genome_id, genome, base_id, self.bases)

    def _add_evaluations(self, number: int, evaluations: list[Evaluation]) -> None:
        self._rows[schema.evaluations] += [
            (
                self.genome_id(evaluation.individual),
                number,
                position,
                self._run_id,
                evaluation.purpose,
                *_scores(evaluation),
                int(evaluation.episodes),
                int(evaluation.steps),
            )
            for position, evaluation in enumerate(evaluations)
        ]


@cache
def _insert(table: Table) -> str:
    """Compiled once: binding parameters by name would cost more than SQLite's own work."""
    statement = table.insert()
    if table in (schema.networks, schema.checkpoints):
        statement = statement.prefix_with("OR REPLACE")
    return str(statement.compile(dialect=sqlite.dialect()))


@lru_cache(maxsize=1024)
def _json_list(names: tuple[str, ...]) -> str:
    return json.dumps(names, separators=(",", ":"))


def _scores(measured: Individual | Evaluation) -> tuple[float | None, float | None]:
    if measured.fitness is None:
        return None, None
    return float(measured.fitness), float(measured.success)


def _real(value: float | None) -> float | None:
    return None if value is None else float(value)
