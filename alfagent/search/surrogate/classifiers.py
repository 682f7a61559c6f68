"""Fitting a classifier to comparisons, and the default one."""

import copy
from collections.abc import Callable
from typing import Any, Protocol, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from alfagent.errors import InputError
from alfagent.policies.network import Doubles
from alfagent.search.surrogate.features import pair_features
from alfagent.search.surrogate.linear_gp import LinearGP
from alfagent.search.verdicts import MIRRORED, Verdict

type Labels = NDArray[np.int64]
# From the profiles of the first and the second sides to a confidence in each verdict.
type Predictor = Callable[[Doubles, Doubles], Doubles]


class Classifier(Protocol):
    """As in scikit-learn: a column of probabilities for each label seen, in ascending order."""

    def fit(self, features: Doubles, labels: Labels, /) -> Any: ...

    def predict_proba(self, features: Doubles, /) -> Any: ...


class Logistic:
    """Multinomial logistic regression with a ridge penalty, fitted by Newton's method."""

    PENALTY, STEPS = 0.3, 6

    def fit(self, features: Doubles, labels: Labels) -> Self:
        inputs, targets = _with_bias(features), labels[:, None] == np.unique(labels)
        self._weights = np.zeros((targets.shape[1], inputs.shape[1]))
        for _ in range(self.STEPS):
            odds = self.predict_proba(features)
            gradient = (odds - targets).T @ inputs + self.PENALTY * self._weights
            weighted = (odds[:, :, None] * inputs[:, None, :]).reshape(len(inputs), -1)
            own_class = np.kron(np.eye(len(gradient)), np.ones((inputs.shape[1],) * 2))
            curvature = own_class * np.tile(weighted.T @ inputs, len(gradient))
            curvature += self.PENALTY * np.eye(gradient.size) - weighted.T @ weighted
            self._weights -= np.linalg.solve(curvature, gradient.ravel()).reshape(gradient.shape)
        return self

    def predict_proba(self, features: Doubles) -> Doubles:
        scores = _with_bias(features) @ self._weights.T
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))


BUILT_IN: dict[str, Callable[[], Classifier]] = {"logistic": Logistic, "linear-gp": LinearGP}


def train(
    prototype: str | Classifier, profiles: Doubles, verdicts: Labels, rng: Generator
) -> Predictor | None:
    """Fit a new classifier to pairs of profiles. None if they hold nothing to tell apart."""
    # Each comparison is followed by its mirror image, so that neither side is favoured.
    first, second = (
        sides.reshape(-1, profiles.shape[2]) for sides in (profiles, profiles[:, ::-1])
    )
    labels = np.column_stack([verdicts, MIRRORED[verdicts]]).ravel()
    if len(classes := np.unique(labels)) < 2:
        return None
    # A copy, because runs share their settings and a resumed run must fit the same classifier.
    classifier: Any = (
        BUILT_IN[prototype]() if isinstance(prototype, str) else copy.deepcopy(prototype)
    )
    _seed(classifier, int(rng.integers(2**31)))
    classifier.fit(pair_features(first, second), labels)

    def predict(first: Doubles, second: Doubles) -> Doubles:
        answer = np.asarray(classifier.predict_proba(pair_features(first, second)), np.float64)
        if answer.shape != (len(first), len(classes)) or not np.isfinite(answer).all():
            raise InputError(
                "The classifier's predict_proba must return finite numbers: a row for each "
                f"sample and a column for each of the {len(classes)} classes that it was fitted to."
            )
        confidences = np.zeros((len(first), len(Verdict)))
        confidences[:, classes] = answer
        return confidences

    return predict


def _seed(classifier: Any, seed: int) -> None:
    """Fill in each `random_state` that was left open, those inside a pipeline included."""
    if hasattr(classifier, "get_params"):
        unset = [name for name, value in classifier.get_params().items() if value is None]
        classifier.set_params(**{name: seed for name in unset if name.endswith("random_state")})
    elif getattr(classifier, "random_state", seed) is None:
        classifier.random_state = seed


def _with_bias(features: Doubles) -> Doubles:
    return np.column_stack([features, np.ones(len(features))])
