"""What profiling costs: the main job from start to end, a traced launch, and converting a million records."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROFILER = [sys.executable, "-m", "rocprof_py"]
MAIN_JOB = ["--stats", "--hip-trace", str(Path(__file__).parents[1] / "examples" / "app.py")]


def run(arguments, directory, **variables):
    """Seconds of real time, seconds of CPU, peak megabytes, and the standard output."""
    start = time.perf_counter()
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(
            [*PROFILER, *arguments],
            cwd=directory,
            env=os.environ | variables,
            stdout=output,
            stderr=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            sys.exit(f"rocprof-py {' '.join(arguments)} failed")
        output.seek(0)
        return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read().decode()


def launch_many(count):
    """The profiled program: it prints the real time of a launch, and its memory early and at the end."""
    import numpy as np

    from rocprof_py import hip

    @hip.jit
    def bump(y):
        y[hip.grid(1)] += 1

    y, marks = hip.to_device(np.zeros(64, np.float32)), []
    for launches in (count // 10, count - count // 10):
        start = time.perf_counter()
        for _ in range(launches):
            bump[1, 64](y)
        marks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    print((time.perf_counter() - start) / launches * 1e6, *marks)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launches", type=int, default=500_000, help="each makes two records")
    parser.add_argument("--program", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.program:
        return launch_many(arguments.launches)

    with tempfile.TemporaryDirectory() as directory:
        cache = {"ROCPROF_PY_CACHE": os.path.join(directory, "cache")}
        print(f"main job, first use: {run(MAIN_JOB, directory, **cache)[0]:.1f} s")
        print(f"main job, afterwards: {min(run(MAIN_JOB, directory, **cache)[0] for _ in range(3)):.2f} s")

        program = [os.path.abspath(__file__), "--program", "--launches", str(arguments.launches)]
        output = run(["--hip-trace", "--real-timers", "-d", "raw", *program], directory)[3]
        microseconds, early, late = map(float, output.split())
        print(
            f"traced launch: {microseconds:.0f} us; {early:.0f} MB after a tenth of them, "
            f"{late:.0f} MB at the end"
        )

        _, cpu, megabytes, _ = run([str(next(Path(directory, "raw").iterdir()))], directory)
        print(
            f"{2 * arguments.launches:,} records to CSV, stats, JSON and DB: {cpu:.1f} s of CPU, "
            f"{megabytes:.0f} MB"
        )


if __name__ == "__main__":
    main()
