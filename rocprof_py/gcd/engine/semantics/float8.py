"""Conversions of 8-bit floats. They have no infinity and no negative zero, whose code is their one NaN."""

from __future__ import annotations

import functools
import math

from rocprof_py.gcd.engine.ir import Value, join, minimum, select
from rocprof_py.gcd.engine.semantics.bits import unsigned
from rocprof_py.gcd.engine.semantics.ieee import FORMATS, Format, is_nan
from rocprof_py.gcd.engine.semantics.table import table

_KINDS = {"fp8": Format(3, 8), "bf8": Format(2, 16)}
_SINGLE = FORMATS[32]
_NAN, _GREATEST = 0x80, 0x7F


def _dropped_bits(kind: Format) -> int:
    return _SINGLE.fraction_bits - kind.fraction_bits


def _rebias(kind: Format) -> int:
    return _SINGLE.bias - kind.bias << _SINGLE.fraction_bits


def _least_denormal(kind: Format) -> float:
    return math.ldexp(kind.least_normal, -kind.fraction_bits)


def _widened(kind: Format, word: Value) -> Value:
    code = word & _GREATEST
    normal = ((code << _dropped_bits(kind)) + _rebias(kind)).view("f32")
    denormal = code.view("i32").to("f32") * _least_denormal(kind)
    magnitude = select(code < 1 << kind.fraction_bits, denormal, normal)
    return select((word & 0xFF).eq(_NAN), math.nan, select((word & _NAN).ne(0), -magnitude, magnitude))


def _widened_pair(kind: Format, word: Value) -> Value:
    return join(_widened(kind, word), _widened(kind, word >> 8))


def _narrowed(kind: Format, value: Value, random: Value | None, saturates: Value) -> Value:
    """To the nearest, or else toward zero after the top bits of `random` are added to those that are lost."""
    dropped, magnitude = _dropped_bits(kind), abs(value)
    # The code, with the bits that it has no room for as a fraction. A denormal may lose further ones.
    scaled = minimum(magnitude, kind.least_normal) * (2.0**dropped / _least_denormal(kind))
    whole, is_small = scaled.to("i32"), magnitude < kind.least_normal
    exact = select(is_small, unsigned(whole), unsigned(magnitude) - _rebias(kind))
    if random is None:
        ties_up = exact >> dropped & 1 | (is_small & (whole.to("f32") < scaled)).to("u32")
        code = exact + ties_up + ((1 << dropped - 1) - 1) >> dropped
    else:
        code = exact + (random >> 32 - dropped) >> dropped
    code = select(saturates & ~is_nan(value), minimum(code, _GREATEST), code)
    return select(code > _GREATEST, _NAN, select(code.eq(0), 0, code | unsigned(value) >> 24 & _NAN))


def _narrowed_pair(kind: Format, a: Value, b: Value, saturates: Value) -> Value:
    return _narrowed(kind, a, None, saturates) | _narrowed(kind, b, None, saturates) << 8


TABLE = table(
    {
        pattern.format(name): functools.partial(function, kind)
        for name, kind in _KINDS.items()
        for pattern, function in (
            ("v_cvt_f32_{}", _widened),
            ("v_cvt_pk_f32_{}", _widened_pair),
            ("v_cvt_pk_{}_f32", _narrowed_pair),
            ("v_cvt_sr_{}_f32", _narrowed),
        )
    }
)
