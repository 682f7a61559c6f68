"""Refinement, our addition: tune all the weights of one network together.

It is a separable natural evolution strategy (Schaul, Glasmachers and Schmidhuber, 2011). Each step
averages over many offspring, so it climbs where one lucky episode would mislead selection.
"""

import math
import statistics
from collections.abc import Mapping

import numpy as np
from numpy.random import Generator

from alfagent.genome import INPUT, OUTPUT, Floats, Genes, Genome, align, gene, node
from alfagent.policies.network import Doubles
from alfagent.records import Individual, State
from alfagent.search.alf.breeder import Breeder, rank

SHARE = 0.8  # of a generation's offspring
MIN_PAIRS = 2

FIRST_SPREAD, MAX_SPREAD = 0.5, 2.0
MAX_FILLED = 1000  # up to this many, all cells from the inputs to the outputs are tuned
# It moves to the best newborn after this many generations without a record, or outdone in a row.
STALE, OUTDONE = 45, 4


class SNES:
    def __init__(self, breeder: Breeder) -> None:
        self._breeder = breeder
        self._centre: Individual | None = None
        self._mean: Doubles = np.empty(0)  # the next centre's weights
        self._spread: Doubles = np.empty(0)
        self._record, self._stale, self._outdone = -math.inf, 0, 0
        self._samples: dict[Individual, Doubles] = {}  # this generation's, with their deviations

    @property
    def members(self) -> list[Individual]:
        return [self._centre] if self._centre else []

    def metrics(self) -> dict[str, float]:
        return {"refinement/spread": float(self._spread.mean())} if self._spread.size else {}

    def propose(self, room: int, rng: Generator) -> list[Individual]:
        """The new centre, and pairs of samples on opposite sides of it."""
        n_pairs, self._samples = (int(room * SHARE) - 1) // 2, {}
        if self._centre is None or n_pairs < MIN_PAIRS:
            return []
        genes, _ = _tunable(self._centre.genome)
        self._centre = self._child(self._centre, genes, self._mean)
        for deviation in rng.standard_normal((n_pairs, len(genes))):
            for side in (deviation, -deviation):
                sample = self._child(self._centre, genes, self._mean + self._spread * side)
                self._samples[sample] = side
        return [self._centre, *self._samples]

    def observe(self, born: list[Individual]) -> None:
        if not born:
            return
        best = max(born, key=rank)
        if self._samples:
            self._climb()
            level = statistics.median(each.merit for each in self._samples)
            self._stale = 0 if level > self._record else self._stale + 1
            self._record = max(self._record, level)
            our_best = max(each.merit for each in [*self._samples, *self.members])
            self._outdone = self._outdone + 1 if best.merit > our_best else 0
        if self._centre is None or self._stale >= STALE or self._outdone >= OUTDONE:
            self._centre, self._mean = best, _tunable(best.genome)[1].astype(np.float64)
            self._spread = np.full(len(self._mean), FIRST_SPREAD)
            self._record, self._stale, self._outdone = -math.inf, 0, 0

    def _child(self, parent: Individual, genes: Genes, weights: Doubles) -> Individual:
        genome = Genome(parent.genome.layers, genes, weights.astype(np.float32))
        return self._breeder.adopt(genome.with_weights(genome.weights), [parent], ("refine",))

    def _climb(self) -> None:
        utilities = _utilities(np.array([each.merit for each in self._samples]))[:, None]
        deviations, size = np.array(list(self._samples.values())), max(len(self._mean), 1)
        rate = (3 + math.log(size)) / (5 * math.sqrt(size))
        self._mean = self._mean + self._spread * (utilities * deviations).sum(axis=0)
        growth = np.exp(rate / 2 * (utilities * deviations**2).sum(axis=0))
        self._spread = np.minimum(self._spread * growth, MAX_SPREAD)

    def state(self) -> State:
        return {
            "centre": self._centre and self._centre.id,
            "mean": self._mean,
            "spread": self._spread,
            "course": np.array([self._record, self._stale, self._outdone]),
        }

    def restore(self, state: State, individuals: Mapping[int, Individual]) -> None:
        if state["centre"] is None:
            return
        self._centre = individuals[state["centre"]]
        shape = _tunable(self._centre.genome)[0].shape
        self._mean, self._spread = state["mean"].reshape(shape), state["spread"].reshape(shape)
        record, stale, outdone = state["course"].tolist()
        self._record, self._stale, self._outdone = record, int(stale), int(outdone)


def _tunable(genome: Genome) -> tuple[Genes, Floats]:
    """Its connections, and with a weight of 0 the direct ones that a small network lacks."""
    shape = genome.n_outputs, 1 + genome.n_inputs
    if math.prod(shape) > MAX_FILLED:
        return genome.genes, genome.weights
    outputs, inputs = np.indices(shape).reshape(2, -1)
    direct = gene(node(INPUT, inputs), node(OUTPUT, outputs))
    return align(genome.genes, genome.weights, direct, np.zeros(len(direct), np.float32), 0.0)[:2]


def _utilities(merits: Doubles) -> Doubles:
    """Weights that favour the better half and add up to 0. Equal merits get equal ones."""
    ascending = np.sort(merits)
    below, not_above = (ascending.searchsorted(merits, side) for side in ("left", "right"))
    places = len(merits) - (below + not_above - 1) / 2  # the best is 1
    weights = np.maximum(0, np.log((len(merits) / 2 + 1) / places))
    return np.asarray((weights - weights.mean()) / weights.sum())
