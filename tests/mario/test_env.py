import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gym_super_mario_bros import SuperMarioBrosEnv
from gymnasium.utils.env_checker import check_env
from toy_envs import STAGE, learner, run_python

from alfagent import ALF
from alfagent.errors import InputError
from alfagent.mario import make_mario
from alfagent.mario.stages import PLAYABLE_IDS, is_mario_id

RIGHT = [0, 0, 0, 1, 0, 1]
SETTINGS = {"frame_skip": 3, "noop_max": 5, "sticky_action_prob": 0.2, "motion": True}
both_backends = pytest.mark.parametrize("backend", ["headless", "nes-py"])


def test_the_backends_play_alike():
    ours, stock = (make_mario(STAGE, backend=name, **SETTINGS) for name in ("headless", "nes-py"))
    assert type(stock.unwrapped) is SuperMarioBrosEnv
    np.testing.assert_equal(ours.reset(seed=4), stock.reset(seed=4))
    for action in np.random.default_rng(0).integers(0, 2, (40, 6)) | RIGHT:
        np.testing.assert_equal(result := ours.step(action), stock.step(action))
        assert np.array_equal(ours.unwrapped.ram, stock.unwrapped.ram)
        if any(result[2:4]):
            break


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
@both_backends
def test_check_env(backend, monkeypatch):
    env = make_mario(STAGE, backend=backend, noop_max=3)
    if backend == "nes-py":  # the check would open a window
        monkeypatch.setitem(env.metadata, "render_modes", ["rgb_array"])
    check_env(env)
    env.close()
    env.close()


@both_backends
def test_registered_ids_and_specs_keep_every_setting(backend):
    direct = make_mario(STAGE, backend=backend, patience=50, **SETTINGS)
    by_id = gym.make(f"alfagent/{STAGE}", backend=backend, patience=50, **SETTINGS)
    for env in (by_id, gym.make(direct.spec), gym.make(by_id.spec)):
        assert (type(env), env.settings) == (type(direct), direct.settings)
    assert ALF.load(learner(by_id).save("agent")).make_env().settings == direct.settings


@both_backends
def test_vectors_and_episode_statistics(backend):
    wrappers = [gym.wrappers.RecordEpisodeStatistics]
    vector = gym.make_vec(f"alfagent/{STAGE}", 2, wrappers=wrappers, backend=backend, patience=8)
    assert vector.reset(seed=0)[0].shape == (2, 80)
    infos = [vector.step(np.zeros((2, 6), np.int8))[4] for _ in range(6)]
    assert sum("episode" in info for info in infos) == 2
    vector.close()


def test_record_video_gets_a_moving_picture():
    with gym.wrappers.RecordVideo(make_mario(STAGE, render_mode="rgb_array"), "films") as env:
        env.reset()
        for _ in range(8):
            env.step(RIGHT)
        assert not np.array_equal(env.recorded_frames[1], env.recorded_frames[-1])
    assert list(Path("films").glob("*.mp4"))


def test_each_picture_is_a_copy():
    with make_mario(STAGE, render_mode="rgb_array") as env:
        env.reset()
        assert not np.shares_memory(env.render(), env.render())


def test_an_agent_keeps_its_frame_skip_and_inputs_on_another_stage():
    model = learner(make_mario(STAGE, **SETTINGS))
    model.set_env("SuperMarioBros-1-2-v0")
    settings = model.get_env().settings
    assert (settings.frame_skip, settings.motion, settings.perturbed) == (3, True, False)


@pytest.mark.parametrize(
    ("env_id", "cause", "suggested"),
    [
        ("SuperMarioBrosRandomStages-v0", "removed", STAGE),
        ("SuperMarioBrosRandomStages-v3", "removed", STAGE),
        ("SuperMarioBrosRandomStages", "removed", STAGE),
        ("SuperMarioBros-v2", "removed", STAGE),
        ("SuperMarioBros-4-2-v1", "removed", "SuperMarioBros-4-2-v0"),
        ("SuperMarioBros2-3-v3", "removed", "SuperMarioBros-2-3-v0"),
        ("SuperMarioBros2-v1", "removed", "SuperMarioBros2-1-1-v0"),
        ("SuperMarioBros-v0", "whole game", STAGE),
        ("SuperMarioBros3-v0", "different games", STAGE),
        ("SuperMarioBros2-5-1-v0", "worlds 1 to 4", "SuperMarioBros2-1-1-v0"),
        ("SuperMarioBros", "Unknown", STAGE),
        ("SuperMarioBros-4-2", "Unknown", "SuperMarioBros-4-2-v0"),
        ("SuperMarioBros-9-1-v0", "Unknown", STAGE),
    ],
)
@pytest.mark.parametrize("make", [make_mario, learner])
def test_a_refused_id_gets_its_cause_and_a_playable_stage(make, env_id, cause, suggested):
    with pytest.raises(InputError, match=cause) as refusal:
        make(env_id)
    assert re.findall(r"SuperMario[\w-]+", str(refusal.value))[-1] == suggested
    assert suggested in PLAYABLE_IDS


def test_an_unrelated_name_gets_a_playable_stage():
    with pytest.raises(InputError, match=STAGE):
        make_mario("Mario")


def test_a_removed_id_that_the_user_registers_is_theirs(monkeypatch):
    env_id = "SuperMarioBrosRandomStages-v0"
    monkeypatch.setitem(gym.registry, env_id, gym.spec("CartPole-v1"))
    assert not is_mario_id(env_id)


def test_a_saved_agent_acts_alike_on_another_processor(mario_agent):
    script = """
import sys
import numpy as np
from alfagent import ALF
np.save("actions", ALF.load(sys.argv[1]).predict(np.load("inputs.npy"))[0])
"""
    network, simulator = ALF.load(mario_agent).policy.network, make_mario(STAGE).simulator
    route = simulator.play(simulator.start(0), network, network.new_values(), 3000)
    np.save("inputs", route.inputs)
    run_python("-c", script, mario_agent, NUMBA_CPU_NAME="generic")
    assert route.success
    assert np.array_equal(np.load("actions.npy"), route.actions)
