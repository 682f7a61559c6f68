"""Small changes to a network: detectors added just before a failure, or one taken away."""

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from alfagent.evolution.detector import design_detector, with_detector
from alfagent.evolution.steering import Steering, misses, steer
from alfagent.evolution.variation import pick
from alfagent.genome import INPUT, Activation, Floats, Genome, node, split_gene, split_node
from alfagent.policies.network import Doubles, Network, build_network
from alfagent.records import Trace
from alfagent.repair.bank import Bank, Steps

# In steps: how far before a failure its cause lies on average, and how far past it a mend must get.
LOOKBACKS, CLEARANCE = (8, 8, 8, 40), 20
# A detector is silent on between this many random steps. The fewer, the more it covers.
FEWEST_SILENT, MOST_SILENT = 8, 2000
HOLD_SHARE, LONGEST_GAP = 0.5, 32  # a further detector holds the move, or starts another


class Aim(NamedTuple):
    """What the newest detector of a patch was designed from."""

    observation: Floats
    target: Doubles
    silent: Steps
    offset: int  # steps after the snapshot that comes before the patch's source


@dataclass(frozen=True, eq=False)
class Patch:
    genome: Genome  # with the patch applied
    network: Network
    reach: float  # the progress after it acts by which it is judged
    incoming: tuple[Floats, ...] = ()  # of each detector added or removed
    outgoing: tuple[Floats, ...] = ()  # of each one added
    removed: int | None = None  # a node

    @property
    def growth(self) -> int:
        return len(self.outgoing) - (self.removed is not None)

    def applied_to(self, genome: Genome) -> Genome:
        """Patches of one genome can be applied one after another, since no node is renumbered."""
        if self.removed is not None:
            return _silenced(genome, self.removed)
        for incoming, outgoing in zip(self.incoming, self.outgoing, strict=True):
            genome = with_detector(genome, incoming, outgoing) or genome
        return genome


class Mend(NamedTuple):
    patch: Patch
    source: int  # the step of the bank for which it was designed
    aim: Aim


class Designer:
    """Designs patches for a genome from a bank of its episodes."""

    def __init__(self, genome: Genome, heads: Doubles, steering: Steering, bank: Bank) -> None:
        self._heads, self._steering, self._bank = heads, steering, bank
        self._unpatched = Patch(genome, build_network(genome, heads), CLEARANCE * bank.pace)
        is_safe = bank.progress_left(np.arange(len(bank))) > self._unpatched.reach
        self._safe_steps = np.flatnonzero(is_safe) if is_safe.any() else np.arange(len(bank))

    def fresh(self, rng: Generator) -> Mend | None:
        """Another action at some step before a random failure."""
        bank = self._bank
        episode = bank.failures[pick(rng, len(bank.failures))]
        start, trace = int(bank.starts[episode]), bank.traces[episode]
        lookback = int(rng.exponential(LOOKBACKS[pick(rng, len(LOOKBACKS))]))
        source = start + min(max(trace.last_advance(bank.pace) + 2 - lookback, 0), len(trace) - 1)
        reach = self._unpatched.reach + float(bank.progress_left(np.array(source)))
        target = self._steering.draw_target(bank.actions[source], rng)
        aim = Aim(bank.inputs[source], target, self._silent(target, rng), bank.offset(source))
        return self._add(dataclasses.replace(self._unpatched, reach=reach), source, aim, rng)

    def extended(self, mend: Mend, trace: Trace, rng: Generator) -> Mend | None:
        """One more detector for a mend that failed all the same, in the way that `trace` shows."""
        target, later = mend.aim.target, range(mend.aim.offset + 1, len(trace))
        if rng.random() < HOLD_SHARE:
            step = next((step for step in later if misses(trace.actions[step], target)), None)
        else:
            step = later[: int(LONGEST_GAP ** rng.random())][-1] if later else None
            target = self._steering.draw_target(trace.actions[step or 0], rng)
        if step is None:
            return None
        aim = Aim(trace.inputs[step], target, self._silent(target, rng), step)
        return self._add(mend.patch, mend.source, aim, rng)

    def narrowed(self, mend: Mend, harmed: Steps, rng: Generator) -> Mend | None:
        """A mend of one detector again, but silent at the steps where it did harm."""
        aim = mend.aim._replace(silent=np.concatenate([mend.aim.silent, harmed]))
        unpatched = dataclasses.replace(self._unpatched, reach=mend.patch.reach)
        return self._add(unpatched, mend.source, aim, rng)

    def removals(self, share: float, rng: Generator) -> list[Patch]:
        """Each takes away one detector, for about this share of them."""
        genome, patches = self._unpatched.genome, []
        if self._unpatched.network.recurrent:  # a bank cannot tell where memory would differ
            return []
        sources, targets = split_gene(genome.genes)
        for layer_id, (size, activation) in enumerate(genome.layers[1:-1], start=1):
            for index in np.flatnonzero(rng.random(size) < share).tolist():
                layers, columns = split_node(sources[feeds := targets == node(layer_id, index)])
                if activation == Activation.STEP and (layers == INPUT).all():
                    incoming = np.zeros(1 + genome.n_inputs, np.float32)
                    incoming[columns] = genome.weights[feeds]
                    smaller = _silenced(genome, removed := node(layer_id, index))
                    network, reach = build_network(smaller, self._heads), self._unpatched.reach
                    patches.append(Patch(smaller, network, reach, (incoming,), removed=removed))
        return patches

    def _silent(self, target: Doubles, rng: Generator) -> Steps:
        """Steps at which all went well, and `target` would have been a change."""
        count = int(FEWEST_SILENT * (MOST_SILENT / FEWEST_SILENT) ** rng.random())
        steps = self._safe_steps[rng.integers(len(self._safe_steps), size=count)]
        changed = (np.abs(self._bank.actions[steps] - target) > 0).any(axis=1)
        return steps[changed] if changed.any() else steps

    def _add(self, patch: Patch, source: int, aim: Aim, rng: Generator) -> Mend | None:
        incoming = design_detector(self._bank.inputs[aim.silent], aim.observation, rng)
        if incoming is None:
            return None
        outgoing = steer(patch.network, aim.observation[None], 0, aim.target, 0.25 + rng.random())
        if (genome := with_detector(patch.genome, incoming, outgoing)) is None:
            return None
        detectors = (*patch.incoming, incoming), (*patch.outgoing, outgoing)
        network = build_network(genome, self._heads)
        return Mend(Patch(genome, network, patch.reach, *detectors), source, aim)


def _silenced(genome: Genome, hidden_node: int) -> Genome:
    return genome.with_weights(genome.weights * (split_gene(genome.genes)[0] != hidden_node))
