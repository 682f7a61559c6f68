"""The policies: a genome with Stable-Baselines3's `predict` method."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from alfagent.config import check_choice
from alfagent.errors import InputError
from alfagent.genome import Floats, Genome
from alfagent.policies.interface import Interface, scale_and_act
from alfagent.policies.network import Doubles, Network, build_network
from alfagent.policies.observations import batch_item, batch_size
from alfagent.policies.spaces import Space
from alfagent.runtime.jit import kernel

type Memory = tuple[Floats, ...]


class Policy:
    """Maps observations to actions. It is immutable: the caller holds any recurrent state."""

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
        self._initial_values = self.network.new_values()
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

        Args:
            observation: a member of the observation space, or a batch with a leading axis.
            state: what the previous call returned, or None at the start of an episode. It is a
                tuple of one array of shape (batch, n_nodes), and None for a feed-forward policy.
            episode_start: shape (batch,). The state of each true row is reset to zeros.
            deterministic: ignored, since the policy is always deterministic.
        """
        rows, batched = self._flatten(observation)
        values = self._initial_values[None].repeat(len(rows), axis=0)
        if self.recurrent and state is not None:
            self._load_state(values, state, episode_start)
        actions = np.empty((len(rows), len(self.interface.heads)))
        if not _act_on_rows(self.network, values, self.interface.scaling, rows, actions):
            raise InputError("The observation holds NaN or infinity.")
        next_state = (values[:, self.network.memory],) if self.recurrent else None
        return self.interface.make_action(actions if batched else actions[0]), next_state

    def _flatten(self, observation: Any) -> tuple[NDArray[Any], bool]:
        """The flattened observations, of shape (batch, n_inputs), and whether they are a batch."""
        space, flatten = self.observation_space, self.interface.flatten
        if type(observation) is np.ndarray and observation.shape == self._box_shape:
            return flatten(observation)[None], False
        if _is_reset_result(space, observation):
            raise InputError(
                "predict() got the (observation, info) pair that reset() returns. "
                "Unpack it first: observation, info = env.reset()"
            )
        size = batch_size(space, observation)
        if self._box_shape is not None:
            return flatten(observation).reshape(-1, self.interface.n_inputs), size is not None
        if size is None:
            return flatten(observation)[None], False
        rows = [flatten(batch_item(space, observation, index)) for index in range(size)]
        return np.array(rows).reshape(size, self.interface.n_inputs), True

    def _load_state(self, values: Floats, state: Memory, episode_start: Any) -> None:
        memory = values[:, self.network.memory]
        if np.shape(state) != (1, *memory.shape):
            raise InputError("state must be None, or what this agent returned for this batch.")
        memory[:] = state[0]
        if episode_start is not None:
            if np.shape(episode_start) not in ((), (1,), (len(memory),)):
                raise InputError("episode_start must hold one boolean for each observation.")
            memory[np.broadcast_to(np.asarray(episode_start, bool), len(memory))] = 0


class MlpPolicy(Policy):
    """Feed-forward: a connection always leads to a later layer."""


class RecurrentPolicy(Policy):
    """May evolve recurrent connections, which read activations of the previous step."""

    recurrent = True


POLICIES: dict[str, type[Policy]] = {cls.__name__: cls for cls in (MlpPolicy, RecurrentPolicy)}


def policy_class(policy: str | type[Policy]) -> type[Policy]:
    """The class with this name. Any subclass of `Policy` is returned as it is."""
    if isinstance(policy, type) and issubclass(policy, Policy):
        return policy
    check_choice("policy", policy, POLICIES)
    return POLICIES[str(policy)]


def _is_reset_result(space: Space, observation: Any) -> bool:
    ends_in_dict = isinstance(space, spaces.Tuple) and isinstance(space[-1], spaces.Dict)
    is_pair = isinstance(observation, tuple) and len(observation) == 2
    return is_pair and isinstance(observation[1], dict) and not ends_in_dict


@kernel
def _act_on_rows(
    network: Network, values: Floats, scaling: Doubles, rows: NDArray[Any], actions: Doubles
) -> bool:
    inputs = np.empty(network.n_inputs, np.float32)
    usable = True
    for i in range(len(rows)):
        usable &= scale_and_act(network, values[i], scaling, rows[i], inputs, actions[i])
    return usable
