"""The flags, headers and device library that every compilation shares."""

from __future__ import annotations

import contextlib
import functools
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from rocprof_py import sdk
from rocprof_py.errors import CompileError
from rocprof_py.native import cache, zig
from rocprof_py.targets import Architecture

DEVICE_ONLY = ("--cuda-device-only", "-mprintf-kind=buffered")
DEVICE_ASSEMBLY = (*DEVICE_ONLY, "-S")
# The driver would run a linker that the wheel lacks, so it is told to stop at assembly and the front end
# is told to write an object all the same.
DEVICE_OBJECT = (*DEVICE_ASSEMBLY, "-Xclang", "-emit-obj")
DEVICE_BITCODE = (*DEVICE_ONLY, "-c", "-emit-llvm")
LINE_TABLES = "-gline-tables-only"

# Flags that choose what is fixed here, or that only NVIDIA's compiler knows.
_SETTLED = re.compile(
    r"--(offload-arch|amdgpu-target|cuda-gpu-arch|gpu-architecture|rocm-path|hip-path|(hip|rocm)-device-lib-path)=.*"
    r"|-m(code-object-version|printf-kind)=.*|-arch=.*|--(no-)?offload-(compress|new-driver)|-parallel-jobs=.*"
    r"|-lineinfo|-m(no-)?xnack|-mwavefrontsize64"
)
_SYNONYMS = {"--use_fast_math": "-ffast-math", "-use_fast_math": "-ffast-math"}

_LIBCXX_CONFIGURATION = {
    "ABI_VERSION": "1",
    "ABI_NAMESPACE": "__1",
    "HAS_THREADS": "1",
    "HAS_MONOTONIC_CLOCK": "1",
    "HAS_TERMINAL": "1",
    "HAS_MUSL_LIBC": "0",
    "DISABLE_VISIBILITY_ANNOTATIONS": "",
    "HAS_VENDOR_AVAILABILITY_ANNOTATIONS": "0",
    "HAS_FILESYSTEM": "1",
    "HAS_RANDOM_DEVICE": "1",
    "HAS_LOCALIZATION": "1",
    "HAS_UNICODE": "1",
    "HAS_WIDE_CHARACTERS": "1",
    "HAS_TIME_ZONE_DATABASE": "1",
    "PSTL_BACKEND_SERIAL": "",
    "HARDENING_MODE": "_LIBCPP_HARDENING_MODE_NONE",
}


def hip(architecture: Architecture, features: str = "") -> tuple[str, ...]:
    """Flags that start either pass over HIP source. `features` are such as `:xnack-`."""
    return (
        *("-x", "hip", "-target", zig.host_triple(), f"--offload-arch={architecture.name}{features}"),
        *("-nogpuinc", "-nogpulib", "-D__HIP_PLATFORM_AMD__", "-D__HIP_PLATFORM_HCC__"),
        f"-D__AMDGCN_WAVEFRONT_SIZE={architecture.wave_size}",
    )


def front_end(*flags: str) -> tuple[str, ...]:
    """Flags that go past clang's driver, straight to its front end."""
    return tuple(word for flag in flags for word in ("-Xclang", flag))


def clang_flags(options: Sequence[str]) -> list[str]:
    """The options of hipcc or hiprtc that mean something here, as clang spells them."""
    return [_SYNONYMS.get(option, option) for option in options if not _SETTLED.fullmatch(option)]


def deferring_macros(flags: Sequence[str]) -> list[str]:
    """The flags, with a macro such as `-DN=64` defined only after our forced header, which has an N too."""
    forced = next((index for index, flag in enumerate(flags) if flag.startswith("-includerocprof/")), None)
    if forced is None:
        return list(flags)
    rest, lines, words = [], [], iter(flags[forced + 1 :])
    for word in words:
        flag = word + next(words, "") if word in ("-D", "-U") else word
        macro = re.fullmatch(r"-([DU])([A-Za-z]\w*)(?:=(.*))?", flag)
        if macro and macro[2] in _header_words():
            lines.append(f"#undef {macro[2]}\n")
            lines += [f"#define {macro[2]} {1 if macro[3] is None else macro[3]}\n"] * (macro[1] == "D")
        else:
            rest.append(flag)
    if lines:
        rest.insert(0, f"-include{cache.fetch_file('macros', lines, '.h', ''.join(lines).encode)}")
    return [*flags[: forced + 1], *rest]


@functools.cache
def _header_words() -> frozenset[str]:
    text = " ".join(path.read_text() for path in (sdk.INCLUDE / "rocprof").rglob("*.h"))
    return frozenset(re.findall(r"\w+", text)) - {"NDEBUG"}


def fingerprint() -> tuple[str, ...]:
    """The part of a cache key that changes with the compiler, the headers and the device library."""
    return zig.version(), sdk.digest(), cache.tree_digest(Path(__file__).parent, "toolchain.py")


@functools.cache
def bundled_standard_library() -> tuple[str, ...]:
    """Flags that select zig's C and C++ headers, which are the same on every machine."""
    return (
        *(f"-isystem{zig.root() / 'lib' / name}" for name in ("libcxx/include", "libcxxabi/include")),
        *zig.c_library_headers(),
        *(f"-D_LIBCPP_{name}={value}" for name, value in _LIBCXX_CONFIGURATION.items()),
    )


@contextlib.contextmanager
def scratch_directory() -> Iterator[Path]:
    """A directory for intermediate files, removed afterwards."""
    path = Path(tempfile.mkdtemp(prefix="rocprof-py-"))
    try:
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


def device_library(architecture: Architecture) -> tuple[str, ...]:
    """Flags that link in the functions that a kernel calls from the device library, built on first use."""
    key = [*fingerprint(), *hip(architecture)]
    path = cache.fetch_file("devicelib", key, ".bc", lambda: _build_device_library(architecture))
    return front_end("-mlink-builtin-bitcode", str(path))


def _build_device_library(architecture: Architecture) -> bytes:
    # The functions are optimised with the kernel that calls them, so the first use does not wait for all.
    flags = ("-std=c++20", "-O3", "-Xclang", "-disable-llvm-passes", "-ffp-contract=off", "-nostdinc")
    with scratch_directory() as scratch:
        output = scratch / "library.bc"
        source = sdk.DEVICE_LIBRARY / "library.hip"
        files = (f"-I{sdk.INCLUDE}", source, "-o", output)
        zig.run(["clang", *hip(architecture), *DEVICE_BITCODE, *flags, "-fgpu-rdc", *files])
        return output.read_bytes()


def library_of(assembly: str, architecture: Architecture) -> tuple[str, ...]:
    """Flags that link in the functions that a kernel calls from a module of LLVM assembly."""

    def build() -> bytes:
        with scratch_directory() as scratch:
            (scratch / "extension.ll").write_text(assembly)
            target = (
                *zig.gpu_target(architecture),
                "-nogpulib",
                "-w",
                "-O3",
                *front_end("-disable-llvm-passes"),
            )
            zig.run(["clang", *target, "-c", "-emit-llvm", "extension.ll", "-o", "extension.bc"], cwd=scratch)
            return (scratch / "extension.bc").read_bytes()

    path = cache.fetch_file("kernels", [*fingerprint(), architecture.name, assembly], ".bc", build)
    return front_end("-mlink-builtin-bitcode", str(path))


def precompiled(header: str, flags: Sequence[str]) -> tuple[str, ...]:
    """What loads one of our headers ready parsed, into a compilation to an object with these flags."""

    def build() -> bytes:
        saving = ["-emit-pch" if flag == "-emit-obj" else flag for flag in deferring_macros(flags)]
        with scratch_directory() as scratch:
            files = (sdk.INCLUDE / header, "-o", scratch / "parsed")
            zig.run(["clang", *saving, "-fpch-instantiate-templates", *files])
            return (scratch / "parsed").read_bytes()

    # `#pragma once` knows a file by its date. The dates of zig's headers, which have guards, do not matter.
    dates = sorted(str(path.stat().st_mtime_ns) for path in (sdk.INCLUDE / "rocprof").glob("*.h"))
    path = cache.fetch_file("headers", [*fingerprint(), header, *flags, *dates], ".pch", build)
    return front_end("-include-pch", str(path), "-fno-validate-pch")


def link_code_object(objects: Sequence[Path]) -> bytes:
    """Link GPU objects into a code object."""
    with scratch_directory() as scratch:
        try:
            zig.run(["ld.lld", "-shared", "--no-undefined", *objects, "-o", scratch / "kernel.co"])
        except CompileError as error:
            missing = re.findall(r"undefined (?:\w+ )?symbol: (.*)", error.message)
            if not missing:
                raise
            raise CompileError(
                f"device code uses {', '.join(missing)}, which nothing defines",
                remedy="Define it in the same source file, or compile and link with -fgpu-rdc.",
            ) from error
        return (scratch / "kernel.co").read_bytes()


def _with_our_module_flags(assembly: str) -> str:
    """Modules link only if these flags agree, and ROCm's compilers give them other values."""
    assembly = assembly.replace('!"amdgpu_printf_kind", !"hostcall"', '!"amdgpu_printf_kind", !"buffered"')
    return assembly.replace(
        '!"amdhsa_code_object_version", i32 500', '!"amdhsa_code_object_version", i32 600'
    )


def link_bitcode(modules: Sequence[bytes], architecture: Architecture) -> bytes:
    """Link modules of LLVM bitcode or assembly with the device library, and compile them to a code object."""
    target, library = zig.gpu_target(architecture), device_library(architecture)
    compile_ir = ("clang", *target, "-nogpulib", "-Wno-override-module", "-x", "ir", "-c")
    with scratch_directory() as scratch:
        others: list[str] = []
        for index, module in enumerate(modules):
            name = f"input{index}"
            (scratch / name).write_bytes(module if module.startswith(b"BC") else module.rstrip(b"\0"))
            text = zig.run([*compile_ir, "-w", "-S", "-emit-llvm", name, "-o", "-"], cwd=scratch)
            (scratch / name).write_text(_with_our_module_flags(text))
            zig.run([*compile_ir, "-emit-llvm", name, "-o", f"{name}.bc"], cwd=scratch)
            others += front_end("-mlink-bitcode-file", f"{name}.bc")
        (scratch / "empty").touch()
        zig.run([*compile_ir, "-O3", "empty", *others, *library, "-o", "linked.o"], cwd=scratch)
        return link_code_object([scratch / "linked.o"])
