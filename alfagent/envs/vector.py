"""Training on a vectorised environment, Gymnasium's or Stable-Baselines3's, as on a single one."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from alfagent.envs.capabilities import Env


def single_env(vector: Any) -> Env:
    if type(vector).__name__ in ("DummyVecEnv", "SyncVectorEnv"):  # these add only the batching
        first: Env = vector.envs[0]
        return first
    return FirstOfVector(vector)


class FirstOfVector(gym.Env[Any, Any]):
    """Sends every copy the same action and reports the first, so that no wrapper is skipped."""

    def __init__(self, vector: Any) -> None:
        self._vector, self._is_gymnasium = vector, isinstance(vector, gym.vector.VectorEnv)
        prefix = "single_" if self._is_gymnasium else ""
        self.observation_space = getattr(vector, f"{prefix}observation_space")
        self.action_space = getattr(vector, f"{prefix}action_space")
        self.spec = vector.spec if self._is_gymnasium else vector.get_attr("spec")[0]

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.np_random.random()  # the copies' generators are out of sight, so count as noisy
        if self._is_gymnasium:
            return _first(self._vector.reset(seed=seed)[0]), {}
        self._vector.seed(seed)
        return _first(self._vector.reset()), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observations, rewards, *ends, _ = self._vector.step(
            np.stack([action] * self._vector.num_envs)
        )
        return _first(observations), rewards[0], any(end[0] for end in ends), False, {}

    def close(self) -> None:
        self._vector.close()


def _first(batch: Any) -> Any:
    if isinstance(batch, Mapping):
        return {key: _first(part) for key, part in batch.items()}
    return tuple(map(_first, batch)) if isinstance(batch, tuple) else batch[0]
