"""`rocprof-py --stats --hip-trace examples/app.py` from start to end, with an empty cache and a full one."""

import tempfile
from pathlib import Path

from benchmarks import profiling

MAIN_JOB = ["--stats", "--hip-trace", Path(__file__).parents[1] / "examples" / "app.py"]


def main():
    with tempfile.TemporaryDirectory() as directory:
        first, *later = (
            profiling.profile(MAIN_JOB, directory, ROCPROF_PY_CACHE=f"{directory}/cache").seconds
            for _ in range(4)
        )
    profiling.print_table(
        [
            ("The main job, first use", f"{first:.1f} s"),
            ("The main job afterwards (best of three)", f"{min(later):.1f} s"),
        ]
    )


if __name__ == "__main__":
    main()
