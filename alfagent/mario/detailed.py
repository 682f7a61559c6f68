"""The detailed view: a grid around Mario for each class of thing, and then his own state.

It is sparse: empty space is 0. A thing between cells is shared among the four nearest (bilinear
interpolation), which keeps its position to the pixel.
"""

import numpy as np
from numpy.typing import NDArray

from alfagent.genome import Floats
from alfagent.mario import memory, scene
from alfagent.mario.controller import BUTTON_BITS
from alfagent.mario.memory import Ram, block_at, x_of, y_of
from alfagent.mario.rules import EpisodeState
from alfagent.mario.scene import FLAME_SIZE, HAMMER_SIZE, SCREEN_HEIGHT, SCREEN_WIDTH
from alfagent.runtime.jit import kernel

# The grids of 16-pixel blocks, in the order of the inputs.
COLUMNS, ROWS = 16, 14
BLOCKS_BEHIND, BLOCKS_ABOVE = 4, 6
N_GRIDS = 11
SOLID, HIDDEN, EXITS, WALKERS, FLYERS, SPIKED, PROJECTILES, LIFTS, PIVOTS = range(9)
MOVED_ACROSS, MOVED_DOWN = 9, 10
SOLID_VALUE = 0.5  # there are so many of these that at 1 they drown out the enemies in learning
# Then the square grids of 8-pixel tiles, with Mario in the middle.
NEAR_SIZE, N_NEAR_GRIDS = 12, 2
STOMPABLE, UNSTOMPABLE = range(N_NEAR_GRIDS)

# Then Mario's state: the lengths of the one-hot codes in `_describe_mario`, and its flags.
_CODES = (25, 15, 4, 4, 16, 16, 8, 4, 4, 3, 16)
_N_FLAGS = 4 + len(BUTTON_BITS)

_NEAR_START = N_GRIDS * ROWS * COLUMNS
STATE_START = _NEAR_START + N_NEAR_GRIDS * NEAR_SIZE**2
N_INPUTS = STATE_START + sum(_CODES) + _N_FLAGS

_NONE = -1
_FULL_SPEED = 3  # pixels a frame, that of a kicked shell
_PIPE_MOUTHS = [0x10, 0x11, 0x1C, 0x1F, 0x6B, 0x6C]  # other pipes have other ids
_HAMMER_BROTHER, _GOOMBA, _BLOOPER, _LONG_FIRE_BAR, _BOWSER = 0x05, 0x06, 0x07, 0x1F, 0x2D
_FLATTENED = 4
_SECOND_SLOT = 0x80  # of an object that takes two
_FAST_SPIN = 0x43
_FACING_LEFT, _FIERY = 2, 2

type Point = tuple[int, int]  # x and y in pixels
type Camera = tuple[int, int, int]  # the x and y of Mario's centre, and the screen's left edge


def _terrain_grids() -> NDArray[np.uint8]:
    """For each block id, a bit for each grid that shows it."""
    solid = np.isin(
        scene.TERRAIN, [scene.SOLID, scene.PIPE, scene.BRICK, scene.PRIZE_BLOCK, scene.LIFT]
    )
    hidden, exits = scene.TERRAIN == scene.HIDDEN_BLOCK, scene.TERRAIN == scene.CLIMBABLE
    exits[_PIPE_MOUTHS] = True
    return np.array(solid << SOLID | hidden << HIDDEN | exits << EXITS, np.uint8)


def _object_grids() -> NDArray[np.int64]:
    """For each type of object: its grid, and its near grid on land."""
    grids = np.full((256, 2), _NONE)
    for value, pair in {
        scene.SHELLED: (WALKERS, STOMPABLE),
        scene.WALKER: (WALKERS, STOMPABLE),
        scene.FLYER: (FLYERS, STOMPABLE),
        scene.SPIKED: (SPIKED, UNSTOMPABLE),
        scene.PROJECTILE: (PROJECTILES, UNSTOMPABLE),
        scene.LIFT: (LIFTS, _NONE),
    }.items():
        grids[scene.OBJECTS[:, 0] == value] = pair
    grids[[_HAMMER_BROTHER, _BLOOPER], 1] = STOMPABLE
    return grids


def _flame_offsets() -> NDArray[np.int64]:
    """Pixels from a fire bar's pivot, of shape (32 angles, 12 flames, 2)."""
    angles, radii = np.arange(32)[:, None] * np.pi / 16, FLAME_SIZE * np.arange(12)
    offsets = np.stack([radii * np.sin(angles), -radii * np.cos(angles)], axis=2)
    return np.array(offsets.round(), np.int64)


_TERRAIN_GRIDS, _OBJECT_GRIDS, _FLAMES = _terrain_grids(), _object_grids(), _flame_offsets()


def grids_of(inputs: Floats) -> tuple[Floats, Floats]:
    """Views of an observation's grids, of shapes (11, 14, 16) and (2, 12, 12)."""
    blocks, near = inputs[:_NEAR_START], inputs[_NEAR_START:STATE_START]
    return blocks.reshape(-1, ROWS, COLUMNS), near.reshape(-1, NEAR_SIZE, NEAR_SIZE)


@kernel
def observe(ram: Ram, episode: EpisodeState, inputs: Floats) -> None:
    """Fill `inputs`, of shape (N_INPUTS,). It allocates nothing, and changes nothing else."""
    for i in range(N_INPUTS):
        inputs[i] = 0
    # Mario's own block is the lower half of his 32 pixels.
    camera = x_of(ram, 0) + 8, y_of(ram, 0) + 24, scene.screen_left(ram)
    _draw_terrain(ram, inputs, camera)
    _draw_objects(ram, episode, inputs, camera)
    _describe_mario(ram, episode, inputs, camera)


@kernel
def _draw_terrain(ram: Ram, inputs: Floats, camera: Camera) -> None:
    x, y, screen = camera
    # The corner of the grids, in pixels from that of the block buffer's row 0.
    left, top = x - 8 - 16 * BLOCKS_BEHIND, y - 8 - 16 * BLOCKS_ABOVE - 32
    # Off the screen the block buffer may be stale.
    first, last = max(left, screen) >> 4, min(left + 16 * COLUMNS, screen + SCREEN_WIDTH) - 1 >> 4
    for row in range(max(top >> 4, 0), min(top + 16 * ROWS + 15 >> 4, memory.BLOCK_ROWS)):
        for column in range(first, last + 1):
            shown, grid = int(_TERRAIN_GRIDS[block_at(ram, column, row)]), 0
            while shown:
                if shown & 1:
                    start, at = grid * ROWS * COLUMNS, (16 * column - left, 16 * row - top)
                    _share(inputs, start, COLUMNS, ROWS, at, SOLID_VALUE if grid == SOLID else 1.0)
                shown, grid = shown >> 1, grid + 1


@kernel
def _draw_objects(ram: Ram, episode: EpisodeState, inputs: Floats, camera: Camera) -> None:
    for slot in range(memory.OBJECT_SLOTS):
        kind = ram[memory.OBJECT_TYPE + slot]
        is_harmless = kind == _GOOMBA and ram[memory.FOOTING + 1 + slot] == _FLATTENED
        # A long fire bar's second slot only reserves sprites, and its type is left over.
        is_spare = ram[memory.OBJECT_ACTIVE + slot] & _SECOND_SLOT != 0 and kind != _BOWSER
        if not scene.has_object(ram, slot) or is_harmless or is_spare:
            continue
        grid, near = _OBJECT_GRIDS[kind, 0], _OBJECT_GRIDS[kind, 1]
        if near == STOMPABLE and ram[memory.SWIMMING]:
            near = UNSTOMPABLE
        if scene.is_fire_bar(kind):
            _draw_fire_bar(ram, inputs, camera, slot)
        elif grid != _NONE:
            x, y, width, height = scene.box_of(ram, slot)
            speed = _speed_of(episode, slot)
            _draw_box(inputs, camera, (x, y, width, height), grid, near, speed)
            if scene.is_lift_pair(kind):
                _draw_box(inputs, camera, (x, scene.twin_top(y), width, height), grid, near, speed)
    for slot in range(memory.HAMMER_SLOTS):
        if scene.has_hammer(ram, slot):
            index, speed = (
                memory.FIRST_HAMMER + slot,
                _speed_of(episode, memory.OBJECT_SLOTS + slot),
            )
            box = x_of(ram, index), y_of(ram, index), HAMMER_SIZE, HAMMER_SIZE
            _draw_box(inputs, camera, box, PROJECTILES, UNSTOMPABLE, speed)


@kernel
def _speed_of(episode: EpisodeState, slot: int) -> tuple[float, float]:
    full = _FULL_SPEED * episode["frame_skip"]
    return episode["moved_x"][slot] / full, episode["moved_y"][slot] / full


@kernel
def _draw_fire_bar(ram: Ram, inputs: Floats, camera: Camera, slot: int) -> None:
    """From its pivot and angle, since a step may end while the sprite buffer is being refilled."""
    x, y = x_of(ram, 1 + slot), y_of(ram, 1 + slot)
    if not 0 < x - camera[2] < SCREEN_WIDTH:  # the game then neither draws nor turns it
        return
    spin = ram[memory.SPIN_SPEED + slot] / _FAST_SPIN
    pivot = x + FLAME_SIZE // 2, y + FLAME_SIZE // 2
    _mark(inputs, camera, PIVOTS, pivot, -spin if ram[memory.SPIN_REVERSED + slot] else spin)
    angle = ram[memory.SPIN_ANGLE + slot] & 31
    for flame in range(12 if ram[memory.OBJECT_TYPE + slot] == _LONG_FIRE_BAR else 6):
        box = x + _FLAMES[angle, flame, 0], y + _FLAMES[angle, flame, 1], FLAME_SIZE, FLAME_SIZE
        _draw_box(inputs, camera, box, PROJECTILES, UNSTOMPABLE, (0.0, 0.0))


@kernel
def _draw_box(
    inputs: Floats,
    camera: Camera,
    box: tuple[int, int, int, int],
    grid: int,
    near: int,
    speed: tuple[float, float],
) -> None:
    """Cut a box into parts of at most a block, and mark each centre that is on the screen."""
    left, top, width, height = box
    columns, rows = width + 15 >> 4, height + 15 >> 4
    for row in range(rows):
        for column in range(columns):
            x = left + width * (2 * column + 1) // (2 * columns)
            y = top + height * (2 * row + 1) // (2 * rows)
            if not (0 <= x - camera[2] < SCREEN_WIDTH and 0 <= y < SCREEN_HEIGHT):
                continue
            for each, value in ((grid, 1.0), (MOVED_ACROSS, speed[0]), (MOVED_DOWN, speed[1])):
                if value:
                    _mark(inputs, camera, each, (x, y), value)
            if near != _NONE:
                _cover_near(inputs, near, (x - camera[0], y - camera[1]), min(width, height) > 8)


@kernel
def _cover_near(inputs: Floats, near: int, offset: Point, is_block: bool) -> None:
    """Mark the four tiles of a block, or one tile, that is centred this far from Mario."""
    start, corner = _NEAR_START + near * NEAR_SIZE**2, 8 * (NEAR_SIZE - 1 - is_block)
    for down in range(1 + is_block):
        for across in range(1 + is_block):
            at = 2 * offset[0] + corner + 16 * across, 2 * offset[1] + corner + 16 * down
            _share(inputs, start, NEAR_SIZE, NEAR_SIZE, at, 1.0)


@kernel
def _mark(inputs: Floats, camera: Camera, grid: int, centre: Point, value: float) -> None:
    at = centre[0] - camera[0] + 16 * BLOCKS_BEHIND, centre[1] - camera[1] + 16 * BLOCKS_ABOVE
    _share(inputs, grid * ROWS * COLUMNS, COLUMNS, ROWS, at, value)


@kernel
def _share(inputs: Floats, start: int, columns: int, rows: int, at: Point, value: float) -> None:
    """Add to the four cells around `at`, which is in sixteenths of a cell from the first one."""
    x, y = at
    for down in range(2):
        for across in range(2):
            column, row = (x >> 4) + across, (y >> 4) + down
            weight = (x & 15 if across else 16 - (x & 15)) * (y & 15 if down else 16 - (y & 15))
            if weight and 0 <= column < columns and 0 <= row < rows:
                cell = np.uint64(start + row * columns + column)  # unsigned: no test for wrapping
                inputs[cell] = min(max(inputs[cell] + value / 256 * weight, -1.0), 1.0)


@kernel
def _describe_mario(ram: Ram, episode: EpisodeState, inputs: Floats, camera: Camera) -> None:
    x, y, screen = camera
    waited = episode["frame"] - episode["gain_frame"]
    codes = (
        np.int8(ram[memory.X_SPEED]) + 50 >> 2,  # he runs at up to 48
        np.int8(ram[memory.Y_SPEED]) + 7,
        np.int64(ram[memory.Y_SPEED_FRACTION] >> 6),
        np.int64(ram[memory.FOOTING]),
        y >> 4,
        x - screen >> 4,
        (x & 15) >> 1,
        (y & 15) >> 2,
        np.int64(ram[memory.AREA_TYPE]),
        0 if ram[memory.SMALL] else 2 if ram[memory.POWER] == _FIERY else 1,
        (waited + 23) // 24,  # 0 only while he makes progress
    )
    start = STATE_START
    for i in range(len(_CODES)):
        inputs[start + min(max(codes[i], 0), _CODES[i] - 1)] = 1
        start += _CODES[i]
    inputs[start] = ram[memory.HELD_JUMP] >> 7
    inputs[start + 1] = ram[memory.FACING] == _FACING_LEFT
    inputs[start + 2] = ram[memory.CROUCHING] != 0
    inputs[start + 3] = ram[memory.STAR_TIMER] | ram[memory.INJURY_TIMER] != 0
    for i, bit in enumerate(BUTTON_BITS):
        inputs[start + 4 + i] = episode["chosen"] & bit != 0
