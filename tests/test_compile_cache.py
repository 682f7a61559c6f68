"""Numba's folder is chosen at import, so these tests run a small package in fresh processes."""

import dataclasses
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import alfagent
from alfagent.runtime.compile_cache import KEPT_FOLDERS, CacheEntry, numba_folder

CALLER = """
from alfagent.factor import FACTOR
from alfagent.runtime.jit import kernel

@kernel
def scale(number):
    return FACTOR * number
"""
SCRIPT = """
import json, logging, numba
logging.basicConfig(level=logging.INFO)
{before}
from alfagent.caller import scale
result = scale(10)
print(json.dumps([result, bool(scale.stats.cache_hits), numba.config.CACHE_DIR]))
"""


@pytest.fixture
def folder(monkeypatch):
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        monkeypatch.setenv("ALFAGENT_CACHE_DIR", f"{scratch}/cache")
        yield Path(scratch, "cache")


@pytest.fixture
def package(folder):
    source, copy = Path(alfagent.__file__).parent, folder.with_name("alfagent")
    shutil.copytree(source / "runtime", copy / "runtime")
    shutil.copy(source / "errors.py", copy)
    (copy / "__init__.py").touch()
    (copy / "factor.py").write_text("FACTOR = 2")
    (copy / "caller.py").write_text(CALLER)
    return copy


@dataclasses.dataclass
class Call:
    result: int
    cached: bool
    numba_cache_dir: str
    log: str


def call(package, before=""):
    command = [sys.executable, "-B", "-c", SCRIPT.format(before=before)]
    done = subprocess.run(command, cwd=package.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return Call(*json.loads(done.stdout), done.stderr)


def test_code_is_reused_until_any_file_of_the_package_changes(package):
    first, second = call(package), call(package)
    assert (first.result, first.cached, "Compiling" in first.log) == (20, False, True)
    assert (second.result, second.cached, second.log) == (20, True, "")
    (package / "factor.py").write_text("FACTOR = 3")
    assert call(package).result == 30


def test_the_users_numba_cache_is_left_alone(package, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "theirs"))
    assert call(package).numba_cache_dir == str(tmp_path / "theirs")
    assert not (tmp_path / "theirs").exists()


@pytest.mark.parametrize(("pattern", "length"), [("*.nbi", 0), ("*.nbc", 1000)])
def test_a_truncated_file_is_built_again(package, folder, pattern, length):
    call(package)
    (file,) = folder.rglob(pattern)
    file.write_bytes(file.read_bytes()[:length].rstrip(b"."))
    assert call(package).result == 20
    assert call(package).cached


def test_an_unwritable_cache_only_warns(package, folder):
    folder.touch()
    done = call(package)
    assert (done.result, "ALFAGENT_CACHE_DIR" in done.log) == (20, True)
    assert not list(package.rglob("*.nbi"))


def test_a_full_disk_only_warns(package):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    done = call(package, limit)
    assert (done.result, "ALFAGENT_CACHE_DIR" in done.log) == (20, True)


def test_a_read_only_cache_is_used(package, folder):
    call(package)
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o555)
    # Permissions do not bind root. Numba's lazy imports come first, as others may not read them.
    as_user = "numba.njit(lambda: 0)(); import alfagent.runtime.jit, os;"
    as_user += "os.seteuid(os.geteuid() or 65534)"
    assert call(package, as_user).cached


def test_the_least_recently_used_folders_are_deleted(folder):
    (folder / "kernels-of-someone-else").mkdir(parents=True)
    used = []
    for age in range(KEPT_FOLDERS):
        used.append(numba_folder(f"version {age}"))
        os.utime(used[-1], (age, age))
    numba_folder("version 0")
    numba_folder("new")
    assert [each for each in used if not each.exists()] == [used[1]]
    assert (folder / "kernels-of-someone-else").exists()


def test_an_entry_of_other_source_is_not_used(folder):
    entry = CacheEntry("name", "variant", b"source")
    entry.write(b"code")
    assert entry.read() == b"code"
    assert dataclasses.replace(entry, source=b"edited").read() is None
