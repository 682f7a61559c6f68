"""The game's picture, beside the blocks that the agent sees and the buttons that it presses."""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from alfagent.genome import Floats
from alfagent.mario import detailed, scene, tiles
from alfagent.mario.controller import BUTTON_BITS, BUTTONS, checked_buttons

type Picture = NDArray[np.uint8]

PANEL_WIDTH, MARGIN, KEY = 144, 12, 16  # in the console's pixels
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
# The detailed view's grids on that scale. Later ones cover earlier ones.
_GRID_VALUES = {
    detailed.SOLID: scene.SOLID,
    detailed.HIDDEN: scene.HIDDEN_BLOCK,
    detailed.EXITS: scene.CLIMBABLE,
    detailed.LIFTS: scene.LIFT,
    detailed.WALKERS: scene.WALKER,
    detailed.FLYERS: scene.FLYER,
    detailed.SPIKED: scene.SPIKED,
    detailed.PROJECTILES: scene.PROJECTILE,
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
    _buttons: int

    def reset(self, **arguments: Any) -> Any:
        # A frame may be drawn before `reset` returns.
        self._observation, self._buttons = (
            np.zeros(self.observation_space.shape or (), np.float32),
            0,
        )
        self._observation, info = self.env.reset(**arguments)
        return self._observation, info

    def step(self, action: Any) -> Any:
        self._buttons = checked_buttons(action, self.get_wrapper_attr("action_table"))
        result = self.env.step(action)
        self._observation = result[0]
        return result

    def render(self) -> Any:
        game = np.asarray(self.env.render())
        panel = np.full((len(game), PANEL_WIDTH, 3), _BACKGROUND, np.uint8)
        draw = _draw_detailed if self.get_wrapper_attr("settings").detailed else _draw_tiles
        draw(panel[_GRID_TOP:], self._observation)
        _draw_buttons(panel[_KEYS_TOP:, MARGIN:], self._buttons)
        return np.hstack([game, panel])


def _draw_tiles(canvas: Picture, observation: Floats) -> None:
    values = observation[: tiles.N_TILE_INPUTS].reshape(tiles.ROWS, tiles.COLUMNS)
    _draw_grid(canvas, _colours_of(values), 12, (tiles.BLOCKS_ABOVE, tiles.BLOCKS_BEHIND))


def _draw_detailed(canvas: Picture, observation: Floats) -> None:
    grids, _ = detailed.grids_of(observation.copy())
    grids[detailed.SOLID] /= detailed.SOLID_VALUE
    colours = _colours_of(np.zeros(grids.shape[1:]))
    for grid, value in _GRID_VALUES.items():
        colours += grids[grid, ..., None] * (_colours_of(value) - colours)
    _draw_grid(canvas, colours, 8, (detailed.BLOCKS_ABOVE, detailed.BLOCKS_BEHIND))


def _colours_of(values: Any) -> NDArray[np.float64]:
    channels = zip(*_COLOUR_SCALE.values(), strict=True)
    return np.stack([np.interp(values, list(_COLOUR_SCALE), each) for each in channels], axis=-1)


def _draw_grid(
    canvas: Picture, colours: NDArray[np.float64], size: int, mario: tuple[int, int]
) -> None:
    rows, columns, _ = colours.shape
    canvas = canvas[:, (PANEL_WIDTH - columns * size) // 2 :]
    for row, column in np.ndindex(rows, columns):
        _square(canvas, row * size, column * size, size - 1)[:] = colours[row, column]
    top, left = (each * size + size // 2 - 3 for each in mario)
    _square(canvas, top, left, 5)[:] = _PRESSED


def _draw_buttons(canvas: Picture, buttons: int) -> None:
    for name, bit in zip(BUTTONS, BUTTON_BITS, strict=True):
        row, column, label = _KEYS[name]
        key = _square(canvas, row * KEY, int(column * KEY), KEY - 1)
        key[:] = _PRESSED if buttons & bit else _RELEASED
        _square(key, 5, 5, 5)[np.array([list(line) for line in label.split()]) == "#"] = _BACKGROUND


def _square(canvas: Picture, top: int, left: int, size: int) -> Picture:
    return canvas[top : top + size, left : left + size]
