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
    """How outputs become one component of an action. `heads` has rows of (Head, low, high)."""

    BUTTON = 0  # one output: pressed if above zero
    CHOICE = 1  # one output for each whole number from low to high: the largest wins
    RANGE = 2  # one output, squashed between low and high, or clipped if either is infinite


class Network(NamedTuple):
    """Nodes in running order, each with its run of incoming connections.

    It works on one array of values: bias | inputs | nodes | nodes a step ago | sums of outputs.
    """

    starts: NDArray[np.uint32]  # node n has connections starts[n] to starts[n + 1]
    sources: NDArray[np.uint32]  # positions in the values
    weights: Floats
    activations: NDArray[np.uint8]
    heads: Doubles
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
        """The part of the values that one step hands to the next."""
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
    if activation == Activation.TANH:
        return math.tanh(total)
    return 2 / (1 + math.exp(-SIGMOID_SLOPE * total)) - 1  # equation 12


@kernel
def propagate(network: Network, values: Floats, inputs: Floats) -> None:
    """Equation 1 for every node. Sums are taken in double precision, in the order of the genes."""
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
    """Take one step. Actions follow the outputs' sums, which cannot tie by saturating."""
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
            if math.isfinite(low) and math.isfinite(high):
                value = low / 2 + high / 2 + (high / 2 - low / 2) * math.tanh(value)
            action[i] = min(max(value, low), high)
        output += width


@kernel
def respond(network: Network, values: Floats, observations: Floats) -> Floats:
    """The outputs for a sequence of scaled observations, a row each."""
    outputs = np.empty((len(observations), network.n_outputs), np.float32)
    first_output = 1 + network.n_inputs + len(network.activations) - network.n_outputs
    for step in range(len(observations)):
        propagate(network, values, observations[step])
        for i in range(network.n_outputs):
            outputs[step, i] = values[first_output + i]
    return outputs


@kernel
def first_difference(network: Network, values: Floats, inputs: Floats, actions: Doubles) -> int:
    """Follow a recorded episode: the first step on which the network acts otherwise, or its end."""
    action = np.empty(len(network.heads), np.float64)
    for step in range(len(inputs)):
        act(network, values, inputs[step], action)
        for i in range(len(action)):
            if action[i] != actions[step, i]:
                return step
    return len(inputs)
