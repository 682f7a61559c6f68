"""Frontier search, our addition: add a node where an agent gets stuck; change nothing before."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from alfagent.policies.network import Doubles, Network, build_network
from alfagent.records import Individual, State, Trajectory
from alfagent.search.alf.breeder import Breeder
from alfagent.search.alf.variation import pick
from alfagent.search.frontier.archive import CellArchive
from alfagent.search.frontier.detector import design_detector, with_detector
from alfagent.search.frontier.steering import Steering, misses, steer

MIN_SHARE, MAX_SHARE = 0.1, 0.9  # of a generation's offspring
REACH = 20  # steps after a place, or before the end of a run, at which to branch
END_SHARE = 0.3  # of fresh tries branch near the end of the holder's run
# Some moves take several nodes. A try that led nowhere may get one more node a generation, either
# to hold its action for the steps that were drawn for it, or to take another a few steps on.
HOLD_SHARE, LONGEST_HOLD = 0.5, 16
FOLLOW_UP_SHARE, FOLLOW_UP_REACH = 0.25, 6
ATTEMPTS = 8  # to find a step that does not look like an earlier one
# The rates at which offspring find new places are averaged over about ten generations.
MEMORY, NEGLIGIBLE_RATE = 0.9, 0.05


class Move(NamedTuple):
    target: Doubles
    until: int  # the step at which it ends


class Branch(NamedTuple):
    child: Individual
    step: int
    move: Move


class Frontier:
    def __init__(self, breeder: Breeder, heads: Doubles, useful_actions: Doubles | None) -> None:
        self._breeder, self._heads = breeder, heads
        self._steering, self._archive = Steering(heads, useful_actions), CellArchive()
        self._branches: list[Branch] = []  # this generation's; between two, those that led nowhere
        self._networks: dict[int, Network] = {}
        self._our_rate = self._other_rate = 0.0

    @property
    def members(self) -> list[Individual]:
        return [*self._archive.holders.values(), *(branch.child for branch in self._branches)]

    @property
    def share(self) -> float:
        """The most that is allowed, unless ALF's own offspring are finding more."""
        edge = (self._our_rate + NEGLIGIBLE_RATE) / (self._other_rate + NEGLIGIBLE_RATE)
        return max(MIN_SHARE, MAX_SHARE * min(edge, 1))

    def metrics(self) -> dict[str, float]:
        return {"frontier/share": self.share, "frontier/places": len(self._archive)}

    def propose(self, room: int, rng: Generator) -> list[Individual]:
        count, last_branches = int(room * self.share) if self._archive else 0, self._branches
        self._branches, self._networks = [], {}
        if not count:
            return []
        leads = []
        for lead in last_branches:
            is_held = len(self._branches) < count and self._hold(lead, rng)
            if not is_held:
                leads.append(lead)
        count -= len(self._branches)
        n_follow_ups = min(len(leads), rng.binomial(count, FOLLOW_UP_SHARE))
        for _ in range(n_follow_ups):
            child, step, _ = leads.pop(pick(rng, len(leads)))
            self._branch(child, step + 1, step + 1 + FOLLOW_UP_REACH, rng)
        pace = self._archive.pace
        for holder, step in self._archive.draw(count - n_follow_ups, rng):
            if rng.random() < END_SHARE:
                end = _trace(holder).last_advance(pace) + 3
                self._branch(holder, end - REACH, end, rng)
            else:
                self._branch(holder, step, step + int((1 + REACH) ** rng.random()), rng)
        return [branch.child for branch in self._branches]

    def observe(self, born: list[Individual]) -> None:
        played = [individual for individual in born if individual.trajectory is not None]
        branch_steps = {branch.child: branch.step for branch in self._branches}
        found = self._archive.add({each: branch_steps.get(each, -1) + 1 for each in played})
        branches = [branch for branch in self._branches if branch.child in found]
        ours = [found.pop(branch.child) for branch in branches]
        self._branches = [branch for branch, new in zip(branches, ours, strict=True) if not new]
        if ours and found:
            self._our_rate += (1 - MEMORY) * (sum(ours) / len(ours) - self._our_rate)
            self._other_rate += (1 - MEMORY) * (sum(found.values()) / len(found) - self._other_rate)

    def _hold(self, lead: Branch, rng: Generator) -> bool:
        """Branch at the next step of its move on which the lead acts otherwise, if any."""
        actions = _trace(lead.child).actions
        return any(
            misses(actions[step], lead.move.target) and self._try(lead.child, step, rng, lead.move)
            for step in range(lead.step + 1, min(lead.move.until, len(actions)))
        )

    def _branch(self, parent: Individual, start: int, stop: int, rng: Generator) -> None:
        """Branch at some step in this range or, if they all look like earlier ones, before it."""
        stop = max(1, min(stop, len(_trace(parent))))
        for attempt in range(ATTEMPTS):
            first = min(max(0, start - 4 * max(0, attempt - 3)), stop - 1)
            if self._try(parent, first + pick(rng, stop - first), rng):
                return

    def _try(self, parent: Individual, step: int, rng: Generator, move: Move | None = None) -> bool:
        trajectory = _trace(parent)
        incoming = design_detector(trajectory.inputs[:step], trajectory.inputs[step], rng)
        if incoming is None:
            return False
        if parent.id not in self._networks:
            self._networks[parent.id] = build_network(parent.genome, self._heads)
        if move is None:
            duration = int(LONGEST_HOLD ** rng.random()) if rng.random() < HOLD_SHARE else 1
            move = Move(self._steering.draw_target(trajectory.actions[step], rng), step + duration)
        network, margin = self._networks[parent.id], 0.25 + rng.random()
        outgoing = steer(network, trajectory.inputs, step, move.target, margin)
        if genome := with_detector(parent.genome, incoming, outgoing):
            child = self._breeder.adopt(genome, [parent], ("frontier",), branch_step=step)
            self._branches.append(Branch(child, step, move))
        return True

    def state(self) -> State:
        leads = [(lead.child.id, lead.step, lead.move.until) for lead in self._branches]
        return {
            "archive": self._archive.state(),
            "rates": [self._our_rate, self._other_rate],
            "leads": np.array(leads, np.int64).reshape(-1, 3),
            "targets": np.array([lead.move.target for lead in self._branches]),
        }

    def restore(self, state: State, individuals: Mapping[int, Individual]) -> None:
        self._archive.restore(state["archive"], individuals)
        self._our_rate, self._other_rate = map(float, state["rates"])
        targets = state["targets"].astype(np.float64).reshape(-1, len(self._heads))
        self._branches = [
            Branch(individuals[child], step, Move(target, until))
            for (child, step, until), target in zip(state["leads"].tolist(), targets, strict=True)
        ]


def _trace(individual: Individual) -> Trajectory:
    assert individual.trajectory is not None
    return individual.trajectory
