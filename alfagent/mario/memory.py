"""Where Super Mario Bros. keeps things in its 2 KiB of RAM."""

import numpy as np
from numpy.typing import NDArray

from alfagent.runtime.jit import kernel

type Ram = NDArray[np.uint8]

# Mario's addresses. For the object in slot n, add 1 + n.
FOOTING = 0x001D  # 0 on the ground; for an object, its state
X_SPEED = 0x0057
X_PAGE = 0x006D
X_PIXEL = 0x0086
Y_SPEED = 0x009F
Y_SCREEN = 0x00B5
Y_PIXEL = 0x00CE

OBJECT_SLOTS = 6
OBJECT_ACTIVE = 0x000F
OBJECT_TYPE = 0x0016
# Hammers share nine slots with jumping coins. Their positions follow on from the objects'.
HAMMER_STATE = 0x002A
HAMMER_SLOTS = 9
FIRST_HAMMER = 13

# A fire bar's, by slot.
SPIN_REVERSED = 0x0034  # 0 for clockwise
SPIN_ANGLE = 0x00A0  # 32nds of a turn, clockwise from straight up
SPIN_SPEED = 0x0388

FRAME_COUNTER = 0x0009
HELD_JUMP = 0x000A  # bit 7: A was down on the last frame
PLAYER_STATE = 0x000E
FACING = 0x0033
AREA_POINTER = 0x00E7
SPRITES = 0x0200  # 64 of: y, tile, attributes, x
Y_SPEED_FRACTION = 0x0433
BLOCKS = 0x0500  # a ring buffer of two pages, each 13 rows of 16
BLOCK_ROWS = 13
HIDDEN_COIN_BLOCK = 0x5F
SMALL_LIFTS = 0x06CC
MAZE_CHECKS_PASSED = 0x06D9
MAZE_CHECKS_MET = 0x06DA
AREA_CHANGE_TIMER = 0x06DE
SWIMMING = 0x0704
CROUCHING = 0x0714
SCREEN_PAGE = 0x071A
SCREEN_PIXEL = 0x071C
AREA_TYPE = 0x074E
ENTRANCE_PAGE = 0x0751
SMALL = 0x0754
POWER = 0x0756
STAGE = 0x075C
WORLD = 0x075F
AREA = 0x0760
GAME_MODE = 0x0770
INJURY_TIMER = 0x079E
STAR_TIMER = 0x079F
INTRO_TIMER = 0x07A0
RANDOM_STATE = 0x07A7
RANDOM_STATE_SIZE = 7
CLOCK_DIGITS = 0x07F8


@kernel
def word(ram: Ram, high: int, low: int) -> int:
    """A 16-bit value. It is signed, because a step past the left or top edge wraps around."""
    return int(np.int8(ram[high])) * 256 + int(ram[low])


@kernel
def x_of(ram: Ram, index: int) -> int:
    """Pixels from the start of the area. Index 0 is Mario."""
    return word(ram, X_PAGE + index, X_PIXEL + index)


@kernel
def y_of(ram: Ram, index: int) -> int:
    """Pixels from the top of the screen."""
    return word(ram, Y_SCREEN + index, Y_PIXEL + index) - 256


@kernel
def block_at(ram: Ram, column: int, row: int) -> int:
    """A block's id. Row 0 is 32 pixels from the top. Columns far from the screen are stale."""
    return int(ram[BLOCKS + ((column >> 4 & 1) * BLOCK_ROWS + row) * 16 + (column & 15)])
