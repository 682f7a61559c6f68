"""An agent as an ONNX model, with the arithmetic of `policies/network.py`."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from alfagent.alf import ALF
from alfagent.errors import InputError, import_extra
from alfagent.genome import OUTPUT, Activation, Floats, Genome, gene, node, split_gene, split_node
from alfagent.policies.interface import Interface
from alfagent.policies.network import SIGMOID_SLOPE, Head
from alfagent.policies.observations import flat_dtype
from alfagent.policies.policy import Policy
from alfagent.storage.files import PathLike, atomic_write

OPSET = 17
# A layer is a MatMul unless its matrix would have this many times the cells of a padded Gather.
# The matrix is favoured, since a Gather needs memory for each of its cells in each row of a batch.
MAX_MATRIX_OVERHEAD = 32

type Tensor = str  # its name in the graph


def export_onnx(model: ALF, path: PathLike) -> Path:
    """Write the champion, with its input scaling, as a model that needs no alfagent to run.

    It maps `observation`, flattened to shape (batch, n_inputs), to `action`. A `RecurrentPolicy`
    also takes `state`, of shape (batch, n_nodes) and zero at the start of an episode, and returns
    `next_state`.
    """
    path = Path(path).expanduser()
    if path.suffix.lower() != ".onnx":
        raise InputError(f"Cannot write {path}: an ONNX model's name ends in .onnx.")
    content = _translate(model.policy).serialized()
    with atomic_write(path) as file:
        file.write(content)
    return path


class _Graph:
    """Builds an ONNX graph whose intermediate tensors are float64."""

    def __init__(self) -> None:
        self._onnx = import_extra("onnx", "onnx")
        self._type_of = self._onnx.helper.np_dtype_to_tensor_dtype
        self._proto = self._onnx.GraphProto(name="agent")

    def op(self, kind: str, *operands: Any, **attributes: Any) -> Tensor:
        """Add an operator and return its result. Operands that are not tensors become constants."""
        inputs = [each if isinstance(each, str) else self._constant(each) for each in operands]
        name = f"{kind}_{len(self._proto.node)}"
        self._proto.node.append(self._onnx.helper.make_node(kind, inputs, [name], **attributes))
        return name

    def cast(self, tensor: Tensor | Floats, dtype: DTypeLike) -> Tensor:
        return self.op("Cast", tensor, to=self._type_of(np.dtype(dtype)))

    def rounded(self, tensor: Tensor) -> Tensor:
        """Round to float32 precision, in which the network stores its activations."""
        return self.cast(self.cast(tensor, np.float32), np.float64)

    def input(self, name: str, dtype: DTypeLike, *shape: int) -> Tensor:
        self._proto.input.append(self._batch(name, dtype, shape))
        return self.cast(name, np.float64)

    def output(self, name: str, tensor: Tensor, dtype: DTypeLike, *shape: int) -> None:
        dtype = np.dtype(dtype).newbyteorder("=")
        self.cast(self.op("Reshape", tensor, [0, *shape]), dtype)
        self._proto.node[-1].output[0] = name
        self._proto.output.append(self._batch(name, dtype, shape))

    def serialized(self) -> bytes:
        helper = self._onnx.helper
        model = helper.make_model_gen_version(
            self._proto, producer_name="alfagent", opset_imports=[helper.make_opsetid("", OPSET)]
        )
        return bytes(model.SerializeToString())

    def _constant(self, value: Any) -> Tensor:
        name = f"constant_{len(self._proto.initializer)}"
        self._proto.initializer.append(self._onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def _batch(self, name: str, dtype: DTypeLike, shape: tuple[int, ...]) -> Any:
        kind = self._type_of(np.dtype(dtype))
        return self._onnx.helper.make_tensor_value_info(name, kind, ["batch", *shape])


def _translate(policy: Policy) -> _Graph:
    graph, interface, network = _Graph(), policy.interface, policy.network
    genome, (centre, scale) = policy.genome, interface.scaling
    n_nodes = genome.n_hidden + genome.n_outputs
    observation = graph.input("observation", flat_dtype(policy.observation_space), network.n_inputs)
    inputs = graph.rounded(graph.op("Mul", graph.op("Sub", observation, centre), scale))

    # Each layer is appended to the values, so unlike in the kernel the recurrent state comes first.
    memory = [graph.input("state", np.float32, n_nodes)] if policy.recurrent else []
    known = [*memory, graph.op("Pad", inputs, [0, 1, 0, 0], 1.0)]  # the padding is the bias
    nodes: list[Tensor] = []
    for layer_id, (size, activation) in zip(genome.layer_ids[1:], genome.layers[1:], strict=True):
        values = graph.op("Concat", *known, *nodes, axis=1)
        incoming = _incoming(genome, layer_id, n_nodes * len(memory))
        sums = _weighted_sums(graph, values, size, *incoming)
        nodes.append(graph.rounded(_activate(graph, activation, sums)))

    space = policy.action_space
    action = _act(graph, interface, graph.rounded(sums))
    graph.output("action", action, np.dtype(space.dtype), *space.shape or ())
    if policy.recurrent:
        remembered = graph.op("Concat", *(nodes if network.recurrent else memory), axis=1)
        graph.output("next_state", remembered, np.float32, n_nodes)
    return graph


def _incoming(
    genome: Genome, layer_id: int, n_remembered: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], Floats]:
    """For each connection into a layer: its target's index, its source's place, and its weight.

    The places are those in: the state, of `n_remembered` values | bias | inputs | nodes.
    """
    inside = slice(*genome.genes.searchsorted(gene(0, node(np.r_[layer_id, layer_id + 1], 0))))
    sources, targets = split_gene(genome.genes[inside])
    source_layers, source_indices = split_node(sources)
    sizes = np.array([layer.size for layer in genome.layers])
    first = np.zeros(OUTPUT + 1, np.int64)
    first[genome.layer_ids] = sizes.cumsum() - sizes
    first[:layer_id] += n_remembered
    first[layer_id:] -= sizes[0]  # feedback reads the state, which has only the nodes
    return split_node(targets)[1], first[source_layers] + source_indices, genome.weights[inside]


def _weighted_sums(
    graph: _Graph,
    values: Tensor,
    size: int,
    targets: NDArray[np.int64],
    places: NDArray[np.int64],
    weights: Floats,
) -> Tensor:
    """The pre-activations of a layer of `size` nodes, whose connections are in order of target."""
    fan_ins, is_read = np.bincount(targets, minlength=size), np.bincount(places) > 0
    widest, read = fan_ins.max(initial=1), np.flatnonzero(is_read)
    if 0 < len(read) <= MAX_MATRIX_OVERHEAD * widest:
        matrix = np.zeros((len(read), size), np.float32)  # half the file that float64 would take
        matrix[(is_read.cumsum() - 1)[places], targets] = weights
        sources = graph.op("Gather", values, read, axis=1)
        return graph.op("MatMul", sources, graph.cast(matrix, np.float64))
    # Each node gathers its own sources, padded to the largest fan-in with weights of zero.
    connected = np.arange(widest) < fan_ins[:, None]
    indices, padded = np.zeros(connected.shape, np.int64), np.zeros(connected.shape)
    indices[connected], padded[connected] = places, weights
    sources = graph.op("Gather", values, indices, axis=1)
    return graph.op("ReduceSum", graph.op("Mul", sources, padded), [2], keepdims=0)


def _activate(graph: _Graph, activation: Activation, sums: Tensor) -> Tensor:
    if activation == Activation.STEP:
        return graph.op("Greater", sums, 0.0)
    if activation == Activation.RELU:
        return graph.op("Max", sums, 0.0)
    if activation == Activation.TANH:
        return graph.op("Tanh", sums)
    decay = graph.op("Exp", graph.op("Mul", sums, -SIGMOID_SLOPE))
    return graph.op("Sub", graph.op("Div", 2.0, graph.op("Add", decay, 1.0)), 1.0)


def _act(graph: _Graph, interface: Interface, sums: Tensor) -> Tensor:
    """The flat actions. Only a Box mixes kinds of head, so the first one tells which are used."""
    heads, low, high = interface.heads.T
    if heads[0] == Head.BUTTON:
        return graph.op("Greater", sums, 0.0)
    if heads[0] == Head.CHOICE:
        widths = (high - low + 1).astype(np.int64)
        options = [
            graph.op("Slice", graph.cast(sums, np.float32), [end - width], [end], [1])
            for width, end in zip(widths, widths.cumsum(), strict=True)
        ]
        best = graph.op("Concat", *(graph.op("ArgMax", each, axis=1) for each in options), axis=1)
        return graph.op("Add", best, low.astype(np.int64))
    bounded = (heads == Head.RANGE) & np.isfinite(low) & np.isfinite(high)
    half_low, half_high = np.where(bounded, [low / 2, high / 2], 0.0)
    deviation = graph.op("Mul", graph.op("Tanh", sums), half_high - half_low)
    squashed = graph.op("Add", deviation, half_low + half_high)
    shifted = graph.op("Add", sums, np.where(heads == Head.LINEAR, np.clip(0, low, high), 0))
    value = graph.op("Where", bounded, squashed, shifted)
    clipped = graph.op("Min", graph.op("Max", value, low), high)
    is_whole = np.dtype(interface.action_space.dtype).kind != "f"
    return graph.op("Round", clipped) if is_whole else clipped
