"""What is shown of a kernel in depth, as text and numbers. Backticks in a note mark code."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

import pandas as pd

from rocprof_py.analysis import gpus, in_depth
from rocprof_py.analysis.summary import Summary
from rocprof_py.console import printable
from rocprof_py.report.display import cell, sentence
from rocprof_py.trace import names, units
from rocprof_py.trace.model import TraceData

_STALLS = {
    "waves": "Share of the waves' time",
    "causes": "The same time, by what the instruction uses",
    "units": "Share of the kernel's cycles, on the mean unit",
}
_RESOURCES = {
    "vgprs": "VGPRs per lane",
    "lds_bytes": "LDS bytes per workgroup",
    "workgroup_size": "Block size",
}
_LIMITERS = {"grid": "the size of its grid", "workgroup": "its block size"}
_AT_PEAK = ("bandwidth", "utilisation")
_DILUTED = 1.05
_HELD_IN_L2 = 0.9

Row = Any
"""A named tuple from one of the analysis's DataFrames."""


class Bar(NamedTuple):
    label: str
    value: str = ""
    percent: float | None = None
    is_part: bool = False
    """Of the last bar before it that is none."""
    is_heading: bool = False


class Level(NamedTuple):
    name: str
    asked: list[str]
    """What the level above asks of it."""
    facts: list[str]
    percent: float | None


class Curve(NamedTuple):
    resource: str
    amount: int
    """That of the launch."""
    steps: list[tuple[int, int, bool]]
    """Up to which amount, how many waves, and whether the launch is on this step."""
    slots: int


@dataclass
class Section:
    title: str
    bars: list[Bar] = field(default_factory=list)
    levels: list[Level] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    missing: str | None = None
    """What is not there, and how to collect it."""


class View(NamedTuple):
    name: str
    title: str
    facts: str
    verdict: str
    sections: list[Section]


def views(summary: Summary, trace: TraceData) -> Iterator[View]:
    """From `kernel_summary.of_kernels`."""
    kernels = summary.tables["kernels"]
    ratios = in_depth.window_ratio(trace)
    missing = {table: _missing(summary, trace, table) for table in _SECTIONS}
    places = {key: frame.groupby("name").indices for key, frame in summary.tables.items()}
    for row, title in zip(kernels.itertuples(), names.short_names(list(kernels["name"]), 72), strict=True):
        own = {key: frame.take(places[key].get(row.name, [])) for key, frame in summary.tables.items()}
        sections = [] if trace.counter_names else [Section("Counters", missing=missing["speed_of_light"])]
        for table, (heading, fill) in list(_SECTIONS.items())[0 if trace.counter_names else -1 :]:
            sections.append(Section(heading, missing=missing[table]))
            if len(own.get(table, ())):
                fill(sections[-1], own, trace)
            elif table in own:
                sections[
                    -1
                ].missing = "The profile has none of this for this kernel. Check the filters of its run."
        if sections[0].bars and (ratio := ratios.get(row.name, 1)) > _DILUTED:
            sections[0].notes.append(
                f"AMD's tools divide by a collection window {ratio:.2f} times as long as the kernel, so "
                "their utilisations and resident waves read lower."
            )
        elif sections[0].bars and pd.isna(row.total_ns):
            sections[0].notes.append(
                "With no durations there are no rates, and shares of cycles are of the collection window, "
                "which may be many times as long as the kernel. So they read low, as do resident waves."
            )
        facts = units.counted(row.calls, "dispatch", "dispatches")
        if not pd.isna(row.total_ns):
            facts += (
                f" of {units.duration(row.mean_ns)}"
                + f" on average, {units.duration(row.total_ns)} in all" * (row.calls > 1)
            )
        if not pd.isna(error := getattr(row, "expected_error_percent", None)):
            facts += f" (expected error {cell('expected_error_percent', error)})"
        yield View(row.name, printable(title), facts, _verdict(own.get("bottlenecks")), sections)


def _missing(summary: Summary, trace: TraceData, table: str) -> str | None:
    reason = summary.unavailable.get(table) or (
        table == "occupancy" and summary.unavailable.get("occupancy_steps")
    )
    if reason:
        return sentence(reason)
    remedy = in_depth.to_collect(trace, table) if trace.counter_names else None
    return remedy and f"Some figures are missing. {remedy}"


def _verdict(bottlenecks: pd.DataFrame | None) -> str:
    if bottlenecks is None or bottlenecks.empty:
        return ""
    row: Row = next(bottlenecks.itertuples())
    share = f"{cell('percent', row.busiest_percent)} of its peak"
    if row.bound == row.busiest:
        return f"Bound by {row.bound}, at {share}."
    verdict = "Its bound is not known" if pd.isna(row.bound) else f"Bound by {row.bound}"
    return f"{verdict}. The busiest unit that was measured is {row.busiest}, at {share}."


def _known(value: float) -> float | None:
    return None if pd.isna(value) else float(value)


def _speed_of_light(section: Section, own: dict[str, pd.DataFrame], _: TraceData) -> None:
    frame = own["speed_of_light"]
    is_limit = frame["metric"].str.endswith(_AT_PEAK) | frame["unit"].str.endswith("OP/s")
    is_limit &= ~frame["metric"].str.contains("read|write")
    limits = frame[is_limit].sort_values("percent", ascending=False, kind="stable")
    parts = {"Share of the peak": limits[limits["value"] > 0], "Other figures": frame[~is_limit]}
    for heading, rows in parts.items():
        section.bars += [Bar(heading, is_heading=True)] * bool(len(rows))
        for row in rows.itertuples():
            of = "" if pd.isna(row.peak) else f" of {cell('', row.peak)}"
            value = "" if row.unit == "%" else f"{cell('', row.value)}{of} {row.unit}"
            section.bars.append(Bar(row.metric, value, _known(row.percent)))
    if len(unused := limits["metric"][limits["value"] == 0]):
        section.notes.append(f"At zero: {', '.join(unused)}.")


def _phrases(row: Row, **forms: str) -> list[str]:
    values = {key: getattr(row, key) for key in forms}
    return [forms[key].format(cell(key, value)) for key, value in values.items() if not pd.isna(value)]


def _memory_chart(section: Section, own: dict[str, pd.DataFrame], trace: TraceData) -> None:
    rows = {row.level: row for row in own["memory_chart"].itertuples()}
    for level, row in rows.items():
        asked = _phrases(row, read_bytes="{} read", write_bytes="{} written")
        if level == "vL1D":
            asked = _phrases(row, reads="{} loads", writes="{} stores and atomics")
        asked = asked or _phrases(
            row, requests="{} instructions" if level in ("LDS", "vL1D") else "{} requests"
        )
        asked += _phrases(row, atomics="with {} atomics") * (row.atomics > 0)
        facts = _phrases(row, hit_percent="{} hits")
        facts += _phrases(row, gb_per_s="{} GB/s", percent="{} of peak") * (row.gb_per_s > 0)
        facts += _phrases(row, latency_cycles="{} cycles' latency")
        section.levels.append(Level(level, asked, facts, _known(row.percent)))
    section.notes.append(
        "Per dispatch. Loads and stores are a wave's instructions, and HBM is all traffic beyond L2."
    )
    if "L2" in rows and "HBM" in rows and rows["HBM"].write_bytes < _HELD_IN_L2 * rows["L2"].write_bytes:
        stays = (
            ", and what it still holds when the dispatch ends is never counted"
            * in_depth.keeps_writes_in_l2(trace)
        )
        stored, written = (units.size(rows[level].write_bytes) for level in ("L2", "HBM"))
        section.notes.append(
            f"Of {stored} written to L2, {written} went on to HBM. A request to L2 counts as 64 bytes, "
            f"however few it carries. L2 merges the writes to a line{stays}."
        )


def _instruction_mix(section: Section, own: dict[str, pd.DataFrame], _: TraceData) -> None:
    frame = own["instruction_mix"]
    section.bars += [Bar("Issued, with their share", is_heading=True)] * bool(frame["instructions"].any())
    for row in frame[frame["instructions"] > 0].itertuples():
        value = (_phrases(row, per_wave="{} per wave") or _phrases(row, instructions="{} per dispatch"))[0]
        section.bars.append(Bar(row.kind, value, _known(row.percent), is_part=not pd.isna(row.part_of)))
    if len(unused := frame["kind"][frame["instructions"] == 0]):
        section.notes.append(f"At zero: {', '.join(unused)}.")


def _stalls(section: Section, own: dict[str, pd.DataFrame], _: TraceData) -> None:
    for group, rows in own["stalls"].groupby("of", sort=False):
        section.bars.append(Bar(_STALLS[group], is_heading=True))
        section.bars += [Bar(row.stall, "", row.percent) for row in rows.itertuples()]


def _occupancy(section: Section, own: dict[str, pd.DataFrame], trace: TraceData) -> None:
    row: Row = next(own["occupancy"].itertuples())
    slots = gpus.machine(trace).wave_slots_per_cu
    needs = _phrases(
        row,
        workgroups="{} workgroups",
        workgroup_size="{} work-items in each",
        vgprs="{} VGPRs",
        sgprs="{} SGPRs",
        lds_bytes="{} of LDS",
        scratch_bytes="{} of scratch",
    )
    shapes = len(own["occupancy"])
    section.notes.append(
        f"The costliest of its {shapes:,} launches has " * (shapes > 1) + f"{', '.join(needs)}."
    )
    if not pd.isna(row.limiter) and row.limiter != "none":
        section.notes[-1] += f" Limited by {_LIMITERS.get(row.limiter, row.limiter)}."
    for label, waves in (
        ("Possible", row.waves_per_cu),
        ("Achieved, on average", row.achieved_waves),
    ):
        if not pd.isna(waves):
            section.bars.append(Bar(label, f"{cell('', waves)} of {slots} waves per CU", 100 * waves / slots))
    if row.achieved_waves > row.waves_per_cu:
        section.notes.append(
            "More are achieved than possible if the run that counted was slower than the timed one."
        )
    if "occupancy_steps" in own:
        rows: Iterator[Row] = own["occupancy_steps"].itertuples()
        for resource, of_resource in groupby(rows, lambda step: step.resource):
            steps = [(step.up_to, step.waves_per_cu, step.is_current) for step in of_resource]
            section.curves.append(Curve(_RESOURCES[resource], int(getattr(row, resource)), steps, slots))


_SECTIONS = {
    "speed_of_light": ("Speed of light", _speed_of_light),
    "memory_chart": ("Memory chart", _memory_chart),
    "instruction_mix": ("Instruction mix", _instruction_mix),
    "stalls": ("Stalls", _stalls),
    "occupancy": ("Occupancy", _occupancy),
}
