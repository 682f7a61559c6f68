"""Exact reuse of the steps on which an offspring acts as its parent did."""

from collections.abc import Callable, Sequence

import numpy as np

from alfagent.evaluation.episode import Episode, Outcome
from alfagent.policies.network import Network, first_difference
from alfagent.records import SNAPSHOT_INTERVAL, Heritage, Trace


def replay(
    episodes: Sequence[Episode],
    heritages: Sequence[Heritage | None],
    play: Callable[[Sequence[Episode]], list[Outcome]],
) -> list[Outcome]:
    """The outcomes of `play(episodes)`, playing only the steps that the parents did not."""
    outcomes: dict[int, Outcome] = {}
    remainders: dict[int, Episode] = {}
    prefixes: dict[int, tuple[Trace, int]] = {}
    for index, (episode, heritage) in enumerate(zip(episodes, heritages, strict=True)):
        if heritage is None:
            remainders[index] = episode
        elif (step := divergence(episode.network, heritage)) is None:
            outcomes[index] = _outcome(heritage.trace, steps=0)
        elif heritage.trace.snapshots:
            start = step - step % SNAPSHOT_INTERVAL
            remainders[index] = resumed(episode, heritage.trace, start)
            prefixes[index] = heritage.trace, start
        else:
            remainders[index] = episode
    for index, outcome in zip(remainders, play(list(remainders.values())), strict=True):
        if index in prefixes and outcome.trace is not None:
            outcome = _outcome(_spliced(*prefixes[index], outcome.trace), outcome.steps)
        outcomes[index] = outcome
    return [outcomes[index] for index in range(len(episodes))]


def divergence(network: Network, heritage: Heritage) -> int | None:
    """The first step on which the network acts unlike the parent, or None if it never does."""
    trace = heritage.trace
    start = 0 if network.recurrent else heritage.shared_steps  # memory has to be built up
    values = network.new_values()
    step = first_difference(network, values, trace.inputs, trace.actions, start, len(trace))
    return step if step < len(trace) else None


def resumed(episode: Episode, parent: Trace, start: int) -> Episode:
    """The rest of an episode that is the parent's up to `start`, a step that has a snapshot."""
    network, values = episode.network, None
    if network.recurrent:
        values = network.new_values()
        first_difference(network, values, parent.inputs, parent.actions, 0, start)
    snapshot = parent.snapshots[start // SNAPSHOT_INTERVAL]
    return episode._replace(max_steps=episode.max_steps - start, snapshot=snapshot, values=values)


def _spliced(parent: Trace, start: int, rest: Trace) -> Trace:
    return Trace(
        inputs=np.concatenate([parent.inputs[:start], rest.inputs]),
        places=np.concatenate([parent.places[:start], rest.places]),
        actions=np.concatenate([parent.actions[:start], rest.actions]),
        rewards=np.concatenate([parent.rewards[:start], rest.rewards]),
        snapshots=parent.snapshots[: start // SNAPSHOT_INTERVAL] + rest.snapshots,
        success=rest.success,
    )


def _outcome(trace: Trace, steps: int) -> Outcome:
    return Outcome(trace.total_reward, trace.success, steps, trace)
