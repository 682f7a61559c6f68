import os
import re
import shutil
import signal
import sqlite3
import struct
import tempfile
import zlib
from contextlib import closing, suppress
from copy import replace
from pathlib import Path

import pandas as pd
import pytest

from alfagent.errors import AlfagentError, FileFormatError, InputError, StorageError
from alfagent.storage import LineageDB, Recorder, networks, schema
from alfagent.storage.database import IDS_PER_RUN, Database
from tests.storage.synthetic import SyntheticRun, folder_state, make_settings, mutations, record_run

MANUAL = Path(__file__).parents[2] / "docs" / "lineage.md"


@pytest.fixture
def generations(tmp_path):
    return record_run(tmp_path / "lineage.db")


@pytest.fixture
def db(tmp_path, generations):
    return LineageDB(tmp_path / "lineage.db")


def ask_everything(db):
    best = db.best("run").id
    lists = [db.runs(), db.generations("run"), db.species("run"), db.metrics("run")]
    lists += [db.ancestors(best), db.descendants(db.ancestors(best)[-1].id)]
    return [*lists, db.sql("SELECT * FROM census")], db.settings("run"), db.load_genome(best)


def test_records_say_what_happened(db, generations):
    last, (run,) = generations[-1], db.runs()
    assert (run.name, run.generations, run.solved, run.seed) == ("run", 12, False, 2**63 - 1)
    assert (run.best_fitness, run.champion) == (last.best_fitness, IDS_PER_RUN + last.champion.id)
    assert [row.mean_fitness for row in db.generations("run")] == [
        g.mean_fitness for g in generations
    ]
    assert [row.value for row in db.metrics("run")] == [
        g.metrics["frontier/share"] for g in generations
    ]
    lives = [species[:4] for species in db.species("run")]
    assert lives == [
        (0, 1, 4, "stale"),
        (1, 1, 9, "stale"),
        (2, 5, None, None),
        (3, 10, None, None),
    ]
    for born in last.born:
        genome = db.genome(IDS_PER_RUN + born.id)
        assert (genome.run, genome.generation, genome.fitness) == ("run", 12, born.fitness)
        assert genome.parents == tuple(IDS_PER_RUN + parent for parent in born.parents)
        assert genome.operators == born.operators


def test_lists_make_data_frames_whose_ids_work(db):
    for rows in ask_everything(db)[0]:
        frame = pd.DataFrame(rows)
        assert len(frame) == len(rows) > 0
        assert all(isinstance(name, str) for name in frame.columns)
    assert db.genome(pd.DataFrame(db.runs()).champion[0]) == db.best("run")


def test_best_is_the_champion_and_not_the_luckiest(tmp_path):
    generation, checkpoint = SyntheticRun().step()
    steady = min(generation.born, key=lambda individual: individual.fitness)
    with closing(Recorder.start(tmp_path / "x.db", make_settings(), name="run")) as recorder:
        db = LineageDB(recorder.path)
        assert db.runs()[0].generations == 0
        with pytest.raises(InputError, match="no finished generation"):
            db.best("run")
        recorder.record(replace(generation, champion=steady), checkpoint)
        assert db.best("run").id == IDS_PER_RUN + steady.id


@pytest.mark.parametrize("fitter_only", [False, True])
def test_ancestry_matches_a_plain_walk(db, generations, fitter_only):
    ancestors = {}
    for born in (one for generation in generations for one in generation.born):
        parents = [IDS_PER_RUN + parent for parent in born.parents[: 1 if fitter_only else None]]
        ancestors[IDS_PER_RUN + born.id] = set(parents).union(*map(ancestors.get, parents))
    for key in list(ancestors)[::5]:
        found = [genome.id for genome in db.ancestors(key, fitter_only=fitter_only)]
        assert found == sorted(ancestors[key], reverse=True)
        found = [genome.id for genome in db.descendants(key, fitter_only=fitter_only)]
        assert found == [other for other in ancestors if key in ancestors[other]]


def test_mistakes_are_explained(db, tmp_path):
    with pytest.raises(InputError, match="Did you mean 'run'"):
        db.generations("rnu")
    for key in (5, -1, 10**30):
        with pytest.raises(InputError, match="no genome"):
            db.ancestors(key)
    with pytest.raises(InputError, match="whole number"):
        db.genome("5")
    with pytest.raises(StorageError, match=r"Did you mean 'lineage\.db'"):
        LineageDB(tmp_path / "linage.db")
    with pytest.raises(InputError, match="no such column"):
        db.sql("SELECT nothing_here FROM runs")


def test_queries_create_and_change_nothing(db, tmp_path):
    before = folder_state(tmp_path)
    ask_everything(db)
    Recorder.resume(db.path, "run")
    assert folder_state(tmp_path) == before


def test_queries_work_in_a_read_only_folder(db):
    expected, user = ask_everything(db)[0], os.geteuid()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(shutil.copy(db.path, folder))
        path.chmod(0o444)
        path.parent.chmod(0o555)
        os.seteuid(user or 65534)  # permissions do not bind root
        try:
            assert ask_everything(LineageDB(path))[0] == expected
            with pytest.raises(StorageError, match="permissions"):
                Recorder.start(path, make_settings(), name="run")
        finally:
            os.seteuid(user)


def test_a_read_that_a_writer_overtakes_is_repeated(db):
    counts = []

    def count_runs(connection):
        counts.append(connection.execute("SELECT count(*) FROM runs").fetchone()[0])
        if len(counts) == 1:
            record_run(db.path)
        return counts[-1]

    assert Database(db.path).read(count_runs) == 2


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM genomes",
        "WITH x AS (SELECT 1) UPDATE runs SET name = 'x'",
        "UPDATE sqlite_master SET sql = ''",
        "DROP TABLE runs",
        "CREATE TEMP TABLE x(y)",
        "PRAGMA user_version = 9",
        "PRAGMA journal_mode = DELETE",
        "ATTACH '{folder}/new.db' AS new",
        "VACUUM INTO '{folder}/copy.db'",
        "COMMIT",
        "SELECT 1; DELETE FROM genomes",
        "SELECT load_extension('x')",
    ],
)
def test_sql_can_only_read(db, tmp_path, statement):
    before = folder_state(tmp_path)
    with pytest.raises(InputError):
        db.sql(statement.format(folder=tmp_path))
    assert folder_state(tmp_path) == before


def test_sql_takes_parameters_and_keeps_repeated_columns(db):
    assert db.sql("SELECT ? AS a, 2 AS a", [1]) == [{"a": 1, "a_2": 2}]
    assert db.sql("SELECT json_extract(settings, '$.config.limit') AS x FROM runs")[0]["x"] > 1e308


def test_an_endless_query_yields_to_ctrl_c(db):
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
            db.sql(
                "WITH RECURSIVE n AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT count(*) FROM n"
            )
    finally:
        signal.signal(signal.SIGVTALRM, before)


def test_a_mutated_database_gives_only_our_errors(db, tmp_path):
    path = tmp_path / "mutant.db"
    for data in mutations(db.path.read_bytes(), 40):
        path.write_bytes(data)
        with suppress(AlfagentError):
            Recorder.resume(path, "run")
        with suppress(AlfagentError):
            ask_everything(LineageDB(path))


def test_a_mutated_genome_is_refused_or_safe_to_run(db):
    key = db.best("run").id
    original = db.load_genome(key)
    with closing(sqlite3.connect(db.path)) as connection:

        def load(column, value):
            connection.execute(
                f"UPDATE networks SET {column} = ? WHERE genome_id = ?", (value, key)
            )
            return networks.load_networks(connection, [key])[key].genome

        (data,) = connection.execute(
            f"SELECT data FROM networks WHERE genome_id = {key}"
        ).fetchone()
        for mutant in mutations(data, 150):
            with suppress(FileFormatError):
                assert load("data", mutant) == original
            with suppress(FileFormatError):
                load("data", struct.pack("<I", zlib.crc32(mutant[4:])) + mutant[4:]).validate()
        connection.rollback()
        for base_id in (key, 5):
            with pytest.raises(FileFormatError, match="damaged"):
                load("base_id", base_id)


def test_the_manual_names_every_column_and_its_examples_run(db, monkeypatch):
    manual = MANUAL.read_text()
    for table in schema.metadata.tables.values():
        (row,) = re.findall(rf"^\| `{table.name}` \|.*", manual, re.MULTILINE)
        assert [column.name for column in table.columns if f"`{column.name}`" not in row] == []
    monkeypatch.chdir(db.path.parent)
    record_run(Path("alfagent.db"), name="mario")
    for query in re.findall(r"```sql\n(.*?)```", manual, re.DOTALL):
        assert LineageDB().sql(query), query
    exec(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)[0])
