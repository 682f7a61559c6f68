import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from toy_envs import STAGE, Echo, learner

from alfagent.errors import InputError
from alfagent.mario import make_mario
from alfagent.mario.overlay import PANEL_WIDTH, Overlay
from alfagent.playback import play

ffmpeg = pytest.importorskip("imageio_ffmpeg")


class Drawn(Echo):
    def __init__(self, render_mode=None, fails=False):
        self.fails = fails

    def render(self):
        if self.fails and self.time == 5:
            raise KeyboardInterrupt
        return np.full((301, 33, 3), 25 * self.time, np.uint8)


def read(path):
    frames = ffmpeg.read_frames(path)
    return next(frames), list(frames)


@pytest.mark.parametrize("name", ["film.mp4", "a folder/film.GIF"])
def test_a_video_moves(name):
    assert play(learner(Drawn), name).steps == Drawn.length
    assert len(set(read(name)[1])) > 4


@pytest.mark.parametrize("overlay", [True, False])
def test_mario_is_filmed_frame_by_frame(overlay):
    outcome = play(learner(STAGE), "film.mp4", overlay=overlay, patience=8, frame_skip=4)
    about, frames = read("film.mp4")
    assert (about["size"], about["fps"]) == ((2 * (256 + overlay * PANEL_WIDTH), 480), 60)
    assert len(frames) > 4 * (outcome.steps - 1)


def test_the_overlay_follows_the_buttons_and_leaves_the_game_alone():
    with Overlay(make_mario(STAGE, render_mode="rgb_array")) as env:
        env.reset()
        idle = env.render()
        env.step([1, 0, 0, 0, 0, 0])
        assert np.array_equal(env.render()[:, :256], env.env.render())
        assert not np.array_equal(env.render()[:, 256:], idle[:, 256:])


def test_an_interrupted_video_leaves_the_earlier_file():
    Path("film.mp4").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        play(learner(Drawn), "film.mp4", fails=True)
    assert [file.read_text() for file in Path().iterdir()] == ["earlier"]


def test_an_environment_without_a_picture_is_explained():
    with pytest.raises(InputError, match="draws no picture"):
        play(learner(lambda render_mode=None: Echo()), "film.mp4")


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs a virtual display")
def test_a_window_plays_to_the_end():
    learner(make_mario(STAGE, patience=8)).save("agent")
    command = ["xvfb-run", "-a", sys.executable, "-m", "alfagent", "play", "agent"]
    assert "steps" in subprocess.check_output(command, text=True)
