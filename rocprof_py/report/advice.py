"""What `tune` prints: where the time went, the findings, and the source lines that they name."""

from __future__ import annotations

import dataclasses
import re

from rich.text import Text

from rocprof_py.analysis.summary import Summary
from rocprof_py.console import printable
from rocprof_py.report import terminal
from rocprof_py.trace.model import TraceData

_TABLES = ("account", "findings", "kernels")


def show(summary: Summary, trace: TraceData, title: str, top: int) -> None:
    tables = {key: summary.tables[key] for key in _TABLES if key in summary.tables}
    terminal.show(dataclasses.replace(summary, tables=tables, unavailable={}), title, top)
    if "findings" not in tables:
        return
    sources = {(row["name"], row["line"]): row["text"] for row in trace.sources.to_pylist()}
    named = [
        (number, row, sources[row.file, row.line])
        for number, row in enumerate(tables["findings"].head(top).itertuples(), 1)
        if isinstance(row.file, str) and (row.file, row.line) in sources
    ]
    out = terminal.console()
    if named:
        out.print(Text("\nThe lines", "bold"))
    for number, row, source in named:
        place = printable(re.split(r"[/\\]", row.file)[-1])
        line = Text.assemble(f" {number}. ", (f"{place}:{row.line}  ", "cyan"), printable(source.strip()))
        out.print(line, soft_wrap=True)
