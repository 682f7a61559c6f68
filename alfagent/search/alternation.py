"""Gives each generation to the population or to the gradient emitter, by what each gains.

One offspring of the gradient emitter costs as much as a whole generation of the others, so the two
take turns. Its newest offspring joins the population when that next breeds.
"""

import math
from dataclasses import astuple, dataclass, replace

from numpy.random import Generator

from alfagent.records import Component, Individual, Result, State
from alfagent.search.births import Births
from alfagent.search.gradient.emitter import GRADIENT, GradientEmitter
from alfagent.search.population import Census, PopulationSearch
from alfagent.search.scheduler import MIN_SHARE

RETAINED = 0.7  # of a side's gain and cost, from one of its generations to the next
# The population's gains come early and then end, so those of gradients count for more.
GRADIENT_WEIGHT = 16.0
WARM_UP = 3  # its first generations, in which it may gain nothing yet, have half the budget


@dataclass
class _Account:
    gain: float = 0.0  # in mean return
    cost: float = 0.0  # in steps

    @property
    def rate(self) -> float:
        return self.gain and self.gain / self.cost

    def add(self, gain: float, cost: float, retained: float = 1.0) -> None:
        self.gain, self.cost = retained * self.gain + gain, retained * self.cost + cost


class Turns(Component):
    """Probability matching on gain for cost, carried out by deficit round robin."""

    def __init__(self) -> None:
        self._bred, self._learned, self._total = _Account(), _Account(), _Account()
        self._record = -math.inf  # of the champion's mean return
        self._turns, self._share = 0, MIN_SHARE  # the gradient emitter's
        self.owed = 0.0  # the cost by which it is behind that share

    def update(
        self, best: float, gradient_leads: bool, cost: float, progress: float | None
    ) -> None:
        """After a generation. `progress` is the gradient emitter's own, if it had the turn.

        That counts as a gain, since it may be far behind the champion for a while and still win.
        """
        gain = max(best - self._record, 0.0) if self._record > -math.inf else 0.0
        self._record = max(self._record, best)
        is_first = not self._total.cost  # it is random, so the population has the next one too
        self._total.add(gain, cost)
        if progress is None:
            self._bred.add(gain, cost, RETAINED)
        else:
            self._learned.add(max(gain, progress), cost, RETAINED)
            self._turns += 1
        # The side that leads also has the whole run's rate, which decides while neither gains.
        bred = self._bred.rate + self._total.rate * (not gradient_leads)
        learned = GRADIENT_WEIGHT * (self._learned.rate + self._total.rate * gradient_leads)
        least = 0.5 if self._turns < WARM_UP else MIN_SHARE
        self._share = min(max(learned and learned / (learned + bred), least), 1 - MIN_SHARE)
        self.owed += 0.0 if is_first else (self._share - (progress is not None)) * cost

    def forget_scores(self) -> None:
        self._record = -math.inf

    def metrics(self) -> dict[str, float]:
        return {f"{GRADIENT}/share": self._share}

    def state(self) -> State:
        accounts = [astuple(each) for each in (self._bred, self._learned, self._total)]
        return {
            "accounts": accounts,
            "figures": [self._record, self._turns, self._share, self.owed],
        }

    def restore(self, state: State) -> None:
        self._bred, self._learned, self._total = (_Account(*each) for each in state["accounts"])
        self._record, self._turns, self._share, self.owed = state["figures"]


class AlternatingSearch:
    """With `alone`, the gradient emitter has every generation after the first."""

    def __init__(self, population: PopulationSearch, emitter: GradientEmitter, alone: bool) -> None:
        self._population, self._emitter, self._alone = population, emitter, alone
        self._turns = Turns()
        self.components = population.components | {f"emitter {GRADIENT}": emitter}
        self.components |= {} if alone else {"turns": self._turns}
        self._learns = self._breeds = False  # in the current generation

    @property
    def survivors(self) -> list[Individual]:
        return self._population.survivors

    @survivors.setter
    def survivors(self, survivors: list[Individual]) -> None:
        self._population.survivors = survivors

    @property
    def favourite(self) -> Individual:
        return self._population.favourite

    def ask(self, births: Births, rng: Generator) -> list[Individual]:
        emitter, survivors = self._emitter, self.survivors
        self._learns = bool(survivors) and (self._alone or self._turns.owed > 0)
        # After the environment has changed, the champion may be any survivor.
        self._breeds = not self._learns or all(each.fitness is None for each in survivors)
        newest = births.add(emitter.ask(self.favourite, rng), GRADIENT) if self._learns else None
        if newest and not self._breeds:
            return [newest]
        if immigrant := newest or emitter.waiting:
            self._population.admit(replace(immigrant, fitness=None))
        return self._population.ask(births, rng)

    def tell(self, births: Births, results: list[Result], rng: Generator) -> Census:
        emitter = self._emitter
        if self._breeds:
            census = self._population.tell(births, results, rng)
        else:
            waiting = [emitter.waiting] if emitter.waiting else []
            census = self._population.census_with(results[0].individual, waiting)
        if self._learns:
            emitter.parent = census.born[0].bare()
        emitter.waiting = None if self._breeds else emitter.parent
        return census

    def credit(self, champion: Individual, steps: int) -> None:
        emitter, best = self._emitter, champion.fitness
        cost, progress = (steps + emitter.cost, emitter.progress) if self._learns else (steps, None)
        leads = champion.genome.is_dense
        self._turns.update(-math.inf if best is None else best, leads, max(cost, 1), progress)
