"""Each way to run a workload, as CPU seconds for its full size."""

import ctypes
import functools
import importlib.util
import math
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from rocprof_py.compiler.opencl import compile_opencl
from rocprof_py.native import zig
from validation.machine import Machine

HERE = Path(__file__).parent
REPEATS = 7


def best_of(action, repeats=REPEATS, clock=time.thread_time):
    times = []
    for _ in range(repeats):
        started = clock()
        action()
        times.append(clock() - started)
    return min(times)


def launcher(workload, **options):
    """A function that launches the workload on our simulator, as a long run would have it, and its output."""
    machine = Machine(**{"tier": "3", "reuse": False, "extrapolate": False, **options})
    code = compile_opencl((HERE / "kernels.cl").read_text(), architecture=machine.device.architecture)
    kernel = machine.load(code).kernels[workload.name]
    arrays, size = [machine.array(array) for array in workload.arrays(workload.size)], workload.size
    return functools.partial(
        machine.launch, kernel, workload.groups(size), workload.workgroup, *arrays, size
    ), arrays[2]


def peak_megabytes(workload, device):
    """Of this process, after one launch."""
    launcher(workload, device=device)[0]()
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1000


def ours(workload, **options):
    """Also the wave instructions that it runs. The result is checked against native code's."""
    launch, result = launcher(workload, threads=1, **options)
    instructions = launch().counters["SQ_INSTS"][0]
    call, expected = _native_call(workload)
    call()
    np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-9)
    return best_of(launch), instructions


@functools.cache
def _native_library():
    with tempfile.TemporaryDirectory() as name:
        flags = ("-target", zig.host_triple(), "-O3", "-march=native", "-fPIC")
        zig.run(["clang", *flags, "-c", HERE / "native.c", "-o", "native.o"], cwd=Path(name))
        zig.run(["ld.lld", "-shared", "native.o", "-o", "native.so"], cwd=Path(name))
        return ctypes.CDLL(f"{name}/native.so")


def _native_call(workload):
    arrays = workload.arrays(workload.size)
    pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in arrays]
    return functools.partial(_native_library()[workload.name], *pointers, workload.size), arrays[2]


def native(workload):
    return best_of(_native_call(workload)[0])


def oclgrind(workload):
    """From the difference between two sizes, which leaves out its start and its compiler."""
    if not shutil.which("oclgrind-kernel"):
        return math.nan

    def seconds(size):
        arguments = [f"<size={array.nbytes} fill=1>" for array in workload.arrays(size)] + [
            f"<size=4> {size}"
        ]
        grid = [size] * len(workload.workgroup)
        return oclgrind_seconds(HERE / "kernels.cl", workload.name, grid, workload.workgroup, arguments)

    small, large = workload.peer_size, 2 * workload.peer_size
    slope = (seconds(large) - seconds(small)) / (workload.work(large) - workload.work(small))
    return slope * workload.work(workload.size)


def oclgrind_seconds(source, kernel, grid, workgroup, arguments):
    extents = (" ".join(map(str, [*sides, 1, 1][:3])) for sides in (grid, workgroup))
    with tempfile.NamedTemporaryFile("w", suffix=".sim") as script:
        print(source, kernel, *extents, *arguments, sep="\n", file=script, flush=True)
        command = ["oclgrind-kernel", "--num-threads", "1", "--build-options", f"-I{HERE}", script.name]
        return best_of(lambda: subprocess.run(command, check=True), 2, _children_time)


def _children_time():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def numba_simulator(workload):
    if not importlib.util.find_spec("numba"):
        return math.nan
    size = workload.peer_size // 4
    command = [sys.executable, "-m", "benchmarks.engine.numba_kernels", workload.name, str(size)]
    printed = subprocess.check_output(command, env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"})
    return float(printed) * workload.work(workload.size) / workload.work(size)
