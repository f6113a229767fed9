"""A directory shaped like a ROCm installation, built in the cache on first use."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import shlex
import shutil
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rocprof_py.errors import RocprofError
from rocprof_py.native import cache
from rocprof_py.recording import clock, native
from rocprof_py.runtime import status
from rocprof_py.sdk import installation

_PACKAGE = Path(__file__).parents[2]
REDIRECTION = "librocprof_py_redirection.so"
OPENCL_VENDORS = "etc/OpenCL/vendors/"
_OPENCL = "librocprof_py_opencl.so"
KOKKOS_TOOL = "librocprof_py_kokkos.so"
_HSA = "libhsa-runtime64.so.1"
# The soname, the parts of the table that it exports, and the ROCm release whose layouts it has.
_LIBRARIES = {
    "libamdhip64.so.5": (("hip", "hiprtc"), 5),
    "libamdhip64.so.6": (("hip", "hiprtc"), 6),
    "libamdhip64.so.7": (("hip",), 7),
    "libhiprtc.so.6": (("hiprtc",), 6),
    "libroctx64.so.4": (("roctx", "roctracer"), 6),
}
_LINKS = {
    _HSA: ("libhsa-runtime64.so",),
    "libamdhip64.so.6": ("libamdhip64.so",),
    "libhiprtc.so.6": ("libhiprtc.so", "libhiprtc.so.5", "libhiprtc.so.7"),
    "libroctx64.so.4": (
        *(
            "libroctx64.so",
            "libroctx64.so.1",
            "libroctracer64.so",
            "libroctracer64.so.1",
            "libroctracer64.so.4",
        ),
        *("librocprofiler-sdk-roctx.so", "librocprofiler-sdk-roctx.so.0", "librocprofiler-sdk-roctx.so.1"),
    ),
}
_SCRIPTS = {
    "bin/rocprof": 'rocprof_py "$@"',
    "bin/rocprofv3": 'rocprof_py.cli.rocprofv3 "$@"',
    "bin/rocgdb": 'rocprof_py debug "$@"',
    "bin/rocminfo": 'rocprof_py info "$@"',
    "bin/rocm-smi": 'rocprof_py.cli._smi.rocm_smi "$@"',
    "bin/amd-smi": 'rocprof_py.cli._smi.amd_smi "$@"',
    **dict.fromkeys(
        ("bin/rocm_agent_enumerator", "bin/offload-arch", "llvm/bin/amdgpu-arch"),
        "rocprof_py info --architecture",
    ),
}


@functools.cache
def rocm_path() -> Path:
    """The directory, with `bin/`, `include/` and `lib/`. It belongs to one version of us in one Python."""
    sources = cache.tree_digest(Path(__file__).parent, "*.py", "*.c", "*.h", "*.txt")
    key = [
        sources,
        cache.tree_digest(_PACKAGE / "runtime" / "opencl", "table.py", "slots.txt"),
        cache.tree_digest(_PACKAGE / "runtime" / "rocr", "library.py", "symbols.txt"),
        repr(status.STATUSES),
        native.digest(),
        sys.executable,
        str(_PACKAGE),
        *installation.fingerprint(),
    ]
    root = cache.entry("rocm", key, ".d")
    for _ in range(2):
        digests = json.loads(cache.fetch("rocm", key, lambda: _build(root)))
        with contextlib.suppress(OSError):
            if all(cache.digest([(root / name).read_bytes()]) == digest for name, digest in digests.items()):
                return root
        cache.entry("rocm", key).unlink(missing_ok=True)  # something has been at its files
    raise RocprofError("the stand-in for ROCm is damaged", path=root, remedy="Remove that directory.")


def _build(root: Path) -> bytes:
    """Fill the directory, and return the hashes of its files, by which damage is noticed later."""
    from rocprof_py.runtime.abi import generate

    try:
        shutil.rmtree(root, ignore_errors=True)
        for name, text in generate.headers().items():
            _write(root / "include" / name, text.encode())
        for name, words in _SCRIPTS.items():
            script = f"#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m {words}\n"
            _write(root / name, os.fsencode(script))
        _build_libraries(root / "lib")
        _write(root / OPENCL_VENDORS / "rocprof-py.icd", os.fsencode(root / "lib" / _OPENCL) + b"\n")
        installation.populate(root)
        files = (path for path in root.rglob("*") if path.is_file() and not path.is_symlink())
        return json.dumps(
            {str(path.relative_to(root)): cache.digest([path.read_bytes()]) for path in files}
        ).encode()
    except OSError as error:
        remedy = f"Free some space, or set {cache.ENVIRONMENT_VARIABLE} to another directory."
        raise RocprofError(
            f"cannot write to the compile cache: {error.strerror}", path=root, remedy=remedy
        ) from error


def _build_libraries(directory: Path) -> None:
    from rocprof_py.runtime.abi import generate
    from rocprof_py.runtime.opencl import table as opencl
    from rocprof_py.runtime.rocr import library as rocr

    # They only forward calls, and optimising so many functions would double the time of a first use.
    def build(soname: str, source: str, needed: str, script: str | None = None) -> None:
        make = functools.partial(
            native.build_library,
            source,
            soname,
            needed=[directory / needed],
            flags=["-O0"],
            version_script=script,
        )
        _write(
            directory / soname, cache.fetch("runtime", [soname, source, script or "", native.digest()], make)
        )

    _write(directory / clock.SONAME, clock.library().read_bytes())
    strings = {
        "PYTHON": sys.executable,
        "LIBPYTHON": _libpython(),
        "PACKAGE_PARENT": os.fsencode(_PACKAGE.parent).hex(),
    }
    definitions = "".join(f"#define {name} {_c_string(text)}\n" for name, text in strings.items())
    texts = (Path(__file__).with_name(name).read_text() for name in ("declarations.h", "bridge.c"))
    build(native.BRIDGE, definitions + "".join(texts), clock.SONAME)
    with ThreadPoolExecutor() as pool:
        jobs = [
            pool.submit(
                build,
                soname,
                generate.library_source(parts, release),
                native.BRIDGE,
                generate.version_script(parts),
            )
            for soname, (parts, release) in _LIBRARIES.items()
        ]
        jobs.append(pool.submit(build, _OPENCL, opencl.library_source(), native.BRIDGE))
        jobs.append(pool.submit(build, _HSA, rocr.source(), native.BRIDGE, rocr.VERSION_SCRIPT))
    for job in jobs:
        job.result()
    build(KOKKOS_TOOL, Path(__file__).with_name("kokkos.c").read_text(), "libroctx64.so.4")
    for target, names in _LINKS.items():
        for name in names:
            (directory / name).symlink_to(target)
    _write(directory / REDIRECTION, _redirection(directory))


def _redirection(directory: Path) -> bytes:
    names = sorted(path.name for path in directory.glob("*.so*") if "rocprof_py" not in path.name)
    paths = ", ".join(f"DIRECTORY {_c_string(name)}" for name in names)
    source = f"#define DIRECTORY {_c_string(f'{directory}/')}\n#define NAMES {paths}\n"
    source += Path(__file__).with_name("redirection.c").read_text()
    return native.build_library(source, REDIRECTION, flags=["-ffreestanding"], alone=True)


def _libpython() -> str:
    """This Python as a shared library: a path if we find one, or else a name for the loader to look for."""
    name = f"libpython{sysconfig.get_config_var('LDVERSION')}.so.1.0"
    places = (Path(sys.base_prefix, "lib"), Path(sysconfig.get_config_var("LIBDIR") or "/"))
    return next((str(place / name) for place in places if (place / name).exists()), name)


def _c_string(text: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(text)) + '"'


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    path.chmod(0o644 if path.suffix == ".h" else 0o755)
