"""Files of every released format keep opening, whole. Add new ones; never regenerate these."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from genomes import dense, give
from toy_envs import Corridor, Hurdles, NoisyEcho, learner

from alfagent import ALF
from alfagent.assessment import score
from alfagent.storage import LineageDB
from tests.storage.synthetic import folder_state

RUNS = {"corridor": Corridor, "noisy": NoisyEcho, "meta-model": NoisyEcho}
EMITTERS = {"corridor": ("alf", "frontier"), "noisy": ("alf", "snes"), "meta-model": ("alf",)}


@pytest.fixture(autouse=True)
def frozen_files(in_scratch_folder):
    shutil.copytree(Path(__file__).with_name("frozen"), Path(), dirs_exist_ok=True)


def test_every_record_of_a_database_is_read():
    lineage = LineageDB("v1.db")
    assert [(run.name, run.generations) for run in lineage.runs()] == [(name, 7) for name in RUNS]
    genomes = [lineage.load_genome(row["id"]) for row in lineage.sql("SELECT id FROM genomes")]
    assert len(genomes) == 127
    assert sum(np.abs(each.weights).sum() for each in genomes) == pytest.approx(1200.6776)
    assert len(lineage.ancestors(lineage.best("corridor").id)) == 4


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_run_goes_on_from_its_own_population_and_champion(name):
    before = next(run for run in LineageDB("v1.db").runs() if run.name == name)
    model, seen = ALF.resume("v1.db", name, RUNS[name], n_jobs=1), []
    assert (model.best_fitness, model.emitters) == (before.best_fitness, EMITTERS[name])
    assert model.policy.genome == LineageDB("v1.db").load_genome(before.champion)
    survivors = {row.id for row in model._trainer.state.rows()}
    model.learn(2, lambda variables, _: seen.append(variables["generation"]))

    assert [run.generations for run in LineageDB("v1.db").runs() if run.name == name] == [9]
    assert len(LineageDB("v1.db").runs()) == len(RUNS)
    newborn = {child.id for child in seen[0].born}
    parents = {parent for child in seen[0].born for parent in child.parents} - newborn
    assert parents and parents <= survivors
    assert seen[0].num_timesteps - before.num_timesteps == sum(e.steps for e in seen[0].evaluations)
    if name == "corridor":  # its archive and its scores are kept
        assert {e.individual for e in seen[0].evaluations if e.purpose == "selection"} == newborn
        assert "frontier" in {operator for child in seen[0].born for operator in child.operators}


def test_an_agent_plays_as_it_did_and_trains_on():
    model = ALF.load("v1.zip", Corridor, storage=None, n_jobs=1)
    assert score(model, episodes=1).mean_reward == model.best_fitness == 8
    assert model.learn(2).generation == 9


@pytest.mark.parametrize("stored", ["agent", "run"])
def test_a_repair_run_plays_as_it_did_and_trains_on_from_its_champion(stored):
    if stored == "agent":
        model = ALF.load("v1-repair.zip", Hurdles, storage=None, n_jobs=1, fitness_threshold=99)
    else:
        model = ALF.resume("v1-repair.db", "hurdles", Hurdles, n_jobs=1)
        assert (model.solved, model.best_fitness, model.emitters) == (True, 30, ("repair",))
        model.get_env().length = 29  # so that it has something to do
    champion, seen = model.policy.genome, []
    assert champion.n_hidden == 1
    assert score(model, episodes=50).successes == 50
    model.learn(2, lambda variables, _: seen.append(variables["generation"]))
    assert model.emitters == ("alf", "snes", "gradient")
    assert seen[0].number == 3
    assert seen[0].champion.genome == champion


def version():
    return LineageDB("v1.db").sql("PRAGMA user_version")[0]["user_version"]


def test_reading_does_not_migrate():
    before = folder_state(Path())
    ALF.resume("v1.db", "corridor", Corridor, n_jobs=1).close()
    assert (version(), folder_state(Path())) == (1, before)


def test_resuming_migrates():
    ALF.resume("v1.db", "corridor", Corridor, n_jobs=1).learn(1).close()
    assert version() == 2


def test_a_large_run_joins_the_rows_of_version_1_and_leaves_them_as_they_are():
    lineage = LineageDB("v1.db")
    rows = lineage.sql("SELECT * FROM networks")
    with learner(Corridor, storage="v1.db") as model:
        give(model, dense((2, 64, 64, model.policy.genome.n_outputs), np.random.default_rng(0)))
        model.learn(2)
    assert version() == 2
    assert lineage.sql("SELECT * FROM networks")[: len(rows)] == rows
    with ALF.resume("v1.db", model.run_name, Corridor, n_jobs=1) as resumed:
        genomes = resumed._trainer.state.checkpoint().genomes
    assert genomes == model._trainer.state.checkpoint().genomes
    assert max(each.n_connections for each in genomes.values()) > 4000
