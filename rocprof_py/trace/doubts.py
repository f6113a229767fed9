"""Timestamps that cannot be true: which they are, and what can still be said of their events.

The tables keep what the file states. Whatever adds up durations or draws a timeline asks here first.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rocprof_py.trace import columns, links
from rocprof_py.trace.columns import Ints, Mask, ints
from rocprof_py.trace.losses import Loss, Lost
from rocprof_py.trace.model import TraceData, remembered
from rocprof_py.trace.schema import EVENT_TABLES
from rocprof_py.trace.totals import timed

CLOCK_SLACK_NS = 1_000_000
"""GPU times are converted to the host's clock with an error of microseconds. A millisecond is a fault."""
_SECOND_NS = 10**9
_DAY_NS = 86_400 * _SECOND_NS
_NEVER = np.iinfo(np.int64).max
_SPANNED = 3
"""Neighbours in a stream overlap a little in real traces, but none lasts through this many others."""

_UNKNOWN = "their durations are unknown"
_BOUNDED = f"{_UNKNOWN}, and timelines show them as long as they can have been"
_MOVED = "they keep their durations, and timelines move them to where they can have been"
_STATED = "no other duration is known, so statistics repeat these, which are too long"


class _Fault(NamedTuple):
    """Events of one table that are wrong in one way."""

    problem: str
    outcome: str
    rows: Ints
    begin: Ints
    end: Ints
    """With `begin`, where to draw them."""

    @property
    def has_a_place(self) -> bool:
        return self.outcome in (_MOVED, _BOUNDED)

    def only(self, chosen: Mask) -> _Fault:
        return self._replace(rows=self.rows[chosen], begin=self.begin[chosen], end=self.end[chosen])


def plausible(trace: TraceData, table: str) -> Mask:
    """Which events have a place on a timeline, at their `times`."""
    return _without(trace, table, [fault for fault in _faults(trace, table) if not fault.has_a_place])


def measured(trace: TraceData, table: str, *, or_stated: bool = False) -> Mask:
    """Which events have a duration to believe.

    `or_stated` is for statistics, which repeat the profiler's own total where there is nothing else to give.
    """
    kept = (_MOVED, _STATED) if or_stated else (_MOVED,)
    return _without(trace, table, [fault for fault in _faults(trace, table) if fault.outcome not in kept])


def times(trace: TraceData, table: str) -> pa.Table:
    """The columns `begin_ns` and `end_ns`, with the nearest possible times in place of the impossible."""
    events = trace.tables[table].select(["begin_ns", "end_ns"])
    if not (faults := _faults(trace, table)):
        return events
    begin, end = (ints(column).copy() for column in events.columns)
    for fault in faults:
        begin[fault.rows], end[fault.rows] = fault.begin, fault.end
    untimed = ~timed(events)
    return pa.table([pa.array(begin, mask=untimed), pa.array(end, mask=untimed)], schema=events.schema)


def for_totals(trace: TraceData, table: str) -> pa.Table:
    """The table with no end for the events whose durations must stay out of its statistics."""
    events = trace.tables[table]
    if not _faults(trace, table):
        return events
    usable = measured(trace, table, or_stated=True)
    return columns.with_columns(events, end_ns=pa.array(ints(events["end_ns"]), mask=~usable))


def impossible(trace: TraceData) -> list[Loss]:
    return [
        _impossible(table, len(fault.rows), f"{fault.problem}; {fault.outcome}")
        for table in EVENT_TABLES
        for fault in _faults(trace, table)
    ]


def losses(trace: TraceData) -> list[Loss]:
    """The impossible times, and the signs that two clocks disagree."""
    found = impossible(trace)
    if clocks_differ(trace):
        message = "the GPU's events lie far from the host's, so they may come from different clocks or runs"
        return [*found, Lost.CLOCKS(message)]
    for table in links.OPERATION_TABLES:
        events, launched = trace.tables[table], links.launch_times(trace, table)
        lead = np.where(timed(events) & (launched > 0), launched - ints(events["begin_ns"]), 0)
        if len(lead := lead[(lead > 0) & (lead <= CLOCK_SLACK_NS)]):
            problem = f"begin before they were launched, by up to {lead.max():,} ns"
            found.append(_impossible(table, len(lead), problem, Lost.CLOCKS))
    return found


def _impossible(table: str, count: int, problem: str, kind: Lost = Lost.IMPOSSIBLE_TIMES) -> Loss:
    events = f"{table} calls" if table in ("api", "mpi") else table
    return kind(f"impossible timestamps: {count:,} of the {events} {problem}", count)


def clocks_differ(trace: TraceData) -> bool:
    """Whether the GPU's times as a whole are far from the host's, as when they come from two clocks."""
    kernels, api = trace.kernels, trace.api
    first, last = pc.min(kernels["begin_ns"]).as_py(), pc.max(kernels["end_ns"]).as_py()
    host_first, host_last = pc.min(api["begin_ns"]).as_py(), pc.max(api["end_ns"]).as_py()
    if None in (first, last, host_first, host_last):
        return False
    return bool(last < host_first - _SECOND_NS or first > host_last + 10 * _SECOND_NS)


def _without(trace: TraceData, table: str, faults: list[_Fault]) -> Mask:
    usable = timed(trace.tables[table])
    for fault in faults:
        usable[fault.rows] = False
    return usable


def _faults(trace: TraceData, table: str) -> list[_Fault]:
    """A selection is judged by the whole that it was taken from."""
    if trace.scope is None:
        return _all_faults(trace).get(table, [])
    kept, found = trace.scope.kept[table], []
    if kept.sum() != trace.tables[table].num_rows:
        return _all_faults(trace).get(table, [])
    for fault in _all_faults(trace.scope.whole).get(table, []):
        own = fault.only(kept[fault.rows])
        found.append(own._replace(rows=(np.cumsum(kept) - 1)[own.rows]))
    return found


@remembered
def _all_faults(trace: TraceData) -> dict[str, list[_Fault]]:
    tables = [name for name in EVENT_TABLES if not columns.is_absent(trace.tables[name]["end_ns"])]
    if not tables:
        return {}
    one_clock = not clocks_differ(trace)
    extent = _extent(trace, tables, one_clock)
    return {name: list(_Examination(trace, name, extent).faults(one_clock)) for name in tables}


def _extent(trace: TraceData, tables: list[str], one_clock: bool) -> tuple[int, int]:
    """The run's first and last time, without a zero for a time not taken or a few times days away."""
    stated = [trace.tables[name][key] for name in tables for key in ("begin_ns", "end_ns")]
    edges = [edge for column in stated for edge in pc.min_max(column).as_py().values() if edge is not None]
    first, last = min(edges), max(edges)
    if trace.info.simulated or not one_clock or last <= 0 or (first > 0 and last - first < _DAY_NS):
        return first, last
    every = np.concatenate([ints(column) for column in stated])
    pids = np.concatenate([ints(trace.tables[name]["pid"]) for name in tables for _ in range(2)])
    positive = np.sort(every[every > 0])
    run = max(np.split(positive, np.flatnonzero(np.diff(positive) > _DAY_NS) + 1), key=len)
    within = (run[0] <= every) & (every <= run[-1])
    others = pids[~within & (every > 0)]
    if len(others) > max(2, len(positive) // 4) or not np.isin(others, pids[within]).all():
        run = positive  # Those are runs of their own.
    shortest_gap = _SECOND_NS if len(run) > 1 else 3600 * _SECOND_NS
    counts_from_zero = first <= 0 and run[0] < max(1000 * int(run[-1] - run[0]), shortest_gap)
    return max(first, -_DAY_NS) if counts_from_zero else int(run[0]), int(run[-1])


class _Examination:
    """Each test looks at the events of one table that the earlier tests have passed."""

    def __init__(self, trace: TraceData, name: str, extent: tuple[int, int]) -> None:
        self.trace, self.name, self.extent = trace, name, extent
        self.table = trace.tables[name]
        self.begin, self.end = ints(self.table["begin_ns"]), ints(self.table["end_ns"])
        self.sound = timed(self.table)

    def faults(self, one_clock: bool) -> Iterator[_Fault]:
        tests = [self._backwards, self._stray]
        if self.name in ("kernels", "copies") and not self.trace.info.simulated:
            tests += [self._overruns, self._early, self._late] if one_clock else [self._overruns]
        found = []
        for fault in (fault for test in tests for fault in test() if len(fault.rows)):
            self.sound[fault.rows] = False
            found.append(fault)
        for fault in found:
            if fault.outcome == _BOUNDED:
                # A bound may fill a gap between sound events, but it never sets the time axis.
                first = self.begin.min(where=self.sound, initial=_NEVER)
                within = (first <= fault.begin) & (
                    fault.end <= self.end.max(where=self.sound, initial=-_NEVER)
                )
                parts = [fault.only(within), fault.only(~within)._replace(outcome=_UNKNOWN)]
                yield from (part for part in parts if len(part.rows))
            else:
                yield fault

    def _placeless(self, problem: str, wrong: Mask) -> _Fault:
        rows = np.flatnonzero(self.sound & wrong)
        begin, (first, last) = self.begin[rows], self.extent
        moment = np.where((first <= begin) & (begin <= last), begin, self.end[rows].clip(first, last))
        return _Fault(problem, _UNKNOWN, rows, moment, moment)

    def _backwards(self) -> Iterator[_Fault]:
        yield self._placeless("end before they begin", self.end < self.begin)

    def _stray(self) -> Iterator[_Fault]:
        first, last = self.extent
        yield self._placeless("have a time far outside the run", (self.begin < first) | (self.end > last))

    def _overruns(self) -> Iterator[_Fault]:
        """A stream runs its work in order. The kernels of one graph, and copies of two kinds, need not."""
        table = self.table
        if columns.is_absent(table["stream"]) and columns.is_absent(table["queue"]):
            return
        process = "tid" if table["pid"].null_count else "pid"
        keys = [ints(table[key]) for key in ("rank", process, "device", "stream", "queue")]
        keys += [columns.codes(table["name"])[0]] if self.name == "copies" else []
        call = ints(columns.first_of(table["correlation_id"], pa.array(np.arange(table.num_rows))))
        for rows in columns.groups(columns.group_ids(keys)):
            rows = rows[self.sound[rows]]
            rows = rows[np.argsort(self.begin[rows], kind="stable")]
            if (self.end[rows[1:]] < self.end[rows[:-1]]).any():
                yield from self._overruns_in(rows, call[rows])

    def _overruns_in(self, rows: Ints, call: Ints) -> Iterator[_Fault]:
        begin, end = self.begin[rows], self.end[rows]
        outlasted = np.zeros(len(rows), np.int64)
        for step in range(1, _SPANNED + 1):
            outlasted[:-step] += (end[step:] < end[:-step]) & (call[step:] != call[:-step])
        by_far = np.append(end[1:] < end[:-1] - CLOCK_SLACK_NS, False) & (outlasted > 0)
        found = np.flatnonzero((outlasted == _SPANNED) | by_far)
        if len(found) > max(2, len(rows) // 20):
            return  # Then several streams go by this number.
        # If it was launched after the work that it spans, it is its begin that is false.
        is_early = call[found] > call[found + 1]
        spanned = np.maximum(np.searchsorted(begin, end[found]) - 1, found + 1)
        possible_begin = np.where(is_early, np.minimum(end[spanned], end[found]), begin[found])
        possible_end = np.where(is_early, end[found], begin[found + 1])
        problem = "last through other work of their own stream"
        yield _Fault(problem, _BOUNDED, rows[found], possible_begin, possible_end)

    def _early(self) -> Iterator[_Fault]:
        """Either the GPU's clock was off, or the begin alone is false."""
        launched = links.launch_times(self.trace, self.name)
        is_early = (launched > 0) & (launched <= self.extent[1]) & (self.begin < launched - CLOCK_SLACK_NS)
        rows = np.flatnonzero(self.sound & is_early)
        if not len(rows):
            return
        launch, begin, end = launched[rows], self.begin[rows], self.end[rows]
        latest = np.minimum(self._seen_complete()[rows], self.extent[1])
        moved_end = launch + (end - begin)
        # No clock is a second off. One that is off does not stretch the work, which must still fit.
        fits = (end < launch) | ((launch - begin < _SECOND_NS) & (moved_end - CLOCK_SLACK_NS <= latest))
        problem = f"begin before they were launched, by up to {(launch - begin).max():,} ns"
        outcome = _STATED if len(rows) == self.sound.sum() and not fits.any() else _BOUNDED
        yield _Fault(problem, _MOVED, rows[fits], launch[fits], moved_end[fits])
        yield _Fault(problem, outcome, rows[~fits], launch[~fits], end[~fits])

    def _late(self) -> Iterator[_Fault]:
        seen = self._seen_complete()
        rows = np.flatnonzero(self.sound & (self.end - CLOCK_SLACK_NS > seen))
        seen, begin, end = seen[rows], self.begin[rows], self.end[rows]
        launch = links.launch_times(self.trace, self.name)[rows] if len(rows) else rows
        moved_begin = seen - (end - begin)
        fits = (begin > seen) & (moved_begin >= launch)
        problem = "end after the host saw them complete"
        yield _Fault(problem, _MOVED, rows[fits], moved_begin[fits], seen[fits])
        yield _Fault(problem, _BOUNDED, rows[~fits], np.minimum(begin, seen)[~fits], seen[~fits])

    def _seen_complete(self) -> Ints:
        """When the host knew that each had ended, by its own record or by a wait for the whole device."""
        seen = np.full(self.table.num_rows, _NEVER)
        api = self.trace.api
        is_wait = columns.among(api["name"], "hipDeviceSynchronize") & timed(api)
        if is_wait.any():
            waits = {key: ints(api[key])[is_wait] for key in ("rank", "pid", "begin_ns", "end_ns")}
            asked = ints(columns.gather(api["end_ns"], links.enqueuing_calls(self.trace)[self.name]), _NEVER)
            process = [ints(self.table[key]) for key in ("rank", "pid")]
            for own, work in columns.groups_of_both([waits["rank"], waits["pid"]], process):
                own = own[waits["end_ns"][own] >= waits["begin_ns"][own]]
                own = own[np.argsort(waits["begin_ns"][own], kind="stable")]
                following = np.searchsorted(waits["begin_ns"][own], asked[work])
                returned = np.append(waits["end_ns"][own], _NEVER)[following]
                # The call does not say which device it waits for. If much work outlasts it, it was another.
                is_one_device = np.ptp(ints(self.table["device"])[work]) == 0
                outlasting = (self.end[work] - CLOCK_SLACK_NS > returned).sum()
                if is_one_device and outlasting <= max(1, len(work) // 100):
                    seen[work] = returned
        if self.name == "kernels" and not columns.is_absent(self.table["complete_ns"]):
            complete = ints(self.table["complete_ns"])
            seen = np.where(
                complete > ints(self.table["dispatch_ns"], 0).clip(0), np.minimum(seen, complete), seen
            )
        return seen
