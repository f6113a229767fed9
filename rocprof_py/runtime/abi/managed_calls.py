"""The C API for managed memory: prefetches and advice."""

from __future__ import annotations

import ctypes
import re

from rocprof_py.gcd import MemoryKind
from rocprof_py.recording import spool
from rocprof_py.runtime.abi import layouts, state
from rocprof_py.runtime.abi.checks import enumerator, require
from rocprof_py.runtime.abi.table import export
from rocprof_py.runtime.hip import memory, transfers
from rocprof_py.runtime.hip.devices import find_gpu, platform
from rocprof_py.runtime.hip.objects import Stream
from rocprof_py.runtime.hip.transfers import CPU_DEVICE
from rocprof_py.runtime.host.calls import current
from rocprof_py.runtime.host.visibility import has_xnack
from rocprof_py.runtime.hsa.driver import IN_HBM

_NO_DEVICE = -2
_ATTACH_GLOBAL, _ATTACH_HOST, _ATTACH_SINGLE = _ATTACHMENTS = (1, 2, 4)
_COARSE_KINDS = (MemoryKind.DEVICE, MemoryKind.PINNED_NONCOHERENT)


def _require_range(address: int, size: int) -> None:
    allocation = memory.find_allocation(address)
    require(address and size, "a null pointer or an empty range")
    require(not allocation or address + size <= allocation.end, "the range runs past its allocation")


def _require_movable(address: int) -> None:
    allocation = memory.find_allocation(address)
    require(not allocation or allocation.kind not in IN_HBM, f"{address:#x} is a device's own memory")


@export("hipMallocManaged(out void** dev_ptr, size_t size, unsigned flags = hipMemAttachGlobal)")
def _allocate(size: int, flags: int) -> int:
    require(flags in (_ATTACH_GLOBAL, _ATTACH_HOST), "the flag is hipMemAttachGlobal or hipMemAttachHost")
    require(size or state.thread.release >= 7, "managed memory cannot be empty")
    return memory.malloc_managed(size)


@export("hipMemPrefetchAsync(const void* dev_ptr, size_t count, int device, hipStream_t stream = 0)")
def _prefetch(address: int, size: int, device: int, stream: Stream | None) -> None:
    _require_range(address, size)
    transfers.mem_prefetch_async(address, size, device, stream)


@export(
    "hipStreamAttachMemAsync(hipStream_t stream, void* dev_ptr, size_t length = 0, unsigned flags = 4)",
    no_effect=True,
)
def _attach(stream: Stream | None, address: int, size: int, flags: int) -> None:
    require(flags in _ATTACHMENTS, f"{flags} is not a way to attach memory")
    require(stream or flags != _ATTACH_SINGLE, "memory cannot be attached to the null stream alone")
    allocation = memory.find_allocation(address)
    require(allocation or (address and size and has_xnack()), f"{address:#x} is not managed memory")
    if allocation and allocation.kind is MemoryKind.MANAGED:
        require(size in (0, allocation.size), "managed memory is attached as a whole")


@export("hipMemAdvise(const void* dev_ptr, size_t count, hipMemoryAdvise advice, int device)")
def _advise(address: int, size: int, advice: int, device: int) -> None:
    host = current()
    _, verb, subject = re.split("(Set|Unset)", enumerator("hipMemoryAdvise", advice))
    if subject != "ReadMostly" and device != CPU_DEVICE:
        find_gpu(host, device)
    _require_range(address, size)
    _require_movable(address)
    value = None if verb == "Unset" else device if subject == "PreferredLocation" else 1
    key = (subject, device) if subject == "AccessedBy" else subject
    platform(host).advice.set(key, address, size, value)
    if subject == "PreferredLocation" and value == CPU_DEVICE and not host.process.model.chip.integrated:
        text = "hipMemAdvise prefers the host, but the model migrates managed memory to the GPU that uses it"
        host.process.note(spool.WARNING, text)


@export(
    "hipMemRangeGetAttribute(void* data, size_t data_size, hipMemRangeAttribute attribute, "
    "const void* dev_ptr, size_t count)"
)
def _range_attribute(result: int, room: int, attribute: int, address: int, size: int) -> None:
    subject = enumerator("hipMemRangeAttribute", attribute).removeprefix("hipMemRangeAttribute")
    count, rest = divmod(room, ctypes.sizeof(ctypes.c_int))
    require(result and count and not rest, "the result has to have room for whole integers")
    require(count == 1 or subject == "AccessedBy", "this attribute is one integer")
    _require_range(address, size)
    if subject != "CoherencyMode":
        _require_movable(address)
    gpus, advice = platform(current()).gpus, platform(current()).advice
    if subject == "AccessedBy":
        devices = (*range(len(gpus)), CPU_DEVICE)
        values = [device for device in devices if advice.get((subject, device), address, size, 0)]
    elif subject == "CoherencyMode":
        allocation = memory.find_allocation(address)
        coarse = allocation is not None and allocation.kind in _COARSE_KINDS
        values = [advice.get("CoarseGrain", address, size, coarse)]
    else:
        values = [advice.get(subject, address, size, 0 if subject == "ReadMostly" else _NO_DEVICE)]
    (ctypes.c_int * count).from_address(result)[:] = (values + [_NO_DEVICE] * count)[:count]


@export(
    "hipMemRangeGetAttributes(void** data, size_t* data_sizes, hipMemRangeAttribute* attributes, "
    "size_t num_attributes, const void* dev_ptr, size_t count)"
)
def _range_attributes(results: int, rooms: int, attributes: int, count: int, address: int, size: int) -> None:
    require(results and rooms and attributes and count, "a null pointer or an empty list")
    require(memory.find_allocation(address), f"{address:#x} is not managed memory")
    asked = (ctypes.c_int * count).from_address(attributes)[:]
    for question in zip(layouts.words(results, count), layouts.words(rooms, count), asked, strict=True):
        _range_attribute(question[0], question[1], question[2], address, size)
