import logging
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import pytest

from alfagent.mario.stages import packaged_rom
from alfagent.nes import CoreUnavailableError, compiler, load_core, loader, new_console, run_frame
from alfagent.nes.cartridge import Cartridge


@pytest.fixture(scope="module")
def object_code(random_rom: Path) -> bytes:
    return compiler.compile_core(Cartridge.parse(random_rom.read_bytes()), recompile=False)


@pytest.fixture(autouse=True)
def compile_core(monkeypatch: pytest.MonkeyPatch, object_code: bytes) -> Mock:
    stand_in = Mock(return_value=object_code)
    monkeypatch.setattr(compiler, "compile_core", stand_in)
    monkeypatch.setattr(loader, "_cores", {})
    return stand_in


@pytest.fixture(autouse=True)
def cache(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> Path:
    monkeypatch.setenv("ALFAGENT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def load_afresh_and_run(rom: Path) -> None:
    loader._cores.clear()
    console = new_console()
    run_frame(load_core(rom), console, 0)
    assert console.any()


def test_compiles_once_and_says_so(
    random_rom: Path, compile_core: Mock, cache: Path, caplog: pytest.LogCaptureFixture
) -> None:
    with caplog.at_level(logging.INFO, "alfagent"):
        load_afresh_and_run(random_rom)
        load_afresh_and_run(random_rom)
    assert compile_core.call_count == len(caplog.records) == len(list(cache.iterdir())) == 1


def test_threads_share_one_core(random_rom: Path, compile_core: Mock) -> None:
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(load_core, [random_rom] * 4))) == compile_core.call_count == 1


def test_a_warm_load_does_not_import_the_generator(random_rom: Path) -> None:
    load_core(random_rom)
    script = (
        "import pathlib, sys, alfagent.nes as nes; nes.load_core(pathlib.Path(sys.argv[1]));"
        "sys.exit('alfagent.nes.compiler' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, random_rom], check=True)


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[:1000], lambda data: data[:500] + b"?!" + data[502:]],
    ids=["empty", "truncated", "altered"],
)
def test_a_damaged_file_is_rebuilt(
    random_rom: Path, compile_core: Mock, cache: Path, damage: Callable[[bytes], bytes]
) -> None:
    load_core(random_rom)
    (file,) = cache.iterdir()
    sound = file.read_bytes()
    file.write_bytes(damage(sound))
    load_afresh_and_run(random_rom)
    assert compile_core.call_count == 2
    assert file.read_bytes() == sound


def test_the_cache_follows_the_content_of_a_rom(
    random_rom: Path, compile_core: Mock, tmp_path: Path
) -> None:
    load_core(random_rom)
    load_core(Path(shutil.copy(random_rom, tmp_path / "same.nes")))
    assert compile_core.call_count == 1
    (other := tmp_path / "other.nes").write_bytes(random_rom.read_bytes()[:-1] + b"\1")
    load_core(other)
    assert compile_core.call_count == 2


def test_an_unwritable_cache_only_warns(
    random_rom: Path, cache: Path, caplog: pytest.LogCaptureFixture
) -> None:
    cache.write_text("a file where the folder should be")
    load_afresh_and_run(random_rom)
    assert "ALFAGENT_CACHE_DIR" in caplog.text


def test_another_kind_of_cartridge_is_refused() -> None:
    with pytest.raises(CoreUnavailableError, match="NROM"):
        load_core(packaged_rom("super-mario-bros-3.nes"))


def test_a_failed_build_keeps_its_cause(random_rom: Path, compile_core: Mock) -> None:
    compile_core.side_effect = cause = RuntimeError("no such target")
    with pytest.raises(CoreUnavailableError, match="no such target") as failure:
        load_core(random_rom)
    assert failure.value.__cause__ is cause
