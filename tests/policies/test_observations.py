import numpy as np
import pytest
from gymnasium import spaces
from toy_envs import OBSERVATION_SPACES, Echo, Spaces, learner

from alfagent.errors import InputError
from alfagent.policies.observations import flat_dtype, flattener

SHIFTED = spaces.Discrete(4, start=-2)
PAIR = spaces.MultiDiscrete([2, 3], start=[1, -1])
BITS = spaces.MultiBinary(2)
NESTED = spaces.Dict(a=spaces.Tuple([spaces.Box(0, 1), SHIFTED]), b=BITS)

OUTSIDE = [
    (SHIFTED, -3, "-3"),
    (SHIFTED, np.int64(2), "2"),
    (SHIFTED, 0.5, "0.5"),
    (SHIFTED, np.nan, "nan"),
    (SHIFTED, 2**70, str(2**70)),
    (SHIFTED, "1", "'1'"),
    (SHIFTED, None, "None"),
    (spaces.Discrete(3, dtype=np.uint8), 256, "256"),
    (PAIR, [3, 0], "[3, 0]"),
    (PAIR, [1, -2], "[1, -2]"),
    (PAIR, [1.5, 0], "1.5"),
    (PAIR, [1, np.inf], "inf"),
    (BITS, [0, 2], "[0, 2]"),
    (BITS, [-1, 0], "-1"),
    (BITS, [256, 0], "256"),
    (BITS, [0.5, 0], "0.5"),
]


def predict(space, observation):
    return learner(Spaces(space, spaces.Discrete(2))).predict(observation)[0]


@pytest.mark.parametrize("space", [*OBSERVATION_SPACES, NESTED], ids=str)
def test_members_are_flattened_as_gymnasium_does(space):
    space.seed(0)
    for observation in (space.sample() for _ in range(20)):
        row = flattener(space)(observation)
        assert row.dtype == flat_dtype(space)
        assert np.array_equal(row, spaces.flatten(space, observation))


@pytest.mark.parametrize(("space", "value", "shown"), OUTSIDE, ids=str)
def test_predict_names_a_value_outside_its_space(space, value, shown):
    nested = spaces.Dict(a=spaces.Tuple([spaces.Box(0, 1), space]))
    for whole, observation in [
        (space, value),
        (space, [space.sample(), value]),
        (nested, {"a": ([0.5], value)}),
        (nested, {"a": ([[0.5], [0.5]], [space.sample(), value])}),
    ]:
        with pytest.raises(InputError) as refusal:
            predict(whole, observation)
        assert shown in str(refusal.value)
        assert str(space) in str(refusal.value)


@pytest.mark.parametrize(
    ("space", "value", "member"),
    [
        (SHIFTED, 1.0, 1),
        (SHIFTED, True, 1),
        (SHIFTED, np.array([-2]), -2),
        (PAIR, np.float32([2, -1]), [2, -1]),
        (BITS, [True, False], [1, 0]),
    ],
)
def test_an_integer_may_come_in_any_type(space, value, member):
    assert np.array_equal(flattener(space)(value), spaces.flatten(space, member))


@pytest.mark.parametrize(
    "observation",
    [
        {"a": ([0.5], 0)},
        {"a": ([0.5],), "b": [0, 1]},
        {"a": ([0.5, 0.5], 0), "b": [0, 1]},
        {"a": ([0.5], [0, 1]), "b": [0, 1]},
        {"a": ([0.5], 0), "b": 1},
        np.zeros(7),
    ],
)
def test_a_wrong_structure_is_refused(observation):
    with pytest.raises(InputError, match="not in its space"):
        flattener(NESTED)(observation)


@pytest.mark.parametrize("first_bad_episode", [0, 10])
def test_training_stops_at_a_value_outside_the_space(first_bad_episode):
    class Faulty(Echo):
        observation_space, episode = spaces.Discrete(8), -1

        def observe(self):
            super().observe()
            self.episode += self.time == 0
            return -1 if self.time == 5 and self.episode >= first_bad_episode else self.time % 8

    with pytest.raises(InputError, match=r"-1 is not in its space, Discrete\(8\)"):
        learner(Faulty()).learn(3)
