"""What the game's blocks and objects are, and where. Both views are drawn from this."""

import numpy as np

from alfagent.genome import Floats
from alfagent.mario import memory
from alfagent.mario.memory import Ram, word, x_of, y_of
from alfagent.runtime.jit import kernel

SCREEN_WIDTH, SCREEN_HEIGHT = 256, 240
HAMMER_SIZE, FLAME_SIZE = 16, 8

# Each class of thing is named by its value in the tiles view: sixteenths, so that means are exact.
SOLID, PIPE, BRICK, PRIZE_BLOCK, LIFT, HIDDEN_BLOCK = 1.0, 0.875, 0.75, 0.625, 0.5, 0.375
CLIMBABLE, POWER_UP, COIN = 0.25, 0.1875, 0.125
SHELLED, WALKER, FLYER, SPIKED, PROJECTILE = -0.5, -0.625, -0.75, -0.875, -1.0


def _terrain_values() -> Floats:
    values = np.full(256, SOLID, np.float32)
    for value, block_ids in {
        0.0: [0x00],
        PIPE: [*range(0x10, 0x16), *range(0x1C, 0x22), 0x6B, 0x6C],
        BRICK: [0x51, 0x52, 0x53, *range(0x55, 0x5F)],
        PRIZE_BLOCK: [0xC0, 0xC1],
        LIFT: [0x67, 0x68],  # a spring
        HIDDEN_BLOCK: [0x5F, 0x60],
        CLIMBABLE: [0x24, 0x25, 0x26, 0xC5],  # flagpole, vine and axe
        COIN: [0xC2, 0xC3],
    }.items():
        values[block_ids] = value
    return values


def _object_shapes() -> Floats:
    """For each type of object: its value, and its top, width and height in pixels."""
    shapes = np.zeros((256, 4), np.float32)
    for shape, types in {
        (SHELLED, 8, 16, 16): [0x00, 0x01, 0x02, 0x03, 0x04],
        (WALKER, 8, 16, 16): [0x06],
        (FLYER, 8, 16, 16): [0x08, 0x09, 0x0A, 0x0B, 0x0E, 0x0F, 0x10, 0x11, 0x14, 0x33],
        (SPIKED, 8, 16, 16): [0x0C, 0x12],
        (SPIKED, 0, 16, 24): [0x05, 0x07, 0x0D],
        (SPIKED, 0, 16, 32): [0x2D],  # each half of Bowser has a slot
        (PROJECTILE, 0, 24, 8): [0x15],
        (LIFT, 0, 48, 8): [*range(0x24, 0x2B)],
        (LIFT, 0, 24, 8): [0x2B, 0x2C],
        (LIFT, 0, 16, 24): [0x32],
        (POWER_UP, 8, 16, 16): [0x2E],
    }.items():
        shapes[types] = shape
    return shapes


TERRAIN, OBJECTS = _terrain_values(), _object_shapes()
_FIRST_FIRE_BAR, _LAST_FIRE_BAR = 0x1B, 0x22
_FIRST_LIFT_PAIR, _LAST_LIFT_PAIR = 0x2B, 0x2C
_DEFEATED = 0x20
_CASTLE = 3


@kernel
def screen_left(ram: Ram) -> int:
    """Pixels from the start of the area."""
    return word(ram, memory.SCREEN_PAGE, memory.SCREEN_PIXEL)


@kernel
def has_object(ram: Ram, slot: int) -> bool:
    """Whether the slot is in use, other than by an enemy that is falling off the screen."""
    is_enemy = OBJECTS[ram[memory.OBJECT_TYPE + slot], 0] < 0
    defeated = is_enemy and ram[memory.FOOTING + 1 + slot] & _DEFEATED != 0
    return bool(ram[memory.OBJECT_ACTIVE + slot] != 0 and not defeated)


@kernel
def has_hammer(ram: Ram, slot: int) -> bool:
    return bool(ram[memory.HAMMER_STATE + slot] & 0x80)


@kernel
def box_of(ram: Ram, slot: int) -> tuple[int, int, int, int]:
    """An object's left, top, width and height in pixels. Some, such as a fire bar, have no size."""
    kind = ram[memory.OBJECT_TYPE + slot]
    offset, width, height = int(OBJECTS[kind, 1]), int(OBJECTS[kind, 2]), int(OBJECTS[kind, 3])
    if width == 48 and (ram[memory.SMALL_LIFTS] or ram[memory.AREA_TYPE] == _CASTLE):
        width = 32
    top = y_of(ram, 1 + slot) + offset
    return x_of(ram, 1 + slot), top & 0xFF if is_lift_pair(kind) else top, width, height


@kernel
def is_fire_bar(kind: int) -> bool:
    return _FIRST_FIRE_BAR <= kind <= _LAST_FIRE_BAR


@kernel
def is_lift_pair(kind: int) -> bool:
    """Whether one slot stands for two lifts. The second is at `twin_top`."""
    return _FIRST_LIFT_PAIR <= kind <= _LAST_LIFT_PAIR


@kernel
def twin_top(top: int) -> int:
    return top ^ 0x80  # half a screen away
