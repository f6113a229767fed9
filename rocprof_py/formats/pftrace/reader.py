"""Reading the Perfetto traces of rocprofv3, of rocprofv2's plug-in, and our own."""

from __future__ import annotations

import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
from google.protobuf.message import DecodeError
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

from rocprof_py.formats.csv.events import ALIASES
from rocprof_py.formats.csv.sheet import key
from rocprof_py.formats.io import stamp
from rocprof_py.formats.io.collector import Collector, copy_direction
from rocprof_py.formats.io.input_file import MAX_RECORD_BYTES, Source
from rocprof_py.formats.pftrace.writer import CATEGORIES, ORIGIN_KEY
from rocprof_py.formats.timeline import KINDS, Kind
from rocprof_py.formats.v1 import rows
from rocprof_py.formats.v1.trace_json import MESSAGES_KEY
from rocprof_py.trace.losses import Lost
from rocprof_py.trace.model import TraceData
from rocprof_py.trace.schema import COLUMNS

_KINDS = {category: KINDS[kind] for kind, category in CATEGORIES.items()}
_KINDS |= {"kernels": KINDS["KERN"], "mem_copies": KINDS["COPY"], "roctx_api": KINDS["rocTX"]}
_ANNOTATIONS = ALIASES | {
    "corrid": "correlation_id",
    "agent": "device",
    "queue": "queue",
    "copybytes": "bytes",
}
_ANNOTATIONS |= {"srcagent": "source", "dstagent": "target"}
_PACKET_TAG = 0x0A
_FIRST_SEQUENCE_CLOCK = 64

Row = dict[str, Any]


@dataclass
class _Sequence:
    """What the packets of one writer leave unsaid because earlier ones said it."""

    names: dict[str, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    track: int = 0
    is_incremental: bool = False
    time_ns: int = 0


def read(source: Source) -> TraceData:
    reader = _Reader(source)
    for packet in _packets(source):
        reader.add(packet)
    return reader.finish()


def _packets(source: Source) -> Iterator[Any]:
    rest = b""
    for block in source.blocks():
        data = rest + block
        position = 0
        while bounds := _packet_bounds(data, position, source):
            start, position = bounds
            yield from _parsed(data[start:position], source)
        rest = data[position:]
        if rest and rest[0] != _PACKET_TAG:
            break
    if rest:
        source.cut_short()


def _packet_bounds(data: bytes, position: int, source: Source) -> tuple[int, int] | None:
    if data[position : position + 1] != b"\n":
        return None
    length = 0
    for count, byte in enumerate(data[position + 1 : position + 11]):
        length |= (byte & 0x7F) << 7 * count
        if length > MAX_RECORD_BYTES:
            raise source.too_long()
        if byte < 0x80:
            start = position + count + 2
            return (start, start + length) if start + length <= len(data) else None
    return None


def _parsed(data: bytes, source: Source) -> list[Any]:
    try:
        packet = protos.TracePacket.FromString(data)
        if not packet.HasField("compressed_packets"):
            return [packet]
        return list(
            protos.Trace.FromString(
                zlib.decompressobj().decompress(packet.compressed_packets, MAX_RECORD_BYTES)
            ).packet
        )
    except (DecodeError, zlib.error):
        source.skipped()
        return []


def _text(value: str | bytes) -> str:
    """protobuf gives bytes for a string that is not UTF-8."""
    return value if isinstance(value, str) else value.decode(errors="replace")


class _Reader:
    def __init__(self, source: Source) -> None:
        self.collector = Collector(source)
        self.sequences: dict[int, _Sequence] = defaultdict(_Sequence)
        self.open: dict[int, list[tuple[str, Row] | None]] = defaultdict(list)
        self.metadata: dict[str, str] = {}
        self.pid: int | None = None
        self.origin_ns = 0
        self.packets = 0
        self.columns: dict[tuple[str, str], str | None] = {}

    def add(self, packet: Any) -> None:
        self.packets += bool(packet.trusted_packet_sequence_id)
        if packet.sequence_flags & protos.TracePacket.SEQ_INCREMENTAL_STATE_CLEARED:
            self.sequences.pop(packet.trusted_packet_sequence_id, None)
        sequence = self.sequences[packet.trusted_packet_sequence_id]
        if packet.HasField("interned_data"):
            for kind in ("event_categories", "event_names", "debug_annotation_names"):
                sequence.names[kind] |= {
                    entry.iid: _text(entry.name) for entry in getattr(packet.interned_data, kind)
                }
        time_ns = packet.timestamp
        if sequence.is_incremental and not packet.HasField("timestamp_clock_id"):
            time_ns = sequence.time_ns = sequence.time_ns + packet.timestamp
        if packet.HasField("track_event"):
            self._add_event(packet.track_event, time_ns + self.origin_ns, sequence)
        else:
            self._add_description(packet, sequence)

    def _add_description(self, packet: Any, sequence: _Sequence) -> None:
        if packet.HasField("trace_packet_defaults"):
            sequence.track = packet.trace_packet_defaults.track_event_defaults.track_uuid
            sequence.is_incremental = packet.trace_packet_defaults.timestamp_clock_id >= _FIRST_SEQUENCE_CLOCK
        for clock in packet.clock_snapshot.clocks:
            if clock.is_incremental:
                sequence.time_ns = clock.timestamp
        for entry in packet.chrome_events.metadata:
            self.metadata[entry.name] = entry.string_value
            if entry.name == ORIGIN_KEY:
                self.origin_ns = msgspec.json.decode(entry.string_value, type=int)
        if stamp.KEY not in self.metadata:
            self.pid = packet.track_descriptor.process.pid or packet.track_descriptor.thread.pid or self.pid

    def _add_event(self, event: Any, time_ns: int, sequence: _Sequence) -> None:
        stack = self.open[event.track_uuid or sequence.track]
        if event.type == event.TYPE_SLICE_END:
            if not stack:
                self.collector.source.note(
                    Lost.UNPAIRED_RANGES, "ignored {} end(s) of slices that had not begun"
                )
            elif opening := stack.pop():
                self.collector.add_row(opening[0], opening[1] | {"end_ns": time_ns})
        elif event.type in (event.TYPE_SLICE_BEGIN, event.TYPE_INSTANT):
            categories = [
                *event.categories,
                *map(sequence.names["event_categories"].get, event.category_iids),
            ]
            kind = _KINDS.get(str(categories[0]).lower()) if categories else None
            opening = (kind.source, self._row(kind, event, time_ns, sequence)) if kind else None
            # rocprofv3 states each slice's end, which holds even where its slices overlap on a track.
            if opening and (event.type == event.TYPE_INSTANT or "end_ns" in opening[1]):
                self.collector.add_row(opening[0], {"end_ns": time_ns} | opening[1])
                opening = None
            if event.type == event.TYPE_SLICE_BEGIN:
                stack.append(opening)

    def _row(self, kind: Kind, event: Any, time_ns: int, sequence: _Sequence) -> Row:
        name = _text(event.name) or sequence.names["event_names"].get(event.name_iid, "")
        row: Row = {"name": name, "begin_ns": time_ns, "pid": self.pid}
        if kind.domain:
            row["domain"] = kind.domain
        labels = sequence.names["debug_annotation_names"]
        for annotation in event.debug_annotations:
            column = self._column(kind.source, labels.get(annotation.name_iid) or _text(annotation.name))
            if column and (which := annotation.WhichOneof("value")) and which != "nested_value":
                value = getattr(annotation, which)
                row[column] = _text(value) if isinstance(value, bytes) else value
        source, target = row.pop("source", None), row.pop("target", None)
        if target is not None:
            row["device"] = source if (copy_direction(name) or "").startswith("D") else target
        return row

    def _column(self, table: str, label: str) -> str | None:
        if (table, label) not in self.columns:
            is_ours = stamp.KEY in self.metadata
            column = label if is_ours else _ANNOTATIONS.get(key(label))
            is_counter = is_ours and table == "kernels"
            is_agent = table == "copies" and column in ("source", "target")
            self.columns[table, label] = (
                column if column in COLUMNS[table] or is_counter or is_agent else None
            )
        return self.columns[table, label]

    def finish(self) -> TraceData:
        source = self.collector.source
        if not self.packets:
            raise source.error(
                "this is not a usable trace: it starts like Perfetto's, but has none of its packets"
            )
        source.skipped(sum(opening is not None for stack in self.open.values() for opening in stack))
        if stamp.KEY in self.metadata:
            self.collector.info = stamp.decode(self.metadata[stamp.KEY])
        messages = msgspec.json.decode(self.metadata.get(MESSAGES_KEY, "{}"), type=dict[str, list[Any]])
        rows.add_messages(self.collector, messages)
        return self.collector.trace("Perfetto trace")
