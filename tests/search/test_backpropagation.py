"""The arithmetic of the gradient emitter, against NumPy and finite differences."""

import numpy as np
import pytest
from genomes import quickly, seeds
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st

from alfagent.policies.actions import action_heads
from alfagent.policies.exploration import Experience, draw_noise
from alfagent.policies.network import build_network, decode, propagate
from alfagent.policies.products import add_product, add_sparse_product, sparse, transposed
from alfagent.search.gradient import losses
from alfagent.search.gradient.batch import Batch
from alfagent.search.gradient.encoding import Encoding
from alfagent.search.gradient.mlp import blank_mlp, descend, forward, fresh_adam, initialise
from alfagent.search.gradient.moments import unit_moments
from alfagent.search.gradient.window import Window

SPACES = [spaces.MultiDiscrete([3, 2]), spaces.MultiBinary(5), spaces.Box(-1, 1, (5,))]
ROWS, DEVIATION = np.arange(12), 0.8


def floats(rng, *shape, density=1.0):
    return (rng.normal(size=shape) * (rng.random(shape) < density)).astype(np.float32)


def random_mlp(rng, n_outputs, relu):
    mlp = blank_mlp([7, 9, 6, n_outputs], relu)
    initialise(mlp, 1.3, 1.0, rng)
    mlp.parameters[:] += floats(rng, len(mlp.parameters)) / 10
    return mlp


def outputs_in_numpy(mlp, inputs):
    *hidden, last = (each.astype(float) for each in mlp.matrices())
    for matrix in hidden:
        sums = inputs @ matrix[1:] + matrix[0]
        inputs = np.maximum(sums, 0) if mlp.relu else np.tanh(sums)
    return inputs @ last[1:] + last[0]


def finite_differences(mlp, loss):
    slopes = []
    for index, value in enumerate(mlp.parameters.copy()):
        ends = []
        for shift in (-(2**-14), 2**-14):
            mlp.parameters[index] = value + shift
            ends.append((float(mlp.parameters[index]), loss()))
        mlp.parameters[index] = value
        slopes.append(np.divide(*np.diff(ends, axis=0)[0][::-1]))
    return slopes


def log_probabilities_and_entropies(space, outputs, samples):
    if isinstance(space, spaces.Box):
        squares = ((samples - outputs) / DEVIATION) ** 2
        return (-squares / 2 - np.log(DEVIATION)).sum(axis=1), 0
    if isinstance(space, spaces.MultiBinary):  # a button is a choice between 0 and its logit
        outputs, samples = (np.insert(each, range(5), 0, axis=1) for each in (outputs, samples))
    cuts = [3] if isinstance(space, spaces.MultiDiscrete) else [2, 4, 6, 8]
    chosen = entropy = 0
    for logits, noisy in zip(np.hsplit(outputs, cuts), np.hsplit(samples, cuts), strict=True):
        logs = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        chosen += logs[ROWS, noisy.argmax(axis=1)]
        entropy -= (np.exp(logs) * logs).sum(axis=1)
    return chosen, entropy


@pytest.mark.parametrize("relu", [False, True])
@pytest.mark.parametrize("space", SPACES, ids=str)
def test_the_policy_gradient_is_that_of_the_clipped_loss(space, relu):
    rng = np.random.default_rng(0)
    actor, inputs = random_mlp(rng, 5, relu), floats(rng, 12, 7, density=0.6)
    samples, advantages = floats(rng, 12, 5), floats(rng, 12)

    def now():
        outputs = outputs_in_numpy(actor, inputs)
        return log_probabilities_and_entropies(space, outputs, samples)

    before = (now()[0] + np.resize([-0.5, 0.1, 0.5], 12)).astype(np.float32)  # most are clipped
    before[0] = losses.IMITATED

    def loss():
        logs, entropies = now()
        ratios = np.exp(logs - before)
        gains = np.minimum(ratios * advantages, ratios.clip(0.8, 1.2) * advantages)
        gains[0] = logs[0] * advantages[0]
        return -np.mean(gains + 0.3 * entropies)

    heads = action_heads(space, True)
    surrogate = losses.Surrogate(heads, DEVIATION, samples, before, advantages, 0.2, 0.3)
    gradient = np.zeros_like(actor.parameters)
    losses.add_policy_gradient(actor, sparse(inputs), ROWS, surrogate, gradient)
    assert np.abs(gradient).max() > 0.1
    np.testing.assert_allclose(gradient, finite_differences(actor, loss), atol=3e-4)


@pytest.mark.parametrize("relu", [False, True])
def test_the_value_gradient_is_that_of_the_squared_error(relu):
    rng = np.random.default_rng(0)
    critic, inputs, targets = random_mlp(rng, 1, relu), floats(rng, 12, 7), floats(rng, 12)
    gradient, rows = np.zeros_like(critic.parameters), np.array([3, 3, 0, 11])
    losses.add_value_gradient(critic, sparse(inputs), rows, targets, gradient)

    def loss():
        return np.mean((outputs_in_numpy(critic, inputs)[:, 0] - targets)[rows] ** 2) / 2

    np.testing.assert_allclose(gradient, finite_differences(critic, loss), atol=3e-4)


def test_adam_follows_its_paper_on_the_clipped_gradient():
    rng = np.random.default_rng(0)
    mlp = random_mlp(rng, 1, relu=True)
    adam, expected, mean, square = fresh_adam(mlp), mlp.parameters.astype(float), 0, 0
    for t, size in enumerate([1, 0.02, 5], start=1):
        gradient = size * floats(rng, len(expected))
        clipped = gradient * min(1, 0.5 / np.linalg.norm(gradient))
        mean, square = 0.9 * mean + 0.1 * clipped, 0.999 * square + 0.001 * clipped**2
        expected -= 0.01 * mean * np.sqrt(1 - 0.999**t) / (1 - 0.9**t) / (np.sqrt(square) + 1e-6)
        descend(mlp.parameters, gradient, adam, 0.01, 0.5)
    np.testing.assert_allclose(mlp.parameters, expected, atol=1e-5)


@pytest.mark.parametrize("space", SPACES[:2], ids=str)
def test_noisy_outputs_draw_each_action_with_its_probability(space):
    heads, rng = action_heads(space, True), np.random.default_rng(0)
    outputs = floats(rng, 1, 5).repeat(20_000, axis=0)
    samples = outputs + draw_noise(heads, outputs.shape, 1.0, rng)
    actions = np.empty((len(samples), len(heads)))
    for sample, action in zip(samples, actions, strict=True):
        decode(heads, sample, action)
    _, first, counts = np.unique(actions, axis=0, return_index=True, return_counts=True)
    logs = losses.log_probabilities(heads, outputs, 1.0, samples)
    np.testing.assert_allclose(counts / len(samples), np.exp(logs[first]), atol=0.01)


@quickly
@given(seeds, st.integers(1, 40), st.integers(1, 150), st.sampled_from([0.02, 0.5, 1]))
def test_products_equal_numpy_s(seed, inner, width, density):
    rng = np.random.default_rng(seed)
    a, b, rows = floats(rng, 5, inner, density=density), floats(rng, inner, width), ROWS % 5
    by_rows, by_matrix = np.ones((2, len(rows), width), np.float32)
    add_sparse_product(by_rows, sparse(a), rows, b)
    add_product(by_matrix, a[rows], b)
    np.testing.assert_allclose([by_rows, by_matrix], [1 + a[rows] @ b] * 2, atol=1e-4)
    assert np.array_equal(transposed(sparse(a), rows, inner).dense(len(rows)), a[rows].T)


def test_advantages_stop_at_the_end_of_each_episode():
    def episode(rewards, **ending):
        empty = np.zeros((len(rewards), 1), np.float32)
        inputs = sparse(np.ones((len(rewards) + 1, 1), np.float32))
        return Experience(inputs, empty, empty, np.array(rewards), [], **ending)

    batch = Batch.of([episode([1.0, 2.0], terminated=True), episode([4.0], truncated=True)])
    assert (batch.steps.tolist(), batch.terminal.tolist()) == ([0, 1, 3], [2])
    traces = np.array([1, 0.5, 1, 1, 1])
    advantages = batch.advantages(np.array([8.0, 4, 0, 2, 6]), 0.5, traces)
    assert advantages[batch.steps].tolist() == [-5.5, -2, 5]


def test_the_window_keeps_the_latest_batches_that_fit(monkeypatch):
    def add(steps, deviation):
        noise = np.full((steps, 1), deviation, np.float32)
        inputs = sparse(np.ones((steps + 1, 1), np.float32))
        window.add([Experience(inputs, 3 + noise, noise, np.zeros(steps), [])], deviation)
        return [len(each.rewards) for each in window.episodes()]

    monkeypatch.setattr("alfagent.search.gradient.window.MAX_ENTRIES", 10)
    window = Window(action_heads(spaces.Box(-1, 1), True), 2)
    assert [add(3, 2.0), add(1, 1.0), add(2, 0.5)] == [[3], [3, 1], [1, 2]]
    np.testing.assert_allclose(window.log_probabilities(), -0.5 - np.log([1, 0.5, 0.5]))
    assert add(20, 1.0) == [20]


@pytest.mark.parametrize("relu", [False, True])
def test_a_genome_computes_what_its_actor_does_on_scaled_inputs(relu):
    rng = np.random.default_rng(0)
    actor, inputs = random_mlp(rng, 5, relu), 50 + 3 * floats(rng, 12, 7)
    moments = unit_moments(7).updated(inputs[:5]).updated(inputs[5:])
    scaling = moments.mean, moments.deviation(0)
    np.testing.assert_allclose(scaling, [inputs.mean(axis=0), inputs.std(axis=0)], rtol=1e-5)
    scaled = ((inputs - scaling[0]) / scaling[1]).astype(np.float32)
    expected = forward(actor, sparse(scaled), ROWS)[-1]
    encoding, heads = Encoding(actor), np.empty((0, 3))
    (genome := encoding.genome(actor, scaling)).validate()
    exact, rounded = encoding.network(actor, scaling, heads), build_network(genome, heads)
    for network, tolerance in [(exact, 1e-3), (rounded, 0.05)]:
        for row, outputs in zip(inputs, expected, strict=True):
            propagate(network, values := network.new_values(), row)
            np.testing.assert_allclose(values[-5:], outputs, atol=tolerance)
