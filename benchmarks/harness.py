"""What the benchmarks share: runs in fresh processes, a log of their results, and tables."""

import hashlib
import json
import multiprocessing
import resource
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import click

from alfagent.runtime.compile_cache import source_digest

type Row = dict[str, Any]

ROOT = Path(__file__).parents[1]
SOURCE_FOLDERS = ("alfagent", "benchmarks", "cli", "storage")


def revision() -> str:
    """The commit, and a hash of the source as it is on disk, which covers uncommitted changes."""
    try:
        command = ["git", "rev-parse", "--short=12", "HEAD"]
        commit = subprocess.check_output(command, cwd=ROOT, text=True, stderr=subprocess.DEVNULL)
    except OSError, subprocess.CalledProcessError:
        commit = "unversioned"
    digests = [source_digest(ROOT / folder) for folder in SOURCE_FOLDERS]
    source = hashlib.sha256(b"".join([*digests, (ROOT / "pyproject.toml").read_bytes()]))
    return f"{commit.strip()}-{source.hexdigest()[:12]}"


RESULTS = ROOT / "benchmarks" / "results" / revision()
FIRST_SEED = 1000  # tuning uses the seeds below it
FOREVER = 10**9  # generations

jobs_option = click.option("--jobs", default=2, show_default=True, help="Runs at a time.")
only_option = click.option(
    "--only", multiple=True, help="Only runs with this value, or another given for its column."
)


def seeds_option(default: int, first: int = FIRST_SEED) -> Callable[..., Any]:
    return click.option(
        "--seeds",
        default=default,
        show_default=True,
        callback=lambda _context, _option, count: range(first, first + count),
    )


def measure(
    name: str, run: Callable[..., Row], cases: Iterable[Row], jobs: int, only: Sequence[str] = ()
) -> list[Row]:
    """Each case with the result of `run(**case)`, from a process of its own.

    Results are logged in `results/<revision>/`, so an interrupted benchmark continues where it
    stopped, and other code is measured afresh. Delete the log to measure the same code again.
    """
    RESULTS.mkdir(parents=True, exist_ok=True)
    (log := RESULTS / f"{name}.jsonl").touch()
    known = {json.dumps(case): row for case, row in map(json.loads, log.read_text().splitlines())}
    cases = selected(list(cases), set(only))
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(jobs, spawn, max_tasks_per_child=1) as pool:
        running = {pool.submit(run, **c): c for c in cases if json.dumps(c) not in known}
        for done in as_completed(running):
            case, row = running[done], done.result()
            if revision() != RESULTS.name:  # each worker imports the source anew
                pool.shutdown(cancel_futures=True)
                raise click.ClickException("The source or the commit has changed. Start again.")
            known[json.dumps(case)] = row
            with log.open("a") as file:
                file.write(json.dumps([case, row]) + "\n")
            click.echo(f"{case} {row}", err=True)
    return [case | known[json.dumps(case)] for case in cases]


def selected(cases: list[Row], values: set[str]) -> list[Row]:
    """The cases that have one of the values in each column where any of them occurs."""
    found = {(name, str(e)) for case in cases for name, e in case.items() if str(e) in values}
    if unknown := values - {value for _, value in found}:
        raise click.UsageError(f"No run has the value {min(unknown)!r}.")
    return [case for case in cases if all(str(case[name]) in values for name, _ in found)]


class Stopwatch:
    """Measures this process's CPU time, excluding pauses."""

    def __init__(self) -> None:
        self._start = time.process_time()

    @property
    def seconds(self) -> float:
        return time.process_time() - self._start

    @contextmanager
    def paused(self) -> Iterator[None]:
        before = time.process_time()
        yield
        self._start += time.process_time() - before

    def paused_in(self, owner: Any, name: str) -> AbstractContextManager[Any]:
        """A context in which calls of `owner.name` are not timed."""
        return mock.patch.object(owner, name, self.paused()(getattr(owner, name)))


def seconds_of(work: Callable[[], object]) -> float:
    """The wall-clock time that `work` takes."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def deadline(seconds: float) -> Callable[..., bool]:
    """A callback that stops training after this much wall-clock time."""
    end = time.perf_counter() + seconds
    return lambda *_: time.perf_counter() < end


def grouped(rows: Iterable[Row], *columns: str) -> Iterator[tuple[Row, list[Row]]]:
    groups: defaultdict[tuple[Any, ...], list[Row]] = defaultdict(list)
    for row in rows:
        groups[tuple(row[column] for column in columns)].append(row)
    return ((dict(zip(columns, key, strict=True)), group) for key, group in groups.items())


def mean(rows: Sequence[Row], column: str) -> float | None:
    values = [row[column] for row in rows if column in row]
    return statistics.fmean(values) if values else None


def median(rows: Sequence[Row], column: str) -> float | None:
    values = [row[column] for row in rows if column in row]
    return statistics.median(values) if values else None


def share(rows: Sequence[Row], column: str) -> str:
    return f"{sum(bool(row[column]) for row in rows)} of {len(rows)}"


def print_table(rows: Iterable[Row]) -> None:
    """Print a Markdown table for the manual."""
    rows = list(rows)
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(_cell, row.values()) for row in rows)]
    click.echo("".join(f"| {' | '.join(line)} |\n" for line in lines))


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 100 else f"{value:.3g}"
    return "" if value is None else str(value)
