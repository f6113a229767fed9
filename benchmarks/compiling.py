"""The time to compile a small Python kernel that the cache has never seen.

Give it the interpreters of other installations to set them beside this one.
"""

import math
import os
import resource
import statistics
import subprocess
import sys
import tempfile

KERNELS, ROUNDS = 12, 3


def cpu_seconds():
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def compile_many():
    """Print the CPU seconds of each kernel, from its definition to its loaded code."""
    import numpy as np

    from rocprof_py import hip

    def new_kernel(scale):
        @hip.jit
        def decay(y):
            i = hip.grid(1)
            if i < y.size:
                y[i] = math.exp(-y[i]) * scale

        return decay

    y = hip.to_device(np.zeros(64))
    for scale in np.random.default_rng().random(KERNELS):
        start = cpu_seconds()
        new_kernel(float(scale)).specialize(y)
        print(cpu_seconds() - start)


def main(others):
    times = {python: [] for python in (sys.executable, *others)}
    with tempfile.TemporaryDirectory() as directory:
        environment = os.environ | {"ROCPROF_PY_CACHE": directory}
        for _ in range(ROUNDS):
            for python, found in times.items():
                command = [python, os.path.abspath(__file__), "--child"]
                output = subprocess.check_output(command, cwd=directory, env=environment, text=True)
                found += map(float, output.split())
    ours = statistics.median(times[sys.executable])
    print("| Installation | A small kernel (CPU time, median) | Over this one |\n|---|---|---|")
    for python, found in times.items():
        median = statistics.median(found)
        print(f"| {python} | {median * 1e3:.0f} ms | {median / ours:.2f} |")


if __name__ == "__main__":
    if sys.argv[1:] == ["--child"]:
        compile_many()
    else:
        main(sys.argv[1:])
