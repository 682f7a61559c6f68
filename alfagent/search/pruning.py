"""Pruning, our addition: a winner loses every node and connection that it does not need."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from alfagent.genome import OUTPUT, Genome, gene, node, split_gene, split_node


def prune(genome: Genome, still_wins: Callable[[Genome], bool]) -> Genome:
    """Remove nodes, then connections, until no single removal leaves a winner.

    The last genome for which `still_wins` was true acts just like the result.
    """
    genome = without_dead_ends(genome)
    needed: set[bytes] = set()  # removals that failed since the last one that did not
    progressing = True
    while progressing:
        progressing = False
        for removal in _removals(genome):
            removed = (
                np.isin(genome.genes, removal) if len(removal) > 1 else genome.genes == removal
            )
            if removed.any() and removal.tobytes() not in needed:
                smaller = genome.with_weights(genome.weights * ~removed)
                if still_wins(smaller):
                    genome, progressing = without_dead_ends(smaller), True
                    needed.clear()
                else:
                    needed.add(removal.tobytes())
    return renumbered(genome)


def _removals(genome: Genome) -> Iterator[NDArray[np.int64]]:
    sources, _ = split_gene(genome.genes)
    for hidden in _hidden_sources(sources)[
        ::-1
    ]:  # the newest first: they act latest, so cost least
        yield genome.genes[sources == hidden]
    yield from genome.genes[:, None]


def _hidden_sources(sources: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.unique(sources[(sources >= node(1, 0)) & (sources < node(OUTPUT, 0))])


def without_dead_ends(genome: Genome) -> Genome:
    """Without the connections that cannot affect an output. It acts exactly as before."""
    while True:
        sources, targets = split_gene(genome.genes)
        # Every activation maps 0 to 0, so a hidden node with no input is as idle as one unheard.
        heard = (targets >= node(OUTPUT, 0)) | np.isin(targets, sources)
        fed = (sources < node(1, 0)) | np.isin(sources, targets)
        if (heard & fed).all():
            return genome
        genome = genome.with_weights(genome.weights * (heard & fed))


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
    """Without the unconnected nodes that end its hidden layers. No node changes its number."""
    layer_ids, indices = split_node(np.concatenate(split_gene(genome.genes)))
    sizes = np.ones(OUTPUT + 1, np.int64)
    np.maximum.at(sizes, layer_ids, indices + 1)
    depth = layer_ids.max(where=layer_ids < OUTPUT, initial=0)
    hidden = [genome.layers[n]._replace(size=int(sizes[n])) for n in range(1, depth + 1)]
    return Genome((genome.layers[0], *hidden, genome.layers[-1]), genome.genes, genome.weights)
