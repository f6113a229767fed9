"""Every format that is read, and reading one file, whose format is told by its content."""

from __future__ import annotations

import csv
import importlib
import re
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa

from rocprof_py import meter
from rocprof_py.errors import RocprofError
from rocprof_py.formats.io import json_stream, sqlite
from rocprof_py.formats.io.input_file import HEAD_BYTES, Source
from rocprof_py.trace.model import TraceData


class Reader(NamedTuple):
    """A module with `recognises` and `read`. It is imported when a file gets as far as asking it."""

    name: str
    module: str
    is_database: bool = False
    """Then its functions are given the open database, and otherwise the source."""

    def recognises(self, source: Source) -> object:
        is_possible = not self.is_database or source.head.startswith(sqlite.MAGIC)
        return is_possible and self._ask(source, "recognises")

    def read(self, source: Source) -> TraceData:
        trace: TraceData = self._ask(source, "read")
        return trace

    def _ask(self, source: Source, name: str) -> Any:
        function = getattr(importlib.import_module(f"{__package__}.{self.module}"), name)
        return sqlite.ask(source, function) if self.is_database else function(source)


READERS = (
    Reader("rocpd databases", "v3.rocpd", is_database=True),
    Reader("rpd files", "rpd", is_database=True),
    Reader("rocprof's databases", "v1.database_reader", is_database=True),
    Reader("rocprof-compute's databases", "compute_database", is_database=True),
    Reader("its own Parquet", "parquet"),
    Reader("JAX's profiles", "xla.xplane"),
    Reader("their JSON", "xla.trace_json"),
    Reader("Perfetto traces", "pftrace"),
    Reader("rocprofv3's JSON", "v3.sdk_json"),
    Reader("rocprof's JSON", "v1.json_reader"),
    Reader("PyTorch traces", "kineto.reader"),
    Reader("the CSV files of AMD's profilers", "csv.reader"),
    Reader("rocprof's raw text", "v1.raw"),
    Reader("the output of rocminfo", "v1.sysinfo"),
)
"""The first that recognises a file reads it."""

_OTHER_FORMATS = {
    rb"\s{%d}" % HEAD_BYTES: f"its first {HEAD_BYTES >> 10} kB are blank. Remove the blank lines",
    rb"\s*\Z": "the file is empty. The profiler may have been stopped early",
    sqlite.MAGIC: "this database has none of the tables of rocprof, rocpd, rpd or rocprof-compute",
    json_stream.START.pattern: "this is not a usable trace: it is JSON, but no profiler's",
    rb"PK\x03\x04": "this is a zip archive or a spreadsheet. Unpack it, or use the profiler's own CSV file",
    rb"\xd0\xcf\x11\xe0": "this is a spreadsheet. Use the CSV file that the profiler wrote",
    rb"version https://git-lfs": "this is a Git LFS pointer. Fetch the file with `git lfs pull`",
    rb"BZh": "this is compressed with bzip2. Unpack it first",
    rb"\xfd7zXZ": "this is compressed with xz. Unpack it first",
    rb"\x28\xb5\x2f\xfd": "this is compressed with zstd. Unpack it first",
}
"""What to say of a file that no reader takes, by how it starts."""
_DAMAGE = (pa.ArrowException, OverflowError, msgspec.MsgspecError, csv.Error, UnicodeError)
"""What the libraries raise on values that a format does not allow."""


class UnknownFormat(RocprofError):
    """A file that no profiler wrote, which a directory may well hold."""


def read_file(path: Path, *, keep_args: bool = True) -> TraceData:
    """The records of one file as they stand, with a warning for each kind of damage."""
    source = Source(path, keep_args=keep_args)
    try:
        reader = _reader(source)
        with meter.task(f"reading {path.name}", path.stat().st_size):
            source.on_reaching = meter.reach
            trace = reader.read(source)
    except RocprofError as error:
        error.path = error.path or str(path)
        raise
    except RecursionError as error:
        raise source.error("its values nest deeper than the limit, Python's recursion limit") from error
    except _DAMAGE as error:
        raise source.error(f"it is damaged: {str(error).strip()[:200]}") from error
    except OSError as error:
        raise source.error(f"cannot be read: {error.strerror or error}") from error
    return trace.with_info(partial=trace.info.partial or source.partial).with_losses(
        *(loss.within(path.name) for loss in source.losses)
    )


def is_profile(path: Path) -> bool:
    """Whether a profiler wrote the file, be it damaged or not."""
    try:
        _reader(Source(path))
    except UnknownFormat:
        return (
            not path.stat().st_size and path.suffix != ".txt"
        )  # An empty trace is that of a rank that died.
    except (RocprofError, OSError):
        pass
    return True


def _reader(source: Source) -> Reader:
    if reader := next((reader for reader in READERS if reader.recognises(source)), None):
        return reader
    for start, message in _OTHER_FORMATS.items():
        if re.match(start, source.head):
            raise UnknownFormat(message, path=source.path)
    from rocprof_py.formats.csv import reader as csv_reader

    if column := csv_reader.missing_column(source):
        raise UnknownFormat(
            f"this is not a profile: its header is like a profiler's, but lacks a column such as {column!r}",
            path=source.path,
            remedy="Use the file that the profiler wrote.",
        )
    raise UnknownFormat(
        "this is not a profile in any format that rocprof-py reads",
        path=source.path,
        remedy=f"It reads {', '.join(reader.name for reader in READERS)}. A CSV file needs its header row.",
    )
