"""From an agent file or a lineage database back to the spec and state of a run."""

from dataclasses import replace
from typing import IO, TYPE_CHECKING, NamedTuple

from alfagent.records import Checkpoint, Estimate, Individual, State
from alfagent.storage.agent_file import Origin, read_agent
from alfagent.storage.database import IDS_PER_RUN
from alfagent.storage.files import PathLike, decoding
from alfagent.storage.lineage import LineageDB
from alfagent.training.spec import RunSpec
from alfagent.training.state import RunState

if TYPE_CHECKING:
    from alfagent.storage.recorder import Recorder

_RUN = """
SELECT uuid, NOT coalesce(
    json_extract(state, '$.noisy'), json_extract(state, '$.training.method') != 'exact', 1
) AS deterministic
FROM runs LEFT JOIN checkpoints ON run_id = id WHERE name = ?
"""


class Saved(NamedTuple):
    spec: RunSpec
    state: RunState
    origin: Origin | None


def saved_agent(path: PathLike | IO[bytes]) -> Saved:
    return _decoded(path, *read_agent(path))


def saved_run(database: PathLike, name: str) -> tuple[Saved, Recorder]:
    from alfagent.storage.recorder import Recorder  # SQLAlchemy takes a while to import

    recorder, settings, checkpoint = Recorder.resume(database, name)
    saved = _decoded(f"Run {name!r} in {database}", settings, checkpoint, None)
    return saved._replace(origin=Origin(recorder.uuid, saved.state.generation)), recorder


def saved_genome(database: PathLike, genome_id: int) -> Saved:
    lineage = LineageDB(database)
    record, genome = lineage.genome(genome_id), lineage.load_genome(genome_id)
    (run,) = lineage.sql(_RUN, [record.run])
    state = RunState.founded_on(Individual(record.id % IDS_PER_RUN, record.generation, genome))
    # Under noise a stored fitness may be that of one lucky episode.
    if record.fitness is not None and run["deterministic"]:
        state = replace(state, best=Estimate(record.fitness, 1, record.fitness, record.fitness))
    settings, origin = lineage.settings(record.run), Origin(run["uuid"], record.generation)
    return _decoded(f"Genome {record.id} in {database}", settings, state.checkpoint(), origin)


def _decoded(what: object, settings: State, checkpoint: Checkpoint, origin: Origin | None) -> Saved:
    with decoding(what, AssertionError):  # Gymnasium's spaces check their arguments with `assert`
        spec, state = RunSpec.from_state(settings), RunState.from_checkpoint(checkpoint)
        spec.policy_class(state.champion_genome, spec.interface)  # they must fit together
    return Saved(spec, state, origin)
