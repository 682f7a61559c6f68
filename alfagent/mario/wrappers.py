"""Tile observations for a gym-super-mario-bros environment that the user wraps themselves."""

import copy
import dataclasses
from typing import Any

import gymnasium as gym
import numpy as np
from gym_super_mario_bros import SuperMarioBros2Env, SuperMarioBros3Env, SuperMarioBrosEnv
from gymnasium.envs.registration import EnvSpec

from alfagent.errors import InputError
from alfagent.genome import Floats
from alfagent.mario import rules
from alfagent.mario.env import MarioEnv
from alfagent.mario.settings import Settings
from alfagent.mario.stages import LOST_LEVELS_WORLDS, MISSING_WORLD, OTHER_GAME
from alfagent.mario.tiles import observe


class RamTileObservation(gym.ObservationWrapper[Floats, Any, Any], gym.utils.RecordConstructorArgs):
    """Replaces the picture with 10 by 8 blocks around Mario, read from RAM, as 80 values."""

    success_key = MarioEnv.success_key

    def __init__(self, env: gym.Env[Any, Any], *, motion: bool = False) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, motion=motion)
        gym.ObservationWrapper.__init__(self, env)
        self._game: Any = env.unwrapped
        _check_game(self._game)
        self._n_inputs = Settings(motion=motion).n_inputs
        self.observation_space = gym.spaces.Box(-1, 1, (self._n_inputs,), np.float32)
        self._closed = False

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        """The stock ids are registered as nondeterministic, although the emulator is not."""
        spec = super().spec
        return None if spec is None else dataclasses.replace(spec, nondeterministic=False)

    def reset(self, **arguments: Any) -> tuple[Floats, dict[str, Any]]:
        observation, info = super().reset(**arguments)
        # An environment that was not built by `gym.make` has no spec, and names its stage here.
        _check_world(info.get("game") == "lost_levels", info.get("target_world"))
        return observation, info

    def observation(self, observation: Any) -> Floats:
        inputs = np.empty(self._n_inputs, np.float32)
        observe(self._game.ram, inputs)
        return inputs

    def place(self) -> int:
        return rules.place_of(self._game.ram, 0)

    def render(self) -> Any:
        return copy.copy(self.env.render())  # nes-py draws every frame in the same buffer

    def close(self) -> None:
        if not self._closed:  # nes-py raises when closed twice
            self._closed = True
            self.env.close()


def _check_game(game: Any) -> None:
    if isinstance(game, SuperMarioBros2Env | SuperMarioBros3Env):
        raise InputError(OTHER_GAME)
    if not isinstance(game, SuperMarioBrosEnv | MarioEnv):
        raise InputError(f"RamTileObservation needs gym-super-mario-bros, not {game}.")
    arguments = game.spec.kwargs if game.spec else {}
    if target := arguments.get("target"):
        _check_world(arguments.get("lost_levels", False), target[0])


def _check_world(lost_levels: bool, world: int | None) -> None:
    if lost_levels and (world or 1) > LOST_LEVELS_WORLDS:
        raise InputError(MISSING_WORLD)
