"""What a lane's variables and registers hold, and how that is shown."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rocprof_py.errors import RocprofError
from rocprof_py.gcd.debugging.live_waves import Frame, Wave
from rocprof_py.gcd.debugging.symbols import BUILT_INS, Scope, Variable
from rocprof_py.gcd.debugging.types import NAMED, Type, array_of, pointer_to
from rocprof_py.gcd.isa.instruction import EXEC, M0, PRIVATE_APERTURE, SCC, SHARED_APERTURE, VCC

SPACES = {"global": 0, "generic": 0, "local": SHARED_APERTURE, "private_lane": PRIVATE_APERTURE}
_SIGNPOST = "pyvar_"
_MOST_ELEMENTS = 200
_PYTHON_ELEMENTS = 6
_POSITION = Type("dim3", 12, "struct")
_POSITION.members = {axis: (4 * index, NAMED["unsigned"]) for index, axis in enumerate("xyz")}


class OptimisedOut(RocprofError):
    """A variable is in scope, and DWARF does not say where it is."""


@dataclass(frozen=True)
class Value:
    """It lies at a generic address, or is given as data."""

    type: Type
    address: int | None = None
    data: bytes = b""

    def part(self, offset: int, kind: Type) -> Value:
        if self.address is not None:
            return Value(kind, self.address + offset)
        if not 0 <= offset <= len(self.data) - kind.size:
            raise RocprofError("the index is beyond the value")
        return Value(kind, None, self.data[offset : offset + kind.size])


def number_as(kind: Type, number: float) -> Value:
    if kind.kind == "f":
        return Value(kind, None, np.array(number, f"f{kind.size}").tobytes())
    whole = bool(number) if kind.kind == "b" else int(number)
    return Value(kind, None, (whole % (1 << 8 * kind.size)).to_bytes(kind.size, "little"))


def address_text(address: int) -> str:
    spaces = (name for name, base in SPACES.items() if base and base == address >> 32 << 32)
    return next((f"{name}#{address & 0xFFFF_FFFF:#x}" for name in spaces), f"{address:#x}")


class Lane:
    """One work-item, in one frame."""

    def __init__(self, wave: Wave, number: int, frame: Frame) -> None:
        self.wave, self.number, self.frame = wave, number, frame
        self.is_python = _is_translated(frame)
        self.was_needed = False
        """Whether anything that was asked for could differ between lanes."""

    def bytes_of(self, value: Value) -> bytes:
        if value.address is None:
            return value.data
        self.was_needed |= value.address >> 32 << 32 == PRIVATE_APERTURE
        return self.wave.read(value.address, value.type.size, self.number)

    def number_of(self, value: Value) -> Any:
        kind = value.type
        if kind.kind == "array" and value.address is not None:
            return value.address
        if kind.kind in ("array", "struct", "void"):
            raise RocprofError(f"a value of type {kind.name} is not a number")
        if kind.kind == "f":
            return float(np.frombuffer(self.bytes_of(value), f"f{kind.size}")[0])
        return int.from_bytes(self.bytes_of(value), "little", signed=kind.kind == "i")

    def member(self, value: Value, name: str) -> Value:
        value = self.pointee(value) if value.type.kind == "pointer" else value
        if name == "size" and value.type.is_python_array:
            return number_as(NAMED["long"], math.prod(self.numbers(value, "shape")))
        if name not in value.type.members:
            raise RocprofError(f"{value.type.name} has no member {name}")
        return self.referent(value.part(*value.type.members[name]))

    def pointee(self, value: Value) -> Value:
        if value.type.kind not in ("pointer", "reference", "array"):
            raise RocprofError(f"a value of type {value.type.name} points to nothing")
        is_array = value.type.kind == "array"
        return (
            value.part(0, value.type.target) if is_array else Value(value.type.target, self.number_of(value))
        )

    def referent(self, value: Value) -> Value:
        return self.pointee(value) if value.type.kind == "reference" else value

    def numbers(self, array: Value, name: str) -> list[int]:
        return np.frombuffer(self.bytes_of(self.member(array, name)), np.int64).tolist()  # type: ignore[no-any-return]

    def element(self, value: Value, indices: list[int]) -> Value:
        if not value.type.is_python_array:
            for index in indices:
                if self.is_python and value.type.kind == "array":
                    index = _within([index], [value.type.count])[0]
                target = self.pointee(value).type
                whole = value if value.type.kind == "array" else self.pointee(value)
                value = whole.part(index * target.size, target)
            return value
        shape, strides, first = (
            self.numbers(value, "shape"),
            self.numbers(value, "strides"),
            self.member(value, "data"),
        )
        offset = sum(at * stride for at, stride in zip(_within(indices, shape), strides, strict=True))
        return self.pointee(first).part(offset, first.type.target)

    # Names

    def variables(self) -> Iterator[Variable]:
        """Those in scope, the innermost first."""
        scope = self.frame.place.scope
        while scope:
            yield from scope.variables
            scope = None if scope.is_function else scope.parent

    def named(self) -> Iterator[Variable]:
        """Those that the source has. A Python kernel has signposts to where its variables now are."""
        if not self.is_python:
            yield from self.variables()
            return
        by_place = {item.offset: item for item in self.variables() if not item.name.startswith(_SIGNPOST)}
        for post in (item for item in self.variables() if item.name.startswith(_SIGNPOST)):
            name = bytes.fromhex(post.name.removeprefix(_SIGNPOST).partition("_")[0]).decode()
            try:
                offset = self.number_of(self.value_of(post)) - PRIVATE_APERTURE - self.frame.base
            except OptimisedOut:
                yield post._replace(name=name)
                continue
            if offset in by_place:
                yield by_place[offset]._replace(name=name)

    def lookup(self, name: str) -> Value:
        if name.startswith("$"):
            return self._register(name[1:])
        own = {item.name: item for item in reversed(list(self.named()))}
        if name in own:
            return self.value_of(own[name])
        if "this" in own and name in own["this"].type.target.members:
            return self.member(self.value_of(own["this"]), name)
        return self._built_in(name) if name in BUILT_INS else self._global(name)

    def _global(self, name: str) -> Value:
        """As C++ finds it from the function's namespace."""
        scope, known = self.frame.place.scope, self.wave.symbols.globals
        path = scope.function.namespaces if scope else []
        for full in ("::".join([*path[:depth], name]) for depth in range(len(path), -1, -1)):
            if full in known:
                return Value(known[full][1], self.wave.execution.plan.kernel.module.base + known[full][0])
        remedy = None if any(self.variables()) else "Variables need a build with -g -O0."
        if self.is_python:
            remedy = (
                "It may not be assigned yet. Constants are compiled into a kernel, and have no name there."
            )
        raise RocprofError(f"there is no {name} here", remedy=remedy)

    def value_of(self, variable: Variable) -> Value:
        scope, plan = self.frame.place.scope, self.wave.execution.plan
        assert scope is not None
        if variable.constant is not None:
            return number_as(variable.type, variable.constant)
        if variable.offset is not None and scope.is_unoptimised:
            if self.frame.pc < self.wave.symbols.body(scope.function):
                raise OptimisedOut(f"{variable.name} is not in its place yet")
            return self.referent(Value(variable.type, PRIVATE_APERTURE + self.frame.base + variable.offset))
        shared = self.wave.symbols.lds_offsets(scope.outermost, plan.kernel.info.descriptor.lds_bytes)
        if variable in scope.outermost.variables and scope.outermost.is_kernel and variable.name in shared:
            return Value(variable.type, SHARED_APERTURE + shared[variable.name])
        raise OptimisedOut(f"{variable.name} is optimised out")

    def at_entry(self, name: str) -> Value:
        """A kernel's argument as it was launched, which no optimisation can take away."""
        scope: Scope | None = self.wave.frames[-1].place.scope
        variables = scope.outermost.variables if scope and scope.outermost.is_kernel else []
        arguments = [item for item in variables if item.is_argument]
        execution = self.wave.execution
        slots = [slot for slot in execution.plan.kernel.info.arguments if not slot.hidden]
        if len(slots) == len(arguments):
            for argument, slot in zip(arguments, slots, strict=True):
                if argument.name == name and argument.type.size == slot.size:
                    return Value(argument.type, execution.dispatch.kernarg.begin + slot.offset)
        raise OptimisedOut(f"the kernel has no argument {name} that is known")

    def _built_in(self, name: str) -> Value:
        dispatch = self.wave.execution.dispatch
        self.was_needed |= name == "threadIdx"
        triples = (self.wave.thread(self.number), self.wave.workgroup, dispatch.workgroup, dispatch.groups)
        positions = dict(zip(BUILT_INS, triples, strict=True))
        return Value(_POSITION, None, np.array(positions[name], np.uint32).tobytes())

    def _register(self, name: str) -> Value:
        wave, descriptor = self.wave, self.wave.execution.plan.kernel.info.descriptor
        wide = {"pc": self.frame.pc, "exec": wave.pair(EXEC), "vcc": wave.pair(VCC)}
        narrow = {
            "scc": wave.state.sgpr[SCC],
            "m0": wave.state.sgpr[M0],
            "_lane": self.number,
            "_thread": wave.number,
        }
        self.was_needed |= name == "_lane"
        if name in wide or name in narrow:
            return number_as(NAMED["size_t" if name in wide else "unsigned"], (wide | narrow)[name])
        counts = {"s": min(descriptor.sgprs, VCC), "v": descriptor.arch_vgprs, "a": descriptor.accum_vgprs}
        match = re.fullmatch(r"([sva])([0-9]{1,3})", name)
        if not match or int(match[2]) >= counts[match[1]]:
            raise RocprofError(f"the wave has no register ${name}")
        if match[1] == "s":
            return number_as(NAMED["int"], wave.state.sgpr[int(match[2])])
        row = wave.rows[int(match[2]) + descriptor.arch_vgprs * (match[1] == "a")]
        return Value(array_of(NAMED["int"], len(row)), None, row.tobytes())

    # Text

    def text(self, value: Value, letter: str = "", *, top: bool = True) -> str:
        """`letter` is gdb's: `x`, `d`, `u`, `t` or `f`."""
        kind = value.type
        if kind.is_python_array:
            return self._python_array(value, letter)
        if kind.kind == "struct":
            members = (
                f"{name} = {self.text(value.part(*at), letter, top=False)}"
                for name, at in kind.members.items()
            )
            return "{" + ", ".join([*members, *(f"{name} = <bit field>" for name in kind.bit_fields)]) + "}"
        if kind.kind == "array":
            parts = (
                value.part(n * kind.target.size, kind.target) for n in range(min(kind.count, _MOST_ELEMENTS))
            )
            more = ", ..." * (kind.count > _MOST_ELEMENTS)
            return "{" + ", ".join(self.text(part, letter, top=False) for part in parts) + more + "}"
        data = self.bytes_of(value)
        if letter or kind.kind == "void":
            return _as_letter(data, letter or "x")
        if kind.kind in ("pointer", "reference"):
            return f"({kind.name}) " * top + address_text(self.number_of(value))
        if kind.kind == "b":
            return str(any(data)) if self.is_python else str(any(data)).lower()
        return _as_letter(data, {"i": "d"}.get(kind.kind, kind.kind))

    def _python_array(self, value: Value, letter: str) -> str:
        shape, element = self.numbers(value, "shape"), self.member(value, "data").type.target
        count = math.prod(shape)
        indices = (list(map(int, np.unravel_index(n, shape))) for n in range(min(count, _PYTHON_ELEMENTS)))
        first = [self.text(self.element(value, index), letter) for index in indices]
        name = np.dtype(f"{element.kind}{element.size}").name if len(element.kind) == 1 else element.name
        listed = ", ".join(first + ["..."] * (count > len(first)))
        return f"array([{listed}], shape={tuple(shape)}, dtype={name})"

    def address_of(self, value: Value) -> Value:
        if value.address is None:
            raise RocprofError("that value is not in memory")
        return number_as(pointer_to(value.type), value.address)


def _within(indices: list[int], shape: list[int]) -> list[int]:
    """Python's, which may count from the end."""
    if len(indices) != len(shape) or not all(-n <= at < n for at, n in zip(indices, shape, strict=True)):
        raise RocprofError(
            f"the index {indices} is not that of an element in an array of shape {tuple(shape)}"
        )
    return [at % n for at, n in zip(indices, shape, strict=True)]


def _as_letter(data: bytes, letter: str) -> str:
    if letter == "f" and len(data) in (2, 4, 8):
        return str(np.frombuffer(data, f"f{len(data)}")[0]).removesuffix(".0")
    number = int.from_bytes(data, "little", signed=letter in "df")
    return format(number, {"x": "#x", "t": "b"}.get(letter, "d"))


def _is_translated(frame: Frame) -> bool:
    """From Python. A raw kernel's lines are in a Python file too."""
    return frame.place.scope is not None and frame.place.scope.function.namespaces == ["python"]
