"""From the events of a PyTorch trace to the tables."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from rocprof_py import targets
from rocprof_py.formats.io import chrome, fields, grids
from rocprof_py.formats.io.collector import Collector, loose_array, with_unread
from rocprof_py.formats.io.input_file import Source
from rocprof_py.formats.io.json_stream import Block, has
from rocprof_py.formats.kineto import arguments
from rocprof_py.formats.kineto.arguments import Args
from rocprof_py.trace import columns, links
from rocprof_py.trace.columns import Array, Ints, Mask, ints
from rocprof_py.trace.losses import Lost
from rocprof_py.trace.model import Gpu, Rank, TraceData

_TABLES = {
    "kernel": "kernels",
    **dict.fromkeys(("gpu_memcpy", "gpu_memset", "memcpy", "memset"), "copies"),
    **dict.fromkeys(("cuda_runtime", "cuda_driver", "hip_runtime", "runtime"), "api"),
}
_RANGE_KINDS = {
    "user_annotation": "push",
    "cpu_op": "operator",
    "operator": "operator",
    "python_function": "python",
}
_REPEATS = ("trace", "overhead", "gpu_user_annotation", "cuda_sync")
"""Categories that time the profiler itself, or that draw again what others hold."""
_MEMORY_KINDS = {"[memory]": "tensor", "[OutOfMemory]": "failed"}
_AUTOGRAD_ARROWS = ("fwdbwd", "forward_backward")
_STEP = "ProfilerStep#"
_FUSED_CLOCKS = "the ranks of a fused file keep their own clocks, since it does not say how those relate"
_BATCH_BYTES = 6 << 20
_LAST_MICROSECOND = 2**62 // 1000


class _Event(msgspec.Struct, gc=False):
    ph: str = ""
    cat: str = ""
    name: str = ""
    pid: int | str | None = None
    tid: int | str | None = None
    ts: float | None = None
    dur: float | None = None
    id: Any = None
    args: Args | None = None


class _Device(msgspec.Struct, rename="camel"):
    name: str | None = None
    compute_major: int = 0
    compute_minor: int = 0
    num_sms: int | None = None
    gcn_arch_name: str = ""


class _Distributed(msgspec.Struct):
    rank: int | None = None
    world_size: int | None = None


_HEADER = {
    "deviceProperties": list[_Device],
    "distributedInfo": _Distributed,
    "baseTimeNanoseconds": int,
    "host_name": str,
}
_NO_ARGS = Args()


def recognises(source: Source) -> bool:
    return has(source, rb'"(?:traceEvents|schemaVersion|deviceProperties|ph)"')


def read(source: Source) -> TraceData:
    sorter = _Sorter(Collector(source))
    header = chrome.walk(source, _Event, sorter.add, _HEADER)
    sorter.flush()
    trace = with_unread(sorter.collector.trace("PyTorch trace"), source, sorter.unread)
    if not trace.event_count and not header:
        raise source.error("this is not a usable trace: it has no events of rocprof's or of PyTorch's")
    job = header.get("distributedInfo", _Distributed())
    # Times count from the base, or from the epoch in releases that give none.
    rank = Rank(
        job.rank, job.world_size, header.get("host_name", ""), 0, header.get("baseTimeNanoseconds", 0)
    )
    gpus = {(d.name, d.num_sms): _as_gpu(d) for d in header.get("deviceProperties", [])}
    trace = _with_one_numbering(_with_grids(_with_flows(trace, sorter.arrows))).with_info(
        gpus=tuple(gpus.values())
    )
    return _as_fused(trace) if trace.ranks else trace.with_info(ranks=(rank,))


def _with_one_numbering(trace: TraceData) -> TraceData:
    """On ROCm, memory has PyTorch's number for a GPU and work the driver's. A rank's only GPU is both."""
    memory, kernels = trace.allocations, trace.kernels
    if not memory.num_rows:
        return trace
    device, (ranks, devices) = (
        ints(memory["device"]).copy(),
        (ints(kernels[key]) for key in ("rank", "device")),
    )
    for rows, work in columns.groups_of_both([ints(memory["rank"])], [ranks]):
        rows, used = rows[device[rows] >= 0], np.unique(devices[work])
        if len(used) == len(np.unique(device[rows])) == 1 and used[0] >= 0:
            device[rows] = used[0]
    return trace.replace(allocations=columns.with_columns(memory, device=columns.optional(device)))


def _as_fused(trace: TraceData) -> TraceData:
    """Each rank's work is that of the process which made its calls. The file has lost the ranks' headers."""
    tables = {}
    for name in links.OPERATION_TABLES:
        table = trace.tables[name]
        call = columns.lookup([ints(table["rank"])], [ints(trace.api["rank"])])
        tables[name] = columns.with_columns(table, pid=columns.gather(trace.api["pid"], call))
    fused = trace.replace(**tables).with_info(ranks=tuple(map(Rank, trace.ranks)))
    return fused.with_losses(*[Lost.CLOCKS(_FUSED_CLOCKS)] * (len(trace.ranks) > 1))


def _as_gpu(device: _Device) -> Gpu:
    """Other makers' GPUs have the same version numbers, and always a name. AMD's may have none."""
    gpu = Gpu(product=device.name or "", compute_units=device.num_sms)
    architecture = next((product.architecture for product in gpu.candidates()), None)
    if architecture is None and re.search(r"(?i)^$|AMD|Radeon|Instinct", gpu.product):
        architecture = targets.architecture_of((device.compute_major, device.compute_minor), device.num_sms)
    return msgspec.structs.replace(
        gpu, arch=device.gcn_arch_name or (architecture.name if architecture else "")
    )


class _Sorter:
    """Holds events by category until there are enough to be worth converting."""

    def __init__(self, collector: Collector) -> None:
        self.collector = collector
        self.unread: Counter[str] = Counter()
        self.arrows: list[_Event] = []
        self._spans: dict[str, list[_Event]] = defaultdict(list)
        self._memory: list[_Event] = []
        self._held_bytes = 0

    def add(self, block: Block) -> None:
        spans = self._spans
        for event in block.records:
            if (phase := event.ph) == "X":
                spans[event.cat].append(event)
            elif phase in ("s", "f"):
                if event.cat in _AUTOGRAD_ARROWS:
                    self.arrows.append(event)
            elif phase in ("B", "b"):
                self.unread[f"{event.cat} in begin and end pairs"] += 1
            elif event.name in _MEMORY_KINDS:
                self._memory.append(event)
        self._held_bytes += len(block.text)
        if self._held_bytes >= _BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        for category, events in self._spans.items():
            kind = _RANGE_KINDS.get(category.lower())
            if table := "ranges" if kind else _TABLES.get(category.lower()):
                _add_spans(self.collector, table, kind, events)
            elif category.lower() not in _REPEATS:
                self.unread[category] += len(events)
        if self._memory:
            _add_memory(self.collector, self._memory)
        self._spans, self._memory, self._held_bytes = defaultdict(list), [], 0


def _add_spans(collector: Collector, table: str, kind: str | None, events: list[_Event]) -> None:
    raw = _times(events, collector) | {"name": pa.array([event.name for event in events], pa.string())}
    args = [event.args or _NO_ARGS for event in events]
    raw |= arguments.of_ranks(args)
    if table == "ranges":
        if kind != "python":
            raw |= arguments.of_inputs(args, collector.source)
            raw |= arguments.of_autograd(args) | arguments.of_collectives(args)
        kinds = kind
        if (
            kind == "push"
        ):  # The backward pass of a step is launched by other threads than the one that marks it.
            kinds = columns.map_text(raw["name"], lambda name: "start" if name.startswith(_STEP) else kind)
        collector.add(table, _threads(events) | raw | {"kind": kinds})
        return
    raw["correlation_id"] = fields.integers([one.correlation for one in args])
    if table == "api":
        collector.add(table, _threads(events) | raw | {"domain": "hip"})
        return
    raw.pop("pid", None)  # Here it numbers the GPU.
    raw["device"] = arguments.lanes([one.device for one in args])
    raw["stream"] = arguments.lanes([one.stream for one in args])
    if table == "copies":
        collector.add(table, raw | {"bytes": loose_array([one.bytes for one in args])})
    else:
        raw |= arguments.of_launches(args) | arguments.of_collectives(args)
        # Some releases call ROCm's copies and markers kernels too.
        collector.add_operations(collector.converter.table(table, raw))


def _add_memory(collector: Collector, events: list[_Event]) -> None:
    moment, known = _moments_ns(events)
    names = pa.array([event.name for event in events], pa.string())
    raw = dict.fromkeys(("begin_ns", "end_ns"), pa.array(moment, mask=~known)) | _threads(events)
    raw |= {"name": names, "kind": columns.map_text(names, _MEMORY_KINDS.get)}
    args = [event.args or _NO_ARGS for event in events]
    collector.add("allocations", raw | arguments.of_ranks(args) | arguments.of_memory(args))


def _threads(events: list[_Event]) -> dict[str, Array]:
    return {
        "pid": arguments.lanes([event.pid for event in events]),
        "tid": arguments.lanes([event.tid for event in events]),
    }


def _moments_ns(events: list[_Event]) -> tuple[Ints, Mask]:
    """And which are known. Whole microseconds are scaled as integers, or large times would lose digits."""
    times = fields.floats(events, "ts")
    known = np.abs(times) < _LAST_MICROSECOND
    times = np.where(known, times, 0)
    return np.floor(times).astype(np.int64) * 1000 + np.rint(times % 1 * 1000).astype(np.int64), known


def _times(events: list[_Event], collector: Collector) -> dict[str, Array]:
    begin_ns, known = _moments_ns(events)
    duration = fields.floats(events, "dur")
    known &= np.abs(duration) < _LAST_MICROSECOND
    duration = np.where(known, duration, 0)
    whole_ns = np.rint(duration * 1000)
    if (np.abs(fractions := duration * 1000 - whole_ns) > 0.01).any():
        whole_ns += collector.converter.carried(fractions, pa.array([event.name for event in events]))
    end_ns = begin_ns + whole_ns.astype(np.int64)
    return {"begin_ns": pa.array(begin_ns, mask=~known), "end_ns": pa.array(end_ns, mask=~known)}


def _with_flows(trace: TraceData, arrows: list[_Event]) -> TraceData:
    """Each end of an arrow has the thread and the time of an operator that has a sequence number."""
    ranges = trace.ranges
    if not arrows or columns.is_absent(ranges["sequence"]):
        return trace
    places = {"rank": columns.nulls(len(arrows), pa.int64())} | _threads(arrows)
    places |= arguments.of_ranks([arrow.args or _NO_ARGS for arrow in arrows])
    ends = [
        *map(ints, places.values()),
        _moments_ns(arrows)[0],
        np.array([arrow.ph == "f" for arrow in arrows], np.int64),
    ]
    rows = np.flatnonzero(columns.present(ranges["sequence"]))
    found = np.full(ranges.num_rows, -1)
    found[rows] = columns.lookup(
        [ints(ranges[key])[rows] for key in ("rank", "pid", "tid", "begin_ns", "backward")], ends
    )
    flow = columns.gather(arguments.ids([arrow.id for arrow in arrows]), found)
    return trace.replace(ranges=columns.with_columns(ranges, flow=flow))


def _with_grids(trace: TraceData) -> TraceData:
    kernels = trace.kernels
    if columns.is_absent(kernels["grid_x"]):
        return trace
    call = columns.lookup(
        [ints(kernels["rank"]), ints(kernels["correlation_id"])],
        [ints(trace.api["rank"]), ints(trace.api["correlation_id"], -2)],
    )
    sizes = {name: kernels[name] for name in kernels.column_names}
    in_work_items = grids.grid_in_work_items(sizes, columns.gather(trace.api["name"], call))
    return trace.replace(kernels=columns.with_columns(kernels, **in_work_items))
