"""What the benchmarks of the profiler share: running it, and a program of many small launches."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    output: str


def profile(arguments, directory, **variables):
    """Run `rocprof-py` in a directory."""
    start = time.perf_counter()
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        command = [sys.executable, "-m", "rocprof_py", *map(str, arguments)]
        child = subprocess.Popen(
            command, cwd=directory, env=os.environ | variables, stdout=output, stderr=errors
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if status:
            sys.exit(errors.read().decode())
        return Usage(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read().decode())


def print_table(rows):
    print("| Measure | Result |\n|---|---|")
    for row in rows:
        print(f"| {' | '.join(row)} |")


def launch_many(count):
    """Print, for each tenth of the launches, the CPU microseconds of one and the peak megabytes so far."""
    import numpy as np

    from rocprof_py import hip

    @hip.jit
    def bump(y):
        y[hip.grid(1)] += 1

    y = hip.to_device(np.zeros(64, np.float32))
    for _ in range(10):
        start = time.process_time()
        for _ in range(count // 10):
            bump[1, 64](y)
        microseconds = (time.process_time() - start) / (count // 10) * 1e6
        print(microseconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


if __name__ == "__main__":
    launch_many(int(sys.argv[1]))
