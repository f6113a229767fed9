"""Conversions. One to an integer saturates, and turns NaN into zero."""

from __future__ import annotations

import functools
import math

from rocprof_py.gcd.engine.ir import Value, call, clamp, select
from rocprof_py.gcd.engine.semantics import ieee
from rocprof_py.gcd.engine.semantics.bits import pack, unsigned
from rocprof_py.gcd.engine.semantics.table import table


def limits(type_: str) -> tuple[int, int]:
    """The least and the greatest value of an integer type."""
    bits = int(type_[1:])
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if type_[0] == "i" else (0, (1 << bits) - 1)


def _to_integer(type_: str, value: Value) -> Value:
    least, most = limits(type_)
    # f32 cannot hold the greatest 32-bit integers, so it is clamped to the nearest below and mended
    # afterwards.
    inexact = value.bits == 32 and most > 1 << 24
    result = clamp(value, least, most - (most >> 24) if inexact else most).to(type_[0] + "32")
    result = select(value >= most + 1, most, result) if inexact else result
    return select(ieee.is_nan(value), 0, result) if least else result


def _normalised(type_: str, value: Value) -> Value:
    least, most = limits(type_)
    scaled = call("roundeven", clamp(value, -1 if least else 0, 1).to("f64") * most)
    return select(ieee.is_nan(value), 0, scaled.to("i32"))


def _half_toward_zero(value: Value) -> Value:
    nearest = ieee.to_half(value)
    return nearest - (abs(ieee.from_half(nearest)) > abs(value)).to("u32")


def _insert_byte(value: Value, position: Value, word: Value) -> Value:
    shift = (position & 3) << 3
    return word & ~(word.like(0xFF) << shift) | _to_integer("u8", call("roundeven", value)) << shift


def _byte_to_float(index: int, word: Value) -> Value:
    return word.field(8 * index, 8).view("i32").to("f32")


TABLE = table(
    {
        "v_cvt_f32_{i32,u32,f16,f64} v_cvt_f16_{f32,u16,i16}": lambda a: a.to("f32"),
        "v_cvt_f64_{i32,u32,f32}": lambda a: a.to("f64"),
        "v_cvt_i32_f{32,64}": functools.partial(_to_integer, "i32"),
        "v_cvt_u32_f{32,64}": functools.partial(_to_integer, "u32"),
        "v_cvt_i16_f16": functools.partial(_to_integer, "i16"),
        "v_cvt_u16_f16": functools.partial(_to_integer, "u16"),
        "v_cvt_flr_i32_f32": lambda a: _to_integer("i32", call("floor", a)),
        "v_cvt_rpi_i32_f32": lambda a: _to_integer("i32", call("floor", a.to("f64") + 0.5)),
        "v_cvt_off_f32_i4": lambda a: a.field(0, 4).to("f32") * math.ldexp(1, -4),
        **{f"v_cvt_f32_ubyte{n}": functools.partial(_byte_to_float, n) for n in range(4)},
        "v_cvt_norm_i16_f16": functools.partial(_normalised, "i16"),
        "v_cvt_norm_u16_f16": functools.partial(_normalised, "u16"),
        "v_cvt_pknorm_i16_f{16,32}": lambda a, b: pack(_normalised("i16", a), _normalised("i16", b)),
        "v_cvt_pknorm_u16_f{16,32}": lambda a, b: pack(_normalised("u16", a), _normalised("u16", b)),
        "v_cvt_pkrtz_f16_f32": lambda a, b: pack(_half_toward_zero(a), _half_toward_zero(b)),
        "v_cvt_pk_u8_f32 v_cvt_pkaccum_u8_f32": lambda a, position, word: _insert_byte(
            a, position, unsigned(word)
        ),
        "v_pack_b32_f16": lambda a, b: pack(ieee.to_half(a), ieee.to_half(b)),
    }
)
