"""Building and loading the native half of the simulator."""

from __future__ import annotations

import ctypes
import enum
import functools
import platform
import re
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from rocprof_py import targets
from rocprof_py.gcd import memory
from rocprof_py.gcd.checking import layout as checking_layout
from rocprof_py.gcd.debugging import layout as debugging_layout
from rocprof_py.gcd.engine import layout as engine_layout
from rocprof_py.gcd.isa import instruction
from rocprof_py.gcd.model import layout as model_layout
from rocprof_py.native import cache, zig

_HERE = Path(__file__).parent
_FLAGS = (
    *("-std=c++20", "-O2", "-fPIC", "-fvisibility=hidden", "-ffp-contract=off"),
    *("-fno-exceptions", "-fno-rtti", "-fno-strict-aliasing", "-fno-stack-protector"),
    *("-Wall", "-Wno-psabi", "-Wno-invalid-offsetof", "-Werror"),
    "-march=native" if platform.machine() == "x86_64" else "-mcpu=native",
)
_C_TYPES: dict[Any, str] = {
    ctypes.c_uint8: "u8",
    ctypes.c_uint16: "u16",
    ctypes.c_uint32: "u32",
    ctypes.c_uint64: "u64",
    ctypes.c_int64: "i64",
    ctypes.c_double: "double",
    ctypes.c_void_p: "void*",
}
_MEMBER_TYPES = {"status": "Status", "lds": "u8*"}
_ARCHITECTURE_CONSTANTS = ("wave_size", "simds_per_cu", "max_workgroup_size", "lds_banks")
"""What shapes the native code's arrays. All other sizes are values that each dispatch is given."""
_CONSTANTS = {
    memory: "GRANULE_BITS PAGE END_BITS DEVICE_SHIFT MIGRATES UNTOUCHED ON_HOST UNCACHED UNMIGRATED",
    instruction: "FLAT_SCRATCH VCC M0 EXEC SHARED_APERTURE PRIVATE_APERTURE",
}


def _declarations(module: ModuleType) -> Iterator[str]:
    """A layout module's constants, enumerations and structures as C++."""
    for name, value in vars(module).items():
        if isinstance(value, int):
            yield f"constexpr u64 {name} = {value}ul;"
        elif isinstance(value, enum.EnumMeta):
            members: Any = value.__members__
            listed = ", ".join(f"{key} = {int(number)}" for key, number in members.items())
            yield f"enum class {name} : u32 {{ {listed} }};"
        elif isinstance(value, type) and hasattr(value, "_fields_"):
            yield f"struct {name} {{ {' '.join(_member(*field) for field in value._fields_)} }};"
            yield f"static_assert(sizeof({name}) == {ctypes.sizeof(value)});"


def _member(name: str, type_: Any) -> str:
    if name in _MEMBER_TYPES:
        return f"{_MEMBER_TYPES[name]} {name};"
    if issubclass(type_, ctypes.Array):
        return _member(f"{name}[{type_._length_}]", type_._type_)
    return f"{_C_TYPES.get(type_, type_.__name__)} {name};"


def _header() -> str:
    lines = ["#pragma once", '#include "base.h"']
    for name in _ARCHITECTURE_CONSTANTS:
        lines.append(f"constexpr u32 {name.upper()} = {getattr(targets.DEFAULT_ARCHITECTURE, name)};")
    for module, names in _CONSTANTS.items():
        lines += [f"constexpr u64 {name} = {getattr(module, name)}ul;" for name in names.split()]
    layouts = (engine_layout, model_layout, checking_layout, debugging_layout)
    return "\n".join([*lines, *(line for module in layouts for line in _declarations(module))])


def _build(header: str) -> bytes:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "layout.h").write_text(header)
        places = (scratch, _HERE / "engine" / "native", _HERE / "checking" / "native")
        includes = (*zig.c_library_headers(), *(f"-I{place}" for place in places))
        source = ("-x", "c++", _HERE / "simulator.cpp")
        compiler = ("clang", "-target", zig.host_triple(), *_FLAGS)
        zig.run([*compiler, *includes, "-c", *source, "-o", scratch / "all.o"])
        zig.run(["ld.lld", "-shared", "-Bsymbolic", "--eh-frame-hdr", "all.o", "-o", "all.so"], cwd=scratch)
        return (scratch / "all.so").read_bytes()


class Native:
    """The loaded library, whose only state is that of `guard_forks` and `trap_touches`."""

    def __init__(self) -> None:
        header = _header()
        key = [header, cache.tree_digest(_HERE, "*.h", "*.cpp"), *_FLAGS, zig.version(), zig.host_cpu()]
        library = ctypes.CDLL(str(cache.fetch_file("simulator", key, ".so", lambda: _build(header))))

        def function(name: str, result: Any, *arguments: Any) -> Any:
            return ctypes.CFUNCTYPE(result, *arguments)((f"simulator_{name}", library))

        pointer, u32, u64, i64 = ctypes.c_void_p, ctypes.c_uint32, ctypes.c_uint64, ctypes.c_int64
        self.create = function("create", pointer)
        self.destroy = function("destroy", None, pointer)
        self.dispatch = function("dispatch", pointer, pointer)
        self.setup = function("setup", pointer, pointer)
        self.begin = function("begin", None, pointer, pointer, pointer, ctypes.c_char_p, i64)
        self.run = function("run", u32, pointer, i64)
        self.rehearse = function("rehearse", i64, pointer, i64, ctypes.c_int, pointer, u32)
        self.guard_forks = function("guard_forks", ctypes.c_bool, pointer, u32)
        self.leave_unmodelled = function("leave_unmodelled", None, pointer, u64)
        self.halt = function("halt", u32, pointer, pointer)
        self.wave = function("wave", pointer, pointer, u32, u32)
        self.l2_misfits = function("l2_misfits", u64, pointer, ctypes.c_char_p, u64, u64)
        self.l2_keep = function("l2_keep", None, pointer, ctypes.c_char_p, u64)
        self.l2_forget = function("l2_forget", None, pointer, pointer, u64, u64)
        self.check_copy = function("check_copy", ctypes.c_bool, pointer, u64, u64, pointer)
        self.check_host = function("check_host", None, pointer, u64, ctypes.c_bool)
        self.trap_touches = function("trap_touches", None, pointer)
        sources = "".join(path.read_text() for path in _HERE.glob("*/native/*.h"))
        self.routines: dict[str, int] = {
            name: ctypes.cast(library[name], ctypes.c_void_p).value or 0
            for name in re.findall(r"^EXPORT (?:void|u64) (\w+)", sources, re.MULTILINE)
        }
        """What steps and generated code can call."""


@functools.cache
def native() -> Native:
    return Native()


class Simulator:
    """A native engine and model, for one dispatch at a time. Its memory and its threads go when this does."""

    def __init__(self) -> None:
        self.native = native()
        self.handle: int = self.native.create()
        if not self.handle:
            raise MemoryError
        # A program's exit handlers may still launch kernels.
        weakref.finalize(self, self.native.destroy, self.handle).atexit = False
        self.dispatch = engine_layout.Dispatch.from_address(self.native.dispatch(self.handle))
        self.setup = model_layout.Setup.from_address(self.native.setup(self.handle))
