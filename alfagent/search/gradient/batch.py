"""Episodes laid end to end, with a row for each step and one more after each episode."""

from typing import Any, NamedTuple, Self

import numpy as np

from alfagent.genome import Floats
from alfagent.policies.exploration import Experience
from alfagent.policies.network import Doubles
from alfagent.policies.products import Sparse
from alfagent.runtime.jit import kernel
from alfagent.search.gradient.mlp import Indices


class Batch(NamedTuple):
    inputs: Sparse
    samples: Floats
    rewards: Doubles
    last: Indices  # the row after each episode, in which only the inputs mean anything
    terminal: Indices  # those of them after which nothing follows
    steps: Indices  # the other rows

    @classmethod
    def of(cls, episodes: list[Experience]) -> Self:
        ends = np.cumsum([len(each.rewards) for each in episodes])
        last = ends + np.arange(len(ends))

        def padded(parts: list[Any]) -> Any:
            return np.insert(np.concatenate(parts), ends, 0, axis=0)

        return cls(
            inputs=Sparse.stacked([each.inputs for each in episodes]),
            samples=padded([each.samples for each in episodes]),
            rewards=padded([each.rewards for each in episodes]),
            last=last,
            terminal=last[[each.terminated for each in episodes]],
            steps=np.delete(np.arange(last[-1] + 1), last),
        )

    def advantages(self, values: Doubles, discount: float, traces: Doubles) -> Doubles:
        """Generalised advantage estimation (Schulman et al., 2016), from a value for each row.

        `traces` has a lambda for each row: how much of its advantage the row before it shares.
        """
        return _advantages(self.rewards, values, self.last, discount, traces)


@kernel
def _advantages(
    rewards: Doubles, values: Doubles, last: Indices, discount: float, traces: Doubles
) -> Doubles:
    result, first = np.zeros(len(rewards)), 0
    for stop in last:
        for t in range(stop - 1, first - 1, -1):
            error = rewards[t] + discount * values[t + 1] - values[t]
            result[t] = error + discount * traces[t + 1] * result[t + 1]
        first = stop + 1
    return result
