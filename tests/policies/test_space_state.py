import enum
import io
import math

import numpy as np
import pytest
from genomes import quickly
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from toy_envs import Spaces, learner

from alfagent import ALF
from alfagent.errors import InputError
from alfagent.policies.spaces import leaves

Number = enum.IntEnum("Number", "ONE TWO")
Word = enum.Enum("Word", {"LEFT": "left"}, type=str)
Plain = enum.Enum("Plain", "ONE")

INTEGER_DTYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", ">i4"]
FLOAT_DTYPES = ["f2", "f4", "f8", ">f4"]
shapes = st.lists(st.integers(1, 3), max_size=2).map(tuple)

keys = st.recursive(
    st.one_of(
        st.text(max_size=3),
        st.integers(),
        st.floats(allow_nan=False),
        st.binary(max_size=2),
        st.sampled_from([None, True, "$array", "NaN", Number.TWO, Word.LEFT]),
        st.sampled_from([np.int8(3), np.float32(0.1), np.str_("a"), np.True_]),
    ),
    lambda inner: st.lists(inner, max_size=2).map(tuple) | st.frozensets(inner, max_size=2),
    max_leaves=3,
)


@st.composite
def boxes(draw):
    dtype = np.dtype(draw(st.sampled_from([*INTEGER_DTYPES, *FLOAT_DTYPES, bool])))
    bounds = [(0, 1)]
    if dtype.kind != "b":
        bounds += [(2, 2), (3, 100)]
    if dtype.kind in "if":
        bounds += [(-np.inf, np.inf), (5, np.inf), (-np.inf, -1)]
    return spaces.Box(*draw(st.sampled_from(bounds)), draw(shapes), dtype)


@st.composite
def discrete_spaces(draw):
    dtype, shape = np.dtype(draw(st.sampled_from(INTEGER_DTYPES))), draw(shapes)
    size, start = draw(st.integers(1, 4)), draw(st.integers(-5 * (dtype.kind == "i"), 5))
    options = [
        spaces.Discrete(size, start=start, dtype=dtype),
        spaces.MultiDiscrete(np.full(shape, size), dtype, start=np.full(shape, start)),
        spaces.MultiBinary(size),
        spaces.MultiBinary(shape),
    ]
    return draw(st.sampled_from(options))


def containers(parts):
    pairs = st.dictionaries(keys, parts, min_size=1, max_size=3).map(dict.items).map(list)
    return pairs.map(spaces.Dict) | st.lists(parts, min_size=1, max_size=3).map(spaces.Tuple)


array_spaces = boxes() | discrete_spaces()


def reloaded(model):
    model.save(file := io.BytesIO())
    file.seek(0)
    return ALF.load(file, storage=None)


@settings(quickly, max_examples=200)
@given(st.recursive(array_spaces, containers, max_leaves=5), array_spaces)
def test_any_supported_spaces_survive_saving(observations, actions):
    model = learner(Spaces(observations, actions))
    before, after = model.policy.interface, reloaded(model).policy.interface
    assert (after.observation_space, after.action_space) == (observations, actions)
    assert leaves(after.observation_space) == leaves(observations)
    assert np.array_equal(after.heads, before.heads)
    np.testing.assert_equal(after.state(), before.state())
    observations.seed(0)
    for observation in (observations.sample() for _ in range(3)):
        assert np.array_equal(after.flatten(observation), before.flatten(observation))
        assert model.predict(observation)[0] in actions


def test_a_trained_agent_with_unsorted_tuple_keys_acts_the_same_and_trains_on():
    observations = spaces.Dict([((1, 0), spaces.Discrete(3)), ((0, 1), spaces.Box(0, 9))])
    model = learner(Spaces(observations, spaces.Box(-1, 1))).learn(2)
    loaded, observation = reloaded(model), observations.sample()
    assert loaded.predict(observation)[0] == model.predict(observation)[0]
    loaded.set_env(model.get_env())
    assert loaded.learn(1).generation == 3


@pytest.mark.skipif(np.longdouble().itemsize == 8, reason="long double is float64 here")
def test_long_doubles_are_saved_as_observations_and_refused_as_actions():
    space = spaces.Box(0, 1, dtype=np.longdouble)
    assert reloaded(learner(Spaces(space, spaces.Discrete(2)))).observation_space == space
    with pytest.raises(InputError, match="Use float64"):
        learner(Spaces(spaces.Discrete(2), space))


def test_empty_parts_are_allowed():
    observations = spaces.Dict(a=spaces.Dict(), b=spaces.Tuple([]), c=spaces.Discrete(2))
    model = reloaded(learner(Spaces(observations, spaces.Discrete(2))).learn(1))
    assert model.predict({"a": {}, "b": (), "c": 1})[0] in (0, 1)


@pytest.mark.parametrize("key", [Plain.ONE, (0, Plain.ONE), math.nan, int, 1j], ids=str)
def test_a_key_that_cannot_be_saved_is_refused_before_training(key):
    observations = spaces.Tuple([spaces.Dict([(key, spaces.Discrete(2))])])
    with pytest.raises(InputError, match=r"Dict key .* cannot be saved"):
        learner(Spaces(observations, spaces.Discrete(2)))
