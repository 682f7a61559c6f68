"""Recorded episodes within a memory budget.

Inputs and snapshots are most of a trajectory. They are kept in segments, one for each rollout, so a
line of descent shares its common steps. Over the budget, the oldest segments are dropped, and are
played again when they are needed. That takes time and changes no result.
"""

import functools
import itertools
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from alfagent.evaluation.evaluator import NotDeterministicError
from alfagent.evaluation.rollout import snapshot_bytes
from alfagent.genome import Floats, Genome
from alfagent.records import SNAPSHOT_INTERVAL, Trajectory

MEMORY_BUDGET = 320 * 2**20  # bytes
JOINED = 6  # trajectories whose inputs are also kept in one piece


class _Segment:
    """A genome's episode from the step `start` on."""

    __slots__ = ("__weakref__", "content", "genome", "nbytes", "start", "total_reward")

    def __init__(self, genome: Genome, start: int, total_reward: float) -> None:
        self.genome, self.start, self.total_reward, self.nbytes = genome, start, total_reward, 0
        self.content: tuple[Floats, list[Any]] | None = None  # inputs and snapshots


class TrajectoryStore:
    """`replay` plays a genome's whole episode again."""

    def __init__(self, replay: Callable[[Genome], Trajectory | None]) -> None:
        self._replay = replay
        self._loaded: list[weakref.ref[_Segment]] = []  # the oldest first
        self._nbytes = 0  # an upper bound: some of them may have been freed
        self._snapshot_bytes = 0
        self.largest = 0  # segment so far, in bytes
        self.joined_inputs = functools.lru_cache(JOINED)(self._join)

    def add(
        self, genome: Genome, played: Trajectory, parent: Trajectory | None = None, start: int = 0
    ) -> Trajectory:
        """The episode that is the parent's up to `start`, and then goes on as `played`."""
        assert parent is None or isinstance(parent, _Stored)
        whole = _Stored(self, played, parent, start)
        whole.segments.append(segment := _Segment(genome, start, whole.total_reward))
        self._load(segment, played.inputs, played.snapshots)
        return whole

    def content(self, segment: _Segment) -> tuple[Floats, list[Any]]:
        if segment.content is not None:
            return segment.content
        again, start = self._replay(segment.genome), segment.start
        if again is None or again.total_reward != segment.total_reward:
            raise NotDeterministicError
        content = again.inputs[start:].copy(), again.snapshots[start // SNAPSHOT_INTERVAL :]
        self._load(segment, *content)
        return content

    def _join(self, trajectory: _Stored) -> Floats:
        segments = trajectory.segments
        stops = [each.start for each in segments[1:]] + [len(trajectory)]
        pieces = [
            self.content(e)[0][: stop - e.start] for e, stop in zip(segments, stops, strict=True)
        ]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def _load(self, segment: _Segment, inputs: Floats, snapshots: list[Any]) -> None:
        if snapshots and not self._snapshot_bytes:
            self._snapshot_bytes = snapshot_bytes(snapshots[0])
        segment.content = inputs, snapshots
        segment.nbytes = inputs.nbytes + len(snapshots) * self._snapshot_bytes
        self.largest = max(self.largest, segment.nbytes)
        self._loaded.append(weakref.ref(segment))
        self._nbytes += segment.nbytes
        if self._nbytes > MEMORY_BUDGET or len(self._loaded) % 2**16 == 0:
            self._evict()

    def _evict(self) -> None:
        """Down to three quarters of the budget, so that it is not needed again at once."""
        newest_first = [segment for ref in reversed(self._loaded) if (segment := ref())]
        totals = itertools.accumulate(segment.nbytes for segment in newest_first)
        self._loaded, self._nbytes = [], 0
        for segment, total in zip(newest_first, totals, strict=True):
            if total <= 0.75 * MEMORY_BUDGET:
                self._loaded.append(weakref.ref(segment))
                self._nbytes = total
            else:
                segment.content = None
        self._loaded.reverse()


class _Stored(Trajectory):
    def __init__(
        self, store: TrajectoryStore, played: Trajectory, parent: _Stored | None, start: int
    ) -> None:
        self._store, self.success = store, played.success
        self._has_snapshots = played.has_snapshots
        self.places, self.actions, self.rewards = played.places, played.actions, played.rewards
        self.segments: list[_Segment] = []  # each ends where the next one starts
        if parent is not None:
            self.places = np.concatenate([parent.places[:start], played.places])
            self.actions = np.concatenate([parent.actions[:start], played.actions])
            self.rewards = np.concatenate([parent.rewards[:start], played.rewards])
            self.segments = [each for each in parent.segments if each.start < start]

    @property
    def inputs(self) -> Floats:  # type: ignore[override]
        return self._store.joined_inputs(self)

    @property
    def snapshots(self) -> list[Any]:  # type: ignore[override]
        steps = range(0, len(self) if self._has_snapshots else 0, SNAPSHOT_INTERVAL)
        return [self.snapshot_at(step) for step in steps]

    @property
    def has_snapshots(self) -> bool:
        return self._has_snapshots

    def snapshot_at(self, step: int) -> Any:
        segment = next(each for each in reversed(self.segments) if each.start <= step)
        return self._store.content(segment)[1][(step - segment.start) // SNAPSHOT_INTERVAL]
