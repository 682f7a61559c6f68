"""A network as a stochastic policy: noise is added to its outputs before they become an action.

Gumbel noise makes a choice a draw from the softmax, logistic noise makes a button a Bernoulli
draw, and a continuous component gets Gaussian noise.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from alfagent.genome import Floats
from alfagent.policies.network import Doubles, Head, Network, decode
from alfagent.policies.products import Sparse
from alfagent.runtime.jit import kernel

FORCE = 100.0  # noise beyond this was added on purpose, to force an action
_TINY = np.float32(1e-30)


class Waypoint(NamedTuple):
    step: int
    place: int  # before that step
    snapshot: Any


class Experience(NamedTuple):
    """An episode of a stochastic policy, or a part of one."""

    inputs: Sparse  # (steps + 1, n_inputs): before each step, and after the last
    samples: Floats  # (steps, n_outputs): the outputs with their noise
    noise: Floats  # (steps, n_outputs)
    rewards: Doubles  # (steps,)
    waypoints: list[Waypoint]
    terminated: bool = False
    truncated: bool = False  # by the environment, and not by a limit of ours
    success: bool = False

    @property
    def ended(self) -> bool:
        return self.terminated or self.truncated

    def is_forced(self) -> NDArray[np.bool_]:
        """For each step."""
        return np.asarray((np.abs(self.noise) > FORCE).any(axis=1))

    def until(self, step: int) -> Experience:
        if step == len(self.rewards):
            return self
        arrays = self.samples[:step], self.noise[:step], self.rewards[:step]
        waypoints = [each for each in self.waypoints if each.step < step]
        return Experience(self.inputs.head(step + 1), *arrays, waypoints)

    @staticmethod
    def joined(parts: list[Experience]) -> Experience:
        """Each part begins where the one before it ends."""
        *earlier, last = parts
        if not earlier:
            return last
        offsets = itertools.accumulate((len(each.rewards) for each in earlier), initial=0)
        return last._replace(
            inputs=Sparse.stacked([e.inputs.head(len(e.rewards)) for e in earlier] + [last.inputs]),
            samples=np.vstack([each.samples for each in parts]),
            noise=np.vstack([each.noise for each in parts]),
            rewards=np.concatenate([each.rewards for each in parts]),
            waypoints=[
                Waypoint(offset + step, place, snapshot)
                for part, offset in zip(parts, offsets, strict=True)
                for step, place, snapshot in part.waypoints
            ],
        )


def is_discrete(heads: Doubles) -> bool:
    """An action's components are all discrete or all continuous."""
    return heads[0, 0] in (Head.BUTTON, Head.CHOICE)


def draw_noise(heads: Doubles, shape: tuple[int, int], deviation: float, rng: Generator) -> Floats:
    """`shape` is (steps, n_outputs). Only continuous components use `deviation`."""
    if heads[0, 0] == Head.CHOICE:
        return -np.log(rng.standard_exponential(shape, np.float32) + _TINY)  # as `gumbel`, faster
    if heads[0, 0] == Head.BUTTON:
        return rng.logistic(size=shape).astype(np.float32)
    return rng.standard_normal(shape, np.float32) * deviation


@kernel
def perturb(
    network: Network, values: Floats, noise: Floats, sample: Floats, action: Doubles
) -> None:
    """After a forward pass, write the noisy outputs into `sample`, and their action."""
    first = len(values) - network.n_outputs
    for i in range(network.n_outputs):
        sample[i] = values[first + i] + noise[i]
    decode(network.heads, sample, action)


@kernel
def log_probability(
    heads: Doubles, outputs: Floats, deviation: float, sample: Floats, slopes: Floats
) -> float:
    """Of the action that `sample` stands for, up to a constant. The arrays are (n_outputs,).

    `slopes`, of shape (2, n_outputs), gets its derivatives by the outputs, and the entropy's.
    """
    total, o = 0.0, 0
    for component in range(len(heads)):
        head, width = int(heads[component, 0]), 1
        if head == Head.CHOICE:
            width = int(heads[component, 2] - heads[component, 1]) + 1
            total += _categorical(outputs, sample, o, o + width, slopes)
        elif head == Head.BUTTON:
            logit, pressed = outputs[o], sample[o] > 0
            p = 1 / (1 + math.exp(-logit))
            total += pressed * logit - max(logit, 0) - math.log1p(math.exp(-abs(logit)))
            slopes[0, o], slopes[1, o] = pressed - p, -logit * p * (1 - p)
        else:
            z = (sample[o] - outputs[o]) / deviation
            total -= z * z / 2 + math.log(deviation)
            slopes[0, o], slopes[1, o] = z / deviation, 0
        o += width
    return total


@kernel
def _categorical(logits: Floats, sample: Floats, first: int, stop: int, slopes: Floats) -> float:
    chosen, highest = first, logits[first]
    for i in range(first, stop):
        chosen, highest = i if sample[i] > sample[chosen] else chosen, max(highest, logits[i])
    total = mean_logit = 0.0
    for i in range(first, stop):
        slopes[0, i] = weight = math.exp(logits[i] - highest)
        total, mean_logit = total + weight, mean_logit + weight * logits[i]
    for i in range(first, stop):
        p = slopes[0, i] / total
        slopes[0, i], slopes[1, i] = (i == chosen) - p, p * (mean_logit / total - logits[i])
    return float(logits[chosen] - highest - math.log(total))
