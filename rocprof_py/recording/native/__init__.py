"""The runtime's C parts, which are compiled on first use."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from pathlib import Path

from rocprof_py.native import cache, zig

SOURCES = Path(__file__).parent
BRIDGE = "librocprof_py_bridge.so"
"""What every stand-in library calls Python through."""
_FLAGS = (
    *("-std=gnu11", "-D_GNU_SOURCE", "-O2", "-fPIC", "-fno-stack-protector"),
    # We replace calls whose headers say that a pointer is never null, where programs do pass null.
    "-fno-delete-null-pointer-checks",
)


def digest() -> str:
    """Identifies the C sources and the toolchain in cache keys."""
    return cache.digest([cache.tree_digest(SOURCES, "*.c", "*.h"), zig.version(), zig.host_triple()])


def build_library(
    source: str,
    soname: str,
    *,
    needed: Sequence[Path] = (),
    named: Sequence[str] = (),
    path: str | None = None,
    flags: Sequence[str] = (),
    version_script: str | None = None,
    alone: bool = False,
) -> bytes:
    """Compile C into a shared library.

    It takes zig's copy of the C library's headers and no start file, so that a machine needs no development
    packages. The loader finds what it calls, which for one that stands `alone` is nothing. It needs the
    `named` libraries too, which are looked for in `path` before anywhere else.
    """
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "library.c").write_text(source)
        (scratch / "empty.c").touch()
        compiler = ["clang", "-target", zig.host_triple(), *_FLAGS]
        includes = ["-I", str(SOURCES), *zig.c_library_headers()]
        zig.run([*compiler, *includes, *flags, "-c", "library.c", "empty.c"], cwd=scratch)
        # Before glibc 2.34, dlsym lives in a library of its own. An empty namesake records the dependency.
        namesakes = [*["libdl.so.2"] * (not alone), *named]
        for other in namesakes:
            zig.run(["ld.lld", "-shared", "-soname", other, "empty.o", "-o", other], cwd=scratch)
        link = [
            "ld.lld",
            "-shared",
            "-z",
            "nodelete",
            "--eh-frame-hdr",
            "-soname",
            soname,
            *(("--disable-new-dtags", "-rpath", path) if path else ("-rpath", "$ORIGIN")),
        ]
        if version_script is not None:
            (scratch / "versions.map").write_text(version_script)
            link += ["--version-script", "versions.map"]
        zig.run([*link, "library.o", *namesakes, *needed, "-o", "library.so"], cwd=scratch)
        return (scratch / "library.so").read_bytes()
