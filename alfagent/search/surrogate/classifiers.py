"""The surrogate's classifiers, which predict the outcome of comparing two genomes."""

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
# Maps the features of the first and second genomes, each of shape (n_pairs, n_features), to a
# confidence in each verdict, of shape (n_pairs, len(Verdict)).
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
            probabilities = self.predict_proba(features)
            gradient = (probabilities - targets).T @ inputs + self.PENALTY * self._weights
            weighted = (probabilities[:, :, None] * inputs[:, None, :]).reshape(len(inputs), -1)
            own_class = np.kron(np.eye(len(gradient)), np.ones((inputs.shape[1],) * 2))
            hessian = own_class * np.tile(weighted.T @ inputs, len(gradient))
            hessian += self.PENALTY * np.eye(gradient.size) - weighted.T @ weighted
            self._weights -= np.linalg.solve(hessian, gradient.ravel()).reshape(gradient.shape)
        return self

    def predict_proba(self, features: Doubles) -> Doubles:
        scores = _with_bias(features) @ self._weights.T
        probabilities = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))


BUILT_IN: dict[str, Callable[[], Classifier]] = {"logistic": Logistic, "linear-gp": LinearGP}


def train(
    prototype: str | Classifier, profiles: Doubles, verdicts: Labels, rng: Generator
) -> Predictor | None:
    """Fit a new classifier to past comparisons. Returns None if they show only one class.

    `profiles` holds the features of both genomes, with shape (n_pairs, 2, n_features), and
    `verdicts` has shape (n_pairs,).
    """
    # Each comparison is followed by the same pair swapped, so that the order is not learned.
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
    """Fill in each `random_state` that is None, those inside a pipeline included."""
    if hasattr(classifier, "get_params"):
        unset = [name for name, value in classifier.get_params().items() if value is None]
        classifier.set_params(**{name: seed for name in unset if name.endswith("random_state")})
    elif getattr(classifier, "random_state", seed) is None:
        classifier.random_state = seed


def _with_bias(features: Doubles) -> Doubles:
    return np.column_stack([features, np.ones(len(features))])
