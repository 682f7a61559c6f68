import pickle

import numpy as np
import pytest
from gymnasium import spaces
from toy_envs import Echo, learner

from alfagent.errors import InputError
from alfagent.genome import INPUT, OUTPUT, Genome, Layer
from alfagent.policies import MlpPolicy
from alfagent.policies.interface import Interface
from alfagent.policies.parameters import from_parameters, to_parameters
from alfagent.search.frontier.steering import Steering, steer

SIGNAL = spaces.Box(-np.inf, np.inf, (1,), np.float32)
FLOAT32, FLOAT64 = float(np.finfo(np.float32).max), float(np.finfo(np.float64).max)


def box(low, high, dtype):
    return spaces.Box(low, high, (1,), dtype)


# Each space, and the action for an output of zero.
UNBOUNDED = [
    (box(-np.inf, np.inf, np.float32), 0),
    (box(-FLOAT32, FLOAT32, np.float32), 0),
    (box(-FLOAT32, FLOAT32, np.float64), 0),
    (box(-FLOAT64, FLOAT64, np.float64), 0),
    (box(-65504, 65504, np.float16), 0),
    (box(-1e20, 1e20, np.float32), 0),
    (box(-np.inf, np.inf, np.int8), 0),
    (box(-np.inf, np.inf, np.int64), 0),
    (box(0, 2**31 - 1, np.int64), 0),
    (box(0, 2**16 - 1, np.uint16), 0),
    (box(0, 2**64 - 1, np.uint64), 0),
    (box(100, np.inf, np.float32), 100),
    (box(100, np.inf, np.int32), 100),
    (box(-FLOAT32, -50, np.float32), -50),
]
BOUNDED = [
    box(0, 255, np.uint8),
    box(-128, 127, np.int8),
    box(-1e6, 1e6, np.float32),
    box(1e10, 2e10, np.float64),
]


def identity_policy(interface):
    """Its one output equals its one input."""
    genome = Genome.from_matrices([Layer(2), Layer(1)], {(INPUT, OUTPUT): [[0, 1]]})
    return MlpPolicy(genome, interface)


def actions(policy, outputs):
    return policy.predict(np.float32(outputs)[:, None])[0]


@pytest.mark.parametrize(("space", "origin"), UNBOUNDED, ids=str)
def test_an_unbounded_action_follows_the_output_from_the_value_nearest_zero(space, origin):
    sign = -1 if origin < 0 else 1
    found = actions(identity_policy(Interface(SIGNAL, space)), [0, 3 * sign, 20 * sign])
    assert found.ravel().tolist() == [origin, origin + 3 * sign, origin + 20 * sign]


@pytest.mark.parametrize("space", BOUNDED, ids=str)
def test_a_real_range_is_covered_by_small_outputs(space):
    found = actions(identity_policy(Interface(SIGNAL, space)), [-10, 10])
    np.testing.assert_allclose(found, [space.low, space.high], rtol=1e-6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "space",
    [
        *(space for space, _ in UNBOUNDED),
        *BOUNDED,
        box(2**60 + 1, 2**61 - 1, np.int64),
        box(0, 1, np.bool_),
        box(0.1, 0.1, np.float32),
    ],
    ids=str,
)
def test_every_action_lies_in_the_space(space):
    found = actions(
        identity_policy(Interface(SIGNAL, space)), [-FLOAT32, -1e19, 0.4, 1e19, FLOAT32]
    )
    assert all(action in space and np.isfinite(action) for action in found)
    assert found.tolist() == sorted(found.tolist())  # nothing wraps around


@pytest.mark.parametrize(
    "space",
    [
        box(2**60 + 1, 2**60 + 3, np.int64),
        spaces.Discrete(3, start=2**60),
        spaces.MultiDiscrete([100], start=[100], dtype=np.int8),
    ],
    ids=str,
)
def test_actions_that_cannot_be_represented_are_refused(space):
    with pytest.raises(InputError, match="cannot be represented"):
        Interface(SIGNAL, space)


@pytest.mark.parametrize(("space", "origin"), UNBOUNDED, ids=str)
def test_random_actions_are_of_moderate_size(space, origin):
    sampler = Interface(SIGNAL, space).random_action_space()
    sampler.seed(0)
    for action in (sampler.sample() for _ in range(20)):
        assert action in space
        assert abs(float(action[0]) - origin) < 20


@pytest.mark.parametrize(("space", "origin"), UNBOUNDED, ids=str)
def test_steering_reaches_a_nearby_target(space, origin):
    policy, rng = identity_policy(Interface(SIGNAL, space)), np.random.default_rng(0)
    target = Steering(policy.interface.heads, None).draw_target(np.float64([origin]), rng)
    assert abs(target[0] - origin) < 5
    output = steer(policy.network, np.zeros((1, 1), np.float32), 0, target, 1.0)
    assert origin + output == pytest.approx(target, abs=1e-5)


@pytest.mark.parametrize(
    ("space", "best"), [(box(0, np.inf, np.int64), 3), (box(100, np.inf, np.float32), 103)]
)
def test_an_unbounded_action_is_learned(space, best):
    class Order(Echo):
        action_space = space

        def step(self, action):
            return self.observe(), -abs(float(action[0]) - best), True, False, {}

    model = learner(Order, settings={"population_size": 40}, fitness_threshold=-0.5).learn(60)
    assert model.predict(Order().reset()[0])[0] == pytest.approx([best], abs=0.5)


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        (box(100, np.inf, np.float32), 100),
        (box(-FLOAT32, FLOAT32, np.float32), FLOAT32 * np.tanh(1)),
    ],
)
def test_an_agent_saved_without_the_flag_acts_as_it_was_trained_to(space, expected):
    current = Interface(SIGNAL, space)
    state, parameters = current.state(), to_parameters(identity_policy(current))
    del state["linear_heads"], parameters["linear_heads"]
    old = Interface.from_state(state)
    for interface in [
        old,
        Interface.from_state(old.state()),
        pickle.loads(pickle.dumps(old)),
        old.fitted_to(np.zeros((3, 1))),
        from_parameters({"policy": parameters}, identity_policy(current)).interface,
        from_parameters(
            {"policy": to_parameters(identity_policy(old))}, identity_policy(current)
        ).interface,
    ]:
        assert actions(identity_policy(interface), [1]).item() == pytest.approx(expected)
