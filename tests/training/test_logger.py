from pathlib import Path

import pytest

from alfagent.training.logger import DEBUG, DISABLED, WARN, Logger


def test_a_mean_covers_the_values_since_the_last_dump(capsys):
    logger = Logger(True, None)
    for values in ([1, None, 2, 6], [10]):
        for value in values:
            logger.record_mean("mine/value", value)
        logger.record_mean("mine/hidden", 1, exclude="stdout")
        logger.dump()
    assert capsys.readouterr().out == "mine/value 3\nmine/value 10\n"


@pytest.mark.parametrize(
    ("verbose", "level", "printed"),
    [
        (True, None, ["log 1", "info", "warn", "error"]),
        (True, DEBUG, ["log 1", "debug", "info", "warn", "error"]),
        (True, WARN, ["warn", "error"]),
        (True, DISABLED, []),
        (False, None, []),
    ],
)
def test_messages_follow_the_level(capsys, verbose, level, printed):
    logger = Logger(verbose, None)
    if level:
        logger.set_level(level)
    logger.log("log", 1)
    for name in ("debug", "info", "warn", "error"):
        getattr(logger, name)(name)
    assert capsys.readouterr().out.splitlines() == printed


def test_it_has_the_methods_of_stable_baselines():
    theirs = pytest.importorskip("stable_baselines3.common.logger").Logger
    public = {name for name in vars(theirs) if not name.startswith("_")}
    assert public - set(vars(Logger)) == {"to_tuple"}


def test_each_logger_writes_to_a_tensorboard_folder_of_its_own():
    pytest.importorskip("tensorboardX")
    first, second = Logger(False, "board"), Logger(False, "board")
    for logger in (first, second, first):
        logger.open("ALF")
        logger.record("mine/note", "some text")
        logger.dump()
        logger.close()
    events = sorted(Path("board").glob("*/*"))
    assert [file.parent.name for file in events] == ["ALF_1", "ALF_1", "ALF_2"]
    assert all(b"some text" in file.read_bytes() for file in events)
