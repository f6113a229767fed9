"""The real time of a small traced launch from Python, and the program's memory over a million of them."""

import statistics
import sys
import tempfile

from benchmarks import profiling


def main(launches=1_000_000):
    with tempfile.TemporaryDirectory() as directory:
        output = profiling.profile(
            ["--hip-trace", "--real-timers", profiling.__file__, launches], directory
        ).output
    microseconds, megabytes = zip(*(map(float, line.split()) for line in output.splitlines()), strict=True)
    profiling.print_table(
        [
            (
                "A small launch from Python, traced (median of ten batches)",
                f"{statistics.median(microseconds):.0f} µs",
            ),
            (
                f"Memory after {launches // 10:,} and {launches:,} launches",
                f"{megabytes[0]:.0f} and {megabytes[-1]:.0f} MB",
            ),
        ]
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
