"""The C API for streams and events."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable

from rocprof_py.runtime.abi import state
from rocprof_py.runtime.abi.table import export
from rocprof_py.runtime.hip import streams
from rocprof_py.runtime.hip.devices import find_stream
from rocprof_py.runtime.hip.objects import Stream
from rocprof_py.runtime.host.calls import current
from rocprof_py.runtime.status import HipError

_HOST_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_STREAM_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)


def host_function(address: int, data: int) -> Callable[[], object]:
    if not address:
        raise HipError("hipErrorInvalidValue", "the function is null")
    return functools.partial(_HOST_FUNCTION(address), data)


def _require(ready: bool) -> None:
    if not ready:
        raise HipError("hipErrorNotReady", "the work has not ended yet")


@export("hipStreamDestroy(hipStream_t stream)")
def _destroy(stream: Stream | None) -> None:
    stream = find_stream(current(), stream)
    streams.stream_destroy(stream)
    state.destroy(stream)


@export(
    "hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t callback, void* userData, unsigned flags)"
)
def _add_callback(stream: Stream | None, address: int, data: int, flags: int) -> None:
    if not address:
        raise HipError("hipErrorInvalidValue", "the callback is null")
    streams.launch_host_func(
        stream, functools.partial(_STREAM_CALLBACK(address), state.publish(stream), 0, data)
    )


export(
    "hipStreamCreate(out hipStream_t* stream)",
    "hipStreamCreateWithFlags(out hipStream_t* stream, unsigned flags)",
    "hipStreamCreateWithPriority(out hipStream_t* stream, unsigned flags, int priority)",
)(streams.stream_create)
export("hipStreamSynchronize(hipStream_t stream)")(streams.stream_synchronize)
export("hipStreamQuery(hipStream_t stream)")(lambda stream: _require(streams.stream_query(stream)))
export("hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags = 0)")(
    lambda stream, event, flags: streams.stream_wait_event(stream, event)
)
export("hipStreamGetFlags(hipStream_t stream, out unsigned* flags)")(
    lambda stream: stream.flags if stream else 0
)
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

export(
    "hipEventCreate(out hipEvent_t* event)", "hipEventCreateWithFlags(out hipEvent_t* event, unsigned flags)"
)(streams.event_create)
export("hipEventDestroy(hipEvent_t event)")(state.destroy)
export("hipEventRecord(hipEvent_t event, hipStream_t stream = 0)")(streams.event_record)
export("hipEventRecordWithFlags(hipEvent_t event, hipStream_t stream = 0, unsigned flags = 0)")(
    lambda event, stream, flags: streams.event_record(event, stream)
)
export("hipEventSynchronize(hipEvent_t event)")(streams.event_synchronize)
export("hipEventQuery(hipEvent_t event)")(lambda event: _require(streams.event_query(event)))
export("hipEventElapsedTime(out float* ms, hipEvent_t start, hipEvent_t stop)")(streams.event_elapsed_time)
