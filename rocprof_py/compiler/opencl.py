"""Compiling kernels in OpenCL C and in C++ for OpenCL."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from rocprof_py import sdk
from rocprof_py.compiler import device_code, toolchain
from rocprof_py.compiler.rtc import NamedKernel, require_kernel
from rocprof_py.gcd import CodeObject
from rocprof_py.native import cache, zig
from rocprof_py.targets import DEFAULT_ARCHITECTURE, Architecture

_INTEGERS = {"char": "CHAR", "short": "SHRT", "int": "INT", "long": "LONG"}
_STANDARDS = {"opencl": "CL2.0", "clc++": "clc++2021"}
_WIDTHS = ("", "2", "3", "4", "8", "16")
_LIMITS = {
    **{name: (f"{macro}_MIN", f"{macro}_MAX") for name, macro in _INTEGERS.items()},
    **{f"u{name}": ("0", f"U{macro}_MAX") for name, macro in _INTEGERS.items()},
}
_ROUNDINGS = {"_rte": "rint", "_rtp": "ceil", "_rtn": "floor"}
_CONVERSION = re.compile(
    r"convert_(?P<scalar>u?(?:char|short|int|long)|half|float|double)(?P<width>[2348]|16)?"
    r"(?P<saturating>_sat)?(?P<rounding>_rt[ezpn])?"
)
_KINDS = {"i": re.compile(r"u?(char|short|int|long)"), "f": re.compile("half|float|double")}


def compile_opencl(
    source: str,
    options: Sequence[str] = (),
    name: str = "kernel.cl",
    language: str = "opencl",
    *,
    architecture: Architecture = DEFAULT_ARCHITECTURE,
) -> bytes:
    """Compile OpenCL to a linked code object, or fetch it from the cache."""
    return _build(source, options, name, language, architecture).content


def build_for_host(source: str, options: Sequence[str], architecture: Architecture) -> device_code.Product:
    """As `clBuildProgram` does. The source is kept in a file, so that faults and hot spots can quote it."""
    path = cache.entry("programs", [source.encode(errors="surrogateescape")]) / "kernel.cl"
    if cache.read(path) is None:
        cache.write(path, source.encode(errors="surrogateescape"))
    flags = ["-cl-std=CL1.2", "-D__OPENCL_VERSION__=120", "-D__CL_HAS_OFFSETS"]
    flags += toolchain.front_end("-cl-ext=-cl_amd_media_ops,-cl_amd_media_ops2")  # Our header lacks those.
    return _build(source, [*flags, *options], os.fspath(path), "opencl", architecture)


def _build(
    source: str, options: Sequence[str], name: str, language: str, architecture: Architecture
) -> device_code.Product:
    # Our header needs the `static` of 1.2, which takes all that the older standards do.
    options = [re.sub(r"(?i)^-cl-std=cl(1\.[01])?$", "-cl-std=CL1.2", option) for option in options]
    flags = [
        *("-x", "cl", f"-cl-std={_STANDARDS[language]}", "-cl-no-stdinc", "-nogpulib", "-c", "-O3"),
        *zig.gpu_target(architecture),
        *(toolchain.LINE_TABLES, "-cl-uniform-work-group-size", "-Wno-linker-warnings", "-Wno-psabi"),
        *(f"-isystem{sdk.INCLUDE}", "-includerocprof/opencl.h", *toolchain.clang_flags(options)),
        *_conversions(" ".join([source, *options])),
    ]
    return device_code.build(source, flags, name, {}, architecture, link=True)


def _conversions(text: str) -> list[str]:
    """Define the `as_` and `convert_` functions: the plain ones, and the others that the text names."""
    kinds = [scalar + width for scalar in (*_LIMITS, "half", "float", "double") for width in _WIDTHS]
    flags = [f"-Das_{kind}(...)=__CL_AS((__VA_ARGS__), {kind})" for kind in kinds]
    for name in sorted({*(f"convert_{kind}" for kind in kinds), *re.findall(r"\bconvert_\w+", text)}):
        if match := _CONVERSION.fullmatch(name):
            flags.append(f"-D{name}(...)={_conversion(**match.groupdict(''))}")
    return flags


def _conversion(scalar: str, width: str, saturating: str, rounding: str) -> str:
    cast, kind, value = "__CL_CAST_VECTOR" if width else "__CL_CAST", scalar + width, "(__VA_ARGS__)"
    if scalar not in _LIMITS:
        exact = rounding in ("", "_rte")
        return (
            f"{cast}({value}, {kind})" if exact else f"rounding_{rounding}_to_floating_point_is_not_supported"
        )
    if rounding in _ROUNDINGS:
        value = f"{_ROUNDINGS[rounding]}({value})"
    if saturating:
        low, high = _LIMITS[scalar]
        if width:
            return f"__CL_SATURATE_VECTOR({value}, {scalar}, {width}, {low}, {high})"
        return f"__CL_SATURATE({value}, {scalar}, {low}, {high})"
    return f"{cast}({value}, {kind})"


def build_named_kernel(
    source: str, name: str, options: Sequence[str], path: str, language: str, architecture: Architecture
) -> NamedKernel:
    image = compile_opencl(source, options, path, language, architecture=architecture)
    require_kernel(image, name, path)
    slots = [slot for slot in CodeObject(image).kernels[name].arguments if not slot.hidden]
    return NamedKernel(image, name, [_kind(source, slot.type_name or "") for slot in slots])


def _kind(source: str, type_name: str) -> str:
    """The metadata gives a parameter's type as it is written, so one typedef is followed here."""
    alias = re.search(rf"typedef\s+(?:unsigned\s+)?(\w+)\s+{re.escape(type_name)}\s*;", source)
    return next(
        (kind for kind, names in _KINDS.items() if names.fullmatch(alias[1] if alias else type_name)), "?"
    )
