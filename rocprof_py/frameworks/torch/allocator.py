"""The caching allocator. Each block is an allocation of its own, so a kernel that overruns one faults."""

from __future__ import annotations

import collections
import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from rocprof_py.frameworks.torch import internals, streams
from rocprof_py.gcd import MemoryKind
from rocprof_py.runtime import api as runtime

PINNED = -1
"""In place of a device's index."""
_GRANULE_BYTES = 512
_SIZES_IN_AN_OCTAVE = 8
_MOST_IDLE_BYTES = 2 << 30
"""Idle blocks take the host's real memory."""


@dataclass
class _Block:
    address: int
    size: int
    device: int
    stream: int
    used_bytes: int = 0
    is_shared: bool = False
    """Other streams than its own may have work on it."""


_lock = threading.RLock()
_used: dict[int, _Block] = {}
_idle: dict[tuple[int, int, int], list[_Block]] = collections.defaultdict(list)
_totals: dict[int, collections.Counter[str]] = collections.defaultdict(collections.Counter)
_peaks: dict[int, collections.Counter[str]] = collections.defaultdict(collections.Counter)


def _count(device: int, **changes: int) -> None:
    _totals[device].update(changes)
    _peaks[device] |= _totals[device]


def _collect() -> None:
    while address := internals.library().take_released():
        if address < 0:
            del streams.events[-address]
            continue
        block = _used.pop(address)
        if block.is_shared:
            streams.settle()
        _idle[block.device, block.stream, block.size].append(block)
        _count(block.device, allocated_bytes=-block.used_bytes, allocation=-1)


def _rounded(size: int, granule: int) -> int:
    return -(-size // granule) * granule


def allocate(size: int, device: int) -> int:
    with _lock, runtime.paused():
        _collect()
        used_bytes = _rounded(size, _GRANULE_BYTES)
        size = _rounded(used_bytes, (1 << used_bytes.bit_length() - 1) // _SIZES_IN_AN_OCTAVE)
        stream = 0 if device == PINNED else streams.current_handle(device)
        idle = _idle[device, stream, size]
        block = idle.pop() if idle else _Block(_reserve(size, device), size, device, stream)
        block.used_bytes, block.is_shared = used_bytes, device == PINNED
        _used[block.address] = block
        _count(device, allocated_bytes=used_bytes, allocation=1)
        return block.address


def _reserve(size: int, device: int) -> int:
    if sum(each["reserved_bytes"] - each["allocated_bytes"] for each in _totals.values()) > _MOST_IDLE_BYTES:
        empty_cache()
    if device == PINNED:
        address = runtime.host_malloc(size)
    else:
        with streams.on_device(device):
            address = runtime.malloc(size)
    _count(device, reserved_bytes=size, segment=1)
    return address


def empty_cache() -> None:
    with _lock:
        _collect()
        for blocks in _idle.values():
            while blocks:
                block = blocks.pop()
                runtime.free(block.address)
                _count(block.device, reserved_bytes=-block.size, segment=-1)


def share(address: int) -> None:
    """As `Tensor.record_stream`."""
    if block := _used.get(address):
        block.is_shared = True


def is_pinned(address: int) -> bool:
    found = runtime.find_allocation(address) if address and torch.cuda.is_initialized() else None
    return found is not None and found.kind is not MemoryKind.DEVICE


def owner(address: int) -> int:
    found = runtime.find_allocation(address)
    return runtime.ordinal_of(found) if found else streams.current_device()


def statistics(device: int) -> dict[str, Any]:
    """For `torch.cuda.memory_stats`."""
    with _lock:
        _collect()
        found = {
            name: {"all": {"current": _totals[device][name], "peak": _peaks[device][name]}}
            for name in ("allocated_bytes", "reserved_bytes", "allocation", "segment")
        }
    return found | {"active_bytes": found["allocated_bytes"], "active": found["allocation"]}


def reset_peaks(device: int) -> None:
    with _lock:
        _collect()
        _peaks[device] = _totals[device].copy()


def memory_info(device: int) -> tuple[int, int]:
    with streams.on_device(device):
        return runtime.mem_get_info()


def empty(size: Sequence[int], stride: Sequence[int], dtype: torch.dtype) -> torch.Tensor:
    """On the current device."""
    span = 1 + sum((length - 1) * step for length, step in zip(size, stride, strict=True))
    try:
        storage = internals.new_storage(span * dtype.itemsize if math.prod(size) else 0)
    except RuntimeError as error:
        if "hipErrorOutOfMemory" in str(error):
            raise torch.OutOfMemoryError(f"HIP out of memory. {error}") from None
        raise
    return internals.tensor_over(storage, dtype, size, stride)


REQUESTS: dict[str, internals.Function] = {
    "allocate": allocate,
    "share": share,
    "is_pinned": is_pinned,
    "owner": owner,
}
FUNCTIONS: dict[str, internals.Function] = {
    "empty_cache": empty_cache,
    "statistics": statistics,
    "reset_peaks": reset_peaks,
    "memory_info": memory_info,
}
