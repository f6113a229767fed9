"""Floating-point arithmetic. Half precision is computed in f32, which rounds no differently."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable

from rocprof_py.gcd.engine.ir import Value, call, clamp, maximum, minimum, rarely, select
from rocprof_py.gcd.engine.semantics import ieee
from rocprof_py.gcd.engine.semantics.bits import signed
from rocprof_py.gcd.engine.semantics.ieee import FORMATS, flushed, fma, is_nan
from rocprof_py.gcd.engine.semantics.integer import median
from rocprof_py.gcd.engine.semantics.table import table


def _fma_half(a: Value, b: Value, c: Value) -> Value:
    return ieee.to_odd_f32(fma(a.to("f64"), b.to("f64"), c.to("f64")))


def _mad(a: Value, b: Value, c: Value) -> Value:
    """Rounded twice, and without denormals whatever the mode."""
    return flushed(flushed(flushed(a) * flushed(b)) + flushed(c))


def _mad_half(a: Value, b: Value, c: Value) -> Value:
    product = flushed((flushed(a, 16) * flushed(b, 16)).to("f16").to("f32"), 16)
    return flushed(product + flushed(c, 16), 16)


def _multiply_legacy(a: Value, b: Value) -> Value:
    """Zero times anything is zero."""
    return select(a.eq(0) | b.eq(0), 0, a * b)


def _median(a: Value, b: Value, c: Value) -> Value:
    return select(is_nan(a) | is_nan(b) | is_nan(c), minimum(minimum(a, b), c), median(a, b, c))


def _fraction(value: Value, bits: int | None = None) -> Value:
    below_one = 1 - 2.0 ** -(FORMATS[bits or value.bits].fraction_bits + 1)
    part = value - call("floor", value)
    return select(part > below_one, below_one, part)


def ldexp(value: Value, power: Value) -> Value:
    if value.bits == 32:
        return (value.to("f64") * ieee.power_of_two(clamp(power, -400, 400), "f64")).to("f32")

    def in_steps() -> tuple[Value]:
        # The last step alone may enter the denormals, so that the result is rounded once.
        scaled, rest = value, clamp(power, -2200, 2200)
        for _ in range(2):
            step = signed(select(rest > 1023, 1023, select(rest < -1022, -969, 0)))
            scaled, rest = scaled * ieee.power_of_two(step, "f64"), rest - step
        return (scaled * ieee.power_of_two(rest, "f64"),)

    return rarely((power > 1023) | (power < -1022), (value * ieee.power_of_two(power, "f64"),), in_steps)[0]


def frexp(value: Value) -> tuple[Value, Value]:
    """A mantissa from 0.5 up to 1 and its exponent. Zero, infinity and NaN give themselves and 0."""
    layout = FORMATS[value.bits]
    small = ieee.exponent(value).eq(0)
    normal = select(small, value * 2.0**64, value)
    field = layout.top_exponent << layout.fraction_bits
    mantissa = (normal.view(f"u{value.bits}") & ~field | (layout.bias - 1) << layout.fraction_bits).view(
        value.type
    )
    power = ieee.exponent(normal) - (layout.bias - 1) - select(small, 64, 0)
    regular = value.ne(0) & (abs(value) < math.inf)
    return select(regular, mantissa, value), select(regular, power, 0)


def _dot2(flush: Callable[[Value, int], Value], a: Value, b: Value, c: Value) -> Value:
    total = flush(c, 32).to("f64")
    for shift in (0, 16):
        first, second = (flush(ieee.from_half(word >> shift), 16) for word in (a, b))
        total = total + (first * second).to("f64")
    return flush(total.to("f32"), 32)


def _cube(x: Value, y: Value, z: Value) -> tuple[Value, ...]:
    """The face of a cube that a direction points at, its two coordinates, and twice the major axis."""
    on_z = (abs(z) >= abs(x)) & (abs(z) >= abs(y))
    on_y = abs(y) >= abs(x)
    faces = (
        (select(z < 0, z.like(5), 4), select(z < 0, -x, x), -y, z * 2),
        (select(y < 0, y.like(3), 2), x, select(y < 0, -z, z), y * 2),
        (select(x < 0, x.like(1), 0), select(x < 0, z, -z), -y, x * 2),
    )
    return tuple(
        select(on_z, by_z, select(on_y, by_y, by_x)) for by_z, by_y, by_x in zip(*faces, strict=True)
    )


def _cube_part(index: int, x: Value, y: Value, z: Value) -> Value:
    return _cube(x, y, z)[index]


TABLE = table(
    {
        "v_add_f{16,32,64} v_pk_add_f{16,32}": operator.add,
        "v_sub_f{16,32}": operator.sub,
        "v_subrev_f{16,32}": lambda a, b: b - a,
        "v_mul_f{16,32,64} v_pk_mul_f{16,32}": operator.mul,
        "v_mul_legacy_f32": _multiply_legacy,
        "v_fma{,c}_f{32,64} v_fma{mk,ak}_f32 v_pk_fma_f32 v_fma_mix_f32": fma,
        "v_fma{,_legacy,_mixlo,_mixhi}_f16 v_pk_fma{,c}_f16": _fma_half,
        "v_{mad,mac,madmk,madak}_f32": _mad,
        "v_{mad,mac,madmk,madak,mad_legacy}_f16": _mad_half,
        "v_mad_legacy_f32": lambda a, b, c: flushed(
            flushed(_multiply_legacy(flushed(a), flushed(b))) + flushed(c)
        ),
        "v_min_f{16,32,64} v_pk_min_f16": minimum,
        "v_max_f{16,32,64} v_pk_max_f16": maximum,
        "v_med3_f{16,32}": _median,
        "v_trunc_f{16,32,64}": functools.partial(call, "trunc"),
        "v_ceil_f{16,32,64}": functools.partial(call, "ceil"),
        "v_floor_f{16,32,64}": functools.partial(call, "floor"),
        "v_rndne_f{16,32,64}": functools.partial(call, "roundeven"),
        "v_fract_f{32,64}": _fraction,
        "v_fract_f16": functools.partial(_fraction, bits=16),
        "v_ldexp_f{16,32,64}": ldexp,
        "v_frexp_mant_f{16,32,64}": lambda a: frexp(a)[0],
        "v_frexp_exp_i32_f{32,64} v_frexp_exp_i16_f16": lambda a: frexp(a)[1],
        "v_dot2{,c}_f32_f16": functools.partial(_dot2, lambda value, _: value),
        "v_dot2{,c}_f32_f16_flushed": functools.partial(_dot2, flushed),
        **{
            f"v_cube{part}_f32": functools.partial(_cube_part, n)
            for n, part in enumerate(("id", "sc", "tc", "ma"))
        },
    }
)
