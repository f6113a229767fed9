"""The C API for streams and events."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable

from rocprof_py.runtime.abi import state
from rocprof_py.runtime.abi.checks import require, require_flags
from rocprof_py.runtime.abi.table import export
from rocprof_py.runtime.hip import streams
from rocprof_py.runtime.hip.devices import find_stream
from rocprof_py.runtime.hip.objects import NON_BLOCKING, Event, Stream
from rocprof_py.runtime.host.calls import current

_EXTERNAL = 1
_INTERPROCESS = 4
_EVENT_FLAGS, _RELEASE_FLAGS = 0x7, 0xE0000000
_HOST_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_STREAM_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)


def host_function(address: int, data: int) -> Callable[[], object]:
    require(address, "the function is null")
    return functools.partial(_HOST_FUNCTION(address), data)


def _require_ready(ready: bool) -> None:
    require(ready, "the work has not ended yet", "hipErrorNotReady")


@export(
    "hipStreamCreate(out hipStream_t* stream)",
    "hipStreamCreateWithFlags(out hipStream_t* stream, unsigned flags)",
    "hipStreamCreateWithPriority(out hipStream_t* stream, unsigned flags, int priority)",
)
def _create(flags: int = 0, priority: int = 0) -> Stream:
    require_flags(flags, NON_BLOCKING)
    return streams.stream_create(flags, priority)


@export("hipStreamDestroy(hipStream_t stream)")
def _destroy(stream: Stream | None) -> None:
    stream = find_stream(current(), stream)
    is_made = stream not in state.thread.streams.values()
    require(is_made, "a thread's own stream cannot be destroyed", "hipErrorInvalidHandle")
    streams.stream_destroy(stream)
    state.destroy(stream)


@export(
    "hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t callback, void* userData, unsigned flags)"
)
def _add_callback(stream: Stream | None, address: int, data: int, flags: int) -> None:
    require(address, "the callback is null")
    require_flags(flags, 0)
    streams.launch_host_func(
        stream, functools.partial(_STREAM_CALLBACK(address), state.publish(stream), 0, data)
    )


@export("hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags = 0)")
def _wait_event(stream: Stream | None, event: Event, flags: int) -> None:
    require_flags(flags, _EXTERNAL)
    streams.stream_wait_event(stream, event, bool(flags))


@export("hipStreamGetFlags(hipStream_t stream, out unsigned* flags)")
def _flags(stream: Stream | None) -> int:
    require(stream or state.thread.release >= 7, "the null stream has no flags")
    return stream.flags if stream else 0


export("hipStreamSynchronize(hipStream_t stream)")(streams.stream_synchronize)
export("hipStreamQuery(hipStream_t stream)")(lambda stream: _require_ready(streams.stream_query(stream)))
export("hipStreamGetPriority(hipStream_t stream, out int* priority)")(
    lambda stream: stream.priority if stream else 0
)
export(
    "hipStreamGetDevice(hipStream_t stream, out hipDevice_t* device)",
    "int hipGetStreamDeviceId(hipStream_t stream)",
)(lambda stream: find_stream(current(), stream).gpu.ordinal)
export("hipLaunchHostFunc(hipStream_t stream, hipHostFn_t fn, void* userData)")(
    lambda stream, address, data: streams.launch_host_func(stream, host_function(address, data))
)


@export(
    "hipEventCreate(out hipEvent_t* event)", "hipEventCreateWithFlags(out hipEvent_t* event, unsigned flags)"
)
def _create_event(flags: int = 0) -> Event:
    require_flags(flags, _EVENT_FLAGS | _RELEASE_FLAGS, _RELEASE_FLAGS)
    require(flags & streams.DISABLE_TIMING or not flags & _INTERPROCESS, "a shared event cannot be timed")
    return streams.event_create(flags)


@export(
    "hipEventRecord(hipEvent_t event, hipStream_t stream = 0)",
    "hipEventRecordWithFlags(hipEvent_t event, hipStream_t stream = 0, unsigned flags = 0)",
)
def _record(event: Event, stream: Stream | None, flags: int = 0) -> None:
    require_flags(flags, _EXTERNAL)
    found = find_stream(current(), stream)
    require(found.capture or found.gpu is event.gpu, "the event is another device's", "hipErrorInvalidHandle")
    streams.event_record(event, stream, bool(flags))


@export("hipEventElapsedTime(out float* ms, hipEvent_t start, hipEvent_t stop)")
def _elapsed_time(start: Event, stop: Event) -> float:
    require(start.gpu is stop.gpu, "the events are on different devices", "hipErrorInvalidHandle")
    return streams.event_elapsed_time(start, stop)


export("hipEventDestroy(hipEvent_t event)")(state.destroy)
export("hipEventSynchronize(hipEvent_t event)")(streams.event_synchronize)
export("hipEventQuery(hipEvent_t event)")(lambda event: _require_ready(streams.event_query(event)))
