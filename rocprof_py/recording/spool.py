"""The record files that a profiled process writes as it runs, and that the profiler reads afterwards.

A spool is a directory. `session.json` says what to record, and each process adds a directory of tables.
A table is a file of fixed-size rows and a file of their texts, both memory-mapped and append-only. A row's
last byte is written last and commits it, so a killed process leaves nothing half-written. Only a dispatch's
times are ever corrected, when later work turns out to overlap it.
"""

from __future__ import annotations

import dataclasses
import functools
import itertools
import json
import os
import re
import struct
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from rocprof_py.errors import RocprofError
from rocprof_py.targets import Regime

if TYPE_CHECKING:
    from numpy.typing import NDArray

VERSION = 4
ENVIRONMENT_VARIABLE = "ROCPROF_PY_SPOOL"
WINDOW_BYTES = 1 << 18
"""How much of a file is mapped at a time, which bounds the writer's memory."""

MAX_RANKS = 10**9
_MAX_HEADER_BYTES = 256 << 20
_MAX_INSTANCES = 4096

DOMAINS = ("hip", "hsa", "kfd")
MARK, PUSH, POP, START, STOP = range(5)
"""Marker operations, numbered as in rocprof's raw traces."""
OPERATOR, VIEW, MODULE, NODE, ON_HOST, MOMENT = range(6)
"""Roles of a row in `operators`. A module, or a node of a backward pass, ends with the last row within it.
A row `ON_HOST` names what its parent left to the host, and a moment only makes its parent last that long."""
WARNING, DISPATCH_LIMIT, FAULT, FINISHED, SHARED_CLOCK, DEVICE = range(6)
"""Kinds of note."""
_PROCESS = "process.{:06}.{}.{}."
"""How a process's directory begins: its number, pid and rank."""
_SAMPLED_PROCESS = "samples.{}."
"""Likewise for the sampler's tables, with the pid."""
SAMPLE_RUNNING, SAMPLE_WAITING, SAMPLE_UNCHANGED, SAMPLE_CALL = range(4)
"""What a thread was doing. An unchanged one is still in its last wait, and its row has no stack."""
REGIMES = (None, *Regime)
"""A dispatch's `modelling` is twice its position here, and one more if it was extrapolated."""
NO_STRIDE = -(1 << 63)
HALT, HALT_REGISTERS = "halt.json", "halt.npz"
"""The files in which a process leaves the waves of a dispatch that stopped."""

COST_FIELDS = {
    **dict.fromkeys(("issue_cycles", "wait_cycles"), "d"),
    **dict.fromkeys(
        ("executions", "active_lanes", "requested_bytes", "l1_lookups", "l2_requests", "l2_hits"), "q"
    ),
    **dict.fromkeys(
        ("l2_misses", "fabric_read_bytes", "fabric_write_bytes", "lds_cycles", "lds_conflict_cycles"), "q"
    ),
}
"""What adds up of an instruction's cost."""

# Fields as `name:struct code`. A `name` is a row number in the `names` table.
LAYOUTS = {
    "names": "",
    "notes": "kind:B",
    "calls": "begin_ns:q end_ns:q correlation_id:Q tid:I domain:B name:I stream:i event:Q",
    "dispatches": (
        "dispatch_id:Q correlation_id:Q tid:I name:I device:H queue:H queue_index:Q stream:I "
        "grid_x:I grid_y:I grid_z:I workgroup_x:H workgroup_y:H workgroup_z:H lds_bytes:I scratch_bytes:I "
        "arch_vgprs:H accum_vgprs:H sgprs:H code_address:Q "
        "dispatch_ns:q begin_ns:q end_ns:q complete_ns:q modelling:B cost_set:I"
    ),
    "counters": "",  # a row per dispatch; its text is the values of `Session.counters`, 64 bits each
    # A dispatch names a set of rows, which repeated launches share. `text`, `file` and `unit` are names.
    "costs": "set:I name:I pc:Q text:I file:I line:I unit:I lane_stride_bytes:q "
    + " ".join(f"{name}:{code}" for name, code in COST_FIELDS.items()),
    "what_ifs": "name:I dispatch_id:Q grid_size:q duration_ns:q removed:I amount:d changed_ns:q",
    "copies": "begin_ns:q end_ns:q correlation_id:Q tid:I name:I device:H stream:I bytes:Q pageable:B",
    "markers": "time_ns:q tid:I operation:B range:Q",
    # PyTorch's. `parent` is an earlier row or -1, and the text is four lists of inputs, with NULs between.
    "operators": "begin_ns:q end_ns:q tid:I role:B parent:q sequence:q name:I",
    # Written by recording/native/mpi.c, with a row's name as its text.
    "mpi": "begin_ns:q end_ns:q communicator:q bytes:q tid:i peer:i sequence:i communicator_size:i",
    "messages": "begin_ns:q end_ns:q communicator:q bytes:q tid:i peer:i tag:i",
    # Written by recording/native/sampler.c. A sample's text is its frames, the innermost first: each is a row
    # of `symbols`, from 1, and an address. A symbol's is a file's path, or in UTF-32 a function and its file.
    "samples": "begin_ns:q end_ns:q tid:i kind:B",
    "symbols": "is_python:B line:i bytes:q modified_s:q",
}
_ROW_END = "text_end:Q committed:B"


@dataclass(frozen=True, slots=True)
class Session:
    """What the processes of one pass record."""

    domains: list[str] = field(default_factory=list)
    """Any of `DOMAINS`, `roctx`, `mpi` and `host`. Dispatches and copies are always recorded."""
    functions: dict[str, list[str]] = field(default_factory=dict)
    """The only calls to trace, for the domains that are limited."""
    counters: list[tuple[str, int]] = field(default_factory=list)
    """Raw counters, each with its number of instances."""
    serialize: bool = False
    """Whether dispatches run one at a time, as they do under rocprof's counter collection."""
    warm: bool = False
    """Whether caches stay warm although counters are collected."""
    started: bool = True
    """If false, nothing is recorded until the program starts tracing."""
    period_ns: tuple[int, int, int] | None = None
    """Delay, length and rate of the windows in which to record, on the simulated clock."""
    max_dispatches: int | None = None
    progress: bool = False
    hotspots: bool = False
    what_ifs: bool = False
    """Whether some dispatches are modelled again without their costs. It needs `hotspots`."""
    breakpoint: str | None = None
    timeout_s: float | None = None
    saves_halts: bool = False
    stops_at_halt: bool = False
    architecture: str = ""
    """Whose counters `counters` are."""

    def save(self, spool: Path) -> None:
        (spool / "session.json").write_text(json.dumps({"version": VERSION, **dataclasses.asdict(self)}))

    @classmethod
    def load(cls, spool: Path) -> Session:
        path = spool / "session.json"
        try:
            session = msgspec.convert(read_header(path), cls)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise damaged(path, str(error)) from error
        if not all(0 < instances <= _MAX_INSTANCES for _, instances in session.counters):
            raise damaged(path, "a counter has an impossible number of instances")
        return session


def damaged(path: Path, problem: str) -> RocprofError:
    remedy = "Copy the raw directory again, or profile the program again."
    return RocprofError(f"not readable as raw profiler data: {problem}", path=path, remedy=remedy)


def read_header(path: Path) -> dict[str, Any]:
    """The content of one of the spool's JSON files, less its version."""
    try:
        if path.stat().st_size > _MAX_HEADER_BYTES or not path.is_file():
            raise damaged(path, "it is not a file of its kind")
        header: dict[str, Any] = json.loads(path.read_bytes())
        version = int(header.pop("version"))
    except OSError as error:
        raise damaged(path, error.strerror or "") from error
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise damaged(path, repr(error)[:200]) from error
    if version > VERSION:
        raise RocprofError(
            f"raw data of version {version}, and this rocprof-py reads up to {VERSION}",
            path=path,
            remedy="Upgrade rocprof-py.",
        )
    return header


class Writer(NamedTuple):
    """A process that wrote to a spool."""

    pid: int
    rank: int | None
    directory: Path


def add_process(spool: Path, rank: int | None) -> Path:
    """A new directory for the calling process's tables. Names sort in the order of their making."""
    number = sum(1 for _ in spool.iterdir())
    prefix = _PROCESS.format(number, os.getpid(), "" if rank is None else rank)
    return Path(tempfile.mkdtemp(prefix=prefix, dir=spool))


def processes(spool: Path) -> list[Writer]:
    pattern = re.compile(r"process\.\d+\.(\d{1,9})\.(\d{0,9})\.", re.ASCII)
    matches = ((pattern.match(path.name), path) for path in sorted(spool.iterdir()))
    return [
        Writer(int(match[1]), int(match[2]) if match[2] else None, path) for match, path in matches if match
    ]


def sampled_processes(spool: Path) -> list[tuple[int, Path]]:
    """The pid and the directory of each."""
    matches = ((re.match(r"samples\.([0-9]{1,9})\.", path.name), path) for path in sorted(spool.iterdir()))
    return [(int(match[1]), path) for match, path in matches if match]


def fields(table: str) -> list[tuple[str, str]]:
    return _parsed(f"{LAYOUTS[table]} {_ROW_END}")


def _parsed(layout: str) -> list[tuple[str, str]]:
    return [(name, code) for name, _, code in (item.partition(":") for item in layout.split())]


def c_declarations(*tables: str) -> str:
    """What C needs to write these tables: a `struct <table>_row` for each, and some constants."""
    types = {"B": "unsigned char", "i": "int", "q": "long long", "Q": "unsigned long long"}
    structures = {"row_end": _parsed(_ROW_END)} | {f"{table}_row": fields(table) for table in tables}
    constants = {
        "SPOOL_VARIABLE": ENVIRONMENT_VARIABLE,
        "LAST_PROCESS": _PROCESS.format(999_999, "%d", "%d"),
        "SAMPLED_PROCESS": _SAMPLED_PROCESS.format("%d"),
        "SAMPLE_RUNNING": SAMPLE_RUNNING,
        "SAMPLE_WAITING": SAMPLE_WAITING,
        "SAMPLE_UNCHANGED": SAMPLE_UNCHANGED,
        "SAMPLE_CALL": SAMPLE_CALL,
        "NOTE_WARNING": WARNING,
        "NOTE_SHARED_CLOCK": SHARED_CLOCK,
    }
    lines = [f"#define {name} {json.dumps(value)}\n" for name, value in constants.items()]
    for name, layout in structures.items():
        members = " ".join(f"{types[code]} {field};" for field, code in layout)
        lines.append(f"struct __attribute__((packed)) {name} {{ {members} }};\n")
    return "".join(lines)


@functools.cache
def offset(table: str, field: str) -> int:
    before = itertools.takewhile(lambda pair: pair[0] != field, fields(table))
    return struct.calcsize("<" + "".join(code for _, code in before))


@dataclass(frozen=True)
class Table:
    """The committed rows of a table, mapped from its files."""

    rows: NDArray[Any]
    """A structured array with the fields of `LAYOUTS`."""
    text: NDArray[Any]
    """The bytes of all texts. A row's text ends at its `text_end` and starts where the one before ended."""
    is_cut: bool = False
    """Whether damage ends it early. A table that is still being written may look so too."""

    def blobs(self) -> Iterator[bytes]:
        data, ends = self.text.data, [0, *self.rows["text_end"].tolist()]
        return (bytes(data[begin:end]) for begin, end in itertools.pairwise(ends))

    def texts(self) -> list[str]:
        """For small tables."""
        return [blob.decode(errors="replace") for blob in self.blobs()]


def read_table(directory: Path, table: str) -> Table:
    """A process's table, which is empty if it wrote none. Safe while the process is still writing."""
    import numpy as np

    def mapped(suffix: str, dtype: np.dtype[Any]) -> NDArray[Any]:
        path = directory / f"{table}.{suffix}"
        try:
            if os.path.lexists(path) and not path.is_file():
                raise damaged(path, "it is not a file")
            count = path.stat().st_size // dtype.itemsize if path.exists() else 0
            return np.memmap(path, dtype, "r", shape=count) if count else np.empty(0, dtype)
        except OSError as error:
            raise damaged(path, error.strerror or "") from error

    rows = mapped("rows", np.dtype([(name, "<" + code) for name, code in fields(table)]))
    text = mapped("text", np.dtype(np.uint8))
    ends = rows["text_end"]
    whole = (rows["committed"] == 1) & (ends <= len(text))
    whole[1:] &= ends[1:] >= ends[:-1]
    count = len(rows) if whole.all() else int(whole.argmin())
    used_bytes = int(ends[count - 1]) if count else 0
    # A kill leaves one row unfinished at most, and zeros after it.
    is_cut = bool(rows["committed"][count:].any() or rows[count + 1 :].view(np.uint8).any())
    if count == len(rows) and (path := directory / f"{table}.rows").exists():
        size = path.stat().st_size
        is_cut = bool(size % WINDOW_BYTES and size % rows.itemsize)
    return Table(rows[:count], text[:used_bytes], is_cut)
