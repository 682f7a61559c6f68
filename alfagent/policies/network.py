"""A genome as a runnable network. Training and `predict` both go through `act`."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alfagent.genome import INPUT, OUTPUT, Activation, Floats, Genes, Genome
from alfagent.runtime.jit import kernel

type Doubles = NDArray[np.float64]

SIGMOID_SLOPE = 4.9


class Head(IntEnum):
    """How outputs become one component of an action, between the limits `low` and `high`."""

    BUTTON = 0  # one output: 1 if it is above zero, otherwise 0
    CHOICE = 1  # argmax over one output for each integer from low to high
    RANGE = 2  # one output, squashed to the range by tanh, or only clipped if a limit is infinite
    LINEAR = 3  # one output, added to the value in the range that is nearest to zero, and clipped


class Network(NamedTuple):
    """Nodes in order of evaluation, with their incoming connections in compressed sparse rows.

    The kernels keep all activations in one float32 array, `values`, laid out as
    bias | inputs | nodes | nodes at the previous step | pre-activations of the outputs.
    """

    starts: NDArray[np.uint32]  # node n has connections starts[n] to starts[n + 1]
    sources: NDArray[np.uint32]  # indices into `values`
    weights: Floats
    activations: NDArray[np.uint8]
    heads: Doubles  # shape (n_components, 3): a row of (Head, low, high) for each
    n_inputs: int
    n_outputs: int
    recurrent: bool

    def new_values(self) -> Floats:
        """The values at the start of an episode."""
        values = np.zeros(self.memory.stop + self.n_outputs, np.float32)
        values[0] = 1
        return values

    @property
    def memory(self) -> slice:
        """The part of `values` that is the recurrent state."""
        start = 1 + self.n_inputs + len(self.activations)
        return slice(start, start + len(self.activations))


def build_network(genome: Genome, heads: Doubles) -> Network:
    starts, sources, activations, recurrent = _wire(genome.genes, np.array(genome.layers, np.int64))
    n_inputs, n_outputs = genome.n_inputs, genome.n_outputs
    return Network(
        starts, sources, genome.weights, activations, heads, n_inputs, n_outputs, recurrent
    )


@kernel
def _wire(
    genes: Genes, layers: NDArray[np.int64]
) -> tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.uint8], bool]:
    """`Network`'s starts, sources, activations and recurrent, for layers of shape (n_layers, 2)."""
    first_value = np.empty(OUTPUT + 1, np.int64)
    n_values = 0
    for position in range(len(layers)):
        first_value[OUTPUT if position == len(layers) - 1 else position] = n_values
        n_values += layers[position, 0]
    first_node = layers[INPUT, 0]
    n_nodes = n_values - first_node

    activations = np.empty(n_nodes, np.uint8)
    n = 0
    for position in range(1, len(layers)):
        for _ in range(layers[position, 0]):
            activations[n] = layers[position, 1]
            n += 1

    starts, sources = np.empty(n_nodes + 1, np.uint32), np.empty(len(genes), np.uint32)
    recurrent = False
    n = 0
    for i in range(len(genes)):
        target_layer, target_index = genes[i] >> 40, genes[i] >> 24 & 0xFFFF
        source_layer, source_index = genes[i] >> 16 & 0xFF, genes[i] & 0xFFFF
        feedback = source_layer >= target_layer
        sources[i] = first_value[source_layer] + source_index + feedback * n_nodes
        recurrent |= feedback
        while n <= first_value[target_layer] + target_index - first_node:
            starts[n] = i
            n += 1
    starts[n:] = len(genes)
    return starts, sources, activations, recurrent


@kernel
def activate(activation: int, total: float) -> float:
    if activation == Activation.STEP:
        return 1.0 if total > 0 else 0.0
    if activation == Activation.RELU:
        return max(total, 0.0)
    if activation == Activation.TANH:
        return math.tanh(total)
    return 2 / (1 + math.exp(-SIGMOID_SLOPE * total)) - 1  # equation 12


@kernel
def propagate(network: Network, values: Floats, inputs: Floats) -> None:
    """The forward pass (equation 1) on `inputs` of shape (n_inputs,), written into `values`.

    Sums are taken in double precision and in the order of the genes, so results are reproducible.
    """
    starts, sources, weights = network.starts, network.sources, network.weights
    n_nodes, first_node = len(network.activations), 1 + network.n_inputs
    for i in range(network.n_inputs):
        values[1 + i] = inputs[i]
    for n in range(n_nodes):
        total = 0.0
        for connection in range(starts[n], starts[n + 1]):
            total += np.float64(weights[connection]) * values[sources[connection]]
        values[first_node + n] = activate(network.activations[n], total)
        if n >= n_nodes - network.n_outputs:
            values[len(values) - n_nodes + n] = total
    if network.recurrent:
        for n in range(first_node, first_node + n_nodes):
            values[n + n_nodes] = values[n]


@kernel
def act(network: Network, values: Floats, inputs: Floats, action: Doubles) -> None:
    """Run the forward pass and write the flat action, of shape (n_components,), into `action`.

    The heads read the outputs' pre-activations, since saturated activations would tie.
    """
    propagate(network, values, inputs)
    output = len(values) - network.n_outputs
    for i in range(len(network.heads)):
        head, low, high = int(network.heads[i, 0]), network.heads[i, 1], network.heads[i, 2]
        width = 1
        if head == Head.BUTTON:
            action[i] = values[output] > 0
        elif head == Head.CHOICE:
            best, width = 0, int(high - low) + 1
            for option in range(1, width):
                if values[output + option] > values[output + best]:
                    best = option
            action[i] = low + best
        else:
            value = np.float64(values[output])
            if head == Head.LINEAR:
                value += min(max(0.0, low), high)
            elif math.isfinite(low) and math.isfinite(high):
                value = low / 2 + high / 2 + (high / 2 - low / 2) * math.tanh(value)
            action[i] = min(max(value, low), high)
        output += width


@kernel
def respond(network: Network, values: Floats, observations: Floats) -> Floats:
    """The outputs, of shape (steps, n_outputs), for a sequence of shape (steps, n_inputs)."""
    outputs = np.empty((len(observations), network.n_outputs), np.float32)
    first_output = 1 + network.n_inputs + len(network.activations) - network.n_outputs
    for step in range(len(observations)):
        propagate(network, values, observations[step])
        for i in range(network.n_outputs):
            outputs[step, i] = values[first_output + i]
    return outputs


@kernel
def first_difference(network: Network, values: Floats, inputs: Floats, actions: Doubles) -> int:
    """The first step at which the network departs from a trajectory, or its length if none.

    `inputs` has shape (steps, n_inputs), and `actions` has shape (steps, n_components).
    """
    action = np.empty(len(network.heads), np.float64)
    for step in range(len(inputs)):
        act(network, values, inputs[step], action)
        for i in range(len(action)):
            if action[i] != actions[step, i]:
                return step
    return len(inputs)
