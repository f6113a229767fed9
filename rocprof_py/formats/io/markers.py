"""Pairs roctx's separate push, pop, start and stop records into ranges."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from rocprof_py.formats.io.collector import Collector
from rocprof_py.trace.losses import Lost

MARK, PUSH, POP, START, STOP = range(5)


class Marker(NamedTuple):
    time_ns: int
    operation: int
    message: str
    range_id: int = 0
    pid: int | None = None
    tid: int | None = None


def pair(markers: list[Marker], collector: Collector, last_ns: int) -> None:
    """Ranges that are still open close at `last_ns`, the end of the trace."""

    def close(opening: Marker, end_ns: int) -> None:
        kind = {MARK: "mark", PUSH: "push", START: "start"}[opening.operation]
        row = {"name": opening.message, "begin_ns": opening.time_ns, "end_ns": end_ns, "kind": kind}
        collector.add_row("ranges", row | {"pid": opening.pid, "tid": opening.tid})

    open_ranges: dict[tuple[object, ...], list[Marker]] = defaultdict(list)
    for marker in sorted(markers, key=lambda marker: marker.time_ns):
        nested = marker.operation in (PUSH, POP)
        stack = open_ranges[nested, marker.pid, marker.tid if nested else marker.range_id]
        if marker.operation == MARK:
            close(marker, marker.time_ns + 1)
        elif marker.operation in (PUSH, START):
            stack.append(marker)
        elif stack:
            close(stack.pop(), marker.time_ns)
        elif not nested and (unnumbered := open_ranges[False, marker.pid, 0]):
            close(unnumbered.pop(0), marker.time_ns)  # Some releases give the id only on the stop.
        else:
            collector.source.note(Lost.UNPAIRED_RANGES, "ignored {} end(s) of ranges that had not begun")
    for stack in open_ranges.values():
        for marker in stack:
            close(marker, max(last_ns, marker.time_ns))
        collector.source.note(
            Lost.UNPAIRED_RANGES,
            "{} range(s) never ended, and were closed at the end of the trace",
            len(stack),
        )
