"""The detailed view, action lists and random enemies, as parts of an environment."""

import json

import gymnasium as gym
import numpy as np
import pytest
from gym_super_mario_bros.actions import COMPLEX_MOVEMENT, SIMPLE_MOVEMENT
from nes_py.wrappers import JoypadSpace
from toy_envs import STAGE, learner

from alfagent import ALF
from alfagent.errors import InputError
from alfagent.genome import INPUT, OUTPUT, Genome, Layer
from alfagent.mario import PAD_MOVEMENT, make_mario, memory
from alfagent.policies.actions import action_heads
from alfagent.policies.network import build_network
from alfagent.records import SNAPSHOT_INTERVAL

NOISE = {"noop_max": 30, "sticky_action_prob": 0.25}
OPTIONS = {"observation": "detailed", "actions": PAD_MOVEMENT, "random_enemies": True, **NOISE}
FLYING_FISH = "SuperMarioBros-2-3-v0"
RANDOM_STATE = slice(memory.RANDOM_STATE, memory.RANDOM_STATE + memory.RANDOM_STATE_SIZE)


@pytest.mark.parametrize(
    ("stage", "options"),
    [
        (FLYING_FISH, OPTIONS),
        ("SuperMarioBros-1-4-v0", {"observation": "detailed"}),
        (STAGE, {"actions": [*SIMPLE_MOVEMENT, ["start"], ["select"]], "random_enemies": True}),
    ],
)
def test_the_backends_play_alike(stage, options):
    ours, stock = (make_mario(stage, backend=name, **options) for name in ("headless", "nes-py"))
    ours.action_space.seed(0)
    for seed in (1, 2):
        np.testing.assert_equal(ours.reset(seed=seed), stock.reset(seed=seed))
        for _ in range(25):
            action = ours.action_space.sample()
            np.testing.assert_equal(result := ours.step(action), stock.step(action))
            assert np.array_equal(ours.ram, stock.ram)
            assert result[0] in ours.observation_space
            if any(result[2:4]):
                break


@pytest.mark.parametrize("observation", ["tiles", "detailed"])
def test_compiled_play_equals_stepping_and_its_snapshots_restore(observation):
    env = make_mario(FLYING_FISH, **OPTIONS | {"observation": observation})
    n_inputs = env.settings.n_inputs
    weights = np.random.default_rng(0).normal(size=(len(PAD_MOVEMENT), 1 + n_inputs))
    weights[PAD_MOVEMENT.index(["right", "A"]), 0] += 5
    weights[PAD_MOVEMENT.index(["right"]), 0] += 5
    layers = [Layer(1 + n_inputs), Layer(len(weights))]
    genome = Genome.from_matrices(layers, {(INPUT, OUTPUT): weights})
    network = build_network(genome, action_heads(env.action_space, True))
    played = env.simulator.play(env.simulator.start(3), network, network.new_values(), 200)
    assert len(played.snapshots) > 1
    assert len(np.unique(played.actions)) > 1

    seen, _ = env.reset(seed=3)
    for inputs, (action,), reward in zip(
        played.inputs, played.actions, played.rewards, strict=True
    ):
        assert np.array_equal(seen, inputs)
        seen, gained, *_ = env.step(int(action))
        assert gained == reward
    for snapshot, inputs in zip(played.snapshots, played.inputs[::SNAPSHOT_INTERVAL], strict=True):
        assert np.array_equal(env.restore(snapshot), inputs)
        assert np.array_equal(env.snapshot(), snapshot)


def test_listed_actions_press_what_joypad_space_presses():
    ours = make_mario(STAGE, actions=COMPLEX_MOVEMENT, frame_skip=1)
    with JoypadSpace(gym.make(STAGE), COMPLEX_MOVEMENT) as stock:
        assert ours.action_space == stock.action_space
        ours.reset(), stock.reset()
        for action in np.repeat(range(len(COMPLEX_MOVEMENT)), 2):
            ours.step(action), stock.step(action)
            assert np.array_equal(ours.ram, stock.unwrapped.ram)


def test_frontier_search_tries_every_listed_action_and_runs_most():
    tried = make_mario(STAGE, actions=SIMPLE_MOVEMENT).useful_actions
    counts = np.bincount(tried[:, 0].astype(int), minlength=len(SIMPLE_MOVEMENT))
    assert counts.all()
    assert SIMPLE_MOVEMENT[counts.argmax()] == ["right", "A", "B"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"observation": "detail"}, "'detailed'"),
        ({"actions": []}, "list of lists"),
        ({"actions": "SIMPLE_MOVEMENT"}, "list of lists"),
        ({"actions": ["right", "A"]}, "list of lists"),
        ({"actions": [["rihgt"]]}, "'rihgt'"),
        ({"actions": [[["A"]]]}, "button"),
        ({"random_enemies": 1}, "true or false"),
    ],
)
def test_a_bad_option_is_explained(options, message):
    with pytest.raises(InputError, match=message):
        make_mario(STAGE, **options)


@pytest.mark.parametrize("action", [-1, 11, 1.5, [0, 0, 0, 1, 0, 1], "right", None])
def test_an_action_outside_the_list_is_refused(action):
    env = make_mario(STAGE, actions=PAD_MOVEMENT)
    env.reset()
    with pytest.raises(InputError, match="0 to 10"):
        env.step(action)


def test_random_enemies_change_the_game_and_no_other_draw():
    def fish(seed, **options):
        env = make_mario(FLYING_FISH, actions=[["right"], ["right", "A"]], **options)
        env.reset(seed=seed)
        assert env.ram[RANDOM_STATE].any()
        for step in range(100):
            if any(env.step(step // 6 % 2)[2:4]):
                break
        return env.ram[memory.X_PIXEL + 1 :][: memory.OBJECT_SLOTS].tobytes()

    assert fish(0) == fish(1)
    assert fish(0, random_enemies=True) == fish(0, random_enemies=True)
    assert fish(0, random_enemies=True) != fish(1, random_enemies=True)

    env, rng = make_mario(STAGE, **NOISE), np.random.default_rng(0)
    env.reset(seed=0)
    rng.integers(2**63), rng.integers(1, 31)
    assert env.np_random.bit_generator.state == rng.bit_generator.state


def test_defaults_follow_the_view():
    envs = [
        make_mario(STAGE, **options)
        for options in ({}, {"actions": PAD_MOVEMENT}, {"observation": "detailed", "motion": True})
    ]
    assert [env.settings.patience for env in envs] == [120, 120, 400]
    assert envs[2].observation_space == make_mario(STAGE, **OPTIONS).observation_space


def test_an_agent_keeps_its_options_in_a_file_and_its_spaces_on_another_stage():
    env = make_mario(STAGE, frame_skip=3, **OPTIONS)
    assert json.loads(json.dumps(env.spec.kwargs)) == env.spec.kwargs
    path = learner(env).save("agent")
    assert ALF.load(path).make_env().settings == gym.make(env.spec).settings == env.settings
    moved = ALF.load(path, env=FLYING_FISH).make_env()
    expected = make_mario(STAGE, observation="detailed", actions=PAD_MOVEMENT, frame_skip=3)
    assert moved.settings == expected.settings
