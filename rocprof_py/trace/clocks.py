"""Puts the clocks of several hosts on that of the lowest rank, by the best evidence that there is."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from rocprof_py.trace import columns, links, selection
from rocprof_py.trace.columns import Ints, ints
from rocprof_py.trace.model import Alignment, Rank, TraceData, concat_tables
from rocprof_py.trace.schema import TIME_COLUMNS
from rocprof_py.trace.totals import timed

Floats = npt.NDArray[np.float64]

SYNCHRONISING = re.compile(r"(?i)MPI_(?:Barrier|Allreduce|Allgather|Alltoall|Reduce_scatter(?:_block)?)")
"""Collectives that no member can leave before the last has entered."""
MAX_DRIFT = 500e-6
"""The most that NTP slews a clock. Crystals differ by a tenth of it."""
_MAX_MARKERS = 256


@dataclass(frozen=True)
class Evidence:
    """What one rank's trace says about its clock. It is small, whatever the size of the trace."""

    rank: Rank
    span: tuple[int, int] | None
    meetings: pa.Table
    """Its synchronising collectives."""
    markers: dict[str, int]
    """When each of its first few markers first ended."""


def synchronising(mpi: pa.Table) -> columns.Mask:
    """An empty collective may return at once, so it proves nothing."""
    has_data: columns.Mask = (ints(mpi["bytes"]) != 0) | columns.among(mpi["name"], "MPI_Barrier")
    return (
        columns.matches(mpi["name"], SYNCHRONISING.fullmatch)
        & columns.present(mpi["sequence"])
        & timed(mpi)
        & has_data
    )


def evidence(trace: TraceData) -> Evidence:
    ranges = columns.select(
        trace.ranges, timed(trace.ranges) & columns.among(trace.ranges["kind"], "mark", "push", "start")
    )
    indices, names = columns.codes(ranges["name"])
    end = ints(ranges["end_ns"])
    order = np.argsort(end, kind="stable")
    first = order[np.sort(np.unique(indices[order], return_index=True)[1])[:_MAX_MARKERS]]
    markers = {names[index]: int(time) for index, time in zip(indices[first], end[first], strict=True)}
    meetings = trace.mpi.select(["communicator", "sequence", "begin_ns", "end_ns"]).filter(
        synchronising(trace.mpi)
    )
    return Evidence(next(iter(trace.info.ranks), Rank()), selection.span(trace), meetings, markers)


def align(ranks: list[Evidence]) -> tuple[Alignment, ...]:
    """An alignment per clock. Ranks on one host share a clock, and a rank of no known host has its own."""
    hosts: dict[object, list[Evidence]] = defaultdict(list)
    for known in ranks:
        if known.span:
            hosts[known.rank.host or known.rank.rank].append(known)
    if not hosts:
        return ()
    reference, *others = (_Clock(members) for members in hosts.values())
    method = "reference" if others else "one host"
    alignments = [Alignment(reference.ranks, method, uncertainty_ns=0)]
    for clock in others:
        methods = (_by_collectives, _by_wall_clocks, _by_marker, _as_they_are, _by_first_events)
        alignments.append(next(filter(None, (method(reference, clock) for method in methods))))
    return tuple(alignments)


class _Clock:
    def __init__(self, members: list[Evidence]) -> None:
        self.members = members
        self.ranks = tuple(member.rank.rank or 0 for member in members)
        spans = [member.span for member in members if member.span]
        self.first_ns, self.last_ns = min(low for low, _ in spans), max(high for _, high in spans)
        calls = concat_tables("mpi", (member.meetings for member in members))
        keys = [ints(calls["communicator"]), ints(calls["sequence"])]
        meeting = columns.group_ids(keys)
        self.keys = [key[np.unique(meeting, return_index=True)[1]] for key in keys]
        self.last_entry, self.first_exit = meeting_bounds(
            meeting, ints(calls["begin_ns"]), ints(calls["end_ns"])
        )

    @property
    def wall_offset_ns(self) -> int | None:
        pairs = ((member.rank.wall_ns, member.rank.clock_ns) for member in self.members)
        return next((wall - clock for wall, clock in pairs if wall is not None and clock is not None), None)


def meeting_bounds(meeting: Ints, begin: Ints, end: Ints) -> tuple[Ints, Ints]:
    """For each collective, its last entry and its first exit."""
    count = int(meeting.max(initial=-1)) + 1
    last_entry, first_exit = np.full(count, np.iinfo(np.int64).min), np.full(count, np.iinfo(np.int64).max)
    np.maximum.at(last_entry, meeting, begin)
    np.minimum.at(first_exit, meeting, end)
    return last_entry, first_exit


def _by_collectives(reference: _Clock, clock: _Clock) -> Alignment | None:
    """Each shared collective bounds the offset from both sides. Fit a line to the exits, within those."""
    theirs = columns.lookup(clock.keys, reference.keys)
    ours = np.flatnonzero(theirs >= 0)
    if not len(ours):
        return None
    ours = ours[np.argsort(clock.first_exit[ours], kind="stable")]
    theirs = theirs[ours]
    # Doubles cannot hold whole timestamps, so work relative to a first estimate.
    differences = reference.first_exit[theirs] - clock.first_exit[ours]
    rough = int(np.sort(differences)[len(ours) // 2])
    exits, entries = (
        (times[ours] - clock.first_ns).astype(np.float64) for times in (clock.first_exit, clock.last_entry)
    )
    lowest = (reference.last_entry[theirs] - clock.first_exit[ours] - rough).astype(np.float64)
    highest = (reference.first_exit[theirs] - clock.last_entry[ours] - rough).astype(np.float64)

    def offsets(drift: float) -> tuple[float, float]:
        return float((lowest - drift * exits).max()) - 1, float((highest - drift * entries).min()) + 1

    residuals = (differences - rough).astype(np.float64)
    drift = _robust_slope(exits, residuals)
    drifts = _feasible_drifts(offsets)
    if drifts is None:
        offset = float(np.median(residuals - drift * exits))
        return Alignment(
            clock.ranks,
            "collectives, which contradict each other",
            rough + round(offset),
            drift * 1e6,
            clock.first_ns,
        )
    drift = float(np.clip(drift, *drifts))
    offset = float(np.clip(np.median(residuals - drift * exits), *offsets(drift)))
    if not clock.members[0].rank.host and offsets(0)[0] <= -rough <= offsets(0)[1]:
        offset, drift = -rough, 0.0  # As far as anyone can tell it is the same clock, so leave it exact.
    # The lines that fit all bounds are furthest from ours at the ends of the trace, at the extreme drifts.
    errors = [
        abs(other_offset - offset + (other_drift - drift) * time)
        for other_drift in drifts
        for other_offset in offsets(other_drift)
        for time in (0, clock.last_ns - clock.first_ns)
    ]
    return Alignment(
        clock.ranks, "collectives", rough + round(offset), drift * 1e6, clock.first_ns, round(max(errors)) + 2
    )


def _robust_slope(times: Floats, values: Floats) -> float:
    """The median slope between points half the series apart."""
    half = len(times) // 2
    run, rise = times[half : 2 * half] - times[:half], values[half : 2 * half] - values[:half]
    if half < 2 or not (run > 0).any():
        return 0.0
    return float(np.clip(np.median(rise[run > 0] / run[run > 0]), -MAX_DRIFT, MAX_DRIFT))


def _feasible_drifts(offsets: Callable[[float], tuple[float, float]]) -> tuple[float, float] | None:
    """The drifts for which some offset fits every bound. The room for the offset is concave in the drift."""

    def room(drift: float) -> float:
        low, high = offsets(drift)
        return high - low

    left, right = -MAX_DRIFT, MAX_DRIFT
    for _ in range(60):
        if room(inside := (left + right) / 2) >= 0:
            break
        third = (right - left) / 3
        left, right = (
            (left + third, right) if room(left + third) < room(right - third) else (left, right - third)
        )
    else:
        return None

    def edge(outside: float) -> float:
        fits = inside
        for _ in range(0 if room(outside) >= 0 else 36):
            middle = (fits + outside) / 2
            fits, outside = (middle, outside) if room(middle) >= 0 else (fits, middle)
        return outside

    return edge(-MAX_DRIFT), edge(MAX_DRIFT)


def _by_wall_clocks(reference: _Clock, clock: _Clock) -> Alignment | None:
    """As good as the hosts' time service, which the trace does not record."""
    if reference.wall_offset_ns is None or clock.wall_offset_ns is None:
        return None
    return Alignment(clock.ranks, "wall clocks", clock.wall_offset_ns - reference.wall_offset_ns)


def _overlap(reference: _Clock, clock: _Clock) -> bool:
    return clock.first_ns <= reference.last_ns and reference.first_ns <= clock.last_ns


def _may_be_one_host(reference: _Clock, clock: _Clock) -> bool:
    """Hosts count from their own boot, so two of them seldom agree to within the length of a run."""
    return _overlap(reference, clock) and not (reference.members[0].rank.host and clock.members[0].rank.host)


def _by_marker(reference: _Clock, clock: _Clock) -> Alignment | None:
    theirs, ours = reference.members[0].markers, clock.members[0].markers
    shared = sorted(
        (name for name in theirs if name in ours), key=lambda name: not re.search("(?i)barrier|sync", name)
    )
    if not shared or _may_be_one_host(reference, clock):
        return None
    return Alignment(
        clock.ranks, f"the marker {shared[0]!r}, which erases skew", theirs[shared[0]] - ours[shared[0]]
    )


def _as_they_are(reference: _Clock, clock: _Clock) -> Alignment | None:
    if not _may_be_one_host(reference, clock):
        return None
    return Alignment(clock.ranks, "none: the times overlap, so one clock is assumed")


def _by_first_events(reference: _Clock, clock: _Clock) -> Alignment:
    return Alignment(clock.ranks, "first events, which erases skew", reference.first_ns - clock.first_ns)


def mapped(times: Ints, alignment: Alignment) -> Ints:
    drift: Ints = np.rint((times - alignment.origin_ns) * (alignment.drift_ppm / 1e6)).astype(np.int64)
    return times + alignment.offset_ns + drift


def applied(trace: TraceData, alignment: Alignment) -> TraceData:
    """One rank's trace on the reference clock.

    Events keep their measured durations, so that statistics do not change in merging. Only MPI calls
    stretch with the drift, since both of their ends must agree with other ranks.
    """
    if not alignment.offset_ns and not alignment.drift_ppm:
        return trace

    def moved(table: pa.Table) -> pa.Table:
        stretches = "communicator" in table.column_names
        begin = ints(columns.first_of(table["begin_ns"], table["end_ns"]), alignment.origin_ns)
        changes = {}
        for name in TIME_COLUMNS:
            if name in table.column_names and not columns.is_absent(table[name]):
                times = ints(table[name], alignment.origin_ns)
                times = mapped(times, alignment) if stretches else times + (mapped(begin, alignment) - begin)
                changes[name] = pa.array(times, mask=~columns.present(table[name]))
        return columns.with_columns(table, **changes)

    return trace.map_tables(moved)


def violations(trace: TraceData) -> int:
    """Messages that arrive before they are sent, and collectives that a rank leaves before all entered."""
    sends, receives = links.matched_messages(trace)
    early = ints(trace.messages["end_ns"])[receives] < ints(trace.messages["begin_ns"])[sends]
    calls = columns.select(trace.mpi, synchronising(trace.mpi))
    meeting = columns.group_ids([ints(calls["communicator"]), ints(calls["sequence"])])
    last_entry, first_exit = meeting_bounds(meeting, ints(calls["begin_ns"]), ints(calls["end_ns"]))
    return int(early.sum() + (first_exit < last_entry).sum())
