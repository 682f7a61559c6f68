"""ALF's encoding: layers, and at most one weight matrix from each layer to each other.

Most cells of an evolved matrix are zero, which means no connection, so the matrices are stored
sparsely. A *gene* is the address of a cell: the target and source node packed into one integer.
Genes are sorted, so two genomes align in one pass, and each node's inputs are adjacent and in the
order in which the network sums them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from alfagent.errors import InputError
from alfagent.runtime.jit import kernel

type Genes = NDArray[np.int64]
type Floats = NDArray[np.float32]

# Hidden layers are numbered from 1. The output's id is fixed, so that genomes of any depth align.
INPUT, OUTPUT = 0, 255
MAX_HIDDEN_LAYERS = 32
MAX_LAYER_SIZE = 0xFFFF
MAX_CONNECTIONS = 2**24  # 200 MB in memory, which bounds what a compressed genome unpacks to
BIAS = 0  # the first node of the input layer


class Activation(IntEnum):
    SIGMOID = 0  # the paper's equation 12
    TANH = 1
    STEP = 2  # 1 above zero, otherwise exactly 0
    RELU = 3


class Layer(NamedTuple):
    size: int  # the input layer's includes the bias
    activation: Activation = Activation.SIGMOID


# These four pack and unpack addresses. They take integers or arrays of integers.
def node(layer: Any, index: Any) -> Any:
    return layer << 16 | index


def gene(source: Any, target: Any) -> Any:
    return target << 24 | source


def split_node(nodes: Any) -> tuple[Any, Any]:
    """Layer and index."""
    return nodes >> 16, nodes & 0xFFFF


def split_gene(genes: Any) -> tuple[Any, Any]:
    """Source and target node."""
    return genes & 0xFFFFFF, genes >> 24


@dataclass(frozen=True, slots=True, eq=False)
class Genome:
    """A network's layers and connections. It is immutable: each change returns a new genome."""

    layers: tuple[Layer, ...]  # input, hidden ..., output
    genes: Genes  # shape (n_connections,), ascending
    weights: Floats  # shape (n_connections,), never zero

    @classmethod
    def unconnected(cls, layers: Sequence[Layer]) -> Self:
        return cls(tuple(layers), np.empty(0, np.int64), np.empty(0, np.float32))

    @classmethod
    def from_matrices(
        cls, layers: Sequence[Layer], matrices: Mapping[tuple[int, int], ArrayLike]
    ) -> Genome:
        """Build from dense matrices in the layout of `matrix`, keyed by (source, target) layer."""
        genome: Genome = cls.unconnected(layers)
        genes, weights = [genome.genes], [genome.weights]
        for (source, target), matrix in matrices.items():
            cells = np.asarray(matrix, np.float32)
            if not {source, target} <= set(genome.layer_ids):
                raise InputError(f"The layers are {genome.layer_ids}, not {source} and {target}.")
            if cells.shape != (shape := (genome.layer(target).size, genome.layer(source).size)):
                raise InputError(
                    f"The matrix from layer {source} to {target} needs the shape {shape}, not "
                    f"{cells.shape}. The input layer's first column is the bias."
                )
            connected_genes, connected_weights = _gather(cells, source, target)
            genes.append(connected_genes)
            weights.append(connected_weights)
        all_genes = np.concatenate(genes)
        order = all_genes.argsort(kind="stable")  # merges the sorted runs in linear time
        genome = cls(genome.layers, all_genes[order], np.concatenate(weights)[order])
        genome.validate()
        return genome

    @property
    def n_inputs(self) -> int:
        return self.layers[0].size - 1

    @property
    def n_outputs(self) -> int:
        return self.layers[-1].size

    @property
    def n_hidden(self) -> int:
        """The paper's H."""
        return sum(layer.size for layer in self.layers[1:-1])

    @property
    def n_connections(self) -> int:
        """The paper's E, connections from the bias included."""
        return len(self.genes)

    @property
    def is_dense(self) -> bool:
        """Whether it is large and has far more connections to a node than evolution gives."""
        count = len(self.genes)
        return count >= 2048 and count >= 16 * (self.n_hidden + self.n_outputs)

    @property
    def layer_ids(self) -> list[int]:
        return [*range(len(self.layers) - 1), OUTPUT]

    def layer(self, layer_id: int) -> Layer:
        return self.layers[-1 if layer_id == OUTPUT else layer_id]

    def links(self) -> list[tuple[int, int]]:
        """The layer connections, as (source, target): the matrices that hold a connection."""
        return sorted(_links(self.genes))

    def matrix(self, source: int, target: int) -> Floats:
        """The dense weights, of shape (target size, source size). Input column 0 is the bias."""
        matrix = np.zeros((self.layer(target).size, self.layer(source).size), np.float32)
        _scatter(self.genes, self.weights, source, target, matrix)
        return matrix

    def matrices(self) -> dict[tuple[int, int], Floats]:
        """New copies of all the matrices that hold a connection, as `from_matrices` takes them."""
        return {link: self.matrix(*link) for link in self.links()}

    def with_weights(self, weights: ArrayLike) -> Genome:
        """The same genes with other weights. A zero deletes its connection."""
        if (weights := np.asarray(weights, np.float32)).shape != self.genes.shape:
            raise InputError("A genome needs exactly one weight for each connection.")
        return Genome(self.layers, *without_zeros(self.genes, weights))

    def with_cells(self, genes: ArrayLike, weights: ArrayLike) -> Genome:
        """Create, change or (with a zero) delete the cells at these distinct genes."""
        genes, weights = np.asarray(genes, np.int64), np.asarray(weights, np.float32)
        order = genes.argsort()
        cells = overlay(self.genes, self.weights, genes[order], weights[order])
        return Genome(self.layers, *without_zeros(*cells))

    def with_nodes(self, layer_id: int, count: int, activation: Activation) -> Genome:
        """Add unconnected nodes to a hidden layer. The next free id makes a new layer."""
        layers = list(self.layers)
        if layer_id == len(layers) - 1:
            layers.insert(layer_id, Layer(count, activation))
        else:
            layers[layer_id] = layers[layer_id]._replace(size=layers[layer_id].size + count)
        return Genome(tuple(layers), self.genes, self.weights)

    def validate(self) -> None:
        """Raise an InputError for a malformed genome, since the kernels check no bounds."""
        if not 2 <= len(self.layers) <= MAX_HIDDEN_LAYERS + 2:
            raise InputError(f"A genome has 2 to {MAX_HIDDEN_LAYERS + 2} layers.")
        if not all(layer.activation in list(Activation) for layer in self.layers):
            raise InputError(f"A layer's activation is one of {list(Activation)}.")
        if not all(1 <= layer.size <= MAX_LAYER_SIZE for layer in self.layers):
            raise InputError(f"A layer has 1 to {MAX_LAYER_SIZE} nodes.")
        if self.genes.ndim != 1 or self.genes.shape != self.weights.shape:
            raise InputError("A genome needs exactly one weight for each connection.")
        if self.n_connections > MAX_CONNECTIONS:
            raise InputError(f"A genome has at most {MAX_CONNECTIONS:,} connections.")
        if not (np.isfinite(self.weights).all() and self.weights.all()):
            raise InputError("A genome's weights must be finite and not zero.")
        if (self.genes[1:] <= self.genes[:-1]).any():
            raise InputError("A genome's connections must be distinct and in order.")
        if self.n_connections and not (
            gene(0, node(1, 0)) <= self.genes[0] <= self.genes[-1] < gene(0, node(256, 0))
        ):
            raise InputError("A genome's connections must lead to hidden or output nodes.")
        sizes = np.zeros(OUTPUT + 1, np.int64)
        sizes[self.layer_ids] = [layer.size for layer in self.layers]
        if not _nodes_exist(self.genes, sizes):
            raise InputError("A genome connects a node that it does not have.")

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Genome)
            and self.layers == other.layers
            and np.array_equal(self.genes, other.genes)
            and np.array_equal(self.weights, other.weights)
        )


@kernel
def align(
    a: Genes, a_weights: Floats, b: Genes, b_weights: Floats, absent_in_b: float
) -> tuple[Genes, Floats, Floats]:
    """The union of two sorted arrays of genes, and the weights of `a` and `b` for that union.

    A gene that `a` lacks has the weight 0 there, and one that `b` lacks has `absent_in_b`.
    """
    union = np.empty(len(a) + len(b), np.int64)
    from_a, from_b = np.empty(len(union), np.float32), np.empty(len(union), np.float32)
    i = j = n = 0
    while i < len(a) or j < len(b):
        in_a = j == len(b) or (i < len(a) and a[i] <= b[j])
        in_b = i == len(a) or (j < len(b) and b[j] <= a[i])
        union[n] = a[i] if in_a else b[j]
        from_a[n] = a_weights[i] if in_a else 0.0
        from_b[n] = b_weights[j] if in_b else absent_in_b
        i, j, n = i + in_a, j + in_b, n + 1
    return union[:n], from_a[:n], from_b[:n]


def overlay(a: Genes, a_weights: Floats, b: Genes, b_weights: Floats) -> tuple[Genes, Floats]:
    """The cells of both, with the weight of `b` where they share a gene. Zeros are kept."""
    union, old, new = align(a, a_weights, b, b_weights, np.nan)
    return union, np.where(np.isnan(new), old, new)


def without_zeros(genes: Genes, weights: Floats) -> tuple[Genes, Floats]:
    connected = weights != 0
    return genes[connected], weights[connected]


@kernel
def _unpacked(gene: int) -> tuple[int, int, int, int]:
    """The source's layer and index, then the target's."""
    return gene >> 16 & 0xFF, gene & 0xFFFF, gene >> 40 & 0xFF, gene >> 24 & 0xFFFF


@kernel
def _links(genes: Genes) -> list[tuple[int, int]]:
    links = []
    last_target = np.full(OUTPUT + 1, -1)  # of each source layer, for which targets only ascend
    for each in genes:
        source, _, target, _ = _unpacked(each)
        if last_target[source] != target:
            last_target[source] = target
            links.append((source, target))
    return links


@kernel
def _gather(matrix: Floats, source: int, target: int) -> tuple[Genes, Floats]:
    """The genes and weights of a matrix's connections, in order."""
    count = np.count_nonzero(matrix)
    genes, weights = np.empty(count, np.int64), np.empty(count, np.float32)
    n = 0
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            if matrix[row, column] != 0:
                genes[n] = target << 40 | row << 24 | source << 16 | column
                weights[n] = matrix[row, column]
                n += 1
    return genes, weights


@kernel
def _scatter(genes: Genes, weights: Floats, source: int, target: int, matrix: Floats) -> None:
    """Write the weights from layer `source` to layer `target` into their matrix."""
    for i in range(np.searchsorted(genes, target << 40), np.searchsorted(genes, target + 1 << 40)):
        source_layer, column, _, row = _unpacked(genes[i])
        if source_layer == source:
            if i >= len(weights) or row >= matrix.shape[0] or column >= matrix.shape[1]:
                raise IndexError("The genome is malformed.")
            matrix[row, column] = weights[i]


@kernel
def _nodes_exist(genes: Genes, sizes: NDArray[np.int64]) -> bool:
    for each in genes:
        source_layer, source_index, target_layer, target_index = _unpacked(each)
        if source_index >= sizes[source_layer] or target_index >= sizes[target_layer]:
            return False
    return True
