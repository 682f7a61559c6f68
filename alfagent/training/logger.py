"""A logger with the methods of Stable-Baselines3's, which can take its place."""

import numbers
import os
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from alfagent.errors import import_extra
from alfagent.records import Generation
from alfagent.runtime.files import free_name

DEBUG, INFO, WARN, ERROR, DISABLED = 10, 20, 30, 40, 50  # Stable-Baselines3's levels

type Outputs = str | tuple[str, ...] | None  # "stdout", "tensorboard" or both


class Logger:
    """Collects values until `dump` writes them to TensorBoard and, if verbose, to stdout."""

    def __init__(self, verbose: bool, tensorboard_log: str | os.PathLike[str] | None) -> None:
        self.name_to_value: defaultdict[str, Any] = defaultdict(float)
        self.name_to_count: defaultdict[str, int] = defaultdict(int)
        self.name_to_excluded: dict[str, tuple[str, ...]] = {}
        self.level = INFO
        self.dir: str | None = None
        self._verbose, self._tensorboard_log, self._board = verbose, tensorboard_log, None
        if tensorboard_log is not None:
            import_extra("tensorboardX", "tensorboard")  # fail before any training

    def open(self, name: str) -> None:
        """Start a TensorBoard event file. The first call picks an unused folder `<name>_<n>`."""
        if self._tensorboard_log is not None:
            stem = str(Path(self._tensorboard_log, name))
            self.dir = self.dir or free_name(stem, os.path.exists, separator="_", number_first=True)
            writer = import_extra("tensorboardX", "tensorboard").SummaryWriter
            # File names have a resolution of one second, so two `learn` calls could share one.
            self._board = writer(self.dir, filename_suffix=f".{time.time_ns()}")

    def record(self, key: str, value: Any, exclude: Outputs = None) -> None:
        """Set the value that the next `dump` writes to all outputs but those in `exclude`."""
        self.name_to_value[key] = value
        self.name_to_excluded[key] = (exclude,) if isinstance(exclude, str) else exclude or ()

    def record_mean(self, key: str, value: float | None, exclude: Outputs = None) -> None:
        """Like `record`, but keep the mean of the values since the last `dump`."""
        if value is not None:
            mean, count = self.name_to_value[key], self.name_to_count[key]
            self.record(key, (mean * count + value) / (count + 1), exclude)
            self.name_to_count[key] = count + 1

    def dump(self, step: int = 0) -> None:
        """Write the recorded values and clear them."""
        if self.level == DISABLED:
            return
        if self._verbose and (shown := self._values_for("stdout")):
            cells = (f"{_label(key)} {_short(value)}" for key, value in shown.items())
            sys.stdout.write(" | ".join(cells) + "\n")
        if self._board is not None:
            for key, value in self._values_for("tensorboard").items():
                if isinstance(value, numbers.Real):
                    self._board.add_scalar(key, value, step)
                elif isinstance(value, str):
                    self._board.add_text(key, value, step)
        for values in (self.name_to_value, self.name_to_count, self.name_to_excluded):
            values.clear()

    def log(self, *args: object, level: int = INFO) -> None:
        """Print a message if the logger is verbose and `level` is at least its own."""
        if self._verbose and level >= self.level:
            print(*args)

    def debug(self, *args: object) -> None:
        self.log(*args, level=DEBUG)

    def info(self, *args: object) -> None:
        self.log(*args, level=INFO)

    def warn(self, *args: object) -> None:
        self.log(*args, level=WARN)

    def error(self, *args: object) -> None:
        self.log(*args, level=ERROR)

    def set_level(self, level: int) -> None:
        self.level = level

    def get_dir(self) -> str | None:
        return self.dir

    def close(self) -> None:
        if self._board is not None:
            self._board.close()
            self._board = None

    def _values_for(self, output: str) -> dict[str, Any]:
        values, excluded = self.name_to_value, self.name_to_excluded
        return {key: values[key] for key in values if output not in excluded.get(key, ())}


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


def _label(key: str) -> str:
    """Without the group, where the name alone is clear."""
    group, _, name = key.partition("/")
    return name if group in ("time", "rollout", "population", "champion") else key


def _short(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)
