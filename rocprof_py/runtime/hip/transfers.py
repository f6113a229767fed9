"""Copies, memsets and prefetches."""

from __future__ import annotations

import ctypes
import functools
import math
import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rocprof_py import gcd
from rocprof_py.gcd import Allocation, MemoryKind, Shape
from rocprof_py.gcd.command_processor.costs import hbm_gb_per_s
from rocprof_py.native import cache, zig
from rocprof_py.runtime.hip.advice import LAST_PREFETCH
from rocprof_py.runtime.hip.captures import enqueue, require_no_implicit_wait
from rocprof_py.runtime.hip.devices import device_model, find_gpu, find_stream, platform
from rocprof_py.runtime.hip.launches import Module, launching
from rocprof_py.runtime.hip.objects import Operation, Stream
from rocprof_py.runtime.hip.streams import handle_of
from rocprof_py.runtime.host.calls import Host, call
from rocprof_py.runtime.hsa.agents import Signals, Transfer
from rocprof_py.runtime.hsa.driver import IN_HBM
from rocprof_py.runtime.status import HipError
from rocprof_py.targets import Architecture

CPU_DEVICE = -1
_BLIT_SOURCE = Path(__file__).with_name("blit.c")
_ON_DEVICE = (*IN_HBM, MemoryKind.MANAGED)
# Threads in a workgroup, and bytes for each thread, as in blit.c.
_BLITS = {"__amd_rocclr_fillBufferAligned": (256, 8), "__amd_rocclr_copyBuffer": (512, 16)}


class Region(NamedTuple):
    """Memory laid out in rows and slices. Pitches are in bytes."""

    address: int
    pitch: int = 0
    slice_pitch: int = 0


def memcpy(destination: int, source: int, size: int) -> None:
    """Copy and wait. The direction comes from the pointers."""
    with call("hipMemcpy") as host:
        kind = _kind(host, destination, source)
        host.describe(f"dst={destination:#x}, src={source:#x}, sizeBytes={size}, kind={kind}")
        copy_region(Region(destination), Region(source), (size, 1, 1), None, wait=True)


def memcpy_async(destination: int, source: int, size: int, stream: Stream | None = None) -> None:
    """Copy in a stream's order. As in HIP, the host still waits if its side is not pinned."""
    with call("hipMemcpyAsync") as host:
        kind = _kind(host, destination, source)
        text = f"dst={destination:#x}, src={source:#x}, sizeBytes={size}, kind={kind}"
        host.describe(f"{text}, stream={handle_of(stream)}")
        copy_region(Region(destination), Region(source), (size, 1, 1), stream, wait=False)


def memcpy_2d(
    destination: int,
    destination_pitch: int,
    source: int,
    source_pitch: int,
    width: int,
    height: int,
    stream: Stream | None = None,
) -> None:
    """Copy `height` rows of `width` bytes. The host waits unless a stream is given."""
    text = (
        f"dst={destination:#x}, dpitch={destination_pitch}, src={source:#x}, spitch={source_pitch}, "
        f"width={width}, height={height}"
    )
    with call("hipMemcpy2DAsync" if stream else "hipMemcpy2D", text):
        regions = Region(destination, destination_pitch), Region(source, source_pitch)
        copy_region(*regions, (width, height, 1), stream, wait=stream is None)


def copy_region(
    destination: Region, source: Region, extent: Shape, stream: Stream | None, wait: bool
) -> None:
    """The work of every copying call. `extent` is bytes, rows and slices."""
    with call("hipMemcpy" if wait else "hipMemcpyAsync") as host:
        stream = find_stream(host, stream)
        if 0 in extent:
            return
        if wait:
            require_no_implicit_wait(host, stream)
        enqueue(host, stream, copying(host, destination, source, extent), "Memcpy")
        ends = [_allocation(host, region, extent) for region in (destination, source)]
        if not stream.capture and (None in ends or (wait and not all(map(_is_in_hbm, ends)))):
            stream.gpu.wait(host, stream.end)
        elif wait:
            _take_effect(host, stream)


def _take_effect(host: Host, stream: Stream) -> None:
    """A blocking call on device memory returns early in HIP, but programs count on its being done within
    microseconds, as when they hand the buffer to MPI."""
    stream.gpu.hsa.scheduler.execute(host)


def copying(host: Host, destination: Region, source: Region, extent: Shape) -> Operation:
    """A copy: by a kernel within a device, by a copy engine to or from one, and otherwise by the host."""
    for region in (destination, source):
        _require_pitch(region, extent, "hipErrorInvalidPitchValue")
    target, origin = _allocation(host, destination, extent), _allocation(host, source, extent)
    gpu_ends = [end for end in (origin, target) if end and _is_on_device(end)]
    owners = {end.device for end in gpu_ends if end.kind in IN_HBM}
    if len(gpu_ends) == 2 and len(owners) < 2:
        return _blit("__amd_rocclr_copyBuffer", extent, (*destination, *source, extent[0]))

    def operation(host: Host, stream: Stream, after: Signals) -> Signals:
        for region in (destination, source):  # a graph may run after its memory was freed
            if _allocation(host, region, extent) not in (target, origin):
                raise HipError("hipErrorInvalidValue", f"the memory at {region.address:#x} has been freed")
        transfer = by_engine(host, destination, source, extent, stream.gpu.agent)
        queue = stream.hardware_queue(host)
        return (stream.gpu.hsa.copy(host, queue, transfer, math.prod(extent), after, stream.number),)

    return operation


def by_engine(host: Host, destination: Region, source: Region, extent: Shape, agent: int) -> Transfer:
    """A copy for an engine, which is one of `agent`'s unless the memory is a device's own."""
    hsa, rates = platform(host).hsa, host.process.model.copy
    target, origin = _allocation(host, destination, extent), _allocation(host, source, extent)
    gpu_ends = [end for end in (origin, target) if end and _is_on_device(end)]
    owners = {end.device for end in gpu_ends if end.kind in IN_HBM}
    rate = rates.pinned_gb_per_s if target and origin else rates.pageable_gb_per_s
    if len(owners) == 2:
        rate = min(rates.peer_gb_per_s, hsa.model.peer_links(*owners) * rates.peer_link_gb_per_s)
    elif len(gpu_ends) == 2:
        rate = hbm_gb_per_s(hsa.model) / 2
    sides = ["Device" if _is_on_device(end) else "Host" for end in (origin, target)]
    agent = gpu_ends[0].device if owners else agent
    start, finish = (
        None if end is None or not _is_on_device(end) else end.device if owners else agent
        for end in (origin, target)
    )
    rows = functools.partial(_rows, destination, source, extent)

    def move() -> int:
        for region in (destination, source):
            hsa.memory.unwatch(region.address, _span(region, extent))
        for row in rows():
            ctypes.memmove(*row)
        if finish is not None:  # A copy engine writes past the L2, which drops what it held.
            hsa.memory.prefetch(destination.address, _span(destination, extent), agent)
            hsa.forget(finish, destination.address, _span(destination, extent))
        return math.prod(extent)

    name = f"Copy{sides[0]}To{sides[1]}"
    return Transfer(name, agent, start, finish, rate, not (target and origin), move, rows)


def memset(address: int, byte: int, size: int) -> None:
    with call("hipMemset", f"dst={address:#x}, value={byte}, sizeBytes={size}"):
        fill_region(Region(address), bytes([byte & 0xFF]), (size, 1, 1), None, wait=True)


def memset_async(address: int, byte: int, size: int, stream: Stream | None = None) -> None:
    with call(
        "hipMemsetAsync", f"dst={address:#x}, value={byte}, sizeBytes={size}, stream={handle_of(stream)}"
    ):
        fill_region(Region(address), bytes([byte & 0xFF]), (size, 1, 1), stream, wait=False)


def fill_region(region: Region, pattern: bytes, extent: Shape, stream: Stream | None, wait: bool) -> None:
    """The work of every memset: a kernel that repeats a pattern of 1, 2 or 4 bytes.

    As in HIP, even a call that should `wait` does so only for memory that the host can read.
    """
    with call("hipLaunchKernel") as host:
        stream = find_stream(host, stream)
        if 0 not in extent:
            if wait:
                require_no_implicit_wait(host, stream)
            enqueue(host, stream, filling(host, region, pattern, extent), "Memset")
            if wait and not _is_in_hbm(_allocation(host, region, extent)):
                stream.gpu.wait(host, stream.end)
            elif wait:
                _take_effect(host, stream)


def filling(host: Host, region: Region, pattern: bytes, extent: Shape) -> Operation:
    _require_pitch(region, extent, "hipErrorInvalidValue")
    if _allocation(host, region, extent) is None and not platform(host).hsa.memory.xnack:
        raise HipError("hipErrorInvalidValue", f"{region.address:#x} is not memory that the GPU can reach")
    word = int.from_bytes(pattern * (8 // len(pattern)), "little")
    return _blit("__amd_rocclr_fillBufferAligned", extent, (*region, extent[0], word))


def mem_prefetch_async(address: int, size: int, device: int, stream: Stream | None = None) -> None:
    """Migrate managed memory ahead of its use, to a device or to `CPU_DEVICE`."""
    text = f"dev_ptr={address:#x}, count={size}, device={device}, stream={handle_of(stream)}"
    with call("hipMemPrefetchAsync", text) as host:
        stream = find_stream(host, stream)
        gpu = stream.gpu if device == CPU_DEVICE else find_gpu(host, device)
        if _allocation(host, Region(address), (size, 1, 1)) is None and not gpu.hsa.memory.xnack:
            raise HipError("hipErrorInvalidValue", f"{address:#x} is not managed memory")

        ends: tuple[int | None, int | None] = (gpu.agent, None) if device == CPU_DEVICE else (None, gpu.agent)
        name = "PrefetchDeviceToHost" if device == CPU_DEVICE else "PrefetchHostToDevice"

        def operation(host: Host, stream: Stream, after: Signals) -> Signals:
            move = gpu.hsa.driver.migration(host, address, size, ends[1])
            transfer = Transfer(name, gpu.agent, *ends, gpu.hsa.model.copy.migration_gb_per_s, False, move)
            return (gpu.hsa.copy(host, stream.hardware_queue(host), transfer, size, after, stream.number),)

        enqueue(host, stream, operation, "Memcpy")
        platform(host).advice.set(LAST_PREFETCH, address, size, device)


def _is_in_hbm(allocation: Allocation | None) -> bool:
    return allocation is not None and allocation.kind in IN_HBM


def _is_on_device(allocation: Allocation | None) -> bool:
    return allocation is not None and allocation.kind in _ON_DEVICE


def _kind(host: Host, destination: int, source: int) -> int:
    """The `hipMemcpyKind` of a copy."""
    find = platform(host).hsa.memory.find
    return _is_on_device(find(destination)) + 2 * _is_on_device(find(source))


def _span(region: Region, extent: Shape) -> int:
    return extent[0] + (extent[1] - 1) * region.pitch + (extent[2] - 1) * region.slice_pitch


def _require_pitch(region: Region, extent: Shape, status: str) -> None:
    if extent[1] > 1 and region.pitch < extent[0]:
        raise HipError(status, f"rows of {extent[0]} bytes have a pitch of {region.pitch}")


def _allocation(host: Host, region: Region, extent: Shape) -> Allocation | None:
    """The allocation that holds a region, or None for plain host memory. It must not run over the end."""
    memory, address, span = platform(host).hsa.memory, region.address, _span(region, extent)
    if min(extent) < 0 or not address:
        raise HipError("hipErrorInvalidValue", "a null pointer or a negative size")
    allocation = memory.find(address)
    if allocation is None and memory.base <= address < memory.base + memory.size:
        raise HipError(
            "hipErrorInvalidValue", f"{address:#x} is GPU memory that is freed or was never allocated"
        )
    if allocation and address + span > allocation.end:
        if allocation.kind is MemoryKind.REGISTERED:
            return None
        detail = f"{span:,} bytes from {address:#x} run past the end of its allocation of {allocation.size:,}"
        raise HipError("hipErrorInvalidValue", detail)
    return allocation


def _rows(destination: Region, source: Region, extent: Shape) -> Iterator[tuple[int, int, int]]:
    width, height, depth = extent
    if destination.pitch == source.pitch == width:
        width, height = width * height, 1
    for z in range(depth):
        for y in range(height):
            yield (
                destination.address + y * destination.pitch + z * destination.slice_pitch,
                source.address + y * source.pitch + z * source.slice_pitch,
                width,
            )


def _blit(name: str, extent: Shape, arguments: tuple[int, ...]) -> Operation:
    threads, bytes_each = _BLITS[name]
    grid = (-(-extent[0] // (threads * bytes_each)) * threads, extent[1], extent[2])
    packed = struct.pack(f"<{len(arguments)}Q", *arguments)
    function = _blit_module(device_model().architecture).functions[name]
    return launching(function, grid, (threads, 1, 1), packed)


@functools.cache
def _blit_module(architecture: Architecture) -> Module:
    def build() -> bytes:
        with tempfile.TemporaryDirectory() as scratch:
            assembly = Path(scratch, "blit.s")
            flags = ["-O3", "-nogpulib", "-fno-builtin", "-S"]
            zig.run(["clang", *zig.gpu_target(architecture), *flags, _BLIT_SOURCE, "-o", assembly])
            return zig.assemble(assembly.read_text(), architecture)

    key: list[str | bytes] = [_BLIT_SOURCE.read_bytes(), zig.version(), architecture.name]
    return Module(gcd.CodeObject(cache.fetch("runtime", key, build)), {})
