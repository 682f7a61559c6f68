import dataclasses

import pytest

from alfagent.runtime.compile_cache import CacheEntry
from alfagent.runtime.jit import kernel


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ALFAGENT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def double(number):
    return 2 * number


@pytest.mark.parametrize("damage", [lambda code: code[:100], lambda code: code[::-1]])
def test_a_damaged_entry_is_built_again(folder, damage):
    kernel(double)(1)
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    rebuilt, cached = kernel(double), kernel(double)
    assert rebuilt(2) == cached(2) == 4
    assert not rebuilt.stats.cache_hits
    assert cached.stats.cache_hits


def test_an_entry_of_other_source_is_not_used(folder):
    entry = CacheEntry("name", "variant", b"source")
    entry.write(b"code")
    assert entry.read() == b"code"
    assert dataclasses.replace(entry, source=b"edited").read() is None


def test_a_folder_that_cannot_be_written_does_no_harm(folder):
    folder.touch()
    assert kernel(double)(2) == 4
