"""Weights from a new node to the outputs that make the agent act otherwise when it fires."""

import numpy as np
from numpy.random import Generator

from alfagent.genome import Floats
from alfagent.policies.network import Doubles, Head
from alfagent.records import State

type Move = tuple[int, int]  # an output, and 1 to raise it or 0 to lower it

P = dict(more=0.35, margin=1.0, prior=8, floor=0.02)


class Steering:
    """Draws changes of action, and learns which kinds tend to lead somewhere."""

    def __init__(self, heads: Doubles) -> None:
        widths = np.where(heads[:, 0] == Head.CHOICE, heads[:, 2] - heads[:, 1] + 1, 1).astype(int)
        self._head_of = np.repeat(np.arange(len(heads)), widths).tolist()
        self._kinds = heads[self._head_of, 0].astype(int).tolist()
        starts = (np.cumsum(widths) - widths).tolist()
        self._spans = [slice(start, start + n) for start, n in zip(starts, widths, strict=True)]
        self._tries = np.zeros((len(self._head_of), 2))
        self._gains = np.zeros((len(self._head_of), 2))

    def draw(self, sums: Floats, rng: Generator) -> tuple[Floats, list[Move]]:
        """Weights that turn the outputs' `sums` into another action, and the moves that they make."""
        directions = [self._direction(output, sums, rng) for output in range(len(sums))]
        moves = np.arange(len(sums)), directions
        odds = (self._gains[moves] + 1) / (self._tries[moves] + P["prior"]) + P["floor"]
        # Exponential clocks: their order is a weighted draw without replacement.
        order = (rng.standard_exponential(len(sums)) / odds).argsort().tolist()
        weights, made = np.zeros(len(sums), np.float32), {}
        for output in order:
            head, direction = self._head_of[output], directions[output]
            if head not in made and (push := self._push(output, direction, sums, rng)):
                weights[output], made[head] = push, (output, direction)
                if rng.random() >= P["more"]:
                    break
        return weights, list(made.values())

    def learn(self, moves: list[Move], gained: bool) -> None:
        for move in moves:
            self._tries[move] += 1
            self._gains[move] += gained

    def state(self) -> State:
        return {"tries": self._tries.copy(), "gains": self._gains.copy()}

    def restore(self, state: State) -> None:
        self._tries[:], self._gains[:] = state["tries"], state["gains"]

    def _direction(self, output: int, sums: Floats, rng: Generator) -> int:
        if self._kinds[output] == Head.BUTTON:
            return int(sums[output] <= 0)
        return int(self._kinds[output] == Head.CHOICE or rng.random() < 0.5)

    def _push(self, output: int, direction: int, sums: Floats, rng: Generator) -> float:
        """The weight that makes a move, or 0 if the agent already does that."""
        beyond = (1 if direction else -1) * P["margin"] * (0.25 + rng.random())
        if self._kinds[output] != Head.CHOICE:
            crosses_zero = (sums[output] > 0) != direction
            return float(beyond - sums[output] * crosses_zero)
        span = self._spans[self._head_of[output]]
        chosen = span.start + int(sums[span].argmax())
        return 0.0 if chosen == output else float(sums[chosen] - sums[output] + beyond)
