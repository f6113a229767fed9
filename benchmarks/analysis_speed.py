"""Time and memory of reading, summarising and converting large traces.

Each case runs in a fresh process. CPU time is user plus system, and counts the imports for commands but
not for calls. Memory is the peak resident size, imports included.
"""

import argparse
import contextlib
import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def _write(directory, events):
    import synthetic_traces

    from rocprof_py.formats.outputs import OutputOptions, write_outputs

    trace = synthetic_traces.launches(int(events))
    options = OutputOptions(database=True, activity="hip", domains=frozenset({"hip"}))
    return lambda: write_outputs(trace, Path(directory, "results"), options)


def _as_rocprof_writes_it(source, target, layout):
    """Without our additions, so that calls and kernels must be linked through the flows."""

    def rewrite():
        with open(source, "rb") as ours, open(target, "wb") as real:
            ours.readline()
            real.write(b'{"traceEvents":[{}')
            while lines := b"".join(ours.readlines(1 << 22)):
                while lines.endswith(b"  },\n") and (more := ours.readline()):
                    lines += more
                lines = re.sub(rb',\n  "detail":\{[^}]*\}', b"", lines)
                lines = re.sub(rb'"ts":(\d+)\.\d+,"dur":(\d+)\.\d+', rb'"ts":"\1","dur":"\2"', lines)
                lines = re.sub(rb'"ts":(\d+)\.\d+', rb'"ts":\1', lines)
                if "no flows" in layout:
                    lines = re.sub(rb',\{"ts":[^}]*\}\n', b"", lines)
                real.write(re.sub(rb"\n *", b"", lines) if "minified" in layout else lines)

    return rewrite


def _json_load(path):
    def load():
        with open(path) as file:
            return len(json.load(file)["traceEvents"])

    return load


def _load(path):
    from rocprof_py import load

    return lambda: load(path)


def _command(*words):
    def run():
        from rocprof_py.cli import main

        with open(os.devnull, "w") as nowhere, contextlib.redirect_stdout(nowhere):
            assert main(words) == 0

    return run


LAYOUTS = ("rocprof's", "minified", "rocprof's (no flows)", "minified (no flows)")
CASES = {
    "write": _write,
    "rewrite": _as_rocprof_writes_it,
    "json.load": _json_load,
    "load": _load,
    "command": _command,
}


def measure(*arguments):
    """The CPU seconds and peak megabytes of a case."""
    output = subprocess.check_output([sys.executable, __file__, "--case", *map(str, arguments)])
    return tuple(map(float, output.split()))


def report(label, *arguments, baseline=None):
    seconds, megabytes = measure(*arguments)
    ratios = (
        f"  {baseline[0] / seconds:.1f}× as fast, {megabytes / baseline[1]:.2f} of the memory"
        if baseline
        else ""
    )
    print(f"{label:52} {seconds:6.1f} s {megabytes:6.0f} MB{ratios}", flush=True)
    return seconds, megabytes


def compare_hotspots(directory):
    """The wall time of whole commands, each the best of three."""
    example = Path(__file__).parents[1] / "examples" / "jacobi.py"
    program = [example, "--size", "2048", "--iterations", "5", "--no-check"]

    def seconds(*words):
        start = time.perf_counter()
        command = [sys.executable, "-m", "rocprof_py", *words, *program]
        subprocess.run(command, cwd=directory, capture_output=True, check=True)
        return time.perf_counter() - start

    commands = (["-i", "standard", "--single-pass"], ["hotspots"])
    counters, hotspots = (min(seconds(*words) for _ in range(3)) for words in commands)
    print(f"hotspots {hotspots:.1f} s, one counter pass {counters:.1f} s: {hotspots / counters:.2f}×")


def time_pytorch(directory, events):
    import synthetic_pytorch

    path = directory / "pytorch.json"
    for has_shapes in (True, False):
        synthetic_pytorch.write(path, events, has_shapes)
        label = f"PyTorch {'with' if has_shapes else 'without'} shapes, {path.stat().st_size / 1e6:.0f} MB"
        baseline = report(f"json.load, {label}", "json.load", path)
        report(f"rp.load, {label}", "load", path, baseline=baseline)
        report(f"summary, {label}", "command", "summary", path)
        report(f"report, {label}", "command", "report", path, "-o", directory / "report.html")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--hotspots", action="store_true", help="compare hotspots with a counter run instead")
    parser.add_argument("--pytorch", action="store_true", help="time a PyTorch trace instead")
    parser.add_argument("--case", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.case:
        case = CASES[options.case[0]](*options.case[1:])
        start = time.process_time()
        case()
        return print(time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        if options.hotspots:
            return compare_hotspots(directory)
        if options.pytorch:
            return time_pytorch(directory, options.events)
        ours, real = directory / "results.json", directory / "real.json"
        report(
            f"write CSV, stats, DB and JSON of {options.events:,} events", "write", directory, options.events
        )
        # json.load would need 20 GB for ten million.
        for layout in LAYOUTS if options.events <= 2_000_000 else ():
            measure("rewrite", ours, real, layout)
            baseline = report(
                f"json.load, {layout} JSON, {real.stat().st_size / 1e6:.0f} MB", "json.load", real
            )
            report(f"rp.load, {layout} JSON", "load", real, baseline=baseline)
            report(f"summary, {layout} JSON", "command", "summary", real)
        report("rp.load, our JSON", "load", ours)
        report("summary, our JSON", "command", "summary", ours)
        for suffix in ("parquet", "pftrace"):
            report(
                f"convert, our JSON to {suffix}",
                "command",
                "convert",
                ours,
                "-o",
                directory / f"out.{suffix}",
            )
        report("summary, Parquet", "command", "summary", directory / "out.parquet")
        report(
            "report, Parquet", "command", "report", directory / "out.parquet", "-o", directory / "report.html"
        )


if __name__ == "__main__":
    main()
