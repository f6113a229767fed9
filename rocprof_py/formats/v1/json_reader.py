"""Reading `results.json`. Times come from each slice's `args`, since real files cut `ts` to microseconds."""

from __future__ import annotations

import re
from collections import defaultdict
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from rocprof_py.formats import chrome, stamp
from rocprof_py.formats.collector import Collector, loose_array
from rocprof_py.formats.json_stream import Block
from rocprof_py.formats.source import Source
from rocprof_py.formats.timeline import BARRIER_LANES, KINDS, SECTIONS_PER_RANK
from rocprof_py.formats.v1 import rows, sysinfo
from rocprof_py.formats.v1.tables import OUR_NAMES, TEXT_COLUMNS
from rocprof_py.formats.v1.trace_json import DETAIL, MESSAGES_KEY
from rocprof_py.trace import columns, nesting
from rocprof_py.trace.columns import Array, Ints, ints
from rocprof_py.trace.model import TraceData

_ARGS = OUR_NAMES | {"vgpr": "arch_vgprs", "proc-id": "proc-id", "name": "label"}
_FIELDS = {theirs: f"field{position}" for position, theirs in enumerate(_ARGS)}
_NOT_COUNTERS = {*_ARGS, "fbar", "Data", "DurationNs"}
_TEXT = TEXT_COLUMNS | {"sig", "obj", "name"}
_SECTION_KINDS = {spec.section: kind for kind, spec in KINDS.items()}
_ENQUEUES = re.compile(r"Launch|Memcpy|Memset|hsa_dispatch|async_copy")

_Args: Any = msgspec.defstruct(
    "_Args",
    [(field, (str if theirs in _TEXT else int) | None, None) for theirs, field in _FIELDS.items()],
    rename={field: theirs for theirs, field in _FIELDS.items()},
    gc=False,
)
_Detail: Any = msgspec.defstruct("_Detail", [(name, Any, None) for name in DETAIL], gc=False)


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
    args: dict[str, Any] = {}


def read(source: Source) -> TraceData:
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
    return reader.linked(reader.collector.trace("rocprof v1 JSON"))


class _Reader:
    def __init__(self, source: Source) -> None:
        self.collector = Collector(source)
        self.is_ours = b'"rocprof-py' in source.head[:200]
        self.counters: list[str] | None = None
        self.places: dict[str, list[Ints]] = defaultdict(list)
        """For real files: the id, section, lane and microsecond of each slice and each end of a flow."""
        self.slice_count = 0

    def add(self, block: Block) -> None:
        by_section: dict[int, list[_Event]] = defaultdict(list)
        others = []
        for event in block.records:
            if event.ph == "X":
                by_section[event.pid].append(event)
            else:
                others.append(event)
        for section, events in by_section.items():
            self._add_slices(section, events, block)
        for phase in () if self.is_ours else ("s", "t"):
            ends = [event for event in others if event.ph == phase]
            self._keep_places(phase, ends, np.array([event.id for event in ends], np.int64))

    def _keep_places(self, key: str, events: list[_Event], ids: Ints) -> None:
        if events:
            lanes = np.array([event.tid for event in events], np.int64)
            sections = np.array([event.pid for event in events], np.int64)
            times = np.array([event.ts for event in events]).clip(-1, 2**62).astype(np.int64)
            self.places[key].append(np.stack([ids, sections, lanes, times]))

    def _add_slices(self, section: int, events: list[_Event], block: Block) -> None:
        whole = [event for event in events if event.args is not None]
        self.collector.source.skipped(len(events) - len(whole))
        if not whole:
            return
        raw = self._columns([event.args for event in whole], [event.detail for event in whole])
        if not {"name", "begin_ns", "end_ns"} <= set(raw):
            self.collector.source.skipped(len(whole))
            return
        kind = _SECTION_KINDS.get(section % SECTIONS_PER_RANK) or (
            "OPS" if "grid_size" not in raw else "KERN"
        )
        if self.is_ours and kind in ("OPS", "KERN"):
            self._add_device_work(kind, raw, whole, self._counters(section, block))
            return
        if kind == "KERN":
            raw |= self._counters(section, block)
        if kind == "rocTX" and "kind" not in raw:
            raw["kind"] = rows.range_kinds(
                raw["begin_ns"], raw["end_ns"], pa.array([event.tid for event in whole])
            )
        elif not self.is_ours:
            # The file has no correlation ids. Each slice gets its own, and `linked` follows the flows.
            ids = self.slice_count + 1 + np.arange(len(whole))
            self.slice_count += len(whole)
            raw["correlation_id"] = pa.array(ids)
            self._keep_places("calls" if KINDS[kind].on_host else "work", whole, ids)
        rows.add(self.collector, kind, raw, ours=self.is_ours)

    def _add_device_work(
        self, kind: str, raw: dict[str, Array], events: list[_Event], counters: dict[str, Array]
    ) -> None:
        """Kernels and barriers share a section, and the barriers' lanes are set apart."""
        is_barrier = np.array([event.tid for event in events]) // BARRIER_LANES == 1
        for own_kind, chosen in ((kind, ~is_barrier), ("BARRIER", is_barrier)):
            if chosen.any():
                part = {key: cells.filter(chosen) for key, cells in (raw | counters).items()}
                rows.add(self.collector, own_kind, part, ours=True)

    def _columns(self, args: list[Any], details: list[Any]) -> dict[str, Array]:
        """The slices of a section are alike, so a sample tells which fields are worth a pass."""
        raw = {}
        step = max(1, len(args) // 8)
        sample = [*args[::step], args[-1]]
        for theirs, field in _FIELDS.items():
            if theirs != "name" and any(getattr(one, field) is not None for one in sample):
                values = list(map(attrgetter(field), args))
                raw[_ARGS[theirs]] = pa.array(values, pa.string() if theirs in _TEXT else pa.int64())
        if None not in details:
            for name in DETAIL:
                if any(map(attrgetter(name), details)) or getattr(details[0], name) is not None:
                    raw[name] = loose_array(list(map(attrgetter(name), details)))
        return raw

    def _counters(self, section: int, block: Block) -> dict[str, Array]:
        """Counters are whatever else a dispatch's `args` hold. Most files have none, and skip this pass."""
        if self.counters == []:
            return {}
        events = msgspec.json.decode(block.text, type=list[_Counters], strict=False)
        args = [event.args for event in events if event.ph == "X" and event.pid == section and event.args]
        self.counters = self.counters or [key for key in args[0] if key not in _NOT_COUNTERS]
        return {name: loose_array([one.get(name) or None for one in args]) for name in self.counters}

    def linked(self, trace: TraceData) -> TraceData:
        """Give each operation the id of the call that its flow starts in."""
        if self.is_ours:
            return trace
        places = {key: np.concatenate(self.places.pop(key), axis=1) for key in list(self.places)}
        caller = np.full(self.slice_count + 1, -1)
        if len(places) == 4:
            work, arrivals, departures = places["work"], places["t"], places["s"]
            arrival = columns.lookup(
                *(
                    [*place[1:], columns.occurrence(columns.group_ids(place[1:]))]
                    for place in (work, arrivals)
                )
            )
            departure = np.append(columns.lookup([arrivals[0]], [departures[0]]), -1)[arrival]
            caller[work[0]] = np.append(_calls_at(trace, places["calls"], departures), -1)[departure]
        tables = {name: trace.tables[name] for name in ("kernels", "copies", "barriers")}
        return trace.replace(
            **{
                name: columns.with_columns(
                    table, correlation_id=columns.optional(caller[ints(table["correlation_id"], 0)])
                )
                for name, table in tables.items()
            }
        )


def _calls_at(trace: TraceData, calls: Ints, departures: Ints) -> Ints:
    """The id of the call at each flow's start, which is its middle, its end, or else somewhere within it."""
    api = trace.api
    row = columns.lookup([calls[0]], [ints(api["correlation_id"])])
    eligible = np.append(columns.matches(api["name"], _ENQUEUES.search), False)[row]
    (ids, sections, lanes, first_us), row = calls[:, eligible], row[eligible]
    begin, end = ints(api["begin_ns"])[row], ints(api["end_ns"])[row]
    # Early releases count `ts` from the start of the run.
    last_us = first_us + end // 1000 - begin // 1000
    middle_us = first_us + (begin + end) // 2000 - begin // 1000
    found = columns.lookup(list(departures[1:]), [sections, lanes, middle_us])
    for own, starts in columns.groups_of_both([sections, lanes], [departures[1], departures[2]]):
        starts = starts[found[starts] < 0]
        ending = columns.lookup([departures[3][starts]], [last_us[own]])
        within = nesting.innermost(first_us[own], last_us[own] + 1, departures[3][starts])
        found[starts] = np.append(own, -1)[np.where(ending >= 0, ending, within)]
    return np.append(ids, -1)[found]
