"""Run-time compilation beyond one source: finding the symbols of C++ names, and linking bitcode."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rocprof_py.compiler import toolchain
from rocprof_py.compiler.device_code import build_hip
from rocprof_py.errors import CompileError
from rocprof_py.gcd import CodeObject
from rocprof_py.native import bundles, cache
from rocprof_py.targets import Architecture


@dataclass(frozen=True)
class NamedKernel:
    image: bytes
    symbol: str
    parameter_kinds: Sequence[str]
    """For each parameter: `i` for an integer, `f` for floating point, `p` for a pointer, else `?`."""


def _with_name_expressions(source: str, expressions: Sequence[str]) -> str:
    """The source with a record of what each expression names, which also instantiates templates."""
    records = (
        f'extern "C" __device__ __attribute__((used)) constexpr auto __rocprof_name_{index} ='
        f" __rocprof::describe({expression});"
        for index, expression in enumerate(expressions)
    )
    return "\n".join([source, '#line 1 "<name expression>"', *records]) if expressions else source


def _read_records(image: bytes, count: int) -> list[tuple[str, str]]:
    """The symbol and the parameters' kinds for each of the name expressions."""
    code = CodeObject(image)
    memory = code.relocated(0)
    symbols = {symbol.offset: name for name, symbol in (code.variables | code.functions).items()}
    records = []
    for index in range(count):
        offset = code.variables[f"__rocprof_name_{index}"].offset
        (address,) = struct.unpack_from("<Q", memory, offset)
        records.append((symbols.get(address, ""), memory[offset + 8 : memory.index(0, offset + 8)].decode()))
    return records


def instantiate(
    source: str,
    options: Sequence[str],
    expressions: Sequence[str],
    architecture: Architecture,
    headers: Mapping[str, str] | None = None,
) -> tuple[str, dict[str, str]]:
    """Source that defines each C++ expression, such as `scale<float>` or `&counter`, and their symbols."""
    source = _with_name_expressions(source, expressions)
    image = build_hip(source, options, architecture=architecture, headers=headers).content
    records = _read_records(image, len(expressions))
    return source, {name: symbol for name, (symbol, _) in zip(expressions, records, strict=True)}


def build_named_kernel(
    source: str, name: str, options: Sequence[str], path: str, architecture: Architecture
) -> NamedKernel:
    """Compile HIP source, and find the kernel that a C++ name or a symbol stands for."""

    def build(text: str) -> bytes:
        return build_hip(text, options, path, architecture=architecture).content

    try:
        image = build(_with_name_expressions(source, [name]))
    except CompileError as error:
        if "<name expression>" not in error.message.partition("error:")[0]:
            raise
        return NamedKernel(require_kernel(build(source), name, path), name, ())
    ((symbol, kinds),) = _read_records(image, 1)
    return NamedKernel(require_kernel(image, symbol or name, path), symbol, kinds)


def require_kernel(image: bytes, name: str, path: str) -> bytes:
    """The code object, if it has a kernel of this name."""
    if name not in (kernels := CodeObject(image).kernels):
        known = ", ".join(kernels) or "none"
        remedy = f"Its kernels are: {known}. Give a template its arguments, as in scale<float>."
        raise CompileError(f"the source has no one kernel called {name}", path=path, remedy=remedy)
    return image


def link(inputs: Sequence[bytes], architecture: Architecture) -> bytes:
    """Link LLVM bitcode, LLVM assembly and bundles of them, with the device library, into a code object."""
    modules = [bundles.unwrap(data, architecture.name) for data in inputs]
    key: list[str | bytes] = ["link", *toolchain.fingerprint(), architecture.name, *modules]
    return cache.fetch("kernels", key, lambda: toolchain.link_bitcode(modules, architecture))
