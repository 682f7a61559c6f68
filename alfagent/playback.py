"""Watching an agent play, in a window or as a video."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from alfagent import screens
from alfagent.alf import ALF
from alfagent.assessment import NOT_MARIO, play_on
from alfagent.envs.capabilities import Env
from alfagent.errors import InputError, MissingExtraError
from alfagent.evaluation.rollout import EpisodeResult
from alfagent.mario.env import CONSOLE_FPS, MarioEnv, NesPyMario
from alfagent.mario.overlay import Overlay
from alfagent.storage.files import PathLike

DEFAULT_FPS = 30
MIN_HEIGHT = 300  # smaller pictures are enlarged


def play(
    model: ALF,
    video: PathLike | None = None,
    *,
    seed: int = 0,
    overlay: bool = True,
    **env_overrides: Any,
) -> EpisodeResult | None:
    """Show one episode at real speed. Returns how it went, or None if the window was closed.

    Args:
        model: the agent.
        video: an .mp4 or .gif file to write, in place of a window.
        seed: the episode's seed.
        overlay: for Mario, add the tiles that the agent sees and the buttons that it presses.
        env_overrides: for `model.make_env`, such as Mario's `noop_max`.
    """
    perturbed = env_overrides.keys() & {"noop_max", "sticky_action_prob"}
    if perturbed and not isinstance(model.get_env(), MarioEnv):
        raise InputError(NOT_MARIO)
    with contextlib.closing(model.make_env(render_mode="rgb_array", **env_overrides)) as env:
        is_mario = isinstance(env, NesPyMario)
        fps = CONSOLE_FPS if is_mario else env.metadata.get("render_fps") or DEFAULT_FPS
        if video is None:
            screen = screens.window(model.env_id or "alfagent", fps)
        else:
            screen = screens.video_file(Path(video).expanduser(), fps)
        with contextlib.suppress(screens.WindowClosedError), screen as show:
            return play_on(_filmed(env, show, overlay), model, [seed])[0]
    return None


def _filmed(env: Env, show: screens.Show, overlay: bool) -> Env:
    if not isinstance(env, NesPyMario):
        return _Watched(env, lambda: show(_picture(env)))
    shown = Overlay(env) if overlay else env
    # Beneath the frame skip, every frame of the console can be seen.
    env.env = _Watched(env.env, lambda: show(_picture(shown)))
    return shown


def _picture(env: Env) -> screens.Picture:
    try:
        picture = np.asarray(env.render())
    except gym.error.DependencyNotInstalled as error:
        raise MissingExtraError(str(error)) from error
    except NotImplementedError:
        picture = np.empty(0)
    if picture.ndim != 3:
        raise InputError('This environment draws no picture with render_mode="rgb_array".')
    zoom = -(-MIN_HEIGHT // len(picture))
    return picture[..., :3].astype(np.uint8).repeat(zoom, axis=1).repeat(zoom, axis=0)


class _Watched(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, look: Callable[[], None]) -> None:
        super().__init__(env)
        self._look = look

    def reset(self, **arguments: Any) -> Any:
        result = self.env.reset(**arguments)
        self._look()
        return result

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self._look()
        return result
