"""The latest batches of episodes, from which PPO learns more than once (Queeney et al., 2021)."""

from collections import deque

import numpy as np

from alfagent.genome import Floats
from alfagent.policies.exploration import Experience
from alfagent.policies.network import Doubles
from alfagent.search.gradient import losses

MAX_ENTRIES = 10_000_000  # non-zero inputs in all, beyond which only the newest batch is kept


class Window:
    """Holds at most `size` batches."""

    def __init__(self, heads: Doubles, size: int) -> None:
        self._heads = heads
        self._batches: deque[tuple[list[Experience], Floats]] = deque(maxlen=size)

    def __len__(self) -> int:
        return len(self._batches)

    def add(self, episodes: list[Experience], deviation: float) -> None:
        """`deviation` is that of the episodes' noise."""
        samples = np.concatenate([each.samples for each in episodes])
        outputs = samples - np.concatenate([each.noise for each in episodes])
        played = losses.log_probabilities(self._heads, outputs, deviation, samples)
        self._batches.append((episodes, played))
        while len(self) > 1 and sum(len(e.inputs.entries) for e in self.episodes()) > MAX_ENTRIES:
            self._batches.popleft()

    def clear(self) -> None:
        self._batches.clear()

    def episodes(self) -> list[Experience]:
        return [each for episodes, _ in self._batches for each in episodes]

    def log_probabilities(self) -> Floats:
        """Of each step's action, under the policy that played it."""
        return np.concatenate([played for _, played in self._batches])
