"""The three instructions that make a Newton iteration into a correctly rounded division.

`v_div_scale` moves the operands away from the ends of the exponent range and says in its mask whether the
quotient changed with them, `v_div_fmas` undoes that in the last step, and `v_div_fixup` supplies the special
cases. Ordinary operands pass through all three, so everything else is kept off the usual path.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from rocprof_py.gcd.engine.ir import Value, call, rarely, select
from rocprof_py.gcd.engine.semantics.bits import unsigned
from rocprof_py.gcd.engine.semantics.ieee import FORMATS, exponent, fma, is_nan
from rocprof_py.gcd.engine.semantics.table import table


class _Scaling(NamedTuple):
    factor: float
    large_quotient: int
    """The difference of exponents from which the quotient is in danger of overflowing."""


_SCALING = {32: _Scaling(2.0**64, 96), 64: _Scaling(2.0**128, 768)}


def _extreme(denominator: Value, numerator: Value) -> Value:
    """Whether either operand, or their quotient, is near an end of the exponent range."""
    layout, scaling = FORMATS[numerator.bits], _SCALING[numerator.bits]
    top, bottom = exponent(numerator), exponent(denominator)

    def outside(value: Value, least: int, most: int) -> Value:
        return (value - least).view("u32") > most - least

    return (
        outside(top, layout.fraction_bits + 2, 2 * layout.bias)
        | outside(bottom, 1, 2 * layout.bias - 2)
        | outside(top - bottom, 2 - layout.bias, scaling.large_quotient - 1)
    )


def _scale(value: Value, denominator: Value, numerator: Value) -> tuple[Value, ...]:
    layout, scaling = FORMATS[value.bits], _SCALING[value.bits]
    no = value.builder.constant(0, "u1")

    def scaled() -> tuple[Value, Value]:
        up, down = value * scaling.factor, value * (1 / scaling.factor)
        top, bottom = exponent(numerator), exponent(denominator)
        tiny_reciprocal = bottom >= 2 * layout.bias - 1
        tiny_quotient = top - bottom <= 1 - layout.bias
        cases = (
            (numerator.eq(0) | denominator.eq(0), value.like(math.nan), no),
            (top - bottom >= scaling.large_quotient, select(value.eq(denominator), up, value), ~no),
            (bottom.eq(0), up, no),
            (tiny_reciprocal & tiny_quotient, select(value.eq(denominator), down, value), ~no),
            (tiny_reciprocal, down, no),
            (tiny_quotient, select(value.eq(numerator), up, value), ~no),
            (top <= layout.fraction_bits + 1, up, no),
        )
        result, changed = value, no
        for condition, outcome, flag in reversed(cases):
            result, changed = select(condition, outcome, result), select(condition, flag, changed)
        return result, changed

    # A zero numerator is too common in real data to count as rare.
    zero = numerator.eq(0)
    return rarely(_extreme(denominator, numerator) & ~zero, (select(zero, math.nan, value), no), scaled)


def _last_step(residual: Value, reciprocal: Value, quotient: Value, changed: Value) -> Value:
    layout, factor = FORMATS[quotient.bits], _SCALING[quotient.bits].factor
    plain = fma(residual, reciprocal, quotient)

    def rescaled() -> tuple[Value]:
        # A result that will be denormal must be rounded once, at its final spacing. Adding the number that
        # becomes the least normal one gives the sum that spacing.
        anchor = call("copysign", quotient.like(layout.least_normal * factor), quotient)
        coarse = quotient + anchor
        denormal = (coarse + fma(residual, reciprocal, quotient - (coarse - anchor))) - anchor
        smaller = select(abs(quotient) < abs(anchor), denormal, plain) * (1 / factor)
        return (select(changed, select(abs(quotient) >= 2, plain * factor, smaller), plain),)

    return rarely(changed, (plain,), rescaled)[0]


def _fix_up(quotient: Value, denominator: Value, numerator: Value) -> Value:
    layout = FORMATS[quotient.bits]
    sign = (unsigned(denominator) ^ unsigned(numerator)).view(quotient.type)
    zero = numerator.eq(0)

    def with_sign(magnitude: Value) -> Value:
        return call("copysign", magnitude, sign)

    def special() -> tuple[Value]:
        huge_top, huge_bottom = abs(numerator).eq(math.inf), abs(denominator).eq(math.inf)
        underflows = exponent(numerator) - exponent(denominator) < -(layout.bias + layout.fraction_bits)
        magnitude = select(is_nan(quotient), math.inf, abs(quotient))
        magnitude = select(zero | huge_bottom | underflows, 0, magnitude)
        magnitude = select(denominator.eq(0) | huge_top, math.inf, magnitude)
        invalid = (zero & denominator.eq(0)) | (huge_top & huge_bottom)
        result = select(invalid, -math.nan, with_sign(magnitude))
        return (select(is_nan(numerator) | is_nan(denominator), numerator + denominator, result),)

    usual = with_sign(select(zero, 0, quotient))
    unusual = _extreme(denominator, select(zero, 1, numerator)) | (is_nan(quotient) & ~zero)
    return rarely(unusual, (usual,), special)[0]


TABLE = table(
    {
        "v_quotient_f{32,64}": lambda denominator, numerator: numerator / denominator,  # See quotients.py.
        "v_div_scale_f{32,64}": _scale,
        "v_div_fmas_f{32,64}": _last_step,
        "v_div_fixup_f{16,32,64} v_div_fixup_legacy_f16": _fix_up,
    }
)
