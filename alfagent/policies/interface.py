"""The link between a network and an environment: the spaces, input scaling and action heads."""

import copy
import math
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from alfagent.errors import InputError
from alfagent.genome import Floats
from alfagent.policies.actions import action_heads, action_maker, sampling_space
from alfagent.policies.network import Doubles, Network, act
from alfagent.policies.observations import flattener
from alfagent.policies.space_state import space_from_state, space_to_state
from alfagent.policies.spaces import Space, check_spaces, leaves
from alfagent.records import State
from alfagent.runtime.jit import kernel

_HUGE = 1e18  # some environments write "unbounded" as the largest float


class Interface:
    """Converts observations to a network's inputs, and its outputs to actions.

    Args:
        observation_space: a Box, Discrete, MultiDiscrete or MultiBinary, or a Tuple or Dict of
            those.
        action_space: a Box, Discrete, MultiDiscrete or MultiBinary.
        scaling: shape (2, n_inputs). The inputs are `(flattened observation - scaling[0]) *
            scaling[1]`. By default they are not scaled.
        linear_heads: whether unbounded action components get `Head.LINEAR`. It is false only
            for agents that were saved without this flag, so that they act as they were trained to.
    """

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        scaling: Doubles | None = None,
        linear_heads: bool = True,
    ) -> None:
        check_spaces(observation_space, action_space)
        space_to_state(observation_space)  # refuse now what could not be saved after training
        self.observation_space, self.action_space = observation_space, action_space
        self.n_inputs = spaces.flatdim(observation_space)
        self.n_outputs = spaces.flatdim(action_space)
        self.linear_heads = linear_heads
        self.heads = action_heads(action_space, linear_heads)
        if scaling is None:
            scaling = _unscaled(self.n_inputs)
        self.scaling = np.array(scaling, np.float64, order="C")
        if self.scaling.shape != (2, self.n_inputs) or not np.isfinite(self.scaling).all():
            raise InputError("The input scaling does not fit the observation space.")
        self.flatten = flattener(observation_space)
        self.make_action = action_maker(action_space)

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = self.observation_space, self.action_space, self.scaling, self.linear_heads
        return Interface, arguments

    @property
    def is_unscaled(self) -> bool:
        return np.array_equal(self.scaling, _unscaled(self.n_inputs))

    def fitted_to(self, observations: NDArray[Any]) -> Interface:
        """A copy that scales these flattened observations, of shape (n, n_inputs), to about ±1."""
        sizes = np.cumsum([spaces.flatdim(leaf) for leaf in leaves(self.observation_space)])
        columns = np.split(observations.astype(np.float64), sizes[:-1], axis=1)
        parts = map(_fit_scaling, leaves(self.observation_space), columns, strict=True)
        scaling = np.hstack(list(parts))
        return Interface(self.observation_space, self.action_space, scaling, self.linear_heads)

    def scale(self, observations: NDArray[Any]) -> Floats:
        """The network's inputs for flattened observations. Both have shape (n, n_inputs)."""
        inputs = np.empty(observations.shape, np.float32)
        for observation, row in zip(observations, inputs, strict=True):
            _scale(self.scaling, observation, row)
        return inputs

    def random_action_space(self) -> Space:
        """A copy of the action space to seed and sample for random play.

        Its samples are of moderate size where a bound stands for infinity.
        """
        return (sampling_space if self.linear_heads else copy.deepcopy)(self.action_space)

    def check_fits(self, observation_space: Space, action_space: Space) -> None:
        """Raise an InputError unless an environment with these spaces can be played."""
        for name, ours, theirs in [
            ("observation", self.observation_space, observation_space),
            ("action", self.action_space, action_space),
        ]:
            if ours != theirs:
                raise InputError(
                    f"The agent's {name} space is {ours}, but the environment's is {theirs}."
                )

    def state(self) -> State:
        return {
            "observation_space": space_to_state(self.observation_space),
            "action_space": space_to_state(self.action_space),
            "scaling": self.scaling,
            "linear_heads": self.linear_heads,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(
            space_from_state(state["observation_space"]),
            space_from_state(state["action_space"]),
            state["scaling"],
            bool(state.get("linear_heads", False)),
        )


def _unscaled(n_inputs: int) -> Doubles:
    return np.repeat([[0.0], [1.0]], n_inputs, axis=1)


def _fit_scaling(space: Space, samples: Doubles) -> Doubles:
    """The scaling of one leaf space, of shape (2, size), from samples of shape (n, size)."""
    unscaled = _unscaled(samples.shape[1])
    if not isinstance(space, spaces.Box):
        return unscaled
    low, high = (bound.ravel().astype(np.float64) for bound in (space.low, space.high))
    normalised = np.isin(low, (-1, 0)) & (high == 1)
    if normalised.all():
        return unscaled
    # Declared bounds are often far too wide, so the samples set the scale. A quantity that
    # varies around zero, such as a velocity, stays centred on zero to keep its sign.
    median, observed = np.median(samples, axis=0), 2 * samples.std(axis=0)
    centre = np.where((samples.min(axis=0) < 0) & (np.abs(median) < observed / 2), 0, median)
    radius = np.where(low < high, high / 2 - low / 2, 1)
    # An input that is almost constant under random play may vary widely under a better policy.
    least = np.where(radius < _HUGE, np.minimum(radius, 1) / 100, 1e-6)
    fallback = np.minimum(radius, np.maximum(np.abs(centre), 1))
    scale = np.where(observed > np.maximum(least, 1e-6 * np.abs(centre)), observed, fallback)
    scale[normalised] = 1
    if np.dtype(space.dtype).kind != "f":  # a byte of RAM may be constant, then use its full range
        narrow = radius <= 128
        centre[narrow], scale[narrow] = (low + radius)[narrow], radius[narrow]
    return np.stack([centre, 1 / scale])


@kernel
def _scale(scaling: Doubles, observation: NDArray[Any], inputs: Floats) -> bool:
    if len(observation) != len(inputs):
        return False
    finite = True
    for i in range(len(inputs)):
        inputs[i] = (observation[i] - scaling[0, i]) * scaling[1, i]
        finite &= math.isfinite(inputs[i])
    return finite


@kernel
def scale_and_act(
    network: Network,
    values: Floats,
    scaling: Doubles,
    observation: NDArray[Any],
    inputs: Floats,
    action: Doubles,
) -> bool:
    """Scale a flattened observation into `inputs`, then call `act`.

    `observation` and `inputs` have shape (n_inputs,), and `action` has shape (n_components,).
    Returns False, without acting, if the observation is not finite or has the wrong size.
    """
    usable = _scale(scaling, observation, inputs)
    if usable:
        act(network, values, inputs, action)
    return usable
