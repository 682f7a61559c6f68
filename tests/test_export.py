from pathlib import Path

import numpy as np
import pytest
from genomes import dense, give, grown, variation
from gymnasium import spaces
from toy_envs import SPACE_PAIRS, Spaces, learner

from alfagent import ALF
from alfagent.export import export_onnx
from alfagent.genome import Activation, Genome, Layer
from alfagent.policies.observations import flat_dtype

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

LARGEST = np.finfo(np.float32).max


def exported(model):
    path = export_onnx(model, "agent.onnx")
    onnx.checker.check_model(path, full_check=True)
    return onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])


def give_deep_network(model, rng):
    """Every activation, skip connections, and feedback if the policy allows it."""
    interface = model.policy.interface
    hidden = [Layer(3, activation) for activation in Activation]
    blank = Genome.unconnected([Layer(interface.n_inputs + 1), *hidden, Layer(interface.n_outputs)])
    matrices = {
        (source, target): rng.normal(size=blank.matrix(source, target).shape).round(1)
        for source in blank.layer_ids
        for target in blank.layer_ids[1:]
        if source < target or model.policy.recurrent
    }
    genome = Genome.from_matrices(blank.layers, matrices)
    scaling = rng.normal(size=(2, interface.n_inputs))
    arrays = {"layers": genome.layers, "genes": genome.genes, "weights": genome.weights}
    model.set_parameters(
        {"policy": model.get_parameters()["policy"] | arrays | {"scaling": scaling}}
    )


@pytest.mark.parametrize("deep", [False, True])
@pytest.mark.parametrize("policy", ["MlpPolicy", "RecurrentPolicy"])
@pytest.mark.parametrize(("observations", "actions"), SPACE_PAIRS, ids=str)
def test_onnxruntime_picks_the_same_actions(observations, actions, policy, deep):
    model = learner(Spaces(observations, actions), policy)
    if deep:
        give_deep_network(model, np.random.default_rng(0))
    session, state = exported(model), None
    memory = {each.name: np.zeros((1, each.shape[1]), "f4") for each in session.get_inputs()[1:]}
    observations.seed(0)
    for _ in range(30):
        observation = observations.sample()
        row = spaces.flatten(observations, observation).astype(flat_dtype(observations))
        action, *remembered = session.run(None, {"observation": row[None]} | memory)
        expected, state = model.predict(observation, state)
        assert (action.dtype, action.shape) == (actions.dtype, (1, *actions.shape))
        np.testing.assert_allclose(action[0], expected, rtol=1e-12, atol=1e-12)
        if remembered:
            np.testing.assert_allclose(remembered, state, rtol=0, atol=1e-12)
            memory = {"state": remembered[0]}


@pytest.mark.parametrize("linear_heads", [True, False])
@pytest.mark.parametrize(
    "actions",
    [
        spaces.Box(100, np.inf, (2,), np.float32),
        spaces.Box(-np.inf, -7, (2,), np.int32),
        spaces.Box(0, 65535, (2,), np.uint16),
        spaces.Box(np.float32([-1, -LARGEST, 5]), np.float32([1, LARGEST, LARGEST])),
        spaces.Box(-np.inf, np.inf, (2,), ">f8"),
    ],
    ids=str,
)
def test_unbounded_actions_agree(actions, linear_heads):
    model = learner(Spaces(spaces.Box(-np.inf, np.inf, (3,)), actions))
    parameters = model.get_parameters()["policy"] | {"linear_heads": linear_heads}
    model.set_parameters({"policy": parameters})
    batch = np.float32(
        np.random.default_rng(0).normal(size=(40, 3)) * np.logspace(-1, 30, 40)[:, None]
    )
    (result,) = exported(model).run(None, {"observation": batch})
    np.testing.assert_allclose(result, model.predict(batch)[0], rtol=1e-6)


def test_the_largest_integer_actions_agree():
    actions = spaces.Box(-np.inf, np.inf, (4,), np.int64)
    model, batch = learner(Spaces(spaces.Box(-1, 1), actions)), np.float32([[1e30], [-1e30]])
    (result,) = exported(model).run(None, {"observation": batch})
    assert np.array_equal(result, model.predict(batch)[0])


def test_the_file_grows_with_the_connections_and_not_with_the_layers():
    model = learner(Spaces(spaces.Box(-1, 1, (5000,)), spaces.Box(-1, 1, (1000,))))
    assert export_onnx(model, "agent.onnx").stat().st_size < 50 * model.policy.n_connections


def operators_of(path):
    return [each.op_type for each in onnx.load(path).graph.node]


@pytest.mark.parametrize("activation", [Activation.RELU, Activation.TANH])
def test_dense_layers_are_matrices_even_after_mutation(activation):
    rng = np.random.default_rng(0)
    model = learner(Spaces(spaces.Box(-1, 1, (2900,)), spaces.Discrete(11)))
    genome = dense((2900, 256, 128, 11), rng, activation, absent=0.3)
    give(model, genome := variation(False, 2900, 11).mutate(genome, 0, rng)[0])
    batch = np.float32(rng.random((50, 2900)) < 0.05)
    (result,) = exported(model).run(None, {"observation": batch})
    assert np.array_equal(result, model.predict(batch)[0])
    assert len(set(result)) > 1
    assert operators_of("agent.onnx").count("MatMul") >= 3
    assert Path("agent.onnx").stat().st_size < 4.2 * genome.n_connections


@pytest.mark.parametrize("policy", ["MlpPolicy", "RecurrentPolicy"])
def test_sparse_layers_are_gathered_and_agree(policy):
    rng = np.random.default_rng(0)
    model = learner(Spaces(spaces.Box(-1, 1, (3000,)), spaces.Box(-1, 1, (300,))), policy)
    give(model, grown(variation(model.policy.recurrent, 3000, 300), rng, mutations=30))
    feed = {"observation": np.float32(rng.uniform(-1, 1, (4, 3000)))}
    if model.policy.recurrent:
        feed["state"] = rng.random((4, model.policy.n_hidden + 300), np.float32)
    expected, _ = model.predict(feed["observation"], (feed.get("state"),))
    np.testing.assert_allclose(exported(model).run(None, feed)[0], expected, atol=1e-7)
    assert "ReduceSum" in operators_of("agent.onnx")


def test_a_whole_mario_episode_as_one_batch(mario_agent):
    model = ALF.load(mario_agent)
    env, actions, ended = model.make_env(), [], False
    seen = [env.reset()[0]]
    while not ended:
        actions.append(model.predict(seen[-1])[0])
        observation, _, ended, _, _ = env.step(actions[-1])
        seen.append(observation)
    assert np.array_equal(exported(model).run(None, {"observation": seen[:-1]})[0], actions)
