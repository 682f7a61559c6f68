import contextlib
import copy
import sys
from pathlib import Path

import numpy as np
import pytest
from toy_envs import learner

from alfagent import ALF
from alfagent.errors import FileFormatError, InputError
from alfagent.storage import read_agent, write_agent


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return read_agent(learner("CartPole-v1").learn(2).save(tmp_path_factory.mktemp("a") / "agent"))


def edited(agent, changes):
    """The file of this agent with other values at these paths."""
    agent = copy.deepcopy(agent)
    for path, value in changes.items():
        *parents, last = (int(key) if key.isdecimal() else key for key in path.split("."))
        part = {"settings": agent.settings, "state": agent.checkpoint.state}
        for key in parents:
            part = part[key]
        part[last] = value
    return write_agent("edited.zip", agent)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("settings.policy", "os.system"),
        ("settings.env_id", 7),
        ("settings.seed", -1),
        ("settings.given_threshold", "high"),
        ("settings.config", []),
        ("settings.config.population_size", 10**12),
        ("settings.config.unheard_of", 1),
        ("settings.selection", {"type": "os.system"}),
        ("settings.interface.scaling", np.ones((2, 3))),
        ("settings.interface.scaling", np.full((2, 4), np.nan)),
        ("settings.interface.action_space.n", 3),
        ("settings.interface.action_space.n", -1),
        ("settings.interface.observation_space", {"type": "MultiBinary", "n": [10**6, 10**6]}),
        ("state.generation", -1),
        ("state.champion.0", 10**6),
        ("state.next_id", 0),
        ("state.unpruned_size", [1]),
        ("state.population.0", [1]),
        ("state.population.0.5", "fit"),
        ("state.best", "high"),
        ("settings.given_emitters", {"os.system": None}),
    ],
)
def test_wrong_contents_are_refused_on_loading(original, path, value):
    with pytest.raises(FileFormatError, match="damaged"):
        ALF.load(edited(original, {path: value}))


@pytest.mark.parametrize("value", [None, [], {"x": 1}, "text"])
@pytest.mark.parametrize("part", ["selection", "best", "emitter alf", "emitter snes", "scheduler"])
def test_a_wrong_training_state_is_refused_before_training(original, part, value):
    with pytest.raises(FileFormatError, match="damaged"):
        ALF.load(edited(original, {f"state.components.{part}": value})).learn(1)
    assert not Path("alfagent.db").exists()


@pytest.mark.parametrize(
    "changes",
    [{"settings.env_id": "planted:Any-v0"}, {"settings.env_kwargs": {"id": "planted:Any-v0"}}],
)
def test_a_module_named_in_a_file_is_never_imported(original, changes, monkeypatch):
    Path("planted.py").touch()
    monkeypatch.syspath_prepend(Path.cwd())
    with contextlib.suppress(InputError):
        ALF.load(edited(original, changes), storage=None).learn(1).make_env()
    assert "planted" not in sys.modules
