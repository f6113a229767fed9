"""Protobuf's wire format for a column of messages at once, several times faster than message objects.

Each function gives a piece for `column_text.join`. A null value gives a null piece.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rocprof_py.formats.io import column_text
from rocprof_py.formats.io.column_text import Piece
from rocprof_py.trace import columns
from rocprof_py.trace.columns import Array

_VARINT, _FIXED64, _DELIMITED = 0, 1, 2


def _one_varint(value: int) -> bytes:
    value %= 1 << 64
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def _binary(data: np.typing.NDArray[np.uint8], lengths: columns.Ints, like: Array) -> Array:
    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    validity = like.is_valid().buffers()[1] if like.null_count else None
    return pa.Array.from_buffers(
        pa.binary(), len(lengths), [validity, pa.py_buffer(offsets), pa.py_buffer(data)]
    )


def _varints(values: Array | int) -> Piece:
    if isinstance(values, int):
        return _one_varint(values)
    values = pa.array(values) if isinstance(values, np.ndarray) else columns.whole(values)
    if (only := columns.constant(values)) is not None:
        return _one_varint(only)
    rest = columns.ints(values, 0).astype(np.uint64)
    width = len(_one_varint(int(rest.max(initial=0))))
    septets = np.empty((len(rest), width), np.uint8)
    used = np.ones((len(rest), width), np.bool_)
    for position in range(width):
        septets[:, position] = rest & 0x7F
        rest >>= 7
        if position + 1 < width:
            used[:, position + 1] = rest != 0
    septets[:, :-1] |= used[:, 1:].view(np.uint8) << 7
    return _binary(septets[used], used.sum(axis=1), values)


def integer(field: int, values: Array | int) -> Piece:
    return column_text.join([_one_varint(field << 3 | _VARINT), _varints(values)])


def fixed64(field: int, values: Array) -> Piece:
    """Doubles, or integers in eight bytes."""
    values = columns.whole(values)
    data = np.ascontiguousarray(values.fill_null(0)).view(np.uint8)
    return column_text.join(
        [_one_varint(field << 3 | _FIXED64), _binary(data, np.full(len(values), 8), values)]
    )


def delimited(field: int, *pieces: Piece) -> Piece:
    """A nested message made of these fields, or a string."""
    body = column_text.join(pieces)
    length = len(body) if isinstance(body, bytes) else pc.binary_length(body)
    return column_text.join([_one_varint(field << 3 | _DELIMITED), _varints(length), body])
