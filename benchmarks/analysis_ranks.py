"""Wall time and memory of summarising a job of many ranks, with one straggler and a clock per host.

Memory is the sum of the peaks of the command and of each of its worker processes, so it counts shared pages
several times.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import synthetic_traces

from rocprof_py.api.convert import convert

STRAGGLER = 5
_COMMAND = """
import resource, sys
from rocprof_py.cli import main
main(sys.argv[1:])
own = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
print(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=1024)
    parser.add_argument("--events", type=int, default=10_000, help="in each rank")
    parser.add_argument("--format", default="json", choices=["json", "db", "parquet"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        for rank in range(options.ranks):
            slowdown, offset_ns = 1.5 if rank == STRAGGLER else 1, rank // 8 * 10**9
            trace = synthetic_traces.launches(
                options.events, rank=rank, ranks=options.ranks, slowdown=slowdown, clock_offset_ns=offset_ns
            )
            convert(trace, Path(directory, f"results.rank{rank}.{options.format}"))
        earlier, start = os.times(), time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-c", _COMMAND, "summary", "--json", directory], capture_output=True, check=True
        )
        seconds = time.perf_counter() - start
    result = json.loads(done.stdout)
    assert result["overview"]["events"] == options.ranks * options.events
    assert max(result["tables"]["ranks"], key=lambda row: row["compute_ns"])["rank"] == STRAGGLER
    cores = len(os.sched_getaffinity(0))
    own, worker = (int(kilobytes) / 1024 for kilobytes in done.stderr.split()[-2:])
    cpu_seconds = sum(os.times()[2:4]) - sum(earlier[2:4])
    print(f"{options.ranks:,} ranks of {options.events:,} events as {options.format}, on {cores} cores:")
    print(f"{seconds:.1f} s, {cpu_seconds:.1f} s of CPU, {own + cores * worker:.0f} MB")


if __name__ == "__main__":
    main()
