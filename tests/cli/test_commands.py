import json
import shlex
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from toy_envs import STAGE, learner, run_python, start_python

from alfagent import ALF
from alfagent.cli import cli
from alfagent.cli.learners import Settings
from alfagent.mario import PAD_MOVEMENT, make_mario
from alfagent.storage import LineageDB

SMALL = "--config small.toml --jobs 1 --generations 1"


@pytest.fixture(autouse=True)
def small_config(in_scratch_folder):
    Path("small.toml").write_text("population_size = 12\nmax_episode_steps = 20\n")


def alfagent(line):
    return CliRunner().invoke(cli, shlex.split(line), catch_exceptions=False)


def files():
    return sorted(file.name for file in Path().iterdir())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train", "Name an environment"),
        ("train CartPol-v1", "'CartPole-v1'"),
        ("train cartpole-v1", "'CartPole-v1'"),
        ("train supermariobros-1-1-v0 --sticky 0.1", STAGE),
        ("train SuperMarioBros-1-1", STAGE),
        ("train SuperMarioBros-1-1-v3", STAGE),
        ("train SuperMarioBros-v0", "one stage"),
        ("train a:b:c", "Unknown environment"),
        ("train ''", "Unknown environment"),
        ("train absent_module:Any-v0", "missing"),
        ("train CartPole-v1 Acrobat-v1", "'Acrobot-v1'"),
        ("train CartPole-v1 absent_module:Any-v0", "missing"),
        (f"train {STAGE} SuperMarioBros-v0", "one stage"),
        (f"train {STAGE} SuperMarioBros-1-2", "SuperMarioBros-1-2-v0"),
        (f"train {STAGE} SuperMarioBros-1-2-v0 --sticky 1", "sticky_action_prob"),
        (f"train {STAGE} CartPole-v1 --sticky 0.1", "Mario"),
        ("train CartPole-v1 Pendulum-v1 --policy mlp", "MlpPolicy"),
        ("train CartPole-v1 Pendulum-v1 --jobs 0", "n_jobs"),
        ("train CartPole-v1 --minutes nan", "--minutes"),
        ("train CartPole-v1 --config typo.toml", "'population_size'"),
        ("train CartPole-v1 --config range.toml", "population_size must be"),
        ("train CartPole-v1 --config utf16.toml", "UTF-8"),
        ("train CartPole-v1 --config absent.toml", "Cannot read"),
        ("train CartPole-v1 --jobs 0", "n_jobs"),
        ("train CartPole-v1 --seed -1", "seed"),
        ("train CartPole-v1 --threshold nan", "fitness_threshold"),
        ("train CartPole-v1 --policy mlp", "MlpPolicy"),
        ("train CartPole-v1 --sticky 0.1", "Mario"),
        (f"train {STAGE} --sticky 1", "sticky_action_prob"),
        ("train CartPole-v1 --observation tiles", "Mario"),
        ("train CartPole-v1 --random-enemies", "Mario"),
        (f"train {STAGE} --observation detailed --motion", "--observation tiles"),
        ("evaluate agent --random-enemies", "Mario"),
        ("train CartPole-v1 --out small.toml/agent.zip", "Cannot write"),
        ("train CartPole-v1 --out alfagent.db", "database"),
        ("train CartPole-v1 --jobs 1 --scheduler 127.0.0.1:1", "--scheduler"),
        ("train --resume absent", "alfagent.db"),
        ("train --resume absent --seed 1", "--seed"),
        ("evaluate agnet", "'agent'"),
        ("evaluate damaged.zip", "cut short"),
        ("evaluate agent --sticky 0.1", "Mario"),
        ("evaluate agent --env Acrobot-v1", "space"),
        ("play agent --video film.avi", ".mp4 or .gif"),
        ("play agent --video film.mp4 --noop-max 3", "Mario"),
        ("export agent agent.zip", ".onnx"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(line, message):
    Path("typo.toml").write_text("populaton_size = 12")
    Path("range.toml").write_text("population_size = 0")
    Path("utf16.toml").write_text("population_size = 12", encoding="utf-16")
    Path("damaged.zip").write_bytes(learner("CartPole-v1").save("agent").read_bytes()[:200])
    before, result = files(), alfagent(line)
    assert result.exit_code
    (error,) = result.stderr.splitlines()
    assert message in error
    assert files() == before


@pytest.mark.parametrize(
    ("line", "module"),
    [("play agent --video film.mp4", "imageio_ffmpeg"), ("export agent agent.onnx", "onnx")],
)
def test_a_missing_extra_names_its_install_command(line, module, monkeypatch):
    learner("CartPole-v1").save("agent")
    monkeypatch.setitem(sys.modules, module, None)
    assert "pip install" in alfagent(line).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere there is always a display")
def test_a_missing_display_suggests_a_video(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    learner("CartPole-v1").save("agent")
    (error,) = start_python("-m", "alfagent", "play", "agent").communicate()[1].splitlines()
    assert "--video" in error


def test_a_config_from_a_windows_editor_reads_like_a_clean_one():
    Path("small.toml").write_bytes(b"\xef\xbb\xbfpopulation_size = 7\r\nprune = false\r\n")
    alfagent(f"train CartPole-v1 {SMALL} --out agent")
    assert ALF.load("agent").config.population_size == 7


def test_training_resuming_and_evaluating():
    assert "not solved" in alfagent(f"train CartPole-v1 {SMALL} --name pole").stdout
    alfagent("train --resume pole --generations 2 --jobs 1")
    assert [ALF.load(name).generation for name in ("pole", "pole-2")] == [1, 3]
    genome = LineageDB("alfagent.db").best("pole").id
    by_file, by_id = (alfagent(f"evaluate {each} --json").stdout for each in ("pole-2", genome))
    assert json.loads(by_file) == json.loads(by_id)


def test_a_mario_agent_is_scored_from_both_starts(mario_agent):
    scores = json.loads(alfagent(f"evaluate {mario_agent} --episodes 3 --json").stdout)
    assert (scores["fixed_start"]["successes"], scores["perturbed"]["episodes"]) == (1, 3)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, ("tiles", False, False)),
        ({"noop_max": 30}, ("detailed", True, False)),
        ({"sticky": 0.25, "random_enemies": False}, ("detailed", False, False)),
        ({"sticky": 0.25, "observation": "tiles"}, ("tiles", True, True)),
        ({"sticky": 0.25, "motion": False}, ("tiles", True, False)),
        ({"motion": True}, ("tiles", False, True)),
        ({"observation": "detailed"}, ("detailed", False, False)),
        ({"random_enemies": True}, ("tiles", True, True)),
    ],
)
def test_perturbations_choose_the_view_unless_it_is_given(given, expected):
    options = Settings(**dict.fromkeys(Settings._fields) | given).mario_options(STAGE)
    settings = make_mario(STAGE, **options).settings
    assert (settings.observation, settings.random_enemies, settings.motion) == expected
    assert settings.options()["actions"] == (PAD_MOVEMENT if settings.detailed else None)


def test_a_detailed_agent_is_evaluated_filmed_and_reported():
    env = make_mario(
        STAGE, observation="detailed", actions=PAD_MOVEMENT, random_enemies=True, patience=8
    )
    with learner(env, settings={"max_episode_steps": 3}, storage="alfagent.db") as model:
        model.learn(1).save("agent")
    fixed, perturbed = alfagent("evaluate agent --episodes 2").stdout.splitlines()
    assert ("random enemies" in fixed, "random enemies" in perturbed) == (False, True)
    scores = alfagent("evaluate agent --episodes 2 --no-random-enemies --json").stdout
    assert json.loads(scores)["perturbed"]["random_enemies"] is False
    assert "Video" in alfagent("play agent --video film.mp4").stdout
    alfagent(f"report {STAGE}")
    page = Path("report.html").read_text(encoding="utf-8")
    assert "→ A B" in page
    assert "the blocks around Mario" not in page


def test_several_ids_give_a_table_and_an_agent_each():
    result = alfagent(f"train CartPole-v1 Pendulum-v1 {SMALL} --out agents")
    assert len(result.stdout.splitlines()) == 4
    assert sorted(Path("agents").iterdir()) == [
        Path("agents/CartPole-v1.zip"),
        Path("agents/Pendulum-v1.zip"),
    ]


def test_help_imports_nothing_heavy():
    heavy = {"numpy", "rich", "sqlalchemy"}
    script = f"import sys, alfagent.cli.commands; print({heavy} & set(sys.modules))"
    assert run_python("-c", script) == "set()\n"


def test_no_command_replaces_a_database():
    alfagent(f"train CartPole-v1 {SMALL}")
    before = Path("alfagent.db").read_bytes()
    for line in [
        "lineage save 1000000001 alfagent.db",
        "report CartPole-v1 --out alfagent.db",
        f"train CartPole-v1 {SMALL} --db other.db --out alfagent.db",
        f"train CartPole-v1 {SMALL} --db same.zip --out same",
    ]:
        assert "database" in alfagent(line).stderr
    assert Path("alfagent.db").read_bytes() == before


def test_a_slash_makes_out_a_folder():
    alfagent(f"train CartPole-v1 {SMALL} --out agents/")
    assert Path("agents/CartPole-v1.zip").is_file()
