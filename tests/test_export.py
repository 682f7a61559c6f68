import numpy as np
import pytest
from gymnasium import spaces
from toy_envs import SPACE_PAIRS, Spaces, learner

from alfagent import ALF
from alfagent.export import export_onnx
from alfagent.genome import Activation, Genome, Layer
from alfagent.policies.interface import flat_dtype

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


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
    model.set_parameters({"policy": arrays | {"scaling": scaling}})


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


def test_a_whole_mario_episode_as_one_batch(mario_agent):
    model = ALF.load(mario_agent)
    env, actions, ended = model.make_env(), [], False
    seen = [env.reset()[0]]
    while not ended:
        actions.append(model.predict(seen[-1])[0])
        observation, _, ended, _, _ = env.step(actions[-1])
        seen.append(observation)
    assert np.array_equal(exported(model).run(None, {"observation": seen[:-1]})[0], actions)
