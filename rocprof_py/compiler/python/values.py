"""Typed C++ expressions, and the conversions between them."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rocprof_py.compiler.python import types
from rocprof_py.compiler.python.types import (
    Array,
    Narrow,
    Optional,
    Pointer,
    Scalar,
    Static,
    Time,
    Tuple,
    Type,
    Unsupported,
)


@dataclass(frozen=True)
class Value:
    """The translation of a Python expression."""

    code: str
    type: Type
    constant: Any = None
    """Its value as a Python number, if that is known while compiling."""
    items: tuple[Value, ...] | None = None
    """The parts of a tuple, if they are at hand without unpacking it."""
    compound: bool = False
    """Whether the code needs parentheses to be an operand."""
    stable: bool = False
    """Whether the code can be evaluated again, for free and with no effect."""

    @property
    def operand(self) -> str:
        return f"({self.code})" if self.compound else self.code

    @property
    def static(self) -> Any:
        """The Python object that it stands for."""
        if not isinstance(self.type, Static):
            raise Unsupported(
                f"this has to be known when the kernel is compiled, but is a variable {self.type}"
            )
        return self.type.value

    @property
    def scalar(self) -> Scalar:
        if not isinstance(self.type, Scalar):
            hint = "A kernel works on one element at a time: index the array, or loop over it."
            remedy = hint if isinstance(self.type, Array) else None
            raise Unsupported(f"expected a number, not {self.type}", remedy=remedy)
        return self.type

    @property
    def array(self) -> Array:
        if not isinstance(self.type, Array):
            raise Unsupported(f"expected an array, not {self.type}")
        return self.type

    def integer(self, role: str) -> Value:
        """Itself, if it is an integer. `role` names it in the error otherwise."""
        if not isinstance(self.type, Scalar) or self.type.kind not in "biu":
            floating = isinstance(self.type, Scalar)
            remedy = "Convert it with int(), or divide with // in place of /." if floating else None
            raise types.Invalid(f"{role} has to be an integer, not {self.type}", remedy=remedy)
        return self

    def known(self, role: str) -> int:
        """The value of an integer that has to be a constant."""
        if self.integer(role).constant is None:
            remedy = "Use a literal, or a global or closure variable."
            raise types.Invalid(f"{role} has to be known when the kernel is compiled", remedy=remedy)
        return int(self.constant)


def static(thing: Any) -> Value:
    return Value("", Static(thing), stable=True)


NONE = static(None)


def effect(code: str) -> Value:
    """A call that returns nothing."""
    return Value(code, types.void)


def call(function: str, arguments: Sequence[Value], result: Type) -> Value:
    return Value(f"{function}({', '.join(argument.code for argument in arguments)})", result)


def number(value: Any, kind: Scalar | None = None) -> Value:
    """A literal, of its natural type unless one is given."""
    kind = kind or types.type_of_number(value)
    assert kind is not None
    with np.errstate(all="ignore"):
        exact = np.array(value.value if isinstance(value, enum.Enum) else value).astype(kind.dtype)[()]
    code = _literal(exact, kind)
    return Value(code, kind, exact.item(), compound=code.startswith("-"), stable=True)


def _literal(value: Any, kind: Scalar) -> str:
    if kind.kind == "b":
        return "true" if value else "false"
    if kind.kind == "c":
        return f"{kind.cpp}({number(value.real).code}, {number(value.imag).code})"
    if kind.kind == "f" and not math.isfinite(value):
        return f"{kind.cpp}({'NAN' if math.isnan(value) else 'INFINITY' if value > 0 else '-INFINITY'})"
    if kind.kind == "i" and value == np.iinfo(kind.dtype).min:
        return f"{kind.cpp}({int(value) + 1}L - 1)"
    suffixes = {"i32": "", "i64": "L", "u32": "U", "u64": "UL", "f32": "f", "f64": ""}
    return f"{value!s}{suffixes[kind.cpp]}" if kind.cpp in suffixes else f"{kind.cpp}({value.item()!r})"


def pack(items: Sequence[Value], names: tuple[str, ...] = ()) -> Value:
    """A tuple."""
    code = f"py::tuple({', '.join(item.code for item in items)})"
    kind = Tuple(tuple(item.type for item in items), names)
    return Value(code, kind, items=tuple(items), stable=all(item.stable for item in items))


def parts(value: Value) -> tuple[Value, ...]:
    """The items of a tuple, each of which evaluates the tuple again unless it is stable."""
    assert isinstance(value.type, Tuple)
    if value.items is not None:
        return value.items
    return tuple(
        Value(f"py::get<{position}>({value.code})", kind, stable=value.stable)
        for position, kind in enumerate(value.type.types)
    )


def cast(value: Value, target: Type) -> Value:
    """Convert as an assignment to an array element would."""
    source = value.type
    if source == target:
        return value
    if isinstance(target, Optional):
        return _optional(value, target)
    if isinstance(source, Optional):
        return cast(present(value), target)
    if isinstance(source, Narrow):
        return cast(Value(f"{value.operand}.widen()", types.float32, stable=value.stable), target)
    if isinstance(source, Scalar) and isinstance(target, Narrow) and source.kind != "c":
        exact = types.float32 if np.can_cast(source.dtype, np.float32) else types.float64
        return call(f"{target.cpp}::nearest", [cast(value, exact)], target)
    if isinstance(source, Time) and isinstance(target, Time):
        return _in_unit(value, source, target)
    if isinstance(target, Pointer) and (source in (types.int64, types.uint64) or isinstance(source, Pointer)):
        return Value(f"(({target.cpp}){value.operand})", target, stable=value.stable)
    if isinstance(source, Pointer | Time) and target in (types.int64, types.uint64):
        return Value(f"{target.cpp}({value.code})", target, stable=value.stable)
    if isinstance(source, Scalar) and isinstance(target, Scalar):
        if source.kind == "c" and target.kind not in "cb":
            raise Unsupported(f"cannot convert {source} to {target}", remedy="Take .real, .imag or abs().")
        if value.constant is not None:
            return number(source.dtype.type(value.constant), target)
        return Value(f"{target.cpp}({value.code})", target, stable=value.stable)
    if _same_fields(source, target):
        return Value(f"(({target.cpp}){value.operand})", target, stable=value.stable)
    if isinstance(source, Array) and isinstance(target, Array):
        alike = source.dtype == target.dtype or _same_fields(source.dtype, target.dtype)
        fits = alike and source.ndim == target.ndim
        if fits and (target.layout in (source.layout, "A") or (source.ndim == 1 and source.layout != "A")):
            view = f"as<'{target.layout}', {types.storage(target.dtype)}>()"
            return Value(f"{value.operand}.{view}", target, stable=value.stable)
    if isinstance(source, Tuple) and isinstance(target, Tuple) and len(source.types) == len(target.types):
        if value.items is None and not value.stable:
            converted = cast(Value("items", source, stable=True), target)
            return Value(f"[](auto items) {{ return {converted.code}; }}({value.code})", target)
        pairs = zip(parts(value), target.types, strict=True)
        return pack([cast(item, kind) for item, kind in pairs], target.names)
    raise Unsupported(f"cannot convert {source} to {target}")


def _same_fields(a: Type, b: Type) -> bool:
    """Whether they are records that differ at most in their alignment."""
    return isinstance(a, types.Record) and isinstance(b, types.Record) and a.dtype == b.dtype


def _optional(value: Value, target: Optional) -> Value:
    if value.type == types.void:
        return Value(f"({value.code or 'void()'}, {target.cpp}{{}})", target, stable=value.stable)
    if not isinstance(value.type, Optional):
        return Value(f"{target.cpp}{{{cast(value, target.type).code}, true}}", target, stable=value.stable)
    converted = cast(present(Value("items", value.type, stable=True)), target.type)
    body = f"return {target.cpp}{{{converted.code}, items.present}};"
    return Value(f"[](auto items) {{ {body} }}({value.code})", target)


def present(value: Value) -> Value:
    """What a value is when it is not None. If it is None, this is zero."""
    if not isinstance(value.type, Optional):
        return value
    return Value(f"{value.operand}.value", value.type.type, stable=value.stable)


def all_present(value: Value) -> Value:
    """As `present`, for the items of a tuple too. The member of an enum becomes its number."""
    return cast(value, types.plain(value.type))


def _in_unit(value: Value, source: Time, target: Time) -> Value:
    """A time in a finer unit. A date in months or years has no fixed length to scale by."""
    units = [np.datetime_data(kind.dtype) for kind in (source, target)]
    if source.dtype.kind == target.dtype.kind and units[0][0] == "generic":
        return Value(value.code, target, compound=value.compound)
    steps = [np.dtype(kind.dtype.str.replace("M8", "m8")) for kind in (source, target)]
    if source.dtype.kind != target.dtype.kind or not np.can_cast(steps[0], steps[1]):
        raise Unsupported(f"cannot convert {source} to {target}", remedy="Convert the data with astype.")
    factor = np.ones((), steps[0]).astype(steps[1]).view(np.int64)
    return Value(f"py::time_scale({value.code}, {factor}L)", target)


def regardless(value: Value, outcome: bool) -> Value:
    """A condition whose outcome is known, after a value that is evaluated for its effects."""
    known = number(outcome)
    return known if value.stable else Value(f"((void){value.operand}, {known.code})", types.boolean)


def truth(value: Value) -> Value:
    """A value as a condition."""
    if isinstance(value.type, Static):
        return number(bool(value.static))
    if isinstance(value.type, Tuple):
        return number(bool(value.type.types))
    if isinstance(value.type, types.Member) and value.type.always_true:
        return regardless(value, True)
    if isinstance(value.type, Optional):
        inner = truth(present(Value("items", value.type, stable=True)))
        return Value(
            f"[](auto items) {{ return items.present && {inner.operand}; }}({value.code})", types.boolean
        )
    if isinstance(value.type, Narrow):
        value = cast(value, types.float32)
    if value.scalar and value.constant is not None:
        return number(bool(value.constant))
    return cast(value, types.boolean)


def common(values: Sequence[Value]) -> list[Value]:
    """The values, converted to the one type that holds them all."""
    kind = types.unify(value.type for value in values)
    if kind is None:
        raise Unsupported(f"no type holds both {' and '.join(dict.fromkeys(repr(v.type) for v in values))}")
    return [cast(value, kind) for value in values]
