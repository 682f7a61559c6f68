import itertools

import numpy as np
import pytest
from genomes import observations
from toy_envs import Echo, learner

from alfagent import ALFConfig
from alfagent.genome import INPUT, OUTPUT, Genome, Layer
from alfagent.search.alf.speciation import Mascots


def linear(*weights):
    return Genome.from_matrices([Layer(len(weights)), Layer(1)], {(INPUT, OUTPUT): [weights]})


def classify(mascots, *genomes):
    probes = observations(np.random.default_rng(0), count=32, width=2)
    return list(map(Mascots(mascots, probes, ALFConfig()).classify, genomes))


def generations(count, **settings):
    seen = []
    model = learner(Echo, settings={"population_size": 20, "staleness": 3} | settings)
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


def test_culling_takes_at_most_half():
    for before, after in itertools.pairwise(generations(10, dap=False)):
        failed = sum(species.size for species in before.species if species.extinction)
        assert len(after.born) - failed <= (20 - failed) // 2


def test_a_fixed_population_does_not_fill_up_with_species_of_one():
    run = generations(40, dap=False, compatibility_threshold=1)
    assert sum(len(generation.born) for generation in run[-10:]) >= 20
