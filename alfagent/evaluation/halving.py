"""Scoring where episodes vary: a race on shared seeds, and a champion proved on fresh ones."""

import itertools
import math
from collections.abc import Iterator, Mapping

from numpy.random import Generator

from alfagent.evaluation.rollout import Outcome
from alfagent.evaluation.evaluator import Arena, Evaluator
from alfagent.evaluation.stats import Tally
from alfagent.records import Individual, State
from alfagent.runtime.seeding import Stream, episode_seeds, generator

# The first networks differ far more than their luck does, and an easy task yields to one of them.
# So the first generations play one round, in small heats.
EARLY_GENERATIONS, EARLY_HEAT = 3, 16
FIRST_TRIAL = 4  # episodes; each later trial doubles the count


class RacingEvaluator(Evaluator):
    def __init__(self, arena: Arena) -> None:
        super().__init__(arena)
        self._tally: Tally | None = None  # the champion's, on seeds that did not select it
        self._extended: list[Tally] = []  # in this generation

    def evaluate(self, individuals: list[Individual]) -> None:
        if not individuals:
            return
        goal = self.arena.goal
        rng = generator(self.arena.seed, Stream.CONFIRMATION, self.generation)
        runners, self._extended = [Tally(each) for each in individuals], []
        if self._tally:  # in case it got there by luck
            self._extend(self._tally, FIRST_TRIAL, rng)
        tried: set[Tally] = set()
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

    def _race(self, runners: list[Tally]) -> Iterator[list[Tally]]:
        """All play the same seeds, and the best go on to play twice as many, round after round.

        Keeps `runners` in their ranking, and yields those who have just played.
        """
        arena, config = self.arena, self.arena.config
        rng = generator(arena.seed, Stream.EPISODES, self.generation)
        networks = {each: arena.network(each.individual.genome) for each in runners}
        is_early, n_running = self.generation <= EARLY_GENERATIONS, len(runners)
        heat_size = EARLY_HEAT if is_early else n_running
        for lap in range(1 if is_early else config.race_rounds):
            seeds = episode_seeds(rng, config.episodes * 2**lap)
            watched_seed = seeds[0] if arena.watches and not lap else None
            for start in range(0, n_running, heat_size):
                stop = min(start + heat_size, n_running)
                heat = runners[start:stop]
                episodes = [
                    arena.episode(networks[each], seed, watched=seed == watched_seed)
                    for each in heat
                    for seed in seeds
                ]
                outcomes = iter(arena.play(episodes))
                for each in heat:
                    each.outcomes += itertools.islice(outcomes, len(seeds))
                runners[:stop] = sorted(runners[:stop], key=Tally.mean_reward, reverse=True)
                yield runners[:stop]
            heat_size = n_running = math.ceil(n_running / config.race_cut)

    def _settle(self, ranking: list[Tally]) -> None:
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
        for tally in dict.fromkeys(filter(None, [*self._extended, self._tally])):
            self._note(tally.individual, "confirmation", tally.outcomes)
            # These episodes will count again towards its mean, but their steps will not.
            tally.outcomes = [outcome._replace(steps=0) for outcome in tally.outcomes]

    def _challenge(self, runner: Tally, rng: Generator) -> None:
        self._tally = tally = self._confirm(self._duel(runner, self._tally, rng), rng)
        self.champion, self.best_fitness = tally.individual, tally.mean_reward()
        self.solved = self._is_proof(tally)
        self.witness = tally.witness

    def _duel(self, runner: Tally, reigning: Tally | None, rng: Generator) -> Tally:
        """A runner takes the title if it stays ahead over as many fresh episodes."""
        goal, challenger = self.arena.goal, Tally(runner.individual)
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

    def _confirm(self, tally: Tally, rng: Generator) -> Tally:
        """Play the champion on for as long as it may turn out to have solved the task."""
        goal, enough = self.arena.goal, self.arena.config.confirmation_episodes
        while goal.met_by(tally.standing(goal)[0]) and len(tally.outcomes) < enough:
            self._extend(tally, len(tally.outcomes), rng)
        if self._is_proof(tally):
            # Those episodes won it the title from many rivals, so they flatter it. These cannot.
            self._extend(tally := Tally(tally.individual), enough, rng)
        return tally

    def _is_proof(self, tally: Tally) -> bool:
        goal, enough = self.arena.goal, self.arena.config.confirmation_episodes
        return len(tally.outcomes) >= enough and tally.clears(goal, enough)

    def _extend(self, tally: Tally, count: int, rng: Generator) -> None:
        arena = self.arena
        if count := min(count, max(0, arena.config.confirmation_episodes - len(tally.outcomes))):
            seeds = episode_seeds(rng, count)
            tally.add(seeds, arena.play_seeds(tally.individual.genome, seeds))
            self._extended.append(tally)

    def state(self) -> State:
        outcomes = self._tally.outcomes if self._tally else []
        return super().state() | {"tally": [outcome[:2] for outcome in outcomes]}

    def restore(self, state: State, individuals: Mapping[int, Individual]) -> None:
        super().restore(state, individuals)
        outcomes = [Outcome(reward, success, 0, None) for reward, success in state["tally"]]
        self._tally = None
        if self.champion and self.witness:
            self._tally = Tally(self.champion, outcomes, self.witness[0])
