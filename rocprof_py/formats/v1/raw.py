"""The text that rocprof v1's collectors write. Records are told apart line by line, in any mix."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from rocprof_py.formats.csv.events import ALIASES
from rocprof_py.formats.csv.sheet import key
from rocprof_py.formats.io import markers
from rocprof_py.formats.io.collector import Collector, api_domain, operation_table
from rocprof_py.formats.io.input_file import Source
from rocprof_py.trace import columns, counter_rows
from rocprof_py.trace.model import TraceData

_N = r"(\d{1,19})"
_SPAN = re.compile(rf"{_N}:{_N} (?:async-copy:?(\d{{1,19}})?(?::{_N})?|{_N}:{_N} (.+))")
_CALL = re.compile(r"(\w+)(\(.*?)(?: kernel=(.*?))?(?: :(\d{1,19}))?")
_OPERATION = re.compile(rf"(.+?):{_N}(?::{_N})?")
_MARKER = re.compile(rf'{_N} {_N}:{_N} ([0-4]):(?:{_N}:)?"(.*)"')
_DISPATCH = re.compile(
    rf'dispatch\[{_N}\],(?>(.*?)kernel[-_]name\("?)(.*?)"?\)((?:, \w+\([\d,]*\)){{0,16}}),?\s*'
)
_PROPERTY = re.compile(r"(?<![\w-])([\w-]+)\(([^()]*)\)")
_COUNTER = re.compile(r"[\s,]++([\w:\[\]]+) \(([^()]+)\)\s*")
_STARTS_A_RECORD = re.compile(r"\d+:\d+|\d+ \d+:|dispatch\[")
_ANY_RECORD = re.compile(rb"(?m)^(?:\d+:\d+ (?:\d+:\d+ |async-copy)|\d+ \d+:\d+ \d:|dispatch\[\d)")
_TIMES = {
    "time": ("dispatch_ns", "begin_ns", "end_ns", "complete_ns"),
    "starttime": ("begin_ns",),
    "endtime": ("end_ns",),
}
_UNNAMED_KERNELS = ("KernelExecution", "hcCommandKernel")


def recognises(source: Source) -> bool:
    return bool(_ANY_RECORD.search(source.head))


def read(source: Source) -> TraceData:
    reader = _Reader(source)
    for first_line, text in source.text_blocks():
        for number, line in enumerate(text.decode().split("\n"), first_line):
            if not reader.add(line.rstrip()) and _STARTS_A_RECORD.match(line):
                source.skipped(line=number)
    return reader.finish()


class _Reader:
    def __init__(self, source: Source) -> None:
        source.keep_args = True  # They may be the only place that names the kernels.
        self.collector = Collector(source)
        self.dispatches = Collector(source)
        self.dispatch: dict[str, Any] | None = None
        self.markers: list[markers.Marker] = []
        self.calls_made: Counter[tuple[str, str | None]] = Counter()
        self.last_ns = 0

    def add(self, line: str) -> bool:
        """Whether the line is a record. Banners and the program's own output are not."""
        if self.dispatch is not None and (counter := _COUNTER.fullmatch(line)):
            self._add_counter(self.dispatch, *counter.groups())
            return True
        if span := _SPAN.fullmatch(line):
            return self._add_span(*span.groups())
        if marker := _MARKER.fullmatch(line):
            time, pid, tid, operation, range_id, message = marker.groups()
            self.markers.append(
                markers.Marker(int(time), int(operation), message, int(range_id or 0), int(pid), int(tid))
            )
            return True
        if dispatch := _DISPATCH.fullmatch(line):
            self._start_dispatch(*dispatch.groups())
            return True
        if line.startswith("dispatch["):
            self._end_dispatch()
        return False

    def _add_counter(self, dispatch: dict[str, Any], name: str, value: str) -> None:
        """A name that comes again within a record is another instance of the counter."""
        if name in dispatch:
            both = self.collector.converter.counter(pa.array([dispatch[name], value])).to_pylist()
            value = "" if None in both else str(sum(both))
        dispatch[name] = value

    def _add_span(self, begin: str, end: str, *rest: str) -> bool:
        copy_id, copy_pid, first, second, text = rest
        row: dict[str, Any] = {"begin_ns": begin, "end_ns": end}
        self.last_ns = max(self.last_ns, int(end))
        if text is None:
            self.collector.add_row(
                "copies", row | {"name": "async-copy", "correlation_id": copy_id, "pid": copy_pid}
            )
            return True
        operation = _OPERATION.fullmatch(text)
        if operation and not operation[1].endswith(" "):
            row |= {"name": operation[1], "device": first, "queue": second}
            self.collector.add_row(
                operation_table(operation[1]), row | {"correlation_id": operation[2], "pid": operation[3]}
            )
            return True
        call = _CALL.fullmatch(text)
        # Early releases print some HSA arguments raw, line breaks and all.
        if call is None or (")" not in call[2] and not text.startswith("hsa_")):
            return False
        name, args, kernel, correlation_id = call.groups()
        domain = "hip" if name == "MARK" else api_domain(name)
        self.calls_made[first, domain] += 1
        row |= {"name": name, "domain": domain, "pid": first, "tid": second}
        row["correlation_id"] = int(correlation_id or 0) or self.calls_made[first, domain]
        row["args"] = _hip_args(args, kernel) if domain == "hip" else args
        if name == "MARK":
            mark = {key: row[key] for key in ("begin_ns", "end_ns", "pid", "tid")}
            self.collector.add_row("ranges", mark | {"name": args[6:-2], "kind": "mark"})
        elif domain:
            self.collector.add_row("api", row)
        return domain is not None

    def _start_dispatch(self, index: str, before: str, name: str, after: str) -> None:
        self._end_dispatch()
        self.dispatch = {"dispatch_id": index, "name": name}
        for heading, value in _PROPERTY.findall(before + after):
            if key(heading) in _TIMES:
                self.dispatch |= dict(zip(_TIMES[key(heading)], value.split(","), strict=False))
            elif key(heading) in ALIASES and key(heading) not in ("size", "bytes"):
                self.dispatch[ALIASES[key(heading)]] = value

    def _end_dispatch(self) -> None:
        if self.dispatch is not None:
            self.dispatches.add_row("kernels", self.dispatch)
        self.dispatch = None

    def finish(self) -> TraceData:
        self._end_dispatch()
        markers.pair(
            self.markers, self.collector, max([self.last_ns, *(marker.time_ns for marker in self.markers)])
        )
        table = self.dispatches.table("kernels")
        self.dispatches.set_dispatches(*counter_rows.one_row_per_dispatch(table, by_instance=False))
        dispatches = self.dispatches.table("kernels")
        trace = self.collector.trace("rocprof v1 text")
        return trace.replace(kernels=dispatches) if dispatches.num_rows else trace


def _hip_args(args: str, kernel: str | None) -> str:
    """From `(ptr=0x10, size=4)` to `( ptr(0x10) size(4))`, as rocprof's database has them."""
    inner = args[1:-1]
    if "=" in inner:
        inner = inner.replace("=", "(").replace(",", ")") + ")"
    if kernel:
        inner = f"kernel({kernel}) {inner}".rstrip()
    return f"( {inner or ')'})"


def with_kernel_names(trace: TraceData, calls: columns.Ints) -> TraceData:
    """Where the tracer labels every kernel alike, its name is among the arguments of its launch."""
    unnamed = columns.among(trace.kernels["name"], *_UNNAMED_KERNELS)
    if not unnamed.any():
        return trace

    def kernel_in(args: str) -> str | None:
        depth = 0
        for position, character in enumerate(args if args.startswith("( kernel(") else ""):
            depth += (character == "(") - (character == ")")
            if depth == 1 and character == ")":
                return args[len("( kernel(") : position]
        return None

    launched = columns.map_text(columns.gather(trace.api["args"], np.where(unnamed, calls, -1)), kernel_in)
    return trace.replace(
        kernels=columns.with_columns(trace.kernels, name=columns.first_of(launched, trace.kernels["name"]))
    )
