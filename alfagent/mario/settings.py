"""The options of a Mario environment, and the start of an episode under them."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from alfagent.config import check_choice, check_settings, setting
from alfagent.mario import detailed, memory
from alfagent.mario.controller import Actions, checked_actions
from alfagent.mario.memory import Ram
from alfagent.mario.rules import EPISODE_STATE, MAX_FRAMES, EpisodeState
from alfagent.mario.tiles import N_MOTION_INPUTS, N_TILE_INPUTS
from alfagent.mario.views import VIEWS

# With the detailed view an agent can learn to wait, for a lift or a fire bar.
DEFAULT_PATIENCE = {"tiles": 120, "detailed": 400}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `make_mario` that change the episodes."""

    observation: str = "tiles"
    actions: Actions | None = None
    frame_skip: int = setting(4, 1, 60)
    noop_max: int = setting(0, 0, 600)
    sticky_action_prob: float = setting(0.0, 0, 0.99)
    random_enemies: bool = False
    motion: bool = False
    patience: int | None = setting(None, 1, MAX_FRAMES)  # None becomes the view's default

    def __post_init__(self) -> None:
        check_settings(self)
        check_choice("observation", self.observation, VIEWS)
        if self.actions is not None:
            object.__setattr__(self, "actions", checked_actions(self.actions))
        if self.patience is None:
            object.__setattr__(self, "patience", DEFAULT_PATIENCE[self.observation])

    @property
    def detailed(self) -> bool:
        return self.observation == "detailed"

    @property
    def n_inputs(self) -> int:
        return detailed.N_INPUTS if self.detailed else N_TILE_INPUTS + N_MOTION_INPUTS * self.motion

    @property
    def perturbed(self) -> bool:
        return bool(self.noop_max or self.sticky_action_prob or self.random_enemies)

    def options(self) -> dict[str, Any]:
        """As arguments of `make_mario`, in a form that JSON gives back unchanged."""
        return asdict(self) | {"actions": self.actions and [list(each) for each in self.actions]}

    def start_episode(self, ram: Ram, episode: EpisodeState, rng: Generator) -> int:
        """Reset the episode state and draw the perturbations. Returns the idle frames to run."""
        episode.setfield(np.zeros((), EPISODE_STATE), EPISODE_STATE)
        episode["frame_skip"], episode["patience"] = self.frame_skip, self.patience
        episode["detailed"] = self.detailed
        if not self.perturbed:  # drawing nothing lets the environment be seen as deterministic
            return 0
        episode["stickiness"], episode["noise_seed"] = self.sticky_action_prob, rng.integers(2**63)
        idle_frames = int(rng.integers(1, self.noop_max + 1)) if self.noop_max else 0
        if self.random_enemies:  # drawn last, so that a seed keeps its other perturbations
            _randomise_game(ram, rng)
        return idle_frames


def _randomise_game(ram: Ram, rng: Generator) -> None:
    state = ram[memory.RANDOM_STATE : memory.RANDOM_STATE + memory.RANDOM_STATE_SIZE]
    state[:] = rng.integers(256, size=len(state))
    # It is a shift register that feeds back from its first two bytes, and would drain to zero.
    state[0] = state[0] or 1
    ram[memory.FRAME_COUNTER] = rng.integers(256)
