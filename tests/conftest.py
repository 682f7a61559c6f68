import pytest
from toy_envs import STAGE

from alfagent import ALF


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def mario_agent(tmp_path_factory):
    """The file of an agent that clears the first stage."""
    with ALF("MlpPolicy", STAGE, seed=0, storage=None) as model:
        assert model.learn(2000).solved
        return model.save(tmp_path_factory.mktemp("agents") / "mario")
