"""Prints the simulator's figures for docs/performance.md. Arguments name the parts to run."""

import dataclasses
import functools
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.engine import contenders, uneven
from benchmarks.engine import everyday as everyday_kernels
from benchmarks.engine.workloads import WORKLOADS
from rocprof_py.compiler import compile_hip
from validation.machine import Machine

ROOT = Path(__file__).parents[2]


def rates():
    print(
        "| Kernel | Engine, M/s | With the model, M/s | Engine ÷ native C "
        "| Oclgrind ÷ engine | Oclgrind ÷ with the model | Numba ÷ engine |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    rows = []
    for workload in WORKLOADS.values():
        engine, instructions = contenders.ours(workload, model=False)
        modelled, _ = contenders.ours(workload)
        native, peer, numba = (
            run(workload) for run in (contenders.native, contenders.oclgrind, contenders.numba_simulator)
        )
        rows.append(
            (
                instructions / engine / 1e6,
                instructions / modelled / 1e6,
                engine / native,
                peer / engine,
                peer / modelled,
                numba / engine,
            )
        )
        _print_row(workload.name, rows[-1])
    _print_row("**geometric mean**", map(statistics.geometric_mean, zip(*rows, strict=True)))


def _print_row(title, values, digits=1):
    cells = ("" if value != value else f"{value:,.{digits * (value < 10)}f}" for value in values)
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def everyday():
    print(
        "| Kernel | First launch ÷ native | Later launches | With each modelled "
        "| Oclgrind ÷ later launches | Oclgrind ÷ each modelled |\n|---|--:|--:|--:|--:|--:|"
    )
    rows = []
    for name, ratios in everyday_kernels.speeds():
        rows.append(ratios)
        _print_row(name, ratios)
    _print_row("**geometric mean**", everyday_kernels.geometric_means(rows))


def resemblance():
    print("| Kernel | Left out, % | Speed | Total time, % | Time, % | Reads, % | Writes, % | Exact, % |")
    print("|---|" + "--:|" * 7)
    for name, figures in everyday_kernels.sampling_errors():
        _print_row(name, figures)


def devices():
    """The devices take turns, so that a change in the host's speed reaches them alike."""
    names = ("mi250x", "mi300x", "mi100")
    print(
        "| Kernel | MI300X ÷ MI250X | Engine alone | MI100 ÷ MI250X | Engine alone |\n|---|--:|--:|--:|--:|"
    )
    rows = []
    for workload in WORKLOADS.values():
        launches = {
            (name, model): contenders.launcher(workload, device=name, model=model, threads=1)[0]
            for name in names
            for model in (True, False)
        }
        instructions = {key: launch().counters["SQ_INSTS"][0] for key, launch in launches.items()}
        rounds = [{key: contenders.best_of(launch, 1) for key, launch in launches.items()} for _ in range(5)]
        rate = {key: instructions[key] / min(times[key] for times in rounds) for key in launches}
        rows.append([rate[name, model] / rate[names[0], model] for name, model in list(launches)[2:]])
        _print_row(workload.name, rows[-1], digits=2)
    _print_row("**geometric mean**", map(statistics.geometric_mean, zip(*rows, strict=True)), digits=2)


def memory():
    workload = dataclasses.replace(WORKLOADS["matmul"], size=1024)
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for device in ("mi250x", "mi300x"):
            megabytes = pool.apply(contenders.peak_megabytes, [workload, device])
            print(
                f"Peak memory for matmul at 1024², whose waves fill an {device.upper()}: {megabytes:.0f} MB"
            )


def threads():
    print("| Kernel | Engine alone | With the model |\n|---|--:|--:|")
    rows = []
    for workload in WORKLOADS.values():
        rows.append([_gain_of_two_threads(workload, model) for model in (False, True)])
        _print_row(workload.name, rows[-1], digits=2)
    _print_row("**geometric mean**", map(statistics.geometric_mean, zip(*rows, strict=True)), digits=2)


def _gain_of_two_threads(workload, model):
    launches = [contenders.launcher(workload, threads=n, model=model)[0] for n in (1, 2)]
    rounds = [[contenders.best_of(launch, 1, time.perf_counter) for launch in launches] for _ in range(15)]
    one, two = map(min, zip(*rounds, strict=True))
    return one / two


def _large_kernel():
    """About 5,000 instructions of FP64 arithmetic, gathers and divergent stores."""
    steps = (
        f"x = x * in[(i * {n + 3} + {n}) & 1023] + {n}.5 / (y + {n}); "
        f"y += x * x; if (x > {n}) out[i + 64 * {n}] = y;"
        for n in range(142)
    )
    head = 'extern "C" __global__ void large(const double* in, double* out)'
    return compile_hip(f"{head} {{ int i = threadIdx.x; double x = 1, y = i; {' '.join(steps)} }}")


def _time_first_launch(path):
    machine = Machine()
    arrays = machine.zeros(1024), machine.zeros(1 << 14)
    machine.launch(machine.compile('extern "C" __global__ void first() {}').kernels["first"], 1, 1)
    started = time.process_time()
    kernel = machine.load(Path(path).read_bytes()).kernels["large"]
    machine.launch(kernel, 1, 64, *arrays)
    milliseconds = 1000 * (time.process_time() - started)
    print(f"{len(machine.gcd.program(kernel).tables.pcs):,} instructions, {milliseconds:.0f} ms")


def translation():
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "large.co").write_bytes(_large_kernel())
        command = [sys.executable, "-m", "benchmarks.engine", "--first-launch", f"{scratch}/large.co"]
        for state in ("cold", "cached"):
            printed = subprocess.check_output(
                command, env=os.environ | {"ROCPROF_PY_CACHE": scratch}, text=True
            )
            print(f"Loading a large kernel and running one wave of it, {state}: {printed.strip()}")


def extrapolation():
    def regular(name, size, **options):
        return contenders.launcher(dataclasses.replace(WORKLOADS[name], size=size), **options)[0]

    launchers = {
        "matmul, 2048²": functools.partial(regular, "matmul", 2048),
        "division, 2²⁸ elements": functools.partial(regular, "division", 1 << 28),
        **{title: functools.partial(uneven.launcher, *case) for title, case in uneven.CASES.items()},
    }
    print("| Kernel | Speed | Duration | Reads from memory | L2 hits |\n|---|--:|--:|--:|--:|")
    for title, launcher in launchers.items():
        outcomes = []
        for extrapolate in (False, True):
            launch, started = launcher(extrapolate=extrapolate, threads=1), time.process_time()
            outcomes.append((launch(), time.process_time() - started))
        (whole, slow), (short, fast) = outcomes
        assert short.extrapolated
        ratios = [short.duration_ns / whole.duration_ns]
        ratios += [sum(short.counters[key]) / sum(whole.counters[key]) for key in ("TCC_EA_RDREQ", "TCC_HIT")]
        errors = " | ".join(f"{ratio - 1:+.1%}".replace("-", "−") for ratio in ratios)
        print(f"| {title} | {slow / fast:.1f}× | {errors} |", flush=True)


def jacobi():
    profiler = [sys.executable, "-m", "rocprof_py", "--stats", "-i", "standard", "--single-pass"]
    program = [ROOT / "examples" / "jacobi.py", "--size", "4096", "--iterations", "1000", "--no-check"]
    with tempfile.TemporaryDirectory() as scratch:
        started = time.perf_counter()
        printed = subprocess.run(
            [*profiler, *program], cwd=scratch, check=True, capture_output=True, text=True
        ).stdout
    residual = next(line for line in printed.splitlines() if line.startswith("residual after"))
    print(f"Jacobi, 4096², with the standard counters: {time.perf_counter() - started:.0f} s ({residual})")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--first-launch"]:
        _time_first_launch(sys.argv[2])
    else:
        parts = {
            part.__name__: part
            for part in (
                rates,
                everyday,
                devices,
                memory,
                threads,
                translation,
                extrapolation,
                resemblance,
                jacobi,
            )
        }
        for name in sys.argv[1:] or parts:
            parts[name]()
            print()
