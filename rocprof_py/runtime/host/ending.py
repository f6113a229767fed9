"""Ending the program for a failure that it cannot be told of."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
import traceback
from typing import NoReturn

from rocprof_py.errors import GpuFault, RocprofError

interrupted: ctypes.c_int | None = None
"""In a C program, the flag that its handler of Ctrl-C sets while a call is running. None in a Python one."""
has_first_libraries = False
"""Whether the program brought the first release's libraries along, with which nothing can run at exit."""


def end_program(status: int = 0) -> NoReturn:
    """End the process in a way that it cannot catch, with its output whole."""
    flush_output()
    os._exit(status)


def fail(error: BaseException, aborts: bool) -> NoReturn:
    """Say what went wrong, and end. With `aborts`, a GPU's fault ends the process as it does on hardware."""
    flush_output()
    if isinstance(error, GpuFault) and aborts:
        print(error, *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr, flush=True)
        os.abort()
    if isinstance(error, RocprofError):
        print(f"rocprof-py: error: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
    else:  # a bug of ours, after which the program's results could not be trusted
        traceback.print_exception(error)
    end_program(1)


def flush_output() -> None:
    ctypes.CDLL(None).fflush(None)
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError, AttributeError):
            stream.flush()
