"""Why the GPU is idle: each gap between its work, with a cause and what the host was doing."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pandas as pd
import pyarrow as pa

from rocprof_py.analysis import frames, intervals, operations
from rocprof_py.trace import columns, doubts, links, nesting
from rocprof_py.trace.columns import Ints
from rocprof_py.trace.model import TraceData, remembered

SHORT_GAP_NS = 30_000
CAUSES = [
    "host wait",
    "kernel wait",
    "dependency",
    "other",
    "unknown",
    "window edge",
    "before unselected work",
]
HOST_WAIT, KERNEL_WAIT, DEPENDENCY, OTHER, UNKNOWN, EDGE, UNSELECTED = range(len(CAUSES))
_GAPS_AT_ONCE = 1 << 20
HOST_CODE, HOST_CODE_OR_MPI = "host code", "host code or untraced MPI"


class Gaps(NamedTuple):
    begin: Ints
    end: Ints
    following: npt.NDArray[np.int32]
    """The operation that ends each gap. For a gap at the end of the window, the last one."""
    cause: npt.NDArray[np.int8]


@remembered
def find_gaps(trace: TraceData) -> Gaps:
    selected = operations.of(trace)
    work = selected.all
    parts = []
    for gpu in selected.by_gpu():
        start, stop = gpu.window
        begin = np.append(start, np.clip(np.maximum.accumulate(work.end[gpu.rows]), start, stop))
        end = np.append(np.clip(work.begin[gpu.rows], start, stop), stop)
        position = np.flatnonzero(end > begin)
        begin, end = begin[position], end[position]
        following = np.minimum(gpu.rows.start + position, gpu.rows.stop - 1).astype(np.int32)
        launch, awaited = work.launch[following], work.awaited[following]
        tests = {
            EDGE: gpu.rows.start + position == gpu.rows.stop,
            UNSELECTED: ~selected.mask[following] & (work.begin[following] < stop),
            UNKNOWN: launch < 0,
            HOST_WAIT: launch > begin,
            DEPENDENCY: (awaited >= 0) & (work.end[awaited] >= begin),
            KERNEL_WAIT: end - begin < SHORT_GAP_NS,
        }
        cause = np.select(list(tests.values()), np.array(list(tests), np.int8), np.int8(OTHER))
        parts.append((begin, end, following, cause))
    return Gaps(*map(np.concatenate, zip(*parts, strict=True)))


def starved(trace: TraceData) -> columns.Mask:
    """Which gaps an earlier launch would have closed.

    Those are the host waits, and the kernel waits before work that was launched too recently to be ready.
    """
    gaps = find_gaps(trace)
    is_recent = gaps.end - operations.of(trace).all.launch[gaps.following] < SHORT_GAP_NS
    late: columns.Mask = (gaps.cause == HOST_WAIT) | ((gaps.cause == KERNEL_WAIT) & is_recent)
    return late


@remembered
def may_be_in_mpi(trace: TraceData) -> bool:
    """Whether it is of a parallel job, and shows no way in which the ranks communicate."""
    work = operations.of(trace, required=False).all
    whole = work.trace
    is_job = len(whole.ranks) > 1 or any((rank.size or 1) > 1 for rank in whole.info.ranks)
    return is_job and not whole.mpi.num_rows and not (work.kind == operations.COMMUNICATION).any()


def _outside_calls(trace: TraceData) -> str | None:
    """What a host that is in no traced call is doing, if calls were traced."""
    if not columns.among(operations.of(trace).all.trace.api["domain"], "hip").any():
        return None
    return HOST_CODE_OR_MPI if may_be_in_mpi(trace) else HOST_CODE


def host_activity(trace: TraceData, gaps: Gaps, chosen: Ints) -> dict[str, pd.Categorical]:
    """The call and the range that were open on the launching thread in the middle of the chosen gaps."""
    work = operations.of(trace).all
    whole = work.trace

    def open_at(*layers: tuple[str, columns.Mask], otherwise: str | None) -> pd.Categorical:
        found = np.full(len(chosen), -1, np.int32)
        strings: list[str] = []
        for table, eligible in layers:
            if eligible.any():
                indices, names = columns.codes(whole.tables[table]["name"])
                for start in range(0, len(chosen), _GAPS_AT_ONCE):
                    part, own = chosen[start : start + _GAPS_AT_ONCE], found[start : start + _GAPS_AT_ONCE]
                    middle = gaps.begin[part] + (gaps.end[part] - gaps.begin[part]) // 2
                    threads = work.threads(gaps.following[part])
                    row = links.enclosing(whole.tables[table], eligible, threads, middle, tuple(threads))
                    np.copyto(own, indices[row] + len(strings), where=(own < 0) & (row >= 0))
                strings += names
        return (
            frames.labels(np.where(found < 0, len(strings), found), [*strings, otherwise])
            if otherwise
            else frames.labels(found, strings)
        )

    is_hip = columns.among(whole.api["domain"], "hip")
    calls = (("mpi", np.ones(whole.mpi.num_rows, np.bool_)), ("api", is_hip))
    ranges = (("ranges", columns.among(whole.ranges["kind"], kind)) for kind in ("operator", "push"))
    return {
        "host_call": open_at(*calls, otherwise=_outside_calls(trace)),
        "range": open_at(*ranges, otherwise=None),
    }


def idle_gaps(trace: TraceData, top: int | None = None) -> pd.DataFrame:
    """A row per stretch in which a GPU ran nothing, the longest first. They add up to its idle time.

    The cause is `host wait` if the next work was launched after the gap began, `dependency` if that work
    waited for an event, `kernel wait` for any other gap under 30 µs, and `unknown` without launch times.
    """
    gaps, work = find_gaps(trace), operations.of(trace).all
    length = gaps.end - gaps.begin
    chosen = (
        np.arange(len(length)) if top is None or top >= len(length) else np.argpartition(-length, top)[:top]
    )
    chosen = chosen[np.lexsort((chosen, -length[chosen]))]
    following = gaps.following[chosen]
    gpu = np.searchsorted([rows.stop for *_, rows in work.gpus], following, side="right")
    return pd.DataFrame(
        {
            "rank": np.array([rank for rank, _, _ in work.gpus])[gpu],
            "device": np.array([device for _, device, _ in work.gpus])[gpu],
            "begin_ns": gaps.begin[chosen],
            "end_ns": gaps.end[chosen],
            "duration_ns": length[chosen],
            "cause": frames.labels(gaps.cause[chosen], CAUSES),
            **host_activity(trace, gaps, chosen),
            "next": frames.labels(
                np.where(gaps.cause[chosen] == EDGE, -1, work.names[0][following]), work.names[1]
            ),
        }
    )


def _overlaps(gaps: Gaps, chosen: Ints, begin: Ints, end: Ints) -> tuple[Ints, Ints, Ints]:
    """The gap, the call and the time of each overlap. Where calls overlap, the time is the earlier one's."""
    begin = end - intervals.fresh_ns(begin, end)
    calls = np.arange(len(begin), dtype=np.int32)
    if not (is_fresh := begin < end).all():
        calls, begin, end = calls[is_fresh], begin[is_fresh], end[is_fresh]
    first = np.searchsorted(end, gaps.begin[chosen], side="right").astype(np.int32)
    counts = np.searchsorted(begin, gaps.end[chosen]).astype(np.int32) - first
    gap = np.repeat(chosen, counts)
    call = np.repeat(first - np.cumsum(counts, dtype=np.int32) + counts, counts)
    call += np.arange(len(gap), dtype=np.int32)
    time = np.minimum(end[call], gaps.end[gap])
    time -= np.maximum(begin[call], gaps.begin[gap])
    return gap, calls[call], time


def _in_calls(trace: TraceData, gaps: Gaps, chosen: Ints) -> tuple[Ints, Ints, Ints, list[str]]:
    """Each overlap of a chosen gap with a call on the launching thread: the gap, the call's name, the time.

    The names are numbers in the list. A call within another counts for the outer one.
    """
    work = operations.of(trace).all
    whole, keys = work.trace, ("rank", "pid", "tid")
    usable = {
        "mpi": doubts.plausible(whole, "mpi"),
        "api": doubts.plausible(whole, "api") & columns.among(whole.api["domain"], "hip"),
    }
    mpi, api = (columns.codes(whole.tables[table]["name"]) for table in usable)
    name = np.concatenate([mpi[0][usable["mpi"]], api[0][usable["api"]] + len(mpi[1])])

    def of_calls(key: str) -> Ints:
        parts = [columns.select(whole.tables[table].select([key]), rows) for table, rows in usable.items()]
        return columns.ints(pa.concat_tables(parts)[key])

    begin, end, threads = of_calls("begin_ns"), of_calls("end_ns"), work.threads(gaps.following[chosen])
    parts: list[tuple[Ints, ...]] = [(np.zeros(0, np.int32),) * 3]
    for calls, own in columns.groups_of_both(list(map(of_calls, keys)), [threads[key] for key in keys]):
        calls = calls[nesting.outermost_first(begin[calls], end[calls])]
        gap, call, time = _overlaps(gaps, chosen[own], begin[calls], end[calls])
        parts.append((gap, name[calls][call], time))
    gap, names, time = map(np.concatenate, zip(*parts, strict=True))
    return gap, names, time, mpi[1] + api[1]


@remembered
def idle_causes(trace: TraceData) -> pd.DataFrame:
    """Idle time by cause and, where the host was late, by what the host was doing.

    A gap's time is split among the calls that it overlaps, and it counts in `gaps` for its longest part.
    """
    gaps = find_gaps(trace)
    is_late = np.isin(gaps.cause, (HOST_WAIT, OTHER))
    gap, call, time, calls = _in_calls(trace, gaps, np.flatnonzero(is_late).astype(np.int32))
    names = ["", _outside_calls(trace) or "", *calls]
    rest = gaps.end - gaps.begin
    np.subtract.at(rest, gap, time)
    causes = gaps.cause.astype(np.int32) * len(names)
    owner, group = causes + (is_late & bool(names[1])), causes[gap] + call + 2
    total, longest = np.zeros((2, len(CAUSES) * len(names)), np.int64)
    for groups, times in ((owner, rest), (group, time)):
        np.add.at(total, groups, times)
        np.maximum.at(longest, groups, times)
    np.maximum.at(rest, gap, time)
    is_most = time == rest[gap]
    owner[gap[is_most]] = group[is_most]
    count = np.bincount(owner, minlength=len(total))
    used = np.flatnonzero(total)
    frame = pd.DataFrame(
        {
            "cause": [CAUSES[number // len(names)] for number in used],
            "host_call": [names[number % len(names)] or None for number in used],
            "gaps": count[used],
            "total_ns": total[used],
            "max_ns": longest[used],
            "percent": 100 * frames.ratio(total[used], total.sum()),
        }
    )
    return frames.largest_first(frame, "total_ns")
