"""What the detailed view shows."""

import numpy as np
import pytest
from toy_envs import STAGE

from alfagent.mario import detailed as view
from alfagent.mario import make_mario, memory, scene
from alfagent.mario.overlay import Overlay

IDLE, RIGHT = 0, 1
OPTIONS = {"observation": "detailed", "actions": [["NOOP"], ["right"]]}
MARIO = np.array([view.BLOCKS_ABOVE, view.BLOCKS_BEHIND])
GOOMBA, HAMMER_BROTHER, PLANT, FLAME = 0x06, 0x05, 0x0D, 0x15
LIFT, SPRING = 0x25, 0x32


@pytest.fixture
def env():
    env = make_mario(STAGE, **OPTIONS)
    env.reset()
    return env


def look(env):
    return env.restore(env.snapshot())


def grids(env):
    return view.grids_of(look(env))[0]


def shown(layers):
    return set(np.flatnonzero(layers.any(axis=(1, 2))).tolist())


def centre(grid):
    """The centre of mass, in pixels down and across from Mario's."""
    return (np.argwhere(grid).T @ grid[grid != 0] / grid.sum() - MARIO) * 16


def put(ram, index, across, down=0):
    x = memory.x_of(ram, 0) + across
    ram[memory.X_PAGE + index], ram[memory.X_PIXEL + index] = divmod(x, 256)
    ram[memory.Y_SCREEN + index], ram[memory.Y_PIXEL + index] = 1, memory.y_of(ram, 0) + down


def add(ram, kind, across, down=0):
    ram[memory.OBJECT_ACTIVE], ram[memory.OBJECT_TYPE] = 1, kind
    put(ram, 1, across, down)


def test_mario_starts_on_solid_ground_under_an_empty_sky(env):
    layers = grids(env)
    assert shown(layers) == {view.SOLID}
    assert layers[view.SOLID, MARIO[0] :, MARIO[1]].tolist() == [0, 0.5, 0.5, 0, 0, 0, 0, 0]
    assert np.count_nonzero(look(env)) < 60


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        (0x5F, {view.HIDDEN}),
        (0x10, {view.SOLID, view.EXITS}),  # a pipe that can be entered
        (0x12, {view.SOLID}),  # and one that cannot
        (0x25, {view.EXITS}),  # the flagpole
        (0xC2, set()),  # a coin
    ],
)
def test_blocks(env, block, expected):
    empty = grids(env)
    env.ram[memory.BLOCKS + 8 * 16 + 5] = block
    assert shown(grids(env) - empty) == expected


@pytest.mark.parametrize(
    ("kind", "grid", "parts", "near"),
    [
        (GOOMBA, view.WALKERS, 1, {view.STOMPABLE}),
        (HAMMER_BROTHER, view.SPIKED, 2, {view.STOMPABLE}),
        (PLANT, view.SPIKED, 2, {view.UNSTOMPABLE}),
        (FLAME, view.PROJECTILES, 2, {view.UNSTOMPABLE}),
        (LIFT, view.LIFTS, 3, set()),
        (SPRING, view.LIFTS, 2, set()),
    ],
)
def test_objects(env, kind, grid, parts, near):
    add(env.ram, kind, 21)
    layers, close = view.grids_of(look(env))
    assert (shown(layers), shown(close)) == ({view.SOLID, grid}, near)
    assert layers[grid].sum() == pytest.approx(parts, rel=0.2)


def test_a_near_enemy_covers_its_four_tiles(env):
    add(env.ram, GOOMBA, 16, 8)
    close = view.grids_of(look(env))[1][view.STOMPABLE]
    assert close[5:7, 7:9].sum() == close.sum() == 4


def test_a_hammer_is_shown_and_nothing_is_stomped_in_water(env):
    env.ram[memory.HAMMER_STATE], env.ram[memory.SWIMMING] = 0x81, 1
    put(env.ram, memory.FIRST_HAMMER, 19, -7)
    add(env.ram, GOOMBA, 30)
    layers, close = view.grids_of(look(env))
    assert centre(layers[view.PROJECTILES]).tolist() == [-7 - 16, 19]
    assert shown(close) == {view.UNSTOMPABLE}


def test_nothing_beyond_the_screen_is_shown(env):
    put(env.ram, 0, 160)
    empty = look(env)
    add(env.ram, GOOMBA, 80)
    env.ram[memory.BLOCKS + (memory.BLOCK_ROWS + 8) * 16 + 1] = 0x54
    assert np.array_equal(look(env), empty)


def test_the_first_goomba_is_placed_to_the_pixel_and_moves_left(env):
    while (layers := view.grids_of(env.step(RIGHT)[0])[0])[view.WALKERS].sum() < 1:
        pass
    before = memory.x_of(env.ram, 1)
    layers = view.grids_of(env.step(IDLE)[0])[0]
    x = memory.x_of(env.ram, 1)
    assert centre(layers[view.WALKERS]).tolist() == [0, x - memory.x_of(env.ram, 0)]
    assert layers[view.MOVED_ACROSS].sum() == pytest.approx((x - before) / 12)
    assert x < before
    assert not layers[view.MOVED_DOWN].any()


def test_flames_are_where_the_sprites_are_and_do_not_need_them():
    env = make_mario("SuperMarioBros-1-4-v0", **OPTIONS)
    env.reset()
    ram, angles = env.ram, set()
    while not grids(env)[view.PIVOTS, :, :9].any():
        ram[memory.Y_PIXEL], ram[memory.Y_SPEED] = 112, 0  # fly over the lava
        env.step(RIGHT)
    for _ in range(50):
        ram[memory.Y_PIXEL], ram[memory.Y_SPEED], ram[memory.X_SPEED] = 112, 0, 0
        ram[memory.INJURY_TIMER] = 5
        flames = view.grids_of(env.step(IDLE)[0])[0][view.PROJECTILES]
        sprites = ram[memory.SPRITES :][:256].reshape(64, 4).astype(int)
        sprites = sprites[(sprites[:, 1] & 0xFE == 0x64) & (sprites[:, 0] < 240)]
        mario = memory.y_of(ram, 0) + 24, memory.x_of(ram, 0) + 8 - scene.screen_left(ram)
        if len(sprites) == 6:  # overlapping flames are capped at 1, which shifts the centre a bit
            assert centre(flames) == pytest.approx(sprites[:, [0, 3]].mean(0) + 4 - mario, abs=4)
            angles.add(flames.tobytes())
    assert len(angles) > 24
    seen = look(env)
    ram[memory.SPRITES :][:256] = 0xF8
    assert np.array_equal(look(env), seen)


def test_mario_state_has_his_size_his_last_action_and_his_wait_but_no_stage(env):
    start = look(env)
    env.ram[memory.WORLD], env.ram[memory.FRAME_COUNTER] = 5, 99
    assert np.array_equal(look(env), start)
    env.ram[memory.SMALL] = 0
    assert np.count_nonzero(look(env) != start) == 2
    env.reset()
    waits = {env.step(IDLE)[0][view.STATE_START :].tobytes() for _ in range(24)}
    assert len(waits) >= 4
    assert env.step(RIGHT)[0][-6:].tolist() == [0, 0, 0, 1, 0, 0]


def test_the_overlay_draws_this_view_and_listed_actions():
    with Overlay(make_mario(STAGE, render_mode="rgb_array", **OPTIONS)) as env:
        env.reset()
        idle = env.render()[:, 256:]
        env.step(RIGHT)
        assert (idle == 240).all(axis=2).any()  # solid ground
        assert not np.array_equal(env.render()[160:, 256:], idle[160:])
