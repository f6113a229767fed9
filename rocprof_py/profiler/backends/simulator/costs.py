"""The cost of each instruction, summed over the dispatches of its kernel."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocprof_py.recording import spool
from rocprof_py.trace import columns


def sum_costs(costs: NDArray[Any], dispatches: NDArray[Any]) -> NDArray[Any]:
    """Rows as in the spool's `costs`, one for each instruction of each kernel that `dispatches` ran."""
    sets, launches = np.unique(dispatches["cost_set"], return_counts=True)
    costs = costs[np.isin(costs["set"], sets)]
    if not len(costs):
        return np.array(costs)
    weights = launches[np.searchsorted(sets, costs["set"])]
    # Two variants of a kernel may share its name, and so an instruction is more than its address.
    group = columns.group_ids(np.array(costs[key]) for key in ("name", "pc", "text", "file", "line"))
    # What cannot be summed comes from the launch in which the instruction cost most.
    order = np.lexsort((-(costs["issue_cycles"] + costs["wait_cycles"]), group))
    starts = np.flatnonzero(np.diff(group[order], prepend=-1))
    summed = np.array(costs[order[starts]])
    for field in spool.COST_FIELDS:
        summed[field] = np.add.reduceat((costs[field] * weights)[order], starts)
    return summed
