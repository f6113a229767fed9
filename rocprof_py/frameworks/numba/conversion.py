"""The types of a kernel's values as Numba's own objects. `types.as_type` goes the other way."""

from __future__ import annotations

import os
import sys
from typing import Any

from rocprof_py.compiler.python import types
from rocprof_py.compiler.python.values import Value


def has_numba() -> bool:
    """Whether `numba` is the real package."""
    return hasattr(sys.modules["numba"], "__file__")


def is_numbas(path: str) -> bool:
    """Whether a file is part of the installed Numba."""
    return path.startswith(sys.modules["numba"].__path__[0] + os.sep)


def numba_type(kind: types.Type) -> Any:
    if not has_numba():
        return kind
    numba = sys.modules["numba"]
    match kind:
        case types.Scalar() | types.Time() | types.Record():
            return numba.types.float16 if kind == types.float16 else numba.from_dtype(kind.dtype)
        case types.Array(element, ndim, layout, readonly):
            return numba.types.Array(numba_type(element), ndim, layout, readonly)
        case types.Foreign(origin):
            return origin
        case types.Tuple(items):
            return numba.types.Tuple(list(map(numba_type, items)))
        case types.Pointer(element):
            return numba.types.CPointer(numba_type(element))
        case types.Static(None):
            return numba.types.none
        case types.Static(str() as text):
            return numba.types.literal(text)
        case types.Static(thing) if (named := types.named_by(thing)) is not None:
            return numba.types.NumberClass(numba_type(named))
    return numba.types.Opaque(repr(kind))


def type_of_value(value: Value, literal: bool) -> Any:
    """With `literal`, a known integer has a type of its own."""
    if literal and isinstance(value.constant, int) and has_numba():
        return sys.modules["numba"].types.literal(value.constant)
    return numba_type(value.type)
