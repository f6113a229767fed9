"""Writes the sample traces anew: `make samples`. All their figures are simulated."""

import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
EXAMPLES = HERE.parent / "examples"
SAMPLES = {
    "app": ("--stats --hip-trace --roctx-trace --pftrace", "app.py"),
    "streams": ("--stats --sys-trace", "streams.py"),
    "transpose": ("--stats -i memory", "transpose.py"),
    "jacobi": ("--stats -i standard", "jacobi.py --iterations 2"),
    "matmul": ("--stats -i roofline", "matmul.py"),
}


def regenerate(name, parent=HERE):
    options, program = SAMPLES[name]
    script, *arguments = program.split()
    shutil.rmtree(parent / name, ignore_errors=True)
    profiler = [sys.executable, "-m", "rocprof_py", "--host-time", "none", "--single-pass", *options.split()]
    subprocess.run(
        [*profiler, "-o", parent / name / "results.csv", EXAMPLES / script, *arguments], check=True
    )


if __name__ == "__main__":
    for sample in SAMPLES:
        regenerate(sample)
