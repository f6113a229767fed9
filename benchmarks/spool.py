"""Converting a spool of a million records, half of them dispatches and half their calls."""

import sys
import tempfile
from pathlib import Path

from benchmarks import profiling


def main(records=1_000_000):
    with tempfile.TemporaryDirectory() as directory:
        profiling.profile(["--hip-trace", "-d", "raw", profiling.__file__, records // 2], directory)
        (raw,) = Path(directory, "raw").iterdir()
        usage = min((profiling.profile([raw], directory) for _ in range(3)), key=lambda run: run.cpu_seconds)
    measure = f"{records:,} records to CSV, stats, JSON and DB (best of three, start-up included)"
    result = f"{usage.cpu_seconds:.1f} s of CPU, {usage.peak_megabytes:.0f} MB"
    profiling.print_table([(measure, result)])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
