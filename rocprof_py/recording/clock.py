"""The simulated clock. It lives in C (`native/clock.c`), because timers and MPI read it from there too."""

from __future__ import annotations

import ctypes
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from rocprof_py.native import cache
from rocprof_py.recording import native

SONAME = "librocprof_py_clock.so"


class Clock(NamedTuple):
    """The functions of `native/clock.h`. Times are nanoseconds, per host thread."""

    enter: Callable[[], int]
    leave: Callable[[int], None]
    idle: Callable[[bool], int]
    peek: Callable[[], int]
    stand_apart: Callable[[], None]
    simulating: Callable[[int], int]


@functools.cache
def library() -> Path:
    """The clock's shared library, built on first use."""
    return cache.fetch_file(
        "runtime",
        [SONAME, native.digest()],
        ".so",
        lambda: native.build_library('#include "clock.c"', SONAME),
    )


@functools.cache
def load() -> Clock:
    """The process's one clock: the library that is already loaded, if there is one."""
    try:
        handle = ctypes.PyDLL(SONAME)
        for name in Clock._fields:
            getattr(handle, f"rocprof_py_{name}")
    except OSError:
        handle = ctypes.PyDLL(str(library()))
    except AttributeError:  # A program that an earlier release built has brought that release's clock along.
        handle = ctypes.PyDLL(str(library()), os.RTLD_DEEPBIND)
    for function in (handle.rocprof_py_enter, handle.rocprof_py_idle, handle.rocprof_py_peek):
        function.restype = ctypes.c_int64
    handle.rocprof_py_leave.restype = None
    handle.rocprof_py_leave.argtypes = [ctypes.c_int64]
    return Clock(*(getattr(handle, f"rocprof_py_{name}") for name in Clock._fields))
