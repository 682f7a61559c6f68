"""Kill a Mario run at random moments, resume it each time, and compare it with an unbroken one."""

import contextlib
import multiprocessing
import random
import sqlite3
import tempfile
import time
from pathlib import Path
from typing import Any

import click

from alfagent import ALF
from alfagent.storage import LineageDB

RUN = "crashes"


def learner(path: Path) -> ALF:
    if path.exists():
        return ALF.resume(path, RUN)
    options: dict[str, Any] = {"seed": 0, "fitness_threshold": 1e9, "run_name": RUN}
    return ALF("MlpPolicy", "SuperMarioBros-8-4-v0", storage=path, **options)


def train(path: Path, finished: Any) -> None:
    def report(variables: dict[str, Any], _: Any) -> None:
        finished.value = variables["generation"].number

    learner(path).learn(10**9, report)


def crash(path: Path, kills: int, seed: int = 0) -> int:
    """Returns the last stored generation. Raises if one that had finished is lost."""
    context, moments = multiprocessing.get_context("spawn"), random.Random(seed)
    stored = 0
    for _ in range(kills):
        finished = context.RawValue("q", 0)
        process = context.Process(target=train, args=(path, finished))
        process.start()
        while not finished.value and process.is_alive():
            time.sleep(0.005)
        time.sleep(moments.uniform(0, 0.1))  # a few generations
        process.kill()
        process.join()
        stored = LineageDB(path).generations(RUN)[-1].generation
        with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as reader:
            assert reader.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert stored >= finished.value > 0
    return stored


def genomes(path: Path) -> list[Any]:
    lineage = LineageDB(path)
    tables = "genomes", "parentage", "evaluations", "census", "networks"
    return [lineage.sql(f"SELECT * FROM {table}") for table in tables]


def is_unharmed(folder: Path, kills: int) -> bool:
    broken, unbroken = folder / "broken.db", folder / "unbroken.db"
    generations = crash(broken, kills)
    learner(unbroken).learn(generations)
    click.echo(f"{kills} kills in {generations} generations; none that had finished was lost.")
    return genomes(broken) == genomes(unbroken)


@click.command(help=__doc__)
@click.option("--kills", default=50, show_default=True)
def main(kills: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if not is_unharmed(Path(folder), kills):
            raise click.ClickException("The resumed run differs from the unbroken one.")
    click.echo("The resumed run equals the unbroken one, genome for genome.")


if __name__ == "__main__":
    main()
