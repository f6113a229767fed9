"""Reciprocals, roots and transcendentals.

Hardware approximates these to about one unit in the last place, by tables that are not published. Here they
are computed in f64 and rounded, without the host's math library, so that every host gives the same bits.
In single precision they know no denormals, as on hardware.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from rocprof_py.gcd.engine.ir import Value, call, clamp, maximum, select
from rocprof_py.gcd.engine.semantics import ieee
from rocprof_py.gcd.engine.semantics.bits import signed
from rocprof_py.gcd.engine.semantics.floating import frexp, ldexp
from rocprof_py.gcd.engine.semantics.table import table

# Taylor series, long enough for an error below 2^-40 on the reduced ranges.
_EXP2 = [math.log(2) ** n / math.factorial(n) for n in range(11)]
_LOG2 = [2 / math.log(2) / (2 * n + 1) for n in range(8)]
_SINE = [(-1) ** n * math.tau ** (2 * n + 1) / math.factorial(2 * n + 1) for n in range(9)]

_TWO_OVER_PI_BITS = 1201


def _polynomial(coefficients: Sequence[float], x: Value) -> Value:
    return functools.reduce(
        lambda total, c: ieee.fma(total, x, c), coefficients[-2::-1], x.like(coefficients[-1])
    )


def _exp2(value: Value) -> Value:
    x = clamp(value, -200, 200)
    whole = call("roundeven", x)
    result = _polynomial(_EXP2, (x - whole).to("f64")) * ieee.power_of_two(whole.to("i32"), "f64")
    return select(ieee.is_nan(value), value, result.to("f32"))


def _log2(value: Value) -> Value:
    mantissa, power = frexp(value)
    low = mantissa < math.sqrt(0.5)
    mantissa = select(low, mantissa * 2, mantissa).to("f64")
    ratio = (mantissa - 1) / (mantissa + 1)
    result = ieee.fma(_polynomial(_LOG2, ratio * ratio), ratio, (power - low.to("u32")).to("f64")).to("f32")
    result = select(value < math.inf, result, value)
    return select(value.eq(0), -math.inf, select(value < 0, math.nan, result))


def _sine_within_a_quarter(turns: Value) -> Value:
    return (_polynomial(_SINE, turns * turns) * turns).to("f32")


def _sine(turns: Value) -> Value:
    """The argument is in revolutions."""
    x = (turns - call("roundeven", turns)).to("f64")
    folded = select(abs(x) > 0.25, call("copysign", x.like(0.5), x) - x, x)
    return select(turns.eq(0), turns, _sine_within_a_quarter(folded))


def _cosine(turns: Value) -> Value:
    return _sine_within_a_quarter(0.25 - abs(turns - call("roundeven", turns)).to("f64"))


def _reciprocal_root(value: Value) -> Value:
    return (1 / call("sqrt", value.to("f64"))).to(value.type)


def _without_denormals(function: Callable[[Value], Value]) -> Callable[[Value], Value]:
    return lambda value: ieee.flushed(function(ieee.flushed(value)))


@functools.cache
def _two_over_pi() -> list[int]:
    """The fraction bits of 2/π that the hardware holds, in 64-bit words, from Machin's formula."""
    precision = _TWO_OVER_PI_BITS + 64

    def arctan_of_inverse(x: int) -> int:
        return sum(
            (-1) ** (n % 2) * ((1 << precision) // x ** (2 * n + 1) // (2 * n + 1)) for n in range(300)
        )

    pi = 16 * arctan_of_inverse(5) - 4 * arctan_of_inverse(239)
    words = -(-_TWO_OVER_PI_BITS // 64)
    fraction = (2 << precision + _TWO_OVER_PI_BITS) // pi << 64 * words - _TWO_OVER_PI_BITS
    return [fraction >> 64 * (words - 1 - n) & (1 << 64) - 1 for n in range(words)]


def _trig_preop(value: Value, segment: Value) -> Value:
    """53 bits of 2/π: that segment of the part which matters for reducing this argument."""
    exponent = ieee.exponent(value)
    shift = signed(segment & 31) * 53 + maximum(exponent - 1077, 0)

    def word(index: Value) -> Value:
        found = value.builder.constant(0, "u64")
        for position, bits in enumerate(_two_over_pi()):
            found = select(index.eq(position), bits, found)
        return found

    window = call("fshl", word(shift >> 6), word((shift >> 6) + 1), (shift & 63).to("u64"))
    return ldexp((window >> 11).to("f64"), signed(select(exponent >= 1968, 128, 0)) - 53 - shift)


_FUNCTIONS: dict[str, Callable[[Value], Value]] = {
    "rcp": lambda a: 1 / a,
    "rsq": _reciprocal_root,
    "sqrt": functools.partial(call, "sqrt"),
    "exp": _exp2,
    "log": _log2,
}

TABLE = table(
    {
        **{f"v_{name}_f{{16,64}}": function for name, function in _FUNCTIONS.items()},
        **{
            f"v_{name}{{,_iflag,_legacy}}_f32": _without_denormals(function)
            for name, function in _FUNCTIONS.items()
        },
        "v_sin_f{16,32}": _sine,
        "v_cos_f{16,32}": _cosine,
        "v_trig_preop_f64": _trig_preop,
    }
)
