"""Frontier search, our addition: add a node where an agent gets stuck, and change nothing before."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from alfagent.evolution.breeder import Breeder
from alfagent.evolution.detector import design_detector, with_detector
from alfagent.evolution.places import Archive
from alfagent.evolution.steering import Steering, misses, steer
from alfagent.evolution.variation import pick
from alfagent.policies.network import Doubles, Network, build_network
from alfagent.records import Individual, State, Trace

MIN_SHARE, MAX_SHARE = 0.1, 0.9  # of a generation's offspring
REACH = 20  # steps after a place, or before the end of a run, at which to branch
END_SHARE = 0.3  # of fresh tries branch near the end of the holder's run
# Some moves take several nodes, so a try that led nowhere may be followed up a few steps on:
# either by holding its action for longer, or with another.
FOLLOW_UP_SHARE, HOLD_SHARE, FOLLOW_UP_REACH = 0.4, 0.5, 6
ATTEMPTS = 8  # to find a step that does not look like an earlier one
# The rates at which offspring find new places are averaged over about ten generations.
MEMORY, NEGLIGIBLE_RATE = 0.9, 0.05


class Branch(NamedTuple):
    child: Individual
    step: int
    target: Doubles


class Frontier:
    def __init__(self, breeder: Breeder, heads: Doubles, useful_actions: Doubles | None) -> None:
        self._breeder, self._heads = breeder, heads
        self._steering, self._archive = Steering(heads, useful_actions), Archive()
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
        count, leads = int(room * self.share) if self._archive else 0, self._branches
        self._branches, self._networks = [], {}
        if count:
            n_follow_ups = min(len(leads), rng.binomial(count, FOLLOW_UP_SHARE))
            for _ in range(n_follow_ups):
                self._follow_up(leads.pop(pick(rng, len(leads))), rng)
            pace = self._archive.pace
            for holder, step in self._archive.draw(count - n_follow_ups, rng):
                if rng.random() < END_SHARE:
                    step = _last_advance(_trace(holder), pace) + 3 - REACH
                self._branch(holder, step, step + REACH, rng)
        return [branch.child for branch in self._branches]

    def observe(self, born: list[Individual]) -> None:
        played = [individual for individual in born if individual.trace is not None]
        found = dict(zip(played, self._archive.add(played), strict=True))
        branches = [branch for branch in self._branches if branch.child in found]
        ours = [found.pop(branch.child) for branch in branches]
        self._branches = [branch for branch, new in zip(branches, ours, strict=True) if not new]
        if ours and found:
            self._our_rate += (1 - MEMORY) * (sum(ours) / len(ours) - self._our_rate)
            self._other_rate += (1 - MEMORY) * (sum(found.values()) / len(found) - self._other_rate)

    def _follow_up(self, lead: Branch, rng: Generator) -> None:
        start, actions = lead.step + 1, _trace(lead.child).actions
        if rng.random() < HOLD_SHARE:
            for step in range(start, min(start + ATTEMPTS, len(actions))):
                if misses(actions[step], lead.target) and self._try(
                    lead.child, step, rng, lead.target
                ):
                    return
        self._branch(lead.child, start, start + FOLLOW_UP_REACH, rng)

    def _branch(self, parent: Individual, start: int, stop: int, rng: Generator) -> None:
        """Branch at some step in this range or, if they all look like earlier ones, before it."""
        stop = max(1, min(stop, len(_trace(parent))))
        for attempt in range(ATTEMPTS):
            first = min(max(0, start - 4 * max(0, attempt - 3)), stop - 1)
            if self._try(parent, first + pick(rng, stop - first), rng):
                return

    def _try(
        self, parent: Individual, step: int, rng: Generator, target: Doubles | None = None
    ) -> bool:
        trace = _trace(parent)
        incoming = design_detector(trace.inputs[:step], trace.inputs[step], rng)
        if incoming is None:
            return False
        if parent.id not in self._networks:
            self._networks[parent.id] = build_network(parent.genome, self._heads)
        if target is None:
            target = self._steering.draw_target(trace.actions[step], rng)
        outgoing = steer(self._networks[parent.id], trace.inputs, step, target, 0.25 + rng.random())
        if genome := with_detector(parent.genome, incoming, outgoing):
            child = self._breeder.adopt(genome, [parent], ("frontier",), shared_steps=step)
            self._branches.append(Branch(child, step, target))
        return True

    def state(self) -> State:
        return {
            "archive": self._archive.state(),
            "rates": [self._our_rate, self._other_rate],
            "leads": np.array([(lead.child.id, lead.step) for lead in self._branches], np.int64),
            "targets": np.array([lead.target for lead in self._branches]),
        }

    def restore(self, state: State, individuals: Mapping[int, Individual]) -> None:
        self._archive.restore(state["archive"], individuals)
        self._our_rate, self._other_rate = map(float, state["rates"])
        targets = state["targets"].astype(np.float64).reshape(-1, len(self._heads))
        self._branches = [
            Branch(individuals[child], step, target)
            for (child, step), target in zip(state["leads"].tolist(), targets, strict=True)
        ]


def _trace(individual: Individual) -> Trace:
    assert individual.trace is not None
    return individual.trace


def _last_advance(trace: Trace, pace: float) -> int:
    advances = np.flatnonzero(trace.rewards > pace / 8)
    return int(advances[-1]) if len(advances) else len(trace)
