"""The everyday kernels: as whole programs through the profiler, beside C++ and Oclgrind, and when sampled."""

import math
import shutil
import statistics
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import rocprof_py as rp
from benchmarks import profiling
from benchmarks.engine import contenders

PROGRAM = Path(__file__).with_name("everyday.hip")
_ITEMS, _PEER_GROUPS = 2048**2, 32
_ONLY_IN_HIP = ("scattered_sum", "matrix_cores", "shuffle_sum")
_LED_BY_INDICES = ("gather", "sparse_rows", "search", "histogram")


def speeds():
    """On one core. Earlier runs have left the translations in the cache."""
    variables = {"ROCPROF_PY_THREADS": "1", "HIPCC_COMPILE_FLAGS_APPEND": "-march=native"}
    with tempfile.TemporaryDirectory() as scratch:
        *_, usual, modelled = (
            profiling.profile(["--real-timers", PROGRAM], scratch, ROCPROF_PY_REUSE=reuse, **variables).output
            for reuse in "11110"
        )
    for line, other in zip(usual.splitlines(), modelled.splitlines(), strict=True):
        name, *numbers = line.split()
        (native, first, later), (other_native, _, each) = (
            map(float, text.split()[-3:]) for text in (line, other)
        )
        peer = _oclgrind(name, *map(int, numbers[:4]))
        yield (
            name.replace("_", " "),
            (first / native, later / native, each / other_native, peer / later, peer / each),
        )


def _oclgrind(name, across, down, *workgroup):
    """From the difference between two samples of the grid."""
    if name in _ONLY_IN_HIP or not shutil.which("oclgrind-kernel"):
        return math.nan

    def seconds(count):
        arrays = [f"<size={4 * _ITEMS} {data}>" for data in ("fill=0.5", f"range=0:1:{_ITEMS - 1}", "fill=0")]
        skip = across * down // count - (count < across * down)  # Odd, so as to reach every column.
        return contenders.oclgrind_seconds(
            PROGRAM.with_suffix(".cl"),
            name,
            (count * workgroup[0], workgroup[1]),
            workgroup,
            [*arrays, f"<size=4> {across}", f"<size=4> {skip}"],
        )

    many = 2 if name == "pairs" else _PEER_GROUPS * (1 if "product" in name else 8)
    return (seconds(many + 1) - seconds(1)) / many * across * down


def sampling_errors():
    """With new indices before each launch, under counters. The other kernels' launches repeat exactly."""
    for name in _LED_BY_INDICES:
        runs = []
        for options in (["--no-extrapolate"], []):
            with tempfile.TemporaryDirectory() as scratch:
                Path(scratch, "in.txt").write_text("pmc: FETCH_SIZE WRITE_SIZE SQ_INSTS_VALU SQ_INSTS_VMEM\n")
                words = ["--stats", "-i", "in.txt", "--single-pass", "-o", "r.csv", *options, PROGRAM, name]
                usage = profiling.profile(words, scratch, SHUFFLES="150", ROCPROF_PY_THREADS="1")
                runs.append((usage.cpu_seconds, *_figures(Path(scratch))))
        (slow, whole, _), (fast, short, left_out) = runs
        errors = (np.abs(short - whole) / np.where(whole, whole, 1)).max(axis=0)
        in_all = abs(short[:, 0].sum() / whole[:, 0].sum() - 1)
        percents = 100 * np.array([in_all, *errors[:3], errors[3:].max()])
        yield name.replace("_", " "), (100 * left_out, slow / fast, *percents)


def _figures(directory):
    """By launch, and the share of the launches that were left out."""
    table = pd.read_csv(directory / "r.csv").eval("Time = EndNs - BeginNs")
    figures = table[["Time", "FETCH_SIZE", "WRITE_SIZE", "SQ_INSTS_VALU", "SQ_INSTS_VMEM"]].to_numpy(float)
    return figures, rp.load(directory / "r.json").kernels["extrapolated"].fillna(False).mean()


def geometric_means(rows):
    return [
        statistics.geometric_mean([x for x in column if x == x] or [math.nan])
        for column in zip(*rows, strict=True)
    ]
