"""Which columns of each result are shown and how, for the terminal and the page alike."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from rocprof_py.analysis.frames import NotCollected
from rocprof_py.analysis.summary import Summary
from rocprof_py.console import printable
from rocprof_py.trace import names, units
from rocprof_py.trace.losses import Lost


class Layout(NamedTuple):
    title: str
    columns: str
    """Separated by commas, each with its heading after a colon unless that is its name without the unit."""
    sort: str | None = None


class Course(NamedTuple):
    """A table of `levels.coarse`, which is drawn and not listed."""

    title: str
    level: str
    follows: str
    """The table that sums it up."""


_STATS = "name, calls, total_ns, percent:Share, mean_ns, median_ns, p95_ns:p95, max_ns"
_RANGES = "name, calls, host_ns:On host, operations:Launched, work_ns:On GPU, self_ns:Own"
_OWN_WORK = "operations:Launched, total_ns, percent:Share"
_RATES = "gflop_per_s:GFLOP/s, gb_per_s:GB/s"
_PASSES = "forward_ns, backward_ns"
_CHANGES = "name, status, calls_before:Count before, calls_after:Count after, before_ns, after_ns"
_RANGE_CHANGES = f"{_CHANGES}, host_before_ns, host_after_ns"
LAYOUTS = {
    "account": Layout(
        "Where the time went", "part, total_ns:Time, percent:Of steady, iteration_ns:Per iteration"
    ),
    "breakdown": Layout(
        "From each GPU's first work to its last",
        "rank, device:GPU, window_ns, compute_ns, exposed_communication_ns:Communication, "
        "exposed_copy_ns:Copies, "
        "unselected_ns:Filtered out, idle_ns",
    ),
    "steps": Layout(
        "Steps, the slowest first",
        "name, rank, device:GPU, duration_ns:Time, compute_ns:Kernels, exposed_communication_ns:Comm., "
        "exposed_copy_ns:Copies, idle_ns, cause:Why it is slow",
        "duration_ns",
    ),
    "kernels": Layout("Kernels", f"{_STATS}, expected_error_percent:Error"),
    "categories": Layout("Categories", f"name, {_OWN_WORK}"),
    "operators": Layout("Operators", f"{_RANGES}, percent:Share"),
    "shapes": Layout("Shapes", f"name, shape, calls, total_ns, {_RATES}, roof_percent:Of roof"),
    "module_classes": Layout("Modules, by class", f"name, {_OWN_WORK}, {_PASSES}"),
    "modules": Layout("Modules", f"name, within_ns:With inner, total_ns:Own, percent:Share, {_PASSES}"),
    "graphs": Layout(
        "Graphs, by their costliest kernel",
        "name, calls:Launches, operations:Work in each, total_ns, percent:Share, median_call_ns:Call, "
        "median_span_ns:On GPU, median_gap_ns:Gaps",
    ),
    "collectives": Layout(
        "Collectives, over all ranks",
        "name, type, bytes:Size, group_size:Ranks, calls, total_ns, exposed_ns, wait_ns, transfer_ns, "
        "bus_gb_per_s:Bus GB/s",
    ),
    "imbalance": Layout(
        "Balance",
        "ranks, slowest_rank, imbalance, recoverable_ns, load_balance_percent:Balance, "
        "communication_efficiency_percent:Comm. efficiency, parallel_efficiency_percent:Efficiency",
    ),
    "ranks": Layout(
        "Ranks, the slowest first",
        "rank, useful_ns, over_mean:× mean, compute_ns:Kernels, mpi_ns:In MPI, wait_ns:Waiting, "
        "arrived_last:Came last, straggler",
        "useful_ns",
    ),
    "mpi": Layout(
        "MPI, over all ranks", "name, calls, total_ns, wait_ns, transfer_ns, bus_gb_per_s:Bus GB/s"
    ),
    "messages": Layout("Messages between ranks", "source, destination, messages, bytes", "bytes"),
    "clocks": Layout("Clocks", "ranks, method, offset_ns, drift_ppm:Drift ppm, uncertainty_ns"),
    "bottlenecks": Layout(
        "What bounds each kernel",
        "name, dispatches:Calls, busiest:Busiest unit, busiest_percent:Of its peak, bound:Bound by",
    ),
    "roofline": Layout(
        "Roofline",
        "name, dispatches:Calls, gflop_per_s:GFLOP/s, hbm_intensity:FLOP/B HBM, l2_intensity:L2, "
        "vl1d_intensity:vL1D, "
        "lds_intensity:LDS, bound:Lowest roof, headroom, bound_by, active_lanes:Lanes",
    ),
    "shape_roofline": Layout(
        "Roofline, from the operators' shapes and not from counters",
        "name, shape, total_ns, intensity:FLOP/B, gflop_per_s:GFLOP/s, roof, roof_percent:Of it",
    ),
    "roofs": Layout("Roofs", "roof, rate, unit, source"),
    "memory": Layout(
        "Memory, per dispatch",
        "name, hbm_read_bytes:HBM read, l2_write_bytes:L2 written, hbm_write_bytes:HBM written, "
        "hbm_gb_per_s:GB/s, vl1d_hit_percent:L1 hits, "
        "l2_hit_percent:L2 hits, lookups_per_access:Lookups, lds_conflicts_per_access:Conflicts",
    ),
    "occupancy": Layout(
        "Occupancy",
        "name, workgroups:Groups, workgroup_size:Size, vgprs:VGPRs, lds_bytes:LDS, limiter:Limit, "
        "waves_per_cu:Waves/CU, achieved_waves:Achieved",
    ),
    "idle": Layout(
        "Why the GPU was idle, start-up included",
        "cause, host_call:Host was in, gaps:Most of gaps, total_ns:GPU idle, max_ns:Longest, percent:Share",
    ),
    "launches": Layout(
        "Launches, as medians",
        "rank, device:GPU, launches, in_graphs, "
        "median_kernel_ns:Kernel, median_interval_ns:Interval, "
        "median_latency_ns:Latency, "
        "median_queue_depth:Queued, starved_percent, launch_bound:Launch-bound",
    ),
    "queues": Layout(
        "Work launched and not begun", "rank, device:GPU, mean_length:Mean, max_length:Most, empty_percent"
    ),
    "peaks": Layout(
        "Peak memory",
        "rank, device:GPU, pool, start_bytes:At start, peak_bytes:Peak, offset_ns:At, end_bytes:At end, "
        "reserved_bytes:Reserved, failed:Refused",
    ),
    "at_peak": Layout(
        "What holds memory at its peak", "name, rank, device:GPU, pool, blocks, bytes, percent:Share"
    ),
    "transfers": Layout(
        "Copies and communication", "direction, size, count, bytes, total_ns, gb_per_s:GB/s, hidden_percent"
    ),
    "copies": Layout("Copies", _STATS),
    "ranges": Layout("Ranges", _RANGES),
    "host_functions": Layout(
        "Host functions", "name, own_ns:With its libraries, self_ns:Itself, percent:Share, total_ns"
    ),
    "critical_path": Layout("Critical path", "name, category, segments, total_ns, percent:Share"),
    "api": Layout("API calls", _STATS),
    "run_changes": Layout("The run", "name:Time, status, before_ns, after_ns, change_ns, ratio"),
    "steps_changes": Layout("A step", "name:Time, status, before_ns, after_ns, change_ns, ratio"),
    "changes": Layout(
        "Kernels, by the size of their change",
        "name, launch:Grid/group, status, before_ns, after_ns, ratio:Median ratio, count_part_ns:From calls, "
        "speed_part_ns:From speed",
    ),
    "causes": Layout(
        "What changed in them, per dispatch", "name, meaning:What, counter, before, after, ratio"
    ),
    "copies_changes": Layout(
        "Copies", f"{_CHANGES}, bytes_before:Size before, bytes_after:Size after, cost_ns"
    ),
    "calls_changes": Layout("Calls", f"{_CHANGES}, cost_ns"),
    "idle_changes": Layout(
        "Idle time, with start-up's", "name:Cause, status, before_ns, after_ns, change_ns"
    ),
    "ranges_changes": Layout("Ranges, by their work on the GPU", _RANGE_CHANGES),
    "operators_changes": Layout("Operators, by their work on the GPU", _RANGE_CHANGES),
    "collectives_changes": Layout("Collectives", f"{_CHANGES}, wait_before_ns, wait_after_ns"),
    "graphs_changes": Layout("Kernels and copies, by how they were launched", _CHANGES),
    "queues_changes": Layout("Work launched and not begun", "name, status, before, after, ratio"),
    "peaks_changes": Layout("Peak memory", "name, status, bytes_before:Before, bytes_after:After, ratio"),
    "categories_changes": Layout("Categories", "name, status, before_ns, after_ns, change_ns, ratio"),
    "shapes_changes": Layout(
        "Shapes",
        "name, shape, status, calls_before:Count before, calls_after:Count after, before_ns, after_ns",
    ),
}
COURSES = {
    "queue_over_time": Course("Work launched and not begun, over time", "length", "queues"),
    "memory_over_time": Course("Memory in use, over time", "allocated_bytes", "peaks"),
}
_SHOWN_IF_NOT_ZERO = {
    "in_graphs",
    "failed",
    "exposed_communication_ns",
    "unselected_ns",
    "mpi_ns",
    "wait_ns",
    "arrived_last",
    "rank",
    "backward_ns",
}
_NOTABLE_PERCENT = 10
_MAY_HIDE_KERNELS = {kind.key for kind in (Lost.UNREAD_EVENTS, Lost.DAMAGED_RECORDS, Lost.UNREADABLE_FILE)}


@dataclass(frozen=True)
class Shown:
    title: str
    keys: list[str]
    headings: list[str]
    frame: pd.DataFrame
    rows: list[list[str]]
    hidden_rows: int

    def is_text(self, key: str) -> bool:
        return not pd.api.types.is_numeric_dtype(self.frame[key])


def cell(key: str, value: Any) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if key.endswith("_ns"):
        return units.duration(value)
    if key.endswith(("bytes", "bytes_before", "bytes_after")):
        return units.size(value)
    if key == "expected_error_percent":
        return f"±{value:.0f}%"
    if key.endswith("percent"):
        return f"{value:.1f}%"
    if key in ("rank", "device", "source", "destination", "slowest_rank"):
        return str(value)
    text = f"{value:,.0f}" if value == round(value) else units.significant(value)
    return f"{text}×" if key in ("ratio", "headroom") else text


def shown(layout: Layout, frame: pd.DataFrame, top: int) -> Shown:
    """The first rows as text. Columns that say nothing in this profile are left out."""
    keys, headings = [], []
    for column in layout.columns.split(", "):
        key, _, heading = column.partition(":")
        is_blank = key not in frame or frame[key].isna().all()
        is_blank = is_blank or (key in _SHOWN_IF_NOT_ZERO and not frame[key].any())
        if not is_blank:
            keys.append(key)
            headings.append(heading or re.sub(r"_(ns|percent)$", "", key).replace("_", " ").capitalize())
    head = (frame.sort_values(layout.sort, ascending=False, kind="stable") if layout.sort else frame).head(
        top
    )
    rows = [
        [cell(key, value) for key, value in zip(keys, row, strict=True)]
        for row in head[keys].itertuples(index=False)
    ]
    if "at_least" in frame and "bus_gb_per_s" in keys:
        for row, is_bound in zip(rows, head["at_least"].fillna(False), strict=True):
            row[keys.index("bus_gb_per_s")] = "≥ " * bool(is_bound) + row[keys.index("bus_gb_per_s")]
    return Shown(layout.title, keys, headings, head, rows, len(frame) - len(head))


def series(course: Course, frame: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Each series of a course with its label, the highest first."""
    by = list(frame.columns.drop(["offset_ns", course.level]))
    found = []
    for key, own in frame.groupby(by, dropna=False, observed=True):
        rank, device, *pool = key
        words = [f"rank {rank}"] * bool(frame["rank"].any()) + [
            "host" if pd.isna(device) else f"GPU {device}"
        ]
        found.append((printable(" ".join(words + pool)), own))
    return sorted(found, key=lambda pair: -pair[1][course.level].max())


def short_names(summary: Summary, table: Shown, width: int) -> list[str]:
    """A kernel that needs a number to tell it from another has the same number in every table."""
    kernels = summary.tables["kernels"]["name"].head(300) if "kernels" in summary.tables else []
    own = list(map(str, table.frame["name"]))
    return [printable(name) for name in names.short_names([*kernels, *own], width)[len(kernels) :]]


def sections(summary: Summary) -> list[str]:
    """The tables that have rows, in the order in which they are shown."""
    found = [name for name in LAYOUTS if name in summary.tables and not summary.tables[name].empty]
    return [name for name in found if name != "copies" or "transfers" not in found]


def marks(summary: Summary) -> list[str]:
    applies = {
        "simulated": summary.info.simulated,
        "partial": summary.info.partial,
        "extrapolated": summary.extrapolated,
    }
    return [mark for mark in applies if applies[mark]]


def facts(summary: Summary) -> list[str]:
    overview = summary.overview
    ranks, events, span_ns = (overview[key] for key in ("ranks", "events", "span_ns"))
    found = [
        overview["gpu"],
        overview["format"],
        f"{ranks:,} ranks" if ranks != 1 else None,
        units.counted(int(events), "event") if events else None,
        cell("span_ns", span_ns) if span_ns else None,
    ]
    return [printable(str(fact)) for fact in found if fact]


def notes(summary: Summary) -> list[str]:
    found = summary.info.lasting_warnings
    if "kernels" in summary.tables and summary.tables["kernels"].empty:
        found.append(
            "no kernels were read, but they may be among what was left out"
            if any(loss.name in _MAY_HIDE_KERNELS for loss in summary.info.losses)
            else "no kernels were recorded: the program may have launched none, failed early, or a "
            "filter matched nothing"
        )
    found += _unlike_anything_measured(summary)
    if "detailed_rank" in summary.overview:
        found.append(
            "the timeline, the distributions, kernels in depth, the counters, steps, memory and findings "
            f"about single GPUs are those of the slowest rank, {summary.overview['detailed_rank']}"
        )
    return [printable(note) for note in found]


def _unlike_anything_measured(summary: Summary) -> list[str]:
    kernels = summary.tables.get("kernels", pd.DataFrame())
    if "regime" not in kernels:
        return []
    unknown = kernels[kernels["regime"].notna() & kernels["expected_error_percent"].isna()]
    return [
        f"{names.short_name(row.name)} ({row.regime}) is unlike any kernel that was measured on this "
        "architecture, so its time may be several times off"
        for row in unknown[unknown["percent"] >= _NOTABLE_PERCENT].itertuples()
    ]


def no_findings(summary: Summary) -> str:
    kernels = summary.tables["kernels"].dropna(subset="percent")
    if len(kernels) < 2:
        return "Nothing stands out in what was collected."
    first = printable(names.short_name(kernels["name"].iloc[0]))
    share = kernels["percent"].iloc[0]
    return f"Nothing stands out in what was collected. Start with {first}, at {share:.0f}% of kernel time."


def sentence(reason: NotCollected) -> str:
    """Why something is missing, and how to collect it."""
    return printable(f"{reason.message[:1].upper()}{reason.message[1:]}. {reason.remedy or ''}".strip())


def not_collected(summary: Summary) -> list[str]:
    """How to collect what is missing, with each remedy once."""
    topics = defaultdict(list)
    for name, reason in summary.unavailable.items():
        if reason.remedy and name not in ("operators", "transfers", "messages", "at_peak", *COURSES):
            topics[reason.remedy].append(_TOPICS.get(name, name.replace("_", " ")))
    lines = (
        f"{', '.join(sorted(names, key=lambda name: 'findings' in name))}: {remedy}"
        for remedy, names in topics.items()
    )
    return [printable(line[0].upper() + line[1:]) for line in lines]


_TOPICS = {
    "idle": "idle time",
    "breakdown": "time breakdown",
    "memory": "memory traffic",
    "mpi": "wait and transfer time",
    **{
        f"{name}_changes": name
        for name in ("run", "copies", "calls", "ranges", "operators", "categories", "shapes")
    },
    "module_classes": "classes of modules",
    "idle_changes": "idle time",
    **{f"{name}_changes": name for name in ("steps", "collectives", "graphs", "queues")},
    **dict.fromkeys(("peaks", "peaks_changes"), "memory in use"),
}
