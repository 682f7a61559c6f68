"""Where each part of a console's state lies in its one array of bytes."""

from itertools import accumulate

RAM_SIZE = 2048

# The only background tiles that are kept: the row under sprite 0, across both name tables.
TILE_ROW_OFFSET = RAM_SIZE
TILE_ROW_SIZE = 64

# Widest first, so that every field is aligned. Cycles and dots are counted from 1 at power-on.
FIELD_SIZES = {
    "cycle": 8,  # when the next instruction runs; 0 until the console is switched on
    "step_end": 8,  # the last cycle of the current step
    "deadline": 8,  # the first cycle on which the CPU must stop, for vblank or the step's end
    "vblank_dot": 8,
    "event_dot": 8,
    # The CPU's registers. The saved ones live in host registers while it runs.
    "saved_pc": 2,
    "saved_nz": 2,
    "vram_address": 2,
    "vram_latch": 2,  # what $2000, $2005 and $2006 build up: a scroll position or an address
    "saved_a": 1,
    "saved_x": 1,
    "saved_y": 1,
    "saved_s": 1,
    "saved_carry": 1,
    "overflow": 1,
    "modes": 1,  # the I and D flags, at their places in the status byte
    # The PPU.
    "event": 1,
    "odd_frame": 1,
    "blank_lines": 1,  # how many lines of this frame passed before rendering was switched on
    "control": 1,
    "mask": 1,
    "status": 1,
    "second_write": 1,
    "fine_x": 1,
    "read_buffer": 1,
    "sprite_y": 1,
    "sprite_tile": 1,
    "sprite_x": 1,
    # The first controller.
    "buttons": 1,
    "unread_buttons": 1,
    "strobe": 1,
}

*_offsets, _end = accumulate(FIELD_SIZES.values(), initial=TILE_ROW_OFFSET + TILE_ROW_SIZE)
FIELD_OFFSETS = dict(zip(FIELD_SIZES, _offsets, strict=True))
CONSOLE_SIZE = (_end + 7) // 8 * 8
