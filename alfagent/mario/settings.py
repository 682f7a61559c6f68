"""The options of a Mario environment, and the start of an episode under them."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from alfagent.config import check_settings, setting
from alfagent.mario.rules import EPISODE_STATE, MAX_FRAMES, EpisodeState
from alfagent.mario.tiles import N_MOTION_INPUTS, N_TILE_INPUTS

DEFAULT_PATIENCE = 120


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `make_mario` that change the episodes."""

    frame_skip: int = setting(4, 1, 60)
    noop_max: int = setting(0, 0, 600)
    sticky_action_prob: float = setting(0.0, 0, 0.99)
    motion: bool = False
    patience: int = setting(DEFAULT_PATIENCE, 1, MAX_FRAMES)

    def __post_init__(self) -> None:
        check_settings(self)

    @property
    def n_inputs(self) -> int:
        return N_TILE_INPUTS + N_MOTION_INPUTS * self.motion

    @property
    def perturbed(self) -> bool:
        return bool(self.noop_max or self.sticky_action_prob)

    def start_episode(self, episode: EpisodeState, rng: Generator) -> int:
        """Reset the episode state and draw its noise seed. Returns the idle frames to run."""
        episode.setfield(np.zeros((), EPISODE_STATE), EPISODE_STATE)
        episode["frame_skip"], episode["patience"] = self.frame_skip, self.patience
        if not self.perturbed:  # drawing nothing lets the environment be seen as deterministic
            return 0
        episode["stickiness"], episode["noise_seed"] = self.sticky_action_prob, rng.integers(2**63)
        return int(rng.integers(1, self.noop_max + 1)) if self.noop_max else 0
