"""The data of the report's timeline: rows of slices that do not overlap, packed for `timeline.js`."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rocprof_py.trace import columns, doubts, names, nesting, selection
from rocprof_py.trace.columns import Ints, ints
from rocprof_py.trace.model import TraceData

MAX_EVENTS = 3_000_000
_MAX_ROWS = 400
_MAX_NAME_LENGTH = 2000


class _Track(NamedTuple):
    table: str
    style: str
    label: str
    """With the values of `by` for its fields."""
    by: tuple[str, ...]
    only: tuple[str, ...] = ()
    """A column and the values that it must have."""
    depth: int = 0
    """How many levels of nesting to draw; 0 for work that does not nest."""


_TRACKS = (
    _Track("ranges", "range", "Ranges", ("pid", "tid"), ("kind", "push", "mark"), depth=5),
    _Track("ranges", "range", "Process ranges", ("pid",), ("kind", "start")),
    _Track("ranges", "operator", "Operators", ("pid", "tid"), ("kind", "operator"), depth=2),
    _Track("mpi", "mpi", "MPI", ("pid", "tid"), depth=1),
    _Track("api", "api", "HIP calls", ("pid", "tid"), ("domain", "hip", "rccl"), depth=1),
    _Track("kernels", "kernel", "GPU{0} stream {1}", ("device", "stream", "pid")),
    _Track("copies", "copy", "GPU{0} copies", ("device",)),
    _Track("migrations", "copy", "GPU{0} migrations", ("device",)),
)


class _Row(NamedTuple):
    rank: int
    label: str
    style: str
    table: str
    events: Ints


def packed(trace: TraceData, ranked_kernels: list[str]) -> dict[str, Any] | None:
    """The first of `ranked_kernels` get the colours that they have elsewhere on the page."""
    span = (trace.scope and trace.scope.window_ns) or selection.span(trace)
    if span is None:
        return None
    rows = sorted((row for track in _TRACKS for row in _rows(trace, track)), key=lambda row: row.rank)
    left_out = max(0, len(rows) - _MAX_ROWS)
    rows = rows[:_MAX_ROWS]
    if not rows:
        return None
    times = {
        name: (ints(trace.tables[name]["begin_ns"]), ints(trace.tables[name]["end_ns"]))
        for name in {row.table for row in rows}
    }
    first_ns, last_ns = span
    if is_cut := sum(len(row.events) for row in rows) > MAX_EVENTS:
        last_ns = int(
            np.partition(np.concatenate([times[row.table][0][row.events] for row in rows]), MAX_EVENTS)[
                MAX_EVENTS
            ]
        )
        rows = [row._replace(events=row.events[times[row.table][0][row.events] < last_ns]) for row in rows]
    coded = {name: columns.codes(trace.tables[name]["name"]) for name in times}
    known = {name: number for number, name in enumerate(ranked_kernels)}
    numbers = {
        table: np.array([known.setdefault(name, len(known)) for name in own])
        for table, (_, own) in coded.items()
    }
    parts: list[list[Ints]] = [[], [], []]
    for row in rows:
        begin, end = (column[row.events].clip(first_ns, last_ns) for column in times[row.table])
        parts[0].append(np.diff(begin, prepend=first_ns))
        parts[1].append(end - begin)
        parts[2].append(numbers[row.table][coded[row.table][0][row.events]])
    several = len(trace.ranks) > 1
    return {
        "span": max(1, last_ns - first_ns),
        "isCut": is_cut,
        "rowsLeftOut": left_out,
        "rows": [
            {
                "label": f"Rank {row.rank} {row.label}" if several and row.label else row.label,
                "style": row.style,
                "count": len(row.events),
            }
            for row in rows
        ],
        "names": [name[:_MAX_NAME_LENGTH] for name in known],
        "shortNames": [names.short_name(name[:_MAX_NAME_LENGTH]) for name in known],
        "data": _compressed(np.concatenate([part for column in parts for part in column])),
    }


def _compressed(values: Ints) -> str:
    """Doubles, with the same byte of every one together, which deflates several times better."""
    planes = values.astype("<f8").view(np.uint8).reshape(-1, 8).T
    return base64.b64encode(zlib.compress(planes.tobytes(), 3)).decode()


def _rows(trace: TraceData, track: _Track) -> Iterator[_Row]:
    table = trace.tables[track.table]
    chosen = doubts.plausible(trace, track.table)
    if track.only:
        chosen = chosen & columns.among(table[track.only[0]], *track.only[1:])
    rows = np.flatnonzero(chosen)
    label = track.label
    if "stream" in track.by and columns.is_absent(table["stream"]):
        label, table = label.replace("stream", "queue"), columns.with_columns(table, stream=table["queue"])
    keys = [ints(table[key], 0)[rows] for key in ("rank", *track.by)]
    begin, end = ints(table["begin_ns"]), ints(table["end_ns"])
    for members in columns.groups(columns.group_ids(keys)):
        own = rows[members][nesting.outermost_first(begin[rows[members]], end[rows[members]])]
        rank, *values = (int(key[members[0]]) for key in keys)
        if track.depth:
            level = np.arange(len(own)) - np.searchsorted(
                np.sort(np.maximum(end[own], begin[own] + 1)), begin[own], side="right"
            )
        else:
            level = nesting.spill_lanes(np.zeros(len(own), np.int8), begin[own], end[own], nested=False)
        for at_level in columns.groups(level)[: track.depth or None]:
            yield _Row(
                rank,
                "" if level[at_level[0]] else label.format(*values),
                track.style,
                track.table,
                own[at_level],
            )
