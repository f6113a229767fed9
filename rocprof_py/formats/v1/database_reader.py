"""Reading `results.db`, from any release of rocprof v1 or from us."""

from __future__ import annotations

import pyarrow as pa

from rocprof_py.formats.csv.events import counter_headings
from rocprof_py.formats.io import stamp
from rocprof_py.formats.io.collector import Collector
from rocprof_py.formats.io.sqlite import Database
from rocprof_py.formats.v1 import rows
from rocprof_py.formats.v1.database import OURS, OWN_TABLES
from rocprof_py.formats.v1.event_tables import DISPATCH_COLUMNS, OUR_NAMES
from rocprof_py.trace import columns
from rocprof_py.trace.columns import ints
from rocprof_py.trace.model import TraceData, concat_tables
from rocprof_py.trace.schema import COLUMNS
from rocprof_py.trace.timeline import KINDS


def recognises(database: Database) -> bool:
    return any(
        "KernelName" in database.headings(name) for name in ("KERN", "A")
    ) or "BeginNs" in database.headings("HIP")


def read(database: Database) -> TraceData:
    collector, dispatches = Collector(database.source), Collector(database.source)
    for batch in database.select(OURS, {"stamp": "stamp"}):
        collector.info = stamp.decode(batch["stamp"][0].as_py())
    for kind in KINDS:
        _read_table(database, kind, dispatches if kind == "KERN" else collector)
    for table in OWN_TABLES:
        for batch in database.select(f"{OURS}_{table}", {name: name for name in COLUMNS[table]}):
            collector.add(table, batch)
    trace = collector.trace("rocprof v1 database")
    return trace.replace(kernels=_one_table(trace.kernels, dispatches.table("kernels")))


def _read_table(database: Database, kind: str, collector: Collector) -> None:
    table = "A" if kind == "KERN" and kind not in database.tables else kind
    if kind == "KERN":
        wanted = DISPATCH_COLUMNS | {"vgpr": "arch_vgprs"}
        wanted |= {name: name for name in counter_headings(database.headings(table))}
    else:
        wanted = OUR_NAMES | {"proc-id": "proc-id"} | ({"__lane": "lane"} if kind == "rocTX" else {})
    side = database.select(f"{OURS}_{kind}", {name: name for name in COLUMNS[KINDS[kind].source]})
    for batch in database.select(table, wanted):
        raw = batch | next(side, {})
        if "name" not in raw:
            raise database.source.error(f"its table {table} has no column of names")
        if kind == "rocTX" and "kind" not in raw and {"begin_ns", "end_ns", "tid"} <= set(raw):
            raw["kind"] = rows.range_kinds(raw["begin_ns"], raw["end_ns"], raw.get("lane", raw["tid"]))
        rows.add(collector, kind, raw, ours=OURS in database.tables)


def _one_table(traced: pa.Table, collected: pa.Table) -> pa.Table:
    """Our runs can have a kernel in both OPS, from the tracer, and KERN, from the counter collector."""
    if not traced.num_rows or not collected.num_rows:
        return traced if traced.num_rows else collected
    keys = ("rank", "pid", "dispatch_id")
    row = columns.lookup([ints(traced[key]) for key in keys], [ints(collected[key]) for key in keys])
    if (row < 0).all():
        return collected
    for name in collected.column_names:
        if name not in traced.column_names:
            traced = traced.append_column(name, columns.gather(collected[name], row))
        elif columns.is_absent(traced[name]):
            traced = columns.with_columns(traced, **{name: columns.gather(collected[name], row)})
    return concat_tables(
        "kernels", [traced, columns.select(collected, ~columns.present(collected["begin_ns"]))]
    )
