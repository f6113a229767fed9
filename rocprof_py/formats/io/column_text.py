"""Building the bytes of a file a column at a time, with Arrow's string kernels."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rocprof_py import meter
from rocprof_py.trace import columns
from rocprof_py.trace.columns import Array

BATCH_ROWS = 16_384
Piece = Any
"""A column, or one string or bytes value that every row shares."""


def batches(length: int) -> Iterator[slice]:
    for start in range(0, length, BATCH_ROWS):
        yield slice(start, min(start + BATCH_ROWS, length))
        meter.advance(min(BATCH_ROWS, length - start))


def join(pieces: Iterable[Piece]) -> Piece:
    """Row by row, the pieces end to end. A null in any piece makes that row null."""
    merged: list[Piece] = []
    for piece in pieces:
        if merged and {type(piece), type(merged[-1])} <= {str, bytes}:
            merged[-1] += piece
        else:
            merged.append(piece)
    if len(merged) == 1:
        return merged[0]
    is_text = isinstance(merged[0], str) or getattr(merged[0], "type", None) == pa.string()
    return pc.binary_join_element_wise(*merged, "" if is_text else b"")


def or_nothing(piece: Piece) -> Piece:
    """The piece with its nulls made empty."""
    if isinstance(piece, str | bytes) or not piece.null_count:
        return piece
    return piece.fill_null("" if piece.type == pa.string() else b"")


def payload(strings: Array) -> memoryview:
    """The values of a string or binary array end to end, without a copy."""
    _, offsets, data = strings.buffers()
    bounds = np.frombuffer(offsets, np.int32)[strings.offset :]
    return memoryview(data or b"")[bounds[0] : bounds[len(strings)]]


def write_rows(file: IO[bytes], rows: Piece, count: int) -> None:
    if isinstance(rows, str | bytes):
        file.write((rows.encode() if isinstance(rows, str) else rows) * count)
    else:
        file.write(payload(columns.whole(rows)))


def plain(column: Array) -> Piece:
    """Integers in decimal, booleans as in JSON and text as it is."""
    if (value := columns.constant(column)) is not None:
        return str(value)
    return columns.whole(column.cast(pa.string()))


def formatted(column: Array, format_value: Callable[[Any], str]) -> Array:
    """Numbers as text, calling `format_value` once per distinct one."""
    encoded = columns.whole(column).dictionary_encode()
    texts = pa.array([format_value(value) for value in encoded.dictionary.to_pylist()], pa.string())
    return texts.take(encoded.indices)


def csv_quoted(column: Array) -> Piece:
    strings = columns.whole(column.cast(pa.string()))
    if (np.frombuffer(payload(strings), np.uint8) == ord('"')).any():
        strings = pc.replace_substring(strings, '"', '""')
    return join(['"', strings, '"'])


def json_escaped(column: Array) -> Piece:
    """As `plain`, and fit to stand between the quotes of a JSON string."""
    strings = plain(column)
    if pa.types.is_integer(column.type):
        return strings
    data = np.frombuffer(payload(strings), np.uint8)
    if len(data) and (data.min() < ord(" ") or (data == ord('"')).any() or (data == ord("\\")).any()):
        return formatted(strings, lambda value: msgspec.json.encode(value).decode()[1:-1])
    return strings
