"""The C API for allocations, copies and memsets."""

from __future__ import annotations

import functools
from typing import Any

from rocprof_py.gcd import Allocation, MemoryKind, Shape
from rocprof_py.runtime.abi import layouts, state
from rocprof_py.runtime.abi.registration import symbol_address
from rocprof_py.runtime.abi.table import accept, export
from rocprof_py.runtime.hip import memory, transfers
from rocprof_py.runtime.hip.objects import Stream
from rocprof_py.runtime.hip.transfers import Region, copy_region, fill_region
from rocprof_py.runtime.hsa.driver import IN_HBM
from rocprof_py.runtime.status import HipError

_PITCH_ALIGNMENT = 256
_DEFAULT_POOL = 0x2000
_MEMORY_TYPES = {"host": (0, 1), "device": (1, 2), "managed": (4, 3)}
"""The values of `hipMemoryType` in ROCm 5, and from ROCm 6."""

export("hipMalloc(out void** ptr, size_t size)")(memory.malloc)
export(
    "hipHostMalloc(out void** ptr, size_t size, unsigned flags = 0)",
    "hipHostAlloc(out void** ptr, size_t size, unsigned flags = 0)",
    "hipMallocHost(out void** ptr, size_t size)",
    "hipMemAllocHost(out void** ptr, size_t size)",
)(memory.host_malloc)
export("hipMallocManaged(out void** dev_ptr, size_t size, unsigned flags = hipMemAttachGlobal)")(
    lambda size, flags: memory.malloc_managed(size)
)
export("hipExtMallocWithFlags(out void** ptr, size_t sizeBytes, unsigned flags)")(
    lambda size, flags: memory.allocate(
        "hipMalloc", size, MemoryKind.DEVICE_FINE_GRAINED if flags & 1 else MemoryKind.DEVICE
    )
)
export(
    "hipMallocAsync(out void** dev_ptr, size_t size, hipStream_t stream)",
    "hipMallocFromPoolAsync(out void** dev_ptr, size_t size, hipMemPool_t mem_pool, hipStream_t stream)",
)(lambda size, *others: memory.allocate("hipMallocAsync", size, MemoryKind.DEVICE))
export(
    "hipDeviceGetDefaultMemPool(out hipMemPool_t* mem_pool, int device)",
    "hipDeviceGetMemPool(out hipMemPool_t* mem_pool, int device)",
)(lambda device: _DEFAULT_POOL + device)
export("hipMemPoolCreate(out hipMemPool_t* mem_pool, const hipMemPoolProps* pool_props)")(
    lambda properties: _DEFAULT_POOL + properties.location.id
)
export("hipFree(void* ptr)")(memory.free)
export("hipHostFree(void* ptr)", "hipFreeHost(void* ptr)")(memory.host_free)
export("hipFreeAsync(void* dev_ptr, hipStream_t stream)")(memory.free_async)
export("hipHostRegister(void* hostPtr, size_t sizeBytes, unsigned flags)")(
    lambda address, size, flags: memory.host_register(address, size)
)
export("hipHostUnregister(void* hostPtr)")(memory.host_unregister)
export("hipMemGetInfo(optional size_t* free, optional size_t* total)")(memory.mem_get_info)
export("hipMemPrefetchAsync(const void* dev_ptr, size_t count, int device, hipStream_t stream = 0)")(
    transfers.mem_prefetch_async
)
accept(
    "hipMemAdvise(const void* dev_ptr, size_t count, hipMemoryAdvise advice, int device)",
    "hipStreamAttachMemAsync(hipStream_t stream, void* dev_ptr, size_t length = 0, unsigned flags = 4)",
    "hipMemPoolSetAttribute(hipMemPool_t mem_pool, hipMemPoolAttr attr, void* value)",
    "hipMemPoolDestroy(hipMemPool_t mem_pool)",
    "hipDeviceSetMemPool(int device, hipMemPool_t mem_pool)",
    "hipMemPoolTrimTo(hipMemPool_t mem_pool, size_t min_bytes_to_hold)",
)


@export(
    "hipMallocPitch(out void** ptr, out size_t* pitch, size_t width, size_t height)",
    "hipMemAllocPitch(out void** dptr, out size_t* pitch, size_t widthInBytes, size_t height, "
    "unsigned elementSizeBytes)",
)
def _malloc_pitch(width: int, height: int, element_size: int = 0) -> tuple[int, int]:
    pitch = width + -width % _PITCH_ALIGNMENT
    return memory.malloc(pitch * height), pitch


@export("hipMalloc3D(out hipPitchedPtr* pitchedDevPtr, hipExtent extent)")
def _malloc_3d(extent: Any) -> dict[str, int]:
    address, pitch = _malloc_pitch(extent.width, extent.height * extent.depth)
    return {"ptr": address, "pitch": pitch, "xsize": extent.width, "ysize": extent.height}


# Questions about pointers


def _allocation(address: int) -> Allocation:
    allocation = memory.find_allocation(address)
    if allocation is None:
        raise HipError("hipErrorInvalidValue", f"{address:#x} is not memory that HIP knows")
    return allocation


@export("hipPointerGetAttributes(out hipPointerAttribute_t* attributes, const void* ptr)")
def _attributes(address: int) -> dict[str, int]:
    if state.thread.release >= 6 and memory.find_allocation(address) is None:
        return {"device": -2, "hostPointer": address}
    allocation = _allocation(address)
    kind = (
        "device"
        if allocation.kind in IN_HBM
        else "managed"
        if allocation.kind is MemoryKind.MANAGED
        else "host"
    )
    return {
        "type": _MEMORY_TYPES[kind][state.thread.release >= 6],
        "device": memory.ordinal_of(allocation),
        "devicePointer": address,
        "hostPointer": 0 if kind == "device" else address,
        "isManaged": kind == "managed",
    }


@export("hipPointerGetAttribute(void* data, hipPointer_attribute attribute, hipDeviceptr_t ptr)")
def _attribute(result: int, attribute: int, address: int) -> None:
    allocation, values = _allocation(address), _attributes(address)
    answers = {
        "MEMORY_TYPE": ("int", values["type"]),
        "DEVICE_POINTER": ("void*", address),
        "HOST_POINTER": ("void*", values["hostPointer"]),
        "IS_MANAGED": ("int", values["isManaged"]),
        "DEVICE_ORDINAL": ("int", values["device"]),
        "RANGE_START_ADDR": ("void*", allocation.address),
        "RANGE_SIZE": ("size_t", allocation.size),
    }
    name = (
        layouts.enumerators("hipPointer_attribute").get(attribute, "").removeprefix("HIP_POINTER_ATTRIBUTE_")
    )
    if name not in answers or not result:
        raise HipError(
            "hipErrorNotSupported" if name and result else "hipErrorInvalidValue", f"attribute {attribute}"
        )
    layouts.ctype(answers[name][0]).from_address(result).value = answers[name][1]


export("hipHostGetDevicePointer(out void** devPtr, void* hstPtr, unsigned flags)")(
    lambda address, flags: _allocation(address) and address
)
export("hipMemGetAddressRange(optional void** pbase, optional size_t* psize, hipDeviceptr_t dptr)")(
    lambda address: (_allocation(address).address, _allocation(address).size)
)
export("hipMemPtrGetInfo(void* ptr, out size_t* size)")(lambda address: _allocation(address).size)
export("hipGetSymbolAddress(out void** devPtr, const void* symbol)")(lambda symbol: symbol_address(symbol)[0])
export("hipGetSymbolSize(out size_t* size, const void* symbol)")(lambda symbol: symbol_address(symbol)[1])

# Copies. As in HIP, the direction comes from the pointers, whatever kind the program states.


def _copy(
    wait: bool, destination: int, source: int, size: int, kind: int = 4, stream: Stream | None = None
) -> None:
    if kind not in layouts.enumerators("hipMemcpyKind"):
        raise HipError("hipErrorInvalidMemcpyDirection", f"{kind} is not a hipMemcpyKind")
    copy_region(Region(destination), Region(source), (size, 1, 1), stream, wait)


def _copy_2d(
    wait: bool,
    to: int,
    to_pitch: int,
    source: int,
    pitch: int,
    width: int,
    height: int,
    kind: int,
    stream: Stream | None = None,
) -> None:
    copy_region(Region(to, to_pitch), Region(source, pitch), (width, height, 1), stream, wait)


def regions_3d(parameters: Any) -> tuple[Region, Region, Shape]:
    """The destination, the source and the extent of a `hipMemcpy3DParms`."""
    if parameters.srcArray or parameters.dstArray:
        raise HipError("hipErrorNotSupported", "arrays and textures are not simulated")

    def region(pointer: Any, at: Any) -> Region:
        slice_pitch = pointer.pitch * pointer.ysize
        return Region(
            pointer.ptr + at.x + at.y * pointer.pitch + at.z * slice_pitch, pointer.pitch, slice_pitch
        )

    extent = parameters.extent
    shape = (extent.width, extent.height, extent.depth)
    return region(parameters.dstPtr, parameters.dstPos), region(parameters.srcPtr, parameters.srcPos), shape


def _copy_3d(wait: bool, parameters: Any, stream: Stream | None = None) -> None:
    copy_region(*regions_3d(parameters), stream, wait)


def _copy_peer(
    wait: bool, to: int, to_device: int, source: int, device: int, size: int, stream: Stream | None = None
) -> None:
    _copy(wait, to, source, size, stream=stream)


def _copy_directed(wait: bool, to: int, source: int, size: int, stream: Stream | None = None) -> None:
    _copy(wait, to, source, size, stream=stream)


def _within_symbol(symbol: int, offset: int, size: int) -> int:
    address, room = symbol_address(symbol)
    if offset + size > room:
        raise HipError("hipErrorInvalidValue", f"{size} bytes at {offset} run past a variable of {room}")
    return address + offset


def _copy_to_symbol(wait: bool, symbol: int, source: int, size: int, offset: int, *others: Any) -> None:
    _copy(wait, _within_symbol(symbol, offset, size), source, size, *others)


def _copy_from_symbol(wait: bool, to: int, symbol: int, size: int, offset: int, *others: Any) -> None:
    _copy(wait, to, _within_symbol(symbol, offset, size), size, *others)


# Each has an Async twin that takes a stream.
_COPIES: dict[str, Any] = {
    "hipMemcpy(void* dst, const void* src, size_t sizeBytes, hipMemcpyKind kind)": _copy,
    "hipMemcpyHtoD(hipDeviceptr_t dst, const void* src, size_t sizeBytes)": _copy_directed,
    "hipMemcpyDtoH(void* dst, hipDeviceptr_t src, size_t sizeBytes)": _copy_directed,
    "hipMemcpyDtoD(hipDeviceptr_t dst, hipDeviceptr_t src, size_t sizeBytes)": _copy_directed,
    "hipMemcpyPeer(void* dst, int dstDevice, const void* src, int srcDevice, size_t sizeBytes)": _copy_peer,
    "hipMemcpy2D(void* dst, size_t dpitch, const void* src, size_t spitch, size_t width, size_t height, "
    "hipMemcpyKind kind)": _copy_2d,
    "hipMemcpy3D(const hipMemcpy3DParms* p)": _copy_3d,
    "hipMemcpyToSymbol(const void* symbol, const void* src, size_t sizeBytes, size_t offset = 0, "
    "hipMemcpyKind kind = hipMemcpyHostToDevice)": _copy_to_symbol,
    "hipMemcpyFromSymbol(void* dst, const void* symbol, size_t sizeBytes, size_t offset = 0, "
    "hipMemcpyKind kind = hipMemcpyDeviceToHost)": _copy_from_symbol,
}
export(
    "hipMemcpyWithStream(void* dst, const void* src, size_t sizeBytes, hipMemcpyKind kind, "
    "hipStream_t stream)"
)(functools.partial(_copy, True))


def _fill(
    element_bytes: int, wait: bool, address: int, value: int, count: int, stream: Stream | None = None
) -> None:
    fill_region(Region(address), pattern(value, element_bytes), (count * element_bytes, 1, 1), stream, wait)


def _fill_2d(
    wait: bool, address: int, pitch: int, value: int, width: int, height: int, stream: Stream | None = None
) -> None:
    fill_region(Region(address, pitch), pattern(value, 1), (width, height, 1), stream, wait)


def _fill_3d(wait: bool, pointer: Any, value: int, extent: Any, stream: Stream | None = None) -> None:
    region = Region(pointer.ptr, pointer.pitch, pointer.pitch * pointer.ysize)
    fill_region(region, pattern(value, 1), (extent.width, extent.height, extent.depth), stream, wait)


def pattern(value: int, size: int) -> bytes:
    return (value % (1 << 8 * size)).to_bytes(size, "little")


_FILLS: dict[str, Any] = {
    "hipMemset(void* dst, int value, size_t sizeBytes)": functools.partial(_fill, 1),
    "hipMemsetD8(hipDeviceptr_t dest, unsigned char value, size_t count)": functools.partial(_fill, 1),
    "hipMemsetD16(hipDeviceptr_t dest, unsigned short value, size_t count)": functools.partial(_fill, 2),
    "hipMemsetD32(hipDeviceptr_t dest, int value, size_t count)": functools.partial(_fill, 4),
    "hipMemset2D(void* dst, size_t pitch, int value, size_t width, size_t height)": _fill_2d,
    "hipMemset3D(hipPitchedPtr pitchedDevPtr, int value, hipExtent extent)": _fill_3d,
}


def _with_stream(prototype: str) -> str:
    return prototype.replace("(", "Async(").replace(")", ", hipStream_t stream = 0)")


for _prototype, _handler in (_COPIES | _FILLS).items():
    export(_prototype)(functools.partial(_handler, True))
    export(_with_stream(_prototype))(functools.partial(_handler, False))
