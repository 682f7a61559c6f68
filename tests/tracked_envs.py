"""Environments that record, in files, which process built them and whether they were closed."""

import functools
import os
import signal
import time
import uuid
from pathlib import Path

import gymnasium as gym
from toy_envs import NoisyEcho


class Tracked(NoisyEcho):
    """While a file named "endless" exists, its episodes do not end."""

    def __init__(self, folder=".", on_reset=None):
        self.folder, self.on_reset = Path(folder), on_reset
        self.record = self.folder / "envs" / f"{os.getpid()}-{uuid.uuid4().hex}.open"
        self.record.parent.mkdir(exist_ok=True)
        self.record.touch()

    @classmethod
    def here(cls, on_reset=None):
        """A factory that records in the current folder, wherever it is called."""
        return functools.partial(cls, Path.cwd(), on_reset)

    def reset(self, **arguments):
        if self.on_reset:
            self.on_reset()
        self.is_endless = (self.folder / "endless").exists()
        if self.is_endless:
            (self.folder / "playing").touch()
        return super().reset(**arguments)

    def step(self, action):
        if self.is_endless:
            time.sleep(0.005)
            self.time = 0
        return super().step(action)

    def close(self):
        self.record = self.record.rename(self.record.with_suffix(".closed"))


def built(pattern="*"):
    """The process id of each environment that was built."""
    return [int(file.name.partition("-")[0]) for file in Path("envs").glob(pattern)]


def left_open():
    return built("*.open")


def is_playing():
    """Whether an endless episode has begun."""
    return Path("playing").exists()


def in_workers(action):
    """A factory of environments that call `action` on each reset outside this process."""
    home = os.getpid()
    return Tracked.here(lambda: os.getpid() == home or action())


def dying_once(fuse):
    """The first worker to find the file removes it, and is killed."""

    def die():
        try:
            fuse.unlink()
        except FileNotFoundError:
            return
        os.kill(os.getpid(), signal.SIGKILL)

    return in_workers(die)


if "Tracked-v0" not in gym.registry:
    gym.register("Tracked-v0", entry_point="tracked_envs:Tracked")
    gym.register("Raising-v0", lambda: Tracked(on_reset=lambda: 1 / 0))
    gym.register("Crashing-v0", lambda: os.kill(os.getpid(), signal.SIGKILL))
