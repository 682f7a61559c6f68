"""From an action to the controller's byte: six buttons, or a choice from a list of combinations."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alfagent.config import check_choice
from alfagent.errors import InputError
from alfagent.policies.network import Doubles
from alfagent.runtime.jit import kernel

type Actions = Sequence[Sequence[str]]  # as nes-py's JoypadSpace takes them
type ActionTable = NDArray[np.uint8]  # the byte of each listed action; empty for six buttons

BUTTONS = ("up", "down", "left", "right", "A", "B")
BUTTON_BITS = (0x10, 0x20, 0x40, 0x80, 0x01, 0x02)
_BITS = dict(zip(BUTTONS, BUTTON_BITS, strict=True)) | {"select": 0x04, "start": 0x08, "NOOP": 0}

PAD_MOVEMENT = [
    ["NOOP"],
    ["A"],
    ["down"],
    ["right"],
    ["right", "A"],
    ["right", "B"],
    ["right", "A", "B"],
    ["left"],
    ["left", "A"],
    ["left", "B"],
    ["left", "A", "B"],
]

# Moves for frontier search. One that is listed more often is drawn more often.
_RUNS = 4 * ["right B"] + 6 * ["right B A"] + 2 * ["left B", "left", "left B A", "A", ""]
_MOVES = (*_RUNS, "right", "down")


def checked_actions(actions: Any) -> Actions:
    """The list as tuples, which its owner cannot change afterwards."""
    is_list = isinstance(actions, list | tuple)
    if not (is_list and actions and all(isinstance(each, list | tuple) for each in actions)):
        raise InputError(
            "actions must be None or a list of lists of button names, such as "
            f"[['NOOP'], ['right', 'A']], not {actions!r}."
        )
    for names in actions:
        for name in names:
            check_choice("A button in actions", name, _BITS)
    return tuple(tuple(map(str, names)) for names in actions)


def action_table(actions: Actions | None) -> ActionTable:
    return np.array([_byte_of(names) for names in actions or ()], np.uint8)


@kernel
def buttons_of(action: Doubles, table: ActionTable) -> int:
    """The controller's byte for a flat action: of shape (1,) with a table, and (6,) without."""
    if len(table):
        return int(table[int(action[0])])
    buttons = 0
    for i, bit in enumerate(BUTTON_BITS):
        buttons |= bit if action[i] > 0 else 0
    return buttons


def checked_buttons(action: Any, table: ActionTable) -> int:
    """The controller's byte for what a user has passed to `step`."""
    if len(table):
        index = np.asarray(action)
        if index.shape or index.dtype.kind not in "iu" or not 0 <= int(index) < len(table):
            last = len(table) - 1
            raise InputError(f"An action is a whole number from 0 to {last}, not {action!r}.")
        return int(table[index])
    pressed = np.array(action, np.float64)
    if pressed.shape != (len(BUTTONS),):
        raise InputError(f"An action is a 0 or 1 for each of {BUTTONS}, not {action!r}.")
    return buttons_of(pressed, table)


def useful_actions(table: ActionTable) -> Doubles:
    """Target actions for frontier search, a flat action in each row."""
    wanted = [_byte_of(move.split()) for move in _MOVES]
    if len(table):  # a list may lack the usual moves, so each of its actions is tried
        counts = [max(wanted.count(byte), 1) for byte in table.tolist()]
        return np.repeat(np.arange(len(table), dtype=np.float64), counts)[:, None]
    # Up is never needed, so it is NaN.
    return np.array([[np.nan] + [byte & bit > 0 for bit in BUTTON_BITS[1:]] for byte in wanted])


def _byte_of(names: Iterable[str]) -> int:
    return sum({_BITS[name] for name in names})
