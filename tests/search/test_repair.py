import gymnasium as gym
import numpy as np
import pytest
import toy_envs
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from toy_envs import STAGE, Echo, history

from alfagent import ALF, Tournament
from alfagent.assessment import play_episodes, score
from alfagent.evaluation.rollout import RolloutRunner, RolloutSpec
from alfagent.mario import make_mario
from alfagent.policies.network import build_network
from alfagent.search.frontier.detector import with_detector
from alfagent.search.frontier.steering import Steering
from alfagent.search.repair.bank import Bank
from alfagent.search.repair.patches import Designer
from alfagent.search.repair.trials import Stratum


class Hurdles(Echo):
    """Every episode has another track, with three kinds of hurdle. Only a hurdle may be jumped."""

    observation_space, length, success_key = spaces.Box(0, 1, (4,), np.float32), 30, "arrived"
    useful_actions, repairable = np.array([[0.0], [1.0]]), True

    def reset(self, *, seed=None, options=None):
        gym.Env.reset(self, seed=seed)
        return self.restore((0, self.np_random.choice(4, 31, p=[0.85, 0.1, 0.04, 0.01]))), {}

    def observe(self):
        self.signal = self.track[self.time]
        return np.eye(4, dtype=np.float32)[self.signal]

    def step(self, action):
        observation, reward, arrived, _, _ = super().step(action)
        return observation, reward, arrived or not reward, False, {"arrived": arrived and reward}

    def snapshot(self):
        return self.time, self.track

    def restore(self, snapshot):
        self.time, self.track = snapshot
        return self.observe()


class Slippery(Hurdles):
    """Ends 15% of its episodes whatever the agent does."""

    def step(self, action):
        return super().step(-1 if self.time == 9 and self.track[20] else action)


class Throttled(Hurdles):
    """With a continuous action, and no hint of which to try."""

    action_space, useful_actions = spaces.Box(-1, 1, (1,), np.float32), None

    def step(self, action):
        return super().step(int(action[0] > 0))


def learner(env, **options):
    return toy_envs.learner(env, **{"fitness_threshold": None} | options)


@pytest.fixture(autouse=True)
def small_banks(monkeypatch):
    monkeypatch.setattr("alfagent.search.repair.evaluator.MAX_STEPS", 12_000)


def perturbed_mario():
    return make_mario(STAGE, noop_max=30, sticky_action_prob=0.25, motion=True)


def bank_of(model, count):
    runner = RolloutRunner(model.make_env(), model.policy.interface)
    episodes = [
        RolloutSpec(model.policy.network, seed, 1000, recorded=True) for seed in range(count)
    ]
    return Bank([runner.play(episode).trajectory for episode in episodes])


@pytest.mark.parametrize("env", [Hurdles, Throttled])
def test_it_mends_even_rare_failures_with_few_nodes(env):
    model = learner(env, settings={"success_rate": 1}, seed=2).learn(20)
    assert model.solved
    assert score(model, episodes=200).successes == 200
    assert 1 <= model.policy.n_hidden <= 5


def test_a_share_that_is_out_of_reach_is_not_called_solved():
    model = learner(Slippery).learn(8)
    assert not model.solved
    assert score(model, episodes=400).successes == pytest.approx(0.85 * 400, abs=25)


def test_a_needless_detector_is_pruned():
    model = learner(Slippery).learn(5)
    never = np.array([-1, 0, 0, 0, 0.5], np.float32)
    size, genome = model.policy.n_hidden, model.policy.genome
    for _ in range(20):
        genome = with_detector(genome, never, np.ones(2, np.float32))
    parameters = model.get_parameters()
    parameters["policy"] |= {"layers": genome.layers, "genes": genome.genes}
    parameters["policy"]["weights"] = genome.weights
    model.set_parameters(parameters)
    assert size <= model.learn(8).policy.n_hidden < size + 20
    assert score(model, episodes=50).successes > 35


def test_resuming_is_exact_and_threads_change_nothing():
    begun = learner(perturbed_mario, storage="parts.db")
    begun.learn(12, lambda *_: not begun._trainer.state.components["probation"]["cases"])
    assert begun.generation < 12, "no patch is on probation"
    unbroken = learner(perturbed_mario, storage="unbroken.db", n_jobs=-1)
    resumed = ALF.resume("parts.db", begun.run_name, perturbed_mario, n_jobs=1).learn(2)
    assert history(resumed) == history(unbroken.learn(resumed.generation))


def test_perturbed_mario_gets_further():
    model = learner(perturbed_mario()).learn(1)
    at_first = score(model, episodes=50).mean_reward
    assert score(model.learn(7), episodes=50).mean_reward > 2 * at_first
    assert play_episodes(model, [0]) == play_episodes(model, [0], backend="nes-py")


@pytest.mark.parametrize(
    "options",
    [
        {"selection": Tournament()},
        {"settings": {"frontier": False}},
        {"fitness_threshold": 99},
        {"policy": "RecurrentPolicy"},
        {"env": type("Unpromising", (Hurdles,), {"repairable": False})},
    ],
)
def test_it_gives_way_to_a_population_where_it_does_not_fit(options):
    assert learner(**{"env": Hurdles} | options).learn(1).num_evaluations == 12


def test_without_snapshots_a_population_goes_on_from_the_champion():
    model = learner(Slippery).learn(3)
    without = type("Slippery", (Slippery,), {"snapshot": None})
    loaded = ALF.load(model.save("agent"), without, storage=None, n_jobs=1).learn(1)
    assert (model.emitters, loaded.emitters) == (("repair",), ("alf", "snes"))
    assert score(loaded).successes >= score(model).successes


def test_a_bank_finds_where_a_patch_first_acts_as_playing_it_does():
    model = learner(perturbed_mario()).learn(4)
    bank, heads = bank_of(model, 12), model.policy.interface.heads
    steering = Steering(heads, model.get_env().useful_actions)
    designer = Designer(model.policy.genome, heads, steering, bank)
    runner = RolloutRunner(model.make_env(), model.policy.interface)

    @settings(max_examples=15, deadline=None, derandomize=True, database=None)
    @given(st.integers(0, 2**32))
    def check(seed):
        rng = np.random.default_rng(seed)
        mend = designer.fresh(rng)
        for patch in designer.removals(0.2, rng) + ([mend.patch] if mend else []):
            network, expected = build_network(patch.applied_to(model.policy.genome), heads), []
            for number, trajectory in enumerate(bank.trajectories):
                played = runner.play(RolloutSpec(network, number, len(trajectory), True)).trajectory
                differs = (played.actions != trajectory.actions[: len(played)]).any(axis=1)
                expected += (bank.starts[number] + np.flatnonzero(differs)[:1]).tolist()
            found = bank.divergences(network, patch.incoming, np.inf)
            assert found.tolist() == expected

    check()


def test_a_sample_is_scaled_up_and_less_sure_than_a_census():
    gains = [1.0, 0.0, 1.0, -1.0]
    assert Stratum(np.arange(4), gains).total() == (1, 3)
    assert Stratum(np.arange(8), gains).total() == (2, 2 * 3 + 2 * (3 - 1 / 4 + 0.5))
