"""A `State` as standard JSON, plus the bytes of its arrays in their order of appearance."""

import io
import json
import math
import re
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from alfagent.errors import InputError

if TYPE_CHECKING:
    from alfagent.records import State

_PLAIN_DTYPE = re.compile(r"[<>|][biufc]\d{1,2}")
# Python writes three words that JSON lacks, and that SQLite's JSON functions would refuse.
_STANDARD_FORM = {"NaN": '{"$float":"nan"}', "Infinity": "9e999"}
_STRING_OR_WORD = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|NaN|Infinity')


def encode_state(state: State) -> tuple[str, bytes]:
    chunks: list[bytes] = []

    def describe(value: object) -> Any:
        if isinstance(value, np.ndarray) and _PLAIN_DTYPE.fullmatch(value.dtype.str):
            chunks.append(value.tobytes())
            return {"$array": [value.dtype.str, value.shape]}
        if isinstance(value, np.bool_ | np.integer | np.floating):
            return value.item()
        raise InputError(
            f"A value of type {type(value).__name__} cannot be stored."
            " Use numbers, text, lists, dicts and numeric arrays."
        )

    text = json.dumps(state, default=describe, separators=(",", ":"))
    if text.count('{"$array":') > len(chunks) or '{"$float":' in text:
        raise InputError('The keys "$array" and "$float" are reserved and cannot be stored.')
    if any(word in text for word in _STANDARD_FORM):
        text = _STRING_OR_WORD.sub(lambda found: _STANDARD_FORM.get(found[0], found[0]), text)
    return text, b"".join(chunks)


def decode_state(text: str | bytes, arrays: bytes) -> State:
    return read_state(text, io.BytesIO(arrays), len(arrays))


def read_state(text: str | bytes, arrays: IO[bytes], size: int) -> State:
    """Reads only what `text` describes, which must come to `size` bytes."""

    def restore(value: dict[str, Any]) -> Any:
        if len(value) == 1 and "$array" in value:
            dtype, shape = value["$array"]
            return _read_array(arrays, dtype, shape, size - arrays.tell())
        return math.nan if value == {"$float": "nan"} else value

    state = json.loads(text, object_hook=restore)
    if not isinstance(state, dict):
        raise ValueError("it holds no JSON object")
    if arrays.tell() != size:
        raise ValueError("its arrays do not have the shapes that it states")
    return state


def _read_array(arrays: IO[bytes], dtype: str, shape: list[int], available: int) -> Any:
    if not _PLAIN_DTYPE.fullmatch(dtype):
        raise ValueError("an array is not numeric")
    if len(shape) > 64 or not all(type(length) is int and length >= 0 for length in shape):
        raise ValueError("an array has an impossible shape")
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size > available:
        raise ValueError("its arrays do not have the shapes that it states")
    return np.frombuffer(arrays.read(size), dtype).reshape(shape).copy()
