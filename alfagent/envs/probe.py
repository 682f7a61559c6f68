"""A few episodes of random play, which show what an environment is like before training starts."""

import hashlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from alfagent.envs.attributes import attributes, has_counter
from alfagent.envs.box2d import renew_world
from alfagent.envs.capabilities import Env
from alfagent.envs.contract import as_reward, old_api_explained, seed_note, unusable
from alfagent.envs.randomness import RandomnessWatch, global_generators_restored, seed_globals
from alfagent.envs.threshold import tapped_layer, tapping
from alfagent.policies.interface import Interface
from alfagent.runtime.interrupts import check_interrupt
from alfagent.runtime.seeding import Stream, episode_seeds, generator

SEEDS = 4
STEPS = 200  # at most, in an episode


class Probe(NamedTuple):
    seed: int  # the run's
    observations: NDArray[Any]  # (steps, inputs), flattened and not scaled
    noisy: bool  # the same actions can give different episodes
    reproducible: bool  # the same actions and seed gave the same episode
    uses_global_generators: bool
    counts_episodes: bool  # it keeps a counter across episodes, as a curriculum does
    alters_rewards: bool  # a wrapper changes the rewards of the registered environment
    episodes: int
    steps: int
    digest: str  # tells one environment from another


class _Episode(NamedTuple):
    observations: NDArray[Any]
    rewards: NDArray[np.float64]

    def repeats(self, other: _Episode) -> bool:
        return all(map(np.array_equal, self, other, strict=True))


def probe(env: Env, interface: Interface, run_seed: int) -> Probe:
    """Plays the same actions under two seeds, others under two more, and the first again."""
    seeds = episode_seeds(generator(run_seed, Stream.PROBE), SEEDS)
    action_seeds = [seeds[1], *seeds[1:], seeds[1]]
    episodes, history, drew, drew_globally, altered = [], [], False, False, False
    with global_generators_restored():
        for seed, action_seed in zip([*seeds, seeds[0]], action_seeds, strict=True):
            seed_globals(seed)
            watch = RandomnessWatch(env, seed)
            with old_api_explained(env, seed), tapping(tapped_layer(env)) as tap:
                episodes.append(_play_randomly(env, interface, seed, action_seed))
            altered |= bool(tap and not tap.has_total(episodes[-1].rewards.sum()))
            drew, drew_globally = drew or watch.drew(), drew_globally or watch.drew_globally()
            history.append(attributes(env))
    *distinct, again = episodes
    reproducible = again.repeats(distinct[0])
    repeats = reproducible and distinct[0].repeats(distinct[1])
    limits = env.spec and (env.spec.max_episode_steps, env.spec.reward_threshold)
    played = b"".join(part.tobytes() for each in distinct for part in each)
    return Probe(
        seed=run_seed,
        observations=np.concatenate([each.observations for each in distinct]),
        noisy=drew or not repeats or bool(env.spec and env.spec.nondeterministic),
        reproducible=reproducible,
        uses_global_generators=drew_globally,
        counts_episodes=has_counter(history),
        alters_rewards=altered,
        episodes=len(episodes),
        steps=sum(len(each.rewards) for each in episodes),
        digest=hashlib.sha256(played + repr(limits).encode()).hexdigest(),
    )


def _play_randomly(env: Env, interface: Interface, seed: int, action_seed: int) -> _Episode:
    action_space = interface.random_action_space()
    action_space.seed(action_seed)
    observations, rewards = [], []
    try:
        renew_world(env)
        observation, info = env.reset(seed=seed)
        if not isinstance(info, dict):
            raise unusable("info", info, 0, seed)
        for step in range(STEPS + 1):
            check_interrupt()
            observations.append(row := interface.flatten(observation).copy())
            if row.shape != (interface.n_inputs,) or not np.isfinite(row).all():
                raise unusable("observation", row, step, seed)
            if step == STEPS:
                break
            observation, reward, terminated, truncated, _ = env.step(action_space.sample())
            rewards.append(as_reward(reward, step, seed))
            if terminated or truncated:
                break
    except Exception as error:
        error.add_note(seed_note(seed))
        raise
    return _Episode(np.array(observations), np.array(rewards))
