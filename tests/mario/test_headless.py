import numpy as np
import pytest
from gym_super_mario_bros import SuperMarioBrosEnv

from alfagent.mario.headless import (
    CLEARED,
    DIED,
    PLAYING,
    boot,
    flag_get,
    is_dead,
    is_dying,
    step_frame,
)
from alfagent.mario.stages import PLAYABLE_IDS, Stage, stage_of
from alfagent.nes import RAM_SIZE, load_core

A, B, DOWN, RIGHT = 0x01, 0x02, 0x20, 0x80
FRAME_COUNTER, PLAYER_STATE, STAR_TIMER, CLOCK = 0x09, 0x0E, 0x079F, 0x07F8
PLAYER_X_PAGE, PLAYER_X, PLAYER_Y, AREA_POINTER = 0x6D, 0x86, 0xCE, 0xE7
PLAYER_SPEED, GAME_MODE, PAUSED = 0x57, 0x0770, 0x0776
VRAM_BUFFER = 0x0300
LONG_FIRE_BAR = 0x1F  # the object that costs the game most time


class Twins:
    """One stage on both emulators, compared after every step."""

    def __init__(self, world: int, stage: int, *, lost_levels: bool = False) -> None:
        target = Stage(world, stage, lost_levels)
        self.core = load_core(target.rom)
        self.console = boot(self.core, world, stage, target.area)
        self.env = SuperMarioBrosEnv(lost_levels, (world, stage))
        self.env.reset()
        np.testing.assert_array_equal(self.console[:RAM_SIZE], self.env.ram)

    def write(self, values: dict[int, int]) -> None:
        for address, value in values.items():
            self.console[address] = self.env.ram[address] = value

    def step(self, buttons: int) -> int:
        outcome = step_frame(self.core, self.console, buttons)
        _, _, terminated, _, info = self.env.step(buttons)
        ram = self.env.ram
        np.testing.assert_array_equal(self.console[:RAM_SIZE], ram)
        assert outcome == (CLEARED if info["flag_get"] else DIED if terminated else PLAYING)
        assert (is_dying(ram), is_dead(ram), flag_get(ram)) == (
            info["is_dying"],
            info["is_dead"],
            info["flag_get"],
        )
        return outcome

    def hold(self, buttons: int, frames: int) -> int:
        for _ in range(frames):
            if (outcome := self.step(buttons)) != PLAYING:
                return outcome
        return PLAYING

    def fly_to(self, x: int) -> None:
        """Run above every obstacle."""
        while int(self.console[PLAYER_X_PAGE]) * 256 + int(self.console[PLAYER_X]) < x:
            self.write({PLAYER_Y: 0x30})
            assert self.step(RIGHT | B) == PLAYING


@pytest.mark.parametrize(
    ("world", "stage", "lost_levels"), [(2, 2, False), (8, 4, False), (1, 1, True)]
)
def test_random_play_matches_the_stock_environment(
    world: int, stage: int, lost_levels: bool
) -> None:
    twins, rng = Twins(world, stage, lost_levels=lost_levels), np.random.default_rng(0)
    for buttons in rng.choice([RIGHT, RIGHT | B, RIGHT | A | B, A, DOWN], 25):
        if twins.hold(int(buttons), 10) != PLAYING:
            break


def test_stages_start_as_in_the_stock_environment() -> None:
    """The second of each world, since a cut scene before it shifts the areas, and one last."""
    stages = set(map(stage_of, PLAYABLE_IDS))
    assert len(stages) == 32 + 16
    for world, number, lost_levels in stages:
        if number == 2 or world == number == 4:
            Twins(world, number, lost_levels=lost_levels).env.close()


def test_running_out_of_time_is_a_death() -> None:
    twins = Twins(1, 1)
    twins.write({CLOCK: 0, CLOCK + 1: 0, CLOCK + 2: 1})
    assert twins.hold(0, 100) == DIED


def test_a_pipe_is_passed_within_one_step() -> None:
    twins = Twins(1, 1)
    twins.fly_to(0x380)
    overground = twins.console[AREA_POINTER]
    twins.write({PLAYER_X: 0x98, PLAYER_SPEED: 0})  # above the fourth pipe
    assert twins.hold(DOWN, 60) == PLAYING
    assert twins.console[AREA_POINTER] != overground


def test_the_axe_clears_a_castle() -> None:
    twins = Twins(1, 4)
    twins.write({GAME_MODE: 2})
    assert twins.step(0) == CLEARED


@pytest.mark.parametrize(("object_type", "expected"), [(0x31, True), (0x2F, False)])
def test_climbing_counts_on_a_flagpole_but_not_on_a_vine(object_type: int, expected: bool) -> None:
    ram = np.zeros(RAM_SIZE, np.uint8)
    ram[0x1D], ram[0x18] = 3, object_type
    assert flag_get(ram) == expected


@pytest.mark.parametrize("lost_levels", [False, True])
def test_frames_in_which_the_game_lags_match(lost_levels: bool) -> None:
    twins, lags = Twins(1, 1, lost_levels=lost_levels), 0
    for frame in range(400):
        page = int(twins.console[PLAYER_X_PAGE])
        x = page * 256 + int(twins.console[PLAYER_X]) + 60
        for slot in range(1 + frame // 80):
            # active, type, x page, x, y page and y
            crowd = {0x0F: 1, 0x16: LONG_FIRE_BAR, 0x6E: x >> 8, 0x87: x & 0xFF, 0xB6: 1, 0xCF: 99}
            twins.write({address + slot: value for address, value in crowd.items()})
        twins.write({PLAYER_Y: 0x30, STAR_TIMER: 0x20})
        before = int(twins.console[FRAME_COUNTER])
        assert twins.step(RIGHT | B) == PLAYING
        lags += 1 - (int(twins.console[FRAME_COUNTER]) - before) % 256
    assert lags > 50


def test_an_animation_that_never_ends_is_a_death() -> None:
    core = load_core(Stage(1, 1, lost_levels=False).rom)
    console = boot(core, 1, 1, 1)
    console[PLAYER_STATE], console[PAUSED] = 0x03, 1  # halfway down a pipe
    assert step_frame(core, console, 0) == DIED


def test_frames_that_start_late_match() -> None:
    """Too much to draw in vblank pushes the picture down, and sprite 0's hit with it."""
    twins = Twins(1, 1, lost_levels=True)
    for turn in range(150):
        # The buffer's length, then two runs of tiles: address, repeat flag with count, and tile.
        runs = [8, 0x24, 0x80, 0x40 | 63, 0x24, 0x24, 0xC0, 0x40 | 1 + turn % 63, 0x24, 0]
        if not twins.console[VRAM_BUFFER]:
            twins.write(dict(enumerate(runs, VRAM_BUFFER)))
        assert twins.hold(0, 3) == PLAYING
