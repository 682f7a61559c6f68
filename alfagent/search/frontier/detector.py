"""Detector nodes, the constructive mutation of frontier search.

A detector is a linear threshold unit that outputs 1 on a target observation and 0 on a set of
others. Adding one changes the agent's action at the target, and at none of the others.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from alfagent.genome import (
    BIAS,
    INPUT,
    MAX_HIDDEN_LAYERS,
    MAX_LAYER_SIZE,
    OUTPUT,
    Activation,
    Floats,
    Genome,
    gene,
    node,
)
from alfagent.runtime.jit import kernel

MAX_INPUTS = 16
CANDIDATES = 4  # inputs compared for each one added
# The least margin. It is far above rounding error, so the order of a sum cannot change the output.
MIN_GAP = 1 / 256


def design_detector(silent: Floats, target: Floats, rng: Generator) -> Floats | None:
    """Sparse weights for a unit that fires on `target` and on no row of `silent`.

    `silent` has shape (n, n_inputs) and `target` has shape (n_inputs,). The result has shape
    (1 + n_inputs,), with the bias first. It is None if no separating weights were found.
    """
    weights = _separate(silent, target, rng.random((MAX_INPUTS, CANDIDATES)))
    return weights if len(weights) else None


@kernel
def _separate(silent: Floats, target: Floats, draws: NDArray[np.float64]) -> Floats:
    """Greedily add ±1 to one weight at a time, against the row with the smallest margin.

    `draws` are uniform numbers of shape (MAX_INPUTS, CANDIDATES). On failure the result is empty.
    """
    weights = np.zeros(1 + len(target), np.float32)
    margins = np.zeros(len(silent), np.float64)  # the target's weighted sum less each row's
    differing = np.empty(len(target), np.int64)
    total = 0.0
    for attempt in range(len(draws) + 1):
        closest, gap = 0, 2.0
        for step in range(len(silent)):
            if margins[step] <= gap:
                closest, gap = step, margins[step]
        if gap >= MIN_GAP:
            weights[BIAS] = gap / 2 - total
            return weights
        n_differing = 0
        for i in range(len(target)):
            differing[n_differing] = i
            n_differing += silent[closest, i] != target[i]
        if n_differing == 0 or attempt == len(draws):
            break
        best, best_sign, fewest = 0, 0.0, len(silent) + 1
        for draw in draws[attempt]:
            i = differing[int(draw * n_differing)]
            sign = 1.0 if target[i] > silent[closest, i] else -1.0
            n_violations = 0
            for step in range(len(silent)):
                n_violations += margins[step] + sign * (target[i] - silent[step, i]) < MIN_GAP
            if n_violations < fewest:
                best, best_sign, fewest = i, sign, n_violations
        weights[1 + best] += best_sign
        total += best_sign * target[best]
        for step in range(len(silent)):
            margins[step] += best_sign * (target[best] - silent[step, best])
    return weights[:0]


def with_detector(genome: Genome, incoming: Floats, outgoing: Floats) -> Genome | None:
    """Add a detector to a layer of step activations, or return None if there is no room.

    `incoming` has shape (1 + n_inputs,) and `outgoing` has shape (n_outputs,). While the detector
    does not fire, it adds exactly 0 to each output.
    """
    layer = next(
        (
            layer_id
            for layer_id, (size, activation) in enumerate(genome.layers[1:-1], start=1)
            if activation == Activation.STEP and size < MAX_LAYER_SIZE
        ),
        len(genome.layers) - 1,
    )
    if layer > MAX_HIDDEN_LAYERS:
        return None
    genome = genome.with_nodes(layer, 1, Activation.STEP)
    detector = node(layer, genome.layer(layer).size - 1)
    sources, targets = incoming.nonzero()[0], outgoing.nonzero()[0]
    genes = [gene(node(INPUT, sources), detector), gene(detector, node(OUTPUT, targets))]
    weights = [incoming[sources], outgoing[targets]]
    return genome.with_cells(np.concatenate(genes), np.concatenate(weights))
