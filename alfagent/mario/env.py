"""`make_mario`: one Gymnasium environment with the same episodes on two backends."""

import copy
import dataclasses
import warnings
from typing import Any

import gymnasium as gym
import numpy as np
from gym_super_mario_bros import SuperMarioBrosEnv
from gymnasium.envs.registration import EnvSpec

from alfagent.config import check_choice
from alfagent.errors import InputError
from alfagent.genome import Floats
from alfagent.mario import controller, memory, rules, simulator, views
from alfagent.mario.controller import Actions
from alfagent.mario.headless import CLEARED, DIED, PLAYING
from alfagent.mario.memory import Ram
from alfagent.mario.rules import EPISODE_STATE, STALLED, EpisodeState
from alfagent.mario.settings import Settings
from alfagent.mario.simulator import GAME_SIZE, Game, Simulator
from alfagent.mario.stages import NAMESPACE, PLAYABLE_IDS, Stage, stage_of
from alfagent.nes import RAM_SIZE, CoreUnavailableError

BACKENDS = ("auto", "headless", "nes-py")
RENDER_MODES = ["human", "rgb_array"]
CONSOLE_FPS = 60

type Info = dict[str, Any]


class MarioEnv(gym.Env[Floats, Any]):
    """The base of both backends. Each provides `ram`, `_episode`, `_restart` and `_advance`."""

    success_key = "flag_get"
    # The fitness threshold f_t: about the length of a stage in pixels. The true length is not
    # known until the stage is cleared.
    nominal_threshold = 3200.0

    ram: Ram
    _episode: EpisodeState

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.observation_space = gym.spaces.Box(-1, 1, (settings.n_inputs,), np.float32)
        self.action_table = controller.action_table(settings.actions)
        if settings.actions:
            self.action_space = gym.spaces.Discrete(len(settings.actions))
        else:
            self.action_space = gym.spaces.MultiBinary(len(controller.BUTTONS))
        self.useful_actions = controller.useful_actions(self.action_table)
        self._status: int | None = None

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        self._restart(seed)
        self._status = PLAYING
        return self._observe(), self._info()

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, Info]:
        if self._status != PLAYING:
            raise gym.error.ResetNeeded("No episode is under way. Call reset() first.")
        buttons = controller.checked_buttons(action, self.action_table)
        observation = np.empty(self.settings.n_inputs, np.float32)
        reward, status = self._advance(buttons, observation)
        self._status = status
        return observation, reward, status in (DIED, CLEARED), status == STALLED, self._info()

    def place(self) -> int:
        return rules.place_of(self.ram, self._episode["behind"])

    def _observe(self) -> Floats:
        observation = np.empty(self.settings.n_inputs, np.float32)
        views.observe(self.ram, self._episode, observation)
        return observation

    def _info(self) -> Info:
        return {
            "flag_get": self._status == CLEARED,
            "progress": int(self._episode["progress"]),
            "x_pos": memory.x_of(self.ram, 0),
        }

    def _restart(self, seed: int | None) -> None:
        raise NotImplementedError

    def _advance(self, buttons: int, observation: Floats) -> tuple[float, int]:
        raise NotImplementedError


class HeadlessMario(MarioEnv):
    """The backend that runs the recompiled ROM. It renders nothing, and supports snapshots."""

    def __init__(self, stage: Stage, settings: Settings) -> None:
        super().__init__(settings)
        self.simulator = Simulator(stage, settings)
        self._attach(np.zeros(GAME_SIZE, np.uint8))

    def snapshot(self) -> Game:
        return self._game.copy()

    def restore(self, snapshot: Game) -> Floats:
        self._game[:] = snapshot
        self._status = PLAYING
        return self._observe()

    def render(self) -> None:
        """There is no picture. `make_mario(..., render_mode=...)` uses nes-py."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A copy gets views of its own game, and the core's address in its own process.
        self.__dict__.update(state)
        self._attach(self._game.copy())

    def _attach(self, game: Game) -> None:
        self._core, self._game = self.simulator.core, game
        self.ram, self._episode = game[:RAM_SIZE], simulator.episode_state_of(game)

    def _restart(self, seed: int | None) -> None:
        gym.Env.reset(self, seed=seed)
        self.simulator.reset(self._game, self.np_random)

    def _advance(self, buttons: int, observation: Floats) -> tuple[float, int]:
        return simulator.step(self._core, self._game, self._episode, buttons, observation)


class NesPyMario(MarioEnv, gym.Wrapper[Floats, Any, Any, Any]):
    """The backend that wraps gym-super-mario-bros's environment, through its public interface."""

    def __init__(self, stage: Stage, settings: Settings, render_mode: str | None) -> None:
        stock = SuperMarioBrosEnv(stage.lost_levels, (stage.world, stage.number), render_mode)
        gym.Wrapper.__init__(self, stock)
        MarioEnv.__init__(self, settings)
        self.metadata = {**stock.metadata, "render_fps": round(CONSOLE_FPS / settings.frame_skip)}
        self.ram, self._episode = stock.ram, np.zeros(1, EPISODE_STATE)[0]
        self._closed = False

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        return self.env.spec  # it names `make_mario`, which already adds this wrapper

    def render(self) -> Any:
        return copy.copy(self.env.render())  # nes-py draws every frame in the same buffer

    def close(self) -> None:
        if not self._closed:  # nes-py raises when closed twice
            self._closed, self._status, self.ram = True, None, self.ram.copy()
            self.env.close()

    def _restart(self, seed: int | None) -> None:
        self.env.reset(seed=seed)
        for _ in range(self.settings.start_episode(self.ram, self._episode, self.np_random)):
            self.env.step(0)
        views.begin(self.ram, self._episode)
        self._update_window()

    def _advance(self, buttons: int, observation: Floats) -> tuple[float, int]:
        for _ in range(self.settings.frame_skip):
            _, _, ended, _, info = self.env.step(rules.press(self._episode, buttons))
            if ended:
                break
        self._update_window()
        status = CLEARED if info["flag_get"] else DIED if ended else PLAYING
        return views.finish_step(self.ram, self._episode, status, buttons, observation)

    def _update_window(self) -> None:
        if self.render_mode == "human":  # Gymnasium's windows update themselves; nes-py's do not
            self.env.render()


def make_mario(
    env_id: str,
    *,
    backend: str = "auto",
    observation: str = "tiles",
    actions: Actions | None = None,
    frame_skip: int = 4,
    noop_max: int = 0,
    sticky_action_prob: float = 0.0,
    random_enemies: bool = False,
    motion: bool = False,
    patience: int | None = None,
    render_mode: str | None = None,
) -> MarioEnv:
    """One stage, with an observation read from RAM and a reward for progress.

    Args:
        env_id: a stage of gym-super-mario-bros, such as "SuperMarioBros-4-2-v0".
        backend: "headless", "nes-py", or "auto" for headless unless a picture is asked for.
        observation: "tiles" for 80 values, or "detailed" for a large and sparse view.
        actions: None for six buttons, or a list of lists of button names to choose from, such as
            `PAD_MOVEMENT` or gym-super-mario-bros's `SIMPLE_MOVEMENT`.
        frame_skip: the frames for which an action is held.
        noop_max: start with 1 to this many idle frames.
        sticky_action_prob: the chance, on each frame, that the last frame's buttons stay.
        random_enemies: draw the game's random state and frame counter from the episode's seed.
        motion: add four inputs to the tiles: both speeds, on the ground, and A held.
        patience: truncate the episode after this many frames without progress, which is a new
            furthest point or standing higher than before. By default 120, or 400 for "detailed".
        render_mode: "human" or "rgb_array".
    """
    env_id = str(env_id).removeprefix(NAMESPACE)
    stage = stage_of(env_id)
    settings = Settings(
        observation=observation,
        actions=actions,
        frame_skip=frame_skip,
        noop_max=noop_max,
        sticky_action_prob=sticky_action_prob,
        random_enemies=random_enemies,
        motion=motion,
        patience=patience,
    )
    env = _on_backend(stage, settings, backend, render_mode)
    arguments = {"env_id": env_id, "backend": backend, "render_mode": render_mode}
    env.unwrapped.spec = dataclasses.replace(
        gym.spec(NAMESPACE + env_id), kwargs=arguments | settings.options()
    )
    return env


def _on_backend(
    stage: Stage, settings: Settings, backend: str, render_mode: str | None
) -> MarioEnv:
    check_choice("backend", backend, BACKENDS)
    if render_mode not in (None, *RENDER_MODES):
        raise InputError(f"render_mode must be None or one of {RENDER_MODES}, not {render_mode!r}.")
    if backend == "headless" and render_mode:
        raise InputError('The headless backend draws nothing. Use backend="nes-py" to render.')
    if backend != "nes-py" and not render_mode:
        try:
            return HeadlessMario(stage, settings)
        except CoreUnavailableError as error:
            if backend == "headless":
                raise
            warnings.warn(f"Using nes-py, which is far slower: {error}", stacklevel=3)
    return NesPyMario(stage, settings, render_mode)


for _env_id in PLAYABLE_IDS:
    # No wrappers: they would hide the snapshots, and `step` itself checks for a reset.
    gym.register(
        NAMESPACE + _env_id,
        entry_point="alfagent.mario:make_mario",
        kwargs={"env_id": _env_id},
        order_enforce=False,
        disable_env_checker=True,
    )
