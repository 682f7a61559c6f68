"""Seeded genomes with hidden layers, skips and, if asked, feedback."""

from itertools import pairwise

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from alfagent import ALFConfig
from alfagent.genome import OUTPUT, Activation, Genome, Layer
from alfagent.search.alf.variation import Variation

seeds = st.integers(0, 2**32)
quickly = settings(max_examples=40, deadline=None, derandomize=True, database=None)

GROWING = ALFConfig(node_mutation_share=0.3, layer_mutation_share=0.3)


def variation(recurrent=False, n_inputs=5, n_outputs=3, config=GROWING):
    return Variation(n_inputs, n_outputs, recurrent, config)


def grown(operators, rng, mutations=8):
    genome = operators.minimal(rng)
    for _ in range(mutations):
        genome, _ = operators.mutate(genome, rng.random(), rng)
    return genome


def dense(sizes, rng, activation=Activation.RELU, absent=0.0):
    """A chain of dense layers with biases, whose other weights have 8 significant bits.

    `sizes` starts with the number of inputs, of which the share `absent` is not connected.
    """
    layers = [Layer(1 + sizes[0]), *(Layer(size, activation) for size in sizes[1:])]
    ids, matrices = [*range(len(sizes) - 1), OUTPUT], {}
    for (source, target), (width, size) in zip(pairwise(ids), pairwise(sizes), strict=True):
        weights = rng.standard_normal((size, width), np.float32) / np.float32(width**0.5)
        weights = (weights.view(np.uint32) & 0xFFFF0000).view(np.float32)
        matrices[0, target] = np.zeros((size, 1 + sizes[0]), np.float32)
        matrices[0, target][:, 0] = rng.normal(0, 0.1, size)
        if source:
            matrices[source, target] = weights
        else:
            matrices[0, target][:, 1:] = weights * (rng.random(width) >= absent)
    return Genome.from_matrices(layers, matrices)


def give(model, genome):
    """Make the genome the model's champion."""
    arrays = {"layers": genome.layers, "genes": genome.genes, "weights": genome.weights}
    model.set_parameters({"policy": model.get_parameters()["policy"] | arrays})


def observations(rng, count=20, width=5):
    return rng.uniform(-1, 1, (count, width)).astype(np.float32)
