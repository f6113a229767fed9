"""Writing `results.csv`: a row per dispatch. `formats.csv` reads it, along with its many relatives."""

from __future__ import annotations

import re
from pathlib import Path

import pyarrow as pa

from rocprof_py.formats.io import column_text, formulas
from rocprof_py.formats.v1 import event_tables
from rocprof_py.trace import columns
from rocprof_py.trace.columns import Array

_BARE_HEADING = re.compile(r"\w[\w\[\]:.-]*")


def write(
    kernels: pa.Table, path: Path, *, database: bool, timestamps: bool, compat: str | None, with_rank: bool
) -> None:
    """rocprof has two dialects: the collector's own, and the one that went through its database."""
    with path.open("wb") as file:
        if not kernels.num_rows:
            file.write(b"Index,KernelName\n")
        for batch in column_text.batches(kernels.num_rows):
            row = event_tables.dispatch_rows(
                kernels[batch], timestamps=timestamps or database, duration=database, compat=compat
            )
            if with_rank:
                row = {"rank": kernels["rank"][batch]} | row
            if batch.start == 0:
                names = (
                    name if not database and _BARE_HEADING.fullmatch(name) else quoted(name) for name in row
                )
                file.write(f"{','.join(names)}\n".encode())
            pieces = [piece for name, column in row.items() for piece in (_cell(name, column, database), ",")]
            column_text.write_rows(file, column_text.join([*pieces[:-1], "\n"]), batch.stop - batch.start)


def quoted(text: str) -> str:
    return '"' + formulas.guarded(text).replace('"', '""') + '"'


def _cell(name: str, column: Array, database: bool) -> column_text.Piece:
    if name == "KernelName":
        column = columns.map_text(column, lambda text: formulas.guarded(text) or None)
    if name == "KernelName" or (database and name in ("sig", "obj")):
        return column_text.or_nothing(column_text.csv_quoted(column))
    return number_text(column, database)


def number_text(column: Array, database: bool) -> column_text.Piece:
    """A column of numbers in either dialect. A value that is missing is empty."""
    if not pa.types.is_floating(column.type):
        return column_text.or_nothing(column_text.plain(column))
    if database:
        return column_text.or_nothing(
            column_text.formatted(column, lambda value: repr(event_tables.reparsed_metric(value)))
        )
    return column_text.or_nothing(column_text.formatted(column, event_tables.metric_text))
