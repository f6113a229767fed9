"""A device's limits, and its reset."""

from __future__ import annotations

from rocprof_py.recording import spool
from rocprof_py.runtime.hip import memory, streams
from rocprof_py.runtime.hip.devices import find_gpu, platform, streams_by_handle
from rocprof_py.runtime.hip.launches import unload_from
from rocprof_py.runtime.hip.objects import Settings
from rocprof_py.runtime.host.calls import call
from rocprof_py.runtime.hsa import heap
from rocprof_py.runtime.status import HipError

_MOST_STACK_BYTES = (128 << 10) - 16
_STACK_ALIGNMENT = 16
"""HIP's, on every device."""


def set_stack_limit(size: int) -> None:
    """For each work-item of the current device's later launches, where the compiler cannot tell the need."""
    with call("hipDeviceSetLimit") as host:
        if size > _MOST_STACK_BYTES:
            raise HipError("hipErrorInvalidValue", f"a stack has {_MOST_STACK_BYTES:,} bytes at most")
        find_gpu(host).settings.stack_bytes = size + -size % _STACK_ALIGNMENT


def set_heap_limit(size: int) -> None:
    """For `malloc` in the current device's kernels. HIP's heap grows, so ours is never below the default."""
    with call("hipDeviceSetLimit") as host:
        gpu = find_gpu(host)
        if size >= gpu.hsa.driver.capacity:
            raise HipError("hipErrorInvalidValue", f"a heap of {size:,} bytes does not fit in the device")
        gpu.hsa.scheduler.execute(host)
        gpu.wait(host, [signal for signal in gpu.latest.values() if signal.value])
        if not heap.resize(gpu.hsa.memory, gpu.agent, max(size, heap.DEFAULT_BYTES)):
            text = "hipLimitMallocHeapSize was set after kernels had allocated, and the heap keeps its size"
            host.process.note(spool.WARNING, text)
        gpu.settings.heap_bytes = size


def device_reset() -> None:
    """Wait for the current device, and undo all that the program has made or set on it.

    A module is loaded afresh when it is next used.
    """
    with call("hipDeviceReset") as host:
        gpu = find_gpu(host)
        memory.free_all(host, gpu)
        for stream in list(streams_by_handle.values()):
            if stream.gpu is gpu and stream.queue:
                streams.close(host, stream)
        for module in list(gpu.modules):
            unload_from(host, gpu, module)
        platform(host).reclaim(host)
        heap.release(gpu.hsa.memory, gpu.agent)
        gpu.settings = Settings()
        gpu.renew_pools()
