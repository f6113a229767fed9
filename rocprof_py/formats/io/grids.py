"""Grid sizes that a tracer copied from a launch call, whose unit depends on which call it was."""

from __future__ import annotations

import re

import numpy as np

from rocprof_py.trace import columns
from rocprof_py.trace.columns import Array, ints

_TAKES_WORK_ITEMS = re.compile(r"hip(?:Ext|Hcc)ModuleLaunchKernel")


def grid_in_work_items(sizes: dict[str, Array], calls: Array) -> dict[str, Array]:
    """Most calls count workgroups. Where the call is not known, neither is the grid."""
    grids, workgroups = (
        np.stack([ints(sizes[f"{size}_{axis}"], 0) for axis in "xyz"]) for size in ("grid", "workgroup")
    )
    known = (grids > 0).all(axis=0) & (workgroups > 0).all(axis=0) & columns.present(calls)
    as_given = columns.matches(calls, _TAKES_WORK_ITEMS.match)
    work_items = np.where(known, np.where(as_given, grids, grids * workgroups), -1)
    return {f"grid_{axis}": columns.optional(values) for axis, values in zip("xyz", work_items, strict=True)}
