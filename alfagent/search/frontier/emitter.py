"""The "frontier" emitter, our addition: it adds a node where an agent gets stuck.

It pairs the cell archive of Go-Explore (Ecoffet et al., 2021) with a constructive mutation. The new
node is silent on every earlier step, so the offspring reaches the chosen place as its parent did.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from alfagent.policies.network import Doubles, Network, build_network
from alfagent.records import Individual, Offspring, State, Trajectory
from alfagent.search.alf.variation import pick
from alfagent.search.base import Emitter, Pair, Problem
from alfagent.search.frontier.archive import CellArchive
from alfagent.search.frontier.detector import design_detector, with_detector
from alfagent.search.frontier.steering import Steering, misses, steer

REACH = 20  # steps after a place, or before the end of an episode, at which to branch
END_SHARE = 0.3  # of new branches start near the end of the elite's episode
# Some moves take several nodes. A branch that found no new place may get one more node in the next
# generation, either to hold its action for longer or to take another action a few steps on.
HOLD_SHARE, LONGEST_HOLD = 0.5, 16
FOLLOW_UP_SHARE, FOLLOW_UP_REACH = 0.25, 6
ATTEMPTS = 8  # to find a step whose observation differs from all earlier ones


class Move(NamedTuple):
    target: Doubles  # (action components,): NaN leaves a component as it is
    until: int  # the step at which it ends


class Branch[T](NamedTuple):
    child: T
    step: int
    move: Move


class Frontier(Emitter):
    name = "frontier"
    weight = 9.0

    def setup(self, problem: Problem) -> None:
        self._heads = problem.interface.heads
        self._steering, self._archive = Steering(self._heads, problem.useful_actions), CellArchive()
        self._unfinished: list[Branch[Individual]] = []  # the last branches that found no new place
        # Of the current generation.
        self._branches: list[Branch[Offspring]] = []
        self._networks: dict[int, Network] = {}

    def ask(self, parents: list[Pair], rng: Generator) -> list[Offspring]:
        """Its parents come from the archive, so only the number of pairs counts."""
        if not self._archive:
            return []
        count = len(parents)
        unheld = [
            branch
            for branch in self._unfinished
            if not (len(self._branches) < count and self._hold(branch, rng))
        ]
        count -= len(self._branches)
        n_follow_ups = min(len(unheld), rng.binomial(count, FOLLOW_UP_SHARE))
        for _ in range(n_follow_ups):
            child, step, _ = unheld.pop(pick(rng, len(unheld)))
            self._branch_within(child, step + 1, step + 1 + FOLLOW_UP_REACH, rng)
        pace = self._archive.pace
        for elite, step in self._archive.draw(count - n_follow_ups, rng):
            if rng.random() < END_SHARE:
                end = _trajectory(elite).last_advance(pace) + 3
                self._branch_within(elite, end - REACH, end, rng)
            else:
                self._branch_within(elite, step, step + int((1 + REACH) ** rng.random()), rng)
        return [branch.child for branch in self._branches]

    def tell(self, offspring: list[Individual], others: list[Individual]) -> None:
        """Enter everyone's new steps in the archive."""
        branches = [
            Branch(child, step, move)
            for child, (_, step, move) in zip(offspring, self._branches, strict=True)
            if child.trajectory is not None
        ]
        starts = [(branch.child, branch.step + 1) for branch in branches]
        found = self._archive.add(starts + [(e, 0) for e in others if e.trajectory is not None])
        self._unfinished = [each for each, new in zip(branches, found, strict=False) if not new]
        self._branches, self._networks = [], {}

    def _hold(self, branch: Branch[Individual], rng: Generator) -> bool:
        """Branch at the next step of its move on which the child takes another action, if any."""
        child, start, move = branch
        actions = _trajectory(child).actions
        return any(
            misses(actions[step], move.target) and self._branch_at(child, step, rng, move)
            for step in range(start + 1, min(move.until, len(actions)))
        )

    def _branch_within(self, parent: Individual, start: int, stop: int, rng: Generator) -> None:
        """Branch at some step in this range or, if they all look like earlier ones, before it."""
        stop = max(1, min(stop, len(_trajectory(parent))))
        for attempt in range(ATTEMPTS):
            first = min(max(0, start - 4 * max(0, attempt - 3)), stop - 1)
            if self._branch_at(parent, first + pick(rng, stop - first), rng):
                return

    def _branch_at(
        self, parent: Individual, step: int, rng: Generator, move: Move | None = None
    ) -> bool:
        """False if no node can tell this step from the earlier ones."""
        inputs, actions = _trajectory(parent).inputs, _trajectory(parent).actions
        incoming = design_detector(inputs[:step], inputs[step], rng)
        if incoming is None:
            return False
        if parent.id not in self._networks:
            self._networks[parent.id] = build_network(parent.genome, self._heads)
        if move is None:
            duration = int(LONGEST_HOLD ** rng.random()) if rng.random() < HOLD_SHARE else 1
            move = Move(self._steering.draw_target(actions[step], rng), step + duration)
        outgoing = steer(self._networks[parent.id], inputs, step, move.target, 0.25 + rng.random())
        if genome := with_detector(parent.genome, incoming, outgoing):
            self._branches.append(Branch(Offspring(genome, [parent], branch_step=step), step, move))
        return True

    def forget_scores(self) -> None:
        self._archive, self._unfinished = CellArchive(), []

    def metrics(self) -> dict[str, float]:
        return {"frontier/places": len(self._archive)}

    def state(self) -> State:
        branches = self._unfinished
        return {
            "archive": self._archive.state(),
            "children": [each.child for each in branches],
            "spans": np.array([(each.step, each.move.until) for each in branches], np.int64),
            "targets": np.array([each.move.target for each in branches]),
        }

    def restore(self, state: State) -> None:
        self._archive.restore(state["archive"])
        spans = state["spans"].reshape(-1, 2).tolist()
        targets = state["targets"].astype(np.float64).reshape(-1, len(self._heads))
        self._unfinished = [
            Branch(child, step, Move(target, until))
            for child, (step, until), target in zip(state["children"], spans, targets, strict=True)
        ]


def _trajectory(individual: Individual) -> Trajectory:
    assert individual.trajectory is not None
    return individual.trajectory
