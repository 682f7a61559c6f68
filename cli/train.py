"""`alfagent train`: evolve an agent for each id, or continue a stored run."""

import contextlib
import functools
import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from alfagent.cli.lineage import db_option
from alfagent.cli.options import noop_option, random_enemies_option, sticky_option
from alfagent.cli.output import print_rows, printable
from alfagent.cli.status import INTERRUPTED
from alfagent.runtime.interrupts import check_interrupt, interrupts_deferred

if TYPE_CHECKING:
    from alfagent.cli.learners import Settings
    from alfagent.cli.runs import Destination, Limits, Result

MAX_GENERATIONS = 10_000
SELECTIONS = ("alf", "tournament", "meta-model")


@click.command()
@click.argument("env_ids", nargs=-1, metavar="ENV_ID...")
@click.option(
    "--generations",
    type=click.IntRange(min=1),
    default=MAX_GENERATIONS,
    show_default=True,
    help="Stop after this many more generations, unless solved sooner.",
)
@click.option("--minutes", type=click.FloatRange(0, min_open=True), help="Stop after this long.")
@click.option("--jobs", type=int, default=-1, help="Worker processes.  [default: all cores]")
@click.option("--scheduler", metavar="ADDRESS", help="Play episodes on this Dask cluster.")
@click.option(
    "--out",
    type=click.Path(),
    help="The agent's file, or a folder.  [default: a free name here]",
)
@db_option
@click.option("--resume", metavar="RUN", help="Continue this run of the database.")
@click.option("--name", help="The run's name in the database.  [default: the id]")
@click.option("--seed", type=int, help="[default: a random one, kept in the database]")
@click.option("--policy", help="MlpPolicy or RecurrentPolicy.  [default: MlpPolicy]")
@click.option("--preset", type=click.Choice(["default", "paper"], case_sensitive=False))
@click.option("--selection", type=click.Choice(SELECTIONS, case_sensitive=False))
@click.option("--config", metavar="FILE.toml", help="Settings of ALFConfig, over the preset.")
@click.option("--threshold", type=float, help="The mean return that solves the task.")
@noop_option
@sticky_option
@random_enemies_option
@click.option(
    "--observation",
    type=click.Choice(["tiles", "detailed"], case_sensitive=False),
    help="Mario: what the agent sees.  [default: detailed with --noop-max or --sticky]",
)
@click.option(
    "--motion/--no-motion",
    default=None,
    help="Mario: the tiles view, with or without inputs for speed and footing.",
)
def train(
    env_ids: tuple[str, ...],
    generations: int,
    minutes: float | None,
    jobs: int,
    scheduler: str | None,
    out: str | None,
    db: str,
    resume: str | None,
    **options: Any,
) -> None:
    """Evolve an agent for each ENV_ID. Ctrl-C saves the best agent so far."""
    given = [name for name, value in options.items() if value is not None]
    if resume is None and not env_ids:
        raise click.UsageError("Name an environment: alfagent train SuperMarioBros-1-1-v0")
    if resume is not None and (given or len(env_ids) > 1):
        extra = f"--{given[0].replace('_', '-')}" if given else "several ids"
        raise click.UsageError(f"A resumed run keeps its own settings, so it cannot take {extra}.")
    if scheduler and jobs == 1:
        raise click.UsageError("--jobs 1 plays in this process, so it cannot take --scheduler.")
    if minutes is not None and math.isnan(minutes):
        raise click.UsageError("--minutes must be a number, not nan.")

    from alfagent.cli.learners import Settings
    from alfagent.cli.runs import Limits

    check_interrupt()
    settings, limits = Settings(**options), Limits(generations, minutes and 60 * minutes)
    if len(env_ids) > 1:
        results = _train_several(env_ids, settings, limits, jobs, scheduler, out, db)
    else:
        env_id = env_ids[0] if env_ids else None
        results = [_train_one(env_id, resume, settings, limits, jobs, scheduler, out, db)]
    if any(result.interrupted for result in results):
        raise SystemExit(INTERRUPTED)
    if failed := [str(result.env_id) for result in results if result.error]:
        raise click.ClickException(printable(f"Training failed for {', '.join(failed)}."))


def _train_one(
    env_id: str | None,
    resume: str | None,
    settings: Settings,
    limits: Limits,
    jobs: int,
    scheduler: str | None,
    out: str | None,
    db: str,
) -> Result:
    from alfagent import ALF
    from alfagent.cli import learners, runs, summary

    with contextlib.ExitStack() as stack:
        # Entered first, so that the learner closes its remote environments while still connected.
        stack.enter_context(runs.cluster_at(scheduler))
        if resume is None:
            model = stack.enter_context(learners.new_learner(env_id or "", settings, jobs, db))
        else:
            model = stack.enter_context(ALF.resume(db, resume, env_id, n_jobs=jobs))
        destination = _destination(model.run_name or env_id or "", out, db)
        with interrupts_deferred():
            result, error = runs.train(model, destination, limits, show_progress=True)
            if result.agent or not error:
                click.echo(summary.describe(result, db))
            with contextlib.suppress(KeyboardInterrupt):
                check_interrupt()  # a repeated signal must not cut the closing short
        if error:
            raise error
    return result


def _train_several(
    env_ids: tuple[str, ...],
    settings: Settings,
    limits: Limits,
    jobs: int,
    scheduler: str | None,
    out: str | None,
    db: str,
) -> list[Result]:
    from alfagent.cli import learners, runs, summary
    from alfagent.evaluation.pool import count_jobs
    from alfagent.storage.wal import merge_write_ahead_log

    if out is not None and out.endswith(".zip"):
        raise click.UsageError("With several ids, --out is a folder for their agents.")
    learners.check_options(env_ids, settings, jobs, db)
    with runs.cluster_at(scheduler):  # so that an unusable cluster is reported once
        destinations = [_destination(env_id, out, db, is_folder=True) for env_id in env_ids]
    learners.compile_shared(env_ids)
    check_interrupt()

    # Even with --jobs 1 each id trains in a worker, so that a crash does not end the others.
    n_workers, jobs_each = (1, jobs) if scheduler else (min(count_jobs(jobs), len(env_ids)), 1)
    learner = functools.partial(learners.new_learner, settings=settings, jobs=jobs_each, db=db)
    tasks = [
        runs.Job(
            env_id, functools.partial(learner, env_id), path, limits, scheduler, n_workers == 1
        )
        for env_id, path in zip(env_ids, destinations, strict=True)
    ]
    click.echo(f"Training {len(tasks)} agents, {n_workers} at a time; recording in {db}", err=True)
    finished = {}
    with interrupts_deferred():
        for index, result in runs.train_all(tasks, n_workers):
            finished[index] = result
            line = f"[{len(finished)}/{len(tasks)}] {result.env_id}: {summary.verdict(result)}"
            if result.started:
                click.echo(printable(f"{line}. {result.error}" if result.error else line), err=True)
        merge_write_ahead_log(db)
        results = [finished[index] for index in sorted(finished)]
        print_rows(summary.table(results))
    return results


def _destination(label: str, out: str | None, db: str, is_folder: bool = False) -> Destination:
    from alfagent.cli.runs import Destination
    from alfagent.storage.agent_file import agent_path, check_agent_destination

    path = Path(out or ".").expanduser()
    if is_folder or path.is_dir() or str(out).endswith(("/", os.sep)):
        destination = Destination.for_run(label, path)
    else:
        destination = Destination(agent_path(path), chosen_by_user=True)
    if destination.path.resolve() == Path(db).expanduser().resolve():
        raise click.UsageError("--out would replace the database. Name another file.")
    check_agent_destination(destination.path)
    return destination
