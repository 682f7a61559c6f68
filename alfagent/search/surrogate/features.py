"""The features of a comparison, as the classifier sees them. None of them takes a new episode."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from alfagent.evaluation.prefix import divergence
from alfagent.genome import Floats
from alfagent.policies.network import Doubles, Head, Network, act, build_network
from alfagent.records import Component, Individual, Offspring, State
from alfagent.runtime.jit import kernel
from alfagent.search.alf.speciation import pick_probes
from alfagent.search.base import Problem
from alfagent.search.ranks import midranks

# The columns of an individual's profile. Returns are given as quantiles among the training set.
ESTIMATE, DEVIATION, SCORE, MEASURED, SHARED_STEPS, SHARED_RETURN = range(PROFILE_SIZE := 6)

MEMORY = 300  # the latest evaluations, which form the training set
PROBES, PROBES_LIFE = 128, 100  # observations, and the evaluations after which they are renewed
PROBE_JITTER = 0.3  # added where episodes vary, since other seeds will lead to other observations
LENGTH_SCALE = 2.0  # of the kernel, in mean distances within the training set
FULL_SCALE = 127  # a behaviour is kept in bytes
EXACT_NOISE, NOISE = 0.05, 0.25  # of a measurement, as a share of the variance between genomes
PRIOR_DEVIATION = 12**-0.5  # of quantiles, which are uniform


class GaussianProcess(Component):
    """Predicts a genome's return from those of genomes that act alike on the same observations."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._probes = problem, pick_probes(problem.observations)
        self._memory: list[Individual] = []
        self._probes_age = PROBES_LIFE

    @property
    def is_ready(self) -> bool:
        return bool(self._memory)

    def update(self, evaluated: list[Individual], rng: Generator) -> None:
        if not evaluated:
            return
        was_ready = self.is_ready
        self._memory = (self._memory + [each.bare() for each in evaluated])[-MEMORY:]
        if self._renew_probes(evaluated, rng) or not was_ready:
            self._fit(self._behave(self._networks(self._memory)))
        else:
            latest = self._behave(self._networks(evaluated))
            self._fit(np.concatenate([self._behaviours, latest])[-MEMORY:])

    def profiles(self, individuals: Sequence[Individual | Offspring]) -> Doubles:
        """(individuals, PROFILE_SIZE)"""
        networks = self._networks(individuals)
        rows = np.zeros((len(individuals), PROFILE_SIZE))
        covariance = self._kernel(_distances(self._behave(networks), self._behaviours))
        explained = ((covariance @ self._precision) * covariance).sum(axis=1)
        # The prior mean is 0, the lowest quantile, because new behaviour is mostly bad.
        rows[:, ESTIMATE] = covariance @ self._weights
        rows[:, DEVIATION] = PRIOR_DEVIATION * np.sqrt(LENGTH_SCALE * np.maximum(1 - explained, 0))
        rows[:, SCORE] = self._quantile([individual.score for individual in individuals])
        for row, individual, network in zip(rows, individuals, networks, strict=True):
            row[MEASURED] = individual.fitness is not None
            is_certain = row[MEASURED] and not self._problem.noisy
            if parent := individual.parent_trajectory:
                trajectory, step = parent.trajectory, divergence(network, parent)
                row[SHARED_STEPS] = 1 if step is None else step / len(trajectory)
                row[SHARED_RETURN] = self._quantile(trajectory.rewards[:step].sum())
                if step is None:  # it will repeat its parent's episode
                    row[SCORE], is_certain = row[SHARED_RETURN], True
            if is_certain:
                row[ESTIMATE], row[DEVIATION] = row[SCORE], 0
        return rows

    def state(self) -> State:
        return {"probes": self._probes, "probes_age": self._probes_age, "memory": self._memory}

    def restore(self, state: State) -> None:
        probes = np.asarray_chkfinite(state["probes"], np.float32)
        # Compiled code checks no bounds.
        if probes.shape[1:] != self._probes.shape[1:] or not 0 < len(probes) <= PROBES:
            raise ValueError("its probes do not fit the observation space")
        self._probes, self._probes_age = probes, int(state["probes_age"])
        self._memory = state["memory"][-MEMORY:]
        if self._memory:
            self._fit(self._behave(self._networks(self._memory)))

    def _renew_probes(self, evaluated: list[Individual], rng: Generator) -> bool:
        """Now and then, draw them from the latest episodes of the better half. True if it did."""
        self._probes_age += len(evaluated)
        better = sorted(evaluated, key=lambda each: each.rank)[len(evaluated) // 2 :]
        samples = [e.observation_sample for e in better if e.observation_sample is not None]
        if self._probes_age < PROBES_LIFE or not samples:
            return False
        self._probes, self._probes_age = rng.choice(np.concatenate(samples), PROBES), 0
        if self._problem.noisy:
            self._probes += PROBE_JITTER * rng.standard_normal(self._probes.shape, np.float32)
        return True

    def _fit(self, behaviours: NDArray[np.int8]) -> None:
        # Successive halving shifts scores to keep its ranking, so they serve only under a judge.
        targets = [each.score if each.fitness is None else each.fitness for each in self._memory]
        self._behaviours, distances = behaviours, _distances(behaviours, behaviours)
        self._length_scale = LENGTH_SCALE * max(float(distances.mean()), 1.0)
        noise = (NOISE if self._problem.noisy else EXACT_NOISE) * np.eye(len(distances))
        self._precision = np.linalg.inv(self._kernel(distances) + noise)
        self._sorted_targets = np.sort(np.asarray_chkfinite(targets))
        self._weights = self._precision @ self._quantile(targets)

    def _kernel(self, distances: Doubles) -> Doubles:
        return np.exp(-distances / self._length_scale)

    def _quantile(self, returns: ArrayLike) -> Doubles:
        return midranks(self._sorted_targets, returns) / len(self._sorted_targets)

    def _networks(self, individuals: Sequence[Individual | Offspring]) -> list[Network]:
        return [build_network(each.genome, self._problem.interface.heads) for each in individuals]

    def _behave(self, networks: list[Network]) -> NDArray[np.int8]:
        return np.array([_behaviour(each, each.new_values(), self._probes) for each in networks])


def pair_features(first: Doubles, second: Doubles) -> Doubles:
    """(comparisons, features), from two arrays of (comparisons, PROFILE_SIZE)."""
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
