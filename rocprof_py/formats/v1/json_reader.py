"""Reading `results.json`. Times come from each slice's `args`, since real files cut `ts` to microseconds."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from rocprof_py.formats.csv.events import counter_headings
from rocprof_py.formats.io import chrome, fields, stamp
from rocprof_py.formats.io.collector import READ_ARGS, Collector, loose_array
from rocprof_py.formats.io.input_file import Source
from rocprof_py.formats.io.json_stream import Block, has
from rocprof_py.formats.v1 import rows, sysinfo
from rocprof_py.formats.v1.event_tables import OUR_NAMES, TEXT_COLUMNS
from rocprof_py.formats.v1.trace_json import DETAIL, MESSAGES_KEY
from rocprof_py.trace import columns, links, nesting
from rocprof_py.trace.columns import Array, Ints, ints
from rocprof_py.trace.model import TraceData
from rocprof_py.trace.timeline import BARRIER_LANES, KINDS, SECTIONS_PER_RANK, holds_barriers

_ARGS = OUR_NAMES | {"vgpr": "arch_vgprs", "proc-id": "proc-id"}
_FIELDS = {theirs: theirs.replace("-", "_") for theirs in _ARGS}
_NOT_COUNTERS = {*_ARGS, "fbar", "Data", "DurationNs"}
_TEXT = TEXT_COLUMNS | {"sig", "obj"}
_SECTION_KINDS = {spec.section: kind for kind, spec in KINDS.items()}
_BLOCKS_PER_TABLE = 16
_STRAY_LINE = re.compile(rb"\s*,\s*\{")
_ENQUEUES = re.compile(r"Launch|Memcpy|Memset|hsa_dispatch|async_copy")

_Args: Any = msgspec.defstruct(
    "_Args",
    [(field, (str if theirs in _TEXT else int) | None, None) for theirs, field in _FIELDS.items()],
    rename={field: theirs for theirs, field in _FIELDS.items()},
    gc=False,
)
_Detail: Any = msgspec.defstruct("_Detail", [(name, Any, msgspec.UNSET) for name in DETAIL], gc=False)
_NO_DETAIL = _Detail(*[None] * len(DETAIL))


class _Event(msgspec.Struct, gc=False):
    ph: str = ""
    pid: int = -1
    tid: int = -1
    ts: float = 0.0
    id: int = -1
    args: _Args | None = None
    detail: _Detail | None = None


class _Counters(msgspec.Struct, gc=False):
    ph: str = ""
    pid: int = -1
    args: dict[str, Any] | None = None


def recognises(source: Source) -> bool:
    marks = rb'"BeginNs"|"CMD"\s*:\s*"rocminfo"|"name"\s*:\s*"(?:COPY|CPU HIP API|rocprof-py[^"]*)"'
    return has(source, marks) or bool(_STRAY_LINE.match(source.head))


def read(source: Source) -> TraceData:
    if _STRAY_LINE.match(source.head):
        raise source.error(
            "this is not a usable trace: it is the stray line that rocprof writes under --stats alone",
            remedy="Open the .db or .csv beside it.",
        )
    reader = _Reader(source)
    wanted = {"otherData": dict[str, Any], MESSAGES_KEY: dict[str, list[Any]]}
    values = chrome.walk(source, _Event, reader.add, wanted)
    other = values.get("otherData", {})
    info = stamp.decode(other[stamp.KEY]) if stamp.KEY in other else reader.collector.info
    simulated = info.simulated or b'"rocprof-py, simulated"' in source.head[:200]
    reader.collector.info = msgspec.structs.replace(
        info, gpus=info.gpus or sysinfo.gpus(other), simulated=simulated
    )
    rows.add_messages(reader.collector, values.get(MESSAGES_KEY, {}))
    return reader.trace()


def _places(events: list[_Event]) -> list[Ints]:
    """The track, a section and a lane in one number, and the microsecond of each event."""
    track = (fields.ints(events, "pid") << 40) ^ fields.ints(events, "tid")
    return [track, fields.floats(events, "ts").clip(-1, 2**62).astype(np.int64)]


class _Reader:
    def __init__(self, source: Source) -> None:
        self.collector = Collector(source)
        self.is_ours = b'"rocprof-py' in source.head[:200]
        self.counters: list[str] | None = None
        self.pending: dict[tuple[str, ...], list[dict[str, Array]]] = defaultdict(list)
        """Columns by kind and names, gathered over several blocks because each table has a fixed cost."""
        self.places: dict[str, list[list[Ints]]] = defaultdict(list)
        """For real files: the id, track and microsecond of each slice and of each end of a flow."""
        self.slice_count = 0

    def add(self, block: Block) -> None:
        phases = [event.ph for event in block.records]
        slices = block.records
        if phases.count("X") < len(phases):
            slices = [event for event in slices if event.ph == "X"] if "X" in phases else []
            for phase in () if self.is_ours else ("s", "t"):
                if ends := [event for event in block.records if event.ph == phase]:
                    self.places[phase].append([fields.ints(ends, "id"), *_places(ends)])
        sections = set(fields.each(slices, "pid"))
        for section in sorted(sections):
            self._add_slices(
                section, slices if len(sections) == 1 else [e for e in slices if e.pid == section], block
            )

    def _add_slices(self, section: int, events: list[_Event], block: Block) -> None:
        args = [event.args for event in events if event.args is not None]
        raw = self._columns(args) if args else {}
        if not {"name", "begin_ns", "end_ns"} <= set(raw):
            return self.collector.source.skipped(len(events))
        if len(args) < len(events):
            self.collector.source.skipped(len(events) - len(args))
            events = [event for event in events if event.args is not None]
        kind = _SECTION_KINDS.get(section % SECTIONS_PER_RANK) or (
            "KERN" if args[0].KernelName is not None else "OPS"
        )
        if kind == "KERN" or (kind == "OPS" and self.is_ours):
            raw |= self._counters(section, block)
        if self.is_ours:
            raw |= _details(events)
        if kind == "rocTX" and "kind" not in raw:
            raw["kind"] = rows.range_kinds(
                raw["begin_ns"], raw["end_ns"], pa.array(fields.ints(events, "tid"))
            )
        elif not self.is_ours:
            # The file has no correlation ids. Each slice gets its own, and `trace` follows the flows.
            ids = self.slice_count + 1 + np.arange(len(events))
            self.slice_count += len(events)
            raw["correlation_id"] = pa.array(ids)
            self.places["calls" if KINDS[kind].on_host else "work"].append([ids, *_places(events)])
        elif KINDS[kind].section is None and max(fields.each(events, "tid")) >= BARRIER_LANES:
            is_barrier = holds_barriers(fields.ints(events, "tid"))
            self._gather("BARRIER", {key: cells.filter(is_barrier) for key, cells in raw.items()})
            raw = {key: cells.filter(~is_barrier) for key, cells in raw.items()}
        self._gather(kind, raw)

    def _columns(self, args: list[Any]) -> dict[str, Array]:
        """The slices of a section are alike, so a sample tells which fields are worth a pass."""
        sample = zip(*map(msgspec.structs.astuple, [*args[:: max(1, len(args) // 8)], args[-1]]), strict=True)
        raw = {}
        for (theirs, field), values in zip(_FIELDS.items(), sample, strict=True):
            if values.count(None) < len(values) and (theirs != "args" or self._needs_args(args)):
                cells = fields.each(args, field)
                raw[_ARGS[theirs]] = (
                    pa.array(cells, pa.string()) if theirs in _TEXT else fields.integers(cells)
                )
        return raw

    def _needs_args(self, args: list[Any]) -> bool:
        return self.collector.source.keep_args or any(
            READ_ARGS.search(name or "") for name in {one.Name for one in args}
        )

    def _gather(self, kind: str, raw: dict[str, Array]) -> None:
        key = (kind, *(f"{name} {cells.type}" for name, cells in raw.items()))
        self.pending[key].append(raw)
        if len(self.pending[key]) == _BLOCKS_PER_TABLE:
            self._flush(key)

    def _flush(self, key: tuple[str, ...]) -> None:
        parts = self.pending.pop(key)
        raw = {name: pa.concat_arrays([part[name] for part in parts]) for name in parts[0]}
        rows.add(self.collector, key[0], raw, ours=self.is_ours)

    def _counters(self, section: int, block: Block) -> dict[str, Array]:
        """Counters are whatever else a dispatch's `args` hold. Most files have none, and skip this pass."""
        if self.counters is None:
            texts = msgspec.json.decode(block.text, type=list[msgspec.Raw])
            own = (text for text, event in zip(texts, block.records, strict=True) if event.pid == section)
            events = (msgspec.json.decode(text, type=_Counters, strict=False) for text in own)
            keys = next(_arguments(events, section))
            self.counters = counter_headings([key for key in keys if key not in _NOT_COUNTERS])
        if not self.counters:
            return {}
        args = list(_arguments(msgspec.json.decode(block.text, type=list[_Counters], strict=False), section))
        return {
            name: loose_array([None if one.get(name) == "" else one.get(name) for one in args])
            for name in self.counters
        }

    def trace(self) -> TraceData:
        for key in list(self.pending):
            self._flush(key)
        trace = self.collector.trace("rocprof v1 JSON")
        if self.is_ours:
            return trace
        caller = np.full(self.slice_count + 1, -1)
        if len(self.places) == 4:
            self._follow_flows(trace, caller)
        tables = {name: trace.tables[name] for name in links.OPERATION_TABLES}
        for name, table in tables.items():
            tables[name] = columns.with_columns(
                table, correlation_id=columns.optional(caller[ints(table["correlation_id"], 0)])
            )
        return trace.replace(**tables)

    def _taken(self, key: str) -> list[Ints]:
        return [np.concatenate(column) for column in zip(*self.places.pop(key), strict=True)]

    def _follow_flows(self, trace: TraceData, caller: Ints) -> None:
        """Give each operation the id of the call in which its flow starts."""
        start_ids, start_tracks, start_times = self._taken("s")
        calls = np.append(_calls_at(trace, self._taken("calls"), start_tracks, start_times), -1)
        (ids, tracks, times), (end_ids, end_tracks, end_times) = self._taken("work"), self._taken("t")
        callers = np.append(calls[columns.lookup([end_ids], [start_ids])], -1)
        for work, ends in columns.groups_of_both([tracks], [end_tracks]):
            # Several operations can start in one microsecond, and their flows come in the same order.
            ends = np.append(ends[np.argsort(end_times[ends], kind="stable")], -1)
            position = np.searchsorted(end_times[ends[:-1]], times[work]) + columns.occurrence(times[work])
            end = ends[np.minimum(position, len(ends) - 1)]
            caller[ids[work]] = np.where(end_times[end] == times[work], callers[end], -1)


def _arguments(events: Iterable[_Counters], section: int) -> Iterator[dict[str, Any]]:
    return (
        event.args for event in events if event.ph == "X" and event.pid == section and event.args is not None
    )


def _details(events: list[_Event]) -> dict[str, Array]:
    details = [event.detail or _NO_DETAIL for event in events]
    written = [name for name in DETAIL if getattr(details[0], name) is not msgspec.UNSET]
    return {name: loose_array(fields.each(details, name)) for name in written}


def _calls_at(trace: TraceData, calls: list[Ints], tracks: Ints, times: Ints) -> Ints:
    """The id of the call at each flow's start, which is its middle, its end, or else somewhere within it."""
    api = trace.api
    row = columns.lookup([calls[0]], [ints(api["correlation_id"])])
    eligible = np.append(columns.matches(api["name"], _ENQUEUES.search), False)[row]
    (ids, own_tracks, first_us), row = (column[eligible] for column in calls), row[eligible]
    begin, end = ints(api["begin_ns"])[row], ints(api["end_ns"])[row]
    # Early releases count `ts` from the start of the run.
    origin_us = first_us - begin // 1000
    middle_us, last_us = origin_us + (begin + end) // 2000, origin_us + end // 1000
    found = np.full(len(times), -1)
    for own, starts in columns.groups_of_both([own_tracks], [tracks]):
        for exact_us in (middle_us, last_us):
            found[starts] = np.append(own, -1)[columns.lookup([times[starts]], [exact_us[own]])]
            starts = starts[found[starts] < 0]
        if len(starts):
            found[starts] = np.append(own, -1)[
                nesting.innermost(first_us[own], last_us[own] + 1, times[starts])
            ]
    return np.append(ids, -1).take(found)
