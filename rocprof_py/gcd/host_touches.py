"""Finding the managed pages that the host has touched while a device held them.

Managed memory is mapped as shared, so its entries in the host's page tables can be dropped without losing a
byte. They are, whenever a device is done with a page. An entry that is back in `/proc/self/pagemap` shows
a read or a write, by the program or by a system call. No page is ever protected, and no signal is raised.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import mmap
import os
import resource
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from rocprof_py.gcd.bindings import native
from rocprof_py.gcd.engine.layout import Region
from rocprof_py.gcd.memory import (
    END_BITS,
    GRANULE,
    GRANULE_BITS,
    PAGE,
    PRIVATE_MAPPING,
    UNMIGRATED,
    WATCHED,
    AddressSpace,
    Allocation,
    devices_of,
    libc,
)

MOST_WATCHED = 4096
"""Allocations. Each takes two of the 65,530 mappings that Linux allows a process."""
_PAGEMAP = "/proc/self/pagemap"
_IN_USE = np.uint64(1 << 62)
"""Its entries' top two bits say that a page is present, or that the system is moving it."""
_MAP_FIXED = 0x10
_SHARED_MAPPING = PRIVATE_MAPPING & ~mmap.MAP_PRIVATE | mmap.MAP_SHARED
_HOST_PAGES = GRANULE // mmap.PAGESIZE
_LONGEST_RUN = 1 << 10

Places = npt.NDArray[np.int64]
"""Granules, as indices into the address space's table."""


class Return(NamedTuple):
    """What has gone back to the host from one device."""

    device: int
    pages: int
    size: int


class HostTouches:
    """Its methods are for one thread at a time, and for when no wave runs."""

    def __init__(self, memory: AddressSpace) -> None:
        self._memory, self._pid = memory, os.getpid()
        self._regions: dict[int, Region] = {}
        self._places: Places = np.empty(0, np.int64)
        self._faults = 0
        self._buffer = np.empty((_LONGEST_RUN, _HOST_PAGES), np.uint64)
        """It is kept, since fresh memory would cause faults of our own."""
        weakref.finalize(memory, _give_up, self._regions).atexit = False

    def add(self, allocation: Allocation) -> bool:
        """Watch managed memory that nothing has used yet. Returns whether that is possible."""
        if not (os.access(_PAGEMAP, os.R_OK) and (region := _spare_region())):
            return False
        address, size = allocation.address, allocation.size + -allocation.size % GRANULE
        region.begin, region.end = address, address + size
        self._regions[address] = region
        if not _map(address, size, _SHARED_MAPPING):
            self.remove(allocation)
            return False
        libc.madvise(address, size, mmap.MADV_NOHUGEPAGE)
        first = (address - self._memory.base) >> GRANULE_BITS
        places = first + np.arange(size >> GRANULE_BITS)
        self._places = np.insert(self._places, self._places.searchsorted(first), places)
        return True

    def remove(self, allocation: Allocation) -> None:
        """Before it is freed. Its contents are lost."""
        if region := self._regions.pop(allocation.address, None):
            _map(allocation.address, allocation.size + -allocation.size % GRANULE, PRIVATE_MAPPING)
            _give_up({allocation.address: region})
            addresses = self._memory.base + (self._places << GRANULE_BITS)
            self._places = self._places[(addresses < allocation.address) | (addresses >= allocation.end)]

    def watch(self) -> None:
        """After a kernel or a copy: what touches its pages from now on is the host."""
        if not self._regions or os.getpid() != self._pid:  # A child's copy is private, and would be wiped.
            return
        table, base = self._memory.table, self._memory.base
        for first, end in _runs(self._places[table[self._places] & np.uint64(UNMIGRATED | WATCHED) == 0]):
            # This fails for memory that the program has locked, which then goes unwatched.
            if not libc.madvise(base + first * GRANULE, (end - first) * GRANULE, mmap.MADV_DONTNEED):
                table[first:end] |= np.uint64(WATCHED)

    def bring_back(self) -> list[Return]:
        """Give the host each page that it has touched, as far as the touched allocation lies in it."""
        usage = resource.getrusage(resource.RUSAGE_SELF)
        before, self._faults = self._faults, usage.ru_minflt + usage.ru_majflt
        if before == self._faults:  # A touch is a page fault, and counting those is far quicker than looking.
            return []
        table = self._memory.table
        places = self._places[table[self._places] & np.uint64(WATCHED) != 0]
        if not (places.size and (touched := self._mapped(places)).any()):
            return []
        entries = table[places]
        ends, devices = (entries & np.uint64((1 << END_BITS) - 1)).astype(np.int64), devices_of(entries)
        pages = np.cumsum((np.diff(places // (PAGE // GRANULE), prepend=0) | np.diff(ends, prepend=0)) != 0)
        sizes = np.minimum(ends - places * GRANULE, GRANULE)
        moves = np.isin(pages, pages[touched])
        table[places[moves]] ^= np.uint64(WATCHED | UNMIGRATED)
        parts = ((int(device), moves & (devices == device)) for device in np.unique(devices[moves]))
        return [Return(device, len(np.unique(pages[part])), int(sizes[part].sum())) for device, part in parts]

    def _mapped(self, places: Places) -> npt.NDArray[np.bool_]:
        """For each, whether the host's page tables have any of it."""
        found, done, origin = np.zeros(len(places), bool), 0, self._memory.base >> GRANULE_BITS
        # A program may close any descriptor that we keep, and may have none to spare.
        with contextlib.suppress(OSError), open(_PAGEMAP, "rb", buffering=0) as file:
            for first, end in _runs(places):
                entries = self._buffer[: end - first]
                os.preadv(file.fileno(), [entries.data], (origin + first) * entries.strides[0])
                if entries.max() >= _IN_USE:
                    found[done : done + end - first] = entries.max(axis=1) >= _IN_USE
                done += end - first
        return found


def _runs(places: Places) -> Iterator[tuple[int, int]]:
    """The first and the end of each stretch of neighbours, cut so that what is read at once stays small."""
    if places.size:
        cuts = np.flatnonzero((places[1:] != places[:-1] + 1) | (places[1:] % _LONGEST_RUN == 0))
        firsts, lasts = places[np.append(0, cuts + 1)], places[np.append(cuts, -1)]
        yield from zip(firsts.tolist(), (lasts + 1).tolist(), strict=True)


def _map(address: int, size: int, flags: int) -> bool:
    if libc.mmap(address, size, mmap.PROT_READ | mmap.PROT_WRITE, flags | _MAP_FIXED, -1, 0) != address:
        return False
    libc.madvise(address, size, mmap.MADV_DONTDUMP)
    return True


@functools.cache
def _guarded() -> list[Any]:
    """The unused among the regions of which a forked child gets a copy. They outlast the interpreter."""
    regions = (Region * MOST_WATCHED).from_address(libc.calloc(MOST_WATCHED, ctypes.sizeof(Region)))
    return list(regions) if native().guard_forks(regions, MOST_WATCHED) else []


def _spare_region() -> Region | None:
    return _guarded().pop() if _guarded() else None


def _give_up(regions: dict[int, Region]) -> None:
    for region in regions.values():
        region.end = 0
        _guarded().append(region)
