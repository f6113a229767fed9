"""The memory that kernels can reach: one arena whose addresses are valid on the host too.

A table with an entry per granule of the arena tells the engine where each allocation ends and where it lives.
The caches index on the offset into the arena, and the allocator is deterministic, so counters do not depend
on where the host put the arena.
"""

from __future__ import annotations

import bisect
import ctypes
import enum
import itertools
import mmap
import os
import threading
import weakref
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from rocprof_py.errors import RocprofError

GRANULE_BITS = 16
GRANULE = 1 << GRANULE_BITS
PAGE = 2 << 20

# A table entry: the allocation's end as an offset into the arena, then where it lives.
END_BITS = 48
DEVICE_SHIFT = 48
MIGRATES = 1 << 57
UNCLAIMED = 1 << 58
"""Managed memory that the latest dispatch has not touched. If it does, it takes it from any other device."""
WATCHED = 1 << 59
"""Managed memory on a device, which only the host can have touched since `HostTouches` began to watch it."""
ON_HOST = 1 << 60
UNCACHED = 1 << 61
UNMIGRATED = 1 << 62
UNTOUCHED = UNMIGRATED | UNCLAIMED | WATCHED

_PREFERRED_BASE = 0x7D00_0000_0000
_LARGEST_ARENA = 1 << 40
_SMALLEST_ARENA = 1 << 28
_BASE_ALIGNMENT = 1 << 26
_MAP_FIXED, _MAP_NORESERVE = 0x10, 0x4000
_READ_WRITE = mmap.PROT_READ | mmap.PROT_WRITE
PRIVATE_MAPPING = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE
_REMEMBERED_FREES = 256

libc = ctypes.CDLL(None, use_errno=True)
libc.mmap.restype = ctypes.c_ssize_t
libc.mmap.argtypes = (ctypes.c_size_t,) * 2 + (ctypes.c_int,) * 3 + (ctypes.c_long,)
libc.calloc.restype = ctypes.c_size_t
libc.munmap.argtypes = (ctypes.c_size_t,) * 2
libc.madvise.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)


class MemoryKind(enum.Enum):
    """Where an allocation lives and how the GPU caches it. The value holds its bits of a table entry."""

    DEVICE = 0
    DEVICE_FINE_GRAINED = UNCACHED
    PINNED = ON_HOST | UNCACHED
    """Coherent host memory, which is what `hipHostMalloc` gives by default."""
    PINNED_NONCOHERENT = ON_HOST
    MANAGED = MIGRATES | UNMIGRATED
    REGISTERED = ON_HOST | UNCACHED | 1 << 63
    """The program's own memory, outside the arena."""


@dataclass(frozen=True, slots=True)
class Allocation:
    address: int
    size: int
    kind: MemoryKind
    device: int = 0

    @property
    def end(self) -> int:
        return self.address + self.size


class Area(enum.IntEnum):
    """A part of the arena. The program's addresses do not depend on the others, nor overrun into them."""

    PROGRAM = 0
    EXECUTION = 1
    """For what is allocated while kernels run, whenever that happens."""
    RUNTIME = 2


class _Room:
    """A part of the arena, between two offsets."""

    def __init__(self, base: int, begin: int, end: int) -> None:
        self._base, self.begin, self._holes = base, begin, [(begin, end)]
        self.freed: list[Allocation] = []
        """Their room stays empty for a while, so that a use after free is a fault."""

    def give_back(self, allocation: Allocation) -> None:
        self.freed.append(allocation)
        if len(self.freed) > _REMEMBERED_FREES:
            self._add_hole(self.freed.pop(0))

    def take(self, size: int) -> int:
        """An offset. A loop that frees and allocates one size gets the same addresses again."""
        if same := [freed for freed in self.freed if freed.size == size]:
            lowest = min(same, key=lambda freed: freed.address)
            self.freed.remove(lowest)
            return lowest.address - self._base
        span, alignment = _span(size), PAGE if size >= PAGE // 2 else GRANULE
        while True:
            for index, (begin, end) in enumerate(self._holes):
                start = _round_up(begin, alignment)
                if start + span <= end:
                    rest = [(begin, start), (start + span, end)]
                    self._holes[index : index + 1] = [hole for hole in rest if hole[0] < hole[1]]
                    return start
            if not self.freed:
                raise MemoryError(f"no room for {size} bytes in the simulated address space")
            self._add_hole(self.freed.pop(0))

    def _add_hole(self, freed: Allocation) -> None:
        begin = freed.address - self._base
        end = begin + _span(freed.size)
        first = last = bisect.bisect_left(self._holes, (begin, end))
        if first and self._holes[first - 1][1] == begin:
            first -= 1
            begin = self._holes[first][0]
        if last < len(self._holes) and self._holes[last][0] == end:
            end = self._holes[last][1]
            last += 1
        self._holes[first:last] = [(begin, end)]


class AddressSpace:
    """The allocations of one process, shared by all its GCDs. It does not enforce a device's capacity."""

    def __init__(self, *, xnack: bool | None = None, integrated: bool = False) -> None:
        self.integrated = integrated
        """Whether the host's memory is the devices', so that none is far away and none migrates."""
        self.xnack = os.environ.get("HSA_XNACK") == "1" if xnack is None else xnack
        """Whether kernels may also touch plain host memory."""
        self.base, self.size = self._reserve()
        self._table_memory = mmap.mmap(-1, 8 * (self.size >> GRANULE_BITS), mmap.MAP_PRIVATE | _MAP_NORESERVE)
        self.table: npt.NDArray[np.uint64] = np.frombuffer(self._table_memory, np.uint64)
        self.registered: list[Allocation] = []
        self.files: dict[int, int] = {}
        """The descriptor behind each allocation that other processes map too, by its address."""
        self.used = False
        """Whether anything has ever been allocated."""
        self.fingerprint = 0
        """Equal whenever the same allocations are live."""
        self._lock = threading.RLock()
        borders = [PAGE, *(self.size // 16 * part // PAGE * PAGE for part in (14, 15)), self.size]
        self._rooms = [_Room(self.base, *bounds) for bounds in itertools.pairwise(borders)]
        self._addresses: list[int] = []
        self._allocations: dict[int, Allocation] = {}
        self.managed: npt.NDArray[np.int64] = np.empty(0, np.int64)
        """The places in the table of all memory that migrates, in order."""

    @property
    def recently_freed(self) -> list[Allocation]:
        return [freed for room in reversed(self._rooms) for freed in room.freed]

    def allocate(
        self, size: int, kind: MemoryKind = MemoryKind.DEVICE, device: int = 0, *, area: Area = Area.PROGRAM
    ) -> Allocation:
        """Zeroed memory. Raises `MemoryError` when the arena is full."""
        with self._lock:
            start = self._rooms[area].take(size)
            allocation = Allocation(self.base + start, size, kind, device)
            if size >= PAGE:
                libc.madvise(allocation.address, size // PAGE * PAGE, mmap.MADV_HUGEPAGE)
            entries = self._entries(allocation.address, size)
            entries[:] = (start + size) | self._place(kind, device)
            if kind is MemoryKind.MANAGED and not self.integrated:
                places = (start >> GRANULE_BITS) + np.arange(len(entries))
                self.managed = np.insert(
                    self.managed, self.managed.searchsorted(start >> GRANULE_BITS), places
                )
            return self._add(allocation)

    def outside_entry(self, device: int) -> int:
        """What stands for a table entry when a device reaches host memory outside the arena."""
        return 1 | self._place(MemoryKind.PINNED, device)

    def _place(self, kind: MemoryKind, device: int) -> int:
        is_near = self.integrated and kind is not MemoryKind.DEVICE_FINE_GRAINED
        return device << DEVICE_SHIFT | (0 if is_near else kind.value)

    def register(self, address: int, size: int) -> Allocation:
        """Let kernels reach host memory that the program allocated itself. `free` undoes it."""
        with self._lock:
            self.registered.append(Allocation(address, size, MemoryKind.REGISTERED))
            return self._add(self.registered[-1])

    def map_file(self, allocation: Allocation, descriptor: int) -> None:
        """Give an allocation a file's content in place of its own. `free` closes the file."""
        flags = mmap.MAP_SHARED | _MAP_FIXED
        if libc.mmap(allocation.address, allocation.size, _READ_WRITE, flags, descriptor, 0) == -1:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        self.files[allocation.address] = descriptor

    def free(self, address: int) -> Allocation:
        """Release the allocation that starts at an address. Raises `KeyError` if there is none."""
        with self._lock:
            allocation = self._allocations.pop(address)
            del self._addresses[bisect.bisect_left(self._addresses, address)]
            self.fingerprint ^= hash(allocation)
            if allocation.kind is MemoryKind.REGISTERED:
                self.registered.remove(allocation)
                return allocation
            self._entries(address, allocation.size)[:] = 0
            if allocation.kind is MemoryKind.MANAGED:
                self.managed = self.managed[self.table[self.managed] != 0]
            if address in self.files:
                libc.mmap(address, allocation.size, _READ_WRITE, PRIVATE_MAPPING | _MAP_FIXED, -1, 0)
                os.close(self.files.pop(address))
            elif allocation.size <= GRANULE:
                ctypes.memset(address, 0, allocation.size)
            else:
                libc.madvise(address, _span(allocation.size), mmap.MADV_DONTNEED)
            [room for room in self._rooms if room.begin <= address - self.base][-1].give_back(allocation)
            return allocation

    def find(self, address: int) -> Allocation | None:
        """The allocation that holds an address."""
        with self._lock:
            index = bisect.bisect_right(self._addresses, address) - 1
            allocation = self._allocations[self._addresses[index]] if index >= 0 else None
        return allocation if allocation and address < max(allocation.end, allocation.address + 1) else None

    def allocations(self) -> list[Allocation]:
        """Every live allocation, by address."""
        with self._lock:
            return [self._allocations[address] for address in self._addresses]

    def prefetch(self, address: int, size: int, device: int | None) -> int:
        """Move managed memory to a device, or to the host for None. Returns the bytes that had to move."""
        with self._lock:
            allocation = self.find(address)
            if allocation is None or allocation.kind is not MemoryKind.MANAGED or self.integrated:
                return 0
            size = min(size, allocation.end - address)
            entries = self._entries(address, size)
            on_host = entries & np.uint64(UNMIGRATED) != 0
            moves = ~on_host if device is None else on_host | (devices_of(entries) != device)
            place = MemoryKind.MANAGED.value if device is None else MIGRATES | device << DEVICE_SHIFT
            entries[moves] = (allocation.end - self.base) | place
            return min(int(np.count_nonzero(moves)) * GRANULE, size)

    def offer_managed(self) -> None:
        """Before a dispatch: it may take what other devices hold."""
        if self.managed.size:
            with self._lock:
                self.table[self.managed] |= np.uint64(UNCLAIMED)

    def unwatch(self, address: int, size: int) -> None:
        """A copy engine is about to touch a range. Like a kernel, it answers for whole pages."""
        allocation = self.find(address) if self.managed.size else None
        if allocation and allocation.kind is MemoryKind.MANAGED:
            begin = max(address // PAGE * PAGE, allocation.address)
            end = min(_round_up(address + size, PAGE), allocation.end)
            self._entries(begin, end - begin)[:] &= ~np.uint64(WATCHED)

    def _entries(self, address: int, size: int) -> npt.NDArray[np.uint64]:
        offset = address - self.base
        return self.table[offset >> GRANULE_BITS : (offset + size + GRANULE - 1) >> GRANULE_BITS]

    def _add(self, allocation: Allocation) -> Allocation:
        bisect.insort(self._addresses, allocation.address)
        self._allocations[allocation.address] = allocation
        self.used = True
        self.fingerprint ^= hash(allocation)
        return allocation

    def _reserve(self) -> tuple[int, int]:
        """The largest arena that the system grants. Only what is touched takes memory."""
        size = _LARGEST_ARENA
        while size >= _SMALLEST_ARENA:
            address = libc.mmap(_PREFERRED_BASE, size, _READ_WRITE, PRIVATE_MAPPING, -1, 0)
            if address != -1:
                libc.madvise(address, size, mmap.MADV_DONTDUMP)
                weakref.finalize(self, libc.munmap, address, size).atexit = False
                base = _round_up(address, _BASE_ALIGNMENT)
                return base, size - _BASE_ALIGNMENT
            size //= 2
        raise RocprofError(
            f"cannot reserve address space for the simulated GPU: {os.strerror(ctypes.get_errno())}",
            remedy="Raise the limit on virtual memory (`ulimit -v`).",
        )


def devices_of(entries: npt.NDArray[np.uint64]) -> npt.NDArray[np.uint8]:
    return (entries >> np.uint64(DEVICE_SHIFT)).astype(np.uint8)


def _round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def _span(size: int) -> int:
    """The room that an allocation takes, with a gap that keeps an overrun out of its neighbour."""
    return _round_up(size, GRANULE) + GRANULE
