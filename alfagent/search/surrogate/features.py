"""What a classifier is told about a comparison. None of it takes a new episode."""

from collections.abc import Mapping

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from alfagent.evaluation.prefix import divergence
from alfagent.genome import Floats
from alfagent.policies.network import Doubles, Head, Network, act, build_network
from alfagent.records import Individual, State
from alfagent.runtime.jit import kernel
from alfagent.search.alf.breeder import rank
from alfagent.search.base import Context

# The columns of a profile. Estimates are standings among the remembered, from 0 to 1.
ESTIMATE, DEVIATION, MERIT, MEASURED, SHARED_STEPS, SHARED_RETURN = range(PROFILE_SIZE := 6)

MEMORY = 300  # evaluations
PROBES, PROBES_LIFE = 128, 100  # observations, and the evaluations after which they are renewed
BLUR = 0.3  # of probes where episodes vary, since other seeds will lead to other observations
REACH = 2.0  # likeness fades over this many times the mean distance between the remembered
FULL_SCALE = 127  # a behaviour is kept in bytes
EXACT_NOISE, NOISE = 0.05, 0.25  # of a measurement, as a share of the variance between genomes
SPREAD = 12**-0.5  # the standard deviation of standings


class GaussianProcess:
    """Estimates an individual from those that acted alike, by Gaussian-process regression."""

    def __init__(self, context: Context) -> None:
        self._context, self._probes = context, context.probes
        self._scores: Doubles = np.empty(0)  # of `context.remembered`, at the time
        self._probes_age = PROBES_LIFE

    @property
    def is_ready(self) -> bool:
        return bool(self._context.remembered)

    def remember(self, evaluated: list[Individual], rng: Generator) -> None:
        if not evaluated:
            return
        context, was_ready = self._context, self.is_ready
        context.remembered = (context.remembered + evaluated)[-MEMORY:]
        # A race shifts merits to keep its ranking, so only a judge's ratings are taken from there.
        scores = [each.merit if each.fitness is None else each.fitness for each in evaluated]
        self._scores = np.append(self._scores, scores)[-MEMORY:]
        if self._renew_probes(evaluated, rng) or not was_ready:
            self._fit(self._behave(self._networks(context.remembered)))
        else:
            latest = self._behave(self._networks(evaluated))
            self._fit(np.concatenate([self._behaviours, latest])[-MEMORY:])

    def profiles(self, individuals: list[Individual]) -> Doubles:
        """A row for each individual."""
        networks = self._networks(individuals)
        rows = np.zeros((len(individuals), PROFILE_SIZE))
        likeness = self._likeness(_distances(self._behave(networks), self._behaviours))
        explained = ((likeness @ self._precision) * likeness).sum(axis=1)
        rows[:, ESTIMATE] = likeness @ self._weights  # the unfamiliar tends to be bad
        rows[:, DEVIATION] = SPREAD * np.sqrt(REACH * np.maximum(1 - explained, 0))
        rows[:, MERIT] = self._standing([individual.merit for individual in individuals])
        for row, individual, network in zip(rows, individuals, networks, strict=True):
            row[MEASURED] = individual.fitness is not None
            is_certain = row[MEASURED] and not self._context.noisy
            if heritage := individual.heritage:
                trajectory, step = heritage.trajectory, divergence(network, heritage)
                row[SHARED_STEPS] = 1 if step is None else step / len(trajectory)
                row[SHARED_RETURN] = self._standing(trajectory.rewards[:step].sum())
                if step is None:  # it will repeat its parent's episode
                    row[MERIT], is_certain = row[SHARED_RETURN], True
            if is_certain:
                row[ESTIMATE], row[DEVIATION] = row[MERIT], 0
        return rows

    def state(self) -> State:
        remembered = [each.id for each in self._context.remembered]
        return {
            "probes": self._probes,
            "probes_age": self._probes_age,
            "memory": list(zip(remembered, self._scores.tolist(), strict=True)),
        }

    def restore(self, state: State, individuals: Mapping[int, Individual]) -> None:
        probes = np.asarray_chkfinite(state["probes"], np.float32)
        # Compiled code checks no bounds.
        if probes.shape[1:] != self._probes.shape[1:] or not 0 < len(probes) <= PROBES:
            raise ValueError("its probes do not fit the observation space")
        self._probes = probes
        # The first files of format 1 have no memory. Their runs go on, and fill a new one.
        if memory := state.get("memory", [])[-MEMORY:]:
            self._probes_age = int(state["probes_age"])
            self._context.remembered = [individuals[number] for number, _ in memory]
            self._scores = np.asarray_chkfinite([float(score) for _, score in memory])
            self._fit(self._behave(self._networks(self._context.remembered)))

    def _renew_probes(self, evaluated: list[Individual], rng: Generator) -> bool:
        """Now and then, move them to where the better half has just been. True if they moved."""
        self._probes_age += len(evaluated)
        better = sorted(evaluated, key=rank)[len(evaluated) // 2 :]
        observation_sample = [
            each.observation_sample for each in better if each.observation_sample is not None
        ]
        if self._probes_age < PROBES_LIFE or not observation_sample:
            return False
        self._probes, self._probes_age = rng.choice(np.concatenate(observation_sample), PROBES), 0
        if self._context.noisy:
            self._probes += BLUR * rng.standard_normal(self._probes.shape, np.float32)
        return True

    def _fit(self, behaviours: NDArray[np.int8]) -> None:
        self._behaviours, distances = behaviours, _distances(behaviours, behaviours)
        self._reach = REACH * max(float(distances.mean()), 1.0)
        noise = (NOISE if self._context.noisy else EXACT_NOISE) * np.eye(len(distances))
        self._precision = np.linalg.inv(self._likeness(distances) + noise)
        self._ranked = np.sort(self._scores)
        self._weights = self._precision @ self._standing(self._scores)

    def _likeness(self, distances: Doubles) -> Doubles:
        return np.exp(-distances / self._reach)

    def _standing(self, scores: ArrayLike) -> Doubles:
        below = np.searchsorted(self._ranked, scores, "left")
        not_above = np.searchsorted(self._ranked, scores, "right")
        return np.asarray((below + not_above) / (2 * len(self._ranked)))

    def _networks(self, individuals: list[Individual]) -> list[Network]:
        return [build_network(each.genome, self._context.interface.heads) for each in individuals]

    def _behave(self, networks: list[Network]) -> NDArray[np.int8]:
        return np.array([_behaviour(each, each.new_values(), self._probes) for each in networks])


def pair_features(first: Doubles, second: Doubles) -> Doubles:
    """A row for each comparison, from the profiles of its two sides."""
    lead, total = first - second, first + second
    certainty = lead[:, ESTIMATE] / np.hypot(
        np.hypot(first[:, DEVIATION], second[:, DEVIATION]), 0.05
    )
    certainty = np.tanh(certainty / 2)
    return np.column_stack([lead, certainty, abs(certainty), total[:, [DEVIATION, SHARED_STEPS]]])


def _distances(rows: NDArray[np.int8], columns: NDArray[np.int8]) -> Doubles:
    a, b = rows.astype(np.float32), columns.astype(np.float32)
    squares = np.vecdot(a, a)[:, None] + np.vecdot(b, b) - 2 * (a @ b.T)
    return np.asarray(np.sqrt(np.maximum(squares, 0), dtype=np.float64))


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
