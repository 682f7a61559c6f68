"""Playing one episode, from its start or from a snapshot."""

import math
import random
from typing import Any, NamedTuple, Self

import numpy as np

from alfagent.config import is_whole
from alfagent.envs.capabilities import Env, Resumable, place_reader, simulator_of, success_key_of
from alfagent.errors import EpisodeError
from alfagent.genome import Floats
from alfagent.policies.interface import Interface, scale_and_act
from alfagent.policies.network import Network
from alfagent.records import NO_PLACE, SNAPSHOT_INTERVAL, Trajectory
from alfagent.runtime.interrupts import check_interrupt

SAMPLE_SIZE = 32  # of a watched episode


class RolloutSpec(NamedTuple):
    network: Network
    seed: int
    max_steps: int
    recorded: bool = False
    sampled: bool = False  # a sample of its inputs is wanted
    # To resume an episode: the environment, and the network's values, at that point.
    snapshot: Any = None
    values: Floats | None = None
    enough: float = math.inf  # stop once this much reward is gained


class EpisodeResult(NamedTuple):
    total_reward: float
    success: bool
    steps: int
    trajectory: Trajectory | None  # of these steps alone
    observation_sample: Floats | None = (
        None  # the inputs at a few of these steps, if it was watched
    )

    @classmethod
    def repeating(cls, trajectory: Trajectory) -> Self:
        """Of an episode that need not be played, because it would be this one again."""
        return cls(trajectory.total_reward, trajectory.success, 0, trajectory)


class RolloutRunner:
    """Plays episodes on one environment, through all of its wrappers."""

    def __init__(self, env: Env, interface: Interface) -> None:
        self.env, self._interface = env, interface
        self._place, self._success_key = place_reader(env), success_key_of(env)
        self._snapshot = env.snapshot if isinstance(env, Resumable) else None
        self._simulator = simulator_of(env) if interface.is_unscaled else None

    @property
    def is_compiled(self) -> bool:
        """If so, `play` releases the interpreter lock and may be called from several threads."""
        return self._simulator is not None

    def play(self, episode: RolloutSpec) -> EpisodeResult:
        network = episode.network
        values = network.new_values() if episode.values is None else episode.values.copy()
        if self._simulator is None:
            return self._step_through(episode, values)
        start = (
            self._simulator.start(episode.seed) if episode.snapshot is None else episode.snapshot
        )
        trajectory = self._simulator.play(start, network, values, episode.max_steps, episode.enough)
        kept = trajectory if episode.recorded else None
        observation_sample = (
            trajectory.inputs[:: 1 + len(trajectory) // SAMPLE_SIZE].copy()
            if episode.sampled
            else None
        )
        return EpisodeResult(
            trajectory.total_reward, trajectory.success, len(trajectory), kept, observation_sample
        )

    def _step_through(self, episode: RolloutSpec, values: Floats) -> EpisodeResult:
        env, interface, network, recorded = (
            self.env,
            self._interface,
            episode.network,
            episode.recorded,
        )
        flatten, make_action, scaling = interface.flatten, interface.make_action, interface.scaling
        inputs, action = np.empty(interface.n_inputs, np.float32), np.empty(len(interface.heads))
        observation, info = env.reset(seed=episode.seed)
        if episode.snapshot is not None and isinstance(env, Resumable):
            observation = env.restore(episode.snapshot)

        rows, rewards, snapshots, gained = [], [], [], 0.0
        reservoir: dict[int, Floats] = {}  # a fair sample, however long the episode turns out
        lots = random.Random(episode.seed) if episode.sampled else None
        for step in range(episode.max_steps):
            if not step % 16:
                check_interrupt()
            if not scale_and_act(network, values, scaling, flatten(observation), inputs, action):
                raise unusable("observation", observation, step, episode.seed)
            if lots and (slot := lots.randint(0, step)) < SAMPLE_SIZE:
                reservoir[step if step < SAMPLE_SIZE else slot] = inputs.copy()
            if recorded:
                rows.append((inputs.copy(), self._read_place(), action.copy()))
                if self._snapshot and step % SNAPSHOT_INTERVAL == 0:
                    snapshots.append(self._snapshot())
            observation, reward, terminated, truncated, info = env.step(make_action(action))
            rewards.append(reward := float(reward))
            if not math.isfinite(reward):
                raise unusable("reward", reward, step, episode.seed)
            gained += reward
            if terminated or truncated or gained >= episode.enough:
                break

        success = bool(self._success_key and info.get(self._success_key))
        trajectory = None
        if recorded:
            seen, places, actions = map(np.array, zip(*rows, strict=True))
            trajectory = Trajectory(seen, places, actions, np.array(rewards), snapshots, success)
        observation_sample = np.array(list(reservoir.values())) if reservoir else None
        return EpisodeResult(
            float(np.sum(rewards)), success, len(rewards), trajectory, observation_sample
        )

    def _read_place(self) -> int:
        if (place := self._place() if self._place else None) is None:
            return NO_PLACE
        if not (is_whole(place) and NO_PLACE <= place < 2**63):
            raise EpisodeError(
                f"place() must return one whole number from 0, or None, not {place!r}. "
                "For a grid, return y * width + x."
            )
        return int(place)


def unusable(what: str, value: Any, step: int, seed: int) -> EpisodeError:
    shown = " ".join(repr(value).split())[:200]
    return EpisodeError(
        f"The environment gave the {what} {shown} at step {step} after reset(seed={seed}). "
        "Rewards and observations must be finite (no NaN), and fit their space."
    )
