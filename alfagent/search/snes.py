"""The "snes" emitter, our addition: it tunes all the weights of one network together.

It is the separable natural evolution strategy of Schaul, Glasmachers and Schmidhuber (2011), with
mirrored samples. Each update averages over many offspring, which makes it robust to noise.
"""

import math
import statistics

import numpy as np
from numpy.random import Generator

from alfagent.genome import INPUT, OUTPUT, Floats, Genes, Genome, align, gene, node
from alfagent.policies.network import Doubles
from alfagent.records import Individual, Offspring, State
from alfagent.search.base import Emitter, Pair, Problem
from alfagent.search.ranks import midranks

INITIAL_SIGMA, MAX_SIGMA = 0.5, 2.0
MAX_FILLED = 1000  # up to this many, all direct connections from inputs to outputs are tuned
# It restarts at the best new member after this many generations without a better median score,
# or once other emitters have beaten it this many times in a row. That brings in new topologies.
MAX_STALE, MAX_BEATEN = 45, 4


class SNES(Emitter):
    name = "snes"
    weight = 4.0
    min_batch = 5  # the mean and two mirrored pairs

    def setup(self, problem: Problem) -> None:
        self._parent: Individual | None = None  # it gives the topology
        self._mean: Doubles = np.empty(0)  # (weights,)
        self._sigma: Doubles = np.empty(0)  # (weights,)
        self._noise: Doubles = np.empty((0, 0))  # (samples, weights), of the current generation
        self._best_median, self._stale, self._beaten = -math.inf, 0, 0

    def ask(self, parents: list[Pair], rng: Generator) -> list[Offspring]:
        """The mean, and then mirrored pairs of samples around it."""
        if self._parent is None or len(parents) < self.min_batch:
            return []
        layers, (genes, _) = self._parent.genome.layers, _tunable(self._parent.genome)

        def child(parent: Individual | Offspring, weights: Doubles) -> Offspring:
            genome = Genome(layers, genes, weights.astype(np.float32))
            return Offspring(genome.with_weights(genome.weights), [parent], ("refine",))

        half = rng.standard_normal(((len(parents) - 1) // 2, len(genes)))
        self._noise = np.stack([half, -half], axis=1).reshape(2 * len(half), len(genes))
        mean = child(self._parent, self._mean)
        return [mean, *(child(mean, self._mean + self._sigma * row) for row in self._noise)]

    def tell(self, offspring: list[Individual], others: list[Individual]) -> None:
        # Its samples would be too few and too far apart to improve a dense network.
        members = offspring + [each for each in others if not each.genome.is_dense]
        if not (best := max(members or others, key=lambda each: each.rank, default=None)):
            return
        if offspring:
            self._parent, scores = offspring[0], [each.score for each in offspring[1:]]
            self._update(np.array(scores))
            median = statistics.median(scores)
            self._stale = 0 if median > self._best_median else self._stale + 1
            self._best_median = max(self._best_median, median)
            is_beaten = best.score > max(each.score for each in offspring)
            self._beaten = self._beaten + 1 if is_beaten else 0
        if self._parent is None or self._stale >= MAX_STALE or self._beaten >= MAX_BEATEN:
            self._restart(best)

    def _restart(self, parent: Individual) -> None:
        self._parent, self._mean = parent, _tunable(parent.genome)[1].astype(np.float64)
        self._sigma = np.full(len(self._mean), INITIAL_SIGMA)
        self._best_median, self._stale, self._beaten = -math.inf, 0, 0

    def _update(self, scores: Doubles) -> None:
        """One step along the natural gradient, for the mean and for sigma."""
        utilities, size = _utilities(scores)[:, None], max(len(self._mean), 1)
        rate = (3 + math.log(size)) / (5 * math.sqrt(size))
        self._mean = self._mean + self._sigma * (utilities * self._noise).sum(axis=0)
        growth = np.exp(rate / 2 * (utilities * self._noise**2).sum(axis=0))
        self._sigma = np.minimum(self._sigma * growth, MAX_SIGMA)

    def forget_scores(self) -> None:
        self._best_median, self._stale = -math.inf, 0

    def metrics(self) -> dict[str, float]:
        return {"snes/sigma": float(self._sigma.mean())} if self._sigma.size else {}

    def state(self) -> State:
        return {
            "parent": self._parent,
            "mean": self._mean,
            "sigma": self._sigma,
            "counters": [self._best_median, self._stale, self._beaten],
        }

    def restore(self, state: State) -> None:
        if (parent := state["parent"]) is not None:
            self._parent, shape = parent, _tunable(parent.genome)[0].shape
            self._mean, self._sigma = state["mean"].reshape(shape), state["sigma"].reshape(shape)
            best_median, stale, beaten = state["counters"]
            self._best_median, self._stale, self._beaten = best_median, int(stale), int(beaten)


def _tunable(genome: Genome) -> tuple[Genes, Floats]:
    """Its connections, and with a weight of 0 the direct ones that a small network lacks."""
    shape = genome.n_outputs, 1 + genome.n_inputs
    if math.prod(shape) > MAX_FILLED:
        return genome.genes, genome.weights
    outputs, inputs = np.indices(shape).reshape(2, -1)
    direct = gene(node(INPUT, inputs), node(OUTPUT, outputs))
    return align(genome.genes, genome.weights, direct, np.zeros(len(direct), np.float32), 0.0)[:2]


def _utilities(scores: Doubles) -> Doubles:
    """Rank-based weights that favour the better half and add up to 0. Ties get equal ones."""
    places = len(scores) + 0.5 - midranks(np.sort(scores), scores)  # the best is 1
    weights = np.maximum(0, np.log((len(scores) / 2 + 1) / places))
    return np.asarray((weights - weights.mean()) / weights.sum())
