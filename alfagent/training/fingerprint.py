"""Whether an environment still gives the scores that a run has stored."""

import math
import statistics

from alfagent.envs.capabilities import Env
from alfagent.envs.probe import Probe
from alfagent.envs.randomness import global_generators_restored
from alfagent.evaluation.rollout import EpisodeResult, RolloutRunner, RolloutSpec
from alfagent.policies.network import build_network
from alfagent.runtime.seeding import Stream, episode_seeds, generator
from alfagent.training.spec import RunSpec
from alfagent.training.state import RunState

# Where episodes do not repeat under a seed, the champion's mean over so many new ones is compared
# with its estimate, and may differ by so many standard errors.
EPISODES, TOLERANCE = 8, 4.0


def random_play_differs(state: RunState, probe: Probe) -> bool:
    """`probe` must have the fingerprint's seed."""
    if state.fingerprint is None or not state.reproducible:
        return False
    return probe.digest != state.fingerprint.digest and (probe.reproducible or not state.noisy)


def reference_differs(env: Env, spec: RunSpec, state: RunState) -> bool:
    if not (reference := state.fingerprint and state.fingerprint.reference):
        return False
    return not reference.matches(_play_champion(env, spec, state, [reference.seed])[0])


def mean_differs(env: Env, spec: RunSpec, state: RunState) -> bool:
    if (best := state.best) is None:
        return False
    seeds = episode_seeds(generator(spec.seed, Stream.PROBE, state.generation), EPISODES)
    returns = [each.total_reward for each in _play_champion(env, spec, state, seeds)]
    earlier_deviation = (best.high - best.low) / 4 * math.sqrt(best.episodes)
    deviation = max(earlier_deviation, statistics.stdev(returns))
    error = deviation * math.sqrt(1 / EPISODES + 1 / max(best.episodes, 1))
    return not math.isclose(statistics.fmean(returns), best.mean, abs_tol=TOLERANCE * error)


def _play_champion(
    env: Env, spec: RunSpec, state: RunState, seeds: list[int]
) -> list[EpisodeResult]:
    network = build_network(state.champion_genome, spec.interface.heads)
    runner, max_steps = RolloutRunner(env, spec.interface), spec.config.max_episode_steps
    with global_generators_restored():
        return [runner.play(RolloutSpec(network, seed, max_steps, checked=True)) for seed in seeds]
