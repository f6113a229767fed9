"""Calls and total time by name, as rocprof's statistics files count them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from rocprof_py.trace import columns


class Total(NamedTuple):
    name: str
    calls: int
    total_ns: int


def timed(table: pa.Table) -> columns.Mask:
    """Which events have both of their times."""
    return columns.present(table["begin_ns"]) & columns.present(table["end_ns"])


def durations_ns(table: pa.Table) -> columns.Ints:
    """End less begin, or 0 where either is missing."""
    durations = columns.ints(table["end_ns"]) - columns.ints(table["begin_ns"])
    durations[~timed(table)] = 0
    return durations


def totals_by_name(table: pa.Table) -> list[Total]:
    """A total per exact name over the events that have times, the largest first and ties by name."""
    indices, names = columns.codes(table["name"])
    calls = np.bincount(indices[timed(table)], minlength=len(names))
    sums = np.zeros(len(names), np.int64)
    np.add.at(sums, indices, durations_ns(table))
    return ranked([Total(*row) for row in zip(names, calls.tolist(), sums.tolist(), strict=True) if row[1]])


def ranked(totals: list[Total]) -> list[Total]:
    """Add up the totals that share a name, and order them as `totals_by_name` does."""
    sums: dict[str, Total] = {}
    for name, calls, total_ns in totals:
        earlier = sums.get(name, Total(name, 0, 0))
        sums[name] = Total(name, earlier.calls + calls, earlier.total_ns + total_ns)
    return sorted(sums.values(), key=lambda total: (-total.total_ns, total.name))
