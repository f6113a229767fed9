"""The set of files that one run of rocprof leaves."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa

from rocprof_py import meter
from rocprof_py.formats.io.ownership import Keep, nothing, remove_outputs
from rocprof_py.formats.io.staging import Stage, staged
from rocprof_py.formats.v1 import database, dispatches, stats, sysinfo, trace_json
from rocprof_py.formats.v1.event_tables import V1Tables
from rocprof_py.trace import columns, doubts, links, names, timeline
from rocprof_py.trace.columns import ints
from rocprof_py.trace.model import TraceData, concat_tables, make_table
from rocprof_py.trace.totals import Total, ranked, timed, totals_by_name

STATS_SUFFIXES = {
    "kernel": ".stats.csv",
    "copy": ".copy_stats.csv",
    **{domain: f".{domain}_stats.csv" for domain in ("hip", "hsa", "kfd", "rccl", "mpi")},
    "migration": ".migration_stats.csv",
}
SUFFIXES = (".csv", *STATS_SUFFIXES.values(), ".rank_stats.csv", ".db", ".json", ".pftrace", ".sysinfo.txt")
_DOMAIN_SECTIONS = {"roctx": 0, "hip": 2, "hsa": 3, "kfd": 4}


@dataclass(frozen=True)
class OutputOptions:
    """What rocprof's command line decides about its files."""

    database: bool = False
    """Database mode, which `--stats` and every tracing option turn on: statistics, `.db` and `.json`."""
    dispatch_csv: bool = True
    timestamps: bool = False
    activity: Literal["hip", "hsa"] | None = None
    """Which layer traced the device's work. HIP's is laid out by stream and HSA's by thread."""
    domains: frozenset[str] = frozenset()
    """Those of hip, hsa, kfd and roctx that were traced. They get their files even with no events."""
    basenames: bool = False
    roctx_rename: bool = False
    compat: str | None = None
    """ "5.2" for that release's columns."""
    pftrace: bool = False
    by_rank: bool = False
    """Write the rank column and the statistics by rank even if there is only one."""


class _WithoutPandas:
    def find_spec(self, fullname: str, path: object, target: object = None) -> None:
        if fullname == "pandas":
            raise ModuleNotFoundError(fullname)


def warm_up() -> None:
    """Keep pyarrow from importing pandas, which writing does not need and which takes half a second.

    It tries when it is first given Python data, and after a failure only when it is asked for a DataFrame.
    """
    sys.meta_path.insert(0, refusal := _WithoutPandas())
    try:
        pa.array([0])
    finally:
        sys.meta_path.remove(refusal)


def write_outputs(trace: TraceData, base: Path, options: OutputOptions, keep: Keep = nothing) -> list[Path]:
    """Write `<base>.csv` and its siblings, and remove any others that an earlier run left."""
    trace = _as_rocprof_names_it(trace, options)
    kinds = {"sysinfo"}
    if options.dispatch_csv and (trace.kernels.num_rows or not options.database):
        kinds.add("csv")
    if options.database:
        kinds |= {"stats", "db", "json"}
    if options.pftrace:
        kinds.add("pftrace")
    # Each event is in two tables and the JSON. A kernel also has a row of KERN and an arrow.
    rows = trace.kernels.num_rows + (3 * trace.event_count + 2 * trace.kernels.num_rows) * options.database
    with staged(keep=keep) as stage, meter.task("writing the files", rows):
        write_files(trace, base, options, kinds, stage)
    remove_stale(base, stage.paths, keep)
    return stage.paths


def remove_stale(base: Path, written: list[Path], keep: Keep) -> None:
    """Files of two runs under one name would be read as one run."""
    paths = (with_suffix(base, suffix) for suffix in SUFFIXES)
    remove_outputs(paths, lambda path: path in written or keep(path))


def with_suffix(base: Path, suffix: str) -> Path:
    return base.with_name(base.name + suffix)


def write_files(trace: TraceData, base: Path, options: OutputOptions, kinds: set[str], stage: Stage) -> None:
    """Stage the files of the given kinds: csv, stats, db, json, pftrace and sysinfo."""
    trace = _in_dispatch_order(trace)
    if options.activity == "hsa":
        trace = _with_dispatch_calls(trace)
    several_ranks = len(trace.ranks) > 1
    collected = ~columns.flags(trace.kernels["filtered"]) & options.dispatch_csv
    rows = columns.select(trace.kernels, collected)
    if "csv" in kinds:
        dispatches.write(
            rows,
            stage(with_suffix(base, ".csv")),
            database=options.database,
            timestamps=options.timestamps,
            compat=options.compat,
            with_rank=several_ranks or options.by_rank,
        )
    if "stats" in kinds:
        _write_stats(trace, base, options, stage)
    if kinds & {"db", "json", "pftrace"}:
        by_stream = options.activity == "hip" or not collected.all()
        v1 = V1Tables(trace, timeline.lay_out(trace, by_stream=by_stream), options.compat)
        if "db" in kinds:
            database.write(v1, rows, stage(with_suffix(base, ".db")))
        if (drawn := timeline.with_arrivals(trace)) is not trace:
            v1 = V1Tables(drawn, timeline.lay_out(drawn, by_stream=by_stream), options.compat)
        if "json" in kinds:
            labelled = {1, *(_DOMAIN_SECTIONS[name] for name in options.domains if name in _DOMAIN_SECTIONS)}
            path = stage(with_suffix(base, ".json"))
            trace_json.write(
                v1, path, labelled=set() if several_ranks else labelled, roctx_rename=options.roctx_rename
            )
        if "pftrace" in kinds:
            from rocprof_py.formats.pftrace import writer  # Its protobuf descriptors take 0.1 s to load.

            writer.write(trace, v1.timeline, stage(with_suffix(base, ".pftrace")))
    if "sysinfo" in kinds:
        sysinfo.write(trace, stage(with_suffix(base, ".sysinfo.txt")))


def _write_stats(trace: TraceData, base: Path, options: OutputOptions, stage: Stage) -> None:
    expected = options.domains | ({"copy"} if options.activity and options.domains else set())
    for kind, suffix in STATS_SUFFIXES.items():
        totals = _totals(trace, kind)
        if totals or kind in expected:
            stats.write(totals, stage(with_suffix(base, suffix)))
    if len(trace.ranks) > 1 or options.by_rank:
        rank = ints(trace.kernels["rank"], 0)
        timing = doubts.for_totals(trace, "kernels").select(["name", "begin_ns", "end_ns"])
        by_rank = {
            int(rank[rows[0]]): totals_by_name(columns.select(timing, rows)) for rows in columns.groups(rank)
        }
        stats.write_by_rank(by_rank, stage(with_suffix(base, ".rank_stats.csv")))


def _totals(trace: TraceData, kind: str) -> list[Total]:
    tables = {"kernel": "kernels", "copy": "copies", "mpi": "mpi", "migration": "migrations"}
    events = doubts.for_totals(trace, tables.get(kind, "api")).select(["name", "begin_ns", "end_ns"])
    if kind not in tables:
        events = columns.select(events, columns.among(trace.api["domain"], kind))
    stated = columns.select(trace.totals, columns.among(trace.totals["kind"], kind))
    rows = [Total(row["name"], row["calls"], row["total_ns"]) for row in stated.to_pylist()]
    return ranked([*totals_by_name(events), *(row for row in rows if row.calls and row.total_ns is not None)])


def _as_rocprof_names_it(trace: TraceData, options: OutputOptions) -> TraceData:
    """A run with dispatch records names kernels by their descriptor symbol, in all its files."""
    steps: list[Callable[[str], str]] = []
    if options.dispatch_csv:
        steps.append(names.with_descriptor_suffix)
    if options.basenames:
        steps.append(names.basename)
    copies, named = (
        trace.copies,
        {key: trace.tables[key] for key in ("kernels", "instructions", "what_ifs", "pc_samples")},
    )
    for step in steps:
        for key, table in named.items():
            named[key] = columns.with_columns(table, name=columns.map_text(table["name"], step))
    if options.activity == "hsa":
        copies = columns.with_columns(copies, name=columns.map_text(copies["name"], lambda _: "async-copy"))
    return trace.replace(copies=copies, **named)


def _in_dispatch_order(trace: TraceData) -> TraceData:
    """Sort by rank, process and dispatch number, numbering by time if that leaves any dispatch ambiguous."""
    kernels = trace.kernels
    process = columns.group_ids(ints(kernels[key]) for key in ("rank", "pid"))
    if not kernels["dispatch_id"].null_count:
        number = ints(kernels["dispatch_id"])
        order = np.lexsort((number, process))
        if ((np.diff(number[order]) != 0) | (np.diff(process[order]) != 0)).all():
            return trace.replace(kernels=columns.select(kernels, order))
    order = np.lexsort((ints(kernels["begin_ns"]), process))
    numbered = columns.with_columns(
        columns.select(kernels, order), dispatch_id=columns.occurrence(process[order])
    )
    return trace.replace(kernels=numbered)


def _with_dispatch_calls(trace: TraceData) -> TraceData:
    """Under HSA tracing, rocprof shows each dispatch packet as a call of no length."""
    kernels = trace.kernels
    submitted = columns.present(kernels["dispatch_ns"]) & timed(kernels)
    if not submitted.any() or columns.among(trace.api["name"], "hsa_dispatch").any():
        return trace
    # A packet whose call was traced keeps its arrow from that call. The others get an id of their own.
    unused = max(
        int(ints(getattr(trace, name)["correlation_id"]).max(initial=0))
        for name in ("api", *links.OPERATION_TABLES)
    )
    own_ids = pa.array(np.arange(kernels.num_rows) + unused + 1)
    kernels = columns.with_columns(
        kernels, correlation_id=columns.first_of(kernels["correlation_id"], own_ids)
    )
    packets = columns.select(kernels, submitted)
    calls = {name: packets[name] for name in ("rank", "pid", "tid", "correlation_id")}
    calls |= {"begin_ns": packets["dispatch_ns"], "end_ns": packets["dispatch_ns"]}
    api = make_table("api", calls | {"name": "hsa_dispatch", "domain": "hsa", "args": ""})
    return trace.replace(kernels=kernels, api=concat_tables("api", [trace.api, api]))
