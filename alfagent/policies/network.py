"""A genome as a runnable network. Training and `predict` both go through `act`."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from alfagent.genome import BIAS, INPUT, OUTPUT, Activation, Floats, Genes, Genome, Layer
from alfagent.policies.products import add_rows, compress
from alfagent.runtime.jit import kernel

type Doubles = NDArray[np.float64]
# `Network`'s starts, sources, weights and blocks.
type _Connections = tuple[NDArray[np.uint32], NDArray[np.uint32], Floats, NDArray[np.int64]]

SIGMOID_SLOPE = 4.9
# A layer with this many connections, in at least this share of its matrix, is kept as a matrix.
MIN_DENSE_CONNECTIONS, MIN_DENSITY = 512, 0.25


class Head(IntEnum):
    """How outputs become one component of an action, between the limits `low` and `high`."""

    BUTTON = 0  # one output: 1 if it is above zero, otherwise 0
    CHOICE = 1  # argmax over one output for each integer from low to high
    RANGE = 2  # one output, squashed to the range by tanh, or only clipped if a limit is infinite
    LINEAR = 3  # one output, added to the value in the range that is nearest to zero, and clipped


class Network(NamedTuple):
    """Nodes in order of evaluation, with their incoming connections in compressed sparse rows.

    A dense layer's rows are empty. Its sources and its matrix, of shape (n_sources, size), follow
    the sparse connections, and a row of `blocks` says where.

    The kernels keep all activations in one float32 array, `values`, laid out as
    bias | inputs | nodes | nodes at the previous step | pre-activations of the outputs.
    """

    starts: NDArray[np.uint32]  # node n has connections starts[n] to starts[n + 1]
    sources: NDArray[np.uint32]  # indices into `values`
    weights: Floats
    # Shape (n_dense, 5): first node, size, start in `sources`, n_sources, start in `weights`.
    blocks: NDArray[np.int64]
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


_NO_BLOCKS = np.empty((0, 5), np.int64)


def build_network(genome: Genome, heads: Doubles) -> Network:
    starts, sources, activations, recurrent = _wire(genome.genes, np.array(genome.layers, np.int64))
    connections = starts, sources, genome.weights, _NO_BLOCKS
    if len(sources) >= MIN_DENSE_CONNECTIONS:
        connections = _with_blocks(genome, starts, sources)
    return Network(*connections, activations, heads, genome.n_inputs, genome.n_outputs, recurrent)


def chain_network(layers: tuple[Layer, ...], matrices: list[Floats], heads: Doubles) -> Network:
    """What `build_network` computes for dense layers that each read the bias and the layer before.

    Each matrix has the shape (1 + sources, size). This takes far less time than going by genes.
    """
    sizes = [layer.size for layer in layers]
    stops = np.cumsum(sizes)  # of each layer's values
    dense = [
        (stop - sizes[0], np.r_[BIAS, stop - len(matrix) + 1 : stop].astype(np.uint32), matrix)
        for stop, matrix in zip(stops[:-1], matrices, strict=True)
    ]
    activations = np.repeat([layer.activation for layer in layers[1:]], sizes[1:]).astype(np.uint8)
    no_rows = np.zeros(len(activations), np.int64), np.empty(0, np.uint32), np.empty(0, np.float32)
    return Network(*_joined(*no_rows, dense), activations, heads, sizes[0] - 1, sizes[-1], False)


def _with_blocks(
    genome: Genome, starts: NDArray[np.uint32], sources: NDArray[np.uint32]
) -> _Connections:
    """With the dense layers moved out of the sparse rows."""
    fan_ins, is_sparse = np.diff(starts).astype(np.int64), np.ones(len(sources), bool)
    dense, first = [], 0
    for size, _ in genome.layers[1:]:
        incoming = slice(starts[first], starts[first + size])
        used = np.flatnonzero(np.bincount(sources[incoming])).astype(np.uint32)
        least = max(MIN_DENSE_CONNECTIONS, MIN_DENSITY * size * len(used))
        if incoming.stop - incoming.start >= least:
            matrix = np.zeros((len(used), size), np.float32)
            _fill(matrix, used, starts[first:], sources, genome.weights)
            dense.append((first, used, matrix))
            fan_ins[first : first + size], is_sparse[incoming] = 0, False
        first += size
    return _joined(fan_ins, sources[is_sparse], genome.weights[is_sparse], dense)


def _joined(
    fan_ins: NDArray[np.int64],
    sources: NDArray[np.uint32],
    weights: Floats,
    dense: list[tuple[int, NDArray[np.uint32], Floats]],
) -> _Connections:
    """Sparse rows, and then for each dense layer its first node, its sources and its matrix."""
    all_sources, all_weights, blocks = [sources], [weights], []
    for first, used, matrix in dense:
        source_start, weight_start = (sum(map(len, each)) for each in (all_sources, all_weights))
        blocks.append((first, matrix.shape[1], source_start, len(used), weight_start))
        all_sources.append(used)
        all_weights.append(matrix.ravel())
    return (
        np.r_[0, fan_ins.cumsum()].astype(np.uint32),
        np.concatenate(all_sources),
        np.concatenate(all_weights),
        np.array(blocks, np.int64).reshape(-1, 5),
    )


@kernel
def _fill(
    matrix: Floats,
    used: NDArray[np.uint32],
    starts: NDArray[np.uint32],
    sources: NDArray[np.uint32],
    weights: Floats,
) -> None:
    """Write sparse rows into the columns of `matrix`, whose rows are the sources `used`."""
    for n in range(matrix.shape[1]):
        row = 0
        for connection in range(starts[n], starts[n + 1]):
            while used[row] != sources[connection]:
                row += 1
            matrix[row, n] = weights[connection]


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
    blocks, activations = network.blocks, network.activations
    n_nodes, first_node = len(activations), 1 + network.n_inputs
    for i in range(network.n_inputs):
        values[np.uint64(1 + i)] = inputs[i]
    n, block, first_output = 0, 0, n_nodes - network.n_outputs
    while n < n_nodes:
        stop = blocks[block, 0] if block < len(blocks) else n_nodes
        while n < stop:
            total = 0.0
            for connection in range(starts[n], starts[n + 1]):
                total += np.float64(weights[connection]) * values[sources[connection]]
            _set_node(values, first_node + n, activations[n], total, n - n_nodes, n >= first_output)
            n += 1
        if n < n_nodes:
            for total in _dense_sums(network, block, values):
                _set_node(
                    values, first_node + n, activations[n], total, n - n_nodes, n >= first_output
                )
                n += 1
            block += 1
    if network.recurrent:
        for n in range(first_node, first_node + n_nodes):
            values[n + n_nodes] = values[n]


@kernel
def _dense_sums(network: Network, block: int, values: Floats) -> Doubles:
    """One row of the matrix is added for each source that is not zero."""
    _, size, first_source, n_sources, first_weight = network.blocks[block]
    sources = network.sources[first_source : first_source + n_sources]
    inputs = values[sources[0] : sources[-1] + 1]
    if len(inputs) > n_sources:  # they are not adjacent
        inputs = values[sources]
    rows, scales = np.empty(n_sources, np.int32), np.empty(n_sources, np.float32)
    count, totals = compress(inputs, rows, scales), np.zeros(size)
    matrix = network.weights[first_weight : first_weight + n_sources * size].reshape(-1, size)
    add_rows(totals, matrix, rows[:count], scales)
    return totals


@kernel
def _set_node(
    values: Floats, index: int, activation: int, total: float, from_end: int, is_output: bool
) -> None:
    values[index] = activate(activation, total)
    if is_output:
        values[from_end] = total


@kernel
def act(network: Network, values: Floats, inputs: Floats, action: Doubles) -> None:
    """Run the forward pass and write the flat action, of shape (n_components,), into `action`."""
    propagate(network, values, inputs)
    decode(network.heads, values[len(values) - network.n_outputs :], action)


@kernel
def decode(heads: Doubles, sums: Floats, action: Doubles) -> None:
    """The action for the outputs' pre-activations. Their activations would saturate and tie."""
    output = 0
    for i in range(len(heads)):
        head, low, high = int(heads[i, 0]), heads[i, 1], heads[i, 2]
        width = 1
        if head == Head.BUTTON:
            action[i] = sums[output] > 0
        elif head == Head.CHOICE:
            best, width = 0, int(high - low) + 1
            for option in range(1, width):
                if sums[output + option] > sums[output + best]:
                    best = option
            action[i] = low + best
        else:
            value = np.float64(sums[output])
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
