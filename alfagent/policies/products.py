"""Matrix products for dense layers, in prediction and in training. All rest on `add_rows`."""

from typing import Any, NamedTuple, Self

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

from alfagent.genome import Floats
from alfagent.runtime.jit import kernel

_ACCUMULATOR_BITS = 2048  # eight AVX2 registers: enough independent sums to hide their latency
_BAND = 4  # rows of a dense product that are summed together
_MASK_BITS = 32


@intrinsic  # type: ignore[untyped-decorator]
def add_rows(_typing_context: Any, out: Any, matrix: Any, rows: Any, scales: Any) -> Any:
    """For each k in turn, `out += scales[..., k] * matrix[rows[k]]`, in the precision of `out`.

    Numba would load and store `out` for each row. Here it stays in vector registers, a block of
    columns at a time. `out` and `scales` are vectors, or have `_BAND` rows that share each load
    from `matrix`. The rows of `out` and `matrix` must be contiguous.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = {
            name: (kind, context.make_array(kind)(context, builder, value))
            for name, kind, value in zip("omrs", signature.args, arguments, strict=True)
        }
        size = builder.extract_value(arrays["m"][1].shape, 1)
        band = [[size.type(n)] for n in range(_BAND)] if out.ndim == 2 else [[]]

        def at(name: str, *indices: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, *arrays[name], indices)

        def read(name: str, kind: Any, *indices: Any) -> Any:
            value = builder.load(at(name, *indices))
            return context.cast(builder, value, arrays[name][0].dtype, kind)

        def add_block(column: Any, width: int) -> None:
            vector, narrow = (
                ir.VectorType(context.get_value_type(each.dtype), width) for each in (out, matrix)
            )
            multiply_add = cgutils.get_or_insert_function(
                builder.module,
                ir.FunctionType(vector, [vector] * 3),
                f"llvm.fmuladd.v{width}f{out.dtype.bitwidth}",
            )
            targets = [builder.bitcast(at("o", *n, column), vector.as_pointer()) for n in band]
            totals = [cgutils.alloca_once_value(builder, builder.load(e, align=4)) for e in targets]
            with cgutils.for_range(builder, arrays["r"][1].nitems) as loop:
                source = at("m", read("r", types.intp, loop.index), column)
                row = builder.load(builder.bitcast(source, narrow.as_pointer()), align=4)
                row = row if narrow == vector else builder.fpext(row, vector)
                for n, total in zip(band, totals, strict=True):
                    scale = _broadcast(builder, read("s", out.dtype, *n, loop.index), vector)
                    terms = [scale, row, builder.load(total)]
                    builder.store(builder.call(multiply_add, terms), total)
            for target, total in zip(targets, totals, strict=True):
                builder.store(builder.load(total), target, align=4)

        start = size.type(0)
        for width in (_ACCUMULATOR_BITS // out.dtype.bitwidth // len(band), 8, 2, 1):
            stop = builder.and_(size, size.type(-width))
            with cgutils.for_range_slice(builder, start, stop, size.type(width)) as (column, _):
                add_block(column, width)
            start = stop
        return context.get_dummy_value()

    is_contiguous = out.layout == matrix.layout == "C"
    return (types.void(out, matrix, rows, scales), generate) if is_contiguous else None


def _broadcast(builder: Any, value: Any, vector: Any) -> Any:
    index = ir.IntType(32)
    first = builder.insert_element(vector(None), value, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, vector.count)(None))


@intrinsic  # type: ignore[untyped-decorator]
def _non_zero_mask(_typing_context: Any, row: Any, start: Any) -> Any:
    """A bit for each of `_MASK_BITS` entries of a contiguous array of float32."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        vector, mask = ir.VectorType(ir.FloatType(), _MASK_BITS), ir.IntType(_MASK_BITS)
        first = builder.gep(
            context.make_array(row)(context, builder, arguments[0]).data, arguments[1:]
        )
        entries = builder.load(builder.bitcast(first, vector.as_pointer()), align=4)
        flags = builder.bitcast(builder.fcmp_unordered("!=", entries, vector(None)), mask)
        return builder.zext(flags, ir.IntType(64))

    is_usable = row.layout == "C" and row.dtype == types.float32
    return (types.int64(row, types.intp), generate) if is_usable else None


class Sparse(NamedTuple):
    """A matrix in compressed sparse rows. Row r has the entries starts[r] to starts[r + 1]."""

    starts: NDArray[np.int64]
    columns: NDArray[np.int32]
    entries: Floats

    @classmethod
    def stacked(cls, parts: list[Self]) -> Self:
        lengths = [np.diff(each.starts) for each in parts]
        return cls(
            np.concatenate([[0], *lengths]).cumsum(),
            np.concatenate([each.columns for each in parts]),
            np.concatenate([each.entries for each in parts]),
        )

    def head(self, n_rows: int) -> Sparse:
        stop = self.starts[n_rows]
        return Sparse(self.starts[: n_rows + 1], self.columns[:stop], self.entries[:stop])

    def dense(self, n_columns: int) -> Floats:
        matrix = np.zeros((n_rows := len(self.starts) - 1, n_columns), np.float32)
        matrix[np.arange(n_rows).repeat(np.diff(self.starts)), self.columns] = self.entries
        return matrix


@kernel
def compress(row: Floats, columns: NDArray[np.int32], entries: Floats) -> int:
    """Write the positions and values of the row's non-zero entries, and return their number."""
    count = np.uint64(0)  # unsigned, so that Numba adds no check for a negative index
    rest = len(row) - len(row) % _MASK_BITS
    for start in range(0, rest, _MASK_BITS):
        mask = _non_zero_mask(row, start)
        while mask:
            columns[count] = start + trailing_zeros(mask)
            count, mask = count + np.uint64(1), mask & mask - 1
    for column in range(rest, len(row)):
        columns[count] = column
        count += np.uint64(row[column] != 0)
    for k in range(count):
        entries[k] = row[np.uint32(columns[k])]
    return int(count)


@kernel
def sparse(matrix: Floats) -> Sparse:
    starts = np.zeros(len(matrix) + 1, np.int64)
    columns, entries = np.empty(matrix.size, np.int32), np.empty(matrix.size, np.float32)
    for r in range(len(matrix)):
        starts[r + 1] = starts[r] + compress(matrix[r], columns[starts[r] :], entries[starts[r] :])
    return Sparse(starts, columns[: starts[-1]].copy(), entries[: starts[-1]].copy())


@kernel
def transposed(a: Sparse, rows: NDArray[np.int64], n_columns: int) -> Sparse:
    """The transpose of `a[rows]`, by a counting sort."""
    ends = np.zeros(n_columns + 2, np.int64)
    for r in rows:
        for column in a.columns[a.starts[r] : a.starts[r + 1]]:
            ends[np.uint32(column + 2)] += 1
    for column in range(n_columns):
        ends[column + 2] += ends[column + 1]
    columns, entries = np.empty(ends[-1], np.int32), np.empty(ends[-1], np.float32)
    for position, r in enumerate(rows):
        for k in range(np.uint64(a.starts[r]), np.uint64(a.starts[r + 1])):
            column = np.uint32(a.columns[k] + 1)
            slot = np.uint64(ends[column])
            columns[slot], entries[slot] = position, a.entries[k]
            ends[column] += 1
    return Sparse(ends[:-1], columns, entries)


@kernel
def add_sparse_product(out: Floats, a: Sparse, rows: NDArray[np.int64], b: Floats) -> None:
    """`out += a[rows] @ b`."""
    for position, r in enumerate(rows):
        first, last = a.starts[r], a.starts[r + 1]
        if first < last:
            add_rows(out[position], b, a.columns[first:last], a.entries[first:last])


@kernel
def add_product(out: Floats, a: Floats, b: Floats) -> None:
    """`out += a @ b`, where `a` may be a transposed view."""
    every, rest = np.arange(len(b)), len(out) % _BAND
    for r in range(rest, len(out), _BAND):
        add_rows(out[r : r + _BAND], b, every, a[r : r + _BAND])
    for r in range(rest):
        add_rows(out[r], b, every, a[r])
