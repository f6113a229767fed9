"""Running the clang and LLD that the `ziglang` wheel carries."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from rocprof_py.errors import CompileError, RocprofError
from rocprof_py.native import cache
from rocprof_py.targets import DEFAULT_ARCHITECTURE, Architecture

Arguments = Sequence[str | os.PathLike[str]]

GLIBC_MINOR = 28
"""What we build for the host needs no later glibc than 2.28."""
_KEEP_NO_CACHE = ("clang", "ld.lld", "ar")


@functools.cache
def root() -> Path:
    """The directory of the `ziglang` package."""
    spec = importlib.util.find_spec("ziglang") if sys.platform == "linux" else None
    if spec is None or spec.origin is None:
        raise RocprofError(
            "the simulator needs Linux and the ziglang package",
            remedy="Profile on Linux (WSL and containers work). Analysis runs on any system.",
        )
    return Path(spec.origin).parent


@functools.cache
def version() -> str:
    """Identifies the toolchain in cache keys, without starting it."""
    releases = sorted(path.name for path in root().parent.glob("ziglang-*.dist-info"))
    return f"{releases} {(root() / 'zig').stat().st_size}"


def host_triple() -> str:
    """The host, as clang names it."""
    return f"{platform.machine()}-linux-gnu"


def gpu_target(architecture: Architecture) -> tuple[str, ...]:
    """Flags that make clang compile for a GPU alone."""
    return "-target", "amdgcn-amd-amdhsa", f"-mcpu={architecture.name}"


def c_library_headers() -> tuple[str, ...]:
    """Flags that select zig's headers for the compiler and for glibc, the same on every machine."""
    family = {"x86_64": "x86"}.get(platform.machine(), platform.machine())
    libc = (f"{family}-linux-gnu", "generic-glibc", f"{family}-linux-any", "any-linux-any")
    names = ("include", *(f"libc/include/{name}" for name in libc))
    return (
        "-nostdinc",
        *(f"-isystem{root() / 'lib' / name}" for name in names),
        f"-D__GLIBC_MINOR__={GLIBC_MINOR}",
    )


@functools.cache
def host_cpu() -> str:
    """Identifies this CPU's instruction set in the keys of code that is tuned for it."""
    with open("/proc/cpuinfo", errors="replace") as lines:
        return next((line for line in lines if line.startswith(("flags", "Features"))), platform.node())


def run(arguments: Arguments, *, cwd: Path | None = None) -> str:
    """Run `zig ARGUMENTS` and return its diagnostics. A failure raises them as a `CompileError`."""
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    with contextlib.ExitStack() as stack:
        if arguments[0] not in _KEEP_NO_CACHE:
            own = stack.enter_context(cache.workspace("zig", [version()]))
            environment.setdefault("ZIG_GLOBAL_CACHE_DIR", str(own))
        done = subprocess.run(
            [root() / "zig", *arguments],
            cwd=cwd,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
    if done.returncode:
        raise CompileError(done.stdout.strip() or f"the compiler ended with status {done.returncode}")
    return done.stdout


def assemble(assembly: str, architecture: Architecture = DEFAULT_ARCHITECTURE) -> bytes:
    """Assemble and link GPU assembly into a code object."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "kernel.s").write_text(assembly)
        run(["clang", *gpu_target(architecture), "-c", "kernel.s", "-o", "kernel.o"], cwd=scratch)
        run(["ld.lld", "-shared", "--no-undefined", "kernel.o", "-o", "kernel.co"], cwd=scratch)
        return (scratch / "kernel.co").read_bytes()
