"""The two calls that `kernel<<<...>>>` makes before it launches: a push of its configuration, and a pop.

Coming here would cost far more than they do. So once one pair has, `bridge.c` answers them and counts their
time, and hands them over with the thread's next call, which is nearly always the launch.
"""

from __future__ import annotations

import ctypes
import functools
import mmap
import struct
from typing import Any

from rocprof_py.runtime.abi import state, table
from rocprof_py.runtime.abi.binding import Binding
from rocprof_py.runtime.abi.layouts import MEMORY
from rocprof_py.runtime.host import calls
from rocprof_py.runtime.status import HipError

_PUSH, _POP = "__hipPushCallConfiguration", "__hipPopCallConfiguration"
# As in bridge.c.
_TERMS, _HELD, _CONFIGURATION = struct.Struct("Q2q"), struct.Struct("3q40s"), struct.Struct("6I2Q")

terms_address = 0
"""Of the bridge's `terms`, in a program for which it may hold calls."""
_promised: list[mmap.mmap] = []
"""Keeps alive what `terms` has pointed to."""


@table.export(f"{_PUSH}(dim3 gridDim, dim3 blockDim, size_t sharedMem = 0, void* stream = 0)")
def _push(*configuration: Any) -> None:
    state.thread.configurations.append(configuration)


@table.export(f"{_POP}(out dim3* gridDim, out dim3* blockDim, out size_t* sharedMem, out void** stream)")
def _pop() -> tuple[Any, ...]:
    if not state.thread.configurations:  # a kernel that is called like a function
        raise HipError("hipErrorMissingConfiguration", "the launch has no <<<grid, block>>>")
    process = calls.current().process
    needs_us = process.before_call or process.logs_calls or not (process.is_settled and process.is_current[0])
    if terms_address and not (needs_us or process.is_quiet[0]):
        _let_bridge_hold(process)
    return state.thread.configurations.pop()


def _let_bridge_hold(process: calls.Process) -> None:
    _promised.append(process.is_quiet)
    flag = ctypes.addressof(ctypes.c_char.from_buffer(process.is_quiet))
    _TERMS.pack_into(MEMORY, terms_address, flag, process.costs_ns[_PUSH], process.costs_ns[_POP])
    process.is_quiet[0] = True


def take_over(address: int) -> None:
    """From the bridge's `held`."""
    count, pushed_ns, popped_ns, raw = _HELD.unpack_from(MEMORY, address)
    configuration, text = _decoded(raw)
    answered = calls.current().answered
    answered.append((_PUSH, pushed_ns, text))
    if count == 2:
        answered.append((_POP, popped_ns, text))
    else:
        state.thread.configurations.append(configuration)


@functools.lru_cache(maxsize=256)
def _decoded(raw: bytes) -> tuple[tuple[Any, ...], str]:
    words = _CONFIGURATION.unpack(raw)
    configuration = (words[:3], words[3:6], *words[6:])
    return configuration, _binding().text(*configuration)


@functools.cache
def _binding() -> Binding:
    return Binding(table.exports()[_PUSH], per_thread=False)
