"""The tables of a lineage database. docs/lineage.md describes every column."""

from typing import Any

from sqlalchemy import (
    REAL,
    Column,
    Connection,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

from alfagent.storage.database import APPLICATION_ID, SCHEMA_VERSION

metadata = MetaData()


def _required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _key(name: str, kind: Any = Integer) -> Column[Any]:
    return Column(name, kind, primary_key=True)


runs = Table(
    "runs",
    metadata,
    _key("id"),
    _required("name", Text, unique=True),
    _required("uuid", Text, unique=True),
    Column("env_id", Text),
    _required("policy", Text),
    _required("seed", Integer),
    Column("fitness_threshold", REAL),
    _required("started_at", Text),
    Column("origin_uuid", Text),
    Column("origin_generation", Integer),
    _required("versions", Text),
    _required("settings", Text),
    _required("settings_arrays", LargeBinary),
)

generations = Table(
    "generations",
    metadata,
    _key("run_id", ForeignKey("runs.id")),
    _key("generation"),
    _required("champion_id", ForeignKey("genomes.id")),
    Column("best_fitness", REAL),
    Column("mean_fitness", REAL),
    _required("solved", Integer),
    _required("population_size", Integer),
    _required("n_species", Integer),
    _required("num_evaluations", Integer),
    _required("num_timesteps", Integer),
    _required("seconds", REAL),
    sqlite_with_rowid=False,
)

metrics = Table(
    "metrics",
    metadata,
    _key("run_id", ForeignKey("runs.id")),
    _key("generation"),
    _key("name", Text),
    Column("value", REAL),
    sqlite_with_rowid=False,
)

census = Table(
    "census",
    metadata,
    _key("run_id", ForeignKey("runs.id")),
    _key("generation"),
    _key("species"),
    _required("size", Integer),
    Column("best_fitness", REAL),
    Column("extinction", Text),
    sqlite_with_rowid=False,
)

genomes = Table(
    "genomes",
    metadata,
    _key("id"),
    _required("run_id", ForeignKey("runs.id")),
    _required("generation", Integer),
    Column("species", Integer),
    Column("fitness", REAL),
    Column("success", REAL),
    _required("n_hidden", Integer),
    _required("n_connections", Integer),
    _required("operators", Text),
)

parentage = Table(
    "parentage",
    metadata,
    _key("child_id", ForeignKey("genomes.id")),
    _key("position"),
    _required("parent_id", ForeignKey("genomes.id"), index=True),
    sqlite_with_rowid=False,
)

evaluations = Table(
    "evaluations",
    metadata,
    _key("genome_id", ForeignKey("genomes.id")),
    _key("generation"),
    _key("position"),
    _required("run_id", ForeignKey("runs.id")),
    _required("purpose", Text),
    Column("fitness", REAL),
    Column("success", REAL),
    _required("episodes", Integer),
    _required("steps", Integer),
    sqlite_with_rowid=False,
)

# Separate from `genomes`, so that a scan of that table reads no weights.
networks = Table(
    "networks",
    metadata,
    _key("genome_id", ForeignKey("genomes.id")),
    Column("base_id", ForeignKey("genomes.id")),
    _required("depth", Integer),
    _required("data", LargeBinary),
)

checkpoints = Table(
    "checkpoints",
    metadata,
    _key("run_id", ForeignKey("runs.id")),
    _required("generation", Integer),
    _required("stamp", Integer),
    _required("individuals", Text),
    _required("state", Text),
    _required("state_arrays", LargeBinary),
)

_SPECIES_VIEW = """
CREATE VIEW species AS
SELECT run_id,
       species,
       min(generation) AS born,
       max(CASE WHEN extinction IS NOT NULL THEN generation END) AS died,
       max(extinction) AS cause,
       max(size) AS peak_size,
       max(best_fitness) AS best_fitness
FROM census
GROUP BY run_id, species
"""


def create(connection: Connection) -> None:
    metadata.create_all(connection, checkfirst=False)
    connection.exec_driver_sql(_SPECIES_VIEW)
    connection.exec_driver_sql(f"PRAGMA application_id = {APPLICATION_ID}")
    connection.exec_driver_sql(f"PRAGMA user_version = {SCHEMA_VERSION}")
