"""What some episodes say about an individual, and how surely."""

import math
import statistics
from dataclasses import dataclass, field

import numpy as np

from alfagent.evaluation.evaluator import Goal
from alfagent.evaluation.rollout import EpisodeResult
from alfagent.records import Individual

MARGIN = 2.0  # standard errors


@dataclass(eq=False)
class EpisodeStats:
    individual: Individual
    outcomes: list[EpisodeResult] = field(default_factory=list)
    last_seed: int = 0

    @property
    def witness(self) -> tuple[int, float]:
        return self.last_seed, self.outcomes[-1].total_reward

    def add(self, seeds: list[int], outcomes: list[EpisodeResult]) -> None:
        self.outcomes += outcomes
        self.last_seed = seeds[-1]

    def mean_reward(self) -> float:
        return statistics.fmean([outcome.total_reward for outcome in self.outcomes])

    def standing(self, goal: Goal) -> tuple[float, float]:
        success = statistics.fmean([outcome.success for outcome in self.outcomes])
        return goal.standing(self.mean_reward(), success)

    def bounds(self, goal: Goal, test_size: float = math.inf) -> tuple[float, float]:
        """The least and the most that the true score, or a smaller test's, is likely to be."""
        scores = np.array([goal.score(each.total_reward, each.success) for each in self.outcomes])
        error = MARGIN * scores.std(ddof=1) / math.sqrt(min(len(scores), test_size))
        return float(scores.mean() - error), float(scores.mean() + error)

    def clears(self, goal: Goal, test_size: int) -> bool:
        """Whether a test of this many episodes would very likely meet the goal."""
        return goal.met_by(self.bounds(goal, test_size)[0])
