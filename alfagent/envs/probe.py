"""A few steps of random play, to learn what an environment is like before evolving for it."""

import copy
import hashlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alfagent.envs.capabilities import Env
from alfagent.evaluation.rollout import unusable
from alfagent.policies.interface import Interface
from alfagent.runtime.seeding import Stream, episode_seeds, generator

EPISODES = 4
STEPS = 200


class Probe(NamedTuple):
    observations: NDArray[Any]  # flattened, a row each
    noisy: bool  # whether the same actions can give different episodes
    steps: int
    digest: str  # tells one environment from another


def probe(env: Env, interface: Interface, run_seed: int) -> Probe:
    """Play the same actions under two seeds, and other actions under the rest."""
    seeds = episode_seeds(generator(run_seed, Stream.PROBE), EPISODES)
    action_space = copy.deepcopy(env.action_space)
    episodes, drew_randomness = [], False
    for index, seed in enumerate(seeds):
        action_space.seed(seeds[max(index, 1)])
        before = _generator_state(env)
        observations, rewards = [interface.flatten(env.reset(seed=seed)[0]).copy()], []
        for step in range(STEPS):
            observation, reward, terminated, truncated, _ = env.step(action_space.sample())
            rewards.append(float(reward))
            if not np.isfinite(rewards[-1]):
                raise unusable("reward", reward, step, seed)
            if terminated or truncated:
                break
            observations.append(interface.flatten(observation).copy())
        for step, row in enumerate(observations):
            if row.shape != (interface.n_inputs,) or not np.isfinite(row).all():
                raise unusable("observation", row, step, seed)
        # Noise that seldom shows, such as a rare slip, still moves the generator.
        untouched = before, np.random.default_rng(seed).bit_generator.state
        drew_randomness |= before is None or _generator_state(env) not in untouched
        episodes.append((np.array(observations), np.array(rewards)))
    repeats = all(map(np.array_equal, episodes[0], episodes[1], strict=True))
    limits = env.spec and (env.spec.max_episode_steps, env.spec.reward_threshold)
    played = b"".join(part.tobytes() for each in episodes for part in each)
    return Probe(
        observations=np.concatenate([observations for observations, _ in episodes]),
        noisy=drew_randomness or not repeats,
        steps=sum(len(rewards) for _, rewards in episodes),
        digest=hashlib.sha256(played + repr(limits).encode()).hexdigest(),
    )


def _generator_state(env: Env) -> Any:
    generator = env.np_random
    return generator.bit_generator.state if isinstance(generator, np.random.Generator) else None
