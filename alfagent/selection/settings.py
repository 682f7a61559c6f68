"""The settings that users pass as `selection`, and their saved form."""

import dataclasses
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from alfagent.config import check_settings, setting
from alfagent.errors import AlfagentError, InputError, did_you_mean

if TYPE_CHECKING:
    from alfagent.evolution.strategy import Context, Selection, Strategy
    from alfagent.records import State
    from alfagent.selection.classifiers import Classifier
    from alfagent.selection.referees import Judge

CLASSIFIERS = ("logistic", "linear-gp")
COMBINATIONS = ("complement", "highest")
NOT_SAVED = "not saved"  # stands in a file for the user's own code


@dataclass(frozen=True, kw_only=True)
class Tournament:
    """Tournaments of four, in a population of `ALFConfig.population_size`.

    Args:
        judge: takes the place of a fitness. `judge(first, second)` gets two agents that have
            `predict`, and returns the better one, or None if neither is clearly better.
    """

    kind: ClassVar[str] = "tournament"

    judge: "Judge | None" = None

    def __post_init__(self) -> None:
        check_settings(self)
        if self.judge is not None and not callable(self.judge):
            raise InputError(f"judge must be a function of two agents, not {self.judge!r}.")

    def start(self, context: "Context") -> "Strategy":
        from alfagent.selection.tournament import TournamentStrategy

        return TournamentStrategy(context, self.judge)

    def state(self) -> "State":
        state: State = {"kind": self.kind}
        for spec in dataclasses.fields(self):
            value = getattr(self, spec.name)
            state[spec.name] = value if isinstance(value, str | int | float | None) else NOT_SAVED
        return state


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
    classifier: "str | Classifier" = "logistic"
    confidence: float = setting(0.65, 0, 1)
    combination: Literal["complement", "highest"] = "complement"
    window: int | None = 5
    warm_up: int = setting(5, 0)
    full_evaluation_interval: int = setting(5, 0)
    tolerance: float = setting(0.05, 0)

    # Our additions
    safeguard: bool = True
    brood: int = setting(8, 1, 1000)
    evaluate_winners: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_choice("combination", self.combination, COMBINATIONS)
        object.__setattr__(self, "window", _Window(self.window).window)
        if isinstance(self.classifier, str):
            _check_choice("classifier", self.classifier, CLASSIFIERS)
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

    def start(self, context: "Context") -> "Strategy":
        from alfagent.selection.meta_model import MetaModelStrategy

        return MetaModelStrategy(context, self)


@dataclass(frozen=True)
class _Window:
    """`check_settings` lets None pass only where it is the default."""

    window: int | None = setting(None, 1)

    def __post_init__(self) -> None:
        check_settings(self)


@dataclass(frozen=True)
class _Incomplete:
    """Loaded settings that lack the user's code. The agent plays, but cannot train on."""

    saved: "State"
    class_name: str
    missing: list[str]

    def start(self, context: "Context") -> "Strategy":
        arguments = ", ".join(f"{name}=..." for name in self.missing)
        # Not an InputError: a ValueError from here is taken for a sign of a damaged file.
        raise AlfagentError(
            f"This agent was trained with its own {' and '.join(self.missing)}, which cannot be "
            "saved. To train on, pass the same settings to ALF.load or ALF.resume: "
            f"selection={self.class_name}({arguments})."
        )

    def state(self) -> "State":
        return dict(self.saved)


def selection_from_state(state: "State") -> "Selection":
    """The inverse of `Selection.state`. Nothing that a file names is ever imported."""
    kinds = {kind.kind: kind for kind in (Tournament, MetaModelTournament)}
    _check_choice("selection", state["kind"], tuple(kinds))
    missing = [name for name, value in state.items() if value == NOT_SAVED]
    given = {name: value for name, value in state.items() if name not in ("kind", *missing)}
    settings = kinds[state["kind"]](**given)
    return _Incomplete(dict(state), type(settings).__name__, missing) if missing else settings


def _check_choice(name: str, value: object, known: tuple[str, ...]) -> None:
    if value not in known:
        choices = " or ".join(map(repr, known))
        hint = did_you_mean(str(value), known)
        raise InputError(f"{name} must be {choices}, not {value!r}.{hint}")
