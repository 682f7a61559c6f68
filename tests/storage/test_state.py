import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from alfagent.errors import InputError
from alfagent.storage.state import decode_state, encode_state

texts = st.text() | st.sampled_from(["NaN", '"Infinity', "\\", '{"$array":', "$", "nan"])
dtypes = hnp.boolean_dtypes() | hnp.integer_dtypes() | hnp.floating_dtypes()
arrays = hnp.arrays(dtypes, hnp.array_shapes(min_dims=0, min_side=0, max_side=3))
leaves = st.none() | st.booleans() | st.integers() | st.floats() | texts | arrays
values = st.recursive(
    leaves, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=8
)


def exactly(value: object) -> object:
    match value:
        case dict():
            return {key: exactly(item) for key, item in value.items()}
        case list():
            return [exactly(item) for item in value]
        case np.ndarray():
            return value.dtype, value.shape, value.tobytes()
        case _:
            return repr(value)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.dictionaries(texts, values, max_size=3))
def test_a_state_comes_back_exactly_from_standard_json(state):
    text, blob = encode_state(state)
    json.loads(text, parse_constant=pytest.fail)
    assert exactly(decode_state(text, blob)) == exactly(state)


def test_edge_values_come_back():
    state = {"floats": [math.nan, math.inf, -math.inf, -0.0], "big": 2**128, "word": 'a "NaN"'}
    state |= {"strided": np.arange(12).reshape(3, 4).T[::2]}
    restored = decode_state(*encode_state(state))
    assert exactly(restored) == exactly(state)
    assert restored["strided"].flags.writeable


def test_numpy_scalars_become_plain_numbers():
    state = {"a": np.float32(0.5), "b": np.uint64(2**64 - 1), "c": np.True_}
    assert decode_state(*encode_state(state)) == {"a": 0.5, "b": 2**64 - 1, "c": True}


@pytest.mark.parametrize("value", [print, {1}, np.array([None]), {"$array": 1}, {"$float": "nan"}])
def test_what_would_not_come_back_is_refused(value):
    with pytest.raises(InputError, match="cannot be stored"):
        encode_state({"value": value})
