"""Modelling only the start of a huge grid. The kernel itself always runs in full.

Once the device is full and its caches are warm, every further workgroup of a regular kernel adds the same to
each count. So the model measures that slope over a stretch, runs out as if the grid ended there, and the
slope is continued over the instructions that the remaining workgroups execute.
"""

from __future__ import annotations

import numpy as np

from rocprof_py.gcd.execution import Execution
from rocprof_py.gcd.model.counters import Tallies

STRETCH_INSTRUCTIONS = 1 << 25
"""The model warms up for at least so many wave instructions, and measures for twice as many."""

_WARM_FILLS = 2
"""It also warms up until the device has been filled this many times."""
_LEAST_STRETCHES = 8
"""A shorter grid is modelled whole."""


def run(execution: Execution) -> tuple[Tallies, bool]:
    """The model's counts for the whole grid, and whether they are extrapolated."""
    plan, dispatch = execution.plan, execution.native.dispatch
    warm = _WARM_FILLS * plan.resident_groups
    options = plan.options
    if (
        options.extrapolate
        and not (plan.ordered or options.hotspots)
        and dispatch.group_count >= _LEAST_STRETCHES * warm
    ):
        execution.run(warm)
        while (
            _instructions(execution) < STRETCH_INSTRUCTIONS
            and dispatch.group_count >= _LEAST_STRETCHES * warm
        ):
            warm *= 2
            execution.run(warm)
        if dispatch.group_count >= _LEAST_STRETCHES * warm:
            return _extrapolate(execution, warm), True
    execution.run()
    return execution.tallies(), False


def _extrapolate(execution: Execution, warm: int) -> Tallies:
    dispatch = execution.native.dispatch
    before, instructions_before = execution.tallies(), _instructions(execution)
    execution.run(3 * warm)
    after, instructions_after = execution.tallies(), _instructions(execution)
    dispatch.modelled_groups = 3 * warm + dispatch.slots + 1
    execution.run(dispatch.modelled_groups)
    modelled, instructions_modelled = execution.tallies(), _instructions(execution)
    execution.run()
    rest = _instructions(execution) - instructions_modelled
    return modelled.extended(before, after, rest / max(instructions_after - instructions_before, 1))


def _instructions(execution: Execution) -> int:
    entries = execution.plan.block_counts()["entries"]
    return int(np.sum(entries[execution.plan.program.tables.owners]))
