"""rocprofv3's `_results.json`: records that refer to names, kernels and agents by number."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import Struct

from rocprof_py.formats.csv.events import copy_device
from rocprof_py.formats.io import stamp
from rocprof_py.formats.io.collector import Collector, loose_array
from rocprof_py.formats.io.fields import each, integers
from rocprof_py.formats.io.input_file import Source
from rocprof_py.formats.io.json_stream import Ended, JsonStream, has
from rocprof_py.formats.v3 import allocations, pc_samples
from rocprof_py.formats.v3.records import marker_kind
from rocprof_py.text import program_name
from rocprof_py.trace import columns, passes
from rocprof_py.trace.columns import Array, ints
from rocprof_py.trace.counter_rows import CounterRows
from rocprof_py.trace.model import Gpu, Rank, TraceData, concat, concat_tables, make_table
from rocprof_py.trace.schema import TEXT

TOP_KEY = "rocprofiler-sdk-tool"


class _Handle(Struct, frozen=True, gc=False):
    handle: int | None = None


class _Size(Struct, frozen=True, gc=False):
    x: int | None = None
    y: int | None = None
    z: int | None = None


class _Correlation(Struct, frozen=True, gc=False):
    internal: int | None = None


class _Launch(Struct, frozen=True, gc=False):
    kernel_id: int = -1
    dispatch_id: int | None = None
    agent_id: _Handle = _Handle()
    queue_id: _Handle = _Handle()
    private_segment_size: int | None = None
    group_segment_size: int | None = None
    workgroup_size: _Size = _Size()
    grid_size: _Size = _Size()


class _Record(Struct, gc=False):
    kind: int = -1
    operation: int = -1
    thread_id: int | None = None
    correlation_id: _Correlation = _Correlation()
    start_timestamp: int | None = None
    end_timestamp: int | None = None
    stream_id: _Handle = _Handle()
    dispatch_info: _Launch = _Launch()
    src_agent_id: _Handle = _Handle()
    dst_agent_id: _Handle = _Handle()
    bytes: int | None = None


class _Allocation(_Record, gc=False):
    agent_id: _Handle = _Handle()
    queue_id: _Handle = _Handle()
    address: str | int | None = None
    allocation_size: int | None = None
    flags: int | None = None


class _Address(Struct, frozen=True, gc=False):
    code_object_offset: int | None = None


class _Snapshot(Struct, frozen=True, gc=False):
    stall_reason: str | None = None


class _Wave(Struct, gc=False):
    pc: _Address = _Address()
    exec_mask: int | None = None
    dispatch_id: int | None = None
    wave_issued: int | None = None
    snapshot: _Snapshot = _Snapshot()


class _Sample(Struct, gc=False):
    record: _Wave
    inst_index: int = -1


class _Value(Struct, gc=False):
    counter_id: _Handle
    value: float


class _Collection(Struct, gc=False):
    dispatch_data: _Record
    records: list[_Value] = []
    thread_id: int | None = None


class _Symbol(Struct):
    kernel_id: int = -1
    kernel_name: str = ""
    formatted_kernel_name: str = ""
    arch_vgpr_count: int | None = None
    accum_vgpr_count: int | None = None
    sgpr_count: int | None = None


class Agent(Struct):
    id: _Handle = _Handle()
    name: str = ""
    product_name: str = ""
    node_id: int | None = None
    logical_node_id: int | None = None
    cu_count: int | None = None
    max_engine_clk_fcompute: int | None = None

    def as_gpu(self, device: int | None) -> Gpu:
        return Gpu(device, self.name, self.product_name, self.cu_count, self.max_engine_clk_fcompute)


class _Counter(Struct):
    id: _Handle = _Handle()
    name: str = ""


class _Kind(Struct):
    kind: str = ""
    operations: list[str] = []


class _Message(Struct):
    key: int = -1
    value: str = ""


class _Node(Struct):
    hostname: str = ""


class _Metadata(Struct):
    pid: int | None = None
    command: list[str] = []
    node: _Node = msgspec.field(default_factory=_Node)
    ours: msgspec.Raw = msgspec.field(default=msgspec.Raw(), name=stamp.KEY)


_LISTS = {"agents": Agent, "counters": _Counter, "kernel_symbols": _Symbol}
_DISASSEMBLY = {"pc_sample_instructions": "text", "pc_sample_comments": "comment"}
_STRINGS = {"buffer_records": _Kind, "marker_api": _Message, **dict.fromkeys(_DISASSEMBLY, str)}
_SPANS = ("hip_api", "hsa_api", "rccl_api", "marker_api")
_COMMON = {
    "begin_ns": "start_timestamp",
    "end_ns": "end_timestamp",
    "tid": "thread_id",
    "correlation_id": "correlation_id.internal",
}
_NAMING = {"kind": "kind", "operation": "operation"}
_LAUNCH = {
    "kernel_id": "kernel_id",
    "dispatch_id": "dispatch_id",
    "device": "agent_id.handle",
    "queue": "queue_id.handle",
    "scratch_bytes": "private_segment_size",
    "lds_bytes": "group_segment_size",
    **{f"{size}_{axis}": f"{size}_size.{axis}" for axis in "xyz" for size in ("grid", "workgroup")},
}
_FIELDS = {
    **dict.fromkeys(_SPANS, _COMMON | _NAMING),
    "kernel_dispatch": {
        **_COMMON,
        "stream": "stream_id.handle",
        **{ours: f"dispatch_info.{theirs}" for ours, theirs in _LAUNCH.items()},
    },
    "memory_copy": {
        **_COMMON,
        "stream": "stream_id.handle",
        **_NAMING,
        "source": "src_agent_id.handle",
        "target": "dst_agent_id.handle",
        "bytes": "bytes",
    },
}
"""For each list of records: our columns, and where a record has their values."""


def recognises(source: Source) -> bool:
    return has(source, f'"{TOP_KEY}"'.encode())


def read(source: Source) -> TraceData:
    stream = JsonStream(source)
    processes: list[_Process] = []
    try:
        for key in stream.members():
            for _ in stream.elements() if key == TOP_KEY else ():
                processes.append(_Process(source))
                processes[-1].read(stream)
            if key != TOP_KEY:
                stream.skip()
    except Ended:
        source.cut_short()
    return concat(process.trace() for process in processes)


class _Process:
    """Keeps records as columns of numbers until the end, since their names may come after them."""

    def __init__(self, source: Source) -> None:
        self.collector = Collector(source)
        self.metadata = _Metadata()
        self.lists: dict[str, list[Any]] = defaultdict(list)
        self.parts: dict[str, list[dict[str, Array]]] = defaultdict(list)

    def read(self, stream: JsonStream) -> None:
        for key in stream.members():
            if key == "metadata":
                self.metadata = stream.value(_Metadata)
            elif key in _LISTS:
                self._read_list(stream, key, _LISTS[key])
            elif key in ("strings", "buffer_records", "callback_records"):
                for inner in stream.members():
                    self._read_section(stream, key, inner)
            else:
                stream.skip()

    def _read_list(self, stream: JsonStream, key: str, kind: type) -> None:
        for block in stream.records(kind):
            self.lists[key] += block.records

    def _read_section(self, stream: JsonStream, section: str, key: str) -> None:
        if section == "strings" and key in _STRINGS:
            self._read_list(stream, key, _STRINGS[key])
        elif section == "buffer_records" and key in _FIELDS:
            self.parts[key] += (_columns(key, block.records) for block in stream.records(_Record))
        elif section == "buffer_records" and key in ("memory_allocation", "scratch_memory"):
            self.parts["allocations"] += (
                _memory_columns(block.records) for block in stream.records(_Allocation)
            )
        elif section == "buffer_records" and key in ("pc_sample_host_trap", "pc_sample_stochastic"):
            self.parts["samples"] += (_sample_columns(block.records) for block in stream.records(_Sample))
        elif section == "callback_records" and key == "counter_collection":
            self.parts[key] += (_counter_columns(block.records) for block in stream.records(_Collection))
        else:
            stream.skip()

    def trace(self) -> TraceData:
        collector = self.collector
        for raw in (part for key in _SPANS for part in self.parts[key]):
            categories, operations = self._operation_names(raw)
            names = self._with_messages(raw, categories, operations)
            table = make_table("api", raw | {"name": names, "pid": self.metadata.pid})
            collector.add_spans(categories, table, columns.map_text(operations, marker_kind))
        for raw in self.parts["memory_copy"]:
            raw["name"] = self._operation_names(raw)[1]
            raw["device"] = self._devices(copy_device(raw["name"], raw.pop("source"), raw.pop("target")))
            collector.add("copies", raw | {"pid": self.metadata.pid})
        self._add_kernels()
        allocations.add(collector, map(self._named_allocations, self.parts["allocations"]))
        for raw in self.parts["samples"]:
            row = ints(raw.pop("instruction"))
            for key, ours in _DISASSEMBLY.items():
                raw[ours] = columns.text(np.where(row < len(self.lists[key]), row, -1), self.lists[key])
            pc_samples.add(collector, raw | {"pid": self.metadata.pid})
        gpus = tuple(
            agent.as_gpu(_number(agent)) for agent in self.lists["agents"] if agent.name.startswith("gfx")
        )
        host = self.metadata.node.hostname
        trace = collector.trace("rocprofv3 JSON").with_info(
            gpus=gpus, ranks=(Rank(host=host),) if host else (), program=program_name(self.metadata.command)
        )
        return stamp.applied(trace, bytes(self.metadata.ours)) if self.metadata.ours else trace

    def _named_allocations(self, raw: dict[str, Array]) -> allocations.Batch:
        name = self._operation_names(raw)[1]
        pid = columns.repeated(self.metadata.pid, len(name), pa.int64())
        return raw | {"name": name, "device": self._devices(raw["device"]), "pid": pid}, None

    def _add_kernels(self) -> None:
        traced = concat_tables("kernels", map(self._dispatch_table, self.parts["kernel_dispatch"]))
        counter_names = {counter.id.handle: counter.name for counter in self.lists["counters"]}
        counted = CounterRows()
        for raw in self.parts["counter_collection"]:
            handles, indices = np.unique(ints(raw.pop("counter")), return_inverse=True)
            names = [counter_names.get(handle, f"counter {handle}") for handle in handles.tolist()]
            rows = self._dispatch_table(raw | {"counter": pa.array(indices)})
            counters = columns.text(ints(rows["counter"]), names)
            counted.add(rows, counters, rows["value"], records=ints(rows["record"]))
        self.collector.set_dispatches(passes.with_own_counters(traced, counted.table()), counted.losses)

    def _dispatch_table(self, raw: dict[str, Array]) -> pa.Table:
        symbols = self.lists["kernel_symbols"]
        row = columns.lookup(
            [ints(raw.pop("kernel_id"))], [np.array([s.kernel_id for s in symbols], np.int64)]
        )
        used, row = np.unique(row, return_inverse=True)
        chosen = [
            symbols[position] if position >= 0 else _Symbol(kernel_name="unknown kernel") for position in used
        ]
        raw["name"] = columns.text(row, [s.formatted_kernel_name or s.kernel_name for s in chosen])
        for ours, theirs in {"arch_vgprs": "arch_vgpr", "accum_vgprs": "accum_vgpr", "sgprs": "sgpr"}.items():
            raw[ours] = pa.array([getattr(s, f"{theirs}_count") for s in chosen], pa.int64()).take(row)
        return self.collector.converter.table(
            "kernels", raw | {"device": self._devices(raw["device"]), "pid": self.metadata.pid}
        )

    def _devices(self, handles: Array) -> Array:
        agents = self.lists["agents"]
        row = columns.lookup([ints(handles)], [ints(pa.array([a.id.handle for a in agents], pa.int64()))])
        return columns.gather(pa.array([_number(agent) for agent in agents], pa.int64()), row)

    def _operation_names(self, raw: dict[str, Array]) -> tuple[Array, Array]:
        """The category and the name of each record's operation."""
        kinds = dict(enumerate(self.lists["buffer_records"]))
        pairs, row = np.unique(
            np.stack([ints(raw.pop("kind")), ints(raw.pop("operation"))]), axis=1, return_inverse=True
        )
        found = [(kinds.get(kind, _Kind()), operation) for kind, operation in pairs.T.tolist()]
        categories = columns.text(row.ravel(), [kind.kind for kind, _ in found])
        names = columns.text(
            row.ravel(), [dict(enumerate(kind.operations)).get(n, "unknown") for kind, n in found]
        )
        return categories, names

    def _with_messages(self, raw: dict[str, Array], categories: Array, names: Array) -> Array:
        """A marker's name is its message."""
        messages = self.lists["marker_api"]
        if not messages or not columns.matches(categories, lambda kind: kind.startswith("MARKER")).any():
            return names
        row = columns.lookup([ints(raw["correlation_id"])], [np.array([m.key for m in messages], np.int64)])
        return columns.first_of(columns.text(row, [m.value for m in messages]), names)


def _number(agent: Agent) -> int | None:
    return agent.node_id if agent.logical_node_id is None else agent.logical_node_id


def _columns(key: str, records: list[_Record]) -> dict[str, Array]:
    return {ours: integers(each(records, theirs)) for ours, theirs in _FIELDS[key].items()}


def _memory_columns(records: list[_Allocation]) -> dict[str, Array]:
    fields = {"begin_ns": "start_timestamp", "end_ns": "end_timestamp", "tid": "thread_id", "flags": "flags"}
    fields |= {"kind": "kind", "operation": "operation", "bytes": "allocation_size", "address": "address"}
    fields |= {"device": "agent_id.handle", "queue": "queue_id.handle"}
    return {ours: loose_array(each(records, theirs)) for ours, theirs in fields.items()}


def _sample_columns(samples: list[_Sample]) -> dict[str, Array]:
    fields = {"pc": "pc.code_object_offset", "dispatch_id": "dispatch_id", "issued": "wave_issued"}
    waves = [sample.record for sample in samples]
    return {ours: loose_array(each(waves, theirs)) for ours, theirs in fields.items()} | {
        "mask": pa.array([(wave.exec_mask or 0) % 2**64 for wave in waves], pa.uint64()),
        "state": pa.array([wave.snapshot.stall_reason for wave in waves], TEXT),
        "instruction": pa.array([sample.inst_index for sample in samples], pa.int64()),
    }


def _counter_columns(collections: list[_Collection]) -> dict[str, Array]:
    """A row per dispatch and counter, with the instances added up."""
    owners: list[int] = []
    handles: list[int | None] = []
    values: list[float] = []
    for position, collection in enumerate(collections):
        sums: dict[int | None, float] = defaultdict(float)
        for record in collection.records:
            sums[record.counter_id.handle] += record.value
        owners += [position] * len(sums)
        handles += sums
        values += sums.values()
    raw = _columns("kernel_dispatch", [collection.dispatch_data for collection in collections])
    raw["tid"] = pa.array([collection.thread_id for collection in collections], pa.int64())
    raw = {name: cells.take(pa.array(owners, pa.int64())) for name, cells in raw.items()}
    raw["record"] = pa.array(owners, pa.int64())
    return raw | {"counter": pa.array(handles, pa.int64()), "value": pa.array(values, pa.float64())}
