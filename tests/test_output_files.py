"""An output replaces only a file of its own kind."""

import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from alfagent import ALF, ALFConfig
from alfagent.errors import InputError
from alfagent.export import export_onnx
from alfagent.report import write_report
from alfagent.runtime.files import free_name
from alfagent.screens import video_file
from alfagent.storage import read_agent
from alfagent.storage.agent_file import check_agent_destination

for module in ("imageio_ffmpeg", "jinja2", "matplotlib", "onnx"):
    pytest.importorskip(module)

SUFFIXES = [".zip", ".html", ".onnx", ".mp4", ".gif"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    database, config = tmp_path_factory.mktemp("runs") / "x.db", ALFConfig(population_size=4)
    options = {"config": config, "seed": 0, "n_jobs": 1, "storage": database}
    with ALF("MlpPolicy", "CartPole-v1", **options) as model:
        yield model.learn(1)


def write(model, path):
    match path.suffix:
        case ".zip":
            model.save(path)
        case ".html":
            write_report(model.storage, model.run_name, path)
        case ".onnx":
            export_onnx(model, path)
        case _:
            with video_file(path, 20) as show:
                show(np.zeros((8, 8, 3), np.uint8))


@pytest.fixture(scope="module")
def samples(model, tmp_path_factory):
    """The content of a file of each kind, ours by suffix."""
    folder = tmp_path_factory.mktemp("samples")
    for suffix in SUFFIXES:
        write(model, folder / f"sample{suffix}")
    with zipfile.ZipFile(folder / "sample.ppo", "w") as archive:
        archive.writestr("policy.pth", "weights")
    (folder / "sample.toml").write_text("population_size = 4\n")
    (folder / "sample.page").write_text("<!doctype html><title>My page</title>")
    files = [*folder.iterdir(), model.storage]
    return {file.suffix: file.read_bytes() for file in files}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_of_another_kind_is_kept_whatever_its_name(model, samples, suffix):
    path = Path(f"out{suffix}")
    for content in (content for kind, content in samples.items() if kind != suffix):
        path.write_bytes(content)
        with pytest.raises(InputError, match="would replace"):
            write(model, path)
        assert [file.read_bytes() for file in Path().iterdir()] == [content]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_empty_file_or_one_of_the_same_kind_is_replaced(model, samples, suffix):
    path = Path(f"out{suffix}")
    for content in (b"", samples[suffix][:-1]):
        path.write_bytes(content)
        write(model, path)
        assert path.read_bytes() != content


def test_an_agent_that_was_zipped_again_is_still_an_agent(model):
    with zipfile.ZipFile(model.save("a")) as source, zipfile.ZipFile("b.zip", "w") as copy:
        for name in reversed(source.namelist()):
            copy.writestr(name, source.read(name))
    assert read_agent(model.save("b"))


def test_the_early_check_gives_the_error_that_saving_would(model):
    Path("notes.txt").write_text("mine")
    Path("link.zip").symlink_to("notes.txt")
    with pytest.raises(InputError) as early:
        check_agent_destination("link")
    with pytest.raises(InputError) as late:
        model.save("link")
    assert str(early.value) == str(late.value)


def test_a_database_in_use_is_kept(model):
    with closing(sqlite3.connect("open.db")) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE notes(x)")
        with pytest.raises(InputError, match="is a database"):
            model.save("open.db")


def test_a_file_that_appears_during_the_write_is_kept():
    path = Path("film.mp4")
    with pytest.raises(InputError, match="would replace"), video_file(path, 20) as show:
        show(np.zeros((8, 8, 3), np.uint8))
        path.write_text("mine")
    assert path.read_text() == "mine"


def test_a_free_name_has_the_lowest_unused_number():
    is_taken = {"a", "a-2", "a-4", "b_1"}.__contains__
    assert [free_name(name, is_taken) for name in "ab"] == ["a-3", "b"]
    assert free_name("b", is_taken, separator="_", number_first=True) == "b_2"
