"""Training to a saved and checked agent, for one environment or for several at once."""

import errno
import itertools
import multiprocessing
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any, NamedTuple

from alfagent.alf import ALF
from alfagent.assessment import MarioScore, clears_on_nes_py, score_mario
from alfagent.errors import EpisodeError
from alfagent.mario.env import MarioEnv
from alfagent.runtime.signals import interrupts_deferred, tie_to_parent
from alfagent.storage.files import make_parents, os_errors, refuse_database


class Limits(NamedTuple):
    generations: int
    seconds: float = float("inf")


class Result(NamedTuple):
    env_id: str | None
    solved: bool  # for Mario, on nes-py too
    interrupted: bool
    generations: int
    evaluations: int
    seconds: float
    best_fitness: float | None
    size: tuple[int, int]  # hidden nodes and connections
    unpruned_size: tuple[int, int] | None
    mario: MarioScore | None
    agent: Path | None  # None if no generation was finished
    run: str | None


class Destination(NamedTuple):
    """Where an agent is saved. A name that we chose never replaces a file."""

    path: Path
    chosen_by_user: bool

    @classmethod
    def for_run(cls, label: str, folder: Path) -> Destination:
        return cls(folder / f"{re.sub(r'[^\w.-]+', '-', label).strip('.-') or 'agent'}.zip", False)

    def free_path(self) -> Path:
        numbered = (self.path.with_stem(f"{self.path.stem}-{n}") for n in itertools.count(2))
        candidates = itertools.chain([self.path], numbered)
        return next(path for path in candidates if self.chosen_by_user or not path.exists())

    def check(self) -> None:
        """Fail now rather than after the training."""
        with os_errors(f"write {self.path}"):
            if self.path.is_dir():
                raise IsADirectoryError(errno.EISDIR, "It is a folder")
            refuse_database(self.path)
            make_parents(self.path)
            tempfile.TemporaryFile(dir=self.path.parent).close()


def train(
    model: ALF,
    destination: Destination,
    limits: Limits,
    callbacks: Sequence[Any] = (),
    cancelled: Callable[[], bool] = bool,
) -> Result:
    """Learn, save and check. The best agent so far is saved whatever stops the training."""
    started, interrupted, agent = time.perf_counter(), False, None

    def going_on(*_: object) -> bool:
        return time.perf_counter() - started < limits.seconds and not cancelled()

    try:
        model.learn(limits.generations, [*callbacks, going_on])
    except KeyboardInterrupt:
        interrupted = True
    finally:
        seconds = time.perf_counter() - started
        if model.generation:
            agent = model.save(destination.free_path())
    interrupted |= cancelled() and not model.solved
    is_mario = isinstance(model.get_env(), MarioEnv) and not interrupted
    return Result(
        env_id=model.env_id,
        solved=model.solved and (not is_mario or clears_on_nes_py(model)),
        interrupted=interrupted,
        generations=model.generation,
        evaluations=model.num_evaluations,
        seconds=seconds,
        best_fitness=model.best_fitness,
        size=(model.policy.n_hidden, model.policy.n_connections),
        unpruned_size=model.unpruned_size,
        mario=score_mario(model) if is_mario else None,
        agent=agent,
        run=model.run_name,
    )


def train_all(
    learners: Sequence[tuple[Callable[[], ALF], Destination]], limits: Limits, n_jobs: int
) -> Iterator[Result]:
    """One process a learner, in the order of finishing. Ctrl-C ends each with its best so far."""
    context = multiprocessing.get_context("spawn")
    stop = context.Event()
    with ProcessPoolExecutor(n_jobs, context, _start_worker, (os.getpid(), stop)) as executor:
        try:
            with interrupts_deferred():
                waiting = {executor.submit(_train_in_worker, *each, limits) for each in learners}
            while waiting:
                try:
                    done = next(as_completed(waiting))
                except KeyboardInterrupt:
                    stop.set()
                    continue
                waiting.remove(done)
                if result := done.result():
                    yield result
        except BrokenProcessPool as error:
            raise EpisodeError("A training process died. Go on with: train --resume RUN") from error
        finally:
            stop.set()


_stop: Any = None  # in a worker, the event that asks it to finish


def _start_worker(parent: int, stop: Any) -> None:
    global _stop
    _stop = stop
    tie_to_parent(parent)


def _train_in_worker(
    make_learner: Callable[[], ALF], destination: Destination, limits: Limits
) -> Result | None:
    if _stop.is_set():
        return None
    with make_learner() as model:
        return train(model, destination, limits, cancelled=_stop.is_set)
