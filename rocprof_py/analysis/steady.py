"""What a run costs once start-up is set apart: each GPU's idle time, split by what the host was in.

The steady part runs from the launch of the program's first kernel on a GPU to the end of the last work there,
or of the last kernel if the kernels repeat.
Idle time within it is still one-time if it is spent loading code, or is that by which the first use of a
call, a kernel or a stream exceeds the later ones. The same goes for the first step from one operation to
another, for a long gap at a step that does not recur, and for a pause before the main loop has warmed up or
after it has ended.
"""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pandas as pd
import pyarrow as pa

from rocprof_py.analysis import frames, idle, intervals, iterations, operations
from rocprof_py.analysis.operations import COPY
from rocprof_py.trace import columns, doubts
from rocprof_py.trace.columns import Ints, Mask, ints
from rocprof_py.trace.model import TraceData, remembered

HOST_WORK_NS = 250_000
"""Host code that takes longer does something of its own, and is not the overhead of a launch."""
POLLS = re.compile(r"(?:hip|cuda)(?:Stream|Event)Query")
"""How often a program polls depends on the host's speed, so polls in a row count as one call."""
_LOADS = re.compile(r"hiprtc|__hipRegister|hip(?:Init|ModuleLoad|ModuleGet|LibraryLoad)")
_UNUSUAL_RATIO = 4
Spans = tuple[Ints, Ints]


class Calls(NamedTuple):
    """The HIP calls of a GPU's rank, in order. Where threads overlap, the time is the earlier call's."""

    rows: Ints
    begin: Ints
    end: Ints
    is_once: Mask
    """First uses and loads."""
    idle_ns: Ints
    """While the GPU ran nothing, less what is one-time."""
    latency_ns: Ints
    """The part of that in which the next work was already launched."""


class Idle(NamedTuple):
    """A GPU's gaps, with their time outside HIP calls, less what is one-time."""

    gaps: idle.Gaps
    latency_ns: Ints
    mpi_ns: Ints
    host_ns: Ints
    pause_ns: Ints
    """Time far beyond what is usual at that step of the program."""
    unknown_ns: Ints


class Part(NamedTuple):
    gpu: operations.GpuRows
    start_ns: int
    stop_ns: int
    last_launch_ns: int
    kernels: Ints
    """The program's own, among the operations."""
    repeats: bool
    loop: iterations.Loop | None
    calls: Calls
    between: Idle
    mpi: Spans

    @property
    def idle_ns(self) -> int:
        return int(self.calls.idle_ns.sum() + sum(times.sum() for times in self.between[1:]))


class Steady(NamedTuple):
    """Times are those of the mean GPU, and count only while it ran nothing."""

    calls: pd.DataFrame
    """By the name of a HIP call: `calls` and `idle_ns`. A first use costs no more than the later ones."""
    in_calls_ns: float
    in_host_code_ns: float


@remembered
def steady(trace: TraceData) -> Steady:
    work = operations.of(trace).all
    api = work.trace.api
    indices, known = columns.codes(api["name"])
    begin = ints(doubts.times(work.trace, "api")["begin_ns"])
    is_repeat = _repeated_polls(api, _usable(work.trace), begin)
    is_load = columns.matches(api["name"], _LOADS.match)
    each, in_calls, in_host_code = [], [], []
    for part in parts(trace):
        rows = part.calls.rows
        kept = trace.scope.kept["api"][rows] if trace.scope else np.ones(len(rows), np.bool_)
        calls = {"name": frames.labels(indices[rows], known), "idle_ns": part.calls.idle_ns}
        # The order of calls decides which are counted, as it does not depend on the host's speed.
        counted = kept & ~is_load[rows] & (begin[rows] <= part.last_launch_ns)
        each.append(pd.DataFrame(calls).assign(calls=~is_repeat[rows])[counted])
        in_calls.append(part.calls.idle_ns[kept].sum())
        in_host_code.append(part.idle_ns - in_calls[-1])
    totals = pd.concat(each).astype({"name": str}).groupby("name").sum() / len(each)
    return Steady(totals, float(np.mean(in_calls)), float(np.mean(in_host_code)))


@remembered
def parts(trace: TraceData) -> list[Part]:
    """The steady part of each GPU."""
    selected = operations.of(trace)
    work, api = selected.all, selected.all.trace.api
    times = doubts.times(work.trace, "api")
    usable, is_first = _usable(work.trace), _first_uses(work, ints(times["begin_ns"]))
    found = []
    for gpu in selected.by_gpu():
        start, last_launch = _bounds(selected, gpu)
        kernels = iterations.kernels_of(selected, gpu)
        loop, mpi = iterations.main_loop(work, kernels), _mpi_spans(work.trace, gpu.rank)
        repeats = iterations.repeats(work, kernels)
        stop = min(gpu.window[1], int(work.end[kernels].max())) if repeats else gpu.window[1]
        gaps, waiting = _gaps(work, gpu, start, stop)
        rows, spans = _within(times, usable & (ints(api["rank"], 0) == gpu.rank), start, stop)
        between = _between(gaps, waiting, spans, mpi, _steps(work, gpu, gaps), loop)
        calls = _calls(api, rows, spans, is_first[rows], gaps, waiting)
        found.append(
            Part(gpu, start, stop, last_launch, compact(kernels), repeats, loop, calls, between, mpi)
        )
    return found


def compact(values: Ints) -> Ints:
    """The same numbers in less memory, to be kept. They leave room for a few to be added."""
    if not values.any():
        return np.broadcast_to(np.int32(0), len(values))
    return values.astype(np.int32) if -(2**28) < values.min() <= values.max() < 2**28 else values


def _within(times: pa.Table, eligible: Mask, start: int, stop: int) -> tuple[Ints, Spans]:
    begin, end = ints(times["begin_ns"]), ints(times["end_ns"])
    rows = np.flatnonzero(eligible & (end > start) & (begin < stop))
    rows = compact(rows[np.argsort(begin[rows], kind="stable")])
    return rows, (np.clip(begin[rows], start, stop), np.clip(end[rows], start, stop))


def _calls(api: pa.Table, rows: Ints, spans: Spans, is_first: Mask, gaps: idle.Gaps, waiting: Ints) -> Calls:
    own = spans[1] - intervals.fresh_ns(*spans), spans[1]
    idle_ns = intervals.overlap_ns(gaps.begin, gaps.end, *own)
    usual_ns = medians(idle_ns, columns.codes(api["name"])[0][rows], ~is_first)
    np.minimum(idle_ns, usual_ns, out=idle_ns, where=is_first)
    is_load = columns.matches(api["name"], _LOADS.match)[rows]
    idle_ns = compact(idle_ns * ~is_load)
    latency_ns = compact(np.minimum(intervals.overlap_ns(waiting, gaps.end, *own), idle_ns))
    return Calls(rows, *own, is_first | is_load, idle_ns, latency_ns)


def medians(values: Ints, keys: npt.NDArray[Any], counted: Mask) -> Ints:
    """For each value, the median of the counted ones with its key, or 0 if there are none."""
    counts = np.bincount(keys[counted], minlength=int(keys.max(initial=0)) + 1)
    # One sort orders both, with the key in the high bits. The rest hold at least a minute.
    most = 2 ** (63 - len(counts).bit_length()) - 1
    packed = np.append(
        keys[counted].astype(np.int64) * (most + 1) + values[counted].astype(np.int64).clip(0, most), 0
    )
    packed[:-1].sort()
    firsts = np.cumsum(counts) - counts
    middles = (packed[firsts + (counts - 1) // 2] & most) + (packed[firsts + counts // 2] & most)
    return np.take(compact(middles // 2 * (counts > 0)), keys)


def unusual(values: Ints, steps: Ints) -> tuple[Ints, Ints]:
    """What is one-time in each time, and what is a pause, going by the other times of the same step."""
    counts, is_first = np.bincount(steps), np.zeros(len(steps), np.bool_)
    is_first[columns.first_rows(steps)] = True
    recurs, usual = (counts > iterations.MIN_ITERATIONS)[steps], medians(values, steps, ~is_first)
    least = np.where(counts > 1, np.iinfo(np.int64).max, 0)
    np.minimum.at(least, steps[~recurs], values[~recurs].astype(np.int64))
    usual = np.where(recurs, usual, least[steps])
    is_far = (values > _UNUSUAL_RATIO * usual) & (values > usual + HOST_WORK_NS)
    excess = intervals.at_least_zero(values - usual)
    return compact(excess * np.where(recurs, is_first, is_far)), compact(
        excess * (recurs & is_far & ~is_first)
    )


def _gaps(
    work: operations.Operations, gpu: operations.GpuRows, start: int, stop: int
) -> tuple[idle.Gaps, Ints]:
    """The gaps between two times, and from when in each the GPU only waited for launched work to begin."""
    begin = np.append(start, np.clip(np.maximum.accumulate(work.end[gpu.rows]), start, stop))
    end = np.append(np.clip(work.begin[gpu.rows], start, stop), stop)
    position = np.flatnonzero(end > begin)
    begin, end = begin[position], end[position]
    following = np.minimum(gpu.rows.start + position, gpu.rows.stop - 1)
    is_short = end - begin < idle.SHORT_GAP_NS
    asked = np.where(work.launch[following] >= 0, work.call_end(following), np.where(is_short, begin, end))
    asked = np.where(gpu.rows.start + position == gpu.rows.stop, end, asked)
    cause = np.select(
        [asked <= begin, work.call[following] < 0], [idle.KERNEL_WAIT, idle.UNKNOWN], idle.HOST_WAIT
    )
    gaps = idle.Gaps(begin, end, following.astype(np.int32), cause.astype(np.int8))
    return gaps, np.clip(asked, np.maximum(begin, end - idle.SHORT_GAP_NS), end)


def _steps(work: operations.Operations, gpu: operations.GpuRows, gaps: idle.Gaps) -> Ints:
    """A step is told by the operations on its two sides, and by whether the host came late to it."""
    names, is_late = work.names[0], gaps.cause != idle.KERNEL_WAIT
    before = np.where(gaps.following > gpu.rows.start, names[gaps.following - 1], -1)
    return compact(columns.group_ids([before, names[gaps.following], is_late.astype(np.int8)]))


def _between(
    gaps: idle.Gaps, waiting: Ints, calls: Spans, mpi: Spans, steps: Ints, loop: iterations.Loop | None
) -> Idle:
    def outside(spans: Spans, *begins: Ints) -> list[Ints]:
        covered = intervals.Union(*spans)
        free_ns = gaps.end - covered.before(gaps.end)
        return [compact(free_ns - begin + covered.before(begin)) for begin in begins]

    is_warm = (gaps.following > loop.starts[1]) & (gaps.following <= loop.last) if loop else True
    either = intervals.merged(calls, mpi) if len(mpi[0]) else calls
    latency_ns, free_ns = outside(either, waiting, gaps.begin)
    mpi_ns = np.zeros(len(steps), np.int64)
    if len(mpi[0]):
        mpi_ns += outside(calls, gaps.begin)[0] - free_ns
        once_ns, pause_ns = unusual(mpi_ns, steps)
        mpi_ns -= once_ns + np.where(is_warm, 0, pause_ns)
    once_ns, pause_ns = unusual(free_ns - latency_ns, steps)
    usual_ns, is_hosts = free_ns - latency_ns - once_ns - pause_ns, gaps.cause == idle.HOST_WAIT
    times = (latency_ns, mpi_ns, usual_ns * is_hosts, pause_ns * is_warm, usual_ns * ~is_hosts)
    return Idle(gaps, *map(compact, times))


def _usable(trace: TraceData) -> Mask:
    usable: Mask = columns.among(trace.api["domain"], "hip") & doubts.plausible(trace, "api")
    return usable


def _mpi_spans(trace: TraceData, rank: int) -> Spans:
    rows = np.flatnonzero(doubts.plausible(trace, "mpi") & (ints(trace.mpi["rank"], 0) == rank))
    return intervals.merged((ints(trace.mpi["begin_ns"])[rows], ints(trace.mpi["end_ns"])[rows]))


def _repeated_polls(api: pa.Table, usable: Mask, begin: Ints) -> Mask:
    is_poll, found = columns.matches(api["name"], POLLS.match), np.zeros(api.num_rows, np.bool_)
    if is_poll.any():
        order = np.lexsort((begin, *(ints(api[key]) for key in ("tid", "pid", "rank"))))
        order = order[usable[order]]
        found[order[1:]] = is_poll[order[1:]] & is_poll[order[:-1]]
    return found


def _bounds(selected: operations.Selected, gpu: operations.GpuRows) -> tuple[int, int]:
    """When the steady part begins, and when its last work was launched."""
    work = selected.all
    rows = gpu.rows.start + np.flatnonzero(selected.mask[gpu.rows])
    asked = np.where(work.call[rows] >= 0, work.launch[rows], work.begin[rows])
    kinds = (work.is_programs[rows], work.kind[rows] != COPY, np.ones(len(rows), np.bool_))
    first = int(asked[next(kind for kind in kinds if kind.any())].min())
    return max(first, selected.window[0]) if selected.window else first, int(asked.max())


def _first_uses(work: operations.Operations, begin: Ints) -> Mask:
    """In each process, the first call of each name, and the first to use each kernel, stream and GPU.

    So is the making of a stream, unless streams are also destroyed while there is work left to launch.
    """
    api = work.trace.api
    found = np.zeros(api.num_rows, np.bool_)

    process = columns.group_ids(ints(api[key]) for key in ("rank", "pid"))

    def mark(calls: Ints, *keys: Ints) -> None:
        order = np.argsort(begin[calls], kind="stable")
        for key in keys:
            found[calls[order[columns.first_rows(columns.group_ids([process[calls], key])[order])]]] = True

    traced = work.call >= 0
    mark(work.call[traced], work.names[0][traced], work.streams[traced])
    mark(np.arange(api.num_rows), columns.codes(api["name"])[0])
    destroys = columns.matches(api["name"], lambda name: "StreamDestroy" in name)
    if not (begin[destroys] < work.launch.max(initial=-1)).any():
        found |= columns.matches(api["name"], lambda name: "StreamCreate" in name)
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
