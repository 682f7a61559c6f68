"""Small changes to a network: detectors added just before a failure, or one taken away."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from alfagent.genome import INPUT, Activation, Floats, Genome, node, split_gene, split_node
from alfagent.policies.network import Doubles, Network, build_network
from alfagent.records import Trajectory
from alfagent.search.alf.variation import pick
from alfagent.search.frontier.detector import design_detector, with_detector
from alfagent.search.frontier.steering import Steering, misses, steer
from alfagent.search.repair.bank import Bank

# In steps: how far before a failure its cause lies on average, and how far past it a mend must get.
LOOKBACKS, CLEARANCE = (8, 8, 8, 40), 20
# A detector is silent on between this many random steps. The fewer, the more it covers.
FEWEST_SILENT, MOST_SILENT = 8, 2000
LONGEST_GAP = 32  # steps between the moves of one mend


@dataclass(frozen=True, eq=False)
class Patch:
    reach: float  # the progress after it acts by which it is judged
    incoming: Floats  # a row for each detector added, or for the one removed
    outgoing: Floats  # a row for each one added
    removed: int | None = None  # a node

    @property
    def growth(self) -> int:
        return len(self.outgoing) - (self.removed is not None)

    def applied_to(self, genome: Genome) -> Genome:
        """Patches of one genome can be applied one after another, since no node is renumbered."""
        if self.removed is not None:
            sources, _ = split_gene(genome.genes)
            return genome.with_weights(genome.weights * (sources != self.removed))
        for incoming, outgoing in zip(self.incoming, self.outgoing, strict=True):
            genome = with_detector(genome, incoming, outgoing) or genome
        return genome


class Aim(NamedTuple):
    """What a detector is designed from."""

    observation: Floats
    target: Doubles
    silent: Floats  # observations
    offset: int  # steps after the snapshot that comes before the mend's source


class Mend(NamedTuple):
    """A patch in the making."""

    patch: Patch
    network: Network  # with the patch applied
    source: int  # the step of the bank for which it is designed
    aim: Aim  # of its newest detector


class Designer:
    """Designs patches for a genome from a bank of its episodes."""

    def __init__(self, genome: Genome, heads: Doubles, steering: Steering, bank: Bank) -> None:
        self._genome, self._network = genome, build_network(genome, heads)
        self._steering, self._bank, self._clearance = steering, bank, CLEARANCE * bank.pace
        is_safe = bank.progress_left(np.arange(len(bank))) > self._clearance
        self._safe_steps = np.flatnonzero(is_safe) if is_safe.any() else np.arange(len(bank))

    def fresh(self, rng: Generator) -> Mend | None:
        """Another action at some step before a random failure."""
        bank = self._bank
        episode = bank.failures[pick(rng, len(bank.failures))]
        start, trajectory = int(bank.starts[episode]), bank.trajectories[episode]
        lookback = int(rng.exponential(LOOKBACKS[pick(rng, len(LOOKBACKS))]))
        source = start + min(
            max(trajectory.last_advance(bank.pace) + 2 - lookback, 0), len(trajectory) - 1
        )
        reach = self._clearance + float(bank.progress_left(np.array(source)))
        target = self._steering.draw_target(bank.actions[source], rng)
        aim = Aim(bank.inputs[source], target, self._silent(target, rng), bank.offset(source))
        return self._add(Mend(self._empty(reach), self._network, source, aim), rng)

    def extended(self, mend: Mend, trajectory: Trajectory, rng: Generator) -> Mend | None:
        """One more detector for a mend that failed as in `trace`, to hold its move or add one."""
        target, later = mend.aim.target, range(mend.aim.offset + 1, len(trajectory))
        if not later:
            return None
        lapses = [step for step in later[:LONGEST_GAP] if misses(trajectory.actions[step], target)]
        if lapses and rng.random() < 1 / 2:
            step = lapses[0]
        else:
            step = later[: int(LONGEST_GAP ** rng.random())][-1]
            target = self._steering.draw_target(trajectory.actions[step], rng)
        aim = Aim(trajectory.inputs[step], target, self._silent(target, rng), step)
        return self._add(mend._replace(aim=aim), rng)

    def narrowed(self, mend: Mend, unwanted: Floats, rng: Generator) -> Mend | None:
        """A mend of one detector again, but silent on these observations too."""
        aim = mend.aim._replace(silent=np.concatenate([mend.aim.silent, unwanted]))
        return self._add(Mend(self._empty(mend.patch.reach), self._network, mend.source, aim), rng)

    def removals(self, share: float, rng: Generator) -> list[Patch]:
        """Each takes away one detector, for about this share of them."""
        genome, patches = self._genome, []
        sources, targets = split_gene(genome.genes)
        for layer_id, (size, activation) in enumerate(genome.layers[1:-1], start=1):
            for detector in node(layer_id, np.flatnonzero(rng.random(size) < share)).tolist():
                layers, columns = split_node(sources[targets == detector])
                if activation == Activation.STEP and (layers == INPUT).all():
                    incoming = np.zeros((1, 1 + genome.n_inputs), np.float32)
                    incoming[0, columns] = genome.weights[targets == detector]
                    patches.append(Patch(self._clearance, incoming, incoming[:0], detector))
        return patches

    def _empty(self, reach: float) -> Patch:
        widths = 1 + self._genome.n_inputs, self._genome.n_outputs
        incoming, outgoing = (np.empty((0, width), np.float32) for width in widths)
        return Patch(reach, incoming, outgoing)

    def _silent(self, target: Doubles, rng: Generator) -> Floats:
        """Observations on which all went well, and `target` would have been a change."""
        count = int(FEWEST_SILENT * (MOST_SILENT / FEWEST_SILENT) ** rng.random())
        steps = self._safe_steps[rng.integers(len(self._safe_steps), size=count)]
        changed = (np.abs(self._bank.actions[steps] - target) > 0).any(axis=1)
        return self._bank.inputs[steps[changed] if changed.any() else steps]

    def _add(self, mend: Mend, rng: Generator) -> Mend | None:
        """With one more detector, for its aim."""
        patch, network, source, aim = mend
        if (incoming := design_detector(aim.silent, aim.observation, rng)) is None:
            return None
        outgoing = steer(network, aim.observation[None], 0, aim.target, 0.25 + rng.random())
        rows = np.vstack([patch.incoming, incoming]), np.vstack([patch.outgoing, outgoing])
        patch = Patch(patch.reach, *rows)
        network = build_network(patch.applied_to(self._genome), network.heads)
        return Mend(patch, network, source, aim)
