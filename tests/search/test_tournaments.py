import numpy as np
import pytest
from toy_envs import Corridor, Echo, NoisyEcho, history, learner

from alfagent import ALF, AlfagentError, MetaModelTournament, Tournament
from alfagent.errors import InputError
from alfagent.search.surrogate import features
from alfagent.search.surrogate.evidence import TrackRecord
from alfagent.search.verdicts import Verdict, combine
from alfagent.storage import LineageDB

TRUSTING = MetaModelTournament(warm_up=2, safeguard=False)


def likes_ones(first, second):
    def ones(agent):
        return agent.predict(np.linspace([-1, 0], [1, 1], 20, dtype=np.float32))[0].sum()

    return None if ones(first) == ones(second) else max(first, second, key=ones)


@pytest.mark.parametrize("env", [Echo, NoisyEcho, Corridor])
@pytest.mark.parametrize(
    "selection", [Tournament(), TRUSTING, MetaModelTournament.paper(warm_up=2)], ids=range(3)
)
def test_resuming_is_exact(env, selection, monkeypatch):
    monkeypatch.setattr(features, "MEMORY", 30)  # so that both turn over in a short run
    monkeypatch.setattr(features, "PROBES_LIFE", 20)
    name = learner(env, selection=selection, storage="parts.db").learn(6).run_name
    unbroken = learner(env, selection=selection, storage="unbroken.db").learn(12)
    assert history(ALF.resume("parts.db", name, env, n_jobs=1).learn(6)) == history(unbroken)


def total(model, generations, metric):
    values = []
    model.learn(generations, lambda seen, _: values.append(seen["generation"].metrics[metric]))
    return sum(values)


def test_a_saved_agent_trains_on_exactly_and_on_any_number_of_jobs():
    path = learner(policy="RecurrentPolicy", selection=TRUSTING).learn(8).save("agent")
    loaded = ALF.load(path, NoisyEcho, storage=None, n_jobs=2).learn(4)
    unbroken = learner(policy="RecurrentPolicy", selection=TRUSTING).learn(12)
    assert loaded.policy.genome == unbroken.policy.genome
    assert loaded.num_timesteps == unbroken.num_timesteps


def test_the_remembered_do_not_found_a_new_population():
    path = learner(Echo, selection=TRUSTING).learn(10).save("agent")
    ALF.load(path, NoisyEcho, storage="runs.db", n_jobs=1).learn(1)
    founders = LineageDB("runs.db").sql("SELECT id FROM genomes WHERE operators LIKE '%import%'")
    assert 6 <= len(founders) <= 7  # the winners, and the champion if it is not among them


def test_the_evaluations_that_it_reports_as_saved_are_not_played():
    model = learner(selection=TRUSTING)
    saved = total(model, 15, "meta_model/evaluations_saved")
    assert saved > 0
    assert (
        model.num_evaluations + saved == learner(selection=Tournament()).learn(15).num_evaluations
    )


class FirstComer:
    def fit(self, features, labels):
        self.n_classes = len(set(labels))

    def predict_proba(self, features):
        return np.eye(self.n_classes)[[0] * len(features)]


@pytest.mark.parametrize("metric", ["evaluations_saved", "candidates_screened"])
@pytest.mark.parametrize("safeguard", [True, False])
def test_the_safeguard_ignores_a_classifier_that_knows_nothing(safeguard, metric):
    selection = MetaModelTournament(classifier=FirstComer(), safeguard=safeguard)
    assert (total(learner(selection=selection), 12, f"meta_model/{metric}") == 0) == safeguard


def test_a_judge_is_asked_less_but_goes_on_seeing_new_members():
    model = learner(selection=MetaModelTournament(judge=likes_ones, warm_up=2, safeguard=False))
    assert 10 < total(model.learn(4), 10, "meta_model/comparisons_evaluated") < 60


def test_a_prediction_is_never_stored_as_a_fitness():
    model = learner(Echo, selection=TRUSTING, storage="runs.db").learn(20)
    lineage = LineageDB("runs.db")
    rows = lineage.sql(
        "SELECT fitness, id IN (SELECT genome_id FROM evaluations) AS measured FROM genomes"
    )
    assert {(row["fitness"] is not None, row["measured"]) for row in rows} == {(0, 0), (1, 1)}
    assert lineage.best(model.run_name).fitness == model.best_fitness


def test_a_scikit_learn_classifier_fits_in_but_is_not_saved():
    from sklearn.tree import DecisionTreeClassifier

    selection = MetaModelTournament(classifier=DecisionTreeClassifier())
    loaded = ALF.load(learner(selection=selection).learn(8).save("agent"), NoisyEcho, storage=None)
    with pytest.raises(AlfagentError, match="its own classifier"):
        loaded.learn(1)


@pytest.mark.parametrize("kind", [Tournament, MetaModelTournament])
def test_a_judge_takes_the_place_of_the_fitness(kind):
    model = learner(selection=kind(judge=likes_ones)).learn(15)
    assert (model.best_fitness, model.num_evaluations) == (None, 0)
    assert model.predict(np.linspace([-1, 0], [1, 1], 20, dtype=np.float32))[0].all()


def test_a_judge_must_return_an_agent():
    with pytest.raises(InputError, match="must return the better"):
        learner(selection=Tournament(judge=lambda first, second: True)).learn(1)


def test_both_rules_for_combining_confidences():
    confidences = np.array([[0.5, 0.1, 0.2]])
    assert combine(confidences, "highest") == ([Verdict.FIRST], 0.5)
    assert combine(confidences, "complement") == ([Verdict.FIRST], pytest.approx(0.85))


@pytest.mark.parametrize(("actual", "trusted"), [([0, 1, 0, 1], True), ([0, 0, 1, 1], False)])
def test_only_a_hit_rate_above_chance_is_trusted(actual, trusted):
    record = TrackRecord()
    for pair in zip([0, 1] * 20, actual * 10, strict=True):
        record.add(*map(Verdict, pair))
    assert record.beats_chance == trusted
