"""The observation: 10 by 8 blocks around Mario, each the mean of its four 8-pixel tiles.

Terrain is positive, enemies are negative, and Mario and empty space are 0.
"""

import numpy as np

from alfagent.genome import Floats
from alfagent.mario import memory
from alfagent.mario.memory import Ram, block_at, word, x_of, y_of
from alfagent.runtime.jit import kernel

COLUMNS, ROWS = 10, 8
BLOCKS_BEHIND, BLOCKS_ABOVE = 2, 5
N_TILE_INPUTS = COLUMNS * ROWS
N_MOTION_INPUTS = 4

# Sixteenths, so that means are exact.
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


_TERRAIN, _OBJECTS = _terrain_values(), _object_shapes()
_FIRST_FIRE_BAR, _LAST_FIRE_BAR = 0x1B, 0x22
_FIRST_LIFT_PAIR, _LAST_LIFT_PAIR = 0x2B, 0x2C  # two lifts, half a screen apart
_FIREBALL_SPRITE = 0x64  # and the next
_DEFEATED = 0x20
_CASTLE = 3


@kernel
def observe(ram: Ram, inputs: Floats) -> None:
    """Fill `inputs`, of shape (80,) or (84,): the blocks row by row, then the motion inputs."""
    tiles = np.zeros((2 * ROWS, 2 * COLUMNS), np.float32)
    # The view's corner, counted in tiles. Mario's own block is the lower half of his 32 pixels.
    left = ((x_of(ram, 0) + 4) >> 3) - 2 * BLOCKS_BEHIND
    top = ((y_of(ram, 0) + 16 + 4) >> 3) - 2 * BLOCKS_ABOVE
    screen = word(ram, memory.SCREEN_PAGE, memory.SCREEN_PIXEL)
    _draw_terrain(ram, tiles, left, top, screen)
    _draw_objects(ram, tiles, left, top, screen)
    for row in range(ROWS):
        for column in range(COLUMNS):
            y, x = 2 * row, 2 * column
            total = tiles[y, x] + tiles[y, x + 1] + tiles[y + 1, x] + tiles[y + 1, x + 1]
            inputs[row * COLUMNS + column] = total / 4
    if len(inputs) > N_TILE_INPUTS:
        inputs[N_TILE_INPUTS] = min(max(np.int8(ram[memory.X_SPEED]) / 64, -1.0), 1.0)
        inputs[N_TILE_INPUTS + 1] = min(max(np.int8(ram[memory.Y_SPEED]) / 8, -1.0), 1.0)
        inputs[N_TILE_INPUTS + 2] = ram[memory.FOOTING] == 0
        inputs[N_TILE_INPUTS + 3] = ram[memory.HELD_JUMP] >> 7


@kernel
def _draw_terrain(ram: Ram, tiles: Floats, left: int, top: int, screen: int) -> None:
    # Off the screen the block buffer may be stale, so only what a player could see is drawn.
    first, last = max(0, (screen >> 3) - left), min(2 * COLUMNS - 1, ((screen + 255) >> 3) - left)
    for y in range(2 * ROWS):
        row = ((top + y) >> 1) - 2
        if 0 <= row < memory.BLOCK_ROWS:
            for x in range(first, last + 1):
                tiles[y, x] = _TERRAIN[block_at(ram, (left + x) >> 1, row)]


@kernel
def _draw_objects(ram: Ram, tiles: Floats, left: int, top: int, screen: int) -> None:
    fire_bar = False
    for slot in range(memory.OBJECT_SLOTS):
        kind = ram[memory.OBJECT_TYPE + slot]
        value, offset = _OBJECTS[kind, 0], int(_OBJECTS[kind, 1])
        width, height = int(_OBJECTS[kind, 2]), int(_OBJECTS[kind, 3])
        defeated = value < 0 and ram[memory.FOOTING + 1 + slot] & _DEFEATED != 0
        if ram[memory.OBJECT_ACTIVE + slot] == 0 or defeated:
            continue
        fire_bar |= _FIRST_FIRE_BAR <= kind <= _LAST_FIRE_BAR
        if width == 48 and (ram[memory.SMALL_LIFTS] or ram[memory.AREA_TYPE] == _CASTLE):
            width = 32
        x, y = x_of(ram, 1 + slot) - 8 * left, y_of(ram, 1 + slot) + offset
        if _FIRST_LIFT_PAIR <= kind <= _LAST_LIFT_PAIR:
            y &= 0xFF
            _stamp(tiles, value, x, (y ^ 0x80) - 8 * top, width, height)
        _stamp(tiles, value, x, y - 8 * top, width, height)
    for slot in range(memory.HAMMER_SLOTS):
        if ram[memory.HAMMER_STATE + slot] & 0x80:
            index = memory.FIRST_HAMMER + slot
            _stamp(
                tiles, PROJECTILE, x_of(ram, index) - 8 * left, y_of(ram, index) - 8 * top, 16, 16
            )
    if fire_bar:  # its slot holds only the pivot, but each flame is a sprite
        for sprite in range(memory.SPRITES, memory.SPRITES + 256, 4):
            if ram[sprite + 1] & 0xFE == _FIREBALL_SPRITE and ram[sprite] < 240:
                x, y = screen + int(ram[sprite + 3]), int(ram[sprite])
                _stamp(tiles, PROJECTILE, x - 8 * left, y - 8 * top, 8, 8)


@kernel
def _stamp(tiles: Floats, value: float, x: int, y: int, width: int, height: int) -> None:
    """Draw a box given in pixels from the view's corner, on the nearest tiles."""
    for row in range(max(0, (y + 4) >> 3), min(2 * ROWS, (y + height + 4) >> 3)):
        for column in range(max(0, (x + 4) >> 3), min(2 * COLUMNS, (x + width + 4) >> 3)):
            tiles[row, column] = value
