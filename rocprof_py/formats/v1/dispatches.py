"""Writing `results.csv`: a row per dispatch. `formats.csv` reads it, along with its many relatives."""

from __future__ import annotations

from pathlib import Path

import pyarrow as pa

from rocprof_py.formats import encoding
from rocprof_py.formats.v1 import tables
from rocprof_py.trace.columns import Array


def write(
    kernels: pa.Table, path: Path, *, database: bool, timestamps: bool, compat: str | None, with_rank: bool
) -> None:
    """rocprof has two dialects: the collector's own, and the one that went through its database."""
    with path.open("wb") as file:
        if not kernels.num_rows:
            file.write(b"Index,KernelName\n")
        for batch in encoding.batches(kernels.num_rows):
            row = tables.dispatch_rows(
                kernels[batch], timestamps=timestamps or database, duration=database, compat=compat
            )
            if with_rank:
                row = {"rank": kernels["rank"][batch]} | row
            if batch.start == 0:
                names = (quoted(name) if database or set(name) & set(',"\r\n') else name for name in row)
                file.write(f"{','.join(names)}\n".encode())
            pieces = [piece for name, column in row.items() for piece in (_cell(name, column, database), ",")]
            encoding.write_rows(file, encoding.join([*pieces[:-1], "\n"]), batch.stop - batch.start)


def quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _cell(name: str, column: Array, database: bool) -> encoding.Piece:
    if name == "KernelName" or (database and name in ("sig", "obj")):
        return encoding.or_nothing(encoding.csv_quoted(column))
    return number_text(column, database)


def number_text(column: Array, database: bool) -> encoding.Piece:
    """A column of numbers in either dialect. A value that is missing is empty."""
    if not pa.types.is_floating(column.type):
        return encoding.or_nothing(encoding.plain(column))
    if database:
        return encoding.or_nothing(
            encoding.formatted(column, lambda value: repr(tables.reparsed_metric(value)))
        )
    return encoding.or_nothing(encoding.formatted(column, tables.metric_text))
