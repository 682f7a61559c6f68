import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

HARNESS = Path(__file__).parents[1] / "benchmarks" / "harness.py"
BENCHMARK = """
import uuid
from benchmarks.harness import measure

def run(seed):
    return {"figure": str(uuid.uuid4())}

if __name__ == "__main__":
    print(measure("example", run, [{"seed": 0}], jobs=1))
"""


def git(*arguments):
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *author, *arguments], check=True, capture_output=True)


def figures():
    return subprocess.check_output([sys.executable, "-m", "benchmarks.example"], text=True)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_results_are_reused_only_for_the_same_commit_and_source():
    for folder in ("benchmarks", "storage"):
        Path(folder).mkdir()
    shutil.copy(HARNESS, "benchmarks")
    Path("benchmarks/example.py").write_text(BENCHMARK)
    Path("pyproject.toml").touch()
    git("init")
    git("commit", "--allow-empty", "--message=First")
    first = figures()
    assert figures() == first
    Path("storage/uncommitted.py").write_text("FASTER = True")
    edited = figures()
    git("commit", "--allow-empty", "--message=Second")
    assert len({first, edited, figures()}) == 3


def test_only_narrows_each_column_that_it_names():
    selected = runpy.run_path(str(HARNESS))["selected"]
    cases = [{"task": task, "seed": seed} for task in "abc" for seed in (1, 2)]
    assert selected(cases, set()) == cases
    assert selected(cases, {"a", "c", "2"}) == [cases[1], cases[5]]
    with pytest.raises(click.UsageError, match="'d'"):
        selected(cases, {"a", "d"})
