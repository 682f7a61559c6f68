"""What joins a network to an environment: the spaces, and the scaling of the inputs."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from alfagent.errors import InputError
from alfagent.genome import Floats
from alfagent.policies.network import Doubles, Network, act
from alfagent.policies.spaces import (
    Space,
    action_heads,
    action_maker,
    check_spaces,
    leaves,
    space_from_state,
    space_to_state,
)
from alfagent.records import State
from alfagent.runtime.jit import kernel

_HUGE = 1e18  # some environments write "unbounded" as the largest float


class Interface:
    """An input is `(flattened observation - scaling[0]) * scaling[1]`."""

    def __init__(
        self, observation_space: Space, action_space: Space, scaling: Doubles | None = None
    ) -> None:
        check_spaces(observation_space, action_space)
        self.observation_space, self.action_space = observation_space, action_space
        self.n_inputs = spaces.flatdim(observation_space)
        self.n_outputs = spaces.flatdim(action_space)
        self.heads = action_heads(action_space)
        if scaling is None:
            scaling = _unscaled(self.n_inputs)
        self.scaling = np.array(scaling, np.float64, order="C")
        if self.scaling.shape != (2, self.n_inputs) or not np.isfinite(self.scaling).all():
            raise InputError("The input scaling does not fit the observation space.")
        self.flatten = _flattener(observation_space)
        self.make_action = action_maker(action_space)

    def __reduce__(self) -> tuple[Any, ...]:
        return Interface, (self.observation_space, self.action_space, self.scaling)

    @property
    def is_unscaled(self) -> bool:
        return np.array_equal(self.scaling, _unscaled(self.n_inputs))

    def fitted_to(self, observations: NDArray[Any]) -> Interface:
        """The same spaces, scaled so that these flattened observations are of about unit size."""
        sizes = np.cumsum([spaces.flatdim(leaf) for leaf in leaves(self.observation_space)])
        columns = np.split(observations.astype(np.float64), sizes[:-1], axis=1)
        parts = map(_fit_scaling, leaves(self.observation_space), columns, strict=True)
        return Interface(self.observation_space, self.action_space, np.hstack(list(parts)))

    def scale(self, observations: NDArray[Any]) -> Floats:
        """Flattened observations, a row each, as the network gets them."""
        inputs = np.empty(observations.shape, np.float32)
        for observation, row in zip(observations, inputs, strict=True):
            _scale(self.scaling, observation, row)
        return inputs

    def check_fits(self, observation_space: Space, action_space: Space) -> None:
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
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        saved_spaces = map(space_from_state, (state["observation_space"], state["action_space"]))
        observation_space, action_space = saved_spaces
        return cls(observation_space, action_space, state["scaling"])


def flat_dtype(space: Space) -> type[np.floating[Any]]:
    """The type of a flattened observation: one of two, so that few kernels are compiled."""
    narrow = isinstance(space, spaces.Box) and np.can_cast(space.dtype, np.float32)
    return np.float32 if narrow else np.float64


def _flattener(space: Space) -> Callable[[Any], NDArray[Any]]:
    """Gymnasium's flattening."""
    dtype = flat_dtype(space)
    if isinstance(space, spaces.Box):  # the same result in a fifth of the time
        return lambda observation: np.asarray(observation, dtype).ravel()
    return lambda observation: np.asarray(spaces.flatten(space, observation), dtype)


def _unscaled(n_inputs: int) -> Doubles:
    return np.repeat([[0.0], [1.0]], n_inputs, axis=1)


def _fit_scaling(space: Space, samples: Doubles) -> Doubles:
    unscaled = _unscaled(samples.shape[1])
    if not isinstance(space, spaces.Box):
        return unscaled
    low, high = (bound.ravel().astype(np.float64) for bound in (space.low, space.high))
    normalised = np.isin(low, (-1, 0)) & (high == 1)
    if normalised.all():
        return unscaled
    # Bounds are often far too wide, so what was seen counts for more. Where a quantity swings
    # about zero, as a speed does, zero says more still.
    median, seen = np.median(samples, axis=0), 2 * samples.std(axis=0)
    centre = np.where((samples.min(axis=0) < 0) & (np.abs(median) < seen / 2), 0, median)
    radius = np.where(low < high, high / 2 - low / 2, 1)
    # What hardly moved under random play may move a lot under better play.
    least = np.where(radius < _HUGE, np.minimum(radius, 1) / 100, 1e-6)
    guess = np.minimum(radius, np.maximum(np.abs(centre), 1))
    spread = np.where(seen > np.maximum(least, 1e-6 * np.abs(centre)), seen, guess)
    spread[normalised] = 1
    if np.dtype(space.dtype).kind != "f":  # a byte of RAM can stay put, then use its whole range
        narrow = radius <= 128
        centre[narrow], spread[narrow] = (low + radius)[narrow], radius[narrow]
    return np.stack([centre, 1 / spread])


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
    """Fill `inputs` and `action`. False if the observation is not finite or of the wrong size."""
    usable = _scale(scaling, observation, inputs)
    if usable:
        act(network, values, inputs, action)
    return usable
