"""Output weights for a detector node, so that the agent takes a chosen action when it fires."""

import math

import numpy as np
from numpy.random import Generator

from alfagent.genome import Floats
from alfagent.policies.network import Doubles, Head, Network, act
from alfagent.runtime.jit import kernel
from alfagent.search.alf.variation import pick


class Steering:
    """Draws target actions: flat actions of shape (n_components,), with NaN for "unchanged".

    Args:
        heads: shape (n_components, 3), as in `Network`.
        useful_actions: the targets that the environment suggests, of shape (n, n_components).
    """

    def __init__(self, heads: Doubles, useful_actions: Doubles | None) -> None:
        self._heads, self._useful = heads, useful_actions

    def draw_target(self, current: Doubles, rng: Generator) -> Doubles:
        """A useful action that differs from `current`, or else a change to one component."""
        if self._useful is not None:
            for _ in range(len(self._useful)):
                target: Doubles = self._useful[pick(rng, len(self._useful))]
                if misses(current, target):
                    return target
        target, component = np.full(len(current), np.nan), pick(rng, len(current))
        head, low, high = self._heads[component].tolist()
        if head in (Head.BUTTON, Head.CHOICE):
            shift = 1 + pick(rng, int(high - low))
            target[component] = low + (current[component] - low + shift) % (high - low + 1)
        elif head == Head.RANGE and math.isfinite(high - low):
            target[component] = rng.uniform(low, high)
        else:
            target[component] = min(max(rng.normal(current[component]), low), high)
        return target


@kernel
def misses(action: Doubles, target: Doubles) -> bool:
    """Whether `action` differs from `target` in a component that is not NaN there."""
    missed = False
    for i in range(len(action)):
        missed |= action[i] != target[i] and not math.isnan(target[i])
    return missed


@kernel
def steer(network: Network, inputs: Floats, step: int, target: Doubles, margin: float) -> Floats:
    """What to add to the outputs' pre-activations so that the action at `step` is `target`.

    `inputs` is the episode, of shape (steps, n_inputs), and the result has shape (n_outputs,).
    A discrete action wins by `margin`.
    """
    n_nodes = len(network.activations)
    values = np.zeros(1 + network.n_inputs + 2 * n_nodes + network.n_outputs, np.float32)
    values[0], action = 1, np.empty(len(target))
    for earlier in range(0 if network.recurrent else step, step + 1):
        act(network, values, inputs[earlier], action)
    sums, weights = values[-network.n_outputs :], np.zeros(network.n_outputs, np.float32)
    output = 0
    for i in range(len(target)):
        head, low, high = int(network.heads[i, 0]), network.heads[i, 1], network.heads[i, 2]
        if action[i] != target[i] and not math.isnan(target[i]):
            if head == Head.BUTTON:
                weights[output] = (margin if target[i] else -margin) - sums[output]
            elif head == Head.CHOICE:
                winner, wanted = output + int(action[i] - low), output + int(target[i] - low)
                weights[wanted] = sums[winner] - sums[wanted] + margin
            elif head == Head.LINEAR:
                weights[output] = target[i] - min(max(0.0, low), high) - sums[output]
            elif math.isfinite(high - low):
                squashed = (2 * target[i] - low - high) / (high - low)
                weights[output] = math.atanh(0.999 * squashed) - sums[output]
            else:
                weights[output] = target[i] - sums[output]
        output += int(high - low) + 1 if head == Head.CHOICE else 1
    return weights
