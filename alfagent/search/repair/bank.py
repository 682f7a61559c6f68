"""Many episodes of one network, laid end to end so that a change to it can be tried on all."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from alfagent.genome import Floats
from alfagent.policies.network import Doubles, Network, act
from alfagent.records import SNAPSHOT_INTERVAL, Trajectory
from alfagent.runtime.jit import kernel
from alfagent.search.frontier.steering import misses

type Steps = NDArray[np.int64]  # counted through the whole bank
type Mask = NDArray[np.bool_]

ROWS_AT_ONCE = 256  # a transposition is several times quicker in pieces that fit the cache


class Bank:
    def __init__(self, trajectories: Sequence[Trajectory]) -> None:
        self.trajectories = trajectories
        lengths = [len(trajectory) for trajectory in trajectories]
        self.ends: Steps = np.cumsum(lengths)
        self.starts: Steps = self.ends - lengths
        self.episode_of: Steps = np.repeat(np.arange(len(trajectories)), lengths)
        self.succeeded: Mask = np.array([trajectory.success for trajectory in trajectories])
        self.failures = np.flatnonzero(~self.succeeded)
        self.inputs = np.concatenate([trajectory.inputs for trajectory in trajectories])
        self.actions = np.concatenate([trajectory.actions for trajectory in trajectories])
        for trajectory, start, end in zip(trajectories, self.starts, self.ends, strict=True):
            trajectory.inputs, trajectory.actions = self.inputs[start:end], self.actions[start:end]
        self._columns = np.empty(self.inputs.shape[::-1], np.float32)
        for start in range(0, len(self.inputs), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            self._columns[:, rows] = self.inputs[rows].T
        gains = np.concatenate([trajectory.rewards for trajectory in trajectories]).clip(0)
        self.progress: Doubles = np.concatenate([[0], gains.cumsum()])  # before each step
        self.pace = float(np.median(gains[gains > 0])) if gains.any() else 1.0

    def __len__(self) -> int:
        return len(self.inputs)

    def progress_left(self, steps: Steps) -> Doubles:
        """What the episodes went on to gain from these steps. A success counts as endless."""
        episodes = self.episode_of[steps]
        left = self.progress[self.ends[episodes]] - self.progress[steps]
        return np.where(self.succeeded[episodes], np.inf, left)

    def offset(self, step: int) -> int:
        """The steps since the last snapshot."""
        return int(step - self.starts[self.episode_of[step]]) % SNAPSHOT_INTERVAL

    def divergences(self, network: Network, detectors: Floats, reach: float) -> Steps:
        """Where `network` first acts otherwise, and again each time after `reach` more progress.

        It must differ from the bank's own only in these detectors, a row of weights each.
        """
        return _divergences(
            network,
            network.new_values(),
            _firing(self._columns, detectors),
            self.inputs,
            self.actions,
            self.episode_of,
            self.progress,
            reach,
        )


@kernel
def _firing(columns: Floats, detectors: Floats) -> Mask:
    n_steps = columns.shape[1]
    fired, sums = np.zeros(n_steps, np.bool_), np.empty(n_steps, np.float32)
    for weights in detectors:
        sums[:] = weights[0]
        for i in range(len(columns)):
            weight, column = weights[1 + i], columns[i]
            if weight != 0:
                for step in range(n_steps):
                    sums[step] += weight * column[step]
        for step in range(n_steps):
            fired[step] |= sums[step] > 0
    return fired


@kernel
def _divergences(
    network: Network,
    values: Floats,
    fired: Mask,
    inputs: Floats,
    actions: Doubles,
    episode_of: Steps,
    progress: Doubles,
    reach: float,
) -> Steps:
    steps, action = np.empty(len(fired), np.int64), np.empty(actions.shape[1])
    n, episode, covered = 0, -1, 0.0
    for step in range(len(fired)):
        if fired[step] and (episode_of[step] != episode or progress[step] >= covered):
            act(network, values, inputs[step], action)
            if misses(action, actions[step]):
                steps[n], n = step, n + 1
                episode, covered = episode_of[step], progress[step] + reach
    return steps[:n].copy()
