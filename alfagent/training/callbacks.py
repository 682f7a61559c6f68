"""Stable-Baselines3's callbacks, by duck typing. One of their steps is one generation."""

import warnings
from collections.abc import Iterator
from typing import Any

from alfagent.errors import InputError


class Callbacks:
    """None, a callback, a function of (locals, globals), or a list of those."""

    def __init__(self, given: Any, progress_bar: bool) -> None:
        listed = given if isinstance(given, list | tuple) else [given]
        callbacks = [each for each in listed if each is not None]
        if progress_bar:
            from alfagent.training.progress_bar import ProgressBar  # rich takes a while to import

            callbacks.append(ProgressBar())
        self._objects = [each for each in callbacks if hasattr(each, "on_step")]
        self._functions = [each for each in callbacks if not hasattr(each, "on_step")]
        for each in callbacks:
            if isinstance(each, type) or not (callable(each) or hasattr(each, "on_step")):
                raise InputError(f"{each!r} is neither a callback instance nor a function.")

    def start(self, model: Any, variables: dict[str, Any]) -> None:
        generations = variables["total_generations"]
        for callback in _with_nested(self._objects) if generations is not None else ():
            calls = getattr(callback, "n_calls", 0)
            for name in ("eval_freq", "save_freq"):
                if getattr(callback, name, 0) > generations + calls:
                    warnings.warn(
                        f"{type(callback).__name__} will never fire: its {name} of "
                        f"{getattr(callback, name):,} counts generations here, not timesteps.",
                        stacklevel=3,
                    )
        self.notify("init_callback", model)
        self.notify("on_training_start", variables, {})

    def step(self, variables: dict[str, Any]) -> bool:
        """Whether to go on. Every callback is called, and only a false answer stops."""
        self.notify("update_locals", variables)
        answers = [callback.on_step() for callback in self._objects]
        answers += [function(variables, {}) for function in self._functions]
        self.notify("on_rollout_end")
        return all(answer is None or answer for answer in answers)

    def notify(self, event: str, *arguments: Any) -> None:
        for callback in self._objects:
            if handler := getattr(callback, event, None):
                handler(*arguments)


def _with_nested(callbacks: list[Any]) -> Iterator[Any]:
    for callback in callbacks:
        yield callback
        yield from _with_nested(getattr(callback, "callbacks", []))
