"""Which ids of gym-super-mario-bros are stages that can be played, and why the others are not."""

from pathlib import Path
from typing import NamedTuple

import gym_super_mario_bros
import gymnasium as gym
from gym_super_mario_bros import _roms

from alfagent.errors import InputError, did_you_mean

NAMESPACE = "alfagent/"
LOST_LEVELS_WORLDS = 4
OTHER_GAME = (
    "Super Mario Bros. 2 (USA) and 3 are different games with different memory. Only "
    "Super Mario Bros. and its Lost Levels can be read as tiles."
)
MISSING_WORLD = (
    f"The Lost Levels ROM of gym-super-mario-bros holds worlds 1 to {LOST_LEVELS_WORLDS} only, "
    "and loads another stage under the name of any later one."
)

_SPECS = {
    env_id: spec
    for env_id, spec in gym.registry.items()
    if str(spec.entry_point).startswith(f"{gym_super_mario_bros.__name__}:")
}


class Stage(NamedTuple):
    world: int
    number: int
    lost_levels: bool

    @property
    def rom(self) -> Path:
        return Path(_roms.smb2jp_rom_path() if self.lost_levels else _roms.smb1_rom_path())

    @property
    def area(self) -> int:
        return int(_roms.decode_target((self.world, self.number), self.lost_levels)[2])


def is_mario_id(env_id: str) -> bool:
    return env_id.removeprefix(NAMESPACE) in _SPECS


def _refusal(env_id: str) -> str | None:
    spec = _SPECS[env_id]
    if not str(spec.entry_point).endswith(":SuperMarioBrosEnv"):
        return OTHER_GAME
    if "target" not in spec.kwargs:
        example = env_id.replace("-v0", "-1-1-v0")
        return f"It is the whole game, and an agent learns one stage, such as {example}."
    if spec.kwargs.get("lost_levels") and spec.kwargs["target"][0] > LOST_LEVELS_WORLDS:
        return MISSING_WORLD
    return None


PLAYABLE_IDS = [env_id for env_id in _SPECS if _refusal(env_id) is None]


def stage_of(env_id: str) -> Stage:
    if env_id not in _SPECS:
        raise InputError(f"{env_id!r} is no Mario stage.{did_you_mean(str(env_id), PLAYABLE_IDS)}")
    if reason := _refusal(env_id):
        raise InputError(f"{env_id} cannot be used. {reason}")
    arguments = _SPECS[env_id].kwargs
    world, number = arguments["target"]
    return Stage(world, number, arguments.get("lost_levels", False))
