"""Counters from several passes or files, joined to their dispatches."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from rocprof_py.trace import columns, names
from rocprof_py.trace.columns import ints
from rocprof_py.trace.schema import COLUMNS

_FIXED = list(COLUMNS["kernels"])


def matching_rows(base: pa.Table, other: pa.Table) -> columns.Ints:
    """For each dispatch of `base`, the same one in another run of the program, or -1."""
    spellings = pa.chunked_array([*base["name"].chunks, *other["name"].chunks], base["name"].type)
    keys = [columns.codes(columns.map_text(spellings, _matching_name))[0].astype(np.int64)]
    for key in ("rank", "grid_size", "workgroup_size"):
        if not base[key].null_count and not other[key].null_count:
            keys.append(np.concatenate([ints(base[key]), ints(other[key])]))
    first, second = (
        np.lexsort([ints(table[key]) for key in ("begin_ns", "dispatch_id", "pid")])
        for table in (base, other)
    )
    found = same_launches([key[first] for key in keys], [key[base.num_rows + second] for key in keys])
    rows = np.empty(base.num_rows, np.int64)
    rows[first] = np.append(second, -1)[found]
    return rows


def same_launches(base: Sequence[columns.Ints], other: Sequence[columns.Ints]) -> columns.Ints:
    """For each launch of one run of a program, the same launch in another, or -1.

    Each run is given as columns that tell a kernel and its shape, in the order of launching. Passes number
    their dispatches differently, so the nth launch of a kernel in a shape meets the nth.
    """
    kinds = columns.group_ids(np.concatenate(pair) for pair in zip(base, other, strict=True))
    return columns.lookup(*([kind, columns.occurrence(kind)] for kind in np.split(kinds, [len(base[0])])))


def _matching_name(name: str) -> str:
    """Omniperf shortens names in some of its files, and `--basenames` may be on in one pass only."""
    return names.basename(names.normalised(name))


def joined(base: pa.Table, other: pa.Table) -> tuple[pa.Table, int]:
    """`base` with the counters of another pass, and how many dispatches of that pass found no match."""
    rows = matching_rows(base, other)
    return with_counters(base, other, rows), other.num_rows - int((rows >= 0).sum())


def with_own_counters(traced: pa.Table, counted: pa.Table) -> pa.Table:
    """The dispatches of one run, from what its tracer saw and what its counter collector did."""
    if not traced.num_rows or not counted.num_rows:
        return traced if traced.num_rows else counted
    known = ("rank", "pid", "tid", "dispatch_id")
    keys = [key for key in known if not traced[key].null_count + counted[key].null_count]
    if "dispatch_id" not in keys:
        return with_counters(traced, counted, matching_rows(traced, counted))
    if "pid" in keys and "tid" in keys:
        keys.remove("tid")
    rows = columns.lookup([ints(traced[key]) for key in keys], [ints(counted[key]) for key in keys])
    # The tracer sees a dispatch again each time that it is replayed for another pass.
    first = (rows < 0) | (columns.occurrence(rows) == 0)
    return with_counters(columns.select(traced, first), counted, rows[first])


def with_counters(base: pa.Table, other: pa.Table, rows: columns.Ints) -> pa.Table:
    """`base` with the counters and launch details that it lacks, from the given rows of `other`."""
    for name in other.column_names[len(_FIXED) :]:
        if name not in base.column_names:
            base = base.append_column(name, columns.gather(other[name], rows))
    launch = ("lds_bytes", "scratch_bytes", "arch_vgprs", "accum_vgprs", "sgprs", "wave_size")
    absent = [name for name in (*launch, "grid_size", "workgroup_size") if columns.is_absent(base[name])]
    return columns.with_columns(base, **{name: columns.gather(other[name], rows) for name in absent})
