"""What a run costs once start-up is set apart: each GPU's idle time, split by what the host was in.

The steady part runs from the launch of a GPU's first kernel to the end of its last work.
"""

from __future__ import annotations

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from rocprof_py.analysis import frames, intervals, operations
from rocprof_py.analysis.operations import COPY
from rocprof_py.trace import columns, doubts
from rocprof_py.trace.columns import Ints, Mask, ints
from rocprof_py.trace.model import TraceData, remembered

_POLLS = re.compile(r"(?:hip|cuda)(?:Stream|Event)Query")
"""How often a program polls depends on the host's speed, so polls in a row count as one call."""
_LOADS = re.compile(r"hiprtc|__hipRegister|hip(?:Init|ModuleLoad|ModuleGet|LibraryLoad)")


class Steady(NamedTuple):
    """Times are those of the mean GPU, and count only while it ran nothing."""

    calls: pd.DataFrame
    """By the name of a HIP call: `calls` and `idle_ns`. A first use costs no more than the later ones."""
    in_calls_ns: float
    in_host_code_ns: float


@remembered
def steady(trace: TraceData) -> Steady:
    selected = operations.of(trace)
    work, api = selected.all, selected.all.trace.api
    times = doubts.times(work.trace, "api")
    begin, end, rank = ints(times["begin_ns"]), ints(times["end_ns"]), ints(api["rank"], 0)
    indices, known = columns.codes(api["name"])
    usable = columns.among(api["domain"], "hip") & doubts.plausible(work.trace, "api")
    is_repeat = _repeated_polls(api, usable, begin)
    is_first, is_load = _first_uses(work, begin), columns.matches(api["name"], _LOADS.match)
    if trace.scope:
        usable &= trace.scope.kept["api"]
    parts, in_calls, in_host_code = [], [], []
    for gpu in selected.by_gpu():
        start, last_launch = _bounds(selected, gpu)
        rows = np.flatnonzero(usable & (rank == gpu.rank) & (end > start) & (begin < gpu.window[1]))
        rows = rows[np.argsort(begin[rows], kind="stable")]
        busy = work.begin[gpu.rows], work.end[gpu.rows]
        own_begin, own_end = (np.clip(edge[rows], start, gpu.window[1]) for edge in (begin, end))
        # Where calls of several threads overlap, the time is that of the one which began first.
        own_begin = own_end - intervals.fresh_ns(own_begin, own_end)
        idle_ns = _idle_ns(busy, own_begin, own_end)
        calls = pd.DataFrame({"name": frames.labels(indices[rows], known), "idle_ns": idle_ns})
        usual = (
            calls["idle_ns"].mask(is_first[rows]).groupby(calls["name"], observed=True).transform("median")
        )
        capped = np.where(is_first[rows], np.minimum(idle_ns, usual.fillna(0)), idle_ns)
        calls["idle_ns"] = np.where(is_load[rows], 0, capped)
        # The order of calls decides which are counted, as it does not depend on the host's speed.
        parts.append(calls.assign(calls=~is_repeat[rows])[~is_load[rows] & (begin[rows] <= last_launch)])
        in_calls.append(calls["idle_ns"].sum())
        in_host_code.append(_idle_ns(busy, np.array([start]), np.array([gpu.window[1]]))[0] - idle_ns.sum())
    totals = pd.concat(parts).astype({"name": str}).groupby("name").sum() / len(parts)
    return Steady(totals, float(np.mean(in_calls)), float(np.mean(in_host_code)))


def _repeated_polls(api: pa.Table, usable: Mask, begin: Ints) -> Mask:
    is_poll, found = columns.matches(api["name"], _POLLS.match), np.zeros(api.num_rows, np.bool_)
    if is_poll.any():
        order = np.lexsort((begin, *(ints(api[key]) for key in ("tid", "pid", "rank"))))
        order = order[usable[order]]
        found[order[1:]] = is_poll[order[1:]] & is_poll[order[:-1]]
    return found


def _idle_ns(busy: tuple[Ints, Ints], begin: Ints, end: Ints) -> Ints:
    return end - begin - intervals.overlap_ns(*busy, begin, end)


def _bounds(selected: operations.Selected, gpu: operations.GpuRows) -> tuple[int, int]:
    """When the steady part begins, and when its last work was launched."""
    work = selected.all
    rows = gpu.rows.start + np.flatnonzero(selected.mask[gpu.rows])
    asked = np.where(work.call[rows] >= 0, work.launch[rows], work.begin[rows])
    is_kernel = work.kind[rows] != COPY
    first = int(asked[is_kernel].min() if is_kernel.any() else asked.min())
    return max(first, selected.window[0]) if selected.window else first, int(asked.max())


def _first_uses(work: operations.Operations, begin: Ints) -> Mask:
    """In each process, the first call of each name, and the first to use each kernel, stream and GPU."""
    api = work.trace.api
    found = np.zeros(api.num_rows, np.bool_)

    def mark(calls: Ints, *keys: Ints) -> None:
        order = np.argsort(begin[calls], kind="stable")
        process = [ints(api[key])[calls] for key in ("rank", "pid")]
        found[calls[order[columns.occurrence(columns.group_ids([*process, *keys])[order]) == 0]]] = True

    if (traced := work.call >= 0).any():
        for key in (work.names[0], work.streams()):
            mark(work.call[traced].astype(np.int64), key[traced].astype(np.int64))
    if api.num_rows:
        mark(np.arange(api.num_rows), columns.codes(api["name"])[0].astype(np.int64))
    return found


def is_exact(trace: TraceData) -> bool:
    """Whether no real time is in the timeline: it is simulated, and each call begins as the last ends."""
    whole = trace.scope.whole if trace.scope else trace
    calls = columns.select(whole.api, columns.among(whole.api["domain"], "hip"))
    if not whole.info.simulated or not calls.num_rows:
        return False
    begin, end = ints(calls["begin_ns"]), ints(calls["end_ns"])
    is_one_thread = not columns.group_ids(ints(calls[key]) for key in ("rank", "pid", "tid")).any()
    order = np.argsort(begin, kind="stable")
    return is_one_thread and intervals.union_ns(begin[order], end[order]) == int(end.max() - begin.min())
