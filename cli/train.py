"""`alfagent train`: evolve an agent for each id, or go on with a stored run."""

import contextlib
import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from alfagent.cli.evaluate import describe_mario
from alfagent.cli.lineage import db_option
from alfagent.cli.options import noop_option, sticky_option
from alfagent.cli.output import print_rows, printable

if TYPE_CHECKING:
    from alfagent import ALF
    from alfagent.cli.runs import Destination, Limits, Result

MAX_GENERATIONS = 10_000
INTERRUPTED = 130
SELECTIONS = {"alf": None, "tournament": "Tournament", "meta-model": "MetaModelTournament"}


@click.command()
@click.argument("env_ids", nargs=-1, metavar="ENV_ID...")
@click.option(
    "--generations",
    type=click.IntRange(min=1),
    default=MAX_GENERATIONS,
    show_default=True,
    help="Stop after this many more, if not solved before.",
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
@click.option("--resume", metavar="RUN", help="Go on with this run of the database.")
@click.option("--name", help="The run's name in the database.  [default: the id]")
@click.option("--seed", type=int, help="[default: a random one, kept in the database]")
@click.option("--policy", help="MlpPolicy or RecurrentPolicy.  [default: MlpPolicy]")
@click.option("--preset", type=click.Choice(["default", "paper"], case_sensitive=False))
@click.option("--selection", type=click.Choice(list(SELECTIONS), case_sensitive=False))
@click.option("--config", metavar="FILE.toml", help="Settings of ALFConfig, over the preset.")
@click.option("--threshold", type=float, help="The mean return that solves the task.")
@noop_option
@sticky_option
@click.option(
    "--motion/--no-motion",
    default=None,
    help="Mario: inputs for speed and footing.  [default: when perturbed]",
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
    **settings: Any,
) -> None:
    """Evolve an agent for each ENV_ID. Ctrl-C keeps the best so far."""
    given = [name for name, value in settings.items() if value is not None]
    if resume is None and not env_ids:
        raise click.UsageError("Name an environment: alfagent train SuperMarioBros-1-1-v0")
    if resume is not None and (given or len(env_ids) > 1):
        extra = f"--{given[0].replace('_', '-')}" if given else "several ids"
        raise click.UsageError(f"A resumed run keeps its own settings, so it cannot take {extra}.")
    if scheduler and jobs == 1:
        raise click.UsageError("--jobs 1 plays in this process, so it cannot take --scheduler.")

    from alfagent import ALF
    from alfagent.cli.runs import Limits

    limits = Limits(generations, 60 * (minutes or float("inf")))
    if len(env_ids) > 1:
        results = _train_several(env_ids, settings, limits, jobs, scheduler, out, db)
        print_rows(map(_row, results))
    else:
        if resume is None:
            model = _new_learner(env_ids[0], jobs, db, **settings)
        else:
            model = ALF.resume(db, resume, env_ids[0] if env_ids else None, n_jobs=jobs)
        destination = _destination(model.run_name or env_ids[0], out, db)
        results = [_train_here(model, destination, limits, scheduler)]
        click.echo(_describe(results[0], db))
    if len(results) < len(env_ids) or any(result.interrupted for result in results):
        raise SystemExit(INTERRUPTED)


def _new_learner(env_id: str, jobs: int, db: str, **given: Any) -> ALF:
    import alfagent
    from alfagent.mario import make_mario
    from alfagent.mario.stages import is_mario_id

    config = alfagent.ALFConfig.paper() if given["preset"] == "paper" else alfagent.ALFConfig()
    config = config.updated_from_file(given["config"]) if given["config"] else config
    selection = SELECTIONS[given["selection"] or "alf"]
    env: Any = env_id
    noop_max, sticky, motion = given["noop_max"] or 0, given["sticky"] or 0.0, given["motion"]
    if noop_max or sticky or motion:
        if not is_mario_id(env_id) and "mario" not in env_id.lower():
            raise click.UsageError("--noop-max, --sticky and --motion are for Mario stages only.")
        motion = motion is not False
        env = make_mario(env_id, noop_max=noop_max, sticky_action_prob=sticky, motion=motion)
    return alfagent.ALF(
        given["policy"] or "MlpPolicy",
        env,
        config=config,
        selection=getattr(alfagent, selection)() if selection else None,
        fitness_threshold=given["threshold"],
        seed=given["seed"],
        n_jobs=jobs,
        storage=db,
        run_name=given["name"],
    )


def _destination(label: str, out: str | None, db: str, is_folder: bool = False) -> Destination:
    from alfagent.cli.runs import Destination
    from alfagent.storage.agent_file import agent_path

    path = Path(out or ".").expanduser()
    if is_folder or path.is_dir() or str(out).endswith(("/", os.sep)):
        destination = Destination.for_run(label, path)
    else:
        destination = Destination(agent_path(path), chosen_by_user=True)
    if destination.path.resolve() == Path(db).expanduser().resolve():
        raise click.UsageError("--out would replace the database. Name another file.")
    destination.check()
    return destination


def _train_here(
    model: ALF, destination: Destination, limits: Limits, scheduler: str | None
) -> Result:
    from alfagent.cli import runs
    from alfagent.evaluation.cluster import dask_cluster
    from alfagent.training.progress_bar import ProgressBar

    label = printable(model.env_id or "Evolving")
    where = printable(f"Saving to {destination.free_path()}; recording in {model.storage}")
    click.echo(f"Training on {label} with seed {model.seed}. {where}", err=True)
    with model, dask_cluster(scheduler) if scheduler else contextlib.nullcontext():
        return runs.train(model, destination, limits, [ProgressBar(label)])


def _train_several(
    env_ids: tuple[str, ...],
    settings: dict[str, Any],
    limits: Limits,
    jobs: int,
    scheduler: str | None,
    out: str | None,
    db: str,
) -> list[Result]:
    from alfagent.cli import runs

    if out is not None and out.endswith(".zip"):
        raise click.UsageError("With several ids, --out is a folder for their agents.")
    # Every mistake shows before any training, and the workers find the core compiled.
    models = [_new_learner(env_id, jobs, db, **settings) for env_id in env_ids]
    destinations = [_destination(env_id, out, db, is_folder=True) for env_id in env_ids]
    results: list[Result] = []
    if scheduler or jobs == 1:
        for model, destination in zip(models, destinations, strict=True):
            results.append(_train_here(model, destination, limits, scheduler))
            if results[-1].interrupted:
                break
        return results
    for model in models:
        model.close()
    makers = [functools.partial(_new_learner, env_id, 1, db, **settings) for env_id in env_ids]
    n_jobs = jobs if jobs > 0 else max(1, (os.process_cpu_count() or 1) + 1 + jobs)
    click.echo(f"Training {len(env_ids)} agents, {n_jobs} at a time; recording in {db}", err=True)
    for result in runs.train_all(list(zip(makers, destinations, strict=True)), limits, n_jobs):
        results.append(result)
        click.echo(f"[{len(results)}/{len(env_ids)}] {result.env_id}: {_verdict(result)}", err=True)
    order = [model.env_id for model in models]
    return sorted(results, key=lambda result: order.index(result.env_id))


def _verdict(result: Result) -> str:
    if result.interrupted:
        return "interrupted"
    return ("" if result.solved else "not ") + ("cleared" if result.mario else "solved")


def _describe(result: Result, db: str) -> str:
    if result.agent is None:
        return "Interrupted in the first generation, so there is no agent yet."
    replayed = " (replayed on nes-py)" if result.mario and result.solved else ""
    best = "" if result.best_fitness is None else f"; best fitness {result.best_fitness:,.1f}"
    network = "Network: {} hidden nodes and {} connections".format(*result.size)
    if result.unpruned_size:
        network += ", pruned from {} and {}".format(*result.unpruned_size)
    lines = [
        f"{result.env_id}: {_verdict(result)}{replayed} after {result.generations:,} generations, "
        f"{result.evaluations:,} evaluations and {result.seconds:.1f} s{best}",
        network,
        *(describe_mario(result.mario).splitlines() if result.mario else []),
        f"Agent: {result.agent}",
        f"Run: {result.run} in {db}",
    ]
    return "\n".join(map(printable, lines))


def _row(result: Result) -> dict[str, Any]:
    perturbed = result.mario and result.mario.perturbed
    return {
        "env_id": result.env_id,
        "result": _verdict(result),
        "seconds": round(result.seconds, 1),
        "generations": result.generations,
        "evaluations": result.evaluations,
        "fitness": result.best_fitness,
        "H": result.size[0],
        "E": result.size[1],
        "unpruned": result.unpruned_size,
        "perturbed": perturbed and f"{perturbed.successes}/{perturbed.episodes}",
        "agent": result.agent,
    }
