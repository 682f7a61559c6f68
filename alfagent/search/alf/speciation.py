"""Semantic and structural speciation (SSS)."""

import numpy as np
from numpy.typing import NDArray

from alfagent.config import ALFConfig
from alfagent.genome import Floats, Genes, Genome
from alfagent.policies.network import build_network, respond
from alfagent.runtime.jit import kernel
from alfagent.search.alf.equations import (
    compatibility,
    correlation,
    least_significant_correlation,
    structural_similarity,
)

PROBE_COUNT = 32  # the paper asks for at least 30


def pick_probes(observations: Floats) -> Floats:
    """The observations on which behaviour is compared: an even sample of these, in order."""
    return observations[np.linspace(0, len(observations) - 1, PROBE_COUNT).astype(np.intp)]


def behaviour(genome: Genome, probes: Floats) -> Floats:
    """All outputs on all probes, as one vector."""
    network = build_network(genome, heads=np.empty((0, 3)))
    return respond(network, network.new_values(), probes).ravel()


class Mascots:
    """One representative genome for each species, against which offspring are compared.

    `probes`, of shape (n, n_inputs), are the inputs on which the networks' outputs are compared.
    """

    def __init__(self, genomes: list[Genome], probes: Floats, config: ALFConfig) -> None:
        self._probes, self._config = probes, config
        self._count = 0
        # All mascots end to end, with spare capacity. Mascot i's genes start at bounds[i].
        self._genes: Genes = np.empty(0, np.int64)
        self._bounds = np.zeros(1, np.int64)
        self._behaviours: Floats = np.empty(0, np.float32)
        for genome in genomes:
            self._add(genome, behaviour(genome, probes))

    def classify(self, genome: Genome) -> int:
        """The index of the most compatible mascot. If none is close enough, `genome` is added."""
        config, outputs = self._config, behaviour(genome, self._probes)
        index = _most_compatible(
            genome.genes,
            outputs,
            self._genes,
            self._bounds,
            self._behaviours[: self._count * len(outputs)].reshape(-1, len(outputs)),
            config.structural_coefficient,
            config.semantic_coefficient,
            least_significant_correlation(len(self._probes)),
            config.compatibility_threshold,
        )
        if index == self._count:
            self._add(genome, outputs)
        return index

    def _add(self, genome: Genome, outputs: Floats) -> None:
        start = int(self._bounds[self._count])
        self._genes = _append(self._genes, start, genome.genes)
        self._behaviours = _append(self._behaviours, self._count * len(outputs), outputs)
        self._count += 1
        self._bounds = _append(self._bounds, self._count, np.array([start + len(genome.genes)]))


def _append[T: np.generic](buffer: NDArray[T], used: int, items: NDArray[T]) -> NDArray[T]:
    """Write `items` after the first `used` entries, doubling the buffer if it is too small."""
    end = used + len(items)
    if end > len(buffer):
        larger = np.empty(2 * end, buffer.dtype)
        larger[:used] = buffer[:used]
        buffer = larger
    buffer[used:end] = items
    return buffer


@kernel
def _most_compatible(
    genes: Genes,
    outputs: Floats,
    mascot_genes: Genes,
    bounds: NDArray[np.int64],
    mascot_outputs: Floats,
    c1: float,
    c2: float,
    least_correlation: float,
    threshold: float,
) -> int:
    """The mascot with the highest compatibility (equation 3), or their number if none qualifies.

    `outputs` has shape (n_values,), and `mascot_outputs` has shape (n_mascots, n_values).
    """
    best, required = len(mascot_outputs), threshold
    for i in range(len(mascot_outputs)):
        semantic = correlation(outputs, mascot_outputs[i])
        semantic = semantic if semantic >= least_correlation else 0.0
        # Skip the costly structural comparison if even identical genes would not be enough.
        if compatibility(1.0, semantic, c1, c2) >= required:
            structural = structural_similarity(genes, mascot_genes[bounds[i] : bounds[i + 1]])
            delta = compatibility(structural, semantic, c1, c2)
            if delta >= required:
                best, required = i, delta
    return best
