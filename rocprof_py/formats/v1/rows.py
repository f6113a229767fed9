"""From the rows of rocprof v1's tables to ours, whether they came from its database or its JSON."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from rocprof_py.formats.io.collector import Collector
from rocprof_py.trace import columns
from rocprof_py.trace.model import make_table
from rocprof_py.trace.schema import COLUMNS
from rocprof_py.trace.timeline import KINDS


def add(collector: Collector, kind: str, raw: dict[str, Any], *, ours: bool) -> None:
    """Add rows under our column names. Real files need their labels checked and their quirks undone."""
    name, _, domain = KINDS[kind]
    is_labelled = kind in ("OPS", "COPY") and not ours
    form = "kernels" if is_labelled else name
    if not ours:
        raw = _without_early_numbering(kind, raw)
    kept = {key: cells for key, cells in raw.items() if key in COLUMNS[form] or name == "kernels"}
    table = collector.converter.table(form, kept | ({"domain": domain} if domain else {}))
    if (not ours and kind in ("rocTX", "KERN", "OPS")) or kind == "KERN":
        table = columns.with_columns(table, name=columns.map_text(table["name"], _unquoted))
    if is_labelled:
        collector.add_operations(table)
    else:
        collector.add_table(name, table)


def _unquoted(name: str) -> str:
    return name[1:-1] if len(name) > 1 and name[0] == name[-1] == '"' else name


def _without_early_numbering(kind: str, raw: dict[str, Any]) -> dict[str, Any]:
    """Up to ROCm 4.2, `pid` was the JSON's section, and the `tid` of device work was its stream."""
    if "proc-id" in raw:
        return {key: cells for key, cells in raw.items() if key not in ("pid", "tid", "proc-id")} | {
            "stream": raw["tid"]
        }
    pids = raw.get("pid")
    if pids is not None and pids.type == pa.int64() and (columns.ints(pids) == KINDS[kind].section).all():
        return {key: cells for key, cells in raw.items() if key != "pid"}
    return raw


def range_kinds(begin: columns.Array, end: columns.Array, lane: columns.Array) -> columns.Array:
    """rocprof gives a mark 1 ns, and draws start/stop ranges in lane 0."""
    is_mark = columns.ints(end) - columns.ints(begin) <= 1
    return columns.text(
        np.where(is_mark, 0, np.where(columns.ints(lane) == 0, 1, 2)), ["mark", "start", "push"]
    )


def add_messages(collector: Collector, lists: dict[str, list[Any]]) -> None:
    known = {name: cells for name, cells in lists.items() if name in COLUMNS["messages"]}
    collector.add_table("messages", make_table("messages", known))
