"""Which ids of gym-super-mario-bros are stages that can be played, and why the others are not."""

import functools
import re
from pathlib import Path
from typing import NamedTuple

import gym_super_mario_bros
import gymnasium as gym

from alfagent.errors import InputError, did_you_mean
from alfagent.nes import CoreUnavailableError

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

_FIRST_STAGE, _FIRST_LOST_LEVEL = "SuperMarioBros-1-1-v0", "SuperMarioBros2-1-1-v0"
_TASKS = {task.env_id: task for task in gym_super_mario_bros.all_tasks(include_aliases=True)}
# The form of the package's ids, present and past. The version may have been left out.
_ID_FORM = re.compile(
    r"SuperMarioBros(?P<game>2USA|2|3)??(?P<random>RandomStages)?"
    r"(?:-?(?P<stage>[0-9A-D]-[0-9]))?(?:-v(?P<version>[0-9]+))?"
)
_REMOVED_VERSIONS = ("1", "2", "3")  # ROMs with simplified graphics


class Stage(NamedTuple):
    world: int
    number: int
    lost_levels: bool

    @property
    def rom(self) -> Path:
        """The ROM file that gym-super-mario-bros installed."""
        return packaged_rom(f"super-mario-bros{'-lost-levels' * self.lost_levels}.nes")

    @property
    def area(self) -> int:
        """The game's number for the area of its world in which the stage starts, from 1."""
        # In these worlds, the cut scene before the second stage counts as an area.
        worlds = (1, 3) if self.lost_levels else (1, 2, 4, 7)
        return self.number + (self.world in worlds and self.number >= 2)


@functools.cache
def packaged_rom(name: str) -> Path:
    """Find a ROM among the data files of gym-super-mario-bros, which has no public accessor."""
    for path in Path(gym_super_mario_bros.__file__).parent.rglob(name):
        return path
    raise CoreUnavailableError(f"gym-super-mario-bros has no ROM named {name}")


def is_mario_id(env_id: str) -> bool:
    """Whether the id is one of gym-super-mario-bros, or has that form and is not registered.

    `stage_of` accepts each of these, or says what to use instead.
    """
    name = env_id.removeprefix(NAMESPACE)
    return name in _TASKS or (name not in gym.registry and bool(_ID_FORM.fullmatch(name)))


def _refusal(env_id: str) -> str | None:
    """Why a registered id cannot be played, or None if it can."""
    task = _TASKS[env_id]
    if task.game not in ("smb1", "lost_levels"):
        return f"{OTHER_GAME} Use a stage such as {_FIRST_STAGE}."
    if not task.single_stage:
        example = _FIRST_LOST_LEVEL if task.game == "lost_levels" else _FIRST_STAGE
        return f"It is the whole game, and an agent learns one stage, such as {example}."
    if task.game == "lost_levels" and task.world > LOST_LEVELS_WORLDS:
        return f"{MISSING_WORLD} Use a stage such as {_FIRST_LOST_LEVEL}."
    return None


PLAYABLE_IDS = [env_id for env_id in _TASKS if _refusal(env_id) is None]


def stage_of(env_id: str) -> Stage:
    """The stage with this id. For any other id, an InputError names one that can be played."""
    if env_id not in _TASKS:
        raise InputError(_why_unknown(env_id))
    if reason := _refusal(env_id):
        raise InputError(f"{env_id} cannot be used. {reason}")
    task = _TASKS[env_id]
    return Stage(task.world, task.stage, task.game == "lost_levels")


def _why_unknown(env_id: str) -> str:
    parts = _ID_FORM.fullmatch(env_id)
    example = f"SuperMarioBros{parts['game'] or ''}-{parts['stage'] or '1-1'}-v0" if parts else ""
    if example not in PLAYABLE_IDS:
        example = _FIRST_STAGE
    if parts and parts["random"]:
        return (
            f"{env_id} was removed from gym-super-mario-bros, with all of its random-stage ids. "
            f"Name a stage, such as {example}."
        )
    if parts and parts["version"] in _REMOVED_VERSIONS:
        return (
            f"{env_id} does not exist: gym-super-mario-bros removed versions v1 to v3, which "
            f"changed only the graphics. Use a stage of v0, such as {example}."
        )
    hint = did_you_mean(example if parts else env_id, PLAYABLE_IDS)
    return f"Unknown environment {env_id!r}.{hint or f' Use a stage such as {example}.'}"
