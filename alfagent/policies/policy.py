"""The policies: a genome behind Stable-Baselines3's `predict`."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from alfagent.config import check_choice
from alfagent.errors import InputError
from alfagent.genome import Floats, Genome
from alfagent.policies.interface import Interface, scale_and_act
from alfagent.policies.network import Doubles, Network, build_network
from alfagent.policies.spaces import Space
from alfagent.runtime.jit import kernel

type Memory = tuple[Floats, ...]


class Policy:
    """An agent that can play. It never changes, and keeps nothing between calls."""

    recurrent: ClassVar[bool] = False

    def __init__(self, genome: Genome, interface: Interface) -> None:
        if (genome.n_inputs, genome.n_outputs) != (interface.n_inputs, interface.n_outputs):
            raise InputError("The genome does not fit the observation and action spaces.")
        self.genome, self.interface = genome, interface
        self.observation_space = interface.observation_space
        self.action_space = interface.action_space
        self.network = build_network(genome, interface.heads)
        if self.network.recurrent and not self.recurrent:
            raise InputError("The genome has feedback connections, so it needs RecurrentPolicy.")
        self._first_values = self.network.new_values()
        is_box = isinstance(self.observation_space, spaces.Box)
        self._box_shape = self.observation_space.shape if is_box else None

    @property
    def n_hidden(self) -> int:
        return self.genome.n_hidden

    @property
    def n_connections(self) -> int:
        return self.genome.n_connections

    def predict(
        self,
        observation: Any,
        state: Memory | None = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[Any, Memory | None]:
        """The action for one observation, or the actions for a batch, and the next `state`.

        An evolved network has no noise of its own, so `deterministic` changes nothing.
        """
        rows, batched = self._flatten(observation)
        values = self._first_values[None].repeat(len(rows), axis=0)
        if self.recurrent and state is not None:
            self._recall(values, state, episode_start)
        actions = np.empty((len(rows), len(self.interface.heads)))
        if not _act_on_rows(self.network, values, self.interface.scaling, rows, actions):
            raise InputError("The observation holds NaN or infinity.")
        next_state = (values[:, self.network.memory],) if self.recurrent else None
        return self.interface.make_action(actions if batched else actions[0]), next_state

    def _flatten(self, observation: Any) -> tuple[NDArray[Any], bool]:
        """A row for each observation, and whether they came as a batch."""
        space, flatten = self.observation_space, self.interface.flatten
        if type(observation) is np.ndarray and observation.shape == self._box_shape:
            return flatten(observation)[None], False
        if _is_reset_result(space, observation):
            raise InputError(
                "predict() got the (observation, info) pair that reset() returns. "
                "Unpack it first: observation, info = env.reset()"
            )
        size = _batch_size(space, observation)
        if self._box_shape is not None:
            return flatten(observation).reshape(-1, self.interface.n_inputs), size is not None
        if size is None:
            return flatten(observation)[None], False
        rows = [flatten(_row(space, observation, index)) for index in range(size)]
        return np.array(rows).reshape(size, self.interface.n_inputs), True

    def _recall(self, values: Floats, state: Memory, episode_start: Any) -> None:
        memory = values[:, self.network.memory]
        if np.shape(state) != (1, *memory.shape):
            raise InputError("state must be None, or what this agent returned for this batch.")
        memory[:] = state[0]
        if episode_start is not None:
            memory[np.broadcast_to(np.asarray(episode_start, bool), len(memory))] = 0


class MlpPolicy(Policy):
    """Feed-forward: a connection always leads to a later layer."""


class RecurrentPolicy(Policy):
    """May evolve feedback, which reads the previous step."""

    recurrent = True


POLICIES: dict[str, type[Policy]] = {cls.__name__: cls for cls in (MlpPolicy, RecurrentPolicy)}


def policy_class(policy: str | type[Policy]) -> type[Policy]:
    if isinstance(policy, type) and issubclass(policy, Policy):
        return policy
    check_choice("policy", policy, POLICIES)
    return POLICIES[str(policy)]


def _is_reset_result(space: Space, observation: Any) -> bool:
    ends_in_dict = isinstance(space, spaces.Tuple) and isinstance(space[-1], spaces.Dict)
    is_pair = isinstance(observation, tuple) and len(observation) == 2
    return is_pair and isinstance(observation[1], dict) and not ends_in_dict


def _batch_size(space: Space, observation: Any) -> int | None:
    """How many observations a batch holds, or None for a single one."""
    if isinstance(space, spaces.Dict):
        if isinstance(observation, Mapping) and all(key in observation for key in space):
            sizes = {_batch_size(part, observation[key]) for key, part in space.items()}
            if len(sizes) == 1:
                return sizes.pop()
    elif isinstance(space, spaces.Tuple):
        if isinstance(observation, tuple | list | np.ndarray) and len(observation) == len(space):
            sizes = set(map(_batch_size, space, observation, strict=True))
            if len(sizes) == 1:
                return sizes.pop()
    elif (shape := np.shape(observation)) == space.shape:
        return None
    elif shape and shape[1:] == space.shape:
        return int(shape[0])
    else:
        raise InputError(f"An observation of shape {shape} is not one of {space}, nor a batch.")
    raise InputError(f"The observation is not one of {space}, nor a batch of them.")


def _row(space: Space, batch: Any, index: int) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _row(part, batch[key], index) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_row(part, rows, index) for part, rows in zip(space, batch, strict=True))
    return batch[index]


@kernel
def _act_on_rows(
    network: Network, values: Floats, scaling: Doubles, rows: NDArray[Any], actions: Doubles
) -> bool:
    inputs = np.empty(network.n_inputs, np.float32)
    usable = True
    for i in range(len(rows)):
        usable &= scale_and_act(network, values[i], scaling, rows[i], inputs, actions[i])
    return usable
