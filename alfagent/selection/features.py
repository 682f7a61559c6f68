"""What a classifier is told about a comparison. None of it takes a new episode."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from alfagent.evaluation.prefix import divergence
from alfagent.evolution.strategy import Context
from alfagent.genome import Floats
from alfagent.jit import kernel
from alfagent.policies.network import Doubles, Head, Network, act, build_network
from alfagent.records import Individual, State

# The columns of a profile. Estimates are standings among the remembered, from 0 to 1.
ESTIMATE, DOUBT, MERIT, MEASURED, SHARED_STEPS, SHARED_RETURN = range(PROFILE_SIZE := 6)

MEMORY = 300  # evaluations
FULL_SCALE = 127  # a behaviour is kept in bytes
EXACT_NOISE, NOISE = 0.05, 0.3  # of a measurement, as a share of the variance between genomes
SPREAD = 12**-0.5  # the standard deviation of standings


class Profiler:
    """Estimates an individual from those that acted alike, by Gaussian-process regression."""

    def __init__(self, context: Context) -> None:
        self._heads, self._noisy = context.interface.heads, context.noisy
        self._probes = context.probes  # kept for good, so that all behaviours compare
        width = len(self._probes) * context.interface.n_outputs
        self._behaviours: NDArray[np.int8] = np.empty((0, width), np.int8)
        self._merits: Doubles = np.empty(0)

    def remember(self, evaluated: list[Individual]) -> None:
        if evaluated:
            behaviours = self._behave(list(map(self._network, evaluated)))
            merits = [individual.merit for individual in evaluated]
            self._behaviours = np.concatenate([self._behaviours, behaviours])[-MEMORY:]
            self._merits = np.append(self._merits, merits)[-MEMORY:]
            self._fit()

    def profiles(self, individuals: list[Individual]) -> Doubles:
        """A row for each individual."""
        networks = list(map(self._network, individuals))
        rows = np.zeros((len(individuals), PROFILE_SIZE))
        likeness = self._likeness(_distances(self._behave(networks), self._behaviours))
        explained = ((likeness @ self._precision) * likeness).sum(axis=1)
        rows[:, ESTIMATE] = likeness @ self._weights  # the unfamiliar tends to be bad
        rows[:, DOUBT] = SPREAD * np.sqrt(np.maximum(1 - explained, 0))
        rows[:, MERIT] = self._standing([individual.merit for individual in individuals])
        for row, individual, network in zip(rows, individuals, networks, strict=True):
            row[MEASURED] = individual.fitness is not None
            is_certain = row[MEASURED] and not self._noisy
            if heritage := individual.heritage:
                trace, step = heritage.trace, divergence(network, heritage)
                row[SHARED_STEPS] = 1 if step is None else step / len(trace)
                row[SHARED_RETURN] = self._standing(trace.rewards[:step].sum())
                if step is None:  # it will repeat its parent's episode
                    row[MERIT], is_certain = row[SHARED_RETURN], True
            if is_certain:
                row[ESTIMATE], row[DOUBT] = row[MERIT], 0
        return rows

    def state(self) -> State:
        return {"probes": self._probes, "behaviours": self._behaviours, "merits": self._merits}

    def restore(self, state: State) -> None:
        if state["probes"].shape != self._probes.shape:  # compiled code checks no bounds
            raise ValueError("its probes do not fit the observation space")
        self._probes = state["probes"].astype(np.float32)
        self._behaviours, self._merits = state["behaviours"], state["merits"]
        self._fit()

    def _fit(self) -> None:
        distances = _distances(self._behaviours, self._behaviours)
        self._reach = max(float(distances.mean()), 1.0)
        noise = (NOISE if self._noisy else EXACT_NOISE) * np.eye(len(distances))
        self._precision = np.linalg.inv(self._likeness(distances) + noise)
        self._ranked = np.sort(self._merits)
        self._weights = self._precision @ self._standing(self._merits)

    def _likeness(self, distances: Doubles) -> Doubles:
        return np.exp(-distances / self._reach)

    def _standing(self, merits: ArrayLike) -> Doubles:
        below = np.searchsorted(self._ranked, merits, "left")
        not_above = np.searchsorted(self._ranked, merits, "right")
        return np.asarray((below + not_above) / (2 * len(self._ranked)))

    def _network(self, individual: Individual) -> Network:
        return build_network(individual.genome, self._heads)

    def _behave(self, networks: list[Network]) -> NDArray[np.int8]:
        return np.array([_behaviour(each, each.new_values(), self._probes) for each in networks])


def pair_features(first: Doubles, second: Doubles) -> Doubles:
    """A row for each comparison, from the profiles of its two sides."""
    lead, total = first - second, first + second
    certainty = lead[:, ESTIMATE] / np.hypot(np.hypot(first[:, DOUBT], second[:, DOUBT]), 0.05)
    certainty = np.tanh(certainty / 2)
    return np.column_stack([lead, certainty, abs(certainty), total[:, [DOUBT, SHARED_STEPS]]])


def _distances(rows: NDArray[np.int8], columns: NDArray[np.int8]) -> Doubles:
    a, b = rows.astype(np.float64), columns.astype(np.float64)  # whole numbers, so this is exact
    return np.asarray(np.sqrt((a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T))


@kernel
def _behaviour(network: Network, values: Floats, probes: Floats) -> NDArray[np.int8]:
    """The actions on the probes. Unlike the outputs, they show only what changes an episode."""
    behaviour = np.zeros((len(probes), network.n_outputs), np.int8)
    action = np.empty(len(network.heads))
    for step in range(len(probes)):
        act(network, values, probes[step], action)
        output = 0
        for i in range(len(action)):
            head, low, high = int(network.heads[i, 0]), network.heads[i, 1], network.heads[i, 2]
            if head == Head.CHOICE:
                behaviour[step, output + int(action[i] - low)] = FULL_SCALE
                output += int(high - low)
            elif head == Head.BUTTON:
                behaviour[step, output] = FULL_SCALE * action[i]
            else:
                total = values[len(values) - network.n_outputs + output]
                behaviour[step, output] = FULL_SCALE * np.tanh(total)
            output += 1
    return behaviour.ravel()
