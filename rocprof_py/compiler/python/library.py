"""The functions of Python, `math`, `cmath`, `operator` and NumPy that kernels can call."""

from __future__ import annotations

import cmath
import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rocprof_py.compiler.device_code import quote
from rocprof_py.compiler.python import arrays, loops, operators, reductions, types
from rocprof_py.compiler.python.operators import binary
from rocprof_py.compiler.python.types import Array, Scalar, Static, Tuple, Unsupported
from rocprof_py.compiler.python.values import (
    NONE,
    Value,
    call,
    cast,
    common,
    effect,
    number,
    pack,
    static,
    truth,
)
from rocprof_py.compiler.python.writer import Writer
from rocprof_py.errors import RocprofError

Lowering = Callable[..., Value]
"""Takes the `Writer` and the call's arguments as values."""


class Intrinsic:
    """A function that exists only inside kernels."""

    def __init__(self, lower: Lowering, name: str | None = None) -> None:
        self.lower = lower
        self.__name__ = name or lower.__name__
        self.__doc__ = lower.__doc__

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        raise RocprofError(
            f"{self.__name__} can only be called inside a kernel",
            remedy="Decorate the function with @hip.jit, and launch it as function[blocks, threads](...).",
        )


def _slice(writer: Writer, first: Value, stop: Value | None = None, step: Value = NONE) -> Value:
    return static(arrays.Slice(*map(writer.snapshot, (first, stop, step) if stop else (NONE, first, NONE))))


def _tuple(writer: Writer, items: Value) -> Value:
    if not isinstance(items.type, Tuple):
        raise Unsupported(
            f"a tuple's length has to be known when the kernel is compiled, unlike that of {items.type}"
        )
    return pack(writer.unpack(items))


def _real(value: Value) -> Value:
    if value.scalar.kind == "c":
        raise Unsupported(
            "this function does not take complex numbers", remedy="Use cmath, or .real and .imag."
        )
    return value


def floating(*values: Value) -> list[Value]:
    """The arguments of a function of the device library, as float32 or float64."""
    kinds = [_real(value).scalar if value.scalar.kind in "fc" else types.float64 for value in values]
    kind = operators.widened(types.float32, *kinds)
    return [cast(value, kind) for value in values]


def math_function(name: str, *values: Value, result: types.Type | None = None) -> Value:
    arguments = floating(*values)
    value = call(f"::{name}", arguments, result or arguments[0].type)
    halves = result is None and all(item.type == types.float16 for item in values)
    return cast(value, types.float16) if halves else value


def _complex_type(value: Value) -> Scalar:
    return operators.widened(types.scalar("complex64"), value.scalar)


def _cmath(name: str, value: Value, result: types.Type | None = None) -> Value:
    return call(f"cmath::{name}", [cast(value, _complex_type(value))], result or _complex_type(value))


def _to_real(name: str, value: Value) -> Value:
    return _cmath(name, value, types.scalar(f"f{_complex_type(value).dtype.itemsize // 2}"))


def _abs(value: Value) -> Value:
    kind = value.scalar
    if kind.kind in "bu":
        return value
    if kind.kind == "i":
        return (
            number(abs(value.constant), kind)
            if value.constant
            else Value(f"{kind.cpp}(::abs({value.code}))", kind)
        )
    return _to_real("abs", value) if kind.kind == "c" else math_function("fabs", value)


def _ordered(function: str, a: Value, b: Value) -> Value:
    a, b = common([_real(a), _real(b)])
    return call(function, [a, b], a.type)


def _extreme(name: str) -> Lowering:
    def two(a: Value, b: Value) -> Value:
        a, b = common([a, b])
        if isinstance(a.constant, int) and isinstance(b.constant, int):
            return number({"min": min, "max": max}[name](a.constant, b.constant), a.scalar)
        return math_function(f"f{name}", a, b) if a.scalar.kind in "fc" else _ordered(f"py::{name}imum", a, b)

    def lower(writer: Writer, first: Value, *others: Value) -> Value:
        if isinstance(first.type, Array) and not others:
            return reductions.BY_NAME[name](writer, writer.hold(first))
        return functools.reduce(two, (first, *others) if others else writer.unpack(first))

    return lower


def _sum(writer: Writer, items: Value, start: Value | None = None) -> Value:
    if isinstance(items.type, Array):
        items = reductions.BY_NAME["sum"](writer, writer.hold(items))
    return functools.reduce(functools.partial(binary, "+"), writer.unpack(items), start or number(0))


def _round(writer: Writer, x: Value, ndigits: Value | None = None) -> Value:
    if ndigits is None:
        return cast(x if x.scalar.kind in "biu" else math_function("rint", x), types.int64)
    digits = cast(ndigits.integer("the number of digits"), types.int64)
    return cast(call("py::round_to", [*floating(x), digits], floating(x)[0].type), x.type)


def _complex(writer: Writer, real: Value, imag: Value | None = None) -> Value:
    if imag is None:
        return cast(real, _complex_type(real if real.scalar.kind in "fc" else number(0.0)))
    arguments = floating(real, imag)
    return call(_complex_type(arguments[0]).cpp, arguments, _complex_type(arguments[0]))


def _ord(writer: Writer, character: Value) -> Value:
    if not isinstance(character.static, str) or len(character.static) != 1:
        raise Unsupported("ord takes a string of one character")
    return number(ord(character.static))


def _divmod(writer: Writer, a: Value, b: Value) -> Value:
    a, b = writer.hold(a), writer.hold(b)
    return pack([binary("//", a, b), binary("%", a, b)])


def _print(writer: Writer, *values: Value, sep: Value | None = None, end: Value | None = None) -> Value:
    arguments: list[str] = []

    def convert(value: Value) -> str:
        if isinstance(value.type, types.Narrow):
            value = cast(value, types.float32)
        if isinstance(value.type, Static) and hasattr(value.static, "z"):  # threadIdx and its kin
            value = writer.lift(tuple(getattr(value.static, axis) for axis in "xyz"))
        if isinstance(value.type, Static):
            return str(value.static).replace("%", "%%")
        if isinstance(value.type, Tuple):
            items = [convert(item) for item in writer.unpack(value)]
            return f"({', '.join(items)}{',' * (len(items) == 1)})"
        if value.scalar.kind == "c":
            held = cast(writer.hold(value), types.scalar("complex128"))
            arguments.extend(f"{held.operand}.{part}" for part in ("real", "imag"))
            return "(%f%+fj)"
        if value.scalar.kind == "b":
            arguments.append(f'{value.operand} ? "True" : "False"')
            return "%s"
        arguments.append(cast(value, types.scalar(f"{value.scalar.kind}8")).code)
        return {"i": "%ld", "u": "%lu", "f": "%f"}[value.scalar.kind]

    text = convert(sep or static(" ")).join(map(convert, values)) + convert(end or static("\n"))
    return effect(f"printf({', '.join([quote(text), *arguments])})") if text else NONE


def _log(writer: Writer, x: Value, base: Value | None = None) -> Value:
    return (
        math_function("log", x)
        if base is None
        else binary("/", math_function("log", x), math_function("log", base))
    )


def _pow(x: Value, y: Value) -> Value:
    return binary("**", floating(x)[0], _real(y))


def _split(function: str, x: Value, second: Scalar | None = None) -> Value:
    (x,) = floating(x)
    return call(function, [x], Tuple((x.type, second or x.type)))


def _ldexp(x: Value, n: Value) -> Value:
    (x,) = floating(x)
    return call("::ldexp", [x, cast(n.integer("the exponent"), types.int32)], x.type)


def _scaled(factor: float) -> Callable[[Value], Value]:
    return lambda x: binary("*", floating(x)[0], number(factor, floating(x)[0].scalar))


def _gcd(a: Value, b: Value) -> Value:
    return _ordered("py::gcd", a.integer("gcd's argument"), b.integer("gcd's argument"))


def _polar(writer: Writer, z: Value) -> Value:
    held = writer.hold(z)
    return pack([_to_real("abs", held), _to_real("phase", held)])


def _rect(r: Value, phi: Value) -> Value:
    return call("cmath::rect", floating(r, phi), _complex_type(floating(r, phi)[0]))


def _pure(function: Callable[..., Value]) -> Lowering:
    """The lowering of a function that writes no statements."""
    if function.__code__.co_argcount == 1:
        return lambda writer, x: function(x)
    return lambda writer, x, y: function(x, y)


def _unary(name: str, result: types.Type | None = None) -> Lowering:
    return lambda writer, x: math_function(name, x, result=result)


def _binary(name: str) -> Lowering:
    return lambda writer, x, y: math_function(name, x, y)


def _on_complex(name: str, result: types.Type | None = None) -> Lowering:
    return lambda writer, z: _cmath(name, z, result)


def _on_either(name: str, result: types.Type | None = None) -> Lowering:
    return lambda writer, x: (
        _cmath(name, x, result) if x.scalar.kind == "c" else math_function(name, x, result=result)
    )


def _operator(symbol: str) -> Lowering:
    return lambda writer, a, b: binary(symbol, a, b)


def _numpy_operator(symbol: str) -> Lowering:
    """NumPy's functions keep narrow integers narrow, unlike the operators."""

    def lower(writer: Writer, a: Value, b: Value) -> Value:
        result = binary(symbol, a, b)
        narrow = common([a, b])[0].scalar
        keeps = narrow.kind in "iu" or (narrow.kind == "b" and symbol in ("+", "*"))
        return cast(result, narrow) if result.scalar.kind in "iu" and keeps else result

    return lower


def _logical(symbol: str) -> Lowering:
    return lambda writer, a, b: binary(symbol, truth(a), truth(b))


def _square(writer: Writer, x: Value) -> Value:
    held = writer.hold(x)
    return cast(binary("*", held, held), x.type)


def _ufunc(function: np.ufunc, lower: Lowering) -> Lowering:
    """A NumPy function of numbers, or of arrays with an output array after them."""

    def apply(writer: Writer, *values: Value, out: Value | None = None) -> Value:
        inputs, outputs = values[: function.nin], (*values[function.nin :], *([out] if out else ()))
        if len(inputs) < function.nin or len(outputs) > 1:
            raise Unsupported(f"{function.__name__} takes {function.nin} inputs and at most one output")
        if not outputs:
            return lower(writer, *inputs)
        target = writer.hold(outputs[0])
        arrays.elementwise(writer, target, inputs, functools.partial(lower, writer))
        return target

    return apply


def _limits(describe: Callable[[Any], Any], dtype: Value) -> Value:
    try:
        return static(describe(types.as_dtype(types.as_type(dtype.static))))
    except ValueError:
        raise Unsupported(f"{describe.__name__} does not describe {dtype.type}") from None


def _reduction(name: str) -> Lowering:
    def lower(writer: Writer, a: Value) -> Value:
        a = writer.hold(a)
        if isinstance(a.type, Scalar):
            a = writer.hold(Value(f"py::array(&{_stored(writer, a)}, 1)", Array(a.type, 1, "C")))
        return reductions.BY_NAME[name](writer, a)

    return lower


def _stored(writer: Writer, value: Value) -> str:
    variable = writer.variable("item", value.type)
    writer.emit(f"{variable.code} = {value.code};")
    return variable.code


def _isinstance(writer: Writer, thing: Value, classes: Value) -> Value:
    def matches(wanted: Any) -> bool:
        if wanted in _CLASSES:
            return isinstance(thing.type, Scalar) and thing.type.kind in _CLASSES[wanted]
        if wanted in (tuple, np.ndarray):
            return isinstance(thing.type, Tuple if wanted is tuple else Array)
        if isinstance(wanted, type) and issubclass(wanted, tuple):
            return isinstance(thing.type, Tuple) and thing.type.names == getattr(wanted, "_fields", None)
        if types.is_type(wanted) or types.named_by(wanted):
            return thing.type == types.as_type(wanted)
        if wanted not in (str, bytes, type(None)):
            raise Unsupported(f"isinstance cannot test for {wanted!r} in a kernel")
        return isinstance(thing.type, Static) and isinstance(thing.static, wanted)

    if isinstance(thing.type, types.Optional):
        raise Unsupported("isinstance cannot take a value that may be None", remedy="Test it with 'is None'.")
    writer.discard(thing)
    return number(any(matches(item.static) for item in writer.unpack(classes)))


def _in_order(symbol: str) -> Lowering:
    """NumPy's comparisons, which order complex numbers by their real parts first."""

    def lower(writer: Writer, a: Value, b: Value) -> Value:
        if symbol in ("==", "!=") or not any(map(_is_complex, (a, b))):
            return binary(symbol, a, b)
        a, b = map(writer.hold, common([a, b]))
        real, imag = ([arrays.attribute(writer, z, part) for z in (a, b)] for part in ("real", "imag"))
        ordered = binary("&", binary(symbol, *real), _no_nan(imag))
        return arrays.select(binary("==", *real), binary(symbol, *imag), ordered)

    return lower


def _is_complex(value: Value) -> bool:
    return isinstance(value.type, Scalar) and value.type.kind == "c"


def _no_nan(values: Sequence[Value]) -> Value:
    return functools.reduce(functools.partial(binary, "&"), (binary("==", x, x) for x in values))


def _numpy_extreme(name: str, skips_nan: bool) -> Lowering:
    def lower(writer: Writer, a: Value, b: Value) -> Value:
        a, b = common([a, b])
        if not _is_complex(a):
            floats = skips_nan and a.scalar.kind == "f"
            return math_function(f"f{name}", a, b) if floats else _ordered(f"py::{name}imum", a, b)
        a, b = writer.hold(a), writer.hold(b)
        first = _in_order(">=" if name == "max" else "<=")(writer, a, b)
        return arrays.select(_no_nan([b if skips_nan else a]), arrays.select(first, a, b), a)

    return lower


_CLASSES: dict[Any, str] = {
    **{bool: "b", int: "iu", float: "f", complex: "c"},
    **{np.integer: "iu", np.floating: "f", np.complexfloating: "c", np.number: "iufc"},
}
_BOTH = ["exp", "log", "log2", "log10", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh"]
_INVERSES = ["asin", "acos", "atan", "asinh", "acosh", "atanh"]
_REAL = ["exp2", "expm1", "log1p", "cbrt", "fabs", "floor", "ceil", "trunc"]
_TESTS = ["isnan", "isinf", "isfinite"]
_NUMPY_OPERATORS = {
    **{"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "floor_divide": "//", "remainder": "%"},
    **{"power": "**", "left_shift": "<<", "right_shift": ">>"},
    **{"bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"},
}
_NUMPY_COMPARISONS = {
    **{"equal": "==", "not_equal": "!=", "less": "<"},
    **{"less_equal": "<=", "greater": ">", "greater_equal": ">="},
}
_UFUNCS: dict[str, Lowering] = {
    **{name: _on_either(name) for name in _BOTH + _INVERSES},
    **{name: _on_either(name, types.boolean) for name in _TESTS},
    **{name: _unary(name) for name in (*_REAL, "rint")},
    **{name: _binary(name) for name in ("atan2", "hypot", "copysign", "fmod", "nextafter")},
    **{name: _in_order(symbol) for name, symbol in _NUMPY_COMPARISONS.items()},
    **{f"{name}imum": _numpy_extreme(name, skips_nan=False) for name in ("min", "max")},
    **{f"f{name}": _numpy_extreme(name, skips_nan=True) for name in ("min", "max")},
    **{name: _numpy_operator(symbol) for name, symbol in _NUMPY_OPERATORS.items()},
    **{f"logical_{name}": _logical(symbol) for name, symbol in (("and", "&"), ("or", "|"), ("xor", "^"))},
    **dict.fromkeys(("degrees", "rad2deg"), _pure(_scaled(180 / math.pi))),
    **dict.fromkeys(("radians", "deg2rad"), _pure(_scaled(math.pi / 180))),
    "logical_not": lambda writer, x: operators.unary("not", x),
    "negative": lambda writer, x: cast(operators.unary("-", x), x.type),
    "invert": lambda writer, x: cast(operators.unary("~", x), x.type),
    "sign": lambda writer, x: call("py::sign", [_real(x)], x.type),
    "absolute": _pure(_abs),
    "conjugate": arrays.conjugate,
    "square": _square,
    "gcd": _pure(_gcd),
    "ldexp": _pure(_ldexp),
    "signbit": _unary("signbit", types.boolean),
    "positive": lambda writer, x: x,
    "reciprocal": lambda writer, x: cast(binary("/", number(1, x.scalar), x), x.type),
    "float_power": lambda writer, x, y: binary("**", cast(x, operators.widened(types.float64, x.scalar)), y),
}

FUNCTIONS: dict[Any, Lowering] = {
    **loops.FUNCTIONS,
    abs: _pure(_abs),
    min: _extreme("min"),
    max: _extreme("max"),
    sum: _sum,
    round: _round,
    pow: _operator("**"),
    divmod: _divmod,
    print: _print,
    ord: _ord,
    complex: _complex,
    bool: _pure(truth),
    isinstance: _isinstance,
    slice: _slice,
    tuple: _tuple,
    operator.pos: lambda writer, x: operators.unary("+", x),
    operator.not_: lambda writer, x: operators.unary("not", x),
    operator.getitem: arrays.subscript,
    np.amin: _reduction("min"),
    np.amax: _reduction("max"),
    operator.neg: lambda writer, x: operators.unary("-", x),
    operator.invert: lambda writer, x: operators.unary("~", x),
    int: lambda writer, x: x if x.scalar.kind in "iu" else cast(x, types.int64),
    float: lambda writer, x: (
        number(float(x.static))
        if x.type in map(Static, ("inf", "-inf", "nan"))
        else cast(x, types.float32)
        if isinstance(x.type, types.Narrow)
        else floating(x)[0]
    ),
    **{getattr(math, name): _unary(name) for name in (*_BOTH, *_INVERSES, *_REAL, "erf", "erfc", "lgamma")},
    **{getattr(math, name): _unary(name, types.boolean) for name in _TESTS},
    **{
        getattr(math, name): _binary(name)
        for name in ("atan2", "hypot", "copysign", "fmod", "remainder", "nextafter")
    },
    math.log: _log,
    math.gamma: _unary("tgamma"),
    math.pow: _pure(_pow),
    math.ldexp: _pure(_ldexp),
    math.gcd: _pure(_gcd),
    math.degrees: _UFUNCS["degrees"],
    math.radians: _UFUNCS["radians"],
    math.frexp: lambda writer, x: _split("py::split_exponent", x, types.int32),
    math.modf: lambda writer, x: _split("py::split_fraction", x),
    **{getattr(cmath, name): _on_complex(name) for name in _BOTH + _INVERSES if hasattr(cmath, name)},
    **{getattr(cmath, name): _on_complex(name, types.boolean) for name in _TESTS},
    cmath.log: lambda writer, z, base=None: (
        binary("/", _cmath("log", z), _cmath("log", base)) if base else _cmath("log", z)
    ),
    cmath.phase: lambda writer, z: _to_real("phase", z),
    cmath.polar: _polar,
    cmath.rect: _pure(_rect),
    **{
        function: _operator(symbol) for symbol, function in (operators.BINARY | operators.COMPARISONS).items()
    },
    **{
        getattr(operator, f"i{function.__name__.rstrip('_')}"): _operator(symbol)
        for symbol, function in operators.BINARY.items()
    },
    **{getattr(np, name): _ufunc(getattr(np, name), lower) for name, lower in _UFUNCS.items()},
    **{getattr(np, name): _reduction(name) for name in reductions.BY_NAME},
    np.finfo: lambda writer, dtype: _limits(np.finfo, dtype),
    np.iinfo: lambda writer, dtype: _limits(np.iinfo, dtype),
    np.clip: lambda writer, a, a_min, a_max: _ordered(
        "py::minimum", _ordered("py::maximum", a, a_min), a_max
    ),
    np.real: lambda writer, z: arrays.attribute(writer, z, "real"),
    np.imag: lambda writer, z: arrays.attribute(writer, z, "imag"),
    np.round: lambda writer, x, decimals=None: _round(writer, x, decimals or number(0)),
}
