"""Perfetto's protobuf traces. Its descriptors take 0.1 s to load, so the modules here load when needed."""

from __future__ import annotations

import re

from rocprof_py.formats.io.input_file import Source
from rocprof_py.trace.model import TraceData


def recognises(source: Source) -> bool:
    """Text may start with a line feed too, but it has no control characters."""
    return source.head.startswith(b"\n") and bool(re.search(rb"[\x00-\x08\x0e-\x1a]", source.head[:200]))


def read(source: Source) -> TraceData:
    from rocprof_py.formats.pftrace import reader

    return reader.read(source)
