"""The source text of profiled kernels. It is kept with the trace, so later edits cannot mislabel a line."""

from __future__ import annotations

import linecache
import os

from rocprof_py.trace.model import TraceData, make_table

CONTEXT_LINES = 2


def with_sources(trace: TraceData) -> TraceData:
    """The trace with the lines that its instructions come from, and those around them."""
    places = trace.instructions.select(["rank", "file", "line"]).to_pylist()
    wanted = {
        (place["rank"] or 0, place["file"], line): place["rank"]
        for place in places
        if place["file"] and place["line"] and not _is_special(place["file"])
        for line in range(max(1, place["line"] - CONTEXT_LINES), place["line"] + CONTEXT_LINES + 1)
    }
    for file in {file for _, file, _ in wanted}:
        linecache.checkcache(file)
    found = [(key, text) for key in sorted(wanted) if (text := linecache.getline(*key[1:]))]
    rows = {
        "rank": [wanted[key] for key, _ in found],
        "name": [file for (_, file, _), _ in found],
        "line": [line for (_, _, line), _ in found],
        "text": [text.rstrip().encode(errors="replace").decode() for _, text in found],
    }
    return trace.replace(sources=make_table("sources", rows)) if found else trace


def _is_special(file: str) -> bool:
    """Reading a device or a pipe may never end. A notebook's cell is no file at all, and is read."""
    return "\0" in file or (os.path.exists(file) and not os.path.isfile(file))
