"""A program on several devices: a column for each, or JSON as in `schemas/compare.schema.json`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd
from rich import box
from rich.table import Table
from rich.text import Text

from rocprof_py.analysis.across_devices import Visit
from rocprof_py.console import printable
from rocprof_py.report import as_json, display, terminal
from rocprof_py.trace import names, units
from rocprof_py.trace.losses import Lost

JSON_VERSION = 1
_NAME_WIDTH = 32
_PIPED_WIDTH = 240

Row = Any
"""A named tuple from one of the analysis's DataFrames."""


def notes(visits: Sequence[Visit]) -> list[str]:
    """Each device's failure and warnings."""
    found = []
    for visit in visits:
        losses = (loss.message for loss in visit.trace.info.losses if loss.name != Lost.NO_KERNELS.key)
        found += [f"on {visit.name}, {note}" for note in dict.fromkeys((visit.failure, *losses)) if note]
    return found


def document(visits: Sequence[Visit], kernels: pd.DataFrame, totals: pd.DataFrame) -> str:
    return as_json.text(
        {
            "version": JSON_VERSION,
            "simulated": True,
            "warnings": notes(visits),
            "devices": as_json.records(totals),
            "kernels": as_json.records(kernels.drop(columns=["failure", "simulated"])),
        }
    )


def show(visits: Sequence[Visit], kernels: pd.DataFrame, totals: pd.DataFrame, title: str, top: int) -> None:
    out = terminal.console(_PIPED_WIDTH)
    out.print(Text.assemble((printable(title), "bold"), (" [simulated]", "bold yellow")))
    for note in notes(visits):
        out.print(Text.assemble(("warning: ", "yellow"), printable(note)), soft_wrap=True)
    if kernels.empty:
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, header_style="dim")
    for heading in ("Kernel", "", *(visit.name for visit in visits)):
        table.add_column(Text(printable(heading)), overflow="fold")
    every = list(dict.fromkeys(kernels["name"]))
    for name, short in zip(every[:top], names.short_names(every[:top], _NAME_WIDTH), strict=True):
        rows = list(kernels[kernels["name"] == name].itertuples())
        calls = {row.calls for row in rows} - {0}
        count = units.counted(min(calls), "call") if len(calls) == 1 else ""
        times = (_time(row, n == 0, with_calls=not count) for n, row in enumerate(rows))
        table.add_row(Text(printable(short), "bold"), Text("time", "dim"), *map(Text, times))
        for label, text, first in (("limit", _limit, count), ("occupancy", _occupancy, "")):
            cells = (Text(text(row) if row.calls else "") for row in rows)
            table.add_row(Text(first, "dim"), Text(label, "dim"), *cells)
    if len(every) > top:
        table.add_row(Text(f"and {len(every) - top:,} more", "dim"))
    sums = (Text(_time(row, n == 0, with_calls=False), "bold") for n, row in enumerate(totals.itertuples()))
    table.add_row(Text("All kernels", "bold"), Text("time", "dim"), *sums)
    out.print()
    out.print(table)
    out.print(Text(f"\nRatios are of the time on {printable(visits[0].name)}, so under 1× is faster.", "dim"))
    out.print(Text("A limit is the busiest unit, with its share of the peak, or else another bound.", "dim"))
    cached = [visit.name for visit in visits if visit.device.chip.infinity_cache_bytes]
    if (kernels["device"].isin(cached) & (kernels["busiest"] == "HBM bandwidth")).any():
        out.print(Text("HBM is all traffic beyond L2, with what an Infinity Cache serves.", "dim"))


def _time(row: Row, is_first: bool, *, with_calls: bool) -> str:
    failed = not pd.isna(row.failure)
    if not row.calls:
        return "failed" if failed else "not launched"
    parts = [
        units.duration(row.total_ns),
        ""
        if is_first or pd.isna(row.ratio)
        else f"{row.ratio:.2f}×"
        if row.ratio > 0.1
        else f"{row.ratio:.2g}×",
        f"in {units.counted(row.calls, 'call')}" if with_calls else "",
        "(partial)" if failed else "",
    ]
    return "  ".join(filter(None, parts))


def _limit(row: Row) -> str:
    busiest = f"{row.busiest.split(' bandwidth')[0].removesuffix(' utilisation')} {row.busiest_percent:.0f}%"
    return busiest if row.bound == row.busiest else f"{display.cell('bound', row.bound)} ({busiest})"


def _occupancy(row: Row) -> str:
    percent = f"{row.occupancy_percent:.0f}%" if row.occupancy_percent >= 1 else "under 1%"
    return percent if row.limiter == "none" else f"{percent}, by {row.limiter}"
