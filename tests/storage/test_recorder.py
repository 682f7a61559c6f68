import multiprocessing
import sqlite3
from contextlib import closing, contextmanager
from copy import replace

import numpy as np
import pytest

from alfagent.errors import FileFormatError, InputError, StorageError
from alfagent.genome import Activation, Genome
from alfagent.records import Evaluation
from alfagent.storage import LineageDB, Origin, Recorder, networks
from alfagent.storage.database import IDS_PER_RUN
from alfagent.storage.state import encode_state
from alfagent.storage.writer import Writer
from tests.storage.synthetic import (
    SyntheticRun,
    file_size_limit,
    folder_state,
    make_settings,
    record_run,
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a folder?#%" / "lineage.db"


@pytest.fixture
def recorder(path):
    with closing(Recorder.start(path, make_settings(), name="run")) as recorder:
        yield recorder


@pytest.fixture
def run():
    return SyntheticRun()


def contents(path):
    tables = ["generations", "metrics", "census", "genomes", "parentage", "evaluations", "networks"]
    return {table: LineageDB(path).sql(f"SELECT * FROM {table}") for table in tables}


def test_a_resumed_run_stores_what_an_unbroken_one_does(recorder, run, path, tmp_path):
    for _ in range(12):
        generation, checkpoint = run.step()
        recorder.record(generation, checkpoint)
        recorder.close()
        recorder, settings, restored = Recorder.resume(path, "run")
        assert restored.genomes == checkpoint.genomes
        assert list(restored.genomes) == list(checkpoint.genomes)
        assert encode_state(restored.state) == encode_state(checkpoint.state)
        assert encode_state(settings) == encode_state(make_settings())
    record_run(tmp_path / "unbroken.db")
    assert contents(path) == contents(tmp_path / "unbroken.db")


def test_every_genome_comes_back_through_bounded_chains(path, monkeypatch):
    monkeypatch.setattr(networks, "MAX_DEPTH", 3)
    generations, db = record_run(path, generations=25), LineageDB(path)
    for individual in (one for generation in generations for one in generation.born):
        assert db.load_genome(IDS_PER_RUN + individual.id) == individual.genome
    assert db.sql("SELECT max(depth) AS deepest FROM networks") == [{"deepest": 3}]
    assert db.sql("PRAGMA foreign_key_check") == []


def test_new_layers_empty_genomes_and_distant_parents(recorder, run, path):
    generation, checkpoint = run.step()
    first, grown, empty, orphan = generation.born[:4]
    generation.born[1:4] = [
        replace(grown, genome=first.genome.with_nodes(2, 3, Activation.TANH), parents=(first.id,)),
        replace(empty, genome=Genome.unconnected(first.genome.layers), parents=(first.id,)),
        replace(orphan, parents=(999,)),
    ]
    recorder.record(generation, checkpoint)
    for individual in generation.born:
        assert LineageDB(path).load_genome(IDS_PER_RUN + individual.id) == individual.genome


def test_a_mario_sized_genome_takes_under_a_kilobyte(recorder, path):
    run = SyntheticRun(births=75, connections=400)
    for _ in range(20):
        recorder.record(*run.step())
    recorder.close()
    assert path.stat().st_size / run.n_born < 1000


def test_fitness_is_the_latest_measurement(recorder, run, path):
    generation, checkpoint = run.step()
    generation.born[0] = replace(generation.born[0], fitness=None, species=None)
    recorder.record(replace(generation, evaluations=[]), checkpoint)
    assert LineageDB(path).genome(IDS_PER_RUN).fitness is None
    generation, checkpoint = run.step()
    evaluations = [
        Evaluation(np.int64(0), "selection", np.float32(9), 1.0, 1, np.int64(5)),
        Evaluation(0, "confirmation", np.float32(4), np.float32(0.5), 10, 50),
    ]
    recorder.record(replace(generation, evaluations=evaluations), checkpoint)
    genome = LineageDB(path).genome(IDS_PER_RUN)
    assert (genome.fitness, genome.success, genome.species) == (4, 0.5, None)
    assert [(row["fitness"], row["steps"]) for row in contents(path)["evaluations"]] == [
        (9, 5),
        (4, 50),
    ]


def test_a_taken_name_gets_a_suffix(path):
    names = [Recorder.start(path, make_settings("Env-v1"), name=None).name for _ in range(3)]
    assert names == ["Env-v1", "Env-v1-2", "Env-v1-3"]
    assert Recorder.start(path, make_settings(None), name=None).name == "run"
    assert Recorder.start(path, make_settings("x" * 300)).name == "x" * 200


@pytest.mark.parametrize("name", ["", " ", "a\0b", "\udcff", 7, "x" * 201])
def test_an_unusable_name_is_refused_before_any_file_is_made(path, name):
    with pytest.raises(InputError, match="name"):
        Recorder.start(path, make_settings(), name=name)
    assert not path.parent.exists()


@pytest.mark.parametrize("same_file", [True, False])
def test_founders_link_to_their_originals(recorder, run, path, same_file):
    recorder.record(*run.step())
    target, founders = path if same_file else path.with_name("other.db"), run.living
    origin = Origin(recorder.uuid, 1)
    with closing(
        Recorder.start(target, make_settings(), name="b", origin=origin, founders=founders)
    ) as b:
        generation, checkpoint = run.step()
        b.record(generation, checkpoint)
    db = LineageDB(target)
    founder = db.genome(db.run_id("b") * IDS_PER_RUN + founders[0].id)
    assert (founder.operators, founder.fitness) == (("import",), founders[0].fitness)
    assert founder.parents == ((IDS_PER_RUN + founders[0].id,) if same_file else ())
    assert db.runs()[-1].origin == ("run" if same_file else recorder.uuid)
    assert Recorder.resume(target, "b")[2].genomes == checkpoint.genomes


def test_resume_explains_mistakes_and_creates_nothing(recorder, path, tmp_path):
    with pytest.raises(InputError, match="Did you mean 'run'"):
        Recorder.resume(path, "Run")
    with pytest.raises(InputError, match="no finished generation"):
        Recorder.resume(path, "run")
    with pytest.raises(StorageError, match="no lineage database"):
        Recorder.resume(tmp_path / "missing" / "x.db", "run")
    assert not (tmp_path / "missing").exists()


def test_close_leaves_one_file_and_record_reopens_it(recorder, run, path):
    for _ in range(2):
        recorder.record(*run.step())
        recorder.close()
        recorder.close()
        assert list(path.parent.iterdir()) == [path]
    path.unlink()
    Recorder.start(path, make_settings(), name="run")
    with pytest.raises(StorageError, match="no longer in"):
        recorder.record(*run.step())


def test_only_one_of_two_learners_may_continue_a_run(recorder, run, path):
    recorder.record(*run.step())
    with closing(Recorder.resume(path, "run")[0]) as rival:
        rival.record(*(step := run.step()))
    for attempt in (step, step, run.step()):
        with pytest.raises(StorageError, match="Another learner"):
            recorder.record(*attempt)
    assert len(LineageDB(path).generations("run")) == 2


def test_a_full_disk_loses_nothing_and_the_generation_can_be_recorded_again(
    recorder, run, path, tmp_path
):
    with pytest.raises(StorageError, match="full disk"), file_size_limit(200_000):
        while run.number < 12:
            recorder.record(*(step := run.step()))
    assert len(LineageDB(path).generations("run")) == run.number - 1 > 0
    assert LineageDB(path).sql("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    recorder.record(*step)
    record_run(tmp_path / "unbroken.db", generations=run.number)
    assert contents(path) == contents(tmp_path / "unbroken.db")


@pytest.mark.parametrize("committed", [False, True])
def test_an_interrupted_generation_can_be_recorded_again(
    recorder, run, path, monkeypatch, committed
):
    transaction = Writer.transaction

    @contextmanager
    def interrupted(writer):
        with transaction(writer) as connection:
            yield connection
            if not committed:
                raise KeyboardInterrupt
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Writer, "transaction", interrupted)
        recorder.record(*(step := run.step()))
    recorder.record(*step)
    recorder.record(*(step := run.step()))
    assert Recorder.resume(path, "run")[2].genomes == step[1].genomes
    with pytest.raises(StorageError, match="only once"):
        recorder.record(*step)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"x", "not an alfagent"),
        (b"some notes\n" * 100, "not an alfagent"),
        ("CREATE TABLE runs(x)", "not an alfagent"),
        ("PRAGMA journal_mode = WAL; CREATE TABLE notes(x)", "not an alfagent"),
        ("PRAGMA application_id = 0x414C4641; PRAGMA user_version = 3", "Upgrade alfagent"),
    ],
)
def test_a_foreign_or_newer_file_is_refused_untouched(tmp_path, content, reason):
    path = tmp_path / "other.db"
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(content)
    before = folder_state(tmp_path)
    for use in (LineageDB, record_run):
        with pytest.raises(FileFormatError, match=reason):
            use(path)
    assert folder_state(tmp_path) == before


def test_an_unusable_path_is_explained(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path, tmp_path / "file" / "x.db", tmp_path / "file" / "deeper" / "x.db"):
        with pytest.raises(StorageError, match="Cannot write"):
            record_run(path)


def train(path, barrier):
    barrier.wait()
    run, recorder = SyntheticRun(), Recorder.start(path, make_settings(), name="run")
    while run.number < 60:
        recorder.record(*run.step())
        if run.number % 3 == 0:  # so that the log comes and goes under the reader
            recorder.close()


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_two_trainers_and_a_reader_share_a_new_file(path):
    context = multiprocessing.get_context("fork")
    barrier = context.Barrier(2)
    trainers = [context.Process(target=train, args=(path, barrier)) for _ in range(2)]
    for trainer in trainers:
        trainer.start()
    whole = "SELECT (SELECT count(*) FROM genomes) = 6 * (SELECT count(*) FROM generations) AS ok"
    while any(trainer.is_alive() for trainer in trainers):
        try:
            assert LineageDB(path).sql(whole) == [{"ok": 1}]
        except (StorageError, FileFormatError) as error:
            assert "no lineage database" in str(error) or "is empty" in str(error)
    assert [trainer.exitcode for trainer in trainers] == [0, 0]
    assert [(run.name, run.generations) for run in LineageDB(path).runs()] == [
        ("run", 60),
        ("run-2", 60),
    ]
