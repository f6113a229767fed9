"""Times that cannot be true, and counters that probably are not."""

from __future__ import annotations

import numpy as np
import pyarrow.compute as pc

from rocprof_py.trace import columns, links
from rocprof_py.trace.columns import Mask, ints
from rocprof_py.trace.losses import Loss, Lost
from rocprof_py.trace.model import TraceData
from rocprof_py.trace.schema import EVENT_TABLES
from rocprof_py.trace.totals import timed

CLOCK_SLACK_NS = 1_000_000
"""GPU times are converted to the host's clock with an error of microseconds. A millisecond is a fault."""
_ALWAYS_COUNT = ("SQ_WAVES", "Wavefronts", "GRBM_GUI_ACTIVE", "GRBM_COUNT", "SQ_INSTS_VALU", "VALUInsts")


def backwards(trace: TraceData, table: str) -> Mask:
    events = trace.tables[table]
    return timed(events) & (ints(events["end_ns"]) < ints(events["begin_ns"]))


def lead_ns(trace: TraceData, table: str) -> columns.Ints:
    """By how much each operation starts before it was launched; 0 if it does not."""
    events, launched = trace.tables[table], links.launch_times(trace, table)
    return np.where(timed(events) & (launched > 0), np.maximum(0, launched - ints(events["begin_ns"])), 0)


def plausible(trace: TraceData, table: str) -> Mask:
    """Which events may be put on a timeline."""
    usable = timed(trace.tables[table]) & ~backwards(trace, table)
    if table not in links.OPERATION_TABLES or clocks_differ(trace):
        return usable
    return usable & (lead_ns(trace, table) <= CLOCK_SLACK_NS)


def clocks_differ(trace: TraceData) -> bool:
    """Whether the GPU's times as a whole are far from the host's, as when they come from two clocks."""
    kernels, api = trace.kernels, trace.api
    first, last = pc.min(kernels["begin_ns"]).as_py(), pc.max(kernels["end_ns"]).as_py()
    host_first, host_last = pc.min(api["begin_ns"]).as_py(), pc.max(api["end_ns"]).as_py()
    if None in (first, last, host_first, host_last):
        return False
    return bool(last < host_first - CLOCK_SLACK_NS or first > host_last + 10_000 * CLOCK_SLACK_NS)


def losses(trace: TraceData) -> list[Loss]:
    found = []
    for table in EVENT_TABLES:
        if count := int(backwards(trace, table).sum()):
            found.append(
                Lost.IMPOSSIBLE_TIMES(
                    f"impossible timestamps: {count:,} row(s) of {table} end before they begin, so "
                    "their durations are unknown",
                    count,
                )
            )
    if clocks_differ(trace):
        found.append(
            Lost.CLOCKS(
                "the GPU's events lie far from the host's, so they may come from different clocks or runs"
            )
        )
    else:
        for table in links.OPERATION_TABLES:
            lead = lead_ns(trace, table)
            if count := int((lead > 0).sum()):
                found.append(Lost.IMPOSSIBLE_TIMES(_early_start(table, count, int(lead.max())), count))
    zeros = [
        name
        for name in trace.counter_names
        if name in _ALWAYS_COUNT and pc.max(trace.kernels[name]).as_py() == 0
    ]
    if zeros:
        found.append(
            Lost.DOUBTFUL_COUNTERS(
                f"{', '.join(zeros)} read zero in every dispatch, "
                "so this GPU or driver may not support counters",
                len(zeros),
            )
        )
    return found


def _early_start(table: str, count: int, lead_ns: int) -> str:
    text = (
        f"impossible timestamps: {count:,} of the {table} begin before they were launched, by up to "
        f"{lead_ns:,} ns"
    )
    if lead_ns <= CLOCK_SLACK_NS:
        return text
    return f"{text}; totals include their stated durations, and timelines leave out those over 1 ms early"
