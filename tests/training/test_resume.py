from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from toy_envs import STAGE, Corridor, Echo, NoisyEcho, history, learner, start_python

from alfagent import ALF
from alfagent.errors import InputError
from alfagent.storage import LineageDB

every_kind = pytest.mark.parametrize("env", [NoisyEcho, Echo, Corridor, STAGE])


def unbroken(env):
    return learner(env, storage="unbroken.db").learn(10)


def contents(model):
    return model.policy.genome, model.best_fitness, model.num_evaluations, model.num_timesteps


@every_kind
def test_learning_in_parts_and_saving_change_nothing(env):
    model = learner(env, storage="parts.db").learn(5)
    model.save("agent")
    assert history(model.learn(5)) == history(unbroken(env))


@every_kind
def test_resuming_from_the_database_is_exact(env):
    name = learner(env, storage="parts.db").learn(5).run_name
    resumed = ALF.resume("parts.db", name, None if env == STAGE else env, n_jobs=1)
    assert history(resumed.learn(5)) == history(unbroken(env))


@every_kind
def test_resuming_from_a_saved_agent_is_exact(env):
    loaded = ALF.load(learner(env).learn(5).save("agent"), env, storage=None, n_jobs=1)
    assert contents(loaded.learn(5)) == contents(unbroken(env))


@pytest.mark.parametrize("from_database", [False, True])
@pytest.mark.parametrize("kind", [NoisyEcho, Echo, Corridor])
def test_ctrl_c_inside_a_generation_loses_only_that_one(kind, from_database):
    class Interrupted(kind):
        armed = False

        def step(self, action):
            if self.armed:
                Interrupted.armed = False
                raise KeyboardInterrupt
            return super().step(action)

    model = learner(Interrupted(), storage="parts.db").learn(2)
    with pytest.raises(KeyboardInterrupt):
        model.learn(8, lambda *_: setattr(Interrupted, "armed", True))
    if from_database:
        model = ALF.resume("parts.db", model.run_name, kind, n_jobs=1)
    assert history(model.learn(10 - model.generation)) == history(unbroken(kind))


def test_a_run_is_not_resumed_on_another_environment():
    name = learner(Echo, storage="runs.db").learn(1).run_name
    with pytest.raises(InputError, match="Pass it again"):
        ALF.resume("runs.db", name).learn(1)
    with pytest.raises(InputError, match="does not play as"):
        ALF.resume("runs.db", name, NoisyEcho).learn(1)


def test_a_loaded_model_starts_a_linked_run():
    learner(storage="runs.db", run_name="first").learn(2).save("agent")
    ALF.load("agent", NoisyEcho, storage="runs.db", run_name="first").learn(1)
    runs = [(run.name, run.generations, run.origin) for run in LineageDB("runs.db").runs()]
    assert runs == [("first", 2, None), ("first-2", 3, "first")]


def test_any_genome_becomes_an_agent():
    model = learner(storage="runs.db").learn(2)
    best, before = LineageDB("runs.db").best(model.run_name), Path("runs.db").read_bytes()
    revived = ALF.from_genome("runs.db", best.id, NoisyEcho)
    assert revived.policy.genome == model.policy.genome
    assert Path("runs.db").read_bytes() == before
    assert LineageDB("runs.db").best(revived.learn(2).run_name).id != best.id


@pytest.mark.parametrize(
    "options",
    [{"env": STAGE}, {"env": "Pendulum-v1", "emitters": ["gradient"], "n_jobs": -1}],
    ids=["frontier", "gradient"],
)
def test_a_killed_run_resumes_exactly(options):
    script = f"""
from toy_envs import learner
model = learner(**{options}, storage="killed.db", run_name="run")
model.learn(10**6, lambda *_: print(flush=True))
"""
    with start_python("-c", script) as process:
        finished = sum(process.stdout.readline() == "\n" for _ in range(5))
        process.kill()
    resumed = ALF.resume("killed.db", "run", n_jobs=1)
    assert resumed.generation >= finished == 5
    whole = learner(**options, storage="unbroken.db", run_name="run").learn(resumed.generation + 3)
    assert history(resumed.learn(3)) == history(whole)


class LongCorridor(Corridor):
    """Random play cannot tell it from the short one."""

    length = 41

    def observe(self):
        super().observe()
        return np.float32([np.cos(self.time), self.time / 40])


def test_a_harder_environment_is_not_taken_for_solved():
    model = learner(Corridor, fitness_threshold=None).learn(100)
    loaded = ALF.load(model.save("agent"), LongCorridor, storage=None, n_jobs=1)
    assert model.solved
    model.set_env(LongCorridor)
    assert not model.solved
    assert model.learn(50).best_fitness == loaded.learn(50).best_fitness == 41


@pytest.mark.parametrize("env", [Corridor, NoisyEcho])
def test_another_seed_keeps_what_was_learned(env):
    model = learner(env).learn(3)
    loaded = ALF.load(model.save("agent"), env, seed=5, storage="runs.db", n_jobs=1).learn(1)
    rows = LineageDB(loaded.storage).sql("SELECT fitness FROM genomes WHERE generation <= 3")
    assert None not in [row["fitness"] for row in rows]


def test_no_score_is_carried_over_to_another_task():
    generous = learner(lambda: gym.wrappers.TransformReward(NoisyEcho(), lambda r: r + 1000))
    path = generous.learn(3).save("agent")
    ALF.load(path, NoisyEcho, fitness_threshold=0, storage="runs.db", n_jobs=1).learn(1)
    assert LineageDB("runs.db").sql("SELECT max(fitness) AS top FROM genomes")[0]["top"] <= 8
