"""From decoded records to columns, which takes as long as the decoding unless it is done with care."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from rocprof_py.trace.columns import Array, Ints


@functools.cache
def _getter(path: str) -> Callable[[list[Any]], list[Any]]:
    """Python reads an attribute that its code names three times as fast as `attrgetter` does."""
    getter: Callable[[list[Any]], list[Any]] = eval(f"lambda records: [record.{path} for record in records]")
    return getter


def each(records: list[Any], path: str) -> list[Any]:
    """A field of each record. `path` is as for `attrgetter`, and never comes from a file."""
    return _getter(path)(records)


def ints(records: list[Any], path: str) -> Ints:
    """A field of the type `int`."""
    return np.fromiter(each(records, path), np.int64, len(records))


def integers(values: list[Any]) -> Array:
    """Values that are never bools or floats as a column. Raises as Arrow does for text or a huge number."""
    count = len(values)
    is_constant = count > 0 and values[0] is values[-1] and values.count(values[0]) == count
    if is_constant and values[0] is None:
        return pa.nulls(count, pa.int64())
    try:
        data = (
            struct.pack("q", values[0]) * count if is_constant else struct.Struct(f"{count}q").pack(*values)
        )
    except struct.error:
        return pa.array(values, pa.int64())
    return pa.Array.from_buffers(pa.int64(), count, [None, pa.py_buffer(data)])


def floats(records: list[Any], path: str) -> npt.NDArray[np.float64]:
    """A field of the type `float`, with NaN for None."""
    return np.fromiter(each(records, path), np.float64, len(records))
