"""Files of every released format keep opening, whole. Add new ones; never regenerate these."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from toy_envs import Corridor, NoisyEcho

from alfagent import ALF
from alfagent.assessment import score
from alfagent.storage import LineageDB

RUNS = {"corridor": Corridor, "noisy": NoisyEcho, "meta-model": NoisyEcho}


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
def test_a_stored_run_goes_on(name):
    assert ALF.resume("v1.db", name, RUNS[name], n_jobs=1).learn(2).generation == 9


def test_an_agent_plays_as_it_did_and_trains_on():
    model = ALF.load("v1.zip", Corridor, storage=None, n_jobs=1)
    assert score(model, episodes=1).mean_reward == model.best_fitness == 8
    assert model.learn(2).generation == 9
