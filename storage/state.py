"""Encodes a `State` as standard JSON, plus the bytes of its arrays in order of appearance."""

import io
import json
import math
import re
from collections.abc import Iterable
from typing import IO, TYPE_CHECKING, Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from alfagent.errors import InputError

if TYPE_CHECKING:
    from alfagent.records import State

_NUMERIC_DTYPE = re.compile(r"[<>|][biufc]\d{1,2}")
_Shape = Annotated[list[Annotated[int, msgspec.Meta(ge=0)]], msgspec.Meta(max_length=64)]
_WRONG_SIZE = "its arrays do not have the shapes that it states"
_CHUNK_SIZE = 2**20  # bytes
# `json` writes NaN and Infinity, which are not JSON and which SQLite's JSON functions reject.
_STANDARD_FORM = {"NaN": '{"$float":"nan"}', "Infinity": "9e999"}
_STRING_OR_WORD = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|NaN|Infinity')


def encode_state(state: State) -> tuple[str, bytes]:
    """The JSON text and the concatenated bytes of the arrays."""
    chunks: list[bytes] = []

    def describe(value: object) -> Any:
        if isinstance(value, np.ndarray) and _NUMERIC_DTYPE.fullmatch(value.dtype.str):
            chunks.append(value.tobytes())
            return {"$array": [value.dtype.str, value.shape]}
        if isinstance(value, np.bool_ | np.integer | np.floating):
            return value.item()
        raise TypeError(f"it has the type {type(value).__name__}")

    try:
        text = json.dumps(state, default=describe, separators=(",", ":"))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"A value cannot be stored: {error}."
            " Use numbers, text, lists, dicts with text keys, and numeric arrays."
        ) from error
    if text.count('{"$array":') > len(chunks) or '{"$float":' in text:
        raise InputError('The keys "$array" and "$float" are reserved and cannot be stored.')
    if any(word in text for word in _STANDARD_FORM):
        text = _STRING_OR_WORD.sub(lambda found: _STANDARD_FORM.get(found[0], found[0]), text)
    return text, b"".join(chunks)


def decode_state(text: str | bytes, arrays: bytes) -> State:
    """The inverse of `encode_state`."""
    return read_state(text, io.BytesIO(arrays), len(arrays), dict[str, Any])


def read_state[T](text: str | bytes, data: IO[bytes], size: int, schema: type[T]) -> T:
    """Decode `text` as `schema`, and fill its arrays from the `size` bytes of `data`.

    Nothing is read from `data` unless the document fits the schema and its arrays total `size`.
    """
    arrays: list[NDArray[Any]] = []
    remaining = size

    def restore(value: dict[str, Any]) -> Any:
        nonlocal remaining
        if value.keys() != {"$array"}:
            return math.nan if value == {"$float": "nan"} else value
        dtype, shape = msgspec.convert(value["$array"], tuple[str, _Shape])
        if not _NUMERIC_DTYPE.fullmatch(dtype):
            raise ValueError("an array is not numeric")
        remaining -= math.prod(shape) * np.dtype(dtype).itemsize
        if remaining < 0:
            raise ValueError(_WRONG_SIZE)
        arrays.append(np.empty(shape, dtype))  # takes no physical memory until it is filled
        return arrays[-1]

    parsed = json.loads(text, object_hook=restore)
    if remaining:
        raise ValueError(_WRONG_SIZE)
    document = msgspec.convert(parsed, schema, str_keys=True)
    _fill(arrays, data)
    return document


def _fill(arrays: Iterable[NDArray[Any]], data: IO[bytes]) -> None:
    """Read in chunks, so that a large array is never in memory twice."""
    for array in arrays:
        buffer = array.reshape(-1).view(np.uint8).data
        for start in range(0, len(buffer), _CHUNK_SIZE):
            chunk = buffer[start : start + _CHUNK_SIZE]
            if len(content := data.read(len(chunk))) != len(chunk):
                raise ValueError(_WRONG_SIZE)
            chunk[:] = content
