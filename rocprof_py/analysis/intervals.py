"""Sets of half-open intervals. Every function takes them in order of their starts."""

from __future__ import annotations

import numpy as np

from rocprof_py.trace.columns import Ints


def at_least_zero(values: Ints) -> Ints:
    return np.maximum(values, 0)


def fresh_ns(begin: Ints, end: Ints) -> Ints:
    """The part of each interval that no earlier one covers. These add up to the length of the union."""
    fresh = begin.astype(np.int64)
    np.maximum(begin[1:], np.maximum.accumulate(end[:-1]), out=fresh[1:])
    np.subtract(end, fresh, out=fresh)
    return np.maximum(fresh, 0, out=fresh)


def union_ns(begin: Ints, end: Ints) -> int:
    return int(fresh_ns(begin, end).sum())


class Union:
    def __init__(self, begin: Ints, end: Ints) -> None:
        self._begin = begin
        # By the number of intervals that have begun.
        self._reach = np.maximum.accumulate(np.concatenate([end[:1], end], dtype=np.int64))
        self._length = np.concatenate([[0], np.cumsum(fresh_ns(begin, end))])

    def before(self, times: Ints) -> Ints:
        """Its length up to each of the times."""
        if not len(self._begin):
            return np.zeros(len(times), np.int64)
        begun = np.searchsorted(self._begin, times, side="right")
        found: Ints = self._reach.take(begun)
        found -= times
        np.maximum(found, 0, out=found)
        np.subtract(self._length.take(begun), found, out=found)
        found[begun == 0] = 0
        return found


def overlap_ns(begin: Ints, end: Ints, other_begin: Ints, other_end: Ints) -> Ints:
    """For each of the other intervals, which may be in any order, how much of it the union covers."""
    union = Union(begin, end)
    return union.before(other_end) - union.before(other_begin)


def merged(*sets: tuple[Ints, Ints]) -> tuple[Ints, Ints]:
    """The intervals of several sets, which may be in any order, in order of their starts."""
    begin, end = map(np.concatenate, zip(*sets, strict=True))
    order = np.argsort(begin, kind="stable")
    return begin[order], end[order]
