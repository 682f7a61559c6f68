"""The outcome of a comparison, and the paper's two rules for predicting one."""

from enum import IntEnum

import numpy as np

from alfagent.policies.network import Doubles


class Verdict(IntEnum):
    """The paper's three classes."""

    FIRST = 0
    SECOND = 1
    UNCLEAR = 2


MIRRORED = np.array([Verdict.SECOND, Verdict.FIRST, Verdict.UNCLEAR])  # with the pair swapped
COMBINATIONS = ("complement", "highest")


def combine(confidences: Doubles, rule: str) -> tuple[list[Verdict], Doubles]:
    """A verdict and its confidence for each row of confidences in the three classes.

    "highest" is equation 14. "complement" is equations 15 and 16, by which doubt about the other
    two classes also speaks for a class.
    """
    if rule == "complement":
        doubts = 1 - confidences
        confidences = np.maximum(confidences, (doubts.sum(axis=1, keepdims=True) - doubts) / 2)
    return list(map(Verdict, confidences.argmax(axis=1).tolist())), confidences.max(axis=1)
