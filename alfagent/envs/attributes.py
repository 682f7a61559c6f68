"""An environment's attributes, read to notice what a copy in a worker would not share."""

import io
import itertools
import logging
import numbers
import os
import time
import zlib
from collections import deque
from collections.abc import Iterator, Mapping
from enum import Enum
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import gymnasium as gym
import numpy as np

from alfagent.envs.capabilities import Env, layers

type Key = tuple[object, ...]  # the layer's index, then names and keys
type Attributes = dict[Key, object]

# These bound the time that one reading takes.
MAX_DEPTH, MAX_ITEMS, MAX_VALUES, MAX_ARRAY_ITEMS = 4, 64, 256, 16_384
RECENT_SECONDS = 60
_OPAQUE = (gym.Env, gym.Space, gym.envs.registration.EnvSpec, logging.Logger, ModuleType, type)
# Wrappers that only keep statistics, so their attributes have no effect on an episode.
_BOOKKEEPING = ("Monitor", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics")


def attributes(env: Env) -> Attributes:
    """The plain values in the environment and its wrappers, in a form that can be compared."""
    found: Attributes = {}
    for index, layer in enumerate(layers(env)):
        if type(layer).__name__ not in _BOOKKEEPING:
            summaries = ((path, _summary(value)) for path, value in _walk(index, layer))
            found |= {path: summary for path, summary in summaries if summary is not None}
    return found


def has_counter(history: list[Attributes]) -> bool:
    """Whether some number rose, or fell, between every two of these readings."""
    for path in history[0]:
        values: list[Any] = [each.get(path) for each in history]
        if all(type(value) in (int, float) for value in values) and not _is_clock(values[-1]):
            pairs = list(itertools.pairwise(values))
            if all(a < b for a, b in pairs) or all(a > b for a, b in pairs):
                return True
    return False


def overwritten_file(env: Env) -> str | None:
    """A file that the environment opened with "w", and that a second copy would truncate."""
    for index, layer in enumerate(layers(env)):
        for _, value in _walk(index, layer):
            if isinstance(value, io.IOBase) and "w" in str(getattr(value, "mode", "")):
                name = str(getattr(value, "name", ""))
                if Path(name).is_file() and str(os.getpid()) not in name:
                    return name
    return None


class EditWatch:
    """Tells the user's edits from the environment's state, which is whatever play has changed."""

    def __init__(self, env: Env) -> None:
        self._env, self._last = env, attributes(env)
        self._state: set[Key] = set()
        self._edits: set[Key] = set()

    @property
    def was_edited(self) -> bool:
        return not all(map(self._is_state, self._edits))

    def after_play(self) -> None:
        self._state |= self._changes()

    def finds_edit(self) -> bool:
        """Whether a setting has changed since the last reading."""
        edits = {path for path in self._changes() if not self._is_state(path)}
        self._edits |= edits
        return bool(edits)

    def _changes(self) -> set[Key]:
        before, self._last = self._last, attributes(self._env)
        return {path for path, value in self._last.items() if before.get(path) != value}

    def _is_state(self, path: Key) -> bool:
        return any(path[:length] in self._state for length in range(2, len(path) + 1))


def _is_clock(value: float) -> bool:
    """A timestamp rises too, but every copy has its own."""
    clocks = time.time(), time.monotonic(), time.perf_counter()
    return isinstance(value, float) and any(0 <= now - value < RECENT_SECONDS for now in clocks)


def _walk(index: int, layer: Env) -> Iterator[tuple[Key, Any]]:
    for name, value in list(vars(layer).items()):
        yield from itertools.islice(_nested((index, name), value), MAX_VALUES)


def _nested(path: Key, value: Any) -> Iterator[tuple[Key, Any]]:
    yield path, value
    if len(path) > MAX_DEPTH or isinstance(value, (*_OPAQUE, Enum)):
        return
    for key, item in _members(value):
        yield from _nested((*path, key), item)


def _members(value: Any) -> list[tuple[object, Any]]:
    try:
        if isinstance(value, list | tuple | deque):
            return list(itertools.islice(enumerate(value), MAX_ITEMS))
        # Not `vars`, which would run a proxy's own code.
        members = value if isinstance(value, dict) else object.__getattribute__(value, "__dict__")
        return list(itertools.islice(members.items(), MAX_ITEMS))
    except AttributeError, RuntimeError:  # it has none, or another thread is changing them
        return []


def _summary(value: Any) -> object:
    """None for a value that cannot be compared."""
    match value:
        case None | bool() | np.bool_() | str() | Enum():
            return repr(value)
        case numbers.Integral():
            return int(value)
        case numbers.Real():
            return float(value) if value == value else "nan"
        case np.ndarray() if not value.dtype.hasobject:
            sample = value.flat[:: 1 + value.size // MAX_ARRAY_ITEMS]
            return value.shape, zlib.crc32(sample.tobytes())
        case list() | tuple() | deque() | set() | Mapping():
            return len(value)
        case FunctionType():
            return value
    return None
