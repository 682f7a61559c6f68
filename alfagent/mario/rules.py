"""The rules of an episode: sticky actions, reward, termination and places, for both backends."""

from typing import Any

import numpy as np

from alfagent.mario import memory
from alfagent.mario.headless import CLEARED, DIED, PLAYING
from alfagent.mario.memory import Ram, block_at, word, x_of, y_of
from alfagent.mario.movement import MOVEMENT_FIELDS
from alfagent.records import NO_PLACE
from alfagent.runtime.jit import kernel

STALLED = 3  # beside PLAYING, DIED and CLEARED
CLEAR_BONUS = 10_000  # more than any distance, since a pipe can be a short cut
MAX_FRAMES = 12_000  # the game's own clock runs out before this
_MAX_AREAS = 8
_STANDING_SPEED, _WALKING_SPEED = 8, 24  # above the second, a jump goes a block higher
_LONGEST_WALK_BACK = 512  # pixels; the screen does not scroll left

# The state of an episode outside the console. It holds no pointers, so it is copied as bytes.
EPISODE_STATE = np.dtype(
    [
        ("frame_skip", np.int64),
        ("patience", np.int64),
        ("stickiness", np.float64),
        ("noise_seed", np.uint64),
        ("stage", np.int64),
        ("frame", np.int64),
        ("held", np.int64),  # the buttons of the last frame
        ("progress", np.int64),
        ("footing", np.int64),  # the height of the highest ground since progress last rose
        ("gain_frame", np.int64),  # when either last rose
        ("score", np.float64),
        ("behind", np.int64),  # pixels from the furthest point reached in this area
        ("areas", np.int32, _MAX_AREAS),
        ("furthest", np.int32, _MAX_AREAS),
        *MOVEMENT_FIELDS,
        ("detailed", np.bool_),  # the view
        ("chosen", np.uint8),  # the buttons of the last action, for the detailed view
    ],
    align=True,
)
type EpisodeState = Any  # one record of dtype EPISODE_STATE


@kernel
def begin(ram: Ram, episode: EpisodeState) -> None:
    """Record the stage and the score at the start of an episode."""
    episode["stage"] = word(ram, memory.WORLD, memory.STAGE)
    episode["score"] = _score(ram, episode)


@kernel
def press(episode: EpisodeState, buttons: int) -> int:
    """Count a frame and return its buttons: with sticky actions, sometimes the last frame's."""
    episode["frame"] += 1
    # SplitMix64 of the frame's number, so that the noise does not depend on the actions taken.
    mixed = episode["noise_seed"] + np.uint64(episode["frame"]) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    if (mixed >> np.uint64(11)) / 2.0**53 >= episode["stickiness"]:
        episode["held"] = buttons
    return int(episode["held"])


@kernel
def finish_step(ram: Ram, episode: EpisodeState, status: int) -> tuple[float, int]:
    """The reward and the status after a step whose last frame had this status."""
    if word(ram, memory.WORLD, memory.STAGE) != episode["stage"]:
        return 0.0, DIED  # a warp zone leads to another stage's flag
    before, episode["score"] = episode["score"], _score(ram, episode)
    reward = episode["score"] - before + (CLEAR_BONUS if status == CLEARED else 0)
    waited = episode["frame"] - episode["gain_frame"]
    if status == PLAYING and (waited >= episode["patience"] or episode["frame"] >= MAX_FRAMES):
        return reward, STALLED
    return reward, status


@kernel
def _score(ram: Ram, episode: EpisodeState) -> float:
    """Equations 10 and 11: horizontal progress in pixels, with height to break ties in water.

    Each area has its own furthest point, so a pipe does not undo progress and a loop adds none.
    """
    area, x = _area(ram), x_of(ram, 0)
    slot = 0
    while slot < _MAX_AREAS - 1 and episode["areas"][slot] not in (area, 0):
        slot += 1
    if episode["areas"][slot] != area:
        episode["areas"][slot], episode["furthest"][slot] = area, x
    if x > episode["furthest"][slot]:
        episode["progress"] += x - episode["furthest"][slot]
        episode["gain_frame"], episode["furthest"][slot], episode["footing"] = (
            episode["frame"],
            x,
            0,
        )
    episode["behind"] = episode["furthest"][slot] - x
    height = min(max(255 - y_of(ram, 0), 0), 255)
    if ram[memory.FOOTING] == 0 and height > episode["footing"]:  # some routes start with a climb
        episode["gain_frame"], episode["footing"] = episode["frame"], height
    return float(episode["progress"] + (height / 256 if ram[memory.SWIMMING] else 0.0))


@kernel
def _area(ram: Ram) -> int:
    return word(ram, memory.AREA_POINTER + 1, memory.AREA_POINTER) & 0xFFFF


@kernel
def took_wrong_turn(ram: Ram, behind: int) -> bool:
    """Whether a maze has sent Mario back, or will, since he missed one of its checks."""
    missed = ram[memory.MAZE_CHECKS_MET] > ram[memory.MAZE_CHECKS_PASSED]
    return bool(missed or behind > _LONGEST_WALK_BACK)


@kernel
def place_of(ram: Ram, behind: int) -> int:
    """The cell for frontier search: Mario's coarse position and speed, and the maze's state.

    There is none in mid-jump, or after a wrong turn in a maze has sent Mario back.
    """
    if (ram[memory.FOOTING] != 0 and not ram[memory.SWIMMING]) or behind > _LONGEST_WALK_BACK:
        return NO_PLACE
    place = _area(ram)
    for address in (memory.ENTRANCE_PAGE, memory.MAZE_CHECKS_MET, memory.MAZE_CHECKS_PASSED):
        place = place << 8 | int(ram[address])
    column, speed = max(x_of(ram, 0), 0) >> 4, np.int8(ram[memory.X_SPEED])
    place = place << 2 | int(speed > -_STANDING_SPEED) + int(speed > _WALKING_SPEED)
    place = place << 2 | _hidden_blocks_near(ram, column) & 3  # a revealed one is a platform
    return (place << 10 | column) << 4 | (y_of(ram, 0) // 32 & 15)


@kernel
def _hidden_blocks_near(ram: Ram, centre: int) -> int:
    count = 0
    for column in range(centre - 3, centre + 7):
        for row in range(memory.BLOCK_ROWS):
            count += block_at(ram, column, row) == memory.HIDDEN_COIN_BLOCK
    return count
