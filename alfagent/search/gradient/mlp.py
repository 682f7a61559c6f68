"""A multilayer perceptron for training: the forward pass, the backward pass and Adam."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from alfagent.genome import Floats
from alfagent.policies.products import Sparse, add_product, add_sparse_product, transposed
from alfagent.runtime.jit import kernel

type Indices = NDArray[np.int64]

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-6


class Mlp(NamedTuple):
    """The parameters are each layer's matrix in turn.

    A matrix has the shape (1 + inputs, outputs), and its first row is the bias.
    """

    parameters: Floats
    sizes: Indices  # of the input, each hidden layer and the output
    relu: bool  # otherwise tanh

    def matrices(self) -> list[Floats]:
        """Views of the parameters."""
        return [matrix(self.parameters, self.sizes, n) for n in range(len(self.sizes) - 1)]


class Adam(NamedTuple):
    """The state of the optimiser of Kingma and Ba (2015)."""

    mean: Floats  # of the gradient
    square: Floats
    steps: Indices  # shape (1,)


def blank_mlp(sizes: list[int], relu: bool) -> Mlp:
    count = sum((1 + inputs) * outputs for inputs, outputs in itertools.pairwise(sizes))
    return Mlp(_aligned_zeros(count), np.array(sizes), relu)


def fresh_adam(mlp: Mlp) -> Adam:
    return Adam(np.zeros_like(mlp.parameters), np.zeros_like(mlp.parameters), np.zeros(1, np.int64))


def initialise(mlp: Mlp, input_gain: float, output_gain: float, rng: Generator) -> None:
    """Normal weights that keep the variance from layer to layer (He et al., 2015), times gains."""
    gains = np.full(len(mlp.sizes) - 1, math.sqrt(2) if mlp.relu else 1.0)
    gains[0], gains[-1] = gains[0] * input_gain, output_gain
    for weights, fan_in, gain in zip(mlp.matrices(), mlp.sizes[:-1], gains, strict=True):
        weights[1:] = rng.normal(0, gain / math.sqrt(fan_in), weights[1:].shape)


def to_bfloat16(values: Floats) -> NDArray[np.uint16]:
    """The upper half of each float32 after rounding: eight significant bits."""
    return (values.view(np.uint32) + 0x8000 >> 16).astype(np.uint16)


def from_bfloat16(halves: NDArray[np.uint16]) -> Floats:
    return (halves.astype(np.uint32) << 16).view(np.float32)


@kernel
def _aligned_zeros(size: int) -> Floats:
    """Numba aligns an array for vector loads, and NumPy does not."""
    return np.zeros(size, np.float32)


@kernel
def matrix(flat: Floats, sizes: Indices, layer: int) -> Floats:
    start = 0
    for n in range(layer):
        start += (1 + sizes[n]) * sizes[n + 1]
    rows, columns = 1 + sizes[layer], sizes[layer + 1]
    return flat[start : start + rows * columns].reshape(rows, columns)


@kernel
def forward(mlp: Mlp, inputs: Sparse, rows: Indices) -> list[Floats]:
    """Each layer's activations for `inputs[rows]`, of shape (len(rows), size)."""
    layers = [np.empty((len(rows), size), np.float32) for size in mlp.sizes[1:]]
    for n, out in enumerate(layers):
        weights = matrix(mlp.parameters, mlp.sizes, n)
        for r in range(len(out)):
            for i in range(out.shape[1]):
                out[r, i] = weights[0, i]
        if n == 0:
            add_sparse_product(out, inputs, rows, weights[1:])
        else:
            add_product(out, layers[n - 1], weights[1:])
        if n < len(layers) - 1:
            _activate(out.reshape(-1), mlp.relu)
    return layers


@kernel
def backward(
    mlp: Mlp, inputs: Sparse, rows: Indices, layers: list[Floats], delta: Floats, gradient: Floats
) -> None:
    """Add to `gradient`, given the loss's derivative `delta` by the outputs of `forward`."""
    for n in range(len(layers) - 1, -1, -1):
        out = matrix(gradient, mlp.sizes, n)
        for r in range(len(delta)):
            for i in range(delta.shape[1]):
                out[0, i] += delta[r, i]
        if n == 0:
            columns = transposed(inputs, rows, mlp.sizes[0])
            add_sparse_product(out[1:], columns, np.arange(mlp.sizes[0]), delta)
        else:
            below = layers[n - 1]
            add_product(out[1:], below.T, delta)
            earlier = np.zeros(below.shape, np.float32)
            add_product(earlier, delta, matrix(mlp.parameters, mlp.sizes, n)[1:].T.copy())
            _scale_by_slope(earlier.reshape(-1), below.reshape(-1), mlp.relu)
            delta = earlier


@kernel
def descend(parameters: Floats, gradient: Floats, adam: Adam, rate: float, max_norm: float) -> None:
    """One step of Adam on the gradient, clipped to `max_norm`. It leaves the gradient zero."""
    adam.steps[0] += 1
    one, t = np.float32(1), float(adam.steps[0])
    clip = np.float32(min(1.0, max_norm / (_norm(gradient) + 1e-12)))
    step = np.float32(rate * math.sqrt(1 - BETA_2**t) / (1 - BETA_1**t))
    beta_1, beta_2, epsilon = np.float32(BETA_1), np.float32(BETA_2), np.float32(EPSILON)
    tiny = np.float32(1e-15)  # keeps the moments of unused inputs from slow subnormal values
    for i in range(len(parameters)):
        g, gradient[i] = gradient[i] * clip + tiny, 0
        adam.mean[i] = mean = beta_1 * adam.mean[i] + (one - beta_1) * g
        adam.square[i] = square = beta_2 * adam.square[i] + (one - beta_2) * g * g
        parameters[i] -= step * mean / (np.sqrt(square) + epsilon)


@kernel
def _norm(vector: Floats) -> float:
    sums = np.zeros(64, np.float32)  # separate sums, so that the loop is vectorised
    for start in range(0, len(vector), len(sums)):
        block = vector[start : start + len(sums)]
        for i in range(len(block)):
            sums[i] += block[i] * block[i]
    return math.sqrt(sums.sum())


@kernel
def _activate(sums: Floats, relu: bool) -> None:
    f = np.float32
    if relu:
        for i in range(len(sums)):
            sums[i] = max(sums[i], f(0))
        return
    for i in range(len(sums)):
        # Lambert's continued fraction is within 1e-4 of tanh, and unlike `math.tanh` vectorises.
        x = min(max(sums[i], f(-4.97)), f(4.97))
        s = x * x
        numerator = x * (f(135135) + s * (f(17325) + s * (f(378) + s)))
        sums[i] = numerator / (f(135135) + s * (f(62370) + s * (f(3150) + s * f(28))))


@kernel
def _scale_by_slope(delta: Floats, activations: Floats, relu: bool) -> None:
    for i in range(len(delta)):
        a = activations[i]
        delta[i] *= np.float32(a > 0) if relu else np.float32(1) - a * a
