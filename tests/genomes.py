"""Seeded genomes with hidden layers, skips and, if asked, feedback."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from alfagent import ALFConfig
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


def observations(rng, count=20, width=5):
    return rng.uniform(-1, 1, (count, width)).astype(np.float32)
