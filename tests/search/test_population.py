import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from genomes import observations
from toy_envs import Echo, NoisyEcho, learner

from alfagent import ALFConfig
from alfagent.genome import INPUT, OUTPUT, Genome, Layer
from alfagent.records import Individual
from alfagent.search.alf.selection import SpeciesSelection
from alfagent.search.alf.speciation import Mascots


def linear(*weights):
    return Genome.from_matrices([Layer(len(weights)), Layer(1)], {(INPUT, OUTPUT): [weights]})


def classify(mascots, *genomes):
    probes = observations(np.random.default_rng(0), count=32, width=2)
    return list(map(Mascots(mascots, probes, ALFConfig()).classify, genomes))


def generations(count, **settings):
    seen = []
    model = learner(
        Echo,
        settings={"population_size": 20, "staleness": 3, "refine": False, "gradient": False}
        | settings,
    )
    model.learn(count, lambda variables, _: seen.append(variables["generation"]) or True)
    return seen


def test_an_offspring_joins_the_mascot_that_acts_most_like_it():
    mascots = [linear(0, 1, 0.1), linear(0, 0.1, 1)]
    assert classify(mascots, linear(0, 0.3, 2), linear(0, 2, 0.3)) == [1, 0]


def test_the_same_structure_with_the_opposite_behaviour_founds_a_species():
    assert classify([linear(0, 1, 1)], linear(0, -1, -1), linear(0, -2, -2)) == [1, 1]


def test_clones_with_a_constant_output_share_a_species():
    assert classify([linear(1, 0, 0)], linear(1, 0, 0)) == [0]


@pytest.mark.parametrize(("sss", "dap", "fbgo"), list(itertools.product([True, False], repeat=3)))
def test_each_component_has_its_switch(sss, dap, fbgo):
    run = generations(12, sss=sss, dap=dap, fbgo=fbgo)
    sizes = {generation.population_size for generation in run}
    assert sizes <= set(range(20, 41))
    assert (len(sizes) > 1) == dap
    assert any(species.size > 1 for each in run for species in each.species) == sss
    assert all(sum(s.size for s in each.species) == each.population_size for each in run)


def test_species_die_but_never_the_best_one():
    run = generations(30)
    assert "stale" in {species.extinction for each in run for species in each.species}
    for each in run:
        living = [species.best_fitness for species in each.species if not species.extinction]
        assert max(living) == each.best_fitness


@pytest.mark.parametrize("sss", [True, False])
def test_culling_takes_many_but_at_most_half_and_never_a_mascot(sss):
    # One strong species and many weak ones, whose losses would add up to far more than half.
    groups = [[9.0] * 4] + [[0.0] * 6] * 6 if sss else [[float(n)] for n in range(40)]
    config = ALFConfig(sss=sss, dap=False, fitness_coefficient=0)
    selection = SpeciesSelection()
    selection.setup(SimpleNamespace(config=config, threshold=10, first_species=0))
    dates = [(number, 0, 0) for number in range(len(groups))]
    selection.restore(selection.state() | {"species": dates})
    ids = itertools.count()
    population = [
        Individual(next(ids), 0, linear(1), species=number, score=score)
        for number, scores in enumerate(groups)
        for score in scores
    ]
    survivors = selection.select(population, np.random.default_rng(0))
    assert len(survivors) == len(population) // 2
    assert {each.species for each in survivors} == set(range(7) if sss else range(20, 40))


def test_a_survivor_that_did_not_play_is_never_ranked_by_its_old_score():
    class Inflating(NoisyEcho):
        """Some seeds pay far more than others, whatever the agent does."""

        def step(self, action):
            observation, reward, *rest = super().step(action)
            return observation, reward + 100 * self.np_random.normal(), *rest

    def check(variables, _):
        played = {each.individual for each in variables["generation"].evaluations}
        by_species = {}
        for row in variables["self"]._trainer.state.population:
            by_species.setdefault(row.species, []).append(row.id in played)
        assert all(
            flags == sorted(flags, reverse=True) and flags[0] for flags in by_species.values()
        )
        rested.append(sum(flags.count(False) for flags in by_species.values()))

    rested = []
    learner(Inflating, settings={"population_size": 40, "refine": False, "gradient": False}).learn(
        15, check
    )
    assert sum(rested) > 0


def test_a_fixed_population_does_not_fill_up_with_species_of_one():
    run = generations(40, dap=False, compatibility_threshold=1)
    assert sum(len(generation.born) for generation in run[-10:]) >= 20
