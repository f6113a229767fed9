"""Allocating device, pinned and managed memory. Every address is valid on the host too."""

from __future__ import annotations

from rocprof_py.gcd import Allocation, MemoryKind
from rocprof_py.runtime.hip import captures
from rocprof_py.runtime.hip.devices import find_gpu, find_stream, platform
from rocprof_py.runtime.hip.objects import Gpu, Stream
from rocprof_py.runtime.host.calls import Host, call
from rocprof_py.runtime.status import HipError

HOST_NON_COHERENT = 0x80000000
"""The flag of pinned memory that the GPU may cache."""


def allocate(name: str, size: int, kind: MemoryKind) -> int:
    """The work of the allocating call `name`. As in HIP, no bytes give a null pointer."""
    with call(name, f"ptr=0, size={size}") as host:
        gpu = find_gpu(host)
        if name != "hipMallocAsync":
            captures.require_safe(host)
        if size < 0:
            raise HipError("hipErrorInvalidValue", f"cannot allocate {size} bytes")
        if not size:
            return 0
        _reclaim(host)
        address = gpu.hsa.allocate(host, gpu.agent, size, kind)
        platform(host).allocations.add(address)
        host.describe(f"ptr={address:#x}, size={size}")
        return address


def malloc(size: int) -> int:
    return allocate("hipMalloc", size, MemoryKind.DEVICE)


def host_malloc(size: int, flags: int = 0) -> int:
    kind = MemoryKind.PINNED_NONCOHERENT if flags & HOST_NON_COHERENT else MemoryKind.PINNED
    return allocate("hipHostMalloc", size, kind)


def malloc_managed(size: int) -> int:
    return allocate("hipMallocManaged", size, MemoryKind.MANAGED)


def free(address: int) -> None:
    """Free memory of any kind, after waiting for the device as HIP does."""
    with call("hipFree", f"ptr={address:#x}") as host:
        _release(host, address)


def host_free(address: int) -> None:
    with call("hipHostFree", f"ptr={address:#x}") as host:
        _release(host, address)


def free_async(address: int, stream: Stream | None = None) -> None:
    with call("hipFreeAsync", f"dev_ptr={address:#x}") as host:
        stream = find_stream(host, stream)
        # Memory that a captured graph allocates and frees has to outlive every launch of the graph.
        if address and not stream.capture:
            platform(host).leaving.append((_owned(host, address), stream.pending()))
            platform(host).allocations.remove(address)


def _owned(host: Host, address: int) -> Allocation:
    state = platform(host)
    allocation = state.hsa.memory.find(address)
    if address not in state.allocations or allocation is None or allocation.kind is MemoryKind.REGISTERED:
        raise HipError("hipErrorInvalidValue", f"{address:#x} was not allocated by HIP, or is freed already")
    return allocation


def _release(host: Host, address: int) -> None:
    gpu = find_gpu(host)
    if address:
        captures.require_safe(host)
        _owned(host, address)
        _quieten(host, gpu)
        gpu.hsa.free(host, _owned(host, address))
        platform(host).allocations.remove(address)


def _quieten(host: Host, gpu: Gpu) -> None:
    """Before memory goes: wait for the device, and run what the others have queued, which may use it too."""
    gpu.wait(host)
    gpu.hsa.scheduler.execute(host, host.now)
    _reclaim(host)


def _reclaim(host: Host) -> None:
    """Free what streams are done with. Running their work first makes the addresses to come repeatable."""
    state = platform(host)
    if state.leaving:
        state.hsa.scheduler.execute(host, host.now)
        leaving, state.leaving = state.leaving, []
        for allocation, users in leaving:
            if any(signal.value for signal in users):
                state.leaving.append((allocation, users))
            else:
                state.hsa.free(host, allocation)


def host_register(address: int, size: int) -> None:
    """Pin the program's own memory, so that kernels reach it and copies run at the pinned rate."""
    with call("hipHostRegister", f"hostPtr={address:#x}, sizeBytes={size}") as host:
        hsa = find_gpu(host).hsa
        if not address or size <= 0:
            raise HipError("hipErrorInvalidValue", "a null pointer or an empty range")
        inside = any(address <= other.address < address + size for other in hsa.memory.registered)
        if inside or hsa.memory.find(address):
            raise HipError(
                "hipErrorHostMemoryAlreadyRegistered", f"the memory at {address:#x} is pinned already"
            )
        hsa.lock(host, address, size)
        platform(host).allocations.add(address)


def host_unregister(address: int) -> None:
    with call("hipHostUnregister", f"hostPtr={address:#x}") as host:
        gpu = find_gpu(host)
        allocation = gpu.hsa.memory.find(address)
        if not allocation or allocation.kind is not MemoryKind.REGISTERED or allocation.address != address:
            raise HipError("hipErrorHostMemoryNotRegistered", f"{address:#x} was not registered")
        _quieten(host, gpu)
        platform(host).allocations.remove(address)
        gpu.hsa.free(host, allocation)


def mem_get_info() -> tuple[int, int]:
    """The current device's free and total bytes."""
    with call("hipMemGetInfo") as host:
        gpu = find_gpu(host)
        driver = gpu.hsa.driver
        _reclaim(host)
        free_bytes = driver.capacity - driver.used[gpu.agent]
        host.describe(f"free={free_bytes}, total={driver.capacity}")
        return free_bytes, driver.capacity


def find_allocation(address: int) -> Allocation | None:
    """The allocation that holds an address, or None for plain host memory."""
    with call() as host:
        return platform(host).hsa.memory.find(address)


def ordinal_of(allocation: Allocation) -> int:
    """The HIP device that an allocation was made on."""
    with call() as host:
        return next((gpu.ordinal for gpu in platform(host).gpus if gpu.agent == allocation.device), 0)


def device_reset() -> None:
    """Wait for the current device, and free what the program allocated on it."""
    with call("hipDeviceReset") as host:
        gpu, state = find_gpu(host), platform(host)
        _quieten(host, gpu)
        for allocation in gpu.hsa.memory.allocations():
            if allocation.address in state.allocations and allocation.device == gpu.agent:
                state.allocations.remove(allocation.address)
                gpu.hsa.free(host, allocation)
