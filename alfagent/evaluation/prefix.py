"""Exact reuse of the steps on which an offspring acts as its parent did."""

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from alfagent.evaluation.rollout import EpisodeResult, RolloutSpec
from alfagent.genome import Floats
from alfagent.policies.network import Network, first_difference
from alfagent.records import SNAPSHOT_INTERVAL, Heritage, Trajectory


def replay(
    episodes: Sequence[RolloutSpec],
    heritages: Sequence[Heritage | None],
    play: Callable[[Sequence[RolloutSpec]], list[EpisodeResult]],
) -> list[EpisodeResult]:
    """The outcomes of `play(episodes)`, playing only the steps that the parents did not."""
    outcomes: dict[int, EpisodeResult] = {}
    remainders: dict[int, RolloutSpec] = {}
    prefixes: dict[int, tuple[Trajectory, int]] = {}
    for index, (episode, heritage) in enumerate(zip(episodes, heritages, strict=True)):
        if heritage is None:
            remainders[index] = episode
        elif (step := divergence(episode.network, heritage)) is None:
            outcomes[index] = EpisodeResult.repeating(heritage.trajectory)
        elif heritage.trajectory.snapshots:
            start = step - step % SNAPSHOT_INTERVAL
            remainders[index] = resumed(episode, heritage.trajectory, start)
            prefixes[index] = heritage.trajectory, start
        else:
            remainders[index] = episode
    for index, outcome in zip(remainders, play(list(remainders.values())), strict=True):
        if index in prefixes and outcome.trajectory is not None:
            whole = _Spliced(*prefixes[index], outcome.trajectory)
            outcome = outcome._replace(total_reward=whole.total_reward, trajectory=whole)
        outcomes[index] = outcome
    return [outcomes[index] for index in range(len(episodes))]


def divergence(network: Network, heritage: Heritage) -> int | None:
    """The first step on which the network acts unlike the parent, or None if it never does."""
    trajectory, step = heritage
    if step is None:
        step = first_difference(
            network, network.new_values(), trajectory.inputs, trajectory.actions
        )
    return step if step < len(trajectory) else None


def resumed(episode: RolloutSpec, parent: Trajectory, start: int) -> RolloutSpec:
    """The rest of an episode that is the parent's up to `start`, a step that has a snapshot."""
    network, values = episode.network, None
    if network.recurrent:
        values = network.new_values()
        first_difference(network, values, parent.inputs[:start], parent.actions[:start])
    snapshot = parent.snapshots[start // SNAPSHOT_INTERVAL]
    return episode._replace(max_steps=episode.max_steps - start, snapshot=snapshot, values=values)


class _Spliced(Trajectory):
    """A parent's episode up to `start`, then another.

    The inputs are most of a trace. A whole lineage shares them in pieces, joined only on demand.
    """

    def __init__(self, parent: Trajectory, start: int, rest: Trajectory) -> None:
        self.places = np.concatenate([parent.places[:start], rest.places])
        self.actions = np.concatenate([parent.actions[:start], rest.actions])
        self.rewards = np.concatenate([parent.rewards[:start], rest.rewards])
        self.snapshots = parent.snapshots[: start // SNAPSHOT_INTERVAL] + rest.snapshots
        self.success = rest.success
        pieces = parent.pieces if isinstance(parent, _Spliced) else {0: parent.inputs}
        # By their first step. Each ends where the next begins.
        self.pieces: dict[int, Floats] = {k: piece for k, piece in pieces.items() if k < start}
        self.pieces[start] = rest.inputs

    @property
    def inputs(self) -> Floats:  # type: ignore[override]
        return _joined_inputs(self)


@functools.lru_cache(maxsize=8)
def _joined_inputs(trajectory: _Spliced) -> Floats:
    spans = itertools.pairwise([*trajectory.pieces, len(trajectory)])
    return np.concatenate([trajectory.pieces[start][: stop - start] for start, stop in spans])
