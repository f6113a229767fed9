"""The host's half of the toolchain: its C++ library, its linker, MPI and OpenMP."""

from __future__ import annotations

import functools
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from rocprof_py import sdk
from rocprof_py.compiler import toolchain
from rocprof_py.errors import CompileError, RocprofError
from rocprof_py.native import cache, zig

_ZIG_TARGET = ("-target", f"{zig.host_triple()}.2.{zig.GLIBC_MINOR}")


@functools.cache
def system_compiler() -> str | None:
    """The system's g++. With it, programs use its C++ library, as they would under the real hipcc."""
    return shutil.which("g++")


@functools.cache
def standard_library() -> tuple[str, ...]:
    """Flags that select the C and C++ headers that go with the linker."""
    if (compiler := system_compiler()) is None:
        return toolchain.bundled_standard_library()
    asked = subprocess.run([compiler, "-print-libgcc-file-name"], capture_output=True, text=True, check=False)
    installation = Path(asked.stdout.strip()).parent
    chosen = [f"--gcc-install-dir={installation}"] if (installation / "crtbegin.o").exists() else []
    return *chosen, f"-resource-dir={zig.root() / 'lib'}"


def link(arguments: Sequence[str]) -> str:
    """Link a program or a shared library, and return what the linker said."""
    if (compiler := system_compiler()) is None:
        return _link_with_zig(arguments)
    done = subprocess.run(
        [compiler, *arguments], capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode:
        raise CompileError((done.stdout + done.stderr).strip())
    return done.stdout + done.stderr


def _link_with_zig(arguments: Sequence[str]) -> str:
    built = cache.entry("host", ["libc++", zig.version()])
    if cache.read(built) is None:
        print(
            "rocprof-py: there is no g++ here, so zig is building its own C++ library. "
            "This takes a minute or two, once.",
            file=sys.stderr,
        )
    log = zig.run(["c++", *_ZIG_TARGET, "-O2", "-w", *arguments])
    cache.write(built, b"built")
    return log if "-v" in arguments else ""


def openmp_runtime() -> Path:
    """An object file with what clang's OpenMP code calls."""

    def build() -> bytes:
        with toolchain.scratch_directory() as scratch:
            source, output = sdk.OPENMP_RUNTIME, scratch / "openmp.o"
            flags = [
                "-target",
                zig.host_triple(),
                *toolchain.bundled_standard_library(),
                "-O2",
                "-fPIC",
                "-c",
            ]
            zig.run(["clang", *flags, f"-I{sdk.INCLUDE}", source, "-o", output])
            return output.read_bytes()

    return cache.fetch_file("host", ["openmp", *toolchain.fingerprint()], ".o", build)


def mpi_flags() -> list[str]:
    """The flags with which the MPI compiler wrapper on the PATH, or beside this Python, builds a program."""
    places = os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.executable).parent)])
    for wrapper in filter(None, (shutil.which(name, path=places) for name in ("mpicxx", "mpicc"))):
        for option in ("-show", "--showme"):
            asked = subprocess.run([wrapper, option], capture_output=True, text=True, check=False)
            if asked.returncode == 0:
                return shlex.split(asked.stdout)[1:]
    raise RocprofError(
        "the program includes mpi.h, but there is no mpicxx on the PATH",
        remedy="Install MPI, for example with `pip install mpich`.",
    )
