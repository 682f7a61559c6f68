"""The random generators that an environment may draw from: its own, and the global ones."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from alfagent.envs.capabilities import Env


def seed_globals(seed: int) -> None:
    """Seed Python's and NumPy's global generators, and PyTorch's if the user has imported it."""
    random.seed(seed)
    np.random.seed(seed % 2**32)
    if torch := _torch_generator():
        torch.manual_seed(seed % 2**63)


@contextmanager
def global_generators_restored() -> Iterator[None]:
    """Leave the user's global generators as they were, whatever the episodes within seed."""
    python, numpy, torch = random.getstate(), np.random.get_state(), _torch_generator()
    torch_state = torch and torch.get_state()
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
        if torch:
            torch.set_state(torch_state)


class RandomnessWatch:
    """Tells whether an episode drew a random number, which shows even chance that had no effect.

    Create it after `seed_globals` and before `reset`.
    """

    def __init__(self, env: Env, seed: int) -> None:
        self._env, self._seed = env, seed
        self._own, self._globals = _own_state(env), _global_states()

    def drew(self) -> bool:
        if self._own is None or self.drew_globally():
            return True
        # An environment that never draws need not pass the seed on to `super().reset`.
        state = _own_state(self._env)
        return bool(state != self._own and state != np.random.PCG64(self._seed).state)

    def drew_globally(self) -> bool:
        return _global_states() != self._globals


def _torch_generator() -> Any:
    return getattr(sys.modules.get("torch"), "default_generator", None)


def _own_state(env: Env) -> Any:
    generator = env.np_random
    return generator.bit_generator.state if isinstance(generator, np.random.Generator) else None


def _global_states() -> tuple[Any, ...]:
    _, key, *position = np.random.get_state()
    torch = _torch_generator()
    return random.getstate(), bytes(key), position, torch and torch.get_state().numpy().tobytes()
