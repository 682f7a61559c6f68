"""Stable-Baselines3's PPO on one core."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

# The tuned values of RL Baselines3 Zoo, for the versions of these tasks that it lists.
ZOO: dict[str, dict[str, Any]] = {
    "LunarLander-v3": {
        "n_envs": 16,
        "n_steps": 1024,
        "n_epochs": 4,
        "gamma": 0.999,
        "gae_lambda": 0.98,
        "ent_coef": 0.01,
    },
    "BipedalWalker-v3": {"n_envs": 32, "normalised": True, "gamma": 0.999, "clip_range": 0.18},
    "Hopper-v5": {
        "normalised": True,
        "n_steps": 512,
        "batch_size": 32,
        "n_epochs": 5,
        "learning_rate": 9.80828e-05,
        "gamma": 0.999,
        "gae_lambda": 0.99,
        "ent_coef": 0.00229519,
        "vf_coef": 0.835671,
        "max_grad_norm": 0.7,
        "policy_kwargs": {
            "net_arch": [256, 256],
            "activation_fn": torch.nn.ReLU,
            "log_std_init": -2,
            "ortho_init": False,
        },
    },
}
# Its defaults, but for what makes it quicker on a fast environment.
MARIO = {
    "n_envs": 16,
    "normalised": "rewards",
    "n_steps": 256,
    "batch_size": 256,
    "n_epochs": 4,
    "ent_coef": 0.01,
}


def new_ppo(
    make_env: Callable[[], gym.Env],
    seed: int,
    n_envs: int = 1,
    normalised: bool | str = False,
    **settings: Any,
) -> PPO:
    torch.set_num_threads(1)
    envs: Any = DummyVecEnv([make_env] * n_envs)
    if normalised:
        envs = VecNormalize(envs, norm_obs=normalised is True, gamma=settings.get("gamma", 0.99))
    model = PPO("MlpPolicy", envs, seed=seed, **settings)
    model.set_logger(Logger(None, []))  # or each call of `learn` leaves a folder behind
    return model


def agent_of(model: PPO, deterministic: bool = True) -> Callable[[Any], Any]:
    """From an observation, or a batch, to the action."""
    scale = getattr(model.get_vec_normalize_env(), "normalize_obs", lambda seen: seen)
    return lambda seen: model.predict(scale(seen), deterministic=deterministic)[0]
