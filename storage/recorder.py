"""Writes a run to a lineage database, with one transaction per generation."""

import json
import platform
import secrets
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from typing import Any, NamedTuple, Self
from uuid import uuid4

from sqlalchemy import Connection, Row, select

from alfagent.errors import InputError, StorageError
from alfagent.records import Checkpoint, Generation, Individual, State
from alfagent.runtime.files import PathLike, free_name
from alfagent.storage.agent_file import Origin
from alfagent.storage.database import IDS_PER_RUN, Database, find_run
from alfagent.storage.files import decoding
from alfagent.storage.networks import Stored, load_networks
from alfagent.storage.rows import Rows
from alfagent.storage.run_names import MAX_NAME_LENGTH, check_run_name
from alfagent.storage.schema import genomes, runs
from alfagent.storage.state import decode_state, encode_state
from alfagent.storage.writer import Writer

__all__ = ["Origin", "Recorder"]

_PACKAGES = ("alfagent", "gym-super-mario-bros", "gymnasium", "nes-py", "numba", "numpy")
_HEAD = "SELECT generation, stamp FROM runs LEFT JOIN checkpoints ON run_id = id WHERE uuid = ?"
_CHECKPOINT = "SELECT * FROM checkpoints WHERE run_id = ?"


class _Run(NamedTuple):
    id: int
    name: str
    uuid: str


class Recorder:
    """The writer of one run. Make one with `start` or `resume`."""

    def __init__(
        self, writer: Writer, run: _Run, bases: dict[int, Stored], stamp: int | None
    ) -> None:
        self.path = writer.database.path
        self._run_id, self.name, self.uuid = run
        self._writer = writer
        self._bases = bases  # the population's genomes; offspring are stored as deltas from these
        # Each checkpoint gets a random stamp. Finding one that is not ours reveals a second writer.
        self._own_stamps = {stamp}

    @classmethod
    def start(
        cls,
        path: PathLike,
        settings: State,
        *,
        name: str | None = None,
        origin: Origin | None = None,
        founders: Sequence[Individual] = (),
    ) -> Self:
        """Begin a new run, in a new database if need be. A taken name gets a numeric suffix."""
        if name is None:
            name = (settings["env_id"] or "run")[:MAX_NAME_LENGTH]
        check_run_name(name)
        columns = _describe_run(settings, origin)
        # Closed again, so that a learner that never learns holds no file open.
        with closing(Writer(Database(path))) as writer:
            writer.create()
            with writer.transaction() as connection:
                taken = set(connection.scalars(select(runs.c.name)))
                name = free_name(name, taken.__contains__)
                run_id = connection.execute(runs.insert(), columns | {"name": name}).lastrowid
                bases = _import_founders(connection, run_id, founders, origin)
        return cls(writer, _Run(run_id, name, columns["uuid"]), bases, stamp=None)

    @classmethod
    def resume(cls, path: PathLike, name: str) -> tuple[Self, State, Checkpoint]:
        """A recorder that continues this run, with the run's settings and last checkpoint."""
        database = Database(path)

        def load(connection: sqlite3.Connection) -> tuple[Self, State, Checkpoint]:
            row = find_run(connection, name)
            run = _Run(row["id"], name, row["uuid"])
            saved = connection.execute(_CHECKPOINT, (run.id,)).fetchone()
            if saved is None:
                raise InputError(f"Run {name!r} has no finished generation yet. Start a new run.")
            with decoding(f"Run {name!r} in {database.path}"):
                settings = decode_state(row["settings"], row["settings_arrays"])
                state = decode_state(saved["state"], saved["state_arrays"])
                ids = {n: run.id * IDS_PER_RUN + n for n in json.loads(saved["individuals"])}
            bases = load_networks(connection, ids.values())
            living = {n: bases[genome_id].genome for n, genome_id in ids.items()}
            recorder = cls(Writer(database), run, bases, saved["stamp"])
            return recorder, settings, Checkpoint(state, living)

        return database.read(load)

    def record(self, generation: Generation, checkpoint: Checkpoint) -> None:
        """Store a generation and the checkpoint after it, or on failure nothing at all.

        While it waits for another writer's lock, it calls `check_interrupt`, which may raise.
        """
        stamp = secrets.randbits(63)
        rows = Rows(self._run_id, self._bases)
        rows.add_generation(generation)
        rows.add_checkpoint(generation.number, stamp, checkpoint)
        with self._writer.transaction() as connection:
            last_generation, last_stamp = self._head(connection)
            if last_generation == generation.number and len(self._own_stamps) > 1:
                stamp = last_stamp  # an earlier call was interrupted just after its commit
            else:
                self._own_stamps.add(stamp)
                rows.write(connection)
        living = map(rows.genome_id, checkpoint.genomes)
        self._bases = {key: rows.bases[key] for key in living if key in rows.bases}
        self._own_stamps = {stamp}

    def update_settings(self, settings: State) -> None:
        """For a run whose emitters or goal have changed since it began."""
        row = _describe_run(settings, None)
        changed = {name: row[name] for name in ("fitness_threshold", "settings", "settings_arrays")}
        with self._writer.transaction() as connection:
            connection.execute(runs.update().where(runs.c.uuid == self.uuid), changed)

    def close(self) -> None:
        """Release the file. A later `record` opens it again."""
        self._writer.close()

    def _head(self, connection: Connection) -> Row[Any, Any]:
        """The generation and stamp of the run's checkpoint, which must be one that we wrote."""
        head = connection.exec_driver_sql(_HEAD, (self.uuid,)).first()
        if head is None:
            raise StorageError(f"Run {self.name!r} is no longer in {self.path}.")
        if head.stamp not in self._own_stamps:
            raise StorageError(
                f"Another learner has continued run {self.name!r} to generation {head.generation}."
                " Let it finish, or stop it and resume the run again."
            )
        return head


def _describe_run(settings: State, origin: Origin | None) -> dict[str, Any]:
    text, arrays = encode_state(settings)
    threshold = settings["fitness_threshold"]
    return {
        "uuid": str(uuid4()),
        "env_id": settings["env_id"],
        "policy": settings["policy"],
        "seed": int(settings["seed"]),
        "fitness_threshold": None if threshold is None else float(threshold),
        "started_at": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "origin_uuid": origin.uuid if origin else None,
        "origin_generation": int(origin.generation) if origin else None,
        "versions": _versions(),
        "settings": text,
        "settings_arrays": arrays,
    }


@cache
def _versions() -> str:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return json.dumps(versions)


def _import_founders(
    connection: Connection, run_id: int, founders: Sequence[Individual], origin: Origin | None
) -> dict[int, Stored]:
    """Store a loaded population, linked to its originals if they are in this database."""
    source = origin and connection.scalar(select(runs.c.id).where(runs.c.uuid == origin.uuid))
    rows = Rows(run_id, {})
    for founder in founders:
        rows.add_founder(founder)
        if source is not None:
            # This file may be an older copy, from before the original was recorded.
            original = genomes.c.id == source * IDS_PER_RUN + int(founder.id)
            parents = connection.scalars(select(genomes.c.id).where(original))
            rows.add_parents(rows.genome_id(founder.id), parents)
    rows.write(connection)
    return rows.bases
