"""The kernels of two runs compared: which changed, and whether that should fail a build."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from rocprof_py.analysis import collecting, frames, occupancy, stats
from rocprof_py.analysis.frames import Floats, NotCollected
from rocprof_py.trace import columns, names
from rocprof_py.trace.columns import ints
from rocprof_py.trace.model import TraceData

DEFAULT_THRESHOLD = 0.05
FLOOR_SHARE = 0.001
"""A change below this share of all kernel time is too small to call."""
_RESAMPLES = 1000
_MAX_SAMPLE = 2000
MIN_SAMPLE = 3
BETWEEN_PASSES = 0.15
"""How far a dispatch's time may differ between runs that collect different counters. In twelve passes of one
program on hardware, the same dispatch took from 339 to 380 µs, or 12% more."""
_COLUMNS = [
    *("name", "launch", "status", "calls_before", "calls_after", "before_ns", "after_ns", "change_ns"),
    *("count_part_ns", "speed_part_ns", "ratio", "ratio_low", "ratio_high"),
]

Shape = tuple[int, int]


@dataclass
class _Sample:
    """One kernel on one side. Calls and time are means over the side's runs."""

    calls: float = 0
    total_ns: float = 0
    runs: list[Floats] = field(default_factory=list)
    """The durations of each run in order of time, without its warm-up."""


def compare(
    before: list[TraceData], after: list[TraceData], threshold: float = DEFAULT_THRESHOLD
) -> pd.DataFrame:
    """A row per kernel, the largest change in total time first. Each side is one run or several.

    The change is split into a part from the number of calls and a part from their speed. `ratio` is that
    of the median durations. A kernel is `slower` or `faster` if the ratio passes the threshold, the change
    is not negligible, and the ratio's 95% bootstrap interval, where there is one, excludes 1. Where
    there is none and the sides are different counter passes of the same launch, `BETWEEN_PASSES` gives one.
    Simulated times have no outliers to keep out, so for as many calls the totals can decide too.
    """
    shaped = _launched_alike(before, after)
    old, new = _samples(before, shaped), _samples(after, shaped)
    if not old and not new and not all(trace.copies.num_rows for trace in (*before, *after)):
        raise NotCollected(
            "neither profile has kernels with durations", remedy=collecting.how(after[0], "times")
        )
    for side, samples, traces in (("first", old, before), ("second", new, after)):
        if not samples and any(trace.kernels.num_rows for trace in traces):
            raise NotCollected(
                f"the {side} profile has no durations", remedy=collecting.how(traces[0], "times")
            )
    floor_ns = FLOOR_SHARE * sum(sample.total_ns for sample in old.values())
    is_noisy = not all(trace.info.simulated for trace in (*before, *after))
    unchanged = _same_launches(before, after) if are_other_passes(before, after) else set()
    rows = []
    for name, shape in dict.fromkeys([*old, *new]):
        row = _change(old.get((name, shape), _Sample()), new.get((name, shape), _Sample()), is_noisy)
        if name in unchanged and np.isnan(row["ratio_low"]):
            row["ratio_low"], row["ratio_high"] = (row["ratio"] * (1 + BETWEEN_PASSES) ** n for n in (-1, 1))
        launch = f"{shape[0]}/{shape[1]}" if shape else None
        status = _status(row, threshold, floor_ns)
        if status == "same" and not is_noisy and row["calls_before"] == row["calls_after"]:
            of_totals = float(frames.ratio(row["after_ns"], row["before_ns"]))
            status = _status(row | {"ratio": of_totals}, threshold, floor_ns)
        rows.append({"name": name, "launch": launch, "status": status, **row})
    frame = pd.DataFrame(rows, columns=_COLUMNS)
    return frame.sort_values("change_ns", key=abs, ascending=False, kind="stable", ignore_index=True)


def are_other_passes(before: list[TraceData], after: list[TraceData]) -> bool:
    """Whether the two sides were measured on hardware while different counters were collected."""
    old, new = ({frozenset(trace.counter_names) for trace in side} for side in (before, after))
    return old != new and all(trace.counter_names and not trace.info.simulated for trace in (*before, *after))


def _same_launches(before: list[TraceData], after: list[TraceData]) -> set[str]:
    """The kernels whose sizes, registers, LDS and scratch give no sign of a change."""
    sides: list[dict[str, set[tuple[int | None, ...]]]] = [defaultdict(set), defaultdict(set)]
    for launches, traces in zip(sides, (before, after), strict=True):
        for trace in traces:
            table = trace.kernels.select(["name", *occupancy.LAUNCH]).unify_dictionaries()
            for row in table.group_by(table.column_names).aggregate([]).to_pylist():
                launches[names.normalised(row.pop("name") or "")].add(tuple(row.values()))
    return {name for name, launches in sides[0].items() if launches == sides[1][name]}


def _groups(trace: TraceData) -> dict[tuple[str, Shape], columns.Ints]:
    """The rows of the timed dispatches of each kernel at each size."""
    kernels = trace.kernels
    indices, known = columns.codes(columns.map_text(kernels["name"], names.normalised))
    grid, workgroup = ints(kernels["grid_size"]), ints(kernels["workgroup_size"])
    usable = frames.measured(trace, "kernels")[1]
    found = (rows[usable[rows]] for rows in columns.groups(columns.group_ids([indices, grid, workgroup])))
    return {
        (known[indices[rows[0]]], (int(grid[rows[0]]), int(workgroup[rows[0]]))): rows
        for rows in found
        if len(rows)
    }


def _launched_alike(before: list[TraceData], after: list[TraceData]) -> set[str]:
    """Kernels with the same several sizes on both sides. One whose size was the change is matched by name."""
    sides: list[dict[str, set[Shape]]] = [defaultdict(set), defaultdict(set)]
    for shapes, traces in zip(sides, (before, after), strict=True):
        for name, shape in (key for trace in traces for key in _groups(trace)):
            shapes[name].add(shape)
    return {name for name, shapes in sides[0].items() if len(shapes) > 1 and shapes == sides[1][name]}


def _samples(traces: list[TraceData], shaped: set[str]) -> dict[tuple[str, Shape | None], _Sample]:
    samples: dict[tuple[str, Shape | None], _Sample] = defaultdict(_Sample)
    for trace in traces:
        pooled: dict[tuple[str, Shape | None], list[columns.Ints]] = defaultdict(list)
        for (name, shape), rows in _groups(trace).items():
            pooled[name, shape if name in shaped else None].append(rows)
        duration, begin = frames.measured(trace, "kernels")[0], ints(trace.kernels["begin_ns"])
        for key, parts in pooled.items():
            rows = np.concatenate(parts)
            times = duration[rows[np.argsort(begin[rows], kind="stable")]].astype(np.float64)
            samples[key].calls += len(times) / len(traces)
            samples[key].total_ns += times.sum() / len(traces)
            samples[key].runs.append(times[1:] if len(times) > 1 and not trace.info.simulated else times)
        if not trace.kernels.num_rows:
            for name, calls, total_ns in stats.stats(trace)[["name", "calls", "total_ns"]].itertuples(
                index=False
            ):
                sample = samples[names.normalised(name), None]
                sample.calls += calls / len(traces)
                sample.total_ns += total_ns / len(traces)
    return dict(samples)


def _change(old: _Sample, new: _Sample, is_noisy: bool) -> dict[str, float]:
    change = new.total_ns - old.total_ns
    row = {
        "calls_before": old.calls,
        "calls_after": new.calls,
        "before_ns": old.total_ns,
        "after_ns": new.total_ns,
    }
    row |= {"change_ns": change, "count_part_ns": change, "speed_part_ns": 0.0}
    row |= dict.fromkeys(("ratio", "ratio_low", "ratio_high"), np.nan)
    if not old.calls or not new.calls:
        return row
    old_mean, new_mean = old.total_ns / old.calls, new.total_ns / new.calls
    row |= {
        "count_part_ns": (new.calls - old.calls) * old_mean,
        "speed_part_ns": new.calls * (new_mean - old_mean),
    }
    if not old.runs or not new.runs:
        return row | {"ratio": float(frames.ratio(new_mean, old_mean))}
    sides = [_independent(sample) for sample in (old, new)]
    row["ratio"] = float(frames.ratio(np.median(sides[1]), np.median(sides[0])))
    if is_noisy and min(map(len, sides)) >= MIN_SAMPLE:
        random = np.random.default_rng(0)
        medians = [
            np.median(random.choice(side, (_RESAMPLES, min(len(side), _MAX_SAMPLE))), axis=1)
            for side in sides
        ]
        row["ratio_low"], row["ratio_high"] = np.percentile(frames.ratio(medians[1], medians[0]), [2.5, 97.5])
    return row


def _independent(sample: _Sample) -> Floats:
    """Dispatches of one run share its clock speed and its neighbours, so given enough runs, each counts
    once.
    """
    if len(sample.runs) >= MIN_SAMPLE:
        return np.array([np.median(run) for run in sample.runs])
    return np.concatenate(sample.runs)


def _status(row: dict[str, float], threshold: float, floor_ns: float) -> str:
    if not row["calls_before"] or not row["calls_after"]:
        return "added" if row["calls_after"] else "removed"
    if row["ratio_low"] <= 1 <= row["ratio_high"]:
        return "same" if 1 / (1 + threshold) <= row["ratio"] <= 1 + threshold else "noise"
    if row["ratio"] > 1 + threshold and row["speed_part_ns"] > floor_ns:
        return "slower"
    return "faster" if row["ratio"] < 1 / (1 + threshold) and -row["speed_part_ns"] > floor_ns else "same"


def failures(changes: pd.DataFrame, threshold: float) -> list[str]:
    """Why a gate fails: slower kernels, and growth of the total that noise does not explain."""
    slower = changes[changes["status"] == "slower"]
    reasons = []
    for name, ratio, before, after in slower[["name", "ratio", "before_ns", "after_ns"]].to_numpy():
        growth, how = (
            (ratio, "") if ratio > 1 + threshold else (after / before, " in all, though not in the median")
        )
        reasons.append(f"{names.short_name(name)} is {100 * (growth - 1):.1f}% slower{how}")
    is_noise = (changes["ratio_low"] <= 1) & (changes["ratio_high"] >= 1)
    growth_ns = min(
        changes["change_ns"].sum(), changes["count_part_ns"].sum() + changes["speed_part_ns"][~is_noise].sum()
    )
    before_ns = changes["before_ns"].sum()
    if growth_ns > threshold * before_ns:
        reasons.append(
            f"total kernel time grew by {100 * growth_ns / before_ns:.1f}%"
            if before_ns
            else "the first profile has no kernels"
        )
    if before_ns and not changes["calls_after"].sum():
        reasons.append("the second profile has no kernels")
    return reasons
