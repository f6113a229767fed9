"""A kernel in depth, for a terminal."""

from __future__ import annotations

import dataclasses

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from rocprof_py.analysis.summary import Summary
from rocprof_py.report import terminal
from rocprof_py.report.display import cell
from rocprof_py.report.in_depth.view import Bar, Curve, Level, View, views
from rocprof_py.trace import units
from rocprof_py.trace.model import TraceData

_BAR_WIDTH = 20
_BESIDE = ("LDS", "Scalar cache", "Instruction cache")
"""The levels that are not on the way from the vL1D to HBM."""


def show_all(summary: Summary, trace: TraceData, title: str) -> None:
    """From `kernel_summary.of_longest_kernels`."""
    terminal.show(dataclasses.replace(summary, tables={}, unavailable={}), title, 0)
    out = terminal.console()
    for view in views(summary, trace):
        show(out, view)
    if others := int(summary.overview["kernels"] or 0) - len(summary.tables["kernels"]):
        out.print(
            Text(f"\n{units.counted(others, 'other kernel')}: choose with --kernel, or give --top.", "dim")
        )


def show(out: Console, view: View) -> None:
    out.print(Text.assemble("\n", (view.title, "bold cyan"), f": {view.facts}"))
    if view.verdict:
        out.print(Text(view.verdict, "bold"))
    for section in view.sections:
        out.print(Text(f"\n{section.title}", "bold"))
        parts: list[Table | Text] = [
            *([_bars(section.bars)] if section.bars else []),
            *([_levels(section.levels)] if section.levels else []),
            *([_curves(section.curves)] if section.curves else []),
            *(Text(note, "dim") for note in section.notes),
            *([Text(section.missing, "yellow")] if section.missing else []),
        ]
        for part in parts:
            out.print(Padding(part, (0, 0, 0, 1), expand=False))


def _bars(bars: list[Bar]) -> Table:
    table = Table.grid(padding=(0, 2))
    for justify in ("left", "right", "right", "left"):
        table.add_column(justify=justify)
    for bar in bars:
        cells = [Text("  " * bar.is_part + bar.label, "dim" if bar.is_heading else ""), Text(bar.value)]
        if bar.percent is not None:
            filled = round(min(bar.percent, 100) * _BAR_WIDTH / 100)
            cells.append(Text(cell("percent", bar.percent)))
            cells.append(Text.assemble(("█" * filled, "cyan"), ("·" * (_BAR_WIDTH - filled), "dim")))
        table.add_row(*cells)
    return table


def _levels(levels: list[Level]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_row(Text("Compute units", "bold"), "")
    for level in sorted(levels, key=lambda level: level.name not in _BESIDE):
        if level.name in _BESIDE:
            table.add_row(
                Text.assemble(" ├─ ", (level.name, "bold")), Text(", ".join(level.asked + level.facts))
            )
        else:
            table.add_row(" ▼", Text(", ".join(level.asked), "cyan"))
            table.add_row(Text(level.name, "bold"), Text(", ".join(level.facts)))
    return table


def _curves(curves: list[Curve]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_row("", Text("Up to each amount → waves per CU, with all else as it is", "dim"))
    for curve in curves:
        steps = (
            Text(f"[{amount}→{waves}]", "bold cyan") if is_current else Text(f"{amount}→{waves}")
            for amount, waves, is_current in curve.steps
        )
        table.add_row(curve.resource, Text(" ").join(steps))
    return table
