"""The stand-ins' directory in the stand-in ROCm. Headers come first, and each library when it is needed."""

from __future__ import annotations

import functools
import os
import shlex
import sys
import tempfile
from pathlib import Path

from rocprof_py.errors import RocprofError
from rocprof_py.libraries import catalogue, generate
from rocprof_py.native import cache
from rocprof_py.recording import clock, native
from rocprof_py.runtime.abi import root
from rocprof_py.sdk import stand_ins


def _digest() -> str:
    return cache.tree_digest(Path(__file__).parent, "*.py", "*.h", "*.cmake")


def _is_current(stamp: Path) -> bool:
    return stamp.exists() and stamp.read_text() == _digest()


def library_directory(name: str) -> Path:
    return root.rocm_path() / stand_ins.DIRECTORY / name / "lib"


def rocm_path() -> Path:
    """The stand-in ROCm, with the libraries' headers and CMake packages too. This compiles nothing."""
    top = root.rocm_path()
    directory = top / stand_ins.DIRECTORY
    if not _is_current(directory / "stamp"):
        for name in stand_ins.NAMES:
            library = catalogue.library(name)
            for path, text in generate.headers(library).items():
                _write(directory / name / "include" / path, text.encode())
            for path, text in generate.cmake_package(library).items():
                _write(top / "lib" / "cmake" / name / path, text.encode())
            if (library_directory(name) / "stamp").exists():
                provide(name)
        script = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m {__spec__.name} "$@"\n'
        _write(directory / "provide", os.fsencode(script))
        _write(directory / "stamp", _digest().encode())
    return top


def provide(name: str) -> Path:
    """Build the library that forwards a stand-in's calls. Its kernels wait for their first launch."""
    directory = library_directory(name)
    if not _is_current(directory / "stamp"):
        library, below = catalogue.library(name), root.rocm_path() / "lib"
        soname, *others = (f"lib{name}.so.{number}" for number in library.sonames)
        source = generate.forwarder(library)
        make = functools.partial(
            native.build_library, source, soname, needed=[below / native.BRIDGE], flags=["-O0"]
        )
        _write(directory / soname, cache.fetch("runtime", [soname, source, native.digest()], make))
        for needed in (native.BRIDGE, clock.SONAME):  # The loader looks for them beside the library.
            _write(directory / needed, Path(os.path.relpath(below / needed, directory)))
        for other in (*others, f"lib{name}.so"):
            _write(directory / other, Path(soname))
        _write(directory / "stamp", _digest().encode())
    return directory


def _write(path: Path, content: bytes | Path) -> None:
    """A file or a link, which appears whole, since other ranks may be at the same work."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch, "draft")
            if isinstance(content, Path):
                draft.symlink_to(content)
            else:
                draft.write_bytes(content)
                draft.chmod(0o755 if content.startswith((b"#!", b"\x7fELF")) else 0o644)
            draft.replace(path)
    except OSError as error:
        remedy = f"Free some space, or set {cache.ENVIRONMENT_VARIABLE} to another directory."
        raise RocprofError(
            f"cannot write to the compile cache: {error.strerror}", path=path, remedy=remedy
        ) from error


def main(name: str = "") -> None:
    """The script `provide`: print the prefix under which a library is, real or ours, for a build system."""
    try:
        if name not in stand_ins.NAMES:
            raise RocprofError(f"name one of {', '.join(stand_ins.NAMES)}")
        if name in stand_ins.serving(""):
            print(provide(name).parent)
        elif real := stand_ins.real_file(name, ""):
            print(
                next((place.parent for place in real.parents if place.name in ("lib", "lib64")), real.parent)
            )
        else:
            raise RocprofError(f"there is no real {name}, and its stand-in may not serve")
    except RocprofError as error:
        sys.exit(f"rocprof-py: error: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
