"""A hidden node that stays silent on some observations and fires on another."""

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
# Far above rounding error, so that silence does not depend on the order of a sum.
MIN_GAP = 1 / 256


def design_detector(silent: Floats, target: Floats, rng: Generator) -> Floats | None:
    """Weights for the bias and then each input, or None if `target` cannot be told apart."""
    weights = _separate(silent, target, rng.random((MAX_INPUTS, CANDIDATES)))
    return weights if len(weights) else None


@kernel
def _separate(silent: Floats, target: Floats, draws: NDArray[np.float64]) -> Floats:
    """Add inputs, with weight ±1, each against the observation that now comes closest."""
    weights = np.zeros(1 + len(target), np.float32)
    leads = np.zeros(len(silent), np.float64)  # of the target's sum over each observation's
    differing = np.empty(len(target), np.int64)
    total = 0.0
    for attempt in range(len(draws) + 1):
        rival, gap = 0, 2.0
        for step in range(len(silent)):
            if leads[step] <= gap:
                rival, gap = step, leads[step]
        if gap >= MIN_GAP:
            weights[BIAS] = gap / 2 - total
            return weights
        n_differing = 0
        for i in range(len(target)):
            differing[n_differing] = i
            n_differing += silent[rival, i] != target[i]
        if n_differing == 0 or attempt == len(draws):
            break
        best, best_sign, fewest = 0, 0.0, len(silent) + 1
        for draw in draws[attempt]:
            i = differing[int(draw * n_differing)]
            sign = 1.0 if target[i] > silent[rival, i] else -1.0
            n_rivals = 0
            for step in range(len(silent)):
                n_rivals += leads[step] + sign * (target[i] - silent[step, i]) < MIN_GAP
            if n_rivals < fewest:
                best, best_sign, fewest = i, sign, n_rivals
        weights[1 + best] += best_sign
        total += best_sign * target[best]
        for step in range(len(silent)):
            leads[step] += best_sign * (target[best] - silent[step, best])
    return weights[:0]


def with_detector(genome: Genome, incoming: Floats, outgoing: Floats) -> Genome | None:
    """Add the node to a layer of step functions. Silent, it adds exactly 0 to each output."""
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
