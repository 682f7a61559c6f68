"""An agent as an ONNX model, with the arithmetic of `policies/network.py`."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from alfagent.alf import ALF
from alfagent.errors import InputError, import_extra
from alfagent.genome import Activation
from alfagent.policies.interface import Interface, flat_dtype
from alfagent.policies.network import SIGMOID_SLOPE, Head
from alfagent.policies.policy import Policy
from alfagent.storage.files import PathLike, atomic_write

OPSET = 17

type Tensor = str  # its name in the graph


def export_onnx(model: ALF, path: PathLike) -> Path:
    """Write the champion, with its input scaling, as a model that needs no alfagent to run.

    It maps `observation`, a flattened one a row, to `action`. A `RecurrentPolicy` also takes
    `state`, zeros at the start of an episode, and gives `next_state`.
    """
    path = Path(path).expanduser()
    if path.suffix.lower() != ".onnx":
        raise InputError(f"Cannot write {path}: an ONNX model's name ends in .onnx.")
    content = _translate(model.policy).serialized()
    with atomic_write(path) as file:
        file.write(content)
    return path


class _Graph:
    def __init__(self) -> None:
        self._onnx = import_extra("onnx", "onnx")
        self._type_of = self._onnx.helper.np_dtype_to_tensor_dtype
        self._proto = self._onnx.GraphProto(name="agent")

    def op(self, kind: str, *operands: Any, **attributes: Any) -> Tensor:
        """An operand that is not a tensor becomes a constant."""
        inputs = [each if isinstance(each, str) else self._constant(each) for each in operands]
        name = f"{kind}_{len(self._proto.node)}"
        self._proto.node.append(self._onnx.helper.make_node(kind, inputs, [name], **attributes))
        return name

    def cast(self, tensor: Tensor, dtype: DTypeLike) -> Tensor:
        return self.op("Cast", tensor, to=self._type_of(np.dtype(dtype)))

    def rounded(self, tensor: Tensor) -> Tensor:
        """Doubles as they come back from the network's single-precision values."""
        return self.cast(self.cast(tensor, np.float32), np.float64)

    def input(self, name: str, dtype: DTypeLike, *shape: int) -> Tensor:
        self._proto.input.append(self._batch(name, dtype, shape))
        return self.cast(name, np.float64)

    def output(self, name: str, tensor: Tensor, dtype: DTypeLike, *shape: int) -> None:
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
    n_nodes, (centre, scale) = len(network.activations), interface.scaling
    observation = graph.input("observation", flat_dtype(policy.observation_space), network.n_inputs)
    inputs = graph.rounded(graph.op("Mul", graph.op("Sub", observation, centre), scale))

    # The values grow by a layer at a time, so here the nodes of a step ago come first.
    memory = [graph.input("state", np.float32, n_nodes)] if policy.recurrent else []
    positions = (network.sources.astype(np.int64) + n_nodes * len(memory)) % network.memory.stop
    targets = np.repeat(np.arange(n_nodes), np.diff(network.starts))
    known = [*memory, graph.op("Pad", inputs, [0, 1, 0, 0], 1.0)]  # the padding is the bias
    nodes: list[Tensor] = []
    first = 0
    for size, activation in policy.genome.layers[1:]:
        incoming = slice(network.starts[first], network.starts[first + size])
        read = np.union1d(positions[incoming], [0])  # never empty
        matrix = np.zeros((len(read), size))
        cells = read.searchsorted(positions[incoming]), targets[incoming] - first
        matrix[cells] = network.weights[incoming]
        sources = graph.op("Gather", graph.op("Concat", *known, *nodes, axis=1), read, axis=1)
        sums = graph.op("MatMul", sources, matrix)
        nodes.append(graph.rounded(_activate(graph, activation, sums)))
        first += size

    space = policy.action_space
    action = _act(graph, interface, graph.rounded(sums))
    graph.output("action", action, np.dtype(space.dtype), *space.shape or ())
    if policy.recurrent:
        remembered = graph.op("Concat", *(nodes if network.recurrent else memory), axis=1)
        graph.output("next_state", remembered, np.float32, n_nodes)
    return graph


def _activate(graph: _Graph, activation: Activation, sums: Tensor) -> Tensor:
    if activation == Activation.STEP:
        return graph.op("Greater", sums, 0.0)
    if activation == Activation.TANH:
        return graph.op("Tanh", sums)
    decay = graph.op("Exp", graph.op("Mul", sums, -SIGMOID_SLOPE))
    return graph.op("Sub", graph.op("Div", 2.0, graph.op("Add", decay, 1.0)), 1.0)


def _act(graph: _Graph, interface: Interface, sums: Tensor) -> Tensor:
    """All the heads of one action space are of one kind."""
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
    bounded = np.isfinite(low) & np.isfinite(high)
    half_low, half_high = np.where(bounded, [low / 2, high / 2], 0.0)
    swing = graph.op("Mul", graph.op("Tanh", sums), half_high - half_low)
    squashed = graph.op("Add", swing, half_low + half_high)
    value = graph.op("Add", squashed, graph.op("Mul", sums, 1.0 - bounded))
    clipped = graph.op("Min", graph.op("Max", value, low), high)
    is_whole = np.dtype(interface.action_space.dtype).kind != "f"
    return graph.op("Round", clipped) if is_whole else clipped
