import itertools
import logging

import numpy as np
import pytest
from mu_plus_lambda import MuPlusLambda
from toy_envs import Corridor, Echo, NoisyEcho, Ramp, learner

from alfagent import ALF, ALFConfig, Emitter, Offspring, Tournament
from alfagent.errors import InputError
from alfagent.records import Individual
from alfagent.report import write_report
from alfagent.search.scheduler import Scheduler
from alfagent.storage import LineageDB
from alfagent.training.emitters import Traits, default_emitters


@pytest.mark.parametrize(
    ("settings", "traits", "expected"),
    [
        ({}, Traits(noisy=True), "alf snes gradient"),
        ({}, Traits(noisy=False), "alf snes gradient"),
        ({}, Traits(noisy=True, has_places=True), "alf snes gradient"),
        ({}, Traits(noisy=False, has_places=True), "alf frontier"),
        ({}, Traits(noisy=False, has_places=True, own_selection=True), "alf frontier"),
        ({}, Traits(False, has_places=True, own_selection=True, uses_fitness=False), "alf"),
        ({}, Traits(noisy=True, own_selection=True), "alf"),
        ({}, Traits(noisy=True, recurrent=True), "alf snes"),
        ({}, Traits(noisy=True, can_explore=False), "alf snes"),
        ({"frontier": False}, Traits(noisy=False, has_places=True), "alf snes gradient"),
        ({"refine": False}, Traits(noisy=True), "alf gradient"),
        ({"gradient": False}, Traits(noisy=True), "alf snes"),
    ],
)
def test_the_defaults(settings, traits, expected):
    chosen = default_emitters(ALFConfig(**settings), traits)
    assert [choice.name for choice in chosen] == expected.split()


def test_the_model_the_log_the_database_and_the_report_say_what_runs_and_why(caplog):
    caplog.set_level(logging.INFO, "alfagent")
    model = learner(Corridor, storage="runs.db")
    assert model.emitters == ("alf", "frontier")
    assert ALF.load(model.learn(1).save("agent")).emitters == ("alf", "frontier")
    assert LineageDB("runs.db").runs()[0].emitters == ("alf", "frontier")
    page = write_report("runs.db", model.run_name).read_text()
    assert all("is deterministic and has place()" in text for text in (caplog.text, page))


def test_asking_for_the_emitters_changes_nothing():
    asked, unasked = learner(), learner()
    assert asked.emitters == ("alf", "snes", "gradient")
    assert asked.learn(3).policy.genome == unasked.learn(3).policy.genome
    assert asked.num_timesteps == unasked.num_timesteps


class Nudge(Emitter):
    def __init__(self, name, sigma):
        self.label, self.sigma = name, sigma

    @property
    def name(self):
        return self.label

    def ask(self, parents, rng):
        noisy = [
            (p, p.genome.weights + rng.normal(0, self.sigma, p.genome.n_connections))
            for p, _ in parents
        ]
        return [Offspring(p.genome.with_weights(weights), [p]) for p, weights in noisy]


def test_the_emitter_that_gains_gets_more_offspring():
    seen, emitters = [], [Nudge("wild", 100), Nudge("gentle", 0.05)]
    model = learner(Ramp, emitters=emitters, selection=MuPlusLambda(1, 40))
    model.learn(25, lambda variables, _: seen.append(variables["generation"]))
    assert seen[0].metrics["wild/share"] == 0.5
    assert min(each.metrics["wild/share"] for each in seen) < 1 / 3
    for before, generation in itertools.pairwise(seen):
        wild = np.mean([each.operators == ("wild",) for each in generation.born])
        assert wild == pytest.approx(before.metrics["wild/share"], abs=1 / 40)


def test_an_emitter_that_never_gains_keeps_about_a_tenth():
    scheduler = Scheduler([Nudge("wild", 100), Nudge("gentle", 0.05)])
    child = Individual(0, 0, learner(Ramp).policy.genome, fitness=1.0, score=1.0)
    for _ in range(100):
        scheduler.update("gentle", [child], best_survivor=0.0)
        scheduler.update("wild", [child], best_survivor=2.0)
    assert scheduler.shares() == pytest.approx({"wild": 0.1, "gentle": 0.9}, abs=0.01)


@pytest.mark.parametrize(
    ("emitters", "message"),
    [
        ("alf", "a list"),
        ([], "a list"),
        (["snez"], "Did you mean 'snes'"),
        ([Nudge], "instance of Emitter"),
        (["alf", "alf"], "Two emitters"),
        ([Nudge("alf", 1)], "no built-in"),
    ],
)
def test_a_wrong_list_is_refused(emitters, message):
    with pytest.raises(InputError, match=message):
        learner(emitters=emitters)


@pytest.mark.parametrize(
    ("env", "selection", "cause"),
    [
        (Echo, None, "no place"),
        (NoisyEcho, None, "vary"),
        (Corridor, Tournament(judge=max), "judge"),
    ],
)
def test_frontier_search_is_refused_where_it_cannot_run(env, selection, cause):
    with pytest.raises(InputError, match=cause):
        learner(env, emitters=["frontier"], selection=selection).learn(1)
