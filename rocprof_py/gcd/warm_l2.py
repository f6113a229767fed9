"""What a GCD's L2 keeps from one dispatch to the next.

The modelled L2 always starts empty, beside a table of inherited lines. The first lines that it allocates in
each set are looked up there, and it logs these questions with their answers. Nothing else of the table has a
say, so a launch repeats an earlier one exactly whenever the same questions get the same answers. At its end,
a launch's lines become the youngest of their sets. A set that it overflowed keeps nothing, which is what the
next sweep in the same order would find under LRU. So the table depends on which lines launches touch and not
on their timing, and is the same after each round of a loop.
"""

from __future__ import annotations

import ctypes
from dataclasses import dataclass

from rocprof_py.gcd.bindings import Simulator, native
from rocprof_py.gcd.model import layout

_ENTRY_BYTES = 8


@dataclass(frozen=True, slots=True)
class Footprint:
    """A modelled launch's dealings with a warm cache's table, as arrays of native structures."""

    questions: bytes
    kept: bytes


class WarmL2:
    outlasts_counters = False

    def __init__(self, setup: layout.Setup) -> None:
        self._setup = setup
        self._table = (layout.KeptSet * (setup.l2_channels * setup.l2_sets_per_channel))()
        self.address = ctypes.addressof(self._table)
        self._readers: dict[Simulator, ctypes.Array[layout.KeptSet] | None] = {}
        """Each with its own copy, once the table has changed."""
        self._is_empty = True
        self._latest: Footprint | None = None
        """What the table has just taken in. Taking it in again would change nothing."""
        self._latest_fits = False

    def attach(self, simulator: Simulator) -> None:
        """A simulator that has begun with `address` sees the table as it is now, until `detach`."""
        self._readers[simulator] = None

    def detach(self, simulator: Simulator) -> None:
        self._readers.pop(simulator, None)

    def footprint(self, setup: layout.Setup) -> Footprint:
        """What a simulator has logged, at the end of its dispatch."""
        questions = ctypes.string_at(setup.questions, _ENTRY_BYTES * setup.question_count)
        return Footprint(questions, ctypes.string_at(setup.kept, _ENTRY_BYTES * setup.kept_count))

    def fits(self, footprint: Footprint) -> bool:
        """Whether its questions get the same answers now."""
        if footprint is self._latest and self._latest_fits:
            return True
        questions = footprint.questions
        fits = not native().l2_misfits(self.address, questions, len(questions) // _ENTRY_BYTES, 1)
        if footprint is self._latest:
            self._latest_fits = fits
        return fits

    def misfit(self, footprint: Footprint) -> float:
        """The share of its questions that get another answer now."""
        count = len(footprint.questions) // _ENTRY_BYTES
        return int(native().l2_misfits(self.address, footprint.questions, count, count)) / max(count, 1)

    def keep(self, footprint: Footprint) -> None:
        if footprint is not self._latest:
            self._before_change()
            native().l2_keep(self.address, footprint.kept, len(footprint.kept) // _ENTRY_BYTES)
            self._is_empty, self._latest = False, footprint

    def forget(self, offset: int, size: int) -> None:
        """The lines of a range of the arena."""
        if size > 0 and not self._is_empty:
            self._before_change()
            first, last = (end // self._setup.l2_line_bytes for end in (offset, offset + size - 1))
            native().l2_forget(self.address, ctypes.addressof(self._setup), first, last - first + 1)

    def clear(self) -> None:
        if not self._is_empty:
            self._before_change()
            ctypes.memset(self._table, 0, ctypes.sizeof(self._table))
            self._is_empty = True

    def _before_change(self) -> None:
        self._latest, self._latest_fits = None, False
        for simulator, copy in self._readers.items():
            if copy is None:
                self._readers[simulator] = copy = type(self._table).from_buffer_copy(self._table)
                simulator.setup.inherited = ctypes.addressof(copy)
