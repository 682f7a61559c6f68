"""The paper's equations, against values calculated separately. Mario's tests cover 10 and 11."""

import numpy as np
import pytest

from alfagent import ALFConfig
from alfagent.genome import INPUT, OUTPUT, Activation, Genome, Layer
from alfagent.policies.network import activate
from alfagent.search.alf import equations
from alfagent.search.alf.normaliser import FitnessNormaliser
from alfagent.search.alf.speciation import behaviour

TABLE_1 = ALFConfig.paper()


def test_table_1():
    published = {
        "population_size": 150,
        "population_limit": 300,
        "ebb": 0.05,
        "mutation_offset": 0.1,
        "mutation_attempts": 5,
        "max_added_nodes": 5,
        "crossover_probability": 0.7,
        "staleness": 15,
        "age_coefficient": 0.5,
        "fitness_coefficient": 0.4,
        "newcomer_share": 0.1,
        "semantic_coefficient": 0.75,
        "structural_coefficient": 0.25,
        "compatibility_threshold": 0.3,
        "frontier": False,
        "prune": False,
    }
    assert {name: getattr(TABLE_1, name) for name in published} == published


def test_1_a_node_squashes_the_weighted_sum_of_its_inputs():
    matrices = {
        (INPUT, 1): [[0.1, 0.2, 0], [0, 0, 0.4]],  # sums of 0.2 and -0.1: 0.454216 and -0.240213
        (1, OUTPUT): [[1, -0.5]],
        (INPUT, OUTPUT): [[0.1, -0.6, 0]],  # in all, 0.374323
    }
    genome = Genome.from_matrices([Layer(3), Layer(2), Layer(1)], matrices)
    assert behaviour(genome, np.float32([[0.5, -0.25]])) == pytest.approx([0.724518], abs=1e-5)


def test_2_correlation():
    x, y = np.float32([1, 2, 3, 4, 5]), np.float32([2, 1, 4, 3, 7])
    assert equations.correlation(x, y) == pytest.approx(0.824163)  # 12 / sqrt(10 * 21.2)
    assert equations.correlation(x, -x) == pytest.approx(-1)


def test_2_a_constant_resembles_only_its_copy():
    third, ramp = np.full(30, 1 / 3, np.float32), np.arange(30, dtype=np.float32)
    assert [equations.correlation(third, other) for other in (third, -third, ramp)] == [1, 0, 0]


@pytest.mark.parametrize(("samples", "t"), [(32, 1.3104), (62, 1.2958), (122, 1.2886)])
def test_2_the_t_test_agrees_with_a_table_of_quantiles(samples, t):
    r = equations.least_significant_correlation(samples)
    assert r * ((samples - 2) / (1 - r**2)) ** 0.5 == pytest.approx(t, abs=1e-4)


def test_3_compatibility_with_the_structures_of_figure_4():
    structural = equations.structural_similarity(np.array([1, 2, 7]), np.array([5, 7]))
    assert structural == 0.25
    assert equations.compatibility(structural, 0.8, 0.25, 0.75) == pytest.approx(0.6625)
    assert equations.compatibility(structural, 0.8, 2, 2) == pytest.approx(0.525)


@pytest.mark.parametrize(
    ("share", "age", "weak"), [(0.07, 11, True), (0.09, 11, False), (0.07, 10, False)]
)
def test_4_a_species_is_weak_if_both_unfit_and_old(share, age, weak):
    assert equations.is_weak(share, 5, age, 20, TABLE_1) == weak  # the limits are 0.08 and 10


@pytest.mark.parametrize(
    ("size", "deleted", "expected"), [(200, 0.25, 250), (280, 0.2, 300), (155, 0, 150)]
)
def test_5_population_size(size, deleted, expected):
    assert equations.next_population_size(size, deleted, TABLE_1) == expected


def test_5_the_ebb_is_a_share_of_the_initial_size():
    assert equations.next_population_size(350, 0, TABLE_1.updated({"population_size": 200})) == 340


def test_6_offspring():
    assert equations.offspring_counts(np.array([0.5, 0.3, 0.2]), 100, TABLE_1) == [45, 27, 18]
    assert sum(equations.offspring_counts(np.full(7, 1 / 7), 50, TABLE_1)) == 45


@pytest.mark.parametrize(("progress", "rate"), [(0, 5), (0.1, 5), (0.5, 3), (0.7, 2), (1, 1)])
def test_7_mutation_rate(progress, rate):
    assert equations.mutation_rate(progress, TABLE_1) == rate


def test_7_weights_change_less_near_the_threshold():
    assert [equations.weight_deviation(progress) for progress in (0, 1)] == [1.25, 0.25]


@pytest.mark.parametrize(
    ("density", "progress", "chance"), [(0.4, 0.6, 0.6), (0.1, 0, 1), (1, 1, 0.1)]
)
def test_8_growth_probability(density, progress, chance):
    assert equations.growth_probability(density, progress, TABLE_1) == pytest.approx(chance)


@pytest.mark.parametrize(("progress", "count"), [(0, 5), (0.3, 4), (0.5, 3), (0.99, 1), (1, 1)])
def test_9_added_nodes(progress, count):
    assert equations.added_nodes(progress, TABLE_1) == count


@pytest.mark.parametrize(("total", "value"), [(0, 0), (0.5, 0.841123), (-1, -0.985217), (-999, -1)])
def test_12_the_sigmoid(total, value):
    assert activate(Activation.SIGMOID, float(total)) == pytest.approx(value, abs=1e-6)


def test_progress_runs_from_the_first_median_to_the_threshold():
    normaliser = FitnessNormaliser(threshold=-100)
    normaliser.update([-600, -500, -300])
    assert [normaliser.progress(score) for score in (-600, -400, -50)] == [0, 0.25, 1]
