"""Scoring under noise: successive halving (Jamieson and Talwalkar, 2016) on shared seeds."""

import itertools
import math
import statistics

from alfagent.evaluation.evaluator import Evaluator, Rollouts
from alfagent.evaluation.rollout import EpisodeResult
from alfagent.records import Individual, Result
from alfagent.runtime.seeding import Stream, episode_seeds, generator

type Episodes = dict[Individual, list[EpisodeResult]]

# The first networks differ far more than the noise does, so these generations have one rung.
EARLY_GENERATIONS = 3


class SuccessiveHalving(Evaluator):
    """All play the same seeds. One in `race_cut` goes on to a rung with twice as many."""

    def __init__(self, rollouts: Rollouts, sampled: bool) -> None:
        self._rollouts, self._sampled = rollouts, sampled

    def evaluate(self, candidates: list[Individual], generation: int) -> list[Result]:
        played = self._race(candidates, generation)
        scores = _scores(played)
        self._rollouts.num_evaluations += len(candidates)
        results = []
        for each in candidates:
            episodes = played[each]
            success = statistics.fmean([episode.success for episode in episodes])
            sample = episodes[0].observation_sample
            measured = each.measured(_mean(episodes), success, scores[each], None, sample)
            results.append(Result(measured, len(episodes), sum(e.steps for e in episodes)))
        return results

    def _race(self, candidates: list[Individual], generation: int) -> Episodes:
        """Each candidate's episodes, in the order of the final ranking."""
        rollouts, config = self._rollouts, self._rollouts.config
        rng = generator(rollouts.seed, Stream.EPISODES, generation)
        networks = {each: rollouts.network(each.genome) for each in candidates}
        played: Episodes = {each: [] for each in candidates}
        ranking, n_running = list(candidates), len(candidates)
        for rung in range(1 if generation <= EARLY_GENERATIONS else config.race_rounds):
            seeds, running = episode_seeds(rng, config.episodes * 2**rung), ranking[:n_running]
            sampled_seed = seeds[0] if self._sampled and not rung else None
            specs = [
                rollouts.spec(networks[each], seed, sampled=seed == sampled_seed)
                for each in running
                for seed in seeds
            ]
            batches = itertools.batched(rollouts.play(specs), len(seeds), strict=True)
            for each, episodes in zip(running, batches, strict=True):
                played[each] += episodes
            ranking[:n_running] = sorted(running, key=lambda e: _mean(played[e]), reverse=True)
            n_running = math.ceil(n_running / config.race_cut)
        return {each: played[each] for each in ranking}


def _scores(ranking: Episodes) -> dict[Individual, float]:
    """Mean returns, shifted down where needed so that nobody outranks one who reached a later rung.

    Those who left at different rungs played different seeds, so their means do not compare.
    """
    scores: dict[Individual, float] = {}
    ceiling = math.inf
    for _, same_rung in itertools.groupby(ranking, lambda each: len(ranking[each])):
        means = {each: _mean(ranking[each]) for each in same_rung}
        excess = max(0.0, max(means.values()) - ceiling)
        scores |= {each: min(mean - excess, ceiling) for each, mean in means.items()}
        ceiling = math.nextafter(min(scores[each] for each in means), -math.inf)
    return scores


def _mean(episodes: list[EpisodeResult]) -> float:
    return statistics.fmean([episode.total_reward for episode in episodes])
