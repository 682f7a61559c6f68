"""Watching an agent play, in a window or as a video."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from alfagent import screens
from alfagent.alf import ALF
from alfagent.assessment import play_on
from alfagent.envs.capabilities import Env
from alfagent.envs.plugins import plugin_for
from alfagent.errors import InputError, MissingExtraError
from alfagent.evaluation.rollout import EpisodeResult
from alfagent.storage.files import PathLike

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
    plugin = plugin_for(model.env_id)
    plugin.check_overrides(env_overrides)
    with model.borrow_env(render_mode="rgb_array", **env_overrides) as env:
        fps = plugin.fps(env)
        if video is None:
            screen = screens.window(model.env_id or "alfagent", fps)
        else:
            screen = screens.video_file(Path(video).expanduser(), fps)
        with contextlib.suppress(screens.WindowClosedError), screen as show:

            def render_steps(stepped: Env, drawn: Env) -> Env:
                return _AfterEachStep(stepped, lambda: show(_picture(drawn)))

            return play_on(plugin.wrap_for_rendering(env, render_steps, overlay), model, [seed])[0]
    return None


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


class _AfterEachStep(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, callback: Callable[[], None]) -> None:
        super().__init__(env)
        self._callback = callback

    def reset(self, **arguments: Any) -> Any:
        result = self.env.reset(**arguments)
        self._callback()
        return result

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self._callback()
        return result
