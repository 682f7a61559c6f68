"""What every emitter and every selection has to do, the examples' among them."""

import itertools

import pytest
from cma_emitter import CMAES
from mu_plus_lambda import MuPlusLambda
from toy_envs import Corridor, NoisyEcho, Ramp, history, learner

from alfagent import ALF, MetaModelTournament, Tournament

EMITTERS = {name: name for name in ("alf", "frontier", "snes", "gradient")} | {"cma-es": CMAES()}
SELECTIONS = {
    "species": None,
    "tournament": Tournament(),
    "meta-model": MetaModelTournament(warm_up=2, safeguard=False),
    "meta-model of the paper": MetaModelTournament.paper(warm_up=2),
    "mu+lambda": MuPlusLambda(mu=5, lambda_=30),
}
ROOMY = {"population_size": 30}


# The gradient emitter asks a selection for no parents, so one of the tournaments is enough for it.
PAIRS = [
    pair
    for pair in itertools.product(EMITTERS, SELECTIONS)
    if pair not in [("gradient", "meta-model of the paper"), ("gradient", "tournament")]
]


@pytest.fixture(params=PAIRS, ids="-".join)
def pair(request):
    return request.param


@pytest.fixture
def emitter(pair):
    return pair[0]


@pytest.fixture
def options(pair):
    return {"emitters": [EMITTERS[pair[0]]], "selection": SELECTIONS[pair[1]]}


def test_it_learns_a_tiny_task(emitter, options):
    def has_learned():
        first, last = seen[0].best_fitness, seen[-1].best_fitness
        # Random newcomers fill any room that is left, so the credit has to be the emitter's.
        is_bred = seen[-1].champion.parents
        return is_bred and last > (30 if emitter == "frontier" else 0.75 * first)  # Ramp's are < 0

    env, seen = Corridor if emitter == "frontier" else Ramp, []
    model = learner(env, settings=ROOMY, fitness_threshold=None, **options)
    model.learn(40, lambda variables, _: seen.append(variables["generation"]) or not has_learned())
    assert model.emitters == (emitter,)
    assert has_learned()


@pytest.mark.parametrize(
    ("pair", "noisy"),
    # Every other pair has noise, so that each emitter and each selection is tried both ways.
    [(pair, index % 2 == 1) for index, pair in enumerate(PAIRS)],
    ids=str,
)
def test_it_resumes_exactly(emitter, options, noisy):
    if emitter == "frontier" and noisy:
        options["emitters"] = None
    env = NoisyEcho if noisy else Corridor
    begun = learner(env, settings=ROOMY, storage="parts.db", **options).learn(4)
    loaded = ALF.load(begun.save("agent"), env, storage=None, n_jobs=1, **options).learn(4)
    resumed = ALF.resume("parts.db", begun.run_name, env, n_jobs=1, **options).learn(4)
    unbroken = learner(env, settings=ROOMY, storage="unbroken.db", **options).learn(8)
    assert history(resumed) == history(unbroken)
    assert loaded.policy.genome == unbroken.policy.genome
    assert loaded.num_timesteps == unbroken.num_timesteps


@pytest.mark.parametrize(
    ("env", "selection"),
    [
        (Corridor, "species"),
        (Corridor, "meta-model"),
        (NoisyEcho, "species"),
        (NoisyEcho, "mu+lambda"),
    ],
)
def test_two_jobs_give_the_same_run(env, selection):
    emitters = [each for each in EMITTERS.values() if each != "frontier" or env is Corridor]
    runs = []
    for n_jobs in (1, 2):
        options = {"emitters": emitters, "selection": SELECTIONS[selection], "n_jobs": n_jobs}
        with learner(env, settings={"population_size": 60}, storage=f"{n_jobs}.db", **options) as m:
            runs.append(history(m.learn(5)))
    assert runs[0] == runs[1]
    operators = {name for record, _ in runs[0][0] for name in record.operators}
    assert operators >= {"cma-es", "refine", "gradient"} | (
        {"frontier"} if env is Corridor else set()
    )


def test_it_breeds_on_when_the_environment_changes_in_every_generation(emitter, options):
    def lengthen(variables, _):
        variables["self"].get_env().length += 1
        seen.append(variables["generation"])

    seen = []
    learner(Corridor, settings=ROOMY, **options).learn(4, lengthen)
    for generation in seen:
        played = {each.individual for each in generation.evaluations}
        assert len(played) >= generation.population_size
    # The archive of frontier search holds episodes, so it starts anew each time.
    assert any(each.parents for each in seen[-1].born) == (emitter != "frontier")
