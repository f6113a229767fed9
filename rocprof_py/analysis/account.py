"""A run's elapsed time in parts that add up to it: what happens once, and then the steady part."""

from __future__ import annotations

import dataclasses
import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from rocprof_py.analysis import breakdown, collecting, frames, idle, operations, steady
from rocprof_py.trace import columns, selection
from rocprof_py.trace.columns import Mask
from rocprof_py.trace.model import TraceData, remembered

START_UP, OUTER_COPIES = "start-up and one-time", "copies before and after the loop"
KERNELS, COMMUNICATION, COPIES = "kernels", "exposed communication", "exposed copies"
FILTERED_OUT = "filtered out"
LATENCY, IN_MPI, PAUSES = "idle until launched work begins", "idle in MPI", "idle in occasional pauses"
HOST_CODE, HOST_CODE_OR_MPI = f"idle in {idle.HOST_CODE}", f"idle in {idle.HOST_CODE_OR_MPI}"
COLLECTOR, UNATTRIBUTED = "idle for the counter collector", "idle, unattributed"
CALLS = {
    "idle in launch calls": re.compile(r"__hip\w+Configuration|\w*Launch(?!Host)"),
    "idle in copy calls": re.compile(r"\w*Mem(?:cpy|set|Prefetch)"),
    "idle in synchronisation": re.compile(f"{operations.SYNCHRONISES.pattern}|{steady.POLLS.pattern}"),
    "idle in allocation": re.compile(
        r"\w*(?:Malloc|Free|Alloc|Host\w*[rR]egister|(?:Stream|Event)(?:Create|Destroy))"
    ),
    "idle in other calls": re.compile(""),
}
"""A call belongs to the first that it matches."""
LAUNCHING, COPYING, SYNCHRONISING, ALLOCATING, OTHER_CALL = range(len(CALLS))
_WORK = {KERNELS: "compute_ns", COMMUNICATION: "exposed_communication_ns", COPIES: "exposed_copy_ns"}


class Ledger(NamedTuple):
    """The account of one GPU."""

    part: steady.Part
    inner: Mask
    """Which of the GPU's operations belong to the steady part."""
    outer_ns: int
    times: dict[str, int]
    """The parts of the steady time."""
    totals: dict[str, float]
    """The breakdown of the steady part's work."""

    @property
    def steady_ns(self) -> int:
        return sum(self.times.values()) - self.times[FILTERED_OUT]


@remembered
def call_classes(trace: TraceData) -> np.ndarray[tuple[int], np.dtype[np.int8]]:
    """For each row of `api`, its place in `CALLS`."""
    indices, names = columns.codes(trace.api["name"])
    places = [next(n for n, pattern in enumerate(CALLS.values()) if pattern.match(name)) for name in names]
    return np.array(places, np.int8)[indices]


@remembered
def ledgers(trace: TraceData) -> list[Ledger]:
    selected = operations.of(trace)
    return [_ledger(trace, selected, part) for part in steady.parts(trace)]


def _ledger(trace: TraceData, selected: operations.Selected, part: steady.Part) -> Ledger:
    work, gpu = selected.all, part.gpu
    everything = totals = breakdown.of_gpu(selected, gpu)
    inner = selected.mask[gpu.rows]
    if part.repeats:
        asked = np.where(work.call[gpu.rows] >= 0, work.launch[gpu.rows], work.begin[gpu.rows])
        is_within = (asked >= part.start_ns) & (work.begin[gpu.rows] < part.stop_ns)
        inner = inner & (is_within | work.is_programs[gpu.rows])
    if (inner != selected.mask[gpu.rows]).any():
        mask = selected.mask.copy()
        mask[gpu.rows] = inner
        totals = breakdown.of_gpu(dataclasses.replace(selected, mask=mask), gpu)
    times = {name: int(totals[key]) for name, key in _WORK.items()}
    outer_ns = int(sum(everything[key] for key in _WORK.values())) - sum(times.values())
    times |= {FILTERED_OUT: int(everything["unselected_ns"])} | _idle(trace, work, part)
    return Ledger(part, inner, outer_ns, times, totals)


def _idle(trace: TraceData, work: operations.Operations, part: steady.Part) -> dict[str, int]:
    if collecting.has_collector_gaps(trace):
        return {COLLECTOR: part.idle_ns}
    calls, between = part.calls, part.between
    classes = call_classes(work.trace)[calls.rows]
    own_ns = calls.idle_ns - calls.latency_ns
    times = {
        LATENCY: calls.latency_ns.sum() + between.latency_ns.sum(),
        **{name: own_ns[classes == number].sum() for number, name in enumerate(CALLS)},
        IN_MPI: between.mpi_ns.sum(),
        HOST_CODE_OR_MPI if idle.may_be_in_mpi(trace) else HOST_CODE: between.host_ns.sum(),
        PAUSES: between.pause_ns.sum(),
        UNATTRIBUTED: between.unknown_ns.sum(),
    }
    return {name: int(time) for name, time in times.items()}


def loop_shape(trace: TraceData) -> tuple[int, int] | None:
    """The iterations of the main loop and the kernels in each, if all GPUs have as many iterations."""
    shapes = [part.loop and (len(part.loop.starts), part.loop.kernels) for part in steady.parts(trace)]
    return shapes[0] if len({shape and shape[0] for shape in shapes}) == 1 else None


def account(trace: TraceData) -> pd.DataFrame:
    """A row per part of the elapsed time, on the mean GPU. Concurrent work counts once.

    `percent` is of the steady time, and `iteration_ns` is the mean over the iterations of the main loop.
    """
    each = ledgers(trace)
    times = pd.DataFrame([one.times for one in each]).fillna(0).mean().round()
    is_idle = times.index.str.startswith("idle")
    times = pd.concat([times[~is_idle], times[is_idle].sort_values(ascending=False, kind="stable")])
    times = times[(times > 0) | (times.index == UNATTRIBUTED)]
    first, last = (trace.scope and trace.scope.window_ns) or selection.span(trace) or (0, 0)
    outer_ns = round(float(np.mean([one.outer_ns for one in each])))
    once = {START_UP: max(last - first - times.sum() - outer_ns, 0)} | (
        {OUTER_COPIES: outer_ns} if outer_ns else {}
    )
    if outer_ns:
        times = times.rename({COPIES: f"{COPIES} in the loop"})
    count, _ = loop_shape(trace) or (0, 0)
    frame = (
        pd.concat([pd.Series(once), times]).astype(np.int64).rename_axis("part").reset_index(name="total_ns")
    )
    is_steady = frame.index >= len(once)
    steady_ns = frame["total_ns"].where(is_steady)
    return frame.assign(
        steady=is_steady,
        percent=100 * frames.ratio(steady_ns, times.sum()),
        iteration_ns=frames.ratio(steady_ns, count),
    )
