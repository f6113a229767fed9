"""Running a program on the simulated GPU, once for each pass."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from rocprof_py import meter
from rocprof_py._version import __version__
from rocprof_py.console import say
from rocprof_py.errors import RocprofError
from rocprof_py.libraries.installation import rocm_path
from rocprof_py.native import cache
from rocprof_py.profiler import naming, program
from rocprof_py.profiler.backends.simulator import libraries, mpi, pace, raw, regions, selection, startup
from rocprof_py.profiler.backends.simulator.environment import program_environment, sample_from_the_start
from rocprof_py.profiler.collection import plan_collection
from rocprof_py.profiler.options import Options
from rocprof_py.recording import spool
from rocprof_py.recording.ranks import find_job
from rocprof_py.runtime.host import choice
from rocprof_py.runtime.host.visibility import visible_gcds
from rocprof_py.targets import Device
from rocprof_py.text import program_name

_LOADER_FAILED = 127
_NAMING_INLINED = ("-Xarch_host", "-gline-tables-only", "-Xarch_host", "-fdebug-info-for-profiling")
"""They leave the code as it is."""
_CHECKING = ("--check",)


class Preparation:
    """A program that is built, with more `flags` if it is a source file, and its environment."""

    def __init__(self, words: Sequence[str], options: Options, flags: Sequence[str] = ()) -> None:
        self.selection = selection.select(words, options)
        device = self.selection.device
        if not self.selection.is_open:
            options = dataclasses.replace(options, device=device.key, partition=None)
        self.options, self.job = options, find_job(os.environ)
        self.collection = plan_collection(options, device.architecture, under_launcher=self.job is not None)
        if not (cache.directory() / "rocm").exists():
            threading.Thread(target=_build_simulator, daemon=True).start()
        flags = (*flags, *_NAMING_INLINED * options.host_sampling, *_CHECKING * options.check)
        build = functools.partial(_build, device, flags)
        self.command = ["/bin/sh", "-c", " ".join(words)] if options.shell else program.resolve(words, build)
        self.environment = program_environment(self.command[0], options)
        self.notices = libraries.offer(self.environment, self.command)
        self.notices += regions.require_gpu(self.environment, self.command)


class Execution(Preparation):
    """A program that is ready to run, and the raw directory that it will fill."""

    def __init__(self, words: Sequence[str], options: Options) -> None:
        super().__init__(words, options)
        options, job, device, collection = self.options, self.job, self.selection.device, self.collection
        self.run = raw.RawRun(
            raw.make_directory(options, job),
            options.switched_on(collection.switches),
            job,
            device,
            len(visible_gcds(self.environment, device)[0]),
            collection,
            naming.job_id(job) if job else "",
            program=program_name(" ".join(words).split() if options.shell else words),
        )

    def run_passes(self, running: Callable[[int | None], None]) -> None:
        """`running` is told the program's pid when it has started, and None when it has ended."""
        run = self.run
        if run.leads:
            if self.selection.by_program:
                say(choice.announcement(run.device))
            say(f"version {__version__}, simulating {_node(run.device, run.gcds)}; no GPU is used")
            for notice in (*run.device.notes, *run.collection.notices, *self.notices):
                say(notice)
        is_watched = run.leads and meter.is_terminal()
        teller = pace.Pace(len(run.collection.runs), run.options.max_dispatches) if is_watched else None
        with mpi.layer(self.environment, self.command, run.job, run.device, traced=run.options.mpi_trace):
            for number in range(len(run.collection.runs)):
                self._run_pass(number, running, teller)
                if run.endings[-1].interrupted:
                    break
        if run.status == _LOADER_FAILED and (needed := program.missing_library(self.command[0])):
            say(f"error: {startup.refusal(needed)}")

    def _run_pass(self, number: int, running: Callable[[int | None], None], teller: pace.Pace | None) -> None:
        run, runs, seconds = self.run, self.run.collection.runs, self.run.options.heartbeat_seconds
        if len(runs) > 1:
            names = " ".join(request.name for request in runs[number][0].requests)
            say(f"pass {number + 1} of {len(runs)}: {names}{teller.outlook() if teller else ''}")
        directory = run.begin_pass(progress=teller is not None)
        variables = {**self.environment, spool.ENVIRONMENT_VARIABLE: os.fspath(directory)}
        options = run.options
        if options.host_sampling and not (number or options.trace_start_off or options.trace_period_ns):
            sample_from_the_start(variables)
        heartbeat = (1, functools.partial(teller.tell, directory)) if teller else None
        if seconds:
            heartbeat = (seconds, functools.partial(pace.heartbeat, directory))
        with program.rewinding_input() if number + 1 < len(runs) else contextlib.nullcontext():
            run.end_pass(program.run(self.command, variables, running, heartbeat, run.options.divert_output))
        if teller:
            teller.end_pass()
        if teller and run.endings[-1].signal:
            meter.erase()


def _node(device: Device, count: int) -> str:
    chip = f"{device.chip.name} ({device.architecture.name})"
    if device.partitions == 1 and not device.architecture.paired_in_nodes:
        return f"an {chip}" if count == 1 else f"{count} GPUs, each an {chip}"
    part = "GCD" if device.partitions == 1 else f"{device.partition.upper()} partition"
    return f"one {part} of an {chip}" if count == 1 else f"{count} {part}s of an {chip}"


def _build(device: Device, flags: Sequence[str], source: Path) -> Path:
    from rocprof_py.compiler.driver import build_program

    return build_program(source, rocm_path(), flags, device.architecture)


def _build_simulator() -> None:
    """On first use, compile the simulator while the program starts and compiles its kernels."""
    with contextlib.suppress(RocprofError):  # the program will meet the same error, and report it
        from rocprof_py.gcd.bindings import native

        native()
