"""A trace of many ranks as one trace per rank, and back."""

from __future__ import annotations

import msgspec
import pyarrow as pa

from rocprof_py.trace import columns
from rocprof_py.trace.model import Rank, TraceData


def with_rank(trace: TraceData, rank: int) -> TraceData:
    """The trace of one rank, with its number on every row."""
    tables = {
        name: columns.with_columns(table, rank=columns.repeated(rank, table.num_rows, pa.int32()))
        for name, table in trace.tables.items()
        if table.num_rows
    }
    known = next(iter(trace.info.ranks), Rank())
    return trace.replace(**tables).with_info(ranks=(msgspec.structs.replace(known, rank=rank),))


def split(trace: TraceData) -> dict[int | None, TraceData]:
    """A trace per rank, in order. Events outside any rank are under None."""
    ranks = trace.ranks
    if not ranks or (
        len(ranks) == 1 and not any(table["rank"].null_count for table in trace.tables.values())
    ):
        return {ranks[0] if ranks else None: trace}
    tables: dict[int, dict[str, pa.Table]] = {rank: {} for rank in ranks}
    for name, table in trace.tables.items():
        rank_of = columns.ints(table["rank"])
        for rows in columns.groups(rank_of):
            tables.setdefault(int(rank_of[rows[0]]), {})[name] = columns.select(table, rows)
    described = {known.rank: (known,) for known in trace.info.ranks}
    alignments = {rank: alignment for alignment in trace.info.alignments for rank in alignment.ranks}
    parts: dict[int | None, TraceData] = {}
    for rank, own in tables.items():
        info = msgspec.structs.replace(
            trace.info,
            ranks=described.get(rank, ()),
            alignments=(alignments[rank],) if rank in alignments else (),
        )
        parts[rank if rank >= 0 else None] = TraceData(**own, info=info)
    return parts
