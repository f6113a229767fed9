"""What the Infinity Cache keeps from one dispatch to the next. Collecting counters does not empty it.

The modelled cache always starts empty, beside a table that says how many lines of each 64 KiB block were left
in it, and how many misses would push them out. When a dispatch first comes to a block it asks the table, and
that many of the block's lines are hits. As with the L2, a launch repeats an earlier one whenever its
questions get the same answers. What it leaves must not depend on timing, or a loop's launches would differ
for ever, so it is taken to have gone through all its arrays side by side, from their starts to their ends.
"""

from __future__ import annotations

import ctypes
import functools
from typing import Any

import numpy as np

from rocprof_py.gcd.bindings import Simulator
from rocprof_py.gcd.memory import END_BITS, GRANULE, AddressSpace
from rocprof_py.gcd.model import layout
from rocprof_py.gcd.warm_l2 import Footprint, WarmL2

_KEPT, _USED = np.dtype(layout.KeptBlock), np.dtype(layout.UsedBlock)
_BLOCK_BYTES = layout.INFINITY_BLOCK_LINES * layout.LINE_BYTES
_MOST_BLOCKS_PER_CAPACITY = 4
"""Bounds the table, when dispatches use only a few lines of each block."""
_REMEMBERED = 256


class WarmInfinityCache:
    """It has the methods of `WarmL2`. Its table is bytes of `KeptBlock`, and so never changes in place."""

    address = None
    outlasts_counters = True

    def __init__(self, setup: layout.Setup, memory: AddressSpace) -> None:
        self._capacity: int = setup.infinity_cache_lines
        self._memory, self._table = memory, b""
        self._readers: dict[Simulator, bytes] = {}

    def attach(self, simulator: Simulator) -> None:
        self._readers[simulator] = table = self._table
        simulator.setup.kept_blocks = ctypes.cast(ctypes.c_char_p(table), ctypes.c_void_p)
        simulator.setup.kept_block_count = len(table) // _KEPT.itemsize

    def detach(self, simulator: Simulator) -> None:
        self._readers.pop(simulator, None)

    def footprint(self, setup: layout.Setup) -> Footprint:
        questions = ctypes.string_at(setup.used_blocks, _USED.itemsize * setup.used_block_count)
        used = np.sort(np.frombuffer(questions, _USED), order="number")
        entries = self._memory.table[used["number"].astype(np.int64) * _BLOCK_BYTES // GRANULE]
        _, firsts, arrays, sizes = np.unique(
            entries % np.uint64(1 << END_BITS), return_index=True, return_inverse=True, return_counts=True
        )
        progress = (np.arange(len(used)) - firsts[arrays] + 1) / sizes[arrays]
        kept = np.zeros(len(used), _KEPT)
        kept["number"], kept["lines"] = used["number"], used["lines"]
        return Footprint(questions, _fitting(kept[np.argsort(-progress, kind="stable")], self._capacity))

    def fits(self, footprint: Footprint) -> bool:
        return not self.misfit(footprint)

    def misfit(self, footprint: Footprint) -> float:
        return _share_of_other_answers(self._table, footprint.questions)

    def keep(self, footprint: Footprint) -> None:
        self._table = _after(self._table, footprint.kept, self._capacity)

    def forget(self, offset: int, size: int) -> None:
        if size > 0 and self._table:
            first, last = offset // _BLOCK_BYTES, (offset + size - 1) // _BLOCK_BYTES
            self._table = _without(self._table, first, last)

    def clear(self) -> None:
        self._table = b""


WarmCache = WarmL2 | WarmInfinityCache
"""The cache that keeps lines between a device's dispatches."""


def _fitting(blocks: Any, capacity: int) -> bytes:
    """The table that holds as many of these blocks as fit. They come youngest first."""
    held = np.cumsum(blocks["lines"], dtype=np.int64)
    most = _MOST_BLOCKS_PER_CAPACITY * capacity // layout.INFINITY_BLOCK_LINES
    blocks = blocks[held <= capacity][:most]
    blocks["slack"] = capacity - held[: len(blocks)]
    return bytes(blocks[np.argsort(blocks["number"])])


def _entries(table: Any, numbers: Any) -> Any:
    """The table's entry for each block, or one of no lines."""
    padded = np.append(table, np.zeros(1, _KEPT))
    found = padded[np.searchsorted(table["number"], numbers)]
    found["lines"] *= found["number"] == numbers
    return found


@functools.lru_cache(_REMEMBERED)
def _share_of_other_answers(table: bytes, questions: bytes) -> float:
    asked = np.frombuffer(questions, _USED)
    found = _entries(np.frombuffer(table, _KEPT), asked["number"])
    answers = found["lines"].astype(np.int64) * (asked["misses_before"] <= found["slack"])
    return int(np.abs(answers - asked["inherited"]).sum()) / max(int(asked["lines"].sum()), 1)


@functools.lru_cache(_REMEMBERED)
def _after(table: bytes, left: bytes, capacity: int) -> bytes:
    """A dispatch's blocks become the youngest, but for those of which the table holds more lines already."""
    old, new = np.frombuffer(table, _KEPT), np.frombuffer(left, _KEPT)
    new = new[new["lines"] >= _entries(old, new["number"])["lines"]]
    old = old[_entries(new, old["number"])["lines"] == 0]
    return _fitting(np.concatenate([part[np.argsort(part["slack"])[::-1]] for part in (new, old)]), capacity)


@functools.lru_cache(_REMEMBERED)
def _without(table: bytes, first: int, last: int) -> bytes:
    blocks = np.frombuffer(table, _KEPT)
    return bytes(blocks[(blocks["number"].astype(np.int64) - first) % layout.INFINITY_BLOCKS > last - first])
