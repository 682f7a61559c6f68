"""How much one call of `learn` may do."""

import math
import time
from dataclasses import dataclass, field

from alfagent.config import check_settings, setting
from alfagent.errors import InputError
from alfagent.training.state import RunState


@dataclass(frozen=True)
class Budget:
    """Each limit counts from the state `start`. Steps and episodes may overrun by a generation."""

    start: RunState
    total_generations: int | None = setting(None, 0)
    total_timesteps: float | None = setting(None, 0)
    total_episodes: float | None = setting(None, 0)
    seconds: float | None = setting(None, 0)
    started: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        if self.seconds == math.inf:
            object.__setattr__(self, "seconds", None)
        check_settings(self)
        if {self.total_generations, self.total_timesteps, self.total_episodes, self.seconds} == {
            None
        }:
            raise InputError(
                "learn needs total_generations, total_timesteps, total_episodes or seconds."
            )

    @property
    def seconds_left(self) -> float:
        return math.inf if self.seconds is None else self.started + self.seconds - time.monotonic()

    def is_spent(self, now: RunState) -> bool:
        used_and_limits = [
            (now.generation - self.start.generation, self.total_generations),
            (now.num_timesteps - self.start.num_timesteps, self.total_timesteps),
            (now.num_episodes - self.start.num_episodes, self.total_episodes),
        ]
        reached = any(limit is not None and used >= limit for used, limit in used_and_limits)
        return reached or self.seconds_left <= 0
