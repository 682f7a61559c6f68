"""The game's picture, beside the tiles that the agent sees and the buttons that it presses."""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from alfagent.genome import Floats
from alfagent.mario.rules import BUTTONS
from alfagent.mario.tiles import BLOCKS_ABOVE, BLOCKS_BEHIND, COLUMNS, N_TILE_INPUTS, ROWS

type Picture = NDArray[np.uint8]

PANEL_WIDTH, MARGIN, BLOCK, KEY = 144, 12, 12, 16  # in the console's pixels
_GRID_TOP, _KEYS_TOP = 32, 160
_BACKGROUND, _RELEASED, _PRESSED = (16, 16, 20), (70, 70, 80), (255, 214, 64)
# Enemies are red. Items and terrain run from green to white as their value rises.
_COLOUR_SCALE = {
    -1.0: (255, 40, 40),
    -0.1: (120, 40, 44),
    0.0: (36, 36, 44),
    0.1: (40, 96, 64),
    0.5: (60, 170, 170),
    0.75: (110, 150, 230),
    1.0: (240, 240, 240),
}
# Each button's row and column on the controller, and its label of 5 by 5 pixels.
_KEYS = {
    "up": (0, 1, "..#.. .###. #.#.# ..#.. ..#.."),
    "down": (2, 1, "..#.. ..#.. #.#.# .###. ..#.."),
    "left": (1, 0, "..#.. .#... ##### .#... ..#.."),
    "right": (1, 2, "..#.. ...#. ##### ...#. ..#.."),
    "B": (1, 4.5, "####. #...# ####. #...# ####."),
    "A": (1, 6, ".###. #...# ##### #...# #...#"),
}


class Overlay(gym.Wrapper[Floats, Any, Floats, Any]):
    """A wrapper for `make_mario(..., render_mode="rgb_array")`. It changes only `render`."""

    _observation: Floats
    _pressed: Any

    def reset(self, **arguments: Any) -> Any:
        self._observation, self._pressed = (
            np.zeros(N_TILE_INPUTS, np.float32),
            np.zeros(len(BUTTONS)),
        )
        self._observation, info = self.env.reset(**arguments)
        return self._observation, info

    def step(self, action: Any) -> Any:
        self._pressed = action
        result = self.env.step(action)
        self._observation = result[0]
        return result

    def render(self) -> Any:
        game = np.asarray(self.env.render())
        panel = np.full((len(game), PANEL_WIDTH, 3), _BACKGROUND, np.uint8)
        _draw_tiles(panel[_GRID_TOP:, MARGIN:], self._observation[:N_TILE_INPUTS])
        _draw_buttons(panel[_KEYS_TOP:, MARGIN:], self._pressed)
        return np.hstack([game, panel])


def _draw_tiles(canvas: Picture, tiles: Floats) -> None:
    channels = zip(*_COLOUR_SCALE.values(), strict=True)
    colours = np.transpose([np.interp(tiles, list(_COLOUR_SCALE), each) for each in channels])
    for (row, column), colour in zip(np.ndindex(ROWS, COLUMNS), colours, strict=True):
        _square(canvas, row * BLOCK, column * BLOCK, BLOCK - 1)[:] = colour
    _square(canvas, BLOCKS_ABOVE * BLOCK + 3, BLOCKS_BEHIND * BLOCK + 3, 5)[:] = _PRESSED  # Mario


def _draw_buttons(canvas: Picture, pressed: Any) -> None:
    for name, is_down in zip(BUTTONS, pressed, strict=True):
        row, column, label = _KEYS[name]
        key = _square(canvas, row * KEY, int(column * KEY), KEY - 1)
        key[:] = _PRESSED if is_down else _RELEASED
        _square(key, 5, 5, 5)[np.array([list(line) for line in label.split()]) == "#"] = _BACKGROUND


def _square(canvas: Picture, top: int, left: int, size: int) -> Picture:
    return canvas[top : top + size, left : left + size]
