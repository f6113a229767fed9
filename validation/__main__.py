"""Simulate the measured cases. With no pattern, cross-validate them all and rewrite docs/accuracy.md."""

from __future__ import annotations

import argparse
import multiprocessing
from pathlib import Path

from validation import comparison, fidelity, refit, report


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m validation", description=__doc__)
    parser.add_argument(
        "pattern", nargs="?", default="", help="print the cases whose names start with this regex"
    )
    pattern = parser.parse_args().pattern
    rows = []
    with multiprocessing.get_context("spawn").Pool(maxtasksperchild=16) as pool:
        for done in pool.imap(
            comparison.compare if pattern else refit.compare_unseen,
            comparison.by_run(comparison.measurements(pattern)),
        ):
            rows += done
            print(f"{done[0].case} on {done[0].device}", flush=True)
            for row in done if pattern else ():
                print(f"    {row.metric:32} {row.measured:12.5g} {row.simulated:12.5g} {row.error:+8.1f}")
    if not pattern:
        for module in (report, fidelity):
            module.write(rows, Path(__file__).parents[1])


if __name__ == "__main__":
    main()
