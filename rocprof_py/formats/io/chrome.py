"""The frame that rocprof v1's JSON and PyTorch's share: Chrome's trace events, and keys around them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rocprof_py.errors import RocprofError
from rocprof_py.formats.io.input_file import Source
from rocprof_py.formats.io.json_stream import Block, Ended, JsonStream
from rocprof_py.trace.losses import Lost


def walk(
    source: Source, event: Any, on_events: Callable[[Block], None], wanted: dict[str, Any]
) -> dict[str, Any]:
    """Hand the events to `on_events` in blocks, and return the `wanted` keys' values, as those types."""
    stream = JsonStream(source)
    values = {}
    has_events = False
    try:
        for key in ["traceEvents"] if stream.peek() == b"[" else stream.members():
            if key == "traceEvents":
                for block in stream.records(event):
                    has_events = True
                    on_events(block)
                    del block  # The next is decoded into memory that the caches still hold.
                has_events = True
            elif key in wanted:
                values[key] = stream.value(wanted[key])
            else:
                stream.skip()
    except Ended:
        source.cut_short()
    except RocprofError as error:
        if not has_events or "malformed" not in error.message:
            raise
        source.note(
            Lost.DAMAGED_RECORDS, "what follows the events is damaged, and was left out", line=error.line
        )
    if not has_events:
        raise source.error(
            "this is not a usable trace: it has no traceEvents",
            remedy=(
                "rocprof leaves such a file after a run with no tracing option. Try the .db or "
                ".csv beside it."
            ),
        )
    return values
