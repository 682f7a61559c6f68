"""The settings of tournaments with a meta-model."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

from alfagent.config import check_choice, setting
from alfagent.errors import InputError
from alfagent.search.base import Context, Strategy
from alfagent.search.surrogate.classifiers import BUILT_IN, Classifier
from alfagent.search.surrogate.tournament import ForecastingStrategy
from alfagent.search.tournament import Tournament
from alfagent.search.verdicts import COMBINATIONS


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
        brood: the candidates that the classifier screens for each new member. 1 screens none.
        evaluate_winners: evaluate a new member that is predicted to win, or that has won its
            brood and stands a chance.
    """

    kind: ClassVar[str] = "meta-model"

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

    def start(self, context: Context) -> Strategy:
        return ForecastingStrategy(context, self)
