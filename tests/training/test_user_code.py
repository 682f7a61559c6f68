"""Agents that were trained with a user's own emitter, selection or policy."""

import numpy as np
import pytest
from cma_emitter import CMAES
from mu_plus_lambda import MuPlusLambda
from toy_envs import Echo, NoisyEcho, learner

from alfagent import ALF, Emitter, Genome, MlpPolicy, Offspring, Selection, Tournament
from alfagent.assessment import score
from alfagent.errors import InputError
from alfagent.export import export_onnx
from alfagent.genome import Layer
from alfagent.storage import LineageDB


class MyTournament(Tournament):
    pass


class MyPolicy(MlpPolicy):
    pass


@pytest.mark.filterwarnings("ignore:The agent plays as")
@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"emitters": ["alf", CMAES()]}, r"emitters=\['alf', CMAES\(...\)\]"),
        ({"selection": MuPlusLambda(3, 12)}, r"selection=MuPlusLambda\(...\)"),
        ({"selection": MyTournament()}, r"selection=MyTournament\(...\)"),
        ({"policy": MyPolicy}, "policy=MyPolicy"),
    ],
)
def test_it_plays_without_the_code_and_trains_on_only_with_it(options, advice):
    model = learner("CartPole-v1", storage="runs.db", **options).learn(2)
    # Saving an agent that was loaded without the code must not lose the need for it.
    path = ALF.load(model.save("agent")).save("copy")
    for loaded in (ALF.load(path, storage=None), ALF.resume("runs.db", model.run_name)):
        assert score(loaded, 3) == score(model, 3)
        assert export_onnx(loaded, "agent.onnx").exists()
        with pytest.raises(InputError, match=advice):
            loaded.learn(1)
    again = ALF.load(path, storage=None, **options)
    assert again.learn(2).policy.genome == model.learn(2).policy.genome
    assert type(again.policy) is type(model.policy)


def test_loading_without_a_policy_subclass_says_so():
    path = learner(policy=MyPolicy).learn(1).save("agent")
    with pytest.warns(UserWarning, match="policy=MyPolicy"):
        ALF.load(path)


def test_an_object_with_other_settings_does_not_resume_a_run():
    name = learner(selection=MuPlusLambda(3, 12), storage="runs.db").learn(1).run_name
    with pytest.raises(InputError, match="own environment and settings"):
        ALF.resume("runs.db", name, NoisyEcho, selection=MuPlusLambda(4, 12))


@pytest.mark.parametrize(
    ("option", "key"),
    [
        ({"selection": Tournament()}, "selection"),
        ({"emitters": [CMAES()]}, "given_emitters"),
        ({"fitness_threshold": 5}, "fitness_threshold"),
    ],
)
def test_none_means_the_default_when_loading(option, key):
    path = learner(**option).learn(1).save("agent")
    loaded = ALF.load(path, NoisyEcho, storage="runs.db", **dict.fromkeys(option)).learn(1)
    assert LineageDB("runs.db").settings(loaded.run_name)[key] is None


@pytest.mark.parametrize("method", ["setup", "ask", "tell", "state", "restore"])
def test_an_error_in_the_user_s_code_is_shown_as_it_is(method):
    def fail(*_):
        raise KeyError("mine")

    broken = type("Broken", (Emitter,), {"ask": lambda *_: [], method: fail})()
    with pytest.raises(KeyError, match="mine"):
        path = learner(emitters=[broken]).learn(2).save("agent")
        ALF.load(path, NoisyEcho, emitters=[broken], storage=None).learn(1)


def beyond_its_layers(genome):
    return Genome(genome.layers, genome.genes + 1000, genome.weights)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda parent: None, "list of Offspring"),
        (lambda parent: [parent.genome], "list of Offspring"),
        (lambda parent: [Offspring(parent.genome)] * 2, "twice"),
        (lambda parent: [Offspring(parent.genome) for _ in range(99)], "99 offspring"),
        (lambda parent: [Offspring(parent.genome, parent)], "list of parents"),
        (lambda parent: [Offspring(beyond_its_layers(parent.genome))], "does not have"),
        (lambda parent: [Offspring(Genome.unconnected([Layer(9), Layer(2)]))], "does not fit"),
        (lambda p: [Offspring(p.genome.with_weights(p.genome.weights * np.nan))], "finite"),
    ],
)
def test_wrong_offspring_are_refused(ask, message):
    wrong = type("Wrong", (Emitter,), {"ask": lambda _, parents, rng: ask(parents[0][0])})()
    with pytest.raises(InputError, match=f"Wrong.ask: .*{message}"):
        learner(emitters=[wrong]).learn(2)


@pytest.mark.parametrize(
    ("select", "message"),
    [(lambda all_: [], "one or more"), (lambda all_: None, "one or more"), (list, "no room")],
)
def test_wrong_survivors_are_refused(select, message):
    wrong = type("Wrong", (Selection,), {"select": lambda _, population, rng: select(population)})
    with pytest.raises(InputError, match=message):
        learner(selection=wrong()).learn(2)


def test_an_emitter_cannot_change_a_parent_in_place():
    class Careless(Emitter):
        def ask(self, parents, rng):
            parents[0][0].genome.weights[0] = 123

    with pytest.raises(ValueError, match="read-only"):
        learner(emitters=[Careless()]).learn(2)


def test_two_emitters_may_report_figures_of_the_same_name():
    def counter(name, count):
        return type(name, (Emitter,), {"metrics": lambda _: {"count": count}})()

    seen = {}
    model = learner(emitters=[counter("A", 1), counter("B", 2)])
    model.learn(1, lambda variables, _: seen.update(variables["generation"].metrics))
    assert (seen["A/count"], seen["B/count"]) == (1, 2)


@pytest.mark.parametrize(
    ("layers", "matrices", "message"),
    [
        ([Layer(5), Layer(2)], {(0, 255): np.ones((2, 4))}, r"shape \(2, 5\)"),
        ([Layer(5), Layer(2)], {(0, 1): np.ones((2, 5))}, "layers are"),
        ([Layer(5), Layer(2, "tanh")], {}, "activation"),
    ],
)
def test_a_genome_from_wrong_matrices_is_refused(layers, matrices, message):
    with pytest.raises(InputError, match=message):
        Genome.from_matrices(layers, matrices)


def test_a_state_that_cannot_be_saved_is_refused_in_the_first_generation():
    keeper = type("Keeper", (Emitter,), {"state": lambda _: {"set": {1}}})()
    with pytest.raises(InputError, match=r"Keeper.state: it holds \{1\}"):
        learner(Echo, emitters=[keeper]).learn(1)
