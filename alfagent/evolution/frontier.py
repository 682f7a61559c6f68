"""Frontier search, our addition: add a node where an agent gets stuck, and change nothing before."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from alfagent.evolution.breeder import Breeder
from alfagent.evolution.detector import design_detector, with_detector
from alfagent.evolution.steering import Steering
from alfagent.evolution.variation import pick
from alfagent.policies.network import Doubles, build_network, respond
from alfagent.records import NO_PLACE, Individual

P = dict(
    reach=20,
    floor=0.01,
    scale=150,
    tries=10,
    end=0.3,
    node=1,
    attempts=8,
    endreach=20,
    chain=0.0,
    chainreach=6,
    power=2,
    reset=0,
    drift=0,
)


@dataclass(slots=True)
class Foothold:
    """The cheapest known way to a place."""

    holder: Individual
    step: int
    progress: float  # the return up to there
    cost: int
    tries: int = 0


class Frontier:
    def __init__(self, breeder: Breeder, heads: Doubles) -> None:
        self._breeder, self._heads = breeder, heads
        self._archive: dict[int, Foothold] = {}
        self._steering = Steering(heads)
        self._pending = {}
        self._leads = []
        self.share = 0.9

    def propose(self, count: int, rng: Generator) -> list[Individual]:
        footholds = list(self._archive.values())
        if not footholds:
            return []
        progress = np.array([foothold.progress for foothold in footholds])
        tries = np.array([foothold.tries for foothold in footholds])
        odds = (P["floor"] + np.exp((progress - progress.max()) / P["scale"])) / (
            1 + tries / P["tries"]
        ) ** P["power"]
        children = []
        self._networks = {}
        leads, self._leads = self._leads, []
        for index in rng.choice(
            len(footholds), int(count * self.share), p=odds / odds.sum()
        ).tolist():
            if leads and rng.random() < P["chain"]:
                parent, step = leads.pop(pick(rng, len(leads)))
                lo, hi = step + 1, step + 1 + P["chainreach"]
            else:
                foothold = footholds[index]
                foothold.tries += 1
                foothold.cost += P["drift"]
                parent = foothold.holder
                lo, hi = foothold.step, foothold.step + P["reach"]
                if rng.random() < P["end"]:
                    last = np.flatnonzero(parent.trace.rewards >= 1)
                    hi = max(last[-1] + 3 if len(last) else 1, 1)
                    lo = max(0, hi - P["endreach"])
            hi = min(hi, len(parent.trace))
            if lo >= hi:
                continue
            for attempt in range(P["attempts"]):
                step = lo + pick(rng, hi - lo)
                if child := self._branch(parent, step, rng):
                    children.append(child)
                    break
                if attempt >= 3:
                    lo = max(0, lo - 4)
        return children

    def _branch(self, parent, step, rng):
        inputs = parent.trace.inputs
        incoming = design_detector(inputs[:step], inputs[step], rng)
        if incoming is None:
            return None
        network = self._networks.get(parent.id) or self._networks.setdefault(
            parent.id, build_network(parent.genome, self._heads)
        )
        values = network.new_values()
        respond(network, values, inputs[0 if network.recurrent else step : step + 1])
        outgoing, moves = self._steering.draw(values[-network.n_outputs :], rng)
        genome = with_detector(parent.genome, incoming, outgoing)
        if genome is None:
            return None
        child = self._breeder.adopt(genome, [parent], ("frontier",), shared_steps=step)
        self._pending[child.id] = moves, step
        return child

    def observe(self, individuals) -> None:
        known = set(self._archive)
        for individual in individuals:
            trace = individual.trace
            moves, start = self._pending.pop(individual.id, (None, 0))
            gained = False
            places = trace.places
            steps = np.flatnonzero(places[start:] != NO_PLACE) + start
            returns = np.cumsum(trace.rewards) - trace.rewards
            hidden = individual.genome.n_hidden * P["node"]
            previous = None
            for step, place in zip(steps.tolist(), places[steps].tolist()):
                if place == previous:
                    continue
                previous = place
                held = self._archive.get(place)
                gained |= place not in known
                if held is None or step + hidden < held.cost:
                    self._archive[place] = Foothold(
                        individual,
                        step,
                        float(returns[step]),
                        step + hidden,
                        int(held.tries * (1 - P["reset"])) if held else 0,
                    )
            if moves:
                self._steering.learn(moves, gained)
                if not gained:
                    self._leads.append((individual, start))

    @property
    def members(self):
        return [f.holder for f in self._archive.values()]

    def state(self):
        return {}

    def metrics(self):
        return {}
