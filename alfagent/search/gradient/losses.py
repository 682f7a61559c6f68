"""The actor's and the critic's losses, their gradients, and an epoch of descent on each."""

import math
from typing import NamedTuple

import numpy as np

from alfagent.genome import Floats
from alfagent.policies.exploration import log_probability
from alfagent.policies.network import Doubles
from alfagent.policies.products import Sparse
from alfagent.runtime.jit import kernel
from alfagent.search.gradient.mlp import Adam, Indices, Mlp, backward, descend, forward

MAX_GRADIENT_NORM = 0.5
MAX_LOG_RATIO = 3.0  # the clipping leaves the ratio of a bad action unbounded
# In place of a log probability, it marks a step of a route. Its loss is that of self-imitation
# (Oh et al., 2018): the advantage times the negative log probability.
IMITATED = np.inf
CHUNK = 256  # rows whose activations stay in the processor's cache


class Surrogate(NamedTuple):
    """The clipped objective with an entropy bonus. Its arrays have a row for each input."""

    heads: Doubles
    deviation: float
    samples: Floats  # (rows, n_outputs)
    log_probabilities: Floats  # of the samples, under the policy that drew them
    advantages: Floats
    clip: float
    entropy_weight: float


@kernel
def log_probabilities(heads: Doubles, outputs: Floats, deviation: float, samples: Floats) -> Floats:
    result, slopes = np.empty(len(samples), np.float32), np.empty((2, samples.shape[1]), np.float32)
    for r in range(len(samples)):
        result[r] = log_probability(heads, outputs[r], deviation, samples[r], slopes)
    return result


@kernel
def add_policy_gradient(
    actor: Mlp, inputs: Sparse, rows: Indices, loss: Surrogate, gradient: Floats
) -> None:
    """Of the mean loss over `rows`."""
    layers, width = forward(actor, inputs, rows), actor.sizes[-1]
    delta, slopes = np.empty((len(rows), width), np.float32), np.empty((2, width), np.float32)
    outputs, bonus = layers[-1], loss.entropy_weight / len(rows)
    for position, r in enumerate(rows):
        now = log_probability(
            loss.heads, outputs[position], loss.deviation, loss.samples[r], slopes
        )
        before, advantage = loss.log_probabilities[r], loss.advantages[r]
        ratio = 1.0 if before == IMITATED else math.exp(min(now - before, MAX_LOG_RATIO))
        is_clipped = ratio > 1 + loss.clip if advantage > 0 else ratio < 1 - loss.clip
        weight = 0.0 if is_clipped else ratio * advantage / len(rows)
        for i in range(width):
            delta[position, i] = -weight * slopes[0, i] - bonus * slopes[1, i]
    backward(actor, inputs, rows, layers, delta, gradient)


@kernel
def add_value_gradient(
    critic: Mlp, inputs: Sparse, rows: Indices, targets: Floats, gradient: Floats
) -> None:
    """Of half the mean squared error over `rows`."""
    layers = forward(critic, inputs, rows)
    delta = layers[-1]
    for position, r in enumerate(rows):
        delta[position, 0] = (delta[position, 0] - targets[r]) / len(rows)
    backward(critic, inputs, rows, layers, delta, gradient)


@kernel
def policy_epoch(
    actor: Mlp, adam: Adam, inputs: Sparse, minibatches: Indices, loss: Surrogate, rate: float
) -> None:
    gradient = np.zeros(len(actor.parameters), np.float32)
    for rows in minibatches:
        add_policy_gradient(actor, inputs, rows, loss, gradient)
        descend(actor.parameters, gradient, adam, rate, MAX_GRADIENT_NORM)


@kernel
def value_epoch(
    critic: Mlp, adam: Adam, inputs: Sparse, minibatches: Indices, targets: Floats, rate: float
) -> None:
    gradient = np.zeros(len(critic.parameters), np.float32)
    for rows in minibatches:
        add_value_gradient(critic, inputs, rows, targets, gradient)
        descend(critic.parameters, gradient, adam, rate, MAX_GRADIENT_NORM)


@kernel
def outputs(mlp: Mlp, inputs: Sparse, rows: Indices) -> Floats:
    result = np.empty((len(rows), mlp.sizes[-1]), np.float32)
    for start in range(0, len(rows), CHUNK):
        chunk = forward(mlp, inputs, rows[start : start + CHUNK])[-1]
        for r, i in np.ndindex(chunk.shape):
            result[start + r, i] = chunk[r, i]
    return result
