"""One profiling run, from the options to the files."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rocprof_py._version import __version__
from rocprof_py.errors import RocprofError
from rocprof_py.native import cache
from rocprof_py.profiler import mpi, naming, program, raw, startup
from rocprof_py.profiler.collection import plan_collection
from rocprof_py.profiler.environment import program_environment
from rocprof_py.profiler.options import Options
from rocprof_py.profiler.raw import RawRun
from rocprof_py.recording import spool
from rocprof_py.recording.ranks import find_job
from rocprof_py.runtime.abi.root import rocm_path
from rocprof_py.runtime.host.visibility import visible_gcds
from rocprof_py.targets import TARGET, load_device

if TYPE_CHECKING:
    from rocprof_py.trace.model import TraceData

_LOADER_FAILED = 127


def _say(text: str, prefix: str = "rocprof-py: ") -> None:
    """Our own messages go to standard error, which leaves standard output to the program."""
    with contextlib.suppress(OSError):
        sys.stderr.write(f"{prefix}{text}\n")
        sys.stderr.flush()


def profile_command(words: Sequence[str], options: Options) -> int:
    """Profile a command and write its files. Returns its exit status: the first failure, if a pass failed.

    In place of a command, the raw directory of an earlier run is converted again.
    """
    if raw.is_raw_directory(words[0]):
        run = RawRun.load(Path(words[0]))
        run.options.output = options.output
        run.options.switches |= options.switches & {"--stats", "--timestamp", "--basenames", "--pftrace"}
        _write(run, naming.output_base(run.options, run.job))
        return 0
    base = naming.output_base(options, find_job(os.environ))
    earlier = naming.last_written(base)
    with collecting(words, options, base) as run, program.undisturbed():
        run.keep = True
        try:
            if run.job:  # ranks never wait for each other, and claim their names instead
                _write(run, base)
            else:
                _write_alone(run, base, earlier)
        except BaseException:
            _say(f"the raw data is kept. To convert it: rocprof-py -o NAME.csv {run.directory}")
            raise
        run.keep = False
    return run.status


def collect(words: Sequence[str], options: Options) -> tuple[TraceData, int]:
    """Run a command once, for all its passes, and return its trace and its status. No file is written."""
    options.switches.add("--single-pass")
    with collecting(words, options) as run:
        from rocprof_py.profiler import results

        return results.read_trace(run), run.status


@contextlib.contextmanager
def collecting(words: Sequence[str], options: Options, base: Path | None = None) -> Iterator[RawRun]:
    """Run the passes, and give their raw data. A `base` gets its files even if we are killed."""
    job = find_job(os.environ)
    device = load_device(options.device)
    collection = plan_collection(options, under_launcher=job is not None)
    if not (cache.directory() / "rocm").exists():
        threading.Thread(target=_build_simulator, daemon=True).start()
    command = ["/bin/sh", "-c", " ".join(words)] if options.has("--shell") else program.resolve(words, _build)
    environment = program_environment(options, device)
    gcds = len(visible_gcds(environment)[0])
    run = RawRun(
        raw.make_directory(options, job),
        options,
        job,
        device,
        gcds,
        collection,
        naming.job_id(job) if job else "",
    )
    if _leads(run):
        count = "one GCD" if gcds == 1 else f"{gcds} GCDs"
        _say(f"version {__version__}, simulating {count} of an {device.chip.name} ({TARGET}); no GPU is used")
        for notice in collection.notices:
            _say(notice)
    try:
        with run.insured(base) if base else contextlib.nullcontext():
            with mpi.layer(environment, command, job, device, traced=options.has("--mpi-trace")):
                _run_passes(run, command, environment)
            if run.status == _LOADER_FAILED and (needed := program.missing_library(command[0])):
                _say(f"error: {startup.refusal(needed)}")
            yield run
    finally:
        if not run.keep and options.data_directory is None:
            shutil.rmtree(run.directory, ignore_errors=True)


def _leads(run: RawRun) -> bool:
    """Whether this profiler speaks for its job."""
    return run.job is None or run.job.rank == 0


def _build(source: Path) -> Path:
    from rocprof_py.compiler.driver import build_program

    return build_program(source, rocm_path())


def _build_simulator() -> None:
    """On first use, compile the simulator while the program starts and compiles its kernels."""
    with contextlib.suppress(RocprofError):  # the program will meet the same error, and report it
        from rocprof_py.gcd.bindings import native

        native()


def _run_passes(run: RawRun, command: Sequence[str], environment: Mapping[str, str]) -> None:
    runs, seconds = run.collection.runs, run.options.heartbeat_seconds
    for number, passes in enumerate(runs):
        if len(runs) > 1:
            names = " ".join(request.name for request in passes[0].requests)
            _say(f"pass {number + 1} of {len(runs)}: {names}")
        directory = run.begin_pass(progress=_leads(run) and os.isatty(2))
        variables = {**environment, spool.ENVIRONMENT_VARIABLE: os.fspath(directory)}
        heartbeat = (seconds, functools.partial(_heartbeat, directory)) if seconds else None
        with program.rewinding_input() if number + 1 < len(runs) else contextlib.nullcontext():
            run.end_pass(program.run(command, variables, _warm_up, heartbeat, run.options.has("--json")))
        if run.endings[-1].interrupted:
            break


def _warm_up() -> None:
    """Load the libraries that write the files while the program runs, rather than after it."""
    from rocprof_py.formats.outputs import warm_up

    warm_up()


def _heartbeat(directory: Path) -> None:
    tables = (spool.read_table(writer.directory, "dispatches") for writer in spool.processes(directory))
    _say(f"count({sum(len(table.rows) for table in tables)}) dispatches so far")


def _write_alone(run: RawRun, base: Path, earlier: object) -> None:
    """Replace the files that were there when we began, but not those that another run has written since."""
    with naming.taking_turns(base):
        if naming.last_written(base) != earlier:
            _say(f"another run has written {base}.csv meanwhile, so this one adds its pid to the name")
            base = base.with_name(f"{base.name}-{os.getpid()}")
        _write(run, base)


def _write(run: RawRun, base: Path) -> None:
    from rocprof_py.profiler import results

    trace, job = results.read_trace(run), run.job
    who = f"rank {job.rank}: " if job else ""
    if job and job.size != 1 and run.options.output:
        line = naming.claim_line(run.job_id, job.rank)
        if naming.claim(base, line):
            trace = trace.with_info(sysinfo=f"{trace.info.sysinfo}\n{line}")
            results.remove_files(naming.with_rank(base, job))  # an earlier job's would pass for this rank's
        else:
            _say(f"{who}another rank has the name {base}.csv, so this one inserts .rank{job.rank}")
            base = naming.with_rank(base, job)
    paths = results.write_results(trace, base, run.options)
    if _leads(run) and (table := results.top_kernels(trace)):
        _say("\n".join(["", *table, ""]), prefix="")
    for warning in trace.info.warnings:
        _say(f"{who}warning: {warning}")
    _say(who + results.list_files(paths, base))
