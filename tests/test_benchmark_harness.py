import shutil
import subprocess
import sys
from pathlib import Path

import pytest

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
    shutil.copy(Path(__file__).parents[1] / "benchmarks" / "harness.py", "benchmarks")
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
