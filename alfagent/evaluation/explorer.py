"""Plays an episode with a stochastic policy, and records it."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from alfagent.envs.capabilities import Simulator
from alfagent.genome import Floats
from alfagent.policies.exploration import Experience, Waypoint, draw_noise, perturb
from alfagent.policies.network import Doubles, Network
from alfagent.policies.products import sparse
from alfagent.records import SNAPSHOT_INTERVAL
from alfagent.runtime.seeding import Stream, generator

BLOCK = 128  # steps for which noise is drawn at a time


class Exploration(NamedTuple):
    deviation: float = 1.0  # of the noise on continuous outputs
    waypoints: bool = False  # take snapshots, if the environment has them
    forced: Floats | None = None  # (at most BLOCK steps, n_outputs): added to the first noise

    def noise(self, network: Network, seed: int) -> Iterator[Floats]:
        """Endless blocks of shape (BLOCK, n_outputs)."""
        rng = generator(seed, Stream.EXPLORATION)
        for index in itertools.count():
            block = draw_noise(network.heads, (BLOCK, network.n_outputs), self.deviation, rng)
            if index == 0 and self.forced is not None:
                block[: len(self.forced)] += self.forced
            yield block


def explore_compiled(
    simulator: Simulator, snapshot: Any, network: Network, noise: Iterator[Floats], max_steps: int
) -> Experience:
    parts = []
    for start in range(0, max_steps, BLOCK):
        part, snapshot = simulator.explore(snapshot, network, next(noise)[: max_steps - start])
        parts.append(part)
        if part.ended:
            break
    return Experience.joined(parts)


class Explorer:
    """For an episode that is stepped in Python. `locate` gives a place and a snapshot."""

    def __init__(
        self,
        network: Network,
        noise: Iterator[Floats],
        locate: Callable[[], tuple[int, Any]] | None,
    ) -> None:
        self._network, self._blocks, self._locate = network, noise, locate
        self._inputs: list[Floats] = []
        self._noise: list[Floats] = []  # in blocks
        self._samples: list[Floats] = []
        self._waypoints: list[Waypoint] = []

    def perturb(self, values: Floats, inputs: Floats, action: Doubles) -> None:
        """After the forward pass on `inputs`, replace `action` with a random one."""
        if not (row := (step := len(self._inputs)) % BLOCK):
            self._noise.append(next(self._blocks))
            self._samples.append(np.empty_like(self._noise[-1]))
        if self._locate and step % SNAPSHOT_INTERVAL == 0:
            self._waypoints.append(Waypoint(step, *self._locate()))
        self._inputs.append(inputs.copy())
        perturb(self._network, values, self._noise[-1][row], self._samples[-1][row], action)

    def experience(
        self, last_inputs: Floats, rewards: Doubles, terminated: Any, truncated: Any, success: bool
    ) -> Experience:
        inputs = sparse(np.array([*self._inputs, last_inputs]))
        samples, noise = (np.vstack(each)[: len(rewards)] for each in (self._samples, self._noise))
        ending = bool(terminated), bool(truncated), success
        return Experience(inputs, samples, noise, rewards, self._waypoints, *ending)
