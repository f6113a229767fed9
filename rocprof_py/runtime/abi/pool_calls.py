"""The C API for stream-ordered allocation and its pools."""

from __future__ import annotations

from typing import Any

from rocprof_py.runtime.abi import layouts, state
from rocprof_py.runtime.abi.checks import enumerator, require
from rocprof_py.runtime.abi.table import export
from rocprof_py.runtime.hip import memory
from rocprof_py.runtime.hip.devices import find_gpu, platform
from rocprof_py.runtime.hip.objects import Stream, handles
from rocprof_py.runtime.hip.pools import Pool
from rocprof_py.runtime.host.calls import current

_PINNED = _ON_DEVICE = 1
_READ_WRITE = 3
# The field of a `Pool`, its type in C, and the only values that it may be set to, if not any.
_ATTRIBUTES: dict[str, tuple[str, str, tuple[int, ...] | None]] = {
    "hipMemPoolReuseFollowEventDependencies": ("follows_events", "int", None),
    "hipMemPoolReuseAllowOpportunistic": ("is_opportunistic", "int", None),
    "hipMemPoolReuseAllowInternalDependencies": ("adds_dependencies", "int", None),
    "hipMemPoolAttrReleaseThreshold": ("release_threshold_bytes", "uint64_t", None),
    "hipMemPoolAttrReservedMemCurrent": ("reserved_bytes", "uint64_t", ()),
    "hipMemPoolAttrReservedMemHigh": ("most_reserved_bytes", "uint64_t", (0,)),
    "hipMemPoolAttrUsedMemCurrent": ("used_bytes", "uint64_t", ()),
    "hipMemPoolAttrUsedMemHigh": ("most_used_bytes", "uint64_t", (0,)),
}


def _require_device(ordinal: int) -> None:
    require(0 <= ordinal < len(platform(current()).gpus), f"there is no device {ordinal}")


def _device_at(location: Any) -> int:
    require(location.type == _ON_DEVICE, "the location is not a device")
    return int(location.id)


@export("hipMemPoolCreate(out hipMemPool_t* mem_pool, const hipMemPoolProps* pool_props)")
def _create(properties: Any) -> Pool:
    require(properties.allocType == _PINNED, "a pool's allocType is hipMemAllocationTypePinned")
    _require_device(ordinal := _device_at(properties.location))
    pool = Pool(next(handles), ordinal, properties.maxSize if state.thread.release >= 6 else 0)
    find_gpu(current(), ordinal).pools.append(pool)
    return pool


@export("hipMemPoolDestroy(hipMemPool_t mem_pool)")
def _destroy(pool: Pool) -> None:
    """Its allocations live on."""
    gpu = find_gpu(current(), pool.ordinal)
    require(pool is not gpu.pools[0], "a device's default pool cannot be destroyed")
    gpu.pools.remove(pool)
    state.destroy(pool)
    if gpu.pool is pool:
        gpu.pool = gpu.pools[0]


@export("hipDeviceGetMemPool(out hipMemPool_t* mem_pool, int device)")
def _current(ordinal: int) -> Pool:
    _require_device(ordinal)
    return find_gpu(current(), ordinal).pool


@export("hipDeviceSetMemPool(int device, hipMemPool_t mem_pool)")
def _choose(ordinal: int, pool: Pool) -> None:
    _require_device(ordinal)
    require(pool.ordinal == ordinal, f"the pool is on device {pool.ordinal}", "hipErrorInvalidDevice")
    find_gpu(current(), ordinal).pool = pool


def _attribute(attribute: int, address: int) -> tuple[str, Any, tuple[int, ...] | None]:
    field, type_name, settable = _ATTRIBUTES[enumerator("hipMemPoolAttr", attribute)]
    require(address, "the value is null")
    return field, layouts.ctype(type_name).from_address(address), settable


@export("hipMemPoolGetAttribute(hipMemPool_t mem_pool, hipMemPoolAttr attr, void* value)")
def _get_attribute(pool: Pool, attribute: int, address: int) -> None:
    field, cell, _ = _attribute(attribute, address)
    cell.value = getattr(pool, field)


@export("hipMemPoolSetAttribute(hipMemPool_t mem_pool, hipMemPoolAttr attr, void* value)")
def _set_attribute(pool: Pool, attribute: int, address: int) -> None:
    field, cell, settable = _attribute(attribute, address)
    require(settable is None or cell.value in settable, "a peak can only be reset, and usage only be read")
    setattr(pool, field, cell.value)


@export("hipMemPoolSetAccess(hipMemPool_t mem_pool, const hipMemAccessDesc* desc_list, size_t count)")
def _set_access(pool: Pool, first: Any, count: int) -> None:
    require(count <= len(platform(current()).gpus), f"there are not {count} devices", "hipErrorInvalidDevice")
    for entry in layouts.array(first, count):
        ordinal = find_gpu(current(), _device_at(entry.location)).ordinal
        enumerator("hipMemAccessFlags", entry.flags)
        require(
            entry.flags or ordinal != pool.ordinal, "its own device keeps access", "hipErrorInvalidDevice"
        )
        pool.peers[ordinal] = entry.flags


@export("hipMemPoolGetAccess(out hipMemAccessFlags* flags, hipMemPool_t mem_pool, hipMemLocation* location)")
def _get_access(pool: Pool, location: Any) -> int:
    _require_device(ordinal := _device_at(location))
    return pool.peers.get(ordinal, _READ_WRITE * (ordinal == pool.ordinal))


@export("hipFreeAsync(void* dev_ptr, hipStream_t stream)")
def _free(address: int, stream: Stream | None) -> None:
    require(address or state.thread.release >= 7, "the pointer is null")
    memory.free_async(address, stream)


export("hipMallocAsync(out void** dev_ptr, size_t size, hipStream_t stream)")(memory.malloc_async)
export("hipMallocFromPoolAsync(out void** dev_ptr, size_t size, hipMemPool_t mem_pool, hipStream_t stream)")(
    lambda size, pool, stream: memory.malloc_async(size, stream, pool)
)
export("hipDeviceGetDefaultMemPool(out hipMemPool_t* mem_pool, int device)")(
    lambda ordinal: find_gpu(current(), ordinal).pools[0]
)
export("hipMemPoolTrimTo(hipMemPool_t mem_pool, size_t min_bytes_to_hold)")(memory.trim_pool)
