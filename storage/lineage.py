"""Queries on a lineage database. None of them creates or changes a file."""

import json
import operator
import sqlite3
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, SupportsIndex

from alfagent.errors import InputError
from alfagent.runtime.files import PathLike
from alfagent.storage.database import Database, find_run
from alfagent.storage.entries import (
    GenerationRecord,
    GenomeRecord,
    MetricRecord,
    RunRecord,
    SpeciesRecord,
)
from alfagent.storage.files import decoding
from alfagent.storage.readonly import Parameters, select_only

if TYPE_CHECKING:
    from alfagent.genome import Genome
    from alfagent.records import State

# The episode count and interval of generation `g`'s best_fitness: three look-ups by primary key.
_METRIC = """
(SELECT value FROM metrics WHERE run_id = g.run_id AND generation = g.generation AND name = '{}')
"""
_ESTIMATE = "CAST({} AS INTEGER), {}, {}".format(
    *map(_METRIC.format, ("best/episodes", "best/low", "best/high"))
)
_RUNS = f"""
SELECT r.name, r.env_id, r.policy, r.seed, coalesce(g.generation, 0), g.solved, g.best_fitness,
       g.champion_id, coalesce(g.num_evaluations, 0), coalesce(g.num_timesteps, 0),
       (SELECT total(seconds) FROM generations WHERE run_id = r.id),
       r.started_at, coalesce(origin.name, r.origin_uuid), {_ESTIMATE},
       (SELECT json_group_array(json_extract(value, '$.name'))
        FROM json_each(r.settings, '$.emitters') WHERE type = 'object')
FROM runs AS r
LEFT JOIN generations AS g ON g.run_id = r.id
    AND g.generation = (SELECT max(generation) FROM generations WHERE run_id = r.id)
LEFT JOIN runs AS origin ON origin.uuid = r.origin_uuid
ORDER BY r.id
"""
_GENERATIONS = f"""
SELECT g.generation, best_fitness, mean_fitness, solved, champion_id, n_hidden, n_connections,
       population_size, n_species, num_evaluations, num_timesteps, seconds, {_ESTIMATE}
FROM generations AS g LEFT JOIN genomes ON genomes.id = champion_id
WHERE g.run_id = ? ORDER BY g.generation
"""
_SPECIES = """
SELECT species, born, died, cause, peak_size, best_fitness FROM species
WHERE run_id = ? ORDER BY species
"""
_METRICS = "SELECT generation, name, value FROM metrics WHERE run_id = ? ORDER BY generation, name"

_GENOMES = """
SELECT g.id, runs.name, generation, species, fitness, success, n_hidden, n_connections,
       (SELECT group_concat(parent_id)
        FROM (SELECT parent_id FROM parentage WHERE child_id = g.id ORDER BY position)),
       operators
FROM genomes AS g JOIN runs ON runs.id = g.run_id
"""
_CHAMPION = f"""{_GENOMES}
WHERE g.id = (SELECT champion_id FROM generations WHERE run_id = ? ORDER BY generation DESC LIMIT 1)
"""
# UNION visits a genome once however many paths lead to it, so the time is linear in the result.
_RELATIVES = f"""
WITH RECURSIVE family(id) AS (
    SELECT :id
    UNION
    SELECT {{far}} FROM family JOIN parentage ON {{near}} = family.id
    WHERE position = 0 OR NOT :fitter_only
)
{_GENOMES}
WHERE g.id IN family AND g.id != :id ORDER BY g.id {{order}}
"""
_ANCESTORS = _RELATIVES.format(near="child_id", far="parent_id", order="DESC")
_DESCENDANTS = _RELATIVES.format(near="parent_id", far="child_id", order="ASC")


class LineageDB:
    """The history of the runs in one file. `run` is always a run's name.

    It holds the file open only during a query, so it needs no closing and sees runs as they grow.
    """

    def __init__(self, path: PathLike = "alfagent.db") -> None:
        self._database = Database(path)
        self.path = self._database.path
        self._database.read(lambda connection: None)  # refuse the wrong file now

    def __repr__(self) -> str:
        return f"LineageDB({str(self.path)!r})"

    def runs(self) -> list[RunRecord]:
        """Every run as of its last generation, oldest first."""
        return self._records(_run_record, _RUNS, ())

    def generations(self, run: str) -> list[GenerationRecord]:
        generations = self._records(GenerationRecord, _GENERATIONS, (self.run_id(run),))
        return [generation._replace(solved=bool(generation.solved)) for generation in generations]

    def species(self, run: str) -> list[SpeciesRecord]:
        return self._records(SpeciesRecord, _SPECIES, (self.run_id(run),))

    def metrics(self, run: str) -> list[MetricRecord]:
        """The named series that the run's components reported, such as "frontier/share"."""
        return self._records(MetricRecord, _METRICS, (self.run_id(run),))

    def best(self, run: str) -> GenomeRecord:
        """The champion of the last generation, which need not have the highest single score."""
        champions = self._records(_genome_record, _CHAMPION, (self.run_id(run),))
        if not champions:
            raise InputError(f"Run {run!r} has no finished generation yet.")
        return champions[0]

    def genome(self, genome_id: SupportsIndex) -> GenomeRecord:
        try:
            key = operator.index(genome_id)
        except TypeError:
            raise InputError(f"A genome's id is a whole number, not {genome_id!r}.") from None
        if 0 <= key < 2**63:
            for record in self._records(_genome_record, f"{_GENOMES} WHERE g.id = ?", (key,)):
                return record
        raise InputError(
            f"There is no genome {key} in {self.path}."
            " For the id of a run's champion, use: alfagent lineage best RUN"
        )

    def ancestors(
        self, genome_id: SupportsIndex, *, fitter_only: bool = False
    ) -> list[GenomeRecord]:
        """Youngest first. With `fitter_only`, the single line through each fitter parent."""
        return self._relatives(_ANCESTORS, genome_id, fitter_only)

    def descendants(
        self, genome_id: SupportsIndex, *, fitter_only: bool = False
    ) -> list[GenomeRecord]:
        """Oldest first. With `fitter_only`, those whose line of fitter parents leads here."""
        return self._relatives(_DESCENDANTS, genome_id, fitter_only)

    def sql(self, query: str, parameters: Parameters = ()) -> list[dict[str, Any]]:
        """The rows of one statement, which may only read."""
        return self._database.read(lambda connection: select_only(connection, query, parameters))

    def run_id(self, run: str) -> int:
        """The run's key in the tables, for use with `sql`."""
        return int(self._run(run)["id"])

    def settings(self, run: str) -> State:
        """The settings that the run was started with."""
        from alfagent.storage.state import decode_state  # imports NumPy

        row = self._run(run)
        with decoding(f"Run {run!r} in {self.path}"):
            return decode_state(row["settings"], row["settings_arrays"])

    def load_genome(self, genome_id: SupportsIndex) -> Genome:
        """The genome's layers and weights, without loss of precision."""
        from alfagent.storage.networks import load_networks  # imports Numba

        key = self.genome(genome_id).id
        return self._database.read(lambda connection: load_networks(connection, [key]))[key].genome

    def _run(self, name: str) -> sqlite3.Row:
        return self._database.read(lambda connection: find_run(connection, name))

    def _relatives(
        self, query: str, genome_id: SupportsIndex, fitter_only: bool
    ) -> list[GenomeRecord]:
        parameters = {"id": self.genome(genome_id).id, "fitter_only": bool(fitter_only)}
        return self._records(_genome_record, query, parameters)

    def _records[R](self, make: Callable[..., R], query: str, parameters: Parameters) -> list[R]:
        def fetch(connection: sqlite3.Connection) -> list[R]:
            with decoding(self.path):
                return [make(*row) for row in connection.execute(query, parameters)]

        return self._database.read(fetch)


def _run_record(*columns: Any) -> RunRecord:
    *plain, emitters = columns
    run = RunRecord._make((*plain, _names(emitters)))
    return run._replace(solved=bool(run.solved))


def _genome_record(*columns: Any) -> GenomeRecord:
    *plain, parents, operators = columns
    parents = tuple(map(int, parents.split(","))) if parents else ()
    return GenomeRecord._make((*plain, parents, _names(operators)))


@lru_cache(maxsize=1024)
def _names(text: str) -> tuple[str, ...]:
    return tuple(json.loads(text))
