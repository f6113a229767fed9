"""After the program has ended: the trace of a run, its files and the closing summary."""

from __future__ import annotations

import os
import socket
import time
from collections.abc import Sequence
from pathlib import Path

from rocprof_py.formats.outputs import OutputOptions, remove_stale, write_outputs
from rocprof_py.profiler import rocminfo
from rocprof_py.profiler.assemble import Assembler
from rocprof_py.profiler.options import Options
from rocprof_py.profiler.program import Ending
from rocprof_py.profiler.raw import RawRun
from rocprof_py.profiler.tables import ProcessSpool
from rocprof_py.recording import spool
from rocprof_py.recording.ranks import Job
from rocprof_py.targets import TARGET, Chip
from rocprof_py.trace import columns
from rocprof_py.trace.model import Gpu, Rank, TraceData
from rocprof_py.trace.names import short_name
from rocprof_py.trace.totals import totals_by_name

_TOP_KERNELS = 5
_NAME_WIDTH = 48
_SHARED_CLOCK = "simulated"
_EXTRAPOLATED = (
    "some large dispatches ran in full, but their times and cache counters are extrapolated from a part of "
    "the grid (--no-extrapolate models all of it)"
)
_NO_KERNELS = (
    "no kernels were seen. The program may have launched them while tracing was off, or "
    "fallen back on the CPU, as PyTorch does. Profile such programs on real hardware, and use rp.load"
)


def describe_run(trace: TraceData, chip: Chip, gcds: int) -> TraceData:
    """The trace with the description of the simulated node."""
    gpus = tuple(Gpu.of(TARGET, chip, index) for index in range(gcds))
    return trace.with_info(simulated=True, gpus=gpus, sysinfo=rocminfo.describe(chip, gcds))


def read_trace(run: RawRun) -> TraceData:
    options, endings = run.options, run.endings
    spools = [(run.spool(number), run.collection.runs[number]) for number in range(len(endings))]
    assembler = Assembler(spools, run.device.chip)
    traces_device = bool({"hip", "hsa"} & set(options.domains))
    trace = assembler.trace(with_copies=traces_device or options.has("--pftrace"))
    for number, (ending, processes) in enumerate(zip(endings, assembler.processes, strict=True), 1):
        if cause := _cut_short(ending, processes):
            where = f" in pass {number}" if len(endings) > 1 else ""
            trace = trace.with_info(partial=True).with_warnings(f"the results are partial: {cause}{where}")
    trace = with_findings(trace)
    if not traces_device:  # filters apply to all but traces
        trace = trace.replace(
            kernels=columns.select(trace.kernels, ~columns.flags(trace.kernels["filtered"]))
        )
    trace = trace.with_info(ranks=_ranks(assembler.processes[0], run.job))
    return describe_run(trace, run.device.chip, run.gcds)


def with_findings(trace: TraceData) -> TraceData:
    """The trace with a warning for each thing about its kernels that a reader would not expect."""
    if not trace.kernels.num_rows:
        trace = trace.with_warnings("no kernels were seen" if trace.info.partial else _NO_KERNELS)
    elif columns.flags(trace.kernels["filtered"]).all():
        trace = trace.with_warnings(
            f"the counter file's filters match none of the {trace.kernels.num_rows} dispatches"
        )
    if trace.extrapolated:
        trace = trace.with_warnings(_EXTRAPOLATED)
    return trace


def _cut_short(ending: Ending, processes: list[ProcessSpool]) -> str | None:
    notes = {kind: text for process in processes for kind, text in process.notes}
    if spool.DISPATCH_LIMIT in notes:
        return f"the program was {notes[spool.DISPATCH_LIMIT]}"
    if ending.signal:
        return f"the program was ended by {ending.signal}"
    main = [process for process in processes if process.writer.pid == ending.pid and process.names]
    judged = main or [process for process in processes if process.names]
    unfinished = any(spool.FINISHED not in dict(process.notes) for process in judged)
    if unfinished or (ending.status and not main):
        return f"the program ended early, with status {ending.status}"
    return "a kernel faulted, and is missing" if spool.FAULT in notes else None


def _ranks(processes: list[ProcessSpool], job: Job | None) -> tuple[Rank, ...]:
    numbers = {process.writer.rank for process in processes} | {job.rank if job else None}
    ranks = sorted(number for number in numbers if number is not None)
    size = job.size if job else len(ranks)
    if any(spool.SHARED_CLOCK in dict(process.notes) for process in processes):
        return tuple(Rank(rank, size, _SHARED_CLOCK) for rank in ranks)
    return tuple(
        Rank(rank, size, socket.gethostname(), time.monotonic_ns(), time.time_ns()) for rank in ranks
    )


def write_results(trace: TraceData, base: Path, options: Options) -> list[Path]:
    domains = frozenset(options.domains) - {"mpi"}
    output = OutputOptions(
        database=options.database,
        timestamps=options.database or options.has("--timestamp"),
        activity="hsa" if options.has("--hsa-trace") else "hip" if "hip" in domains else None,
        domains=domains,
        basenames=options.has("--basenames"),
        roctx_rename=options.has("--roctx-rename"),
        compat=options.compat,
        pftrace=options.has("--pftrace"),
    )
    return write_outputs(trace, base, output)


def remove_files(base: Path) -> None:
    remove_stale(base, [])


def top_kernels(trace: TraceData) -> list[str]:
    """The lines of the closing table."""
    totals = totals_by_name(trace.kernels)
    if not totals:
        return []
    whole = sum(total_ns for _, _, total_ns in totals) or 1
    names = [short_name(name)[:_NAME_WIDTH] for name, _, _ in totals[:_TOP_KERNELS]]
    heading = "Kernel (simulated times)"
    width = max(map(len, [heading, *names]))
    lines = [f"  {heading:<{width}} {'Calls':>8} {'Total us':>13} {'Mean us':>11} {'Share':>7}"]
    for name, (_, calls, total_ns) in zip(names, totals, strict=False):
        figures = (
            f"{calls:>8,} {total_ns / 1e3:>13,.1f} {total_ns / calls / 1e3:>11,.1f} {total_ns / whole:>7.1%}"
        )
        lines.append(f"  {name:<{width}} {figures}")
    return lines + ([f"  and {len(totals) - len(names)} more"] if len(totals) > len(names) else [])


def list_files(paths: Sequence[Path], base: Path) -> str:
    place = "" if base.parent == Path() else f" in {os.fspath(base.parent)}"
    return f"wrote {', '.join(path.name for path in paths)}{place}"
