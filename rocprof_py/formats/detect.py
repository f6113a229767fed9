"""Reading one file, whose format is told by its content."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable
from pathlib import Path

import msgspec
import pyarrow as pa

from rocprof_py.errors import RocprofError
from rocprof_py.formats import kineto, parquet, rpd
from rocprof_py.formats.csv import reader as csv_reader
from rocprof_py.formats.io import sqlite
from rocprof_py.formats.io.input_file import Source
from rocprof_py.formats.v1 import database_reader, json_reader, raw, sysinfo
from rocprof_py.formats.v3 import rocpd, sdk_json
from rocprof_py.trace.model import TraceData

Reader = Callable[[Source], TraceData]

_V1_JSON = re.compile(
    rb'"BeginNs"|"CMD"\s*:\s*"rocminfo"|"name"\s*:\s*"(?:COPY|CPU HIP API|rocprof-py[^"]*)"'
)
_JSON_START = re.compile(rb'\s*(?:\{\s*["}]|\[\s*[{\]]|,\s*\{)')
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive or a spreadsheet. Unpack it, or use the CSV file that the profiler wrote",
    b"\xd0\xcf\x11\xe0": "a spreadsheet. Use the CSV file that the profiler wrote",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the file with `git lfs pull`",
    b"BZh": "compressed with bzip2. Unpack it first",
    b"\xfd7zXZ": "compressed with xz. Unpack it first",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it first",
}
_DAMAGE = (pa.ArrowException, OverflowError, msgspec.MsgspecError, csv.Error, UnicodeError)
"""What the libraries raise on values that a format does not allow."""


class UnknownFormat(RocprofError):
    """A file that no profiler wrote, which a directory may well hold."""


def read_file(path: Path, *, keep_args: bool = True) -> TraceData:
    """The records of one file as they stand, with a warning for each kind of damage."""
    source = Source(path, keep_args=keep_args)
    try:
        trace = _reader(source)(source)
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
    head = source.head
    if head.startswith(sqlite.MAGIC):
        return _read_database
    if head.startswith(parquet.MAGIC):
        return parquet.read
    if _is_protobuf(head):
        return _read_pftrace
    if _JSON_START.match(head):
        return _json_reader(source)
    if csv_reader.find(source):
        return csv_reader.read
    if raw.recognises(source):
        return raw.read
    if head.startswith(b"CMD: rocminfo") or b"HSA Agents" in head:
        return lambda source: TraceData(info=sysinfo.read(source))
    raise _unknown(source)


def _is_protobuf(head: bytes) -> bool:
    """Text may start with a line feed too, but it has no control characters."""
    return head.startswith(b"\n") and bool(re.search(rb"[\x00-\x08\x0e-\x1a]", head[:200]))


def _json_reader(source: Source) -> Reader:
    if source.head.lstrip().startswith(b","):
        raise source.error(
            "this is not a usable trace: it is the stray line that rocprof writes under --stats alone",
            remedy="Open the .db or .csv beside it.",
        )
    if f'"{sdk_json.TOP_KEY}"'.encode() in source.head:
        return sdk_json.read
    if _V1_JSON.search(source.head):
        return json_reader.read
    if re.search(rb'"(?:traceEvents|schemaVersion|deviceProperties|ph)"', source.head):
        return kineto.read
    raise UnknownFormat("this is not a usable trace: it is JSON, but no profiler's", path=source.path)


def _read_database(source: Source) -> TraceData:
    with sqlite.opened(source) as database:
        for module in (rocpd, rpd, database_reader):
            if module.recognises(database):
                trace: TraceData = module.read(database)
                return trace
    raise UnknownFormat("this database has none of the tables of rocprof, rocpd or rpd", path=source.path)


def _read_pftrace(source: Source) -> TraceData:
    from rocprof_py.formats.pftrace import reader  # Its protobuf descriptors take 0.1 s to load.

    return reader.read(source)


def _unknown(source: Source) -> RocprofError:
    if not source.head.strip():
        return UnknownFormat(
            "the file is empty", path=source.path, remedy="The profiler may have been stopped early."
        )
    for magic, description in _OTHER_FORMATS.items():
        if source.head.startswith(magic):
            return UnknownFormat(f"this is {description}", path=source.path)
    return UnknownFormat(
        "this is not a profile in any format that rocprof-py reads",
        path=source.path,
        remedy="It reads the CSV, JSON, database, text and Perfetto files of rocprof v1, v2 and v3, "
        "rocprofiler-compute workloads, rpd files and PyTorch traces. A CSV file needs its header row.",
    )
