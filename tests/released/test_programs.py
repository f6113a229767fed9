"""A program that the first release built runs without a rebuild."""

import subprocess
import sys
from pathlib import Path

import pytest

from rocprof_py.native import bundles, zig
from rocprof_py.runtime.abi.root import rocm_path
from tests.command import column, rocprof, slices
from tests.tools import need_program

__all__ = ["rocprof"]
HERE = Path(__file__).parent


def gcc(*words, source=None):
    subprocess.run([need_program("gcc"), *words], input=source, text=True, check=True)


def library(path, source):
    gcc("-shared", "-fPIC", f"-Wl,-soname,{path.name}", "-xc", "-", "-o", path, source=source)


@pytest.mark.parametrize(
    ("tags", "old_cache"), [("enable", "stale"), ("disable", "stale"), ("disable", "deleted")]
)
def test_it_is_profiled_whatever_its_run_path_leads_to(rocprof, tmp_path, tags, old_cache):
    """Some linkers write a run path that comes before LD_LIBRARY_PATH."""
    Path("bundle.bin").write_bytes(bundles.wrap({"gfx90a": zig.assemble((HERE / "kernel.s").read_text())}))
    old = tmp_path / "old cache"
    linking = [f"-L{rocm_path()}/lib", "-lamdhip64", "-lroctx64", f"-Wl,-rpath,{old},--{tags}-new-dtags"]
    gcc(HERE / "program.c", *linking)
    if old_cache == "stale":
        old.mkdir()
        for name in ("amdhip64.so.6", "roctx64.so.4", "rocprof_py_bridge.so", "rocprof_py_clock.so"):
            library(old / f"lib{name}", "")

    outcome = rocprof("--roctx-trace", "./a.out")

    assert outcome.out == f"lane {5 * 3 + 1}\n{63 * 3 + 1} 64 gfx90a\n"
    assert column("KernelName") == ["fill.kd"]
    assert "step" in [event["name"] for event in slices()]


def test_the_libraries_in_the_old_cache_still_reach_the_runtime(tmp_path):
    """Without the profiler, the program loads those, and they call the upgraded package like this."""
    clock = tmp_path / "librocprof_py_clock.so"
    library(
        clock, "long t; long rocprof_py_enter(void) { return t; } void rocprof_py_leave(long u) { t = u; }"
    )
    bridge = f"""
from ctypes import *
CDLL({str(clock)!r}, RTLD_GLOBAL)
entry, count, label = c_void_p(), c_int(), c_char_p(b"6:hipGetDeviceCount")
__import__("rocprof_py.runtime.abi.entry", fromlist=["_"]).connect(addressof(entry), 0)
call = CFUNCTYPE(c_uint64, c_char_p, c_void_p)(entry.value)
print(call(label, (c_uint64 * 2)(addressof(count))), count.value)
refused_then = c_char_p(b"6:hipMemPoolGetAttribute")  # whose stand-in passes no arguments
print(call(refused_then, (c_uint64 * 1)()))"""

    assert subprocess.check_output([sys.executable, "-c", bridge], text=True) == "0 1\n801\n"
