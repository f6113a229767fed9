"""The JSON traces of PyTorch's profiler."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from rocprof_py import targets
from rocprof_py.formats.io import chrome, grids
from rocprof_py.formats.io.collector import Collector, loose_array, with_unread
from rocprof_py.formats.io.input_file import Source
from rocprof_py.formats.io.json_stream import Block, has
from rocprof_py.trace import columns
from rocprof_py.trace.columns import Array, ints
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
_LAST_MICROSECOND = 2**62 // 1000


class _Args(msgspec.Struct, frozen=True, gc=False):
    correlation: int | None = None
    device: int | str | None = None
    stream: int | str | None = None
    bytes: int | str | None = None
    grid: list[Any] | str | int | None = None
    block: list[Any] | str | int | None = None


class _Event(msgspec.Struct, gc=False):
    ph: str = ""
    cat: str = ""
    name: str = ""
    pid: int | str | None = None
    tid: int | str | None = None
    ts: float | None = None
    dur: float | None = None
    args: _Args | None = None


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
_NO_ARGS = _Args()


def recognises(source: Source) -> bool:
    return has(source, rb'"(?:traceEvents|schemaVersion|deviceProperties|ph)"')


def read(source: Source) -> TraceData:
    collector = Collector(source)
    unread: Counter[str] = Counter()
    header = chrome.walk(source, _Event, lambda block: _add(collector, block, unread), _HEADER)
    trace = with_unread(collector.trace("PyTorch trace"), source, unread)
    if not trace.event_count and not header:
        raise source.error("this is not a usable trace: it has no events of rocprof's or of PyTorch's")
    job = header.get("distributedInfo", _Distributed())
    # Times count from the base, or from the epoch in releases that give none.
    rank = Rank(
        job.rank, job.world_size, header.get("host_name", ""), 0, header.get("baseTimeNanoseconds", 0)
    )
    gpus = {(d.name, d.num_sms): _as_gpu(d) for d in header.get("deviceProperties", [])}
    return _with_grids(trace).with_info(ranks=(rank,), gpus=tuple(gpus.values()))


def _as_gpu(device: _Device) -> Gpu:
    """Other makers' GPUs have the same version numbers, and always a name. AMD's may have none."""
    gpu = Gpu(product=device.name or "", compute_units=device.num_sms)
    architecture = next((product.architecture for product in gpu.candidates()), None)
    if architecture is None and re.search(r"(?i)^$|AMD|Radeon|Instinct", gpu.product):
        architecture = targets.architecture_of((device.compute_major, device.compute_minor), device.num_sms)
    return msgspec.structs.replace(
        gpu, arch=device.gcn_arch_name or (architecture.name if architecture else "")
    )


def _add(collector: Collector, block: Block, unread: Counter[str]) -> None:
    by_category: dict[str, list[_Event]] = defaultdict(list)
    for event in block.records:
        if event.ph == "X":
            by_category[event.cat].append(event)
        elif event.ph in ("B", "b"):
            unread[f"{event.cat} in begin and end pairs"] += 1
    for category, events in by_category.items():
        kind, table = _RANGE_KINDS.get(category.lower()), _TABLES.get(category.lower(), "ranges")
        if table == "ranges" and kind is None:
            if category.lower() not in _REPEATS:
                unread[category] += len(events)
            continue
        raw = _times(events, collector) | {"name": pa.array([event.name for event in events], pa.string())}
        args = [event.args or _NO_ARGS for event in events]
        if table in ("api", "ranges"):
            raw |= {
                "pid": _ids([event.pid for event in events]),
                "tid": _ids([event.tid for event in events]),
            }
            raw |= {"kind": kind} if kind else {"domain": "hip"}
        else:
            raw |= {
                "device": _ids([one.device for one in args]),
                "stream": _ids([one.stream for one in args]),
            }
        if table != "ranges":
            raw["correlation_id"] = pa.array([one.correlation for one in args], pa.int64())
        if table == "copies":
            raw["bytes"] = loose_array([one.bytes for one in args])
        if table == "kernels":
            raw |= _sizes("grid", [one.grid for one in args]) | _sizes(
                "workgroup", [one.block for one in args]
            )
            # Some releases call ROCm's copies and markers kernels too.
            collector.add_operations(collector.converter.table(table, raw))
        else:
            collector.add(table, raw)


def _times(events: list[_Event], collector: Collector) -> dict[str, Array]:
    """The whole microseconds are scaled as integers, or large times would lose their nanoseconds."""
    begin, duration = (
        np.array(values, np.float64) for values in ([e.ts for e in events], [e.dur for e in events])
    )
    known = (np.abs(begin) < _LAST_MICROSECOND) & (np.abs(duration) < _LAST_MICROSECOND)
    begin, duration = np.where(known, begin, 0), np.where(known, duration, 0)
    begin_ns = np.floor(begin).astype(np.int64) * 1000 + np.rint(begin % 1 * 1000).astype(np.int64)
    whole_ns = np.rint(duration * 1000)
    if (np.abs(fractions := duration * 1000 - whole_ns) > 0.01).any():
        whole_ns += collector.converter.carried(fractions, pa.array([event.name for event in events]))
    end_ns = begin_ns + whole_ns.astype(np.int64)
    return {"begin_ns": pa.array(begin_ns, mask=~known), "end_ns": pa.array(end_ns, mask=~known)}


def _ids(values: list[Any]) -> Array:
    """Some lanes have names where others have numbers."""
    try:
        return pa.array(values, pa.int64())
    except (pa.ArrowException, OverflowError):
        digits = [str(value).removeprefix("stream ") for value in values]
        return pa.array(
            [int(text) if text.isdecimal() and len(text) < 19 else None for text in digits], pa.int64()
        )


def _is_shape(value: object) -> bool:
    return isinstance(value, list) and list(map(type, value)) == [int] * 3


def _sizes(size: str, shapes: list[Any]) -> dict[str, Array]:
    if not any(shapes):
        return {}
    known = np.array([shape if _is_shape(shape) else (-1, -1, -1) for shape in shapes], np.int64)
    return {
        f"{size}_{axis}": columns.optional(known[:, position].copy()) for position, axis in enumerate("xyz")
    }


def _with_grids(trace: TraceData) -> TraceData:
    kernels = trace.kernels
    if columns.is_absent(kernels["grid_x"]):
        return trace
    call = columns.lookup([ints(kernels["correlation_id"])], [ints(trace.api["correlation_id"], -2)])
    sizes = {name: kernels[name] for name in kernels.column_names}
    in_work_items = grids.grid_in_work_items(sizes, columns.gather(trace.api["name"], call))
    return trace.replace(kernels=columns.with_columns(kernels, **in_work_items))
