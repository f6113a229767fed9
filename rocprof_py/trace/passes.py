"""Counters from several rows or several passes, brought into one row per dispatch."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from rocprof_py.trace import columns, names
from rocprof_py.trace.columns import Array, ints
from rocprof_py.trace.schema import COLUMNS

_FIXED = list(COLUMNS["kernels"])
_IDENTITY = ("rank", "pid", "device", "dispatch_id", "correlation_id")


def _dispatches(table: pa.Table) -> tuple[columns.Ints, pa.Table]:
    """The dispatch of each row, numbered in order of appearance, and the fixed columns of each dispatch."""
    ids = columns.group_ids(ints(table[key]) for key in _IDENTITY)
    first = np.unique(ids, return_index=True)[1]
    return np.argsort(np.argsort(first))[ids], columns.select(table.select(_FIXED), np.sort(first))


def _added(dispatch: columns.Ints, values: np.typing.NDArray[np.float64], count: int) -> Array:
    known = ~np.isnan(values)
    sums = np.bincount(dispatch[known], values[known], minlength=count).astype(np.float64)
    return pa.array(sums, mask=np.bincount(dispatch[known], minlength=count) == 0)


def widened(rows: pa.Table, counters: Array, values: Array) -> pa.Table:
    """From a row per value to a column per counter. Values of one counter, its instances, are added."""
    dispatch, table = _dispatches(rows)
    indices, counter_names = columns.codes(counters)
    numbers = columns.floats(values)
    for members in columns.groups(indices):
        name = counter_names[indices[members[0]]].strip()
        if name and name not in table.column_names:
            table = table.append_column(name, _added(dispatch[members], numbers[members], table.num_rows))
    return table


def one_row_per_dispatch(parts: pa.Table) -> pa.Table:
    """Join up the dispatches that the edge of a batch split in two."""
    dispatch, table = _dispatches(parts)
    if table.num_rows == parts.num_rows:
        return parts
    for name in parts.column_names[len(_FIXED) :]:
        table = table.append_column(name, _added(dispatch, columns.floats(parts[name]), table.num_rows))
    return table


def matching_rows(base: pa.Table, other: pa.Table) -> columns.Ints:
    """For each dispatch of `base`, the same one in another run of the program, or -1.

    Passes number their dispatches differently, so the nth launch of a kernel at a size meets the nth.
    """
    spellings = pa.chunked_array([*base["name"].chunks, *other["name"].chunks], base["name"].type)
    keys = [columns.codes(columns.map_text(spellings, _matching_name))[0].astype(np.int64)]
    for key in ("rank", "grid_size", "workgroup_size"):
        if not base[key].null_count and not other[key].null_count:
            keys.append(np.concatenate([ints(base[key]), ints(other[key])]))
    sides = []
    for table, kind in zip((base, other), np.split(columns.group_ids(keys), [base.num_rows]), strict=True):
        order = np.lexsort((ints(table["begin_ns"]), ints(table["dispatch_id"]), ints(table["pid"])))
        nth = np.empty(table.num_rows, np.int64)
        nth[order] = columns.occurrence(kind[order])
        sides.append([kind, nth])
    return columns.lookup(*sides)


def _matching_name(name: str) -> str:
    """Omniperf shortens names in some of its files, and `--basenames` may be on in one pass only."""
    return names.basename(names.normalised(name))


def joined(base: pa.Table, other: pa.Table) -> tuple[pa.Table, int]:
    """`base` with the counters of another pass, and how many dispatches of that pass found no match."""
    rows = matching_rows(base, other)
    return with_counters(base, other, rows), other.num_rows - int((rows >= 0).sum())


def same_dispatches(base: pa.Table, other: pa.Table) -> columns.Ints:
    """For each dispatch of `base`, its row in another table of the same run, or -1."""
    keys = [key for key in ("rank", "pid", "dispatch_id") if not base[key].null_count + other[key].null_count]
    if "dispatch_id" not in keys:
        return matching_rows(base, other)
    return columns.lookup([ints(base[key]) for key in keys], [ints(other[key]) for key in keys])


def with_counters(base: pa.Table, other: pa.Table, rows: columns.Ints) -> pa.Table:
    """`base` with the counters and launch details that it lacks, from the given rows of `other`."""
    for name in other.column_names[len(_FIXED) :]:
        if name not in base.column_names:
            base = base.append_column(name, columns.gather(other[name], rows))
    launch = ("lds_bytes", "scratch_bytes", "arch_vgprs", "accum_vgprs", "sgprs", "wave_size")
    absent = [name for name in (*launch, "grid_size", "workgroup_size") if columns.is_absent(base[name])]
    return columns.with_columns(base, **{name: columns.gather(other[name], rows) for name in absent})
