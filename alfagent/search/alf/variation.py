"""New genomes: minimal ones, and the paper's fitness-based mutation and crossover (FBGO)."""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from alfagent.config import ALFConfig
from alfagent.genome import (
    BIAS,
    INPUT,
    MAX_HIDDEN_LAYERS,
    MAX_LAYER_SIZE,
    OUTPUT,
    Activation,
    Genome,
    Layer,
    align,
    gene,
    node,
    without_zeros,
)
from alfagent.search.alf import equations

# Without FBGO, rates are those of an individual half way to the threshold.
CONSTANT_PROGRESS = 0.5
# A new node's bias is drawn smaller than its weights, so that its inputs decide its output.
BIAS_SCALE = 0.05
# Up to this many possible connections, sources are drawn for all nodes at once by sorting random
# keys. That costs time and memory for each possible connection, so larger layers draw node by node.
MAX_SORTED_KEYS = 250_000


@dataclass(frozen=True)
class Variation:
    """The genetic operators, for genomes with these numbers of inputs and outputs."""

    n_inputs: int
    n_outputs: int
    recurrent: bool
    config: ALFConfig

    def minimal(self, rng: Generator) -> Genome:
        """An input and an output layer, with one layer connection of random weights."""
        genome = Genome.unconnected([Layer(1 + self.n_inputs), Layer(self.n_outputs)])
        outputs = range(self.n_outputs)
        return _connect(genome, INPUT, OUTPUT, outputs, self.config.initial_fan_in, 1.0, rng)

    def cross(self, fitter: Genome, weaker: Genome, fitter_share: float, rng: Generator) -> Genome:
        """Uniform crossover: each weight is the fitter parent's with probability `fitter_share`.

        A connection that one parent lacks counts as a zero weight there, so disjoint genes follow
        the same rule.
        """
        genes, first, second = align(
            fitter.genes, fitter.weights, weaker.genes, weaker.weights, 0.0
        )
        from_fitter = rng.random(len(genes)) < (fitter_share if self.config.fbgo else 0.5)
        hidden = [
            Layer(max(ours.size, theirs.size), (ours if ours.size else theirs).activation)
            for ours, theirs in itertools.zip_longest(
                fitter.layers[1:-1], weaker.layers[1:-1], fillvalue=Layer(0)
            )
        ]
        layers = (fitter.layers[0], *hidden, fitter.layers[-1])
        return Genome(layers, *without_zeros(genes, np.where(from_fitter, first, second)))

    def mutate(
        self, genome: Genome, progress: float, rng: Generator
    ) -> tuple[Genome, tuple[str, ...]]:
        """The mutant, and the kinds of mutation applied. `progress` is the paper's F / f_t."""
        config = self.config
        progress = progress if config.fbgo else CONSTANT_PROGRESS
        deviation = equations.weight_deviation(progress)
        growth_share = config.node_mutation_share + config.layer_mutation_share
        kinds = set()
        for draw in rng.random(equations.mutation_rate(progress, config)).tolist():
            if draw >= growth_share:
                genome = self._mutate_weights(genome, deviation, rng)
                kinds.add("weight")
                continue
            density = self._density(genome) if config.fbgo else CONSTANT_PROGRESS
            if rng.random() < equations.growth_probability(density, progress, config):
                count = equations.added_nodes(progress, config)
                if draw < config.node_mutation_share:
                    genome = self._add_nodes(genome, count, deviation, rng)
                    kinds.add("node")
                else:
                    genome = self._mutate_layers(genome, count, deviation, rng)
                    kinds.add("layer")
        return genome, tuple(sorted(kinds))

    def _mutate_weights(self, genome: Genome, deviation: float, rng: Generator) -> Genome:
        """Create, delete or change connections."""
        config, draw = self.config, rng.random()
        if draw < config.create_share or not genome.n_connections:
            links = genome.links() or [(INPUT, OUTPUT)]
            source, target = links[pick(rng, len(links))]
            cell = gene(_any_node(genome, source, rng), _any_node(genome, target, rng))
            if cell not in genome.genes:
                return genome.with_cells([cell], [rng.normal(0, deviation)])
        elif draw < config.create_share + config.delete_share:
            weights = genome.weights.copy()
            weights[pick(rng, len(weights))] = 0
            return genome.with_weights(weights)
        weights = genome.weights.copy()
        count = min(config.changed_weights, len(weights))
        changed = (rng.random(count) * len(weights)).astype(np.intp)
        weights[changed] += rng.normal(0, deviation, count)
        return genome.with_weights(weights)

    def _add_nodes(
        self, genome: Genome, count: int, deviation: float, rng: Generator, layer: int | None = None
    ) -> Genome:
        """Add nodes to a hidden layer, each with inputs from one layer and one output."""
        if layer is None:
            layer = 1 + pick(rng, max(1, len(genome.layers) - 2))
        first = 0 if layer == len(genome.layers) - 1 else genome.layer(layer).size
        if first + count > MAX_LAYER_SIZE or layer > MAX_HIDDEN_LAYERS:
            return genome
        links = genome.links()
        sources = [source for source, target in links if target == layer] or [INPUT]
        targets = [target for source, target in links if source == layer] or [OUTPUT]
        source, target = sources[pick(rng, len(sources))], targets[pick(rng, len(targets))]
        added = range(first, first + count)
        genome = genome.with_nodes(layer, count, Activation.SIGMOID)
        genome = _connect(genome, source, layer, added, self.config.node_fan_in, deviation, rng)
        outgoing = [gene(node(layer, index), _any_node(genome, target, rng)) for index in added]
        return genome.with_cells(outgoing, rng.normal(0, deviation, count))

    def _mutate_layers(
        self, genome: Genome, count: int, deviation: float, rng: Generator
    ) -> Genome:
        """Give a random layer one more layer connection or, if it has all, append a layer."""
        source = genome.layer_ids[pick(rng, len(genome.layers))]
        links = genome.links()
        free = [link for link in self._possible_links(genome) if link[0] == source]
        free = [link for link in free if link not in links]
        if not free:
            return self._add_nodes(genome, count, deviation, rng, layer=len(genome.layers) - 1)
        _, target = free[pick(rng, len(free))]
        size = genome.layer(target).size
        fed = rng.permutation(size)[:count].tolist()
        return _connect(genome, source, target, fed, self.config.node_fan_in, deviation, rng)

    def _possible_links(self, genome: Genome) -> list[tuple[int, int]]:
        links = itertools.product(genome.layer_ids, genome.layer_ids[1:])
        return [(source, target) for source, target in links if self.recurrent or source < target]

    def _density(self, genome: Genome) -> float:
        """The paper's E / E_full: the share of the possible connections that exist."""
        links = self._possible_links(genome)
        cells = sum(
            genome.layer(source).size * genome.layer(target).size for source, target in links
        )
        return genome.n_connections / cells


def pick(rng: Generator, count: int) -> int:
    """A random index below `count`. For one number this is much faster than `rng.integers`."""
    return int(rng.random() * count)


def _any_node(genome: Genome, layer: int, rng: Generator) -> int:
    return int(node(layer, pick(rng, genome.layer(layer).size)))


def _connect(
    genome: Genome,
    source: int,
    target: int,
    indices: range | list[int],
    fan_in: int,
    deviation: float,
    rng: Generator,
) -> Genome:
    """Connect the nodes `indices` of layer `target` to `fan_in` random nodes of `source` each."""
    columns = _draw_sources(len(indices), genome.layer(source).size, fan_in, source == INPUT, rng)
    genes = gene(node(source, columns), node(target, np.array(indices)[:, None])).ravel()
    scales = np.where((columns.ravel() == BIAS) & (source == INPUT), BIAS_SCALE, 1)
    return genome.with_cells(genes, rng.normal(0, deviation * scales))


def _draw_sources(
    n_targets: int, n_sources: int, fan_in: int, with_bias: bool, rng: Generator
) -> NDArray[np.int64]:
    """A row of up to `fan_in` distinct source indices for each target, after the bias if asked."""
    if n_targets * n_sources <= MAX_SORTED_KEYS:
        keys = rng.random((n_targets, n_sources))
        if with_bias:
            keys[:, BIAS] = -1  # sorts first
        return keys.argsort(axis=1)[:, : fan_in + with_bias]
    n_choices = n_sources - with_bias
    count = min(fan_in, n_choices)
    rows = np.array([rng.choice(n_choices, count, replace=False) for _ in range(n_targets)])
    return np.insert(rows + 1, 0, BIAS, axis=1) if with_bias else rows
