"""How the objects have moved since the last step. RAM has no speed that holds for all of them."""

from typing import Any

import numpy as np

from alfagent.mario import memory, scene
from alfagent.mario.memory import Ram, x_of
from alfagent.runtime.jit import kernel

_SLOTS = memory.OBJECT_SLOTS + memory.HAMMER_SLOTS  # the objects first
_EMPTY, _HAMMER = 0, 0xFF
_MAX_SPEED = 8  # pixels a frame; anything faster is a new object in the same slot

# Part of every snapshot, so it is kept small.
MOVEMENT_FIELDS = [
    ("last_x", np.int16, _SLOTS),
    ("last_y", np.uint8, _SLOTS),  # it wraps around, as lifts do
    ("last_kind", np.uint8, _SLOTS),
    ("moved_x", np.int8, _SLOTS),  # pixels
    ("moved_y", np.int8, _SLOTS),
]


@kernel
def track(ram: Ram, episode: Any) -> None:
    """Update the episode state's `MOVEMENT_FIELDS`, once a step."""
    limit = _MAX_SPEED * episode["frame_skip"]
    for slot in range(_SLOTS):
        hammer = slot - memory.OBJECT_SLOTS
        if hammer < 0:
            index = 1 + slot
            kind = 1 + ram[memory.OBJECT_TYPE + slot] if scene.has_object(ram, slot) else _EMPTY
        else:
            index = memory.FIRST_HAMMER + hammer
            kind = _HAMMER if scene.has_hammer(ram, hammer) else _EMPTY
        x, y = x_of(ram, index), ram[memory.Y_PIXEL + index]
        across, down = x - episode["last_x"][slot], np.int8(y - episode["last_y"][slot])
        is_same = kind == episode["last_kind"][slot] and abs(across) <= limit and abs(down) <= limit
        episode["moved_x"][slot] = min(max(across, -127), 127) if is_same else 0
        episode["moved_y"][slot] = down if is_same else 0
        episode["last_x"][slot], episode["last_y"][slot], episode["last_kind"][slot] = x, y, kind
