"""The tiles and the reward, on synthetic RAM."""

import numpy as np
import pytest

from alfagent.mario import memory, rules, tiles
from alfagent.mario.headless import CLEARED, DIED, PLAYING
from alfagent.mario.settings import Settings
from alfagent.records import NO_PLACE

GROUND, GOOMBA, LIFT = 176, 0x06, 0x25


def put(ram, x, y=GROUND, index=0):
    ram[memory.X_PAGE + index], ram[memory.X_PIXEL + index] = divmod(x % 65536, 256)
    ram[memory.Y_SCREEN + index], ram[memory.Y_PIXEL + index] = 1, y


@pytest.fixture
def ram():
    ram = np.zeros(2048, np.uint8)
    ram[memory.AREA_POINTER] = 1
    put(ram, 64)
    return ram


@pytest.fixture
def move(ram):
    episode = np.zeros(1, rules.EPISODE_STATE)[0]
    Settings().start_episode(ram, episode, None)
    rules.begin(ram, episode)

    def move(x, y=GROUND, status=PLAYING, frames=4):
        put(ram, x, y)
        episode["frame"] += frames
        return rules.finish_step(ram, episode, status)

    return move


def view(ram):
    """What is not empty, by row and column. Mario is at (5, 2)."""
    tiles.observe(ram, inputs := np.empty(80, np.float32))
    return {divmod(int(index), 10): float(inputs[index]) for index in inputs.nonzero()[0]}


def test_a_block_is_the_mean_of_its_tiles(ram):
    ram[memory.BLOCKS + 11 * 16 + 6] = 0x54  # ground, two blocks ahead
    assert view(ram) == {(6, 4): 1}
    put(ram, 72)
    assert view(ram) == {(6, 3): 0.5, (6, 4): 0.5}


@pytest.mark.parametrize(
    ("kind", "y", "seen"),
    [(GOOMBA, 184, {(5, 5): -0.625}), (LIFT, 208, {(6, 5): 0.25, (6, 6): 0.25, (6, 7): 0.25})],
)
def test_an_enemy_is_negative_and_a_lift_is_ground(ram, kind, y, seen):
    ram[memory.OBJECT_TYPE] = kind
    put(ram, 112, y, index=1)
    assert view(ram) == {}
    ram[memory.OBJECT_ACTIVE] = 1
    assert view(ram) == seen


def test_equation_10_counts_each_pixel_once(move):
    assert [move(x)[0] for x in (300, 100, 310, -3, 1334, 310, 1334)] == [236, 0, 10, 0, 1024, 0, 0]


def test_progress_survives_a_pipe(ram, move):
    move(900)
    ram[memory.AREA_POINTER] = 2
    assert [move(x)[0] for x in (24, 200)] == [0, 176]
    ram[memory.AREA_POINTER] = 1
    assert [move(x)[0] for x in (900, 910)] == [0, 10]


def test_equation_11_breaks_ties_in_water_by_height(ram, move):
    ram[memory.SWIMMING] = 1
    assert move(74, y=127)[0] == 10.5
    assert move(74, y=63)[0] == 0.25


def test_the_flag_outranks_any_distance_and_a_warp_is_no_way_there(ram, move):
    assert move(65, status=CLEARED) == (10_001, CLEARED)
    ram[memory.WORLD] = 4
    assert move(500) == (0, DIED)


def test_patience_is_renewed_by_new_or_higher_ground(move):
    steps = [(70, GROUND), (60, 144), (60, 144), (60, GROUND)]
    assert [move(*at, frames=100)[1] for at in steps] == [PLAYING] * 3 + [rules.STALLED]


def test_places_tell_mazes_apart_and_leave_out_jumps(ram):
    before = rules.place_of(ram, 0)
    ram[memory.MAZE_CHECKS_PASSED] = 1
    assert rules.place_of(ram, 0) not in (before, NO_PLACE)
    assert rules.place_of(ram, 1024) == NO_PLACE
    ram[memory.FOOTING] = 1
    assert rules.place_of(ram, 0) == NO_PLACE
