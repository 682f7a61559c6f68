"""What a report says about a run, drawn from the database.

SQL does the sums over genomes and evaluations, so a long run never has to fit in memory.
"""

import json
from collections import defaultdict
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alfagent.envs.plugins import plugin_for
from alfagent.genome import align
from alfagent.storage import GenomeRecord, LineageDB
from alfagent.storage.database import IDS_PER_RUN

type Doubles = NDArray[np.float64]

_MAX_SAMPLES = 300  # generations at which the species are counted
_MAX_BANDS = 60  # of generations, in the map of deaths

_NEWBORN_SIZES = """
SELECT generation, avg(n_connections), avg(n_hidden) FROM genomes
WHERE id BETWEEN :first_id AND :last_id AND generation >= :first GROUP BY generation
"""
_CENSUS = """
SELECT generation, species, size FROM census
WHERE run_id = :run AND generation IN (SELECT value FROM json_each(:sampled))
"""
_CHAMPION_PROGRESS = """
SELECT generation, best_fitness - :bonus * coalesce((
    SELECT success FROM evaluations AS e
    WHERE e.genome_id = champion_id AND e.generation <= g.generation
    ORDER BY e.generation DESC, e.position DESC LIMIT 1
), (SELECT success FROM genomes WHERE id = champion_id))
FROM generations AS g WHERE run_id = :run ORDER BY generation
"""
_MEAN_PROGRESS = """
SELECT generation, avg(fitness - :bonus * success) FROM evaluations
WHERE genome_id BETWEEN :first_id AND :last_id GROUP BY generation
"""
_DEATHS = """
SELECT (generation - :first) / :band, max(0, CAST(fitness / :bin AS INTEGER)), count(*)
FROM evaluations
WHERE genome_id BETWEEN :first_id AND :last_id AND generation <= :last
  AND episodes = 1 AND success < 1 AND fitness < :bonus
GROUP BY 1, 2
"""
_OPERATORS = """
SELECT child.operators, count(*) AS births, count(child.fitness - parent.fitness) AS compared,
       total(child.fitness > parent.fitness) AS improved
FROM parentage
JOIN genomes AS child ON child.id = child_id
JOIN genomes AS parent ON parent.id = parent_id
WHERE child_id BETWEEN :first_id AND :last_id AND position = 0
GROUP BY 1
"""


class Gain(NamedTuple):
    """A step up along the champion's line, and what changed since the last measured ancestor."""

    genome: GenomeRecord
    operators: tuple[str, ...]
    amount: float
    added: int
    removed: int
    reweighted: int
    nodes: int


class OperatorRecord(NamedTuple):
    name: str
    births: int
    improved: float | None  # the share of measured offspring that beat their fitter parent
    on_line: int  # births on the champion's line


class Deaths(NamedTuple):
    generations: Doubles  # edges of the rows
    distances: Doubles  # edges of the columns
    counts: Doubles
    unit: str


class History:
    def __init__(self, lineage: LineageDB, name: str) -> None:
        self.lineage = lineage
        self.run = next(run for run in lineage.runs() if run.name == name)
        # Only a plugin's bare environment has options. A wrapper may have changed its rewards.
        is_bare = bool(lineage.settings(name)["env_kwargs"])
        self.style = plugin_for(self.run.env_id).report_style if is_bare else None
        self._bonus = self.style.success_bonus if self.style else 0
        # A run that is still training has moved on since the line above.
        self.generations = [
            row for row in lineage.generations(name) if row.generation <= self.run.generations
        ]
        self.first, self.last = self.generations[0].generation, self.generations[-1].generation
        self.champion = lineage.genome(self.generations[-1].champion)
        ancestors = lineage.ancestors(self.champion.id, fitter_only=True)
        self.line = [*reversed(ancestors), self.champion]
        run_id = lineage.run_id(name)
        self._parameters = {
            "run": run_id,
            "first_id": run_id * IDS_PER_RUN,
            "last_id": (run_id + 1) * IDS_PER_RUN - 1,
            "first": self.first,
            "last": self.last,
            "bonus": self._bonus,
            "bin": self.style and self.style.bin_width,
        }

    def series(self, field: str) -> Doubles:
        """Generation numbers above a field of their records, with NaN for None."""
        return np.array(
            [(row.generation, getattr(row, field)) for row in self.generations], float
        ).T

    def scores(self) -> tuple[Doubles, Doubles]:
        """The champion's and the mean. Without a bonus for success, which would dwarf all else."""
        if self.style:
            return self._columns(_CHAMPION_PROGRESS, 2), self._columns(_MEAN_PROGRESS, 2)
        return self.series("best_fitness"), self.series("mean_fitness")

    def score(self, genome: GenomeRecord) -> float:
        """On the scale of `scores`."""
        if genome.fitness is None:
            return np.nan
        return genome.fitness - self._bonus * (genome.success or 0)

    def newborn_sizes(self) -> Doubles:
        """Generation numbers, mean connections and mean hidden nodes."""
        return self._columns(_NEWBORN_SIZES, 3)

    def species_sizes(self) -> tuple[Doubles, Doubles]:
        """Some generation numbers, and a row of sizes at those for each species, oldest first."""
        sampled = np.unique(np.linspace(self.first, self.last, _MAX_SAMPLES).round())
        generations, species, sizes = self._columns(
            _CENSUS, 3, sampled=json.dumps(sampled.tolist())
        )
        known, rows = np.unique(species, return_inverse=True)
        table = np.zeros((len(known), len(sampled)))
        table[rows, sampled.searchsorted(generations)] = sizes
        return sampled, table

    def deaths(self) -> Deaths | None:
        """Where failed episodes ended. Means over several episodes are left out."""
        if not self.style:
            return None
        band = -(-len(self.generations) // _MAX_BANDS)
        rows, columns, counts = self._columns(_DEATHS, 3, band=band).astype(int)
        if not counts.size:
            return None
        edges = np.append(np.arange(self.first, self.last + 1, band), self.last + 1) - 0.5
        table = np.zeros((len(edges) - 1, columns.max() + 1))
        table[rows, columns] = counts
        return Deaths(
            edges, np.arange(table.shape[1] + 1.0) * self.style.bin_width, table, self.style.unit
        )

    def metrics(self) -> dict[str, Doubles]:
        points = defaultdict(list)
        for generation, name, value in self.lineage.metrics(self.run.name):
            points[name].append((generation, value))
        return {name: np.array(points[name], float).T for name in sorted(points)}

    def largest_gains(self, count: int) -> list[Gain]:
        """Oldest first. A gain counts from the best before it, so winning back a loss is none."""
        measured = [genome for genome in self.line if np.isfinite(self.score(genome))]
        records = np.maximum.accumulate([self.score(genome) for genome in measured])
        steps = [
            (float(after - before), ends)
            for ends, (before, after) in zip(pairwise(measured), pairwise(records), strict=True)
            if after > before
        ]
        gains = [self._gain(*ends, amount) for amount, ends in sorted(steps)[-count:]]
        return sorted(gains, key=lambda gain: gain.genome.id)

    def operators(self) -> list[OperatorRecord]:
        """Most used first. A birth counts for each of the operators that took part in it."""
        totals: defaultdict[str, Doubles] = defaultdict(lambda: np.zeros(3))
        for row in self.lineage.sql(_OPERATORS, self._parameters):
            for name in set(json.loads(row["operators"])):
                totals[name] += row["births"], row["compared"], row["improved"]
        own_line = [genome for genome in self.line if genome.run == self.run.name]
        records = [
            OperatorRecord(
                name,
                int(births),
                improved / compared if compared else None,
                sum(name in genome.operators for genome in own_line),
            )
            for name, (births, compared, improved) in totals.items()
        ]
        return sorted(records, key=lambda record: (-record.births, record.name))

    def _gain(self, since: GenomeRecord, record: GenomeRecord, amount: float) -> Gain:
        births = self.line[self.line.index(since) + 1 : self.line.index(record) + 1]
        operators = tuple(dict.fromkeys(name for birth in births for name in birth.operators))
        parent, child = map(self.lineage.load_genome, (since.id, record.id))
        _, old, new = align(parent.genes, parent.weights, child.genes, child.weights, 0.0)
        added, removed, changed = (int(cells.sum()) for cells in (old == 0, new == 0, old != new))
        nodes = child.n_hidden - parent.n_hidden
        return Gain(record, operators, amount, added, removed, changed - added - removed, nodes)

    def _columns(self, query: str, count: int, **parameters: Any) -> Doubles:
        rows = self.lineage.sql(query, self._parameters | parameters)
        return np.array([tuple(row.values()) for row in rows], float).reshape(-1, count).T
