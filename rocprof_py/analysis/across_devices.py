"""One program's kernels on several simulated devices: their time, what bounds them, and their occupancy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from rocprof_py.analysis import counters, frames, occupancy, speed_of_light, stats
from rocprof_py.errors import RocprofError
from rocprof_py.targets import Device
from rocprof_py.trace import columns, names
from rocprof_py.trace.model import TraceData

BESIDE_THE_ROOFLINE = (
    *("SQ_ACTIVE_INST_SCA", "SQ_ACTIVE_INST_MISC", "SQ_ACTIVE_INST_FLAT", "SQ_ACTIVE_INST_VMEM"),
    "SQ_VALU_MFMA_BUSY_CYCLES",
)
"""With the roofline's, these counters measure every unit that `bottlenecks` knows."""
_NAMES_IN_AN_ERROR = 8
_TIMES = ["calls", "total_ns", "mean_ns"]
_LIMITS = ["bound", "busiest", "busiest_percent"]
_OCCUPANCY = ["occupancy_percent", "waves_per_cu", "limiter"]


@dataclass(frozen=True)
class Visit:
    """The program's run on one device, with the counters of that same run."""

    name: str
    """The device as the user wrote it."""
    device: Device
    trace: TraceData
    status: int
    failure: str | None
    """Why its kernels are not all there."""


def kernels(visits: Sequence[Visit], pattern: str | None = None) -> pd.DataFrame:
    """A row for every kernel that matches on every device, the longest on the first device first.

    `ratio` is the total time over that on the first device. It is missing where either did not launch the
    kernel, or where a failure may be why they launched it a different number of times.
    """
    tables = [_measured(visit) for visit in visits]
    every = list(dict.fromkeys(name for table in tables for name in table.index))
    chosen = pd.Index(list(filter(names.matcher(pattern or ""), every)), name="name")
    if every and chosen.empty:
        listed = ", ".join(names.short_names(every[:_NAMES_IN_AN_ERROR]))
        raise RocprofError(f"no kernel matches {pattern!r}", remedy=f"The longest are {listed}.")
    first, parts = tables[0].reindex(chosen), []
    for visit, table in zip(visits, tables, strict=True):
        part = table.reindex(chosen)
        is_whole = (part["calls"] == first["calls"]) | (not visit.failure and not visits[0].failure)
        part.insert(
            len(_TIMES),
            "ratio",
            np.where(is_whole, frames.ratio(part["total_ns"], first["total_ns"]), np.nan),
        )
        part.insert(0, "device", visit.name)
        parts.append(part.assign(failure=visit.failure).reset_index())
    frame = pd.concat(parts).sort_index(kind="stable", ignore_index=True)
    numbers = dict.fromkeys(("mean_ns", "busiest_percent", "occupancy_percent", "waves_per_cu"), "float64")
    frame = frame.astype(numbers | {"calls": "Int64", "total_ns": "Int64"})
    return frame.assign(calls=frame["calls"].fillna(0).astype("int64"), simulated=True)


def totals(visits: Sequence[Visit], frame: pd.DataFrame) -> pd.DataFrame:
    """A row per device, from `kernels`. A run that failed has no ratio."""
    rows = []
    for visit in visits:
        own = frame[frame["device"] == visit.name]
        rows.append(
            {
                "device": visit.name,
                "gpu": visit.device.chip.name,
                "architecture": visit.device.architecture.name,
                "status": visit.status,
                "failure": visit.failure,
                "extrapolated": visit.trace.extrapolated,
                "calls": own["calls"].sum(),
                "total_ns": own["total_ns"].sum(min_count=1),
            }
        )
    result = pd.DataFrame(rows).astype({"total_ns": "Int64"})
    whole_ns = result["total_ns"].astype("float64").where(result["failure"].isna())
    return result.assign(ratio=frames.ratio(whole_ns, whole_ns[0]))


def _measured(visit: Visit) -> pd.DataFrame:
    """By kernel name. A kernel that is launched in several shapes has the occupancy of its costliest."""
    trace = visit.trace
    if not trace.kernels.num_rows:
        return pd.DataFrame(columns=_TIMES + _LIMITS + _OCCUPANCY)
    limits = speed_of_light.bottlenecks(_as_if_alone(trace, visit.device)).set_index("name")[_LIMITS]
    shapes = occupancy.occupancy(trace).drop_duplicates("name").set_index("name")[_OCCUPANCY]
    return stats.stats(trace).set_index("name")[_TIMES].join(limits).join(shapes)


def _as_if_alone(trace: TraceData, device: Device) -> TraceData:
    """Kernels that share a GPU stretch each other, which would make all of them seem bound by latency.

    The collection window is that of the kernel alone, so it gives those that overlap their own duration.
    """
    table = trace.kernels
    begin, end = columns.ints(table["begin_ns"]), columns.ints(table["end_ns"])
    gpu = columns.group_ids(columns.ints(table[key]) for key in ("pid", "device"))
    overlaps = np.zeros(len(begin), bool)
    for rows in columns.groups(gpu):
        rows = rows[np.argsort(begin[rows], kind="stable")]
        overlaps[rows[1:]] = begin[rows[1:]] < np.maximum.accumulate(end[rows[:-1]])
        overlaps[rows[:-1]] |= end[rows[:-1]] > begin[rows[1:]]
    window = counters.counts(trace)["GRBM_GUI_ACTIVE"] / device.chip.dies
    alone_ns = (window - device.model["window_overhead_cycles"]) * 1000 / device.chip.clock_mhz
    alone_end = np.minimum(end, begin + (alone_ns + device.model["launch_ns"]).astype(np.int64))
    shortened = pa.array(np.where(overlaps, alone_end, end))
    return trace.replace(kernels=table.set_column(table.column_names.index("end_ns"), "end_ns", shortened))
