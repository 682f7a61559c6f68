"""Scoring where episodes vary: a race on shared seeds, and a champion proved on fresh ones."""

import itertools
import math
from collections.abc import Iterator, Mapping

from numpy.random import Generator

from alfagent.evaluation.evaluator import Evaluator, Rollouts
from alfagent.evaluation.rollout import EpisodeResult
from alfagent.evaluation.stats import EpisodeStats
from alfagent.records import Individual, State
from alfagent.runtime.seeding import Stream, episode_seeds, generator

# The first networks differ far more than their luck does, and an easy task yields to one of them.
# So the first generations play one round, in small heats.
EARLY_GENERATIONS, EARLY_HEAT = 3, 16
FIRST_TRIAL = 4  # episodes; each later trial doubles the count


class SuccessiveHalving(Evaluator):
    def __init__(self, rollouts: Rollouts) -> None:
        super().__init__(rollouts)
        self._stats: EpisodeStats | None = None  # the champion's, on seeds that did not select it
        self._extended: list[EpisodeStats] = []  # in this generation

    def evaluate(self, individuals: list[Individual]) -> None:
        if not individuals:
            return
        goal = self.rollouts.goal
        rng = generator(self.rollouts.seed, Stream.CONFIRMATION, self.generation)
        runners, self._extended = [EpisodeStats(each) for each in individuals], []
        if self._stats:  # in case it got there by luck
            self._extend(self._stats, FIRST_TRIAL, rng)
        tried: set[EpisodeStats] = set()
        for leaders in self._race(runners):
            # One that already looks like a solution may make the rest of the race needless.
            hopeful = next((each for each in leaders if each not in tried), None)
            if hopeful and goal.met_by(hopeful.standing(goal)[0]):
                tried.add(hopeful)
                self._challenge(hopeful, rng)
                if self.solved:
                    break
        if not self.solved and runners[0] not in tried:
            self._challenge(runners[0], rng)
        self._settle(runners)

    def _race(self, runners: list[EpisodeStats]) -> Iterator[list[EpisodeStats]]:
        """All play the same seeds, and the best go on to play twice as many, round after round.

        Keeps `runners` in their ranking, and yields those who have just played.
        """
        rollouts, config = self.rollouts, self.rollouts.config
        rng = generator(rollouts.seed, Stream.EPISODES, self.generation)
        networks = {each: rollouts.network(each.individual.genome) for each in runners}
        is_early, n_running = self.generation <= EARLY_GENERATIONS, len(runners)
        heat_size = EARLY_HEAT if is_early else n_running
        for lap in range(1 if is_early else config.race_rounds):
            seeds = episode_seeds(rng, config.episodes * 2**lap)
            watched_seed = seeds[0] if rollouts.watches and not lap else None
            for start in range(0, n_running, heat_size):
                stop = min(start + heat_size, n_running)
                heat = runners[start:stop]
                episodes = [
                    rollouts.episode(networks[each], seed, sampled=seed == watched_seed)
                    for each in heat
                    for seed in seeds
                ]
                outcomes = iter(rollouts.play(episodes))
                for each in heat:
                    each.outcomes += itertools.islice(outcomes, len(seeds))
                runners[:stop] = sorted(runners[:stop], key=EpisodeStats.mean_reward, reverse=True)
                yield runners[:stop]
            heat_size = n_running = math.ceil(n_running / config.race_cut)

    def _settle(self, ranking: list[EpisodeStats]) -> None:
        """Note the generation's measurements, and turn the ranking into merit."""
        ceiling = math.inf
        for n_played, tied in itertools.groupby(ranking, lambda each: len(each.outcomes)):
            # Means over different seeds do not compare, so nobody outranks one who ran further.
            means = {each: each.mean_reward() if n_played else ceiling for each in tied}
            excess = max(0.0, max(means.values()) - ceiling)
            for each, mean in means.items():
                each.individual.merit = min(mean - excess, ceiling)
                if n_played:
                    self._note(each.individual, "selection", each.outcomes)
            ceiling = math.nextafter(min(each.individual.merit for each in means), -math.inf)
        # The champion's longer record, not its last race, is what stands as its fitness.
        for stats in dict.fromkeys(filter(None, [*self._extended, self._stats])):
            self._note(stats.individual, "confirmation", stats.outcomes)
            # These episodes will count again towards its mean, but their steps will not.
            stats.outcomes = [outcome._replace(steps=0) for outcome in stats.outcomes]

    def _challenge(self, runner: EpisodeStats, rng: Generator) -> None:
        self._stats = stats = self._confirm(self._duel(runner, self._stats, rng), rng)
        self.champion, self.best_fitness = stats.individual, stats.mean_reward()
        self.solved = self._is_proof(stats)
        self.witness = stats.witness

    def _duel(
        self, runner: EpisodeStats, reigning: EpisodeStats | None, rng: Generator
    ) -> EpisodeStats:
        """A runner takes the title if it stays ahead over as many fresh episodes."""
        goal, challenger = self.rollouts.goal, EpisodeStats(runner.individual)
        if reigning is not None:
            # The race flatters its winner, so one that is behind even there has no chance.
            is_behind = runner.standing(goal) <= reigning.standing(goal)
            if is_behind or runner.individual is reigning.individual:
                return reigning
        while True:
            self._extend(challenger, max(FIRST_TRIAL, len(challenger.outcomes)), rng)
            if reigning is not None and challenger.standing(goal) <= reigning.standing(goal):
                return reigning
            if reigning is None or 2 * len(challenger.outcomes) > len(reigning.outcomes):
                return challenger

    def _confirm(self, stats: EpisodeStats, rng: Generator) -> EpisodeStats:
        """Play the champion on for as long as it may turn out to have solved the task."""
        goal, enough = self.rollouts.goal, self.rollouts.config.confirmation_episodes
        while goal.met_by(stats.standing(goal)[0]) and len(stats.outcomes) < enough:
            self._extend(stats, len(stats.outcomes), rng)
        if self._is_proof(stats):
            # Those episodes won it the title from many rivals, so they flatter it. These cannot.
            self._extend(stats := EpisodeStats(stats.individual), enough, rng)
        return stats

    def _is_proof(self, stats: EpisodeStats) -> bool:
        goal, enough = self.rollouts.goal, self.rollouts.config.confirmation_episodes
        return len(stats.outcomes) >= enough and stats.clears(goal, enough)

    def _extend(self, stats: EpisodeStats, count: int, rng: Generator) -> None:
        rollouts = self.rollouts
        if count := min(count, max(0, rollouts.config.confirmation_episodes - len(stats.outcomes))):
            seeds = episode_seeds(rng, count)
            stats.add(seeds, rollouts.play_seeds(stats.individual.genome, seeds))
            self._extended.append(stats)

    def state(self) -> State:
        outcomes = self._stats.outcomes if self._stats else []
        return super().state() | {"tally": [outcome[:2] for outcome in outcomes]}

    def restore(self, state: State, individuals: Mapping[int, Individual]) -> None:
        super().restore(state, individuals)
        outcomes = [EpisodeResult(reward, success, 0, None) for reward, success in state["tally"]]
        self._stats = None
        if self.champion and self.witness:
            self._stats = EpisodeStats(self.champion, outcomes, self.witness[0])
