"""`rocprof-py [OPTIONS] PROGRAM [ARGS]`: rocprof's own command line."""

import dataclasses
import enum
import os
import re
from typing import Annotated, Any

import typer

from rocprof_py._version import __version__
from rocprof_py.cli import SUBCOMMANDS, Finished, _device, _v3
from rocprof_py.cli._v3_options import Asked, Parser, flag, take_option
from rocprof_py.errors import RocprofError
from rocprof_py.profiler.options import SWITCHES, Options, parse_period, parse_time, read_defaults
from rocprof_py.targets import load_device

EPILOG = (
    "rocprofv3's options work too, with -- before the program: --kernel-trace, --memory-copy-trace, "
    "--marker-trace, --runtime-trace, --pmc NAME..., --kernel-include-regex, --kernel-exclude-regex, "
    "--kernel-iteration-range, --output-format csv json pftrace rocpd, --summary and more. With any of them "
    "the files are rocprofv3's, -d is their directory and -o their prefix.\n\n"
    "Subcommands, each with its own --help:\n\n"
) + "\n\n".join(f"[bold]{name}[/bold]: {purpose}" for name, purpose in SUBCOMMANDS.items())
_FILES, _TRACES, _COUNTERS, _SIMULATOR = "Output", "Tracing", "Counters", _device.PANEL
_CHECKS = "Finding bugs"
_ACCEPTED = "Accepted for rocprof's sake; records are never buffered or held back here"

_GATHERED = "--rocprofv3-word"
_WORK = ("kernel_trace", "memory_copy_trace", "stats")
_IN_V3_TERMS = {
    "stats": ("kernel_trace", "stats"),
    "timestamp": ("kernel_trace",),
    "hip_trace": ("hip_trace", *_WORK),
    "hsa_trace": ("hsa_trace", *_WORK),
    "sys_trace": ("sys_trace", "stats"),
    "roctx_trace": ("marker_trace", "kernel_trace", "stats"),
    "roctx_rename": ("marker_trace", "kernel_trace", "stats"),
    "kokkos_trace": ("kokkos_trace",),
}
"""What rocprof's options put into rocprofv3's files."""
_ONLY_IN_V1_FILES = ("kfd_trace", "mpi_trace", "host_sampling", "hotspots", "compat")
_ONLY_IN_V3_FILES = ("output_format", "output_directory", "output_file", "list_avail")


class Switch(enum.StrEnum):
    ON = "on"
    OFF = "off"


class HostTime(enum.StrEnum):
    REAL = "real"
    NONE = "none"


class Release(enum.StrEnum):
    V5_2 = "5.2"


def _option(name: str, panel: str, text: str, **settings: Any) -> Any:
    return typer.Option(
        name, help=text, rich_help_panel=panel, show_default=False, case_sensitive=False, **settings
    )


def rewritten(command: Any, words: list[str]) -> list[str]:
    """Gather rocprofv3's options for a parser of their own, since some take any number of values."""
    takes_a_value = {
        name: not getattr(item, "is_flag", False) for item in command.params for name in item.opts
    }
    rest = list(words)
    ours: list[str] = []
    theirs: list[str] = []
    while rest and rest[0].startswith("-") and rest[0] != "--":
        if taken := take_option(rest, takes_a_value):
            theirs += taken
        else:
            count = 1 + takes_a_value.get(rest[0], False)
            ours, rest = ours + rest[:count], rest[count:]
    return [*(f"{_GATHERED}={word}" for word in theirs), *ours, *rest]


def runs_a_program(first: str, parsed: dict[str, Any]) -> bool:
    return not parsed["merge_traces"] and not os.path.isdir(first)


def command(
    context: typer.Context,
    program: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PROGRAM", help="app.py, app.hip or any command, with its arguments.", show_default=False
        ),
    ] = None,
    output: Annotated[
        str | None,
        _option(
            "-o",
            _FILES,
            "Output name. Expands %rank%, %pid%, %hostname% and %env{NAME}%.",
            metavar="FILE.csv",
        ),
    ] = None,
    data_directory: Annotated[str | None, _option("-d", _FILES, "Keep raw data here.", metavar="DIR")] = None,
    temporary_directory: Annotated[
        str | None, _option("-t", _FILES, "Hold raw data here meanwhile.", metavar="DIR")
    ] = None,
    stats: Annotated[
        bool, _option("--stats", _FILES, "Also write statistics, the .db and the .json.")
    ] = False,
    timestamp: Annotated[Switch | None, _option("--timestamp", _FILES, "Add the time columns.")] = None,
    basenames: Annotated[Switch | None, _option("--basenames", _FILES, "Shorten kernel names.")] = None,
    pftrace: Annotated[bool, _option("--pftrace", _FILES, "Also write a native Perfetto trace.")] = False,
    compat: Annotated[
        Release | None, _option("--compat", _FILES, "Write that ROCm release's columns.")
    ] = None,
    merge_traces: Annotated[
        bool, _option("--merge-traces", _FILES, "Merge runs into the directory -o.")
    ] = False,
    hip_trace: Annotated[bool, _option("--hip-trace", _TRACES, "HIP calls, kernels and copies.")] = False,
    hsa_trace: Annotated[bool, _option("--hsa-trace", _TRACES, "HSA calls, kernels and copies.")] = False,
    sys_trace: Annotated[
        bool, _option("--sys-trace", _TRACES, "HIP and HSA calls, kernels and copies.")
    ] = False,
    kfd_trace: Annotated[bool, _option("--kfd-trace", _TRACES, "Driver calls.")] = False,
    mpi_trace: Annotated[bool, _option("--mpi-trace", _TRACES, "MPI calls and messages.")] = False,
    roctx_trace: Annotated[bool, _option("--roctx-trace", _TRACES, "Marks and ranges.")] = False,
    roctx_rename: Annotated[
        bool, _option("--roctx-rename", _TRACES, "Name GPU work after its range.")
    ] = False,
    kokkos_trace: Annotated[
        bool, _option("--kokkos-trace", _TRACES, "Kokkos regions and labels, with marks and ranges.")
    ] = False,
    host_sampling: Annotated[
        bool, _option("--host-sampling", _TRACES, "Sample the host's Python and native stacks.")
    ] = False,
    trace_start: Annotated[
        Switch | None,
        _option("--trace-start", _TRACES, "If off, wait for roctracer_start() or roctx.resume()."),
    ] = None,
    trace_period: Annotated[
        str | None,
        _option("--trace-period", _TRACES, "Wait D, then record for L out of every R.", metavar="D:L:R"),
    ] = None,
    heartbeat: Annotated[
        int | None, _option("--heartbeat", _TRACES, "Report progress.", metavar="SEC")
    ] = None,
    input_file: Annotated[
        str | None,
        _option(
            "-i",
            _COUNTERS,
            "A .txt, .xml, .json or .yaml file, or standard, roofline, memory or everything.",
            metavar="FILE",
        ),
    ] = None,
    metrics: Annotated[
        str | None, _option("-m", _COUNTERS, "Metric definitions of your own.", metavar="FILE")
    ] = None,
    list_basic: Annotated[bool, _option("--list-basic", _COUNTERS, "List the hardware counters.")] = False,
    list_derived: Annotated[bool, _option("--list-derived", _COUNTERS, "List the derived metrics.")] = False,
    verbose: Annotated[
        bool, _option("--verbose", _COUNTERS, "Also write the counters behind metrics.")
    ] = False,
    hotspots: Annotated[
        bool, _option("--hotspots", _COUNTERS, "Also record the cost of each source line.")
    ] = False,
    single_pass: Annotated[
        bool, _option("--single-pass", _COUNTERS, "Collect everything in one run.")
    ] = False,
    parallel_kernels: Annotated[
        bool, _option("--parallel-kernels", _COUNTERS, "Do not serialise kernels.")
    ] = False,
    device: _device.Device = None,
    partition: _device.Partition = None,
    gcds: Annotated[int | None, _option("--gcds", _SIMULATOR, "How many GPUs.", metavar="N")] = None,
    host_time: Annotated[
        HostTime | None,
        _option("--host-time", _SIMULATOR, "With none, host code takes no time, and timelines repeat."),
    ] = None,
    real_timers: Annotated[
        bool, _option("--real-timers", _SIMULATOR, "Leave the program's own timers real.")
    ] = False,
    max_dispatches: Annotated[
        int | None,
        _option("--max-dispatches", _SIMULATOR, "Stop the program after N kernels.", metavar="N"),
    ] = None,
    kernel_timeout: Annotated[
        float | None,
        _option(
            "--kernel-timeout",
            _SIMULATOR,
            "Stop a kernel after this much real time.",
            metavar="SEC",
        ),
    ] = None,
    no_extrapolate: Annotated[
        bool, _option("--no-extrapolate", _SIMULATOR, "Model every workgroup of every launch.")
    ] = False,
    check: Annotated[
        bool, _option("--check", _CHECKS, "Report races, reads of unwritten memory, leaks and the like.")
    ] = False,
    error_exitcode: Annotated[
        int | None, _option("--error-exitcode", _CHECKS, "End with N if that finds anything.", metavar="N")
    ] = None,
    divert_output: Annotated[bool, _option("--json", _CHECKS, "Print what it finds as JSON.")] = False,
    shuffle: Annotated[
        int | None,
        _option(
            "--shuffle",
            _CHECKS,
            "Run workgroups and streams in another order, on poisoned memory.",
            metavar="SEED",
        ),
    ] = None,
    cmd_qts: Annotated[
        Switch, _option("--cmd-qts", _SIMULATOR, "If off, the command goes through the shell.")
    ] = Switch.ON,
    flush_rate: Annotated[str | None, _option("--flush-rate", _ACCEPTED, "", metavar="TIME")] = None,
    ctx_limit: Annotated[int, _option("--ctx-limit", _ACCEPTED, "", metavar="N")] = 0,
    ctx_wait: Annotated[Switch, _option("--ctx-wait", _ACCEPTED, "")] = Switch.ON,
    obj_tracking: Annotated[Switch, _option("--obj-tracking", _ACCEPTED, "")] = Switch.ON,
    tool_version: Annotated[int, _option("--tool-version", _ACCEPTED, "Only 1.", metavar="1")] = 1,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    v3_words: Annotated[list[str] | None, typer.Option(_GATHERED, hidden=True)] = None,
) -> None:
    """Profile a GPU program on a simulated AMD Instinct GPU, with rocprof's options and files."""
    if version:
        return print(f"rocprof-py {__version__}")
    if list_basic or list_derived:
        return _list_counters(metrics, device, list_basic, list_derived)
    if merge_traces:
        return _merge_traces(program or ["."], output)
    asked = Parser().parse(v3_words) if v3_words else None
    if not program and not (asked and asked.get("list_avail")):
        raise RocprofError(
            "no program to profile", remedy="Usage: rocprof-py [OPTIONS] PROGRAM [ARGS]; see --help."
        )
    if tool_version != 1:
        raise RocprofError(
            "only the command line of rocprof version 1 is supported", remedy="Drop --tool-version."
        )
    if (divert_output or error_exitcode is not None) and not check:
        raise RocprofError("--json and --error-exitcode go with --check", remedy="Add --check.")
    if flush_rate is not None and not parse_time("--flush-rate", flush_rate):
        raise RocprofError("Option '--flush-rate': the rate cannot be 0")

    # rocprof's script reads its command line again, and rocprof-compute counts on that.
    quoted = re.fullmatch(r'"(.+)"', program[0], re.DOTALL) if program and not program[1:] else None
    program = [quoted[1]] if quoted else program
    given = list(context.params)  # in the order of the command line
    defaults = read_defaults()
    flags = [name for name in SWITCHES if context.params.get(name) is True]
    period_wins = trace_period is not None and given.index("trace_period") > given.index("trace_start")
    starts_off = trace_start is Switch.OFF and not period_wins
    period = None if trace_period is None else parse_period(trace_period)
    beat = defaults.get("heartbeat", "")
    options = Options(
        timestamp=(timestamp or defaults.get("timestamp")) == Switch.ON,
        basenames=(basenames or defaults.get("basenames")) == Switch.ON,
        trace_start_off=starts_off,
        shell=cmd_qts is Switch.OFF or quoted is not None,
        omits_unmodelled=quoted is not None,
        input=input_file,
        metrics=metrics,
        output=output,
        data_directory=data_directory,
        temporary_directory=temporary_directory,
        trace_period_ns=None if starts_off else period,
        heartbeat_seconds=heartbeat if heartbeat is not None else int(beat) if beat.isdecimal() else 0,
        device=device,
        partition=partition,
        gcds=gcds,
        host_time=None if host_time is None else host_time.value,
        compat=None if compat is None else compat.value,
        max_dispatches=max_dispatches,
        kernel_timeout_seconds=kernel_timeout,
        shuffle=shuffle,
        error_exitcode=error_exitcode,
    ).switched_on(flags)
    later = Options().switched_on(set(flags) & set(given[given.index("timestamp") :]))
    if timestamp is Switch.OFF and options.database and not later.database:
        remedy = "Statistics and traces need times: drop `--timestamp off`."
        raise RocprofError("Wrong options, stats enabled with disabled timestamps", remedy=remedy)

    if asked is not None:
        asked = ({"input": input_file} if input_file else {}) | asked
        if not (output or "").lower().endswith(".csv") or asked.keys() & _ONLY_IN_V3_FILES:
            raise Finished(_profile_as_v3(asked, options, program or []))
        options = _for_v1_files(_v3.with_implied(asked), options)

    from rocprof_py.profiler.run import profile_command

    raise Finished(profile_command(program or [], options))


def _profile_as_v3(asked: Asked, options: Options, program: list[str]) -> int:
    if name := next((name for name in _ONLY_IN_V1_FILES if getattr(options, name)), None):
        remedy = "For rocprof's files, give -o NAME.csv and no --output-format."
        raise RocprofError(f"rocprofv3's files have no place for {flag(name)}", remedy=remedy)
    keys = [key for name, own in _IN_V3_TERMS.items() if getattr(options, name) for key in own]
    if not keys and not any(key in ("pmc", "input") or key.endswith("_trace") for key in asked):
        keys = ["kernel_trace"]
    places = {"output_file": options.output, "output_directory": options.data_directory}
    asked = dict.fromkeys(keys, True) | {key: place for key, place in places.items() if place} | asked
    if options.pftrace:
        asked["output_format"] = [*asked.get("output_format", ["csv"]), "pftrace"]
    options = dataclasses.replace(options, output=None, data_directory=None)
    return _v3.profile(asked, options, program, reads_filters=True)


def _for_v1_files(asked: Asked, options: Options) -> Options:
    if name := next((name for name in asked if name.startswith(("summary", "extra"))), None):
        raise RocprofError(f"{flag(name)} goes with rocprofv3's files", remedy="Drop .csv from -o.")
    switches = {"kernel_trace": "timestamp", "memory_copy_trace": "hip_trace"}
    return _v3.collecting(asked, options).switched_on(
        name for key, name in switches.items() if asked.get(key)
    )


def _list_counters(metrics: str | None, device: str | None, basic: bool, derived: bool) -> None:
    from rocprof_py.pmc import listing
    from rocprof_py.profiler.collection import load_definitions

    definitions = load_definitions(metrics, load_device(device).architecture)
    for wanted, lines in ((basic, listing.list_basic), (derived, listing.list_derived)):
        if wanted:
            print("\n".join(lines(definitions)), flush=True)


def _merge_traces(inputs: list[str], directory: str | None) -> None:
    from rocprof_py.cli import main

    if directory is None:
        raise RocprofError("--merge-traces needs a directory to write to", remedy="Add -o DIR.")
    raise Finished(main(["merge", "-o", os.path.join(directory, "results"), "--", *inputs]))
