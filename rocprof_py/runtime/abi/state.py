"""What the C API keeps beside the runtime: the objects behind handles, and each thread's last error."""

from __future__ import annotations

import ctypes
import functools
import threading
from typing import Any, Protocol

from rocprof_py.runtime.abi.checks import bad_handle, require
from rocprof_py.runtime.hip import devices, graphs, launches, streams
from rocprof_py.runtime.hip.objects import Event, Graph, Node, Stream
from rocprof_py.runtime.hip.pools import Pool

PER_THREAD_STREAM = 2


class Handled(Protocol):
    @property
    def handle(self) -> int: ...


class _Thread(threading.local):
    def __init__(self) -> None:
        self.last_error = 0
        self.release = 6
        """The major version of ROCm whose library the current call came through."""
        self.configurations: list[tuple[Any, ...]] = []
        self.streams: dict[int, Stream] = {}
        self.contexts: list[int] = []


thread = _Thread()
objects: dict[int, Handled] = {}
HANDLE_TYPES: dict[str, type] = {
    "hipStream_t": Stream,
    "hipEvent_t": Event,
    "hipModule_t": launches.Module,
    "hipFunction_t": launches.Function,
    "hipMemPool_t": Pool,
    "hipGraph_t": Graph,
    "hipGraphNode_t": Node,
    "hipGraphExec_t": graphs.ExecutableGraph,
}


def publish(item: Handled | None) -> int:
    """The handle of an object, which keeps it alive until it is destroyed."""
    if item is None:
        return 0
    objects[item.handle] = item
    return item.handle


def destroy(*items: Handled) -> None:
    for item in items:
        objects.pop(item.handle, None)


def lookup(call: str, type_name: str, handle: int) -> Any:
    """The object behind a handle that a call was given."""
    if type_name == "hipStream_t" and handle <= PER_THREAD_STREAM:
        return _thread_stream() if handle == PER_THREAD_STREAM else None
    item = objects.get(handle) or devices.streams_by_handle.get(handle)
    if not isinstance(item, HANDLE_TYPES[type_name]) or (isinstance(item, Stream) and not item.queue):
        raise bad_handle(call, type_name, handle)
    return item


def _thread_stream() -> Stream:
    device = devices.get_device()
    if device not in thread.streams or not thread.streams[device].queue:  # as after a reset
        thread.streams[device] = streams.stream_create()
    return thread.streams[device]


@functools.cache
def _constant(data: bytes) -> ctypes.Array[ctypes.c_char]:
    return ctypes.create_string_buffer(data)


def constant(text: str) -> int:
    """The address of a C string that lasts as long as the process."""
    return ctypes.addressof(_constant(text.encode()))


def write_string(address: int, room: int, text: str) -> None:
    """Copy as much of a text as fits, with its terminator."""
    require(address and room > 0, "there is no room for the text")
    data = text.encode()[: room - 1] + b"\0"
    ctypes.memmove(address, data, len(data))
