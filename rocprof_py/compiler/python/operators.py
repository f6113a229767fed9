"""Python's operators on numbers, with Numba's result types."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable
from typing import Any

from rocprof_py.compiler.python import times, types
from rocprof_py.compiler.python.types import Narrow, Scalar, Time, Unsupported
from rocprof_py.compiler.python.values import Value, call, cast, common, number, pack, regardless, truth

BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_FUNCTIONS = {"//": "py::floordiv", "%": "py::mod", "<<": "py::shift_left", ">>": "py::shift_right"}


def widened(*kinds: Scalar) -> Scalar:
    """The type of arithmetic on numbers. Integers always widen to 64 bits."""
    if all(kind.kind in "biu" for kind in kinds):
        return types.uint64 if all(kind.kind == "u" for kind in kinds) else types.int64
    result = types.unify(map(types.plain, kinds))
    assert isinstance(result, Scalar)
    return result


def in_float32(compute: Callable[..., Value], *values: Value) -> Value:
    """A function of narrow floats. Its result is rounded to their type, if all have the same."""
    result = compute(*(cast(v, types.float32) if isinstance(v.type, Narrow) else v for v in values))
    alike = len({value.type for value in values}) == 1 and result.type == types.float32
    return cast(result, values[0].type) if alike else result


def binary(symbol: str, left: Value, right: Value) -> Value:
    if isinstance(left.type, Time) or isinstance(right.type, Time):
        return times.binary(symbol, (BINARY | COMPARISONS)[symbol], left, right)
    if isinstance(left.type, Narrow) or isinstance(right.type, Narrow):
        return in_float32(lambda a, b: binary(symbol, a, b), left, right)
    if symbol in COMPARISONS:
        return _compare(symbol, left, right)
    result = _result_type(symbol, left.scalar, right.scalar)
    if (folded := _fold(symbol, left, right, result)) is not None:
        return folded
    # There is no FP16 library: such functions are computed in FP32 and rounded.
    working = types.float32 if result == types.float16 and symbol in ("//", "%", "**") else result
    a = cast(left, working)
    if symbol == "**":
        return cast(_power(a, right), result)
    b = cast(right, types.int64 if symbol in ("<<", ">>") else working)
    if symbol in _FUNCTIONS:
        return cast(call(_FUNCTIONS[symbol], [a, b], working), result)
    if result == types.boolean:
        return Value(f"bool({a.operand} {symbol} {b.operand})", result)
    return Value(f"{a.operand} {symbol} {b.operand}", result, compound=True)


def _result_type(symbol: str, a: Scalar, b: Scalar) -> Scalar:
    result = widened(a, b)
    integers = result.kind in "iu"
    bitwise = symbol in ("&", "|", "^", "<<", ">>")
    if (bitwise and not integers) or (symbol in ("//", "%") and result.kind == "c"):
        raise Unsupported(f"{symbol} is not defined for {a} and {b}")
    if symbol in ("<<", ">>"):
        return widened(a)
    if bitwise and a == b == types.boolean:
        return a
    if symbol == "/" and integers:
        return types.float64
    return a if symbol == "**" and a.kind == "f" and b.kind in "biu" else result


def _fold(symbol: str, left: Value, right: Value, result: Scalar) -> Value | None:
    """The result of arithmetic on integer constants, which shapes and tuple indices need."""
    a, b = left.constant, right.constant
    if not (isinstance(a, int) and isinstance(b, int) and result.kind in "biu"):
        return None
    if symbol in ("**", "<<", ">>") and not 0 <= b < 64:
        return None
    with contextlib.suppress(ZeroDivisionError):
        return number(BINARY[symbol](a, b) % (1 << 64), result)
    return None


def _power(base: Value, exponent: Value) -> Value:
    kind = base.scalar
    if exponent.scalar.kind in "biu":
        if kind.kind != "f" or exponent.constant is not None:
            return call("py::power", [base, cast(exponent, widened(exponent.scalar))], kind)
    elif kind.kind == "f" and exponent.constant == 2:
        return call("py::power", [base, number(2)], kind)
    return call("cmath::pow" if kind.kind == "c" else "::pow", [base, cast(exponent, kind)], kind)


def _compare(symbol: str, left: Value, right: Value) -> Value:
    if "c" in (left.scalar.kind, right.scalar.kind) and symbol not in ("==", "!="):
        raise Unsupported(f"complex numbers cannot be compared with {symbol}")
    if symbol in ("==", "!=") and types.unify([left.type, right.type]) is None:  # Members of two enums
        return regardless(pack([left, right]), symbol == "!=")
    a, b = common([left, right])
    if a.constant is not None and b.constant is not None:
        return number(COMPARISONS[symbol](a.constant, b.constant))
    if {left.scalar.kind, right.scalar.kind} == {"i", "u"} and a.scalar.kind == "f":
        return Value(f"__int128({left.code}) {symbol} __int128({right.code})", types.boolean, compound=True)
    return Value(f"{a.operand} {symbol} {b.operand}", types.boolean, compound=True)


def unary(symbol: str, value: Value) -> Value:
    if isinstance(value.type, Narrow):
        return in_float32(lambda wide: unary(symbol, wide), value)
    if isinstance(value.type, Time) and symbol in ("+", "-"):
        return binary("*", value, number(int(f"{symbol}1")))
    if symbol == "not" or (symbol == "~" and value.type == types.boolean):
        condition = truth(value)
        known = condition.constant is not None
        return number(not condition.constant) if known else Value(f"!{condition.operand}", types.boolean)
    if symbol == "~":
        value.integer("the operand of ~")
    kind = value.scalar
    if kind.kind == "u" and kind.bitwidth < 64:  # As in Numba, it wraps in its own width before it widens.
        return cast(cast(unary(symbol, cast(value, types.uint64)), kind), types.uint64)
    value = cast(value, widened(kind))
    if symbol == "+":
        return value
    if value.constant is not None:
        result = -value.constant if symbol == "-" else ~value.constant
        return number(result % (1 << 64) if isinstance(result, int) else result, value.scalar)
    return Value(f"{symbol}{value.operand}", value.type, compound=True)
