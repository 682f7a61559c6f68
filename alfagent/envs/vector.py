"""Training on a vectorised environment, Gymnasium's or Stable-Baselines3's, as on a single one."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, VectorActionWrapper, VectorObservationWrapper

from alfagent.envs.capabilities import Env

_PLAIN_VECTORS = ("DummyVecEnv", "SyncVectorEnv")  # these add only the batching
# Wrappers of vectors and of their copies that are known to leave the rewards alone.
_REWARD_KEEPING = (
    "DictInfoToList",
    "Monitor",
    "RecordEpisodeStatistics",
    "VecCheckNan",
    "VecExtractDictObs",
    "VecFrameStack",
    "VecMonitor",
)


def single_env(vector: Any, *, owned: bool) -> Env:
    """With `owned`, closing the result leaves none of the vector's copies open."""
    if type(vector).__name__ not in _PLAIN_VECTORS:
        return FirstOfVector(vector)
    first: Env = vector.envs[0]
    for unused in vector.envs[1:] if owned else ():
        unused.close()
    return first


class FirstOfVector(gym.Env[Any, Any]):
    """Sends every copy the same action and reports the first, so that no wrapper is skipped."""

    def __init__(self, vector: Any) -> None:
        self._vector, self._is_gymnasium = vector, isinstance(vector, gym.vector.VectorEnv)
        prefix = "single_" if self._is_gymnasium else ""
        self.observation_space = getattr(vector, f"{prefix}observation_space")
        self.action_space = getattr(vector, f"{prefix}action_space")
        self.success_key = self._attribute_of_first("success_key")
        self.nominal_threshold = self._attribute_of_first("nominal_threshold")
        spec = self._attribute_of_first("spec") or (vector.spec if self._is_gymnasium else None)
        if spec is not None and not self._keeps_rewards(spec):
            spec = dataclasses.replace(spec, reward_threshold=None)
        self.spec = spec
        mode = vector.metadata.get("autoreset_mode") if self._is_gymnasium else None
        self._resets_itself = mode != AutoresetMode.DISABLED

    @property
    def wrappers(self) -> list[Any]:
        """Those around the vector, the outermost first."""
        name, found, layer = "env" if self._is_gymnasium else "venv", [], self._vector
        while name in vars(layer):
            found.append(layer)
            layer = vars(layer)[name]
        return found

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.np_random.random()  # the copies' generators cannot be watched, so count as noisy
        if self._is_gymnasium:
            return _first(self._vector.reset(seed=seed)[0]), {}
        self._vector.seed(seed)
        return _first(self._vector.reset()), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        actions = np.stack([action] * self._vector.num_envs)
        observations, rewards, *ends, infos = self._vector.step(actions)
        ended, observation = np.any(ends, axis=0), _first(observations)
        if ended.any() and not (ended[0] or self._resets_itself):
            self._vector.reset(options={"reset_mask": ended})
        return (
            observation,
            rewards[0],
            bool(ended[0]),
            False,
            _first_info(infos) if ended[0] else {},
        )

    def close(self) -> None:
        self._vector.close()

    def _attribute_of_first(self, name: str) -> Any:
        base = self._vector.unwrapped
        call = getattr(base, "call" if self._is_gymnasium else "env_method", None)
        # Asking a subprocess for an attribute that it lacks would end it.
        if call is None or not all(call("has_wrapper_attr", name)):
            return None
        return call("get_wrapper_attr", name)[0]

    def _keeps_rewards(self, spec: EnvSpec) -> bool:
        registered = len(gym.registry.get(spec.id, spec).additional_wrappers)
        added = [each.name for each in spec.additional_wrappers[registered:]]
        added += [
            type(each).__name__
            for each in self.wrappers
            if not isinstance(each, VectorObservationWrapper | VectorActionWrapper)
            and vars(each).get("norm_reward") is not False
        ]
        return all(name in _REWARD_KEEPING for name in added)


def _first(batch: Any) -> Any:
    if isinstance(batch, Mapping):
        return {key: _first(part) for key, part in batch.items()}
    return tuple(map(_first, batch)) if isinstance(batch, tuple) else batch[0]


def _first_info(infos: Any) -> dict[str, Any]:
    """From a list of dicts or a dict of arrays. After a reset in the same step, the final one."""
    info = dict(_first(infos))
    return dict(info.get("final_info") or info)
