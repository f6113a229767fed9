"""`rp.merge`: the ranks of a job in one set of files."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from rocprof_py.api import convert
from rocprof_py.api.inputs import find_members
from rocprof_py.api.trace import Trace
from rocprof_py.loading import jobs
from rocprof_py.loading.discovery import Inputs
from rocprof_py.trace.model import TraceData

DEFAULT_FORMATS = ("v1",)


def merge(
    inputs: Inputs, output: str | os.PathLike[str] = "merged", to: str | Iterable[str] | None = None
) -> Trace:
    """Put the ranks on one clock and write `<output>.csv`, statistics in all and by rank, and one timeline.

    Runs that state no rank are numbered in the order of their names. `to` is as for `Trace.save`.
    """
    trace, _, sources = merged(inputs, Path(output), to)
    return Trace(trace)._read_from(sources)


def merged(
    inputs: Inputs, output: Path, to: str | Iterable[str] | None
) -> tuple[TraceData, convert.Converted, list[Path]]:
    """The trace, what was written, and what was read."""
    base, named = convert.destination(output, None)
    members = find_members(inputs, every_run_a_rank=True, exclude=base)
    trace = jobs.load(members)
    # The extension chooses the timeline, and the tables come with either.
    formats = to or (
        ["csv", "stats", *named] if named in ({"pftrace"}, {"json"}, {"parquet"}) else DEFAULT_FORMATS
    )
    sources = jobs.files(members)
    return trace, convert.convert(trace, base, formats, sources, by_rank=True), sources
