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
_RISING = {"begin_ns", "end_ns", "dispatch_ns", "complete_ns", "correlation_id", "dispatch_id", "queue_index"}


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
    # Times and ids are all different but rise in small steps, so a dictionary of them is large and slow.
    rising = [name for name in schema.names if name in _RISING]
    options = {
        "compression": "zstd",
        "use_dictionary": [name for name in schema.names if name not in rising],
        "column_encoding": dict.fromkeys(rising, "DELTA_BINARY_PACKED"),
    }
    with path.open("wb") as file, pyarrow.parquet.ParquetWriter(file, schema, **options) as writer:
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
        text = [key for key in wanted if key in COLUMNS[name] and COLUMNS[name][key].type == TEXT]
        file = pyarrow.parquet.ParquetFile(handle, metadata=file.metadata, read_dictionary=text)
        groups = (_row_group(file, group, name, wanted) for group in range(file.num_row_groups))
        parts = list(map(columns.compacted, groups))
    return TraceData(**{name: concat_tables(name, parts)}, info=info).with_info(format="Parquet")


def _row_group(file: pyarrow.parquet.ParquetFile, group: int, name: str, wanted: list[str]) -> pa.Table:
    """Most columns are empty or hold one number. The statistics say so, and then they need no decoding."""
    described = file.metadata.row_group(group)
    data: dict[str, int | None] = {}
    for chunk in map(described.column, range(described.num_columns)):
        spec, known = COLUMNS[name].get(chunk.path_in_schema), chunk.statistics
        if spec and known is not None and known.has_null_count:
            is_number = pa.types.is_integer(spec.type) and known.has_min_max and type(known.min) is int
            if known.null_count == described.num_rows:
                data[chunk.path_in_schema] = None
            elif is_number and not known.null_count and known.min == known.max:
                data[chunk.path_in_schema] = known.min
    # The first is read in any case, so that the number of rows is that of the data.
    rest = wanted[:1] + [key for key in wanted[1:] if key not in data]
    table = file.read_row_group(group, rest, use_threads=False)
    return make_table(name, data | {key: columns.whole(table[key]) for key in rest})
