"""The trace of a raw directory, with a warning for all that a reader would not expect of it."""

from __future__ import annotations

import functools
import itertools
import socket
import time

from rocprof_py.profiler.backends.simulator import rocminfo
from rocprof_py.profiler.backends.simulator.assemble import Assembler
from rocprof_py.profiler.backends.simulator.raw import RawRun
from rocprof_py.profiler.backends.simulator.tables import ProcessSpool
from rocprof_py.profiler.program import Ending
from rocprof_py.recording import spool
from rocprof_py.targets import Hardware
from rocprof_py.trace import columns
from rocprof_py.trace.losses import Lost
from rocprof_py.trace.model import Gpu, Rank, TraceData

_SHARED_CLOCK = "simulated"
_EXTRAPOLATED = (
    "some dispatches ran in full, but their times and cache counters are extrapolated from a part of the "
    "grid or from a like launch (--no-extrapolate models everything)"
)
_FAULTED = "a kernel faulted, and is missing from the results"
_NO_KERNELS = (
    "no kernels were seen. The program may have launched them while tracing was off, or "
    "fallen back on the CPU, as a framework does when it finds no GPU"
)


def describe_run(trace: TraceData, device: Hardware, gcds: int) -> TraceData:
    """The trace with the description of the simulated node."""
    gpus = tuple(Gpu.of(device.architecture.name, device.chip, index) for index in range(gcds))
    trace = trace.with_info(simulated=True, gpus=gpus, sysinfo=rocminfo.describe(device, gcds))
    if set(trace.counter_names).isdisjoint(device.architecture.metrics_low_by_dies):
        return trace
    from rocprof_py.analysis.counter_doubts import summed_cycles  # which brings pandas

    return trace.with_losses(*summed_cycles(trace))


def read_trace(run: RawRun) -> TraceData:
    options, endings = run.options, run.endings
    spools = [(run.spool(number), run.collection.runs[number]) for number in range(len(endings))]
    assembler = Assembler(spools, run.device)
    traces_device = bool({"hip", "hsa"} & set(options.domains)) or options.v3 is not None
    trace = assembler.trace(with_copies=traces_device or options.pftrace)
    for number, (ending, processes) in enumerate(zip(endings, assembler.processes, strict=True), 1):
        if cause := _cut_short(ending, processes):
            where = f" in pass {number}" if len(endings) > 1 else ""
            loss = Lost.ENDS_EARLY(f"the results are partial: {cause}{where}")
            trace = trace.with_info(partial=True).with_losses(loss)
    trace = with_findings(trace.with_warnings(*run.warnings), list(itertools.chain(*assembler.processes)))
    launching = (process for process in assembler.processes[0] if len(process.dispatches))
    if len(keys := {key for process in launching for kind, key in process.notes if kind == spool.DEVICE}) > 1:
        trace = trace.with_warnings(
            f"the program's processes simulated different devices ({', '.join(sorted(keys))}), but the "
            f"results describe all as an {run.device.chip.name}. Choose one with --device"
        )
    if not traces_device:  # filters apply to all but traces
        trace = trace.replace(
            kernels=columns.select(trace.kernels, ~columns.flags(trace.kernels["filtered"]))
        )
    trace = trace.with_info(
        ranks=_ranks(assembler.processes[0], run), program=run.program, v3_metrics=run.collection.v3_metrics
    )
    return describe_run(trace, run.device, run.gcds)


def with_findings(trace: TraceData, processes: list[ProcessSpool]) -> TraceData:
    """The trace with a warning for each thing about its kernels that a reader would not expect."""
    if any(spool.FAULT in dict(process.notes) for process in processes):
        trace = trace.with_info(partial=True).with_losses(Lost.ENDS_EARLY(_FAULTED))
    elif not trace.kernels.num_rows:
        trace = trace.with_losses(
            Lost.NO_KERNELS("no kernels were seen" if trace.info.partial else _NO_KERNELS)
        )
    if trace.kernels.num_rows and columns.flags(trace.kernels["filtered"]).all():
        trace = trace.with_losses(
            Lost.NO_KERNELS(f"the filters for counters match none of the {trace.kernels.num_rows} dispatches")
        )
    if trace.extrapolated:
        count = int(columns.flags(trace.kernels["extrapolated"]).sum())
        trace = trace.with_losses(Lost.EXTRAPOLATED(_EXTRAPOLATED, count))
    return trace


def _cut_short(ending: Ending, processes: list[ProcessSpool]) -> str | None:
    notes = {kind: text for process in processes for kind, text in process.notes}
    if spool.DISPATCH_LIMIT in notes:
        return f"the program was {notes[spool.DISPATCH_LIMIT]}"
    if not ending.pid:
        return "the profiler was killed before it saw the program end"
    if ending.signal:
        return f"the program was ended by {ending.signal}"
    main = [process for process in processes if process.writer.pid == ending.pid and process.names]
    judged = main or [process for process in processes if process.names]
    unfinished = any(spool.FINISHED not in dict(process.notes) for process in judged)
    if unfinished or (ending.status and not main):
        return f"the program ended early, with status {ending.status}"
    return None


def _ranks(processes: list[ProcessSpool], run: RawRun) -> tuple[Rank, ...]:
    job = run.job
    numbers = {process.writer.rank for process in processes} | {job.rank if job else None}
    ranks = sorted(number for number in numbers if number is not None)
    size = job.size if job else len(ranks)
    launch = functools.partial(Rank, size=size, job=run.job_id, began_ns=run.began_ns if job else None)
    if any(spool.SHARED_CLOCK in dict(process.notes) for process in processes):
        return tuple(launch(rank, host=_SHARED_CLOCK) for rank in ranks)
    return tuple(
        launch(rank, host=socket.gethostname(), clock_ns=time.monotonic_ns(), wall_ns=time.time_ns())
        for rank in ranks
    )
