"""The cost of recording and querying a million genomes shaped like Mario's, in CPU time.

Run from the repository's root: python -m benchmarks.lineage_scale
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click

from alfagent.report import write_report
from alfagent.storage import LineageDB, Recorder
from benchmarks.harness import peak_megabytes
from tests.storage.synthetic import SyntheticRun, make_settings

BIRTHS, CONNECTIONS, RUN = 75, 300, "scale"


def record(path: Path, n_genomes: int) -> None:
    run = SyntheticRun(BIRTHS, CONNECTIONS)
    recorder = Recorder.start(path, make_settings(), name=RUN)
    recorder.record(*run.step())  # loads the compiled code
    cpu = wall = 0.0
    while run.n_born < n_genomes:
        step = run.step()
        cpu, wall = cpu - time.process_time(), wall - time.perf_counter()
        recorder.record(*step)
        cpu, wall = cpu + time.process_time(), wall + time.perf_counter()
        if run.number in (200, 2000) or run.n_born >= n_genomes:
            show(f"peak memory at generation {run.number:,}", f"{peak_megabytes():.0f} MB")
    recorder.close()
    cpu, wall = (1000 * seconds / (run.number - 1) for seconds in (cpu, wall))
    show(f"record, {BIRTHS} newborns", f"{cpu:.2f} ms ({wall:.2f} ms by the clock)")
    show(
        f"whole file, {run.n_born:,} genomes", f"{path.stat().st_size / run.n_born:.0f} B a genome"
    )


def query(path: Path) -> None:
    db = LineageDB(path)
    best = db.best(RUN)
    line = db.ancestors(best.id, fitter_only=True)
    deep = line[-1001:][0]
    timed("best", lambda: db.best(RUN))
    timed("runs", db.runs)
    timed("generations", lambda: db.generations(RUN))
    timed("species", lambda: db.species(RUN))
    timed("line of fitter parents", lambda: db.ancestors(deep.id, fitter_only=True))
    timed("line of fitter parents", lambda: db.ancestors(best.id, fitter_only=True))
    timed("ancestors", lambda: db.ancestors(deep.id))
    timed("ancestors", lambda: db.ancestors(best.id))
    timed("descendants", lambda: db.descendants(line[:100][-1].id))
    timed("load_genome", lambda: db.load_genome(best.id))
    timed("resume", lambda: Recorder.resume(path, RUN))
    timed("report, with its imports", lambda: write_report(db, RUN, path.with_suffix(".html")), 1)


def query_as_process(path: Path) -> None:
    script = "from alfagent.cli import main; main()"
    command = [sys.executable, "-c", script, "lineage", "best", RUN, "--db", str(path)]
    subprocess.run(command, check=True, capture_output=True)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    show(
        "alfagent lineage best, whole process", f"{1000 * (usage.ru_utime + usage.ru_stime):.0f} ms"
    )


def timed(name: str, work: Callable[[], object], repeats: int = 3) -> None:
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
    rows = f", {len(result):,} rows" if isinstance(result, list) else ""
    show(name + rows, f"{1000 * statistics.median(seconds):,.1f} ms")


def show(name: str, figure: str) -> None:
    click.echo(f"{name:<44}{figure}")


@click.command(help=__doc__)
@click.option("--genomes", type=click.IntRange(1000), default=1_000_000, show_default=True)
@click.option("--db", type=click.Path(path_type=Path), help="Keep the database here, or reuse it.")
def main(genomes: int, db: Path | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = db or Path(folder, "scale.db")
        if not path.exists():
            record(path, genomes)
        query(path)
        query_as_process(path)


if __name__ == "__main__":
    main()
