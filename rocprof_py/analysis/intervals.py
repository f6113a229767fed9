"""Sets of half-open intervals. Every function takes them in order of their starts."""

from __future__ import annotations

import numpy as np

from rocprof_py.trace.columns import Ints


def at_least_zero(values: Ints) -> Ints:
    return values.clip(min=0)


def fresh_ns(begin: Ints, end: Ints) -> Ints:
    """The part of each interval that no earlier one covers. These add up to the length of the union."""
    covered_to = np.concatenate([begin[:1], np.maximum.accumulate(end)[:-1]])
    return at_least_zero(end - np.maximum(begin, covered_to))


def union_ns(begin: Ints, end: Ints) -> int:
    return int(fresh_ns(begin, end).sum())


def covered_before(begin: Ints, end: Ints, times: Ints) -> Ints:
    """The length of the union up to each of the times."""
    if not len(begin):
        return np.zeros(len(times), np.int64)
    last = np.searchsorted(begin, times, side="right") - 1
    beyond = np.maximum(0, np.maximum.accumulate(end)[last] - times)
    return np.where(last >= 0, np.cumsum(fresh_ns(begin, end))[last] - beyond, 0)


def overlap_ns(begin: Ints, end: Ints, other_begin: Ints, other_end: Ints) -> Ints:
    """For each of the other intervals, which may be in any order, how much of it the union covers."""
    return covered_before(begin, end, other_end) - covered_before(begin, end, other_begin)


def merged(*sets: tuple[Ints, Ints]) -> tuple[Ints, Ints]:
    """The intervals of several sets, which may be in any order, in order of their starts."""
    begin, end = map(np.concatenate, zip(*sets, strict=True))
    order = np.argsort(begin, kind="stable")
    return begin[order], end[order]
