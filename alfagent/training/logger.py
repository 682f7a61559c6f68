"""A logger with the methods of Stable-Baselines3's, which can take its place."""

import itertools
import numbers
import os
import sys
import time
from pathlib import Path
from typing import Any

from alfagent.errors import import_extra
from alfagent.records import Generation


class Logger:
    def __init__(self, verbose: bool, tensorboard_log: str | os.PathLike[str] | None) -> None:
        self.name_to_value: dict[str, Any] = {}
        self.dir: str | None = None
        self._excluded: dict[str, Any] = {}
        self._verbose, self._tensorboard_log, self._board = verbose, tensorboard_log, None
        if tensorboard_log is not None:
            import_extra("tensorboardX", "tensorboard")  # before any work is done

    def open(self, name: str) -> None:
        """Begin TensorBoard events in the first free folder `<name>_<n>`, or add to ours."""
        if self._tensorboard_log is not None:
            folders = (Path(self._tensorboard_log, f"{name}_{n}") for n in itertools.count(1))
            self.dir = self.dir or str(next(each for each in folders if not each.exists()))
            writer = import_extra("tensorboardX", "tensorboard").SummaryWriter
            # Files are named by the second, and an earlier `learn` may have ended within it.
            self._board = writer(self.dir, filename_suffix=f".{time.time_ns()}")

    def record(self, key: str, value: Any, exclude: str | tuple[str, ...] | None = None) -> None:
        self.name_to_value[key], self._excluded[key] = value, exclude or ()

    def dump(self, step: int = 0) -> None:
        if self._verbose and (shown := self._values_for("stdout")):
            cells = (f"{key.rpartition('/')[2]} {_short(value)}" for key, value in shown.items())
            sys.stdout.write(" | ".join(cells) + "\n")
        if self._board is not None:
            for key, value in self._values_for("tensorboard").items():
                if isinstance(value, numbers.Real):
                    self._board.add_scalar(key, value, step)
        self.name_to_value, self._excluded = {}, {}

    def get_dir(self) -> str | None:
        return self.dir

    def close(self) -> None:
        if self._board is not None:
            self._board.close()
            self._board = None

    def _values_for(self, output: str) -> dict[str, Any]:
        values = self.name_to_value
        return {key: values[key] for key in values if output not in self._excluded[key]}


def record_generation(logger: Any, generation: Generation) -> None:
    champion = generation.champion.genome
    values = {
        "time/generation": generation.number,
        "time/total_timesteps": generation.num_timesteps,
        "time/total_evaluations": generation.num_evaluations,
        "rollout/best_fitness": generation.best_fitness,
        "rollout/ep_rew_mean": generation.mean_fitness,
        "population/size": generation.population_size,
        "population/species": len(generation.species),
        "champion/n_hidden": champion.n_hidden,
        "champion/n_connections": champion.n_connections,
    }
    for key, value in (values | generation.metrics).items():
        if value is not None:
            logger.record(key, value)


def _short(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)
