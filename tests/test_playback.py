import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from toy_envs import STAGE, Echo, learner

from alfagent.errors import InputError, StorageError
from alfagent.mario import make_mario
from alfagent.mario.overlay import PANEL_WIDTH, Overlay
from alfagent.playback import play
from alfagent.screens import video_file
from tests.storage.synthetic import file_size_limit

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
    play(learner(Drawn), "film.mp4")
    earlier = Path("film.mp4").read_bytes()
    with pytest.raises(KeyboardInterrupt):
        play(learner(Drawn), "film.mp4", fails=True)
    assert [file.read_bytes() for file in Path().iterdir()] == [earlier]


def film_noise(path, n_frames, fps=30):
    with video_file(path, fps) as show:
        for picture in np.random.default_rng(0).integers(256, size=(n_frames, 64, 64, 3)):
            show(picture.astype(np.uint8))


@pytest.mark.parametrize("path", [Path("film.mp4"), Path("film.gif")])
@pytest.mark.parametrize("n_frames", [5, 200])
def test_a_full_disk_leaves_the_earlier_video(path, n_frames):
    film_noise(path, n_frames)
    earlier = path.read_bytes()
    with pytest.raises(StorageError, match="full disk"), file_size_limit(len(earlier) // 2):
        film_noise(path, n_frames)
    assert [file.read_bytes() for file in Path().iterdir()] == [earlier]


@pytest.mark.parametrize("path", [Path("film.mp4"), Path("film.gif")])
@pytest.mark.parametrize(("n_frames", "fps"), [(1, 60), (2, 4), (7, 29.97), (100, 125)])
def test_any_length_and_frame_rate_can_be_filmed(path, n_frames, fps):
    film_noise(path, n_frames, fps)
    assert read(path)[1]


def test_frames_of_different_sizes_are_refused():
    with pytest.raises(InputError, match="one size"), video_file(Path("film.mp4"), 30) as show:
        show(np.zeros((8, 8, 3), np.uint8))
        show(np.zeros((8, 10, 3), np.uint8))


def test_an_environment_without_a_picture_is_explained():
    with pytest.raises(InputError, match="draws no picture"):
        play(learner(lambda render_mode=None: Echo()), "film.mp4")


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs a virtual display")
def test_a_window_plays_to_the_end():
    learner(make_mario(STAGE, patience=8)).save("agent")
    command = ["xvfb-run", "-a", sys.executable, "-m", "alfagent", "play", "agent"]
    assert "steps" in subprocess.check_output(command, text=True)
