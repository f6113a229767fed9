"""What a program has said about ranges of its memory."""

from __future__ import annotations

import mmap
from collections.abc import Hashable

LAST_PREFETCH = "LastPrefetchLocation"


class Advice:
    """Values by subject and by page, as the driver keeps them. A range is rounded out to whole pages."""

    def __init__(self) -> None:
        self._ranges: dict[Hashable, list[tuple[int, int, int]]] = {}
        """The begin, the end and the value of ranges that do not overlap."""

    def set(self, subject: Hashable, address: int, size: int, value: int | None) -> None:
        """None takes a value back."""
        begin, end = _pages(address, size)
        kept = [
            part
            for first, last, old in self._ranges.get(subject, ())
            for part in ((first, min(last, begin), old), (max(first, end), last, old))
            if part[0] < part[1]
        ]
        self._ranges[subject] = kept if value is None else [*kept, (begin, end, value)]

    def get(self, subject: Hashable, address: int, size: int, default: int) -> int:
        """The value that all of a range has, if there is one."""
        begin, end = _pages(address, size)
        parts = [
            (min(last, end) - max(first, begin), value)
            for first, last, value in self._ranges.get(subject, ())
            if first < end and begin < last
        ]
        values = {value for _, value in parts}
        return values.pop() if len(values) == 1 and sum(size for size, _ in parts) == end - begin else default

    def forget(self, address: int, size: int) -> None:
        for subject in self._ranges:
            self.set(subject, address, size, None)


def _pages(address: int, size: int) -> tuple[int, int]:
    end = address + size
    return address - address % mmap.PAGESIZE, end + -end % mmap.PAGESIZE
