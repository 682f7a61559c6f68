"""Pruning by greedy backward elimination, for a genome that solves its task. Not in the paper."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from alfagent.genome import OUTPUT, Genome, gene, node, split_gene, split_node

# Each trial takes time in proportion to the genome, so one trial for each connection is quadratic.
# Above this many connections, ever smaller blocks are tried first, as in delta debugging.
LARGE_GENOME = 5000
MIN_BLOCK = 16
# The pruning of a large genome ends after this much work. The unit is one connection in one step
# of an episode, about a nanosecond. It is counted, since a clock would make runs unrepeatable.
MAX_WORK = 2 * 10**10
# Besides its episode, a removal costs about this many steps, on at least this many connections.
_SETUP_STEPS, _SETUP_CONNECTIONS = 100, 100
_WEAKEST_SHARES = (7 / 8, 3 / 4, 1 / 2, 1 / 4, 1 / 8)


def prune(genome: Genome, still_wins: Callable[[Genome], bool], steps: int = 1) -> Genome:
    """Remove nodes, then connections, until `still_wins` rejects every single removal.

    The result acts exactly like the last genome that `still_wins` accepted. A large genome
    is returned sooner if the work runs out, of which each trial takes an episode of `steps` steps.
    """
    genome = without_dead_ends(genome)
    work = MAX_WORK if genome.n_connections > LARGE_GENOME else math.inf
    needed: set[bytes] = set()  # removals rejected since the last accepted one
    progressing = True
    while progressing:
        progressing = False
        for removal in _removals(genome):
            if work <= 0:
                return renumbered(genome)
            work -= _SETUP_STEPS * max(genome.n_connections, len(removal), _SETUP_CONNECTIONS)
            removed = (
                np.isin(genome.genes, removal) if len(removal) > 1 else genome.genes == removal
            )
            if removed.any() and removal.tobytes() not in needed:
                smaller = genome.with_weights(genome.weights * ~removed)
                work -= steps * smaller.n_connections
                if still_wins(smaller):
                    genome, progressing = without_dead_ends(smaller), True
                    needed.clear()
                else:
                    needed.add(removal.tobytes())
    return renumbered(genome)


def _removals(genome: Genome) -> Iterator[NDArray[np.int64]]:
    """Sets of genes to try to remove: each hidden node's outputs, blocks, then single genes."""
    if genome.n_connections > LARGE_GENOME:
        # Magnitude pruning comes first, as it removes the most in the few trials there may be.
        weakest = genome.genes[np.abs(genome.weights).argsort(kind="stable")]
        yield from (weakest[: int(share * len(weakest))] for share in _WEAKEST_SHARES)
    sources, _ = split_gene(genome.genes)
    # The newest nodes act latest in an episode, so testing their removal replays the fewest steps.
    for hidden in _hidden_sources(sources)[::-1]:
        yield genome.genes[sources == hidden]
    if genome.n_connections > LARGE_GENOME:
        n_blocks = 2
        while genome.n_connections // n_blocks >= MIN_BLOCK:
            yield from np.array_split(genome.genes, n_blocks)
            n_blocks *= 2
    yield from genome.genes[:, None]


def _hidden_sources(sources: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.unique(sources[(sources >= node(1, 0)) & (sources < node(OUTPUT, 0))])


def without_dead_ends(genome: Genome) -> Genome:
    """Without the connections that cannot affect an output. It acts exactly as before."""
    while True:
        sources, targets = split_gene(genome.genes)
        # Every activation maps 0 to 0, so a hidden node without inputs has no effect either.
        is_read = (targets >= node(OUTPUT, 0)) | np.isin(targets, sources)
        has_input = (sources < node(1, 0)) | np.isin(sources, targets)
        if (is_read & has_input).all():
            return genome
        genome = genome.with_weights(genome.weights * (is_read & has_input))


def renumbered(genome: Genome) -> Genome:
    """Without its unconnected hidden nodes and empty layers. The order of every sum is kept."""
    ends = np.stack(split_gene(genome.genes))
    hidden = _hidden_sources(ends.ravel())
    layer_ids, starts, positions, sizes = np.unique_all(split_node(hidden)[0])
    new_names = node(1 + positions, np.arange(len(hidden)) - starts[positions])
    is_hidden = np.isin(ends, hidden)
    ends[is_hidden] = new_names[hidden.searchsorted(ends[is_hidden])]
    kept = zip(layer_ids.tolist(), sizes.tolist(), strict=True)
    layers = [genome.layers[layer_id]._replace(size=size) for layer_id, size in kept]
    return Genome((genome.layers[0], *layers, genome.layers[-1]), gene(*ends), genome.weights)


def trimmed(genome: Genome) -> Genome:
    """Without the unconnected nodes that end its hidden layers. No node is renumbered."""
    layer_ids, indices = split_node(np.concatenate(split_gene(genome.genes)))
    sizes = np.ones(OUTPUT + 1, np.int64)
    np.maximum.at(sizes, layer_ids, indices + 1)
    depth = layer_ids.max(where=layer_ids < OUTPUT, initial=0)
    hidden = [genome.layers[n]._replace(size=int(sizes[n])) for n in range(1, depth + 1)]
    return Genome((genome.layers[0], *hidden, genome.layers[-1]), genome.genes, genome.weights)
