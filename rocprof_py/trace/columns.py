"""Work on Arrow columns: to and from NumPy, by distinct value, and without paying for absent columns."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from rocprof_py.trace.schema import TEXT

Ints = npt.NDArray[np.signedinteger[Any]]
Mask = npt.NDArray[np.bool_]
Array = Any
"""An Arrow array, chunked or not. pyarrow has no type annotations."""


def nulls(length: int, kind: pa.DataType) -> Array:
    """A column with no values. Its pages are never touched, so it takes no memory."""
    if pa.types.is_dictionary(kind):
        return pa.DictionaryArray.from_arrays(nulls(length, kind.index_type), pa.array([], kind.value_type))
    zeros = pa.py_buffer(np.zeros(length + 1, np.int64))
    return pa.Array.from_buffers(kind, length, [zeros] * kind.num_buffers, null_count=length)


def is_absent(column: Array) -> bool:
    return bool(column.null_count == len(column))


def whole(column: Array) -> Array:
    """The column as one array."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    if is_absent(column):
        return nulls(len(column), column.type)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def ints(column: Array, missing: int = -1) -> Ints:
    """An integer column as NumPy, with `missing` for nulls. Treat the result as read-only."""
    if is_absent(column):
        return np.broadcast_to(np.int64(missing), len(column))
    column = column.cast(pa.int64(), safe=False)
    return np.asarray(column.fill_null(missing) if column.null_count else column)


def floats(column: Array) -> npt.NDArray[np.float64]:
    """A numeric column as NumPy, with NaN for nulls."""
    return np.asarray(column.cast(pa.float64(), safe=False), dtype=np.float64)


def flags(column: Array) -> Mask:
    """A boolean column as NumPy, with false for nulls."""
    return np.asarray(column.fill_null(False), dtype=np.bool_)


def present(column: Array) -> Mask:
    return flags(column.is_valid())


def optional(values: Ints, missing: int = -1) -> Array:
    """The inverse of `ints`."""
    return pa.array(values, mask=values == missing)


def codes(column: Array) -> tuple[npt.NDArray[np.int32], list[str]]:
    """A text column as an index per row and the distinct strings. A null reads as the empty string."""
    column = whole(column)
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    distinct: dict[str, int] = {}
    entries = [*column.dictionary.to_pylist(), *([None] if column.null_count else [])]
    renumbered = np.array([distinct.setdefault(entry or "", len(distinct)) for entry in entries], np.int32)
    return renumbered[np.asarray(column.indices.fill_null(len(entries) - 1))], list(distinct)


def text(indices: npt.NDArray[Any], strings: Sequence[str | None]) -> Array:
    """The inverse of `codes`. A negative index or a string of None gives a null."""
    encoded = pa.array(strings, pa.string()).dictionary_encode()
    chosen = encoded.indices.take(pa.array(indices, mask=indices < 0))
    return pa.DictionaryArray.from_arrays(chosen, encoded.dictionary)


def repeated(value: object, length: int, kind: pa.DataType) -> Array:
    if value is None:
        return nulls(length, kind)
    if kind == TEXT:
        return pa.DictionaryArray.from_arrays(np.zeros(length, np.int32), pa.array([value], pa.string()))
    return pa.repeat(pa.scalar(value, kind), length)


def map_text(column: Array, function: Callable[[str], str | None]) -> Array:
    """Rewrite a text column, calling `function` once per distinct string."""
    indices, strings = codes(column)
    return text(indices, [function(string) for string in strings])


def matches(column: Array, predicate: Callable[[str], object]) -> Mask:
    """Which rows of a text column satisfy `predicate`, which is called once per distinct string."""
    indices, strings = codes(column)
    return np.array([bool(predicate(string)) for string in strings], np.bool_)[indices]


def among(column: Array, *wanted: str) -> Mask:
    return matches(column, wanted.__contains__)


def gather(column: Array, rows: npt.NDArray[Any]) -> Array:
    """The cells at `rows`, with a null where the row is negative."""
    if is_absent(column):
        return nulls(len(rows), column.type)
    return column.take(pa.array(rows, mask=rows < 0))


def select(table: pa.Table, rows: npt.NDArray[Any]) -> pa.Table:
    """The rows given by a mask or by their numbers."""
    if rows.dtype == np.bool_:
        if rows.all():
            return table
        rows = np.flatnonzero(rows)
    if len(rows) and rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all():
        return table.slice(rows[0], len(rows))
    return pa.table([gather(column, rows) for column in table.columns], schema=table.schema)


def with_columns(table: pa.Table, **columns: Array) -> pa.Table:
    """The table with these columns replaced, each keeping its type."""
    for name, values in columns.items():
        field = table.schema.field(name)
        if isinstance(values, np.ndarray):
            values = pa.array(values)
        table = table.set_column(table.schema.get_field_index(name), field, values.cast(field.type))
    return table


def first_of(*columns: Array) -> Array:
    """Row by row, the first value that is not null."""
    filled = [column for column in columns if not is_absent(column)] or [columns[0]]
    if len(filled) == 1 or not filled[0].null_count:
        return filled[0]
    kind = pa.string() if filled[0].type == TEXT else filled[0].type
    merged = pc.coalesce(*(column.cast(kind) for column in filled))
    return merged.dictionary_encode() if filled[0].type == TEXT else merged


def group_ids(keys: Iterable[npt.NDArray[Any]]) -> Ints:
    """A number per row, from 0, equal where all the keys are equal and ordered as the keys are."""
    ids: Ints | None = None
    for key in keys:
        if ids is None:
            ids = np.zeros(len(key), np.int64)
        if len(key) and key.min() != key.max():
            dense = _densify(key)
            ids = _densify(ids * (int(dense.max()) + 1) + dense) if ids.any() else dense
    assert ids is not None, "at least one key is needed"
    return ids


def _densify(key: npt.NDArray[Any]) -> Ints:
    encoded = pa.array(key).dictionary_encode()
    position = np.argsort(np.argsort(np.asarray(encoded.dictionary)))
    return position.take(np.asarray(encoded.indices, np.int32))


def groups(ids: npt.NDArray[Any]) -> list[Ints]:
    """The row numbers of each distinct id, in the order of the ids, each in ascending order."""
    if not len(ids):
        return []
    if ids.min() == ids.max():
        return [np.arange(len(ids))]
    order = np.argsort(ids, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(ids[order])) + 1)


def groups_of_both(left: Sequence[Ints], right: Sequence[Ints]) -> Iterator[tuple[Ints, Ints]]:
    """For each combination of keys that both sides have, the rows of each side that have it."""
    counts = len(left[0]), len(right[0])
    if not all(counts):
        return
    pairs = _telling(left, right)
    if not pairs:
        yield np.arange(counts[0]), np.arange(counts[1])
        return
    for members in groups(group_ids(np.concatenate(pair) for pair in pairs)):
        edge = int(np.searchsorted(members, counts[0]))
        if 0 < edge < len(members):
            yield members[:edge], members[edge:] - counts[0]


def _telling(left: Sequence[Ints], right: Sequence[Ints]) -> list[tuple[Ints, Ints]]:
    """The pairs of keys that are not one and the same value throughout."""
    return [(a, b) for a, b in zip(left, right, strict=True) if not a.min() == a.max() == b.min() == b.max()]


def occurrence(ids: npt.NDArray[Any]) -> Ints:
    """For each row, how many earlier rows have the same id."""
    order = np.argsort(ids, kind="stable")
    ordered = ids[order]
    counts = np.empty(len(ids), np.int64)
    counts[order] = np.arange(len(ids)) - np.searchsorted(ordered, ordered)
    return counts


def lookup(wanted: Sequence[npt.NDArray[Any]], available: Sequence[npt.NDArray[Any]]) -> Ints:
    """Join on several keys: for each wanted row the first available row with equal keys, or -1."""
    if not len(wanted[0]) or not len(available[0]):
        return np.full(len(wanted[0]), -1)
    pairs = _telling(wanted, available) or [(wanted[0], available[0])]
    if len(pairs) == 1:
        left, right = pairs[0]
    else:
        left, right = np.split(group_ids(np.concatenate(pair) for pair in pairs), [len(wanted[0])])
    if len(left) == len(right) and (left == right).all() and (right[1:] > right[:-1]).all():
        return np.arange(len(left))
    order = np.argsort(right, kind="stable")
    found = order[np.minimum(np.searchsorted(right[order], left), len(right) - 1)]
    return np.where(right[found] == left, found, -1)
