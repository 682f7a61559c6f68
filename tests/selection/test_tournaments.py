import numpy as np
import pytest
from toy_envs import Corridor, Echo, NoisyEcho, history, learner

from alfagent import ALF, AlfagentError, MetaModelTournament, Tournament
from alfagent.errors import InputError
from alfagent.selection.evidence import TrackRecord
from alfagent.selection.verdicts import Verdict, combine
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
def test_resuming_is_exact(env, selection):
    name = learner(env, selection=selection, storage="parts.db").learn(6).run_name
    unbroken = learner(env, selection=selection, storage="unbroken.db").learn(12)
    assert history(ALF.resume("parts.db", name, env, n_jobs=1).learn(6)) == history(unbroken)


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
