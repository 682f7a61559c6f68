"""The tiles view: 10 by 8 blocks around Mario, each the mean of its four 8-pixel tiles.

Terrain is positive, enemies are negative, and Mario and empty space are 0.
"""

import numpy as np

from alfagent.genome import Floats
from alfagent.mario import memory, scene
from alfagent.mario.memory import Ram, block_at, x_of, y_of
from alfagent.mario.scene import FLAME_SIZE, HAMMER_SIZE, OBJECTS, PROJECTILE, TERRAIN
from alfagent.runtime.jit import kernel

COLUMNS, ROWS = 10, 8
BLOCKS_BEHIND, BLOCKS_ABOVE = 2, 5
N_TILE_INPUTS = COLUMNS * ROWS
N_MOTION_INPUTS = 4
_FIREBALL_SPRITE = 0x64  # and the next


@kernel
def observe(ram: Ram, inputs: Floats) -> None:
    """Fill `inputs`, of shape (80,) or (84,): the blocks row by row, then the motion inputs."""
    tiles = np.zeros((2 * ROWS, 2 * COLUMNS), np.float32)
    # The view's corner, counted in tiles. Mario's own block is the lower half of his 32 pixels.
    left = ((x_of(ram, 0) + 4) >> 3) - 2 * BLOCKS_BEHIND
    top = ((y_of(ram, 0) + 16 + 4) >> 3) - 2 * BLOCKS_ABOVE
    screen = scene.screen_left(ram)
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
                tiles[y, x] = TERRAIN[block_at(ram, (left + x) >> 1, row)]


@kernel
def _draw_objects(ram: Ram, tiles: Floats, left: int, top: int, screen: int) -> None:
    fire_bar = False
    for slot in range(memory.OBJECT_SLOTS):
        if not scene.has_object(ram, slot):
            continue
        kind = ram[memory.OBJECT_TYPE + slot]
        fire_bar |= scene.is_fire_bar(kind)
        value = OBJECTS[kind, 0]
        x, y, width, height = scene.box_of(ram, slot)
        if scene.is_lift_pair(kind):
            _stamp(tiles, value, x - 8 * left, scene.twin_top(y) - 8 * top, width, height)
        _stamp(tiles, value, x - 8 * left, y - 8 * top, width, height)
    for slot in range(memory.HAMMER_SLOTS):
        if scene.has_hammer(ram, slot):
            x, y = x_of(ram, memory.FIRST_HAMMER + slot), y_of(ram, memory.FIRST_HAMMER + slot)
            _stamp(tiles, PROJECTILE, x - 8 * left, y - 8 * top, HAMMER_SIZE, HAMMER_SIZE)
    if fire_bar:  # its slot holds only the pivot, but each flame is a sprite
        for sprite in range(memory.SPRITES, memory.SPRITES + 256, 4):
            if ram[sprite + 1] & 0xFE == _FIREBALL_SPRITE and ram[sprite] < scene.SCREEN_HEIGHT:
                x, y = screen + int(ram[sprite + 3]), int(ram[sprite])
                _stamp(tiles, PROJECTILE, x - 8 * left, y - 8 * top, FLAME_SIZE, FLAME_SIZE)


@kernel
def _stamp(tiles: Floats, value: float, x: int, y: int, width: int, height: int) -> None:
    """Draw a box given in pixels from the view's corner, on the nearest tiles."""
    for row in range(max(0, (y + 4) >> 3), min(2 * ROWS, (y + height + 4) >> 3)):
        for column in range(max(0, (x + 4) >> 3), min(2 * COLUMNS, (x + width + 4) >> 3)):
            tiles[row, column] = value
