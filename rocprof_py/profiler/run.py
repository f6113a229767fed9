"""One profiling run, from the options to the files."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from rocprof_py import spool
from rocprof_py._version import __version__
from rocprof_py.device import TARGET, Device, load_device
from rocprof_py.errors import RocprofError
from rocprof_py.profiler import mpi, naming, program, startup
from rocprof_py.profiler.collection import Collection, plan_collection
from rocprof_py.profiler.environment import program_environment
from rocprof_py.profiler.options import Options
from rocprof_py.runtime.abi.root import rocm_path
from rocprof_py.runtime.ranks import Job, find_job
from rocprof_py.runtime.visibility import visible_gcds

_LOADER_FAILED = 127


def say(text: str) -> None:
    """Our own messages go to standard error, which leaves standard output to the program."""
    _print(f"rocprof-py: {text}")


def _print(text: str) -> None:
    with contextlib.suppress(OSError):
        sys.stderr.write(f"{text}\n")
        sys.stderr.flush()


def profile_command(words: Sequence[str], options: Options) -> int:
    """Profile a command and write its files. Returns its exit status: the first failure, if a pass failed."""
    job = find_job(os.environ)
    device = load_device(options.device)
    collection = plan_collection(options, under_launcher=job is not None)
    environment = program_environment(options, device)
    gcds = len(visible_gcds(environment)[0])
    command = ["/bin/sh", "-c", " ".join(words)] if options.has("--shell") else program.resolve(words, _build)
    base = naming.output_base(options, job)
    leads = job is None or job.rank == 0
    if leads:
        count = f"{gcds} GCDs" if gcds != 1 else "one GCD"
        say(f"version {__version__}, simulating {count} of an {device.chip.name} ({TARGET}); no GPU is used")
        for notice in collection.notices:
            say(notice)
    raw, keep = _raw_directory(options, job)
    try:
        with mpi.layer(environment, command, job, device, traced=options.has("--mpi-trace")):
            endings = _run_passes(command, environment, collection, options, raw, progress=leads)
        if endings[0].status == _LOADER_FAILED and (needed := program.missing_library(command[0])):
            say(f"error: {startup.refusal(needed)}")
        with program.undisturbed():
            _write(raw, collection, endings, options, device, gcds, base, job)
    finally:
        if not keep:
            shutil.rmtree(raw, ignore_errors=True)
    return next((ending.status for ending in endings if ending.status), 0)


def _build(source: Path) -> Path:
    from rocprof_py.compiler.driver import build_program

    return build_program(source, rocm_path())


def _raw_directory(options: Options, job: Job | None) -> tuple[Path, bool]:
    """A fresh directory for the spools, and whether it is to be kept."""
    given = options.data_directory or options.temporary_directory
    parent = Path(naming.expand(given, job) if given else tempfile.gettempdir()).absolute()
    try:
        parent.mkdir(parents=True, exist_ok=True)
        prefix = f"rpl_data_{time.strftime('%y%m%d_%H%M%S')}_{os.getpid()}_"
        return Path(tempfile.mkdtemp(prefix=prefix, dir=parent)), options.data_directory is not None
    except OSError as error:
        remedy = "Name another directory with -d or -t."
        raise RocprofError(
            f"cannot keep raw data here: {error.strerror}", path=parent, remedy=remedy
        ) from error


def _spool(raw: Path, number: int) -> Path:
    return raw / f"pass{number + 1}"


def _run_passes(
    command: Sequence[str],
    environment: Mapping[str, str],
    collection: Collection,
    options: Options,
    raw: Path,
    progress: bool,
) -> list[program.Ending]:
    endings: list[program.Ending] = []
    rewind = _input_rewinder()
    for number, passes in enumerate(collection.runs):
        if len(collection.runs) > 1:
            names = " ".join(request.name for request in passes[0].requests)
            say(f"pass {number + 1} of {len(collection.runs)}: {names}")
            rewind()
        directory = _spool(raw, number)
        directory.mkdir()
        collection.session(number, options, progress and os.isatty(2)).save(directory)
        beat = (options.heartbeat_seconds, functools.partial(_heartbeat, directory))
        variables = {**environment, spool.ENVIRONMENT_VARIABLE: os.fspath(directory)}
        endings.append(program.run(command, variables, _warm_up, beat if beat[0] else None))
        if endings[-1].interrupted:
            break
    return endings


def _input_rewinder() -> functools.partial[None]:
    """A function that lets each pass read the same standard input, if that is a file."""

    def seek(position: int | None) -> None:
        if position is not None:
            os.lseek(0, position, os.SEEK_SET)

    try:
        return functools.partial(seek, os.lseek(0, 0, os.SEEK_CUR))
    except OSError:
        return functools.partial(seek, None)


def _warm_up() -> None:
    """Load the libraries that write the files while the program runs, rather than after it."""
    from rocprof_py.formats.outputs import warm_up

    warm_up()


def _heartbeat(directory: Path) -> None:
    tables = (spool.read_table(writer.directory, "dispatches") for writer in spool.processes(directory))
    say(f"count({sum(len(table.rows) for table in tables)}) dispatches so far")


def _write(
    raw: Path,
    collection: Collection,
    endings: list[program.Ending],
    options: Options,
    device: Device,
    gcds: int,
    base: Path,
    job: Job | None,
) -> None:
    from rocprof_py.profiler import results
    from rocprof_py.profiler.assemble import Assembler

    runs = [(_spool(raw, number), collection.runs[number]) for number in range(len(endings))]
    trace = results.finish_trace(Assembler(runs, device.chip), endings, options, job)
    trace = results.describe_run(trace, device.chip, gcds)
    who = f"rank {job.rank}: " if job else ""
    if job and job.size != 1 and options.output:
        if naming.claim(base, job):
            trace = trace.with_info(sysinfo=f"{trace.info.sysinfo}\n{naming.claim_line(job)}")
        else:
            say(f"{who}another rank has the name {base}.csv, so this one inserts .rank{job.rank}")
            base = naming.with_rank(base, job)
    paths = results.write_results(trace, base, options)
    if (job is None or job.rank == 0) and (table := results.top_kernels(trace)):
        _print("\n".join(["", *table, ""]))
    for warning in trace.info.warnings:
        say(f"{who}warning: {warning}")
    say(who + results.list_files(paths, base))
