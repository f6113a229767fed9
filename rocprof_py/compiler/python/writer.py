"""Collecting the lines, variables and names of the generated C++."""

from __future__ import annotations

import contextlib
import enum
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from rocprof_py.compiler.device_code import quote
from rocprof_py.compiler.python import types
from rocprof_py.compiler.python.types import Static, Tuple, Type
from rocprof_py.compiler.python.values import Value, call, cast, number, pack, parts, static

_RESERVED = """
    alignas alignof and_eq asm auto bitand bitor bool case catch char compl const constexpr const_cast
    decltype default delete do double dynamic_cast enum explicit export extern false float friend goto
    inline int long mutable namespace new noexcept not_eq nullptr operator or_eq private protected public
    register reinterpret_cast short signed sizeof static static_assert static_cast struct switch template
    this throw true typedef typeid typename typeof union unsigned using virtual void volatile wchar_t xor
    xor_eq char16_t char32_t thread_local linux unix main printf threadIdx blockIdx blockDim gridDim py
    cmath items index i8 i16 i32 i64 u8 u16 u32 u64 f16 f32 f64 c64 c128 NULL NAN INFINITY
"""
_MAYBE_A_MACRO = re.compile(r"_|hip[A-Z]|[A-Z]+_[A-Z0-9_]+$")


class Names:
    """Hands out C++ identifiers that are as close to the Python ones as they can be."""

    def __init__(self) -> None:
        self._taken = set(_RESERVED.split())

    def fresh(self, wish: str) -> str:
        stem = re.sub(r"\W", "_", wish, flags=re.ASCII)
        stem = f"v{stem}" if _MAYBE_A_MACRO.match(stem) else stem
        name, count = stem, 1
        while name in self._taken:
            count += 1
            name = f"{stem}_{count}"
        self._taken.add(name)
        return name


@dataclass
class Lines:
    """A stretch of C++ that can still be added to, as the conversions before a join are."""

    depth: int
    line: int = 0
    """The Python line that additions are charged to by default."""
    entries: list[tuple[int, str] | Lines] = field(default_factory=list)

    def add(self, text: str, line: int | None = None) -> None:
        self.entries.append((line or self.line, text))

    def __iter__(self) -> Iterator[tuple[int, str]]:
        """Each line of C++, indented, after its line of Python."""
        for entry in self.entries:
            if isinstance(entry, Lines):
                yield from entry
            else:
                yield entry[0], "  " * self.depth + entry[1]


def with_line_directives(path: str, lines: Iterable[tuple[int, str]]) -> str:
    """C++ whose errors and line table cite the Python source, with a line for each of its lines."""
    output: list[str] = []
    expected = None
    for line, text in lines:
        if line + 1 == expected and not text.lstrip().startswith("}"):
            output[-1] += f" {text.lstrip()}"
            continue
        if line != expected:
            output.append(f"#line {line}" if output else f"#line {line} {quote(path)}")
        output.append(text)
        expected = line + 1
    return "\n".join(output)


def identifiers(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))


@dataclass(frozen=True)
class Notice:
    """A warning about a line of a kernel."""

    message: str
    path: str
    line: int


class Raised(NamedTuple):
    kind: type[BaseException]
    arguments: tuple[Any, ...]
    function: str
    path: str
    line: int


@dataclass
class Unit:
    """What the functions of one kernel share."""

    names: Names = field(default_factory=Names)
    tables: dict[int, tuple[Any, Value, str]] = field(default_factory=dict)
    """For each captured NumPy array, by its id: the array, its value in the kernel and its definition."""
    warp_assumptions: dict[Notice, None] = field(default_factory=dict)
    """Places that assume 32 lanes. They matter only if the kernel talks across lanes."""
    uses_lanes: bool = False
    cooperative: bool = False
    linked: dict[str, None] = field(default_factory=dict)
    """The C++ that defines the functions of `declare_device`."""
    generated: dict[str, str] = field(default_factory=dict)
    """The LLVM assembly that extensions wrote, by the name of the function in it."""
    borrowed: list[object] = field(default_factory=list)
    """The device arrays whose addresses are in the code."""
    exceptions: list[Raised] | None = None
    """What the kernel may raise on the host, if it is to."""
    fast_math: bool = False


class Register:
    """A built-in variable of the device, such as `threadIdx.x`."""

    def __init__(self, value: Value, *, concerns_lanes: bool = False) -> None:
        self.value = value
        self.concerns_lanes = concerns_lanes


class Writer:
    """The C++ of one function, while it is written."""

    def __init__(self, unit: Unit, function_name: str, path: str, line: int) -> None:
        self.unit = unit
        self.function_name = function_name
        self.path = path
        self.line = line
        self.lines = Lines(depth=1)
        self.declarations: dict[str, str] = {}
        """By name. Only those that the finished function mentions are kept."""

    def emit(self, text: str) -> None:
        self.lines.add(text, self.line)

    def slot(self, indent: int = 0) -> Lines:
        """A place here that is filled later."""
        slot = Lines(self.lines.depth + indent, self.line)
        self.lines.entries.append(slot)
        return slot

    @contextlib.contextmanager
    def into(self, lines: Lines) -> Iterator[Lines]:
        outer, self.lines = self.lines, lines
        try:
            yield lines
        finally:
            self.lines = outer

    def declare(self, wish: str, pattern: str) -> str:
        """Declare a variable at the top of the function. `{}` in the pattern is its name."""
        name = self.unit.names.fresh(wish)
        self.declarations[name] = pattern.replace("{}", name, 1)
        return name

    def take_declarations(self, text: str) -> str:
        """Move the variables of some C++ out of this function, for a text that becomes one of its own."""
        return " ".join(
            self.declarations.pop(name) for name in sorted(identifiers(text) & self.declarations.keys())
        )

    def variable(self, wish: str, kind: Type) -> Value:
        return Value(self.declare(wish, f"{kind.cpp} {{}}{{}};"), kind, stable=True)

    def hold(self, value: Value) -> Value:
        """The value, computed here once, so that it can be mentioned many times."""
        return value if value.stable else self.snapshot(value)

    def snapshot(self, value: Value, wish: str = "t") -> Value:
        """As `hold`, and safe from later assignments to the variables in it too."""
        if value.items is not None and isinstance(value.type, Tuple):
            return pack([self.snapshot(item, wish) for item in value.items], value.type.names)
        if isinstance(value.type, Static):
            self.discard(value)
            return static(value.static)
        if value.constant is not None:
            return number(value.constant, value.scalar)
        held = self.variable(wish, value.type)
        self.emit(f"{held.code} = {value.code};")
        return held

    def in_order(self, computations: Iterable[Callable[[], Value]]) -> list[Value]:
        """Values from left to right. Those before one that needs statements are computed ahead of them."""
        values: list[Value] = []
        held = 0
        for compute in computations:
            with self.into(Lines(self.lines.depth, self.line)) as statements:
                value = compute()
            if statements.entries:
                values[held:], held = map(self.snapshot, values[held:]), len(values)
                self.lines.entries.append(statements)
            values.append(value)
        return values

    def discard(self, value: Value) -> None:
        """Evaluate for the effects alone."""
        if value.items is not None:
            for item in value.items:
                self.discard(item)
        elif value.code and not value.stable:
            # C++ would read `f32(f());` as a declaration.
            self.emit(f"{value.code};" if value.type == types.void else f"(void){value.operand};")

    def unpack(self, value: Value) -> tuple[Value, ...]:
        """The items of a tuple; anything else counts as a tuple of one."""
        if not isinstance(value.type, Tuple):
            return (value,)
        return parts(value if value.items is not None else self.hold(value))

    def assumes_32_lanes(self, message: str) -> None:
        self.unit.warp_assumptions[Notice(message, self.path, self.line)] = None

    def raising(self, kind: type[BaseException], *arguments: Any) -> str:
        """A statement that ends the wave, and leaves the host an exception to raise."""
        assert self.unit.exceptions is not None
        self.unit.exceptions.append(Raised(kind, arguments, self.function_name, self.path, self.line))
        return f"py::raise(py_raised, {len(self.unit.exceptions)});"

    def checked(self, value: Value, test: str, kind: type[BaseException], message: str) -> Value:
        """A value, which under `debug` raises unless a C++ test holds. `{0}` in the test is the value."""
        if self.unit.exceptions is None:
            return value
        value = self.hold(value)
        self.emit(f"if (!({test.format(value.operand)})) {self.raising(kind, message)}")
        return value

    def lift(self, thing: Any, name: str = "table") -> Value:
        """The value of a Python object that a kernel captures. Numbers and NumPy arrays are frozen."""
        if isinstance(thing, Register):
            self.unit.uses_lanes |= thing.concerns_lanes
            return thing.value
        if types.type_of_number(thing) is not None:
            return number(thing)
        if isinstance(thing, enum.Enum) and isinstance(thing.value, tuple):
            return self.lift(thing.value, name)
        if isinstance(thing, np.datetime64 | np.timedelta64):
            return replace(number(thing.view(np.int64)), type=types.Time(thing.dtype), constant=None)
        if isinstance(thing, np.generic) and thing.dtype.name in types.NARROW:
            return cast(number(float(thing.item())), types.from_dtype(thing.dtype))
        if isinstance(thing, np.void):
            table = self._table(np.array([thing]), name)
            return Value(f"{table.operand}.data", table.array.dtype, stable=True)
        if isinstance(thing, tuple):
            return pack([self.lift(item, name) for item in thing], getattr(thing, "_fields", ()))
        if not isinstance(thing, type) and hasattr(thing, "__cuda_array_interface__"):
            return self._device_array(thing)
        if isinstance(thing, np.ndarray):
            return self._table(thing, name) if thing.ndim else self.lift(thing[()])
        return static(thing)

    def _device_array(self, owner: Any) -> Value:
        described = owner.__cuda_array_interface__
        element = types.from_dtype(getattr(owner, "dtype", None) or described["typestr"])
        shape, strides = tuple(described["shape"]) or (1,), described.get("strides")
        kind = types.Array(element, len(shape), "A" if strides else "C")
        strides = strides or [
            math.prod(shape[axis + 1 :]) * element.dtype.itemsize for axis in range(kind.ndim)
        ]
        self.unit.borrowed.append(owner)
        data = f"py::in_global_memory<{types.storage(element)}>({described['data'][0]}UL)"
        lists = ", ".join(f"{{{', '.join(map(str, numbers))}}}" for numbers in (shape, strides))
        return Value(f"{kind.cpp}{{{data}, {lists}}}", kind, compound=True, stable=True)

    def _table(self, array: np.ndarray[Any, Any], wish: str) -> Value:
        if id(array) not in self.unit.tables:
            element, name = types.from_dtype(array.dtype), self.unit.names.fresh(wish)
            content = "".join(f"\\{byte:o}" for byte in array.tobytes())
            definition = f'alignas(16) static __device__ const char {name}[] = "{content}";'
            data = Value(f"({types.storage(element)}*){name}", element)
            kind = types.Array(element, array.ndim, "C", readonly=True)
            value = call("py::array", [data, *map(number, array.shape)], kind)
            self.unit.tables[id(array)] = array, replace(value, stable=True), definition
        return self.unit.tables[id(array)][1]
