"""Training to a saved and scored agent, for one environment or for several at once."""

import contextlib
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from alfagent import ALF
from alfagent.cli.failures import describe_error
from alfagent.cli.output import printable
from alfagent.envs.plugins import Assessment, plugin_for
from alfagent.errors import import_extra
from alfagent.records import Estimate
from alfagent.runtime.files import free_name
from alfagent.runtime.interrupts import check_interrupt, cooperative_interrupts

if TYPE_CHECKING:
    from concurrent.futures import Future

SAVE_SECONDS = 30.0  # for an interrupted worker to save its agent, before it is killed


class Limits(NamedTuple):
    generations: int
    seconds: float | None = None


class Result(NamedTuple):
    env_id: str | None
    started: bool = True
    solved: bool = False  # on the plugin's verifier too, if it has one
    interrupted: bool = False
    error: str | None = None
    generations: int = 0
    new_generations: int = 0  # fewer than `generations` in a resumed run
    evaluations: int = 0
    seconds: float = 0.0
    best_fitness: float | None = None
    size: tuple[int, int] | None = None  # hidden nodes and connections
    unpruned_size: tuple[int, int] | None = None
    estimate: Estimate | None = None  # of `best_fitness`, where episodes vary
    assessment: Assessment | None = None
    agent: Path | None = None  # None if no generation was finished
    run: str | None = None


class Destination(NamedTuple):
    """Where an agent is saved. Only a path that the user chose may replace a file."""

    path: Path
    chosen_by_user: bool

    @classmethod
    def for_run(cls, label: str, folder: Path) -> Destination:
        return cls(folder / f"{re.sub(r'[^\w.-]+', '-', label).strip('.-') or 'agent'}.zip", False)

    def free_path(self) -> Path:
        if self.chosen_by_user:
            return self.path
        path = self.path
        return path.with_stem(free_name(path.stem, lambda stem: path.with_stem(stem).exists()))


class Job(NamedTuple):
    """One id of several, as it is sent to a worker."""

    env_id: str
    open_learner: Callable[[], AbstractContextManager[ALF]]
    destination: Destination
    limits: Limits
    scheduler: str | None
    show_progress: bool


def cluster_at(scheduler: str | None) -> AbstractContextManager[None]:
    if scheduler is None:
        return contextlib.nullcontext()
    import_extra("distributed", "dask")
    from alfagent.evaluation.cluster import dask_cluster

    return dask_cluster(scheduler)


def train(
    model: ALF, destination: Destination, limits: Limits, show_progress: bool
) -> tuple[Result, BaseException | None]:
    """Learn, save and score. The best agent so far is saved whatever stops the training.

    Call it with interrupts deferred. Returns the result, and the error that ended the run, if any.
    """
    started, first_generation = time.perf_counter(), model.generation
    agent = assessment = None
    solved, stopped_by = False, None
    try:
        try:
            with cooperative_interrupts():
                callback = _announce(model, destination) if show_progress else None
                model.learn(limits.generations, callback, seconds=limits.seconds)
        finally:
            seconds = time.perf_counter() - started
            agent = model.save(destination.free_path()) if model.generation else None
        with cooperative_interrupts():
            check_interrupt()
            solved, assessment = _verify(model) if agent else (False, None)
    except BaseException as error:
        stopped_by = error
    interrupted = isinstance(stopped_by, KeyboardInterrupt)
    failure = None if interrupted else stopped_by
    result = Result(
        env_id=model.env_id,
        solved=solved,
        interrupted=interrupted,
        error=describe_error(failure) if failure else None,
        generations=model.generation,
        new_generations=model.generation - first_generation,
        evaluations=model.num_evaluations,
        seconds=seconds,
        best_fitness=model.best_fitness,
        size=(model.policy.n_hidden, model.policy.n_connections) if agent else None,
        unpruned_size=model.unpruned_size,
        estimate=model.best_estimate,
        assessment=assessment,
        agent=agent,
        run=model.run_name,
    )
    return result, failure


def train_all(jobs: Sequence[Job], n_workers: int) -> Iterator[tuple[int, Result]]:
    """Train on workers, and yield each job's index and result as it ends.

    Call it with interrupts deferred. After an interrupt, the running jobs save their agents and the
    others do not start.
    """
    from alfagent.runtime.workers import Workers

    with contextlib.closing(Workers(n_workers, _train_in_worker)) as workers:
        indices = {workers.submit(job): index for index, job in enumerate(jobs)}
        while workers.is_busy:
            try:
                for future in workers.as_completed():
                    index = indices.pop(future)
                    yield index, _result_of(jobs[index], future)
            except KeyboardInterrupt:
                workers.interrupt(SAVE_SECONDS)
    for index in indices.values():
        yield index, Result(jobs[index].env_id, started=False, interrupted=True)


def _result_of(job: Job, future: Future[Result]) -> Result:
    match future.exception():
        case None:
            return future.result()
        case KeyboardInterrupt():
            return Result(job.env_id, interrupted=True)
        case error:
            return Result(job.env_id, error=describe_error(error))


def _train_in_worker(job: Job) -> Result:
    result = Result(job.env_id)
    try:
        with contextlib.ExitStack() as stack:
            with cooperative_interrupts():
                check_interrupt()
                stack.enter_context(cluster_at(job.scheduler))
                model = stack.enter_context(job.open_learner())
            result, _ = train(model, job.destination, job.limits, job.show_progress)
    except Exception as error:  # if closing fails, the result still names the saved agent
        return result._replace(error=result.error or describe_error(error))
    return result


def _announce(model: ALF, destination: Destination) -> object:
    """Say what is about to be trained, and return the callback that shows its progress."""
    from alfagent.training.progress_bar import ProgressBar

    label = printable(model.env_id or "Evolving")
    where = printable(f"Saving to {destination.free_path()}; recording in {model.storage}")
    click.echo(f"Training on {label} with seed {model.seed}. {where}", err=True)
    return ProgressBar(label)


def _verify(model: ALF) -> tuple[bool, Assessment | None]:
    """Whether the task is solved, and the result of the plugin's own test, if it has one."""
    plugin = plugin_for(model.env_id)
    return model.solved and plugin.confirms(model), plugin.assess(model)
