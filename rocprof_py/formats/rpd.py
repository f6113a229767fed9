"""The database of rocmProfileData. Its tables are also named `rocpd_…`, but its schema is another."""

from __future__ import annotations

import pyarrow as pa

from rocprof_py.formats.io import grids
from rocprof_py.formats.io.collector import Collector, api_domain, operation_table
from rocprof_py.formats.io.sqlite import Database
from rocprof_py.trace import columns
from rocprof_py.trace.model import TraceData
from rocprof_py.trace.schema import COLUMNS

_CALLS = """
    SELECT api.id AS correlation_id, pid, tid, start AS begin_ns, "end" AS end_ns,
           name.string AS name, args.string AS args
    FROM rocpd_api api JOIN rocpd_string name ON name.id = apiName_id
    LEFT JOIN {strings} args ON args.id = args_id"""
_OPERATIONS = """
    SELECT gpuId AS device, queueId AS queue, op.start AS begin_ns, op."end" AS end_ns,
           link.api_id AS correlation_id, kind.string AS label,
           coalesce(nullif(description.string, ''), kind.string) AS name {details}
    FROM rocpd_op op
    LEFT JOIN rocpd_string kind ON kind.id = opType_id
    LEFT JOIN rocpd_string description ON description.id = description_id
    LEFT JOIN (SELECT op_id, min(api_id) AS api_id FROM rocpd_api_ops GROUP BY op_id) link
        ON link.op_id = op.id
    {joins}"""
_LAUNCH_DETAILS = """,
    gridX AS grid_x, gridY AS grid_y, gridZ AS grid_z, workgroupX AS workgroup_x, workgroupY AS workgroup_y,
    workgroupZ AS workgroup_z, call_name.string AS call, nullif(copy.size, '') AS bytes"""
_LAUNCH_JOINS = """
    LEFT JOIN rocpd_kernelapi launch ON launch.api_ptr_id = link.api_id
    LEFT JOIN rocpd_copyapi copy ON copy.api_ptr_id = link.api_id
    LEFT JOIN rocpd_api api ON api.id = link.api_id
    LEFT JOIN rocpd_string call_name ON call_name.id = api.apiName_id"""


def recognises(database: Database) -> bool:
    return "rocpd_op" in database.tables


def read(database: Database) -> TraceData:
    collector = Collector(database.source)
    strings = "rocpd_ustring" if "rocpd_ustring" in database.tables else "rocpd_string"
    for batch in database.query(_CALLS.format(strings=strings)):
        _add_calls(collector, collector.converter.table("api", batch))
    detailed = {"rocpd_kernelapi", "rocpd_copyapi"} <= database.tables
    sql = _OPERATIONS.format(details=_LAUNCH_DETAILS * detailed, joins=_LAUNCH_JOINS * detailed)
    for batch in database.query(sql):
        homes = columns.map_text(batch.pop("label").cast(pa.string()), operation_table)
        for name in columns.codes(homes)[1]:
            rows = {key: cells.filter(columns.among(homes, name)) for key, cells in batch.items()}
            if name == "kernels" and detailed:
                rows |= grids.grid_in_work_items(rows, rows["call"].cast(pa.string()))
            collector.add(name, {key: cells for key, cells in rows.items() if key in COLUMNS[name]})
    return collector.trace("rpd database")


def _add_calls(collector: Collector, table: pa.Table) -> None:
    """A roctx range is a call of `UserMarker`. Rows of neither kind time the tracer itself."""
    is_marker = columns.among(table["name"], "UserMarker")
    markers = columns.select(table, is_marker)
    collector.add(
        "ranges",
        {key: markers[key] for key in ("begin_ns", "end_ns", "pid", "tid")} | {"name": markers["args"]},
    )
    calls = columns.with_columns(table, domain=columns.map_text(table["name"], api_domain))
    collector.add_table("api", columns.select(calls, columns.present(calls["domain"])))
