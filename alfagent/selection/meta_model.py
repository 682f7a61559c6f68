"""Tournaments in which a classifier decides the comparisons that it is confident about."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.random import Generator

from alfagent.config import check_choice, setting
from alfagent.errors import InputError
from alfagent.evolution.breeder import Breeder
from alfagent.evolution.strategy import Context, Strategy
from alfagent.policies.network import Doubles
from alfagent.records import Individual, SpeciesCensus, State
from alfagent.selection.classifiers import BUILT_IN, Classifier, Predictor, train
from alfagent.selection.evidence import Examples, TrackRecord
from alfagent.selection.features import DOUBT, ESTIMATE, SHARED_STEPS, Profiler
from alfagent.selection.tournament import Tournament, TournamentStrategy
from alfagent.selection.verdicts import COMBINATIONS, Pair, Verdict, combine

# A brood is judged at this many standard deviations above its estimates, or near copies would win.
OPTIMISM = 3.0


@dataclass(frozen=True, kw_only=True)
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
        brood: the offspring from which the classifier picks each one that is born.
        evaluate_winners: evaluate a predicted winner that has never been, before it breeds.
    """

    kind: ClassVar[str] = "meta-model"

    # The paper's
    classifier: str | Classifier = "logistic"
    confidence: float = setting(0.8, 0, 1)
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

    def start(self, context: Context) -> Strategy:
        return MetaModelStrategy(context, self)


class MetaModelStrategy(TournamentStrategy):
    def __init__(self, context: Context, settings: MetaModelTournament) -> None:
        super().__init__(context, settings.judge, settings.tolerance)
        self._settings = settings
        self._profiler = Profiler(context)
        self._examples, self._record = Examples(settings.window), TrackRecord()
        self._age = 0  # in generations
        # The rest is of one generation.
        self._predict: Predictor | None = None
        self._profiles: dict[Individual, Doubles] = {}
        self._predictions: dict[Pair, Verdict] = {}  # the confident ones
        self._open: list[Pair] = []  # the comparisons whose outcome is not known yet
        self._examined: list[Individual] = []  # evaluated, or shown to the judge
        self._figures: dict[str, float] = {}

    def ask(self, rng: Generator, immigrants: list[Individual]) -> list[Individual]:
        self._age += 1
        self._figures = {"seconds": 0.0}
        # Plain tournaments would know the winners, unless the task is noisy or judged.
        n_known = len(self.members) if any(map(self._referee.knows, self.members)) else 0
        with self._timed():
            examples = self._examples
            profiles = examples.profiles.astype(np.float64)
            self._predict = train(self._settings.classifier, profiles, examples.verdicts, rng)
        self._refill(rng, immigrants)
        self._open = [pair for pair in self._pairs() if not all(map(self._referee.knows, pair))]
        with self._timed():
            self._forecast()
        spared = self._spared()
        self._examined = [
            each for each in self.members if each not in spared and not self._referee.knows(each)
        ]
        self._figures["evaluations_saved"] = len(self.members) - n_known - len(self._examined)
        return self._referee.to_evaluate(self._examined)

    def tell(self, rng: Generator) -> list[SpeciesCensus]:
        pairs, knows, examined = self._pairs(), self._referee.knows, set(self._examined)
        real = [pair for pair in pairs if all(each in examined or knows(each) for each in pair)]
        rulings = dict(zip(real, self._referee.rule(real), strict=True))
        with self._timed():
            self._learn({pair: rulings[pair][0] for pair in self._open if pair in rulings})
        self._figures["comparisons_decided"] = len(pairs) - len(real)
        self._figures["comparisons_evaluated"] = len(self._open) - (len(pairs) - len(real))
        winners = [
            rulings[pair][1] if pair in rulings else self._predicted_winner(pair) for pair in pairs
        ]
        for member in self.members:
            member.heritage = None  # it is not saved, so a resumed run would be without it
        return self._keep(winners, proven=[winner for _, winner in rulings.values()])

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
        self._age = state["age"]
        self._profiler.restore(state["profiler"])
        self._examples.restore(state["examples"])
        self._record.restore(state["record"])

    @property
    def _is_trusted(self) -> bool:
        settings = self._settings
        return self._age > settings.warm_up and (
            self._record.beats_chance or not settings.safeguard
        )

    def _breed(self, couples: list[Pair], rng: Generator) -> list[Individual]:
        """Of each couple's brood, only the likeliest to beat the favourite is born."""
        size, predict, favourite = self._settings.brood, self._predict, self.favourite
        if not (size > 1 and couples and predict and favourite and self._is_trusted):
            return super()._breed(couples, rng)
        born = []
        with self._timed():
            nursery = Breeder(self._breeder.variation, self._breeder.yardstick)  # keeps no lineage
            brood = [nursery.offspring(*couple, rng) for couple in couples for _ in range(size)]
            profiles = self._profiler.profiles([*brood, favourite])
            profiles[:-1, ESTIMATE] += OPTIMISM * profiles[:-1, DOUBT]
            odds = predict(profiles[:-1], profiles[[-1] * len(brood)])[:, Verdict.FIRST]
            for index, best in enumerate(odds.reshape(-1, size).argmax(axis=1)):
                child = brood[index * size + best]
                by_id = {parent.id: parent for parent in couples[index]}
                parents = [by_id[number] for number in child.parents]
                born.append(self._breeder.adopt(child.genome, parents, child.operators))
        return born

    def _forecast(self) -> None:
        self._profiles, self._predictions = {}, {}
        if self._age > 1:
            profiles = self._profiler.profiles(self.members)
            self._profiles = dict(zip(self.members, profiles, strict=True))
        if self._predict and self._open:
            sides = np.array([self._profiles_of(pair) for pair in self._open])
            confidences = self._predict(sides[:, 0], sides[:, 1])
            verdicts, levels = combine(confidences, self._settings.combination)
            for pair, verdict, level in zip(self._open, verdicts, levels, strict=True):
                if level > self._settings.confidence:
                    self._predictions[pair] = verdict

    def _spared(self) -> set[Individual]:
        """Those whose comparison is left to the classifier."""
        interval = self._settings.full_evaluation_interval
        if not self._is_trusted or (interval and self._age % interval == 0):
            return set()
        spared = set()
        for pair in self._predictions:
            winner = self._predicted_winner(pair)
            if self.favourite not in pair or winner is self.favourite:  # never lost on a guess
                spared |= set(pair)
                if self._settings.evaluate_winners and winner.fitness is None:
                    spared.remove(winner)
        # The explorer learns from its offspring's episodes, and a parent's episode is free.
        repeats = {each for each in spared if self._profiles[each][SHARED_STEPS] == 1}
        return spared - repeats - set(self._explorers)

    def _predicted_winner(self, pair: Pair) -> Individual:
        if (verdict := self._predictions[pair]) is not Verdict.UNCLEAR:
            return pair[verdict]
        return max(pair, key=lambda each: (each is self.favourite, each.fitness is not None))

    def _learn(self, verdicts: dict[Pair, Verdict]) -> None:
        self._profiler.remember(self._examined)
        if self._profiles:
            self._examples.add(list(map(self._profiles_of, verdicts)), list(verdicts.values()))
        for pair, predicted in self._predictions.items():
            if pair in verdicts:
                self._record.add(predicted, verdicts[pair])

    def _profiles_of(self, pair: Pair) -> Doubles:
        return np.array([self._profiles[each] for each in pair])

    @contextmanager
    def _timed(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._figures["seconds"] += time.perf_counter() - started
