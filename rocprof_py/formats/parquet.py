"""Our tables as Parquet: `<name>.parquet/<table>/<part>.parquet`, with a part per rank.

Each file carries the format's version, its table's name and the description of the run.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from rocprof_py.errors import RocprofError
from rocprof_py.formats.io import stamp
from rocprof_py.formats.io.input_file import MAX_RECORD_BYTES, Source
from rocprof_py.formats.io.ownership import remove_outputs
from rocprof_py.formats.io.staging import Stage
from rocprof_py.trace import columns, ranks
from rocprof_py.trace.model import TraceData, concat_tables, make_table
from rocprof_py.trace.schema import COLUMNS, TEXT

PART_NAME = re.compile(r"(?:all|rank\d+)\.parquet")
_TABLE_KEY = f"{stamp.KEY} table"
_ROWS_PER_GROUP = 1 << 17


def write(trace: TraceData, directory: Path, stage: Stage) -> None:
    for rank, part in ranks.split(trace).items():
        for name, table in part.tables.items():
            if table.num_rows or name == "kernels":
                path = directory / name / ("all.parquet" if rank is None else f"rank{rank}.parquet")
                _write_table(table, {stamp.KEY: stamp.encode(part.info), _TABLE_KEY: name}, stage(path))


def _write_table(table: pa.Table, metadata: dict[str, str], path: Path) -> None:
    """Text goes in as plain strings. Parquet makes its own dictionaries, and other tools expect no more."""
    schema = pa.schema(
        [field.with_type(pa.string()) if field.type == TEXT else field for field in table.schema], metadata
    )
    with path.open("wb") as file, pyarrow.parquet.ParquetWriter(file, schema, compression="zstd") as writer:
        for start in range(0, table.num_rows, _ROWS_PER_GROUP):
            writer.write_table(table.slice(start, _ROWS_PER_GROUP).cast(schema))


def check_apart(directory: Path, inputs: Iterable[Path]) -> None:
    """Writing a trace there removes every part that it does not replace."""
    if any(Path(os.path.realpath(directory)) in path.resolve().parents for path in inputs):
        remedy = "Choose another name for it."
        raise RocprofError("the output would replace the input", path=directory, remedy=remedy)


def remove_stale(directory: Path, written: list[Path]) -> None:
    parts = (path for name in COLUMNS for path in (directory / name).glob("*.parquet"))
    remove_outputs([path for path in parts if PART_NAME.fullmatch(path.name)], set(written).__contains__)


def recognises(source: Source) -> bool:
    return source.head.startswith(b"PAR1")


def read(source: Source) -> TraceData:
    with source.on_disk() as path, path.open("rb") as handle:
        file = pyarrow.parquet.ParquetFile(handle, thrift_string_size_limit=MAX_RECORD_BYTES)
        metadata = file.schema_arrow.metadata or {}
        name = metadata.get(_TABLE_KEY.encode(), b"").decode(errors="replace")
        if stamp.KEY.encode() not in metadata:
            raise source.error("this Parquet file was not written by rocprof-py")
        info = stamp.decode(metadata[stamp.KEY.encode()])
        if name not in COLUMNS:
            raise source.error(f"it holds an unknown table, {name!r}")
        wanted = [key for key in file.schema_arrow.names if key in COLUMNS[name] or name == "kernels"]
        batches = file.iter_batches(_ROWS_PER_GROUP, columns=wanted, use_threads=False)
        tables = (make_table(name, dict(zip(wanted, batch.columns, strict=True))) for batch in batches)
        parts = list(map(columns.compacted, tables))
    return TraceData(**{name: concat_tables(name, parts)}, info=info).with_info(format="Parquet")
