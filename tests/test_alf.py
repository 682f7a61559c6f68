import io
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from toy_envs import SPACE_PAIRS, Echo, NoisyEcho, Spaces, learner, run_python

from alfagent import ALF
from alfagent.assessment import score
from alfagent.errors import EpisodeError, InputError


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_cartpole_is_solved(n_jobs):
    with ALF("MlpPolicy", "CartPole-v1", seed=0, n_jobs=n_jobs, storage=None) as model:
        assert model.learn(50).solved
        assert score(model, 20).mean_reward > 400


@pytest.mark.parametrize(("observations", "actions"), SPACE_PAIRS, ids=str)
def test_every_space_trains_and_survives_saving(observations, actions):
    model = learner(Spaces(observations, actions), "RecurrentPolicy").learn(2)
    loaded = ALF.load(model.save("folder/agent"))
    assert (loaded.observation_space, loaded.action_space) == (observations, actions)
    observation = observations.sample()
    assert loaded.predict(observation)[0] in actions
    assert np.array_equal(loaded.predict(observation)[0], model.predict(observation)[0])


@pytest.mark.parametrize(
    ("observations", "actions", "advice"),
    [
        (spaces.Text(3), spaces.Discrete(2), "TransformObservation"),
        (spaces.Discrete(2), spaces.Tuple([spaces.Discrete(2)]), "TransformAction"),
        (spaces.Box(0, 255, (240, 256, 3), np.uint8), spaces.Discrete(2), "instead of pixels"),
    ],
)
def test_unsupported_spaces_are_refused_with_advice(observations, actions, advice):
    with pytest.raises(InputError, match=advice):
        learner(Spaces(observations, actions))


@pytest.mark.parametrize("healthy_steps", [0, 60])  # within the probe, and after it
@pytest.mark.parametrize("position", [0, 1])
def test_nan_is_a_clear_error(position, healthy_steps):
    class Failing(Echo):
        steps = 0

        def step(self, action):
            result, self.steps = list(super().step(action)), self.steps + 1
            result[position] *= np.nan if self.steps > healthy_steps else 1
            return tuple(result)

    with pytest.raises(EpisodeError, match=["observation", "reward"][position] + ".*NaN"):
        learner(Failing).learn(2)


def test_an_endless_episode_is_capped():
    class Endless(Echo):
        def step(self, action):
            return self.observe(), 1.0, False, False, {}

    assert learner(Endless, settings={"max_episode_steps": 30}).learn(1).best_fitness == 30


def test_an_environment_that_only_seems_to_repeat_is_not_called_solved():
    class Fickle(Echo):
        """It pays under the first few seeds that it meets: the probe's and training's."""

        def __init__(self):
            self.seeds = {}

        def reset(self, *, seed=None, options=None):
            self.pays = self.seeds.setdefault(seed, len(self.seeds)) < 5
            return super().reset(seed=seed)

        def step(self, action):
            return self.observe(), float(self.pays), True, False, {}

    model = learner(Fickle(), fitness_threshold=1).learn(3)
    assert (model.solved, model.generation, model.best_fitness) == (False, 3, 0)


def test_shifting_rewards_below_zero_changes_nothing():
    def champion(shift):
        env = gym.wrappers.TransformReward(Echo(), lambda reward: reward + shift)
        return learner(env, fitness_threshold=16 + 8 * shift).learn(4).policy.genome

    assert champion(0) == champion(-16)


def test_a_recurrent_policy_remembers():
    class Recall(NoisyEcho):
        def step(self, action):
            self.time += 1
            reward = float(self.time == 2 and action == (self.signal > 0))
            return np.array([0, 1], np.float32), reward, self.time == 2, False, {}

    model = learner(Recall, "RecurrentPolicy", {"population_size": 50}, fitness_threshold=0.8)
    assert model.learn(300).solved
    assert model.policy.network.recurrent


def test_an_instance_is_trained_on_as_it_is():
    env = Echo()
    env.length = 1
    with pytest.warns(UserWarning, match="pass an id, or a function"):
        model = learner(env, n_jobs=2).learn(1)
    assert model.get_env() is env
    assert model.best_fitness <= 1
    with pytest.raises(InputError, match="instance"):
        model.make_env()


@pytest.mark.parametrize("mode", ["sync", "wrapped"])
def test_gymnasium_vectors_can_be_trained_on(mode):
    vector = gym.make_vec("CartPole-v1", 2, "sync")
    if mode == "wrapped":
        vector = gym.wrappers.vector.TransformReward(vector, lambda rewards: -rewards)
    assert (learner(vector).learn(1).best_fitness < 0) == (mode == "wrapped")


def test_callbacks_come_in_order_and_can_stop():
    events = []

    class Listener:
        def __getattr__(self, name):
            if not name.startswith(("on_", "init_", "update_")):
                raise AttributeError(name)
            return lambda *_: events.append(name)

    assert learner().learn(5, [Listener(), lambda *_: False], progress_bar=True).generation == 1
    assert " ".join(events) == (
        "init_callback on_training_start on_rollout_start update_locals on_step on_rollout_end "
        "on_training_end"
    )


def test_tensorboard_and_verbose_logs(capsys):
    pytest.importorskip("tensorboardX")
    learner(tensorboard_log="logs", verbose=1, storage="runs.db").learn(1).learn(1)
    events = [file.read_bytes() for file in Path("logs/ALF_1").iterdir()]
    assert [b"rollout/best_fitness" in each for each in events] == [True, True]
    assert "runs.db" in capsys.readouterr().out


def test_loading_to_predict_writes_nothing():
    model, file = learner().learn(1), io.BytesIO()
    model.save(file)
    loaded = ALF.load(file, device="cpu", custom_objects={}, seed=3)
    assert loaded.policy.genome == model.policy.genome
    assert not list(Path().iterdir())
    with pytest.warns(UserWarning, match="returns a new model"):
        model.load(file)


def test_parameters_move_between_learners():
    source, target = learner().learn(2), learner(seed=2)
    target.set_parameters(source.get_parameters())
    assert target.policy.genome == source.policy.genome
    assert target.learn(1).generation == 1


def test_a_function_that_takes_no_overrides_is_named():
    with pytest.raises(InputError, match="must take render_mode"):
        learner(Echo).make_env(render_mode="rgb_array")


def test_torch_is_never_imported():
    Path("torch.py").write_text("raise SystemExit('torch was imported')")
    run_python("-c", "import toy_envs, alfagent.cli; toy_envs.learner().learn(1).save('agent')")
