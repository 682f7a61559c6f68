"""Playing one episode, from its start or from a snapshot."""

import math
import random
from typing import Any, NamedTuple, Self

import numpy as np

from alfagent.config import is_whole
from alfagent.errors import EpisodeError
from alfagent.envs.capabilities import Env, Resumable, place_reader, simulator_of, success_key_of
from alfagent.genome import Floats
from alfagent.policies.interface import Interface, scale_and_act
from alfagent.policies.network import Network
from alfagent.records import NO_PLACE, SNAPSHOT_INTERVAL, Trace

GLIMPSES = 32  # of a watched episode


class Episode(NamedTuple):
    network: Network
    seed: int
    max_steps: int
    traced: bool = False
    watched: bool = False  # a sample of its inputs is wanted
    # To resume an episode: the environment, and the network's values, at that point.
    snapshot: Any = None
    values: Floats | None = None
    enough: float = math.inf  # stop once this much reward is gained


class Outcome(NamedTuple):
    total_reward: float
    success: bool
    steps: int
    trace: Trace | None  # of these steps alone
    glimpses: Floats | None = None  # the inputs at a few of these steps, if it was watched

    @classmethod
    def repeating(cls, trace: Trace) -> Self:
        """Of an episode that need not be played, because it would be this one again."""
        return cls(trace.total_reward, trace.success, 0, trace)


class Player:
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

    def play(self, episode: Episode) -> Outcome:
        network = episode.network
        values = network.new_values() if episode.values is None else episode.values.copy()
        if self._simulator is None:
            return self._step_through(episode, values)
        start = (
            self._simulator.start(episode.seed) if episode.snapshot is None else episode.snapshot
        )
        trace = self._simulator.play(start, network, values, episode.max_steps, episode.enough)
        kept = trace if episode.traced else None
        glimpses = trace.inputs[:: 1 + len(trace) // GLIMPSES].copy() if episode.watched else None
        return Outcome(trace.total_reward, trace.success, len(trace), kept, glimpses)

    def _step_through(self, episode: Episode, values: Floats) -> Outcome:
        env, interface, network, traced = self.env, self._interface, episode.network, episode.traced
        flatten, make_action, scaling = interface.flatten, interface.make_action, interface.scaling
        inputs, action = np.empty(interface.n_inputs, np.float32), np.empty(len(interface.heads))
        observation, info = env.reset(seed=episode.seed)
        if episode.snapshot is not None and isinstance(env, Resumable):
            observation = env.restore(episode.snapshot)

        rows, rewards, snapshots, gained = [], [], [], 0.0
        reservoir: dict[int, Floats] = {}  # a fair sample, however long the episode turns out
        lots = random.Random(episode.seed) if episode.watched else None
        for step in range(episode.max_steps):
            if not scale_and_act(network, values, scaling, flatten(observation), inputs, action):
                raise unusable("observation", observation, step, episode.seed)
            if lots and (slot := lots.randint(0, step)) < GLIMPSES:
                reservoir[step if step < GLIMPSES else slot] = inputs.copy()
            if traced:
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
        trace = None
        if traced:
            seen, places, actions = map(np.array, zip(*rows, strict=True))
            trace = Trace(seen, places, actions, np.array(rewards), snapshots, success)
        glimpses = np.array(list(reservoir.values())) if reservoir else None
        return Outcome(float(np.sum(rewards)), success, len(rewards), trace, glimpses)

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
