"""Tournaments with a surrogate: a classifier decides the comparisons that it is confident about."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from alfagent.config import check_choice, setting
from alfagent.errors import InputError
from alfagent.policies.network import Doubles
from alfagent.records import Individual, Offspring, State
from alfagent.search.alf.emitter import AlfEmitter
from alfagent.search.base import Emitter, Pair, Problem
from alfagent.search.surrogate.brood import BroodSelection
from alfagent.search.surrogate.classifiers import BUILT_IN, Classifier, Predictor, train
from alfagent.search.surrogate.evidence import Examples, TrackRecord
from alfagent.search.surrogate.features import SHARED_STEPS, GaussianProcess
from alfagent.search.tournament import Tournament
from alfagent.search.verdicts import COMBINATIONS, Verdict, combine

HOPELESS = 0.9  # the probability of losing above which even a brood's best is not evaluated


class Prediction(NamedTuple):
    verdict: Verdict
    winner: Individual
    probability: float  # the classifier's own, that this one wins


@dataclass(kw_only=True)
class MetaModelTournament(Tournament):
    """Tournaments in which a classifier saves evaluations (Ziegler and Banzhaf, 2003).

    Args:
        judge: as for `Tournament`.
        classifier: "logistic", the paper's "linear-gp", or an object with scikit-learn's `fit`
            and `predict_proba`. A copy of it is fitted in each generation.
        confidence: the paper's k. A prediction is accepted if its confidence is above it.
        combination: "complement" for the paper's equations 15 and 16, "highest" for its 14.
        window: the generations whose real comparisons are learned from. None is all.
        warm_up: the first generations, in which everyone is evaluated.
        full_evaluation_interval: everyone is evaluated once in this many generations. 0 is never.
        tolerance: the difference in fitness that is not yet clear, in standard deviations.
        safeguard: evaluate everyone while the hit rate is no better than chance.
        brood: the candidates that the classifier screens for each new member. 1 screens none.
        evaluate_winners: evaluate a new member that is predicted to win, or that has won its
            brood and stands a chance.
    """

    kind: ClassVar[str] = "meta-model"
    wants_observations = True

    # The paper's
    classifier: str | Classifier = "logistic"
    confidence: float = setting(0.65, 0, 1)
    combination: Literal["complement", "highest"] = "complement"
    window: int | None = setting(5, 1)
    warm_up: int = setting(5, 0)
    full_evaluation_interval: int = setting(20, 0)
    tolerance: float = setting(0.05, 0)

    # Our additions
    safeguard: bool = True
    brood: int = setting(8, 1, 1000)
    evaluate_winners: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("combination", self.combination, COMBINATIONS)
        if isinstance(self.classifier, str):
            check_choice("classifier", self.classifier, BUILT_IN)
        elif isinstance(self.classifier, type) or not all(
            hasattr(self.classifier, method) for method in ("fit", "predict_proba")
        ):
            raise InputError(
                "classifier must be a name, or an instance with fit and predict_proba, "
                f"not {self.classifier!r}."
            )

    @classmethod
    def paper(cls, **overrides: Any) -> Self:
        """The method of the paper's section 6, without our additions to it."""
        published: dict[str, Any] = {
            "classifier": "linear-gp",
            "confidence": 0.65,
            "combination": "complement",
            "window": 5,
            "warm_up": 5,
            "full_evaluation_interval": 5,
            "safeguard": False,
            "brood": 1,
            "evaluate_winners": False,
        }
        return cls(**published | overrides)

    def setup(self, problem: Problem) -> None:
        super().setup(problem)
        self._process = GaussianProcess(problem)
        self._examples, self._record = Examples(self.window), TrackRecord()
        self._age = 0  # finished generations
        self._figures: dict[str, float] = {}  # of the last one
        self._begin_generation()

    def _begin_generation(self) -> None:
        self._is_fitted = False
        self._predict: Predictor | None = None
        self._required: list[Offspring] = []  # evaluated whatever is predicted
        self._profiles: dict[Individual, Doubles] = {}
        self._predictions: dict[Pair, Prediction] = {}  # the confident ones
        self._open: list[Pair] = []  # the comparisons whose outcome is not known yet
        self._examined: list[Individual] = []  # evaluated, or shown to the judge
        self._counts: dict[str, float] = {"seconds": 0.0, "candidates_screened": 0}

    def breed(self, emitter: Emitter, parents: list[Pair], rng: Generator) -> list[Offspring]:
        if not isinstance(emitter, AlfEmitter):
            offspring = super().breed(emitter, parents, rng)
            self._required += offspring  # other emitters learn from their offspring's scores
            return offspring
        if not (self.brood > 1 and self._is_trusted and (predict := self._predictor(rng))):
            return super().breed(emitter, parents, rng)
        self._counts["candidates_screened"] = self.brood * len(parents)
        with self._timed():
            return BroodSelection(emitter, self._process, predict).breed(parents, self.brood, rng)

    def candidates(
        self, survivors: list[Individual], offspring: list[Individual], rng: Generator
    ) -> list[Individual]:
        knows = self._comparator.knows
        self._draw(survivors + offspring, rng)
        self._open = [pair for pair in self._pairs() if not all(map(knows, pair))]
        if self._process.is_ready:
            self._predict_open(self._predictor(rng))
        spared = self._spared(set(offspring))
        self._examined = [each for each in self._order if each not in spared and not knows(each)]
        # Plain tournaments would know all the survivors, unless the task is noisy or judged.
        n_known = len(survivors) if any(map(knows, survivors)) else 0
        self._counts["evaluations_saved"] = len(self._order) - n_known - len(self._examined)
        return self._comparator.to_evaluate(self._examined)

    def select(self, population: list[Individual], rng: Generator) -> list[Individual]:
        self._take_scores(population)
        pairs, knows, examined = self._pairs(), self._comparator.knows, set(self._examined)
        real = [pair for pair in pairs if all(each in examined or knows(each) for each in pair)]
        comparisons = dict(zip(real, self._comparator.compare(real, self.tolerance), strict=True))
        predicted = [pair for pair in pairs if pair not in comparisons]
        # A judge's comparison changes both ratings.
        latest = {each.id: each for each in self._order}
        latest |= {each.id: each for _, *sides in comparisons.values() for each in sides}
        with self._timed():
            self._process.update([latest[each.id] for each in self._examined], rng)
            self._learn({p: comparisons[p].verdict for p in self._open if p in comparisons})
            winners = self._predicted_winners(predicted)
        compared = {pair: each.winner for pair, each in comparisons.items()}
        self._figures = self._counts | {
            "comparisons_decided": len(predicted),
            "comparisons_evaluated": len(self._open) - len(predicted),
        }
        self._age += 1
        self._begin_generation()
        winners |= compared
        return self._survivors([winners[pair] for pair in pairs], list(compared.values()))

    def forget_scores(self) -> None:
        self._process = GaussianProcess(self.problem)

    def metrics(self) -> dict[str, float]:
        figures = self._figures | {"hit_rate": self._record.hit_rate}
        ours = {f"meta_model/{key}": value for key, value in figures.items() if value is not None}
        return super().metrics() | ours

    def state(self) -> State:
        return super().state() | {
            "age": self._age,
            "process": self._process.state(),
            "examples": self._examples.state(),
            "record": self._record.state(),
        }

    def restore(self, state: State) -> None:
        super().restore(state)
        self._age = int(state["age"])
        self._process.restore(state["process"])
        self._examples.restore(state["examples"])
        self._record.restore(state["record"])

    @property
    def _is_trusted(self) -> bool:
        return self._age >= self.warm_up and (self._record.beats_chance or not self.safeguard)

    def _predictor(self, rng: Generator) -> Predictor | None:
        """The classifier, fitted once a generation. None while it has too few examples."""
        if not self._is_fitted and self._process.is_ready:
            with self._timed():
                profiles = self._examples.profiles.astype(np.float64)
                self._predict = train(self.classifier, profiles, self._examples.verdicts, rng)
        self._is_fitted = True
        return self._predict

    def _predict_open(self, predict: Predictor | None) -> None:
        with self._timed():
            profiles = self._process.profiles(self._order)
            self._profiles = dict(zip(self._order, profiles, strict=True))
            if not (predict and self._open):
                return
            sides = np.array([self._profiles_of(pair) for pair in self._open])
            probabilities = predict(sides[:, 0], sides[:, 1])
        verdicts, levels = combine(probabilities, self.combination)
        for pair, verdict, level, row in zip(
            self._open, verdicts, levels, probabilities, strict=True
        ):
            if level > self.confidence:
                winner = self._safer(pair) if verdict is Verdict.UNCLEAR else pair[verdict]
                self._predictions[pair] = Prediction(verdict, winner, row[pair.index(winner)])

    def _safer(self, pair: Pair) -> Individual:
        return max(pair, key=lambda each: (each == self._favourite, each.fitness is not None))

    def _spared(self, offspring: set[Individual]) -> set[Individual]:
        """Those who go without an episode, so that the classifier decides their comparison."""
        interval = self.full_evaluation_interval
        if not self._is_trusted or (interval and (self._age + 1) % interval == 0):
            return set()
        spared = set()
        for pair, prediction in self._predictions.items():
            if self._favourite in pair and prediction.winner != self._favourite:
                continue  # the favourite is never lost on a prediction
            idle = {e for e in pair if not (e in offspring and self._is_promising(e, prediction))}
            # With a judge or the favourite, both sides are evaluated or neither is.
            if idle == set(pair) or not (self.judge or self._favourite in pair):
                spared |= idle
        return {
            each
            for each in spared
            # Repeating a parent's episode costs no step.
            if self._profiles[each][SHARED_STEPS] < 1
            and not (each in offspring and any(each.genome == e.genome for e in self._required))
        }

    def _is_promising(self, child: Individual, prediction: Prediction) -> bool:
        has_a_chance = self.brood > 1 and prediction.probability <= HOPELESS
        return self.evaluate_winners and (child == prediction.winner or has_a_chance)

    def _predicted_winners(self, pairs: list[Pair]) -> dict[Pair, Individual]:
        """Where both sides have a fitness by now, it predicts again with that known."""
        winners = {pair: pair[pair.index(self._predictions[pair].winner)] for pair in pairs}
        played = [
            pair
            for pair in pairs
            if self._favourite not in pair and all(each.fitness is not None for each in pair)
        ]
        if played and self._predict and self.evaluate_winners:
            sides = (self._process.profiles(side) for side in zip(*played, strict=True))
            for pair, row in zip(played, self._predict(*sides), strict=True):
                winners[pair] = pair[int(row[Verdict.SECOND] > row[Verdict.FIRST])]
        return winners

    def _learn(self, verdicts: dict[Pair, Verdict]) -> None:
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
        self._counts["seconds"] += time.perf_counter() - started
