"""Choosing and measuring the champion where episodes vary.

The champion has two sets of episodes. Challengers play the seeds of its *validation* set, so that
set takes part in the choice and is biased upward. The *held-out* set has no part in any
comparison, and gives `best_fitness`. The task is solved when both sets clear the goal.
"""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from numpy.random import Generator

from alfagent.evaluation.best import Best, ReferenceEpisode
from alfagent.evaluation.evaluator import Rollouts
from alfagent.evaluation.goal import Goal
from alfagent.evaluation.stats import Outcome, estimate, meets, standard_error
from alfagent.records import Estimate, Evaluation, Individual, Result, State
from alfagent.runtime.seeding import Stream, episode_seeds, generator

BATCH = 4  # episodes that each set gains in a generation, and the first rung of a challenge
MIN_CHALLENGE = 16  # episodes over which a challenger has to stay ahead
DECISIVE = 3.0  # standard errors of a lead that ends a challenge early
PATIENCE = 1.5  # standard errors by which a lone challenger may trail before the last rung
MIN_HELD_OUT = 8


class ValidatedBest(Best):
    """`incumbent` is the first champion."""

    def __init__(self, rollouts: Rollouts, goal: Goal, incumbent: Individual | None = None) -> None:
        super().__init__(rollouts, goal)
        self._incumbent = incumbent
        self._test_size = rollouts.config.confirmation_episodes
        self._validation: list[Outcome] = []  # the newest first
        self._held_out: list[Outcome] = []
        self._steps: Counter[Individual] = Counter()  # played since they were last reported

    @property
    def estimate(self) -> Estimate | None:
        return estimate([each.total_reward for each in self._held_out]) if self._held_out else None

    def update(self, results: list[Result], generation: int) -> list[Evaluation]:
        leader = max((each.individual for each in results), key=lambda e: e.rank, default=None)
        if self.champion is None and leader is not None:
            self.champion = self._incumbent or leader
        if (holder := self.champion) is None:
            return []
        rng = generator(self._rollouts.seed, Stream.CONFIRMATION, generation)
        self._drop_outdated(holder)
        newest = self._play(holder, episode_seeds(rng, BATCH))
        self._validation = (newest + self._validation)[: max(self._test_size, BATCH)]
        # A few episodes seldom tell two rates of success apart, and a lone candidate has no race.
        patience = PATIENCE if self._goal.by_success and len(results) == 1 else 0.0
        log = self._challenge(holder, leader, patience, rng) if leader and leader != holder else []
        return log + self._measure(self.champion or holder, rng)

    def _drop_outdated(self, champion: Individual) -> None:
        """Earlier episodes count only while the environment still repeats one of them."""
        if (reference := self.reference) is not None:
            rollouts = self._rollouts
            spec = rollouts.spec(rollouts.network(champion.genome), reference.seed, checked=True)
            episode = rollouts.play_here(spec)
            self._steps[champion] += episode.steps
            if not reference.matches(episode):
                self._validation, self._held_out = [], []
                self.reference, self.reproducible = None, False

    def _challenge(
        self, holder: Individual, challenger: Individual, patience: float, rng: Generator
    ) -> list[Evaluation]:
        """A paired comparison on the validation seeds, over twice as many at each rung."""
        needed = min(max(MIN_CHALLENGE, len(self._validation) // 2), self._test_size)
        outcomes: list[Outcome] = []
        while True:
            size = min(max(BATCH, 2 * len(outcomes)), max(needed, BATCH))
            missing = max(0, size - len(self._validation))
            self._validation += self._play(holder, episode_seeds(rng, missing))
            seeds = [each.seed for each in self._validation[len(outcomes) : size]]
            outcomes += self._play(challenger, seeds)
            lead, error = self._lead(outcomes, self._validation[:size])
            if lead <= (0.0 if size >= needed else -patience * error):
                return [self._evaluation(challenger, outcomes)]
            if size >= needed or lead > DECISIVE * error:
                log = [self._evaluation(holder, self._held_out or self._validation)]
                self.champion, self.reference = challenger, None
                self._validation, self._held_out = outcomes, []
                return log

    def _lead(self, ours: list[Outcome], theirs: list[Outcome]) -> tuple[float, float]:
        """The mean paired difference and its standard error. Returns break a tie in successes."""
        pairs = list(zip(ours, theirs, strict=True))
        differences = [float(a.success - b.success) for a, b in pairs if self._goal.by_success]
        if not sum(differences):
            differences = [a.total_reward - b.total_reward for a, b in pairs]
        return statistics.fmean(differences), standard_error(differences)

    def _measure(self, champion: Individual, rng: Generator) -> list[Evaluation]:
        """Extend both sets, as far as a test for `solved` needs while the champion may pass it."""
        goal, test_size, log = self._goal, self._test_size, []
        while meets(goal, self._validation) and (missing := test_size - len(self._validation)) > 0:
            seeds = episode_seeds(rng, min(missing, len(self._validation)))
            self._validation += self._play(champion, seeds)
        is_validated = meets(goal, self._validation, test_size)
        if self._steps[champion]:
            log.append(self._evaluation(champion, self._validation))
        wanted = len(self._held_out) + BATCH
        if is_validated:
            wanted = max(wanted, test_size)
        else:
            wanted = min(max(wanted, MIN_HELD_OUT, len(self._validation) // 2), test_size)
        self._held_out += self._play(
            champion, episode_seeds(rng, max(0, wanted - len(self._held_out)))
        )
        self.solved = is_validated and meets(goal, self._held_out, test_size)
        log.append(last := self._evaluation(champion, self._held_out))
        self.champion = replace(champion, fitness=last.fitness, success=last.success)
        return log

    def _play(self, individual: Individual, seeds: Sequence[int]) -> list[Outcome]:
        if not seeds:
            return []
        rollouts, network = self._rollouts, self._rollouts.network(individual.genome)
        is_reference = individual == self.champion
        specs = [
            rollouts.spec(network, seed, checked=is_reference and seed == seeds[-1])
            for seed in seeds
        ]
        episodes = rollouts.play(specs)
        self._steps[individual] += sum(each.steps for each in episodes)
        if is_reference:
            self.reference = ReferenceEpisode.of(seeds[-1], episodes[-1])
        return [
            Outcome(seed, each.total_reward, each.success, each.as_registered)
            for seed, each in zip(seeds, episodes, strict=True)
        ]

    def _evaluation(self, individual: Individual, outcomes: list[Outcome]) -> Evaluation:
        fitness = statistics.fmean([each.total_reward for each in outcomes])
        success = statistics.fmean([each.success for each in outcomes])
        steps = self._steps.pop(individual, 0)
        return Evaluation(individual.id, "confirmation", fitness, success, len(outcomes), steps)

    def metrics(self) -> dict[str, float]:
        if (best := self.estimate) is None:
            return {}
        return {"best/episodes": best.episodes, "best/low": best.low, "best/high": best.high}

    def state(self) -> State:
        return super().state() | {"validation": self._validation, "held_out": self._held_out}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._validation, self._held_out = (
            [Outcome(int(seed), float(reward), *flags) for seed, reward, *flags in state[name]]
            for name in ("validation", "held_out")
        )
