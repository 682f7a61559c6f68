"""An actor as a genome in ALF's layered encoding."""

import itertools
from collections.abc import Callable

import numpy as np

from alfagent.genome import (
    BIAS,
    INPUT,
    OUTPUT,
    Activation,
    Floats,
    Genome,
    Layer,
    gene,
    node,
    without_zeros,
)
from alfagent.policies.network import Doubles, Network, chain_network
from alfagent.search.gradient.mlp import Mlp, from_bfloat16, to_bfloat16

type Scaling = tuple[Doubles, Doubles]  # the actor sees `(inputs - centre) / deviation`


class Encoding:
    """The layers and genes of every network with the shape of `mlp`."""

    def __init__(self, mlp: Mlp) -> None:
        n_inputs, *hidden, n_outputs = mlp.sizes.tolist()
        activation = Activation.RELU if mlp.relu else Activation.TANH
        middle = (Layer(size, activation) for size in hidden)
        self._layers = (Layer(1 + n_inputs), *middle, Layer(n_outputs))
        sources, parts = node(INPUT, np.arange(1 + n_inputs)), []
        for layer, size in [*enumerate(hidden, 1), (OUTPUT, n_outputs)]:
            targets = node(layer, np.arange(size))
            parts.append(gene(sources, targets[:, None]).ravel())
            sources = np.r_[node(INPUT, BIAS), targets]
        self._genes = np.concatenate(parts)

    def network(self, mlp: Mlp, scaling: Scaling, heads: Doubles) -> Network:
        return chain_network(self._layers, _folded(mlp, scaling, np.asarray), heads)

    def genome(self, mlp: Mlp, scaling: Scaling) -> Genome:
        """Its weights keep eight significant bits, so that it takes less room."""
        matrices = _folded(mlp, scaling, lambda weights: from_bfloat16(to_bfloat16(weights)))
        weights = np.concatenate([each.T.ravel() for each in matrices])
        return Genome(self._layers, *without_zeros(self._genes, weights))

    def matrices(self, genome: Genome) -> list[Floats] | None:
        """As `Mlp.matrices`, or None if the genome has other layers. Other connections are lost."""
        if genome.layers != self._layers:
            return None
        first, *others = itertools.pairwise(genome.layer_ids)
        return [
            genome.matrix(*first).T,
            *(
                np.c_[genome.matrix(INPUT, to)[:, BIAS], genome.matrix(of, to)].T
                for of, to in others
            ),
        ]


def _folded(mlp: Mlp, scaling: Scaling, rounded: Callable[[Floats], Floats]) -> list[Floats]:
    """New matrices for unscaled inputs. The biases are not rounded, as centres may be large."""
    (centre, deviation), matrices = scaling, [each.copy() for each in mlp.matrices()]
    matrices[0][1:] /= deviation[:, None].astype(np.float32)
    for each in matrices:
        each[1:] = rounded(each[1:])
    if centre.any():
        matrices[0][0] -= (centre[:, None] * matrices[0][1:]).sum(axis=0)
    return matrices
