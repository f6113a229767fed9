"""The CPU time of a small traced launch from C and from Python, and the program's memory over many."""

import argparse
import statistics
import tempfile
from pathlib import Path

from benchmarks import profiling

PROGRAMS = {"C": Path(__file__).with_name("launch.hip"), "Python": profiling.__file__}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("launches", type=int, nargs="?", default=200_000)
    launches, rows = parser.parse_args().launches, []
    for language, program in PROGRAMS.items():
        with tempfile.TemporaryDirectory() as directory:
            output = profiling.profile(["--hip-trace", program, launches], directory).output
        batches = (map(float, line.split()) for line in output.splitlines())
        microseconds, megabytes = zip(*batches, strict=True)
        rows += [
            (
                f"A small launch from {language}, traced (median of ten batches)",
                f"{statistics.median(microseconds):.0f} µs",
            ),
            (
                f"Its program's memory after {launches // 10:,} and {launches:,} launches",
                f"{megabytes[0]:.0f} and {megabytes[-1]:.0f} MB",
            ),
        ]
    profiling.print_table(rows)


if __name__ == "__main__":
    main()
