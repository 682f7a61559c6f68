"""Tournaments in which a classifier decides the comparisons that it is confident about."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.random import Generator

from alfagent.policies.network import Doubles
from alfagent.records import Individual, SpeciesCensus, State
from alfagent.search.base import Context
from alfagent.search.surrogate.brood import Brooder
from alfagent.search.surrogate.classifiers import Predictor, train
from alfagent.search.surrogate.evidence import Examples, TrackRecord
from alfagent.search.surrogate.features import SHARED_STEPS, GaussianProcess
from alfagent.search.tournament import TournamentStrategy
from alfagent.search.verdicts import Pair, Verdict, combine

if TYPE_CHECKING:
    from alfagent.search.surrogate.meta_model import MetaModelTournament

LONG_ODDS = 0.9  # of losing, beyond which even the pick of a brood is not worth an episode


class Prediction(NamedTuple):
    verdict: Verdict
    winner: Individual
    odds: float  # the classifier's own, on that winner


class ForecastingStrategy(TournamentStrategy):
    def __init__(self, context: Context, settings: MetaModelTournament) -> None:
        super().__init__(context, settings.judge, settings.tolerance)
        self._settings = settings
        self._profiler, context.watches = GaussianProcess(context), True
        self._examples, self._record = Examples(settings.window), TrackRecord()
        self._age = 0  # in generations
        # The rest is of one generation.
        self._predict: Predictor | None = None
        self._profiles: dict[Individual, Doubles] = {}
        self._predictions: dict[Pair, Prediction] = {}  # the confident ones
        self._open: list[Pair] = []  # the comparisons whose outcome is not known yet
        self._examined: list[Individual] = []  # evaluated, or shown to the judge
        self._figures: dict[str, float] = {}

    def ask(self, rng: Generator, immigrants: list[Individual]) -> list[Individual]:
        self._age += 1
        self._figures = {"seconds": 0.0, "candidates_screened": 0}
        # Plain tournaments would know the winners, unless the task is noisy or judged.
        n_known = len(self.members) if any(map(self._comparator.knows, self.members)) else 0
        if self._profiler.is_ready:
            with self._timed():
                profiles, verdicts = self._examples.profiles, self._examples.verdicts
                classifier = self._settings.classifier
                self._predict = train(classifier, profiles.astype(np.float64), verdicts, rng)
        self._refill(rng, immigrants)
        self._open = [pair for pair in self._pairs() if not all(map(self._comparator.knows, pair))]
        if self._profiler.is_ready:
            with self._timed():
                self._forecast()
        spared = self._spared()
        self._examined = [
            each for each in self.members if each not in spared and not self._comparator.knows(each)
        ]
        self._figures["evaluations_saved"] = len(self.members) - n_known - len(self._examined)
        return self._comparator.to_evaluate(self._examined)

    def tell(self, rng: Generator) -> list[SpeciesCensus]:
        pairs, knows, examined = self._pairs(), self._comparator.knows, set(self._examined)
        real = [pair for pair in pairs if all(each in examined or knows(each) for each in pair)]
        rulings = dict(zip(real, self._comparator.rule(real), strict=True))
        decided = [pair for pair in pairs if pair not in rulings]
        with self._timed():
            self._learn({pair: rulings[pair][0] for pair in self._open if pair in rulings}, rng)
            predicted = self._last_word(decided)
        self._figures["comparisons_decided"] = len(decided)
        self._figures["comparisons_evaluated"] = len(self._open) - len(decided)
        for member in self.members:
            member.heritage = member.observation_sample = (
                None  # a resumed run would be without them
            )
        proven = {pair: winner for pair, (_, winner) in rulings.items()}
        winners = proven | predicted
        return self._keep([winners[pair] for pair in pairs], list(proven.values()))

    def metrics(self) -> dict[str, float]:
        figures = self._figures | {"hit_rate": self._record.hit_rate}
        ours = {f"meta_model/{key}": value for key, value in figures.items() if value is not None}
        return super().metrics() | ours

    def state(self) -> State:
        return super().state() | {
            "age": self._age,
            "profiler": self._profiler.state(),
            "examples": self._examples.state(),
            "record": self._record.state(),
        }

    def restore(self, state: State, individuals: Mapping[int, Individual]) -> None:
        super().restore(state, individuals)
        self._age = int(state["age"])
        self._profiler.restore(state["profiler"], individuals)
        self._examples.restore(state["examples"])
        self._record.restore(state["record"])

    @property
    def _is_trusted(self) -> bool:
        settings = self._settings
        return self._age > settings.warm_up and (
            self._record.beats_chance or not settings.safeguard
        )

    def _breed(self, couples: list[Pair], rng: Generator) -> list[Individual]:
        size = self._settings.brood
        if not (size > 1 and couples and self._predict and self._is_trusted):
            return super()._breed(couples, rng)
        self._figures["candidates_screened"] = size * len(couples)
        with self._timed():
            return Brooder(self._breeder, self._profiler, self._predict).rear(couples, size, rng)

    def _forecast(self) -> None:
        profiles = self._profiler.profiles(self.members)
        self._profiles = dict(zip(self.members, profiles, strict=True))
        self._predictions = {}
        if not (self._predict and self._open):
            return
        sides = np.array([self._profiles_of(pair) for pair in self._open])
        confidences = self._predict(sides[:, 0], sides[:, 1])
        verdicts, levels = combine(confidences, self._settings.combination)
        for pair, verdict, level, odds in zip(
            self._open, verdicts, levels, confidences, strict=True
        ):
            if level > self._settings.confidence:
                winner = self._safer(pair) if verdict is Verdict.UNCLEAR else pair[verdict]
                self._predictions[pair] = Prediction(verdict, winner, odds[pair.index(winner)])

    def _safer(self, pair: Pair) -> Individual:
        return max(pair, key=lambda each: (each is self.favourite, each.fitness is not None))

    def _spared(self) -> set[Individual]:
        """Those who go without an episode, so that their comparison is the classifier's."""
        interval = self._settings.full_evaluation_interval
        if not self._is_trusted or (interval and self._age % interval == 0):
            return set()
        spared = set()
        for pair, prediction in self._predictions.items():
            if self.favourite in pair and prediction.winner is not self.favourite:
                continue  # it is never lost on a guess
            idle = {each for each in pair if not self._deserves_an_episode(each, prediction)}
            # A judge sees both or neither, and whoever plays the favourite does so on equal terms.
            if idle == set(pair) or not (self._settings.judge or self.favourite in pair):
                spared |= idle
        # The explorer learns from its offspring's episodes, and a parent's episode is free.
        repeats = {each for each in spared if self._profiles[each][SHARED_STEPS] == 1}
        return spared - repeats - set(self._explorers)

    def _deserves_an_episode(self, member: Individual, prediction: Prediction) -> bool:
        settings = self._settings
        if member.generation < self._breeder.generation or not settings.evaluate_winners:
            return False
        return member is prediction.winner or (settings.brood > 1 and prediction.odds <= LONG_ODDS)

    def _last_word(self, pairs: list[Pair]) -> dict[Pair, Individual]:
        """The predicted winners. Where both have played by now, the latest episodes have a say."""
        winners = {pair: self._predictions[pair].winner for pair in pairs}
        played = [
            pair
            for pair in pairs
            if self.favourite not in pair and all(each.fitness is not None for each in pair)
        ]
        if played and self._predict and self._settings.evaluate_winners:
            sides = (self._profiler.profiles(list(side)) for side in zip(*played, strict=True))
            for pair, odds in zip(played, self._predict(*sides), strict=True):
                winners[pair] = pair[int(odds[Verdict.SECOND] > odds[Verdict.FIRST])]
        return winners

    def _learn(self, verdicts: dict[Pair, Verdict], rng: Generator) -> None:
        self._profiler.remember(self._examined, rng)
        if self._profiles:
            self._examples.add(list(map(self._profiles_of, verdicts)), list(verdicts.values()))
        for pair, prediction in self._predictions.items():
            if pair in verdicts:
                self._record.add(prediction.verdict, verdicts[pair])

    def _profiles_of(self, pair: Pair) -> Doubles:
        return np.array([self._profiles[each] for each in pair])

    @contextmanager
    def _timed(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._figures["seconds"] += time.perf_counter() - started
