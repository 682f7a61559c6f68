from unittest import mock

import numpy as np
import pytest
from genomes import dense, quickly, seeds, variation
from gymnasium import spaces
from gymnasium.vector.utils import batch_space, iterate
from hypothesis import assume, given
from hypothesis import strategies as st
from toy_envs import SPACE_PAIRS, Echo, Spaces, learner

from alfagent.errors import InputError
from alfagent.genome import OUTPUT, Activation, Genome, Layer
from alfagent.policies import MlpPolicy, RecurrentPolicy
from alfagent.policies.interface import Interface
from alfagent.policies.network import build_network, respond


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize(("observations", "actions"), SPACE_PAIRS, ids=str)
def test_a_batch_acts_as_its_rows_do(observations, actions, size):
    model, batches = learner(Spaces(observations, actions)), batch_space(observations, size)
    batch = batches.sample()
    singly = [model.predict(row)[0] for row in iterate(batches, batch)]
    assert np.array_equal(model.predict(observation=batch)[0], singly)


def test_a_discrete_action_is_a_scalar():
    assert type(learner().predict(np.zeros(2))[0]) is np.int64


@pytest.mark.parametrize(
    ("observation", "message"),
    [(Echo().reset(), "Unpack it"), (np.zeros(3), "shape"), (np.full(2, np.nan), "NaN")],
)
def test_mistakes_are_named(observation, message):
    with pytest.raises(InputError, match=message):
        learner().predict(observation)


def test_memory_travels_in_the_state_and_restarts_by_row():
    matrices = {(0, OUTPUT): [[0, 0.1]], (OUTPUT, OUTPUT): [[1.0]]}
    genome = Genome.from_matrices([Layer(2), Layer(1)], matrices)
    interface = Interface(spaces.Box(-1, 1), spaces.Box(-1, 1))
    policy, batch = RecurrentPolicy(genome, interface), np.ones((2, 1))
    first, state = policy.predict(batch)
    second, _ = policy.predict(batch, state, episode_start=np.array([True, False]))
    assert second[0] == first[0] != second[1]
    assert np.array_equal(policy.predict(batch)[0], first)
    with pytest.raises(InputError, match="RecurrentPolicy"):
        MlpPolicy(genome, interface)


def test_a_subclass_of_policy_is_trained_and_used():
    class Doubling(MlpPolicy):
        def predict(self, *arguments):
            action, state = super().predict(*arguments)
            return 2 * action + 2, state

    model = learner(policy=Doubling).learn(1)
    model.set_parameters(model.get_parameters())
    assert type(model.policy) is Doubling
    assert model.predict(np.zeros(2))[0] in (2, 4)


def test_inputs_are_scaled_to_about_unit_size():
    seen = np.random.default_rng(0).normal([5000, 0], [1000, 0.001], (200, 2))
    interface = Interface(spaces.Box(-np.inf, np.inf, (2,)), spaces.Discrete(2)).fitted_to(seen)
    np.testing.assert_allclose(interface.scale(seen).mean(axis=0), 0, atol=0.5)
    np.testing.assert_allclose(interface.scale(seen).std(axis=0), 1, atol=0.9)


@pytest.mark.parametrize(
    ("space", "seen", "later"),
    [
        (spaces.Box(0, np.inf, (1,), np.int32), [0, 3, 9], 9),
        (spaces.Box(0, 10_000, (1,), np.int32), [0, 3, 9], 9),
        (spaces.Box(0, 255, (1,), np.uint8), [0, 0, 1], 255),
        (spaces.Box(-1e6, 1e6, (1,)), [0, 0, 0], 2),
        (spaces.Box(0, 10, (1,)), [0, 1e-40, 1e-30], 5),
        (spaces.Box(-np.inf, np.inf, (1,)), [0, 1e-40, 1e-30], 5),
    ],
)
def test_a_later_change_of_an_input_is_scaled_to_moderate_size(space, seen, later):
    interface = Interface(space, spaces.Discrete(2)).fitted_to(np.array(seen)[:, None])
    (first,), (second,) = interface.scale(np.array([[0.0], [later]]))
    assert 0.5 < second - first < 10


@quickly
@given(seeds, st.sampled_from(list(Activation)), st.sampled_from([1, 0.5, 0.27]), st.booleans())
def test_dense_layers_give_exactly_what_sparse_rows_do(seed, activation, kept, recurrent):
    rng = np.random.default_rng(seed)
    genome = dense((40, 75, 33, 3), rng, activation, absent=rng.choice([0, 0.3]))
    genome = genome.with_weights(genome.weights * (rng.random(genome.n_connections) < kept))
    for _ in range(4):
        genome, _ = variation(recurrent, 40).mutate(genome, 0.0, rng)
    blocked = build_network(genome, np.empty((0, 3)))
    with mock.patch("alfagent.policies.network.MIN_DENSE_CONNECTIONS", 10**9):
        plain = build_network(genome, np.empty((0, 3)))
    assume(len(blocked.blocks))
    inputs = rng.standard_normal((5, 40), np.float32) * (rng.random((5, 40)) < 0.3)
    ours, theirs = blocked.new_values(), plain.new_values()
    assert np.array_equal(respond(blocked, ours, inputs), respond(plain, theirs, inputs))
    assert np.array_equal(ours, theirs)
