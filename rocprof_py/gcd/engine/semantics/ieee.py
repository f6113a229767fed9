"""The anatomy of floating-point numbers."""

from __future__ import annotations

from typing import NamedTuple

from rocprof_py.gcd.engine.ir import Value, call, join, select
from rocprof_py.gcd.engine.semantics.bits import signed, unsigned


class Format(NamedTuple):
    fraction_bits: int
    bias: int

    @property
    def least_normal(self) -> float:
        return 2.0 ** (1 - self.bias)

    @property
    def top_exponent(self) -> int:
        """The exponent field of infinities and NaNs."""
        return 2 * self.bias + 1


FORMATS = {16: Format(10, 15), 32: Format(23, 127), 64: Format(52, 1023)}


def fma(a: Value, b: Value | float, c: Value | float) -> Value:
    return call("fma", a, b, c)


def is_nan(value: Value) -> Value:
    return value.compare("uno", value)


def exponent(value: Value) -> Value:
    """The biased exponent field, as an i32."""
    layout = FORMATS[value.bits]
    top = value.halves()[1] if value.bits == 64 else unsigned(value)
    return signed(top >> layout.fraction_bits % 32 & layout.top_exponent)


def power_of_two(power: Value, type_: str) -> Value:
    """Two to an i32 power within the type's normal range."""
    layout = FORMATS[int(type_[1:])]
    top = (power + layout.bias) << layout.fraction_bits % 32
    return (join(top.like(0), top) if type_ == "f64" else top).view(type_)


def flushed(value: Value, bits: int | None = None) -> Value:
    """A denormal becomes a zero of the same sign.

    `bits` names a narrower format that the value stands for.
    """
    return select(
        abs(value) < FORMATS[bits or value.bits].least_normal, call("copysign", value.like(0), value), value
    )


def from_half(word: Value) -> Value:
    """The f32 that the low 16 bits of a word stand for."""
    return word.to("u16").view("f16").to("f32")


def to_half(value: Value) -> Value:
    """An f32 rounded to f16, in the low bits of a u32."""
    return value.to("f16").view("u16").to("u32")


def to_odd_f32(value: Value) -> Value:
    """An f64 narrowed so that rounding it again, to f16, is the same as rounding it once."""
    narrow = value.to("f32")
    back = narrow.to("f64")
    truncated = unsigned(narrow) - (abs(back) > abs(value)).to("u32")
    return (truncated | back.compare("one", value).to("u32")).view("f32")
