"""Fits the MI200's parameters anew with each kernel family left out, for `python -m validation` to score.

Each parameter is changed in turn, on a few cases of every family, which gives the slopes of their errors. A
fit then starts from values of one significant figure, so that what only the left-out family determines is
about as wrong as a guess. It makes the mean error of the other families least.
"""

from __future__ import annotations

import csv
import functools
import math
import multiprocessing
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from rocprof_py.targets import load_device
from validation import comparison
from validation.comparison import BUSY, DURATION, WAIT, Row

REFITS = Path(__file__).with_name("refits.csv")
ARCHITECTURE = "gfx90a"
ALL = "(none)"
"""In place of a family, for the fit that leaves none out."""

_GROUPS = (
    ("launch_ns", "argument_cycles", "cold_launch_ns", "shortest_kernel_ns", "window_overhead_cycles"),
    ("group_launch_cycles", "wave_launch_cycles", "wave_start_cycles"),
    ("valu_slowdown", "matrix_slowdown", "slice_instructions", "coalesced_cycles"),
    ("l1_hit_cycles", "tlb_miss_cycles", "l2_hit_cycles", "l2_request_cycles", "l2_distance_cycles"),
    ("store_ack_cycles", "write_queue_cycles", "hbm_turnaround_cycles", "hbm_write_batch_cycles"),
    ("hbm_cycles", "hbm_efficiency_share", "outstanding_lines"),
)
"""Where changing a whole group does next to nothing, its parameters are not tried one by one."""
_NEXT_TO_NOTHING = 0.01
_STEPS = {name: 0.15 for group in _GROUPS for name in group} | {
    **dict.fromkeys(("cold_launch_ns", "outstanding_lines", "hbm_efficiency_share"), -0.15),
    **{"l2_distance_cycles": 0.3, "hbm_write_batch_cycles": 0.3, "write_queue_cycles": -0.3},
}
"""The logarithm of each change. All make the device slower, so that those of a group do not cancel."""
_WEIGHTS = ((DURATION, 1), (BUSY, 0.25), (WAIT, 0.25))
_CASES_OF_A_FAMILY = 4
_WITHOUT_SLOPES = ("copy-h2d", "copy-peer", "jacobi-solve")
"""These run whole programs, and depend on other parameters or on the kernels of other families."""
_PULL = 1.0
"""Towards the start: a change by a factor e counts as much as a family that is that far off."""
_LEAST_ERROR = 0.01
_ROUNDS = 50


def main() -> None:
    runs, found = _sample(), []
    with multiprocessing.get_context("spawn").Pool() as pool:
        for done in pool.imap(_errors_and_slopes, runs):
            found.append(done)
            print(f"{len(found)} of {len(runs)} cases", flush=True)
    rows, shipped = [row for run in runs for row in run], _changed(_STEPS, 0)
    errors, slopes = (np.concatenate(part) for part in zip(*found, strict=True))
    start = np.log([float(f"{value:.0e}") / value for value in shipped.values()])
    families = sorted({row.family for row in comparison.measurements() if row.architecture == ARCHITECTURE})
    with REFITS.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["left_out", *shipped])
        for family in (ALL, *families):
            change = fit(errors, slopes, weights(rows, family), start)
            writer.writerow([family, *(f"{value:.4g}" for value in np.exp(change) * list(shipped.values()))])


def compare_unseen(run: list[Row]) -> list[Row]:
    """With the parameters that were fitted without its family, if it is of that architecture."""
    return comparison.compare(run, _refits()[run[0].family] if run[0].architecture == ARCHITECTURE else None)


@functools.cache
def _refits() -> dict[str, dict[str, float]]:
    with REFITS.open(newline="") as file:
        return {
            row.pop("left_out"): {name: float(value) for name, value in row.items()}
            for row in csv.DictReader(file)
        }


def fit(errors: Any, slopes: Any, weights: Any, start: Any) -> Any:
    """The change that makes the weighted absolute errors least, by reweighted least squares."""
    change = start
    for _ in range(_ROUNDS):
        scaled = slopes.T * (weights / np.maximum(np.abs(errors + slopes @ change), _LEAST_ERROR))
        change = np.linalg.solve(
            scaled @ slopes + 2 * _PULL * np.eye(len(start)), 2 * _PULL * start - scaled @ errors
        )
    return change


def weights(rows: list[Row], left_out: str) -> Any:
    """A family's rows share its weight in each figure."""
    families, result = np.array([row.family for row in rows]), np.zeros(len(rows))
    for figure, weight in _WEIGHTS:
        counts = np.array([row.metric in figure.metrics for row in rows]) & (families != left_out)
        _, family, sizes = np.unique(families[counts], return_inverse=True, return_counts=True)
        result[counts] = weight / sizes[family]
    return result


def _sample() -> list[list[Row]]:
    scored = [
        row
        for row in comparison.measurements()
        if row.architecture == ARCHITECTURE and row.family not in _WITHOUT_SLOPES
        if any(row.metric in figure.metrics for figure, _ in _WEIGHTS)
    ]
    chosen = []
    for family in comparison.grouped(scored, lambda row: row.family).values():
        runs = comparison.by_run(family)
        if len(runs) > 2:
            runs = list({run[0].case: run for run in runs}.values())  # each on one device
        count = min(len(runs), _CASES_OF_A_FAMILY)
        chosen += [runs[(2 * n + 1) * len(runs) // (2 * count)] for n in range(count)]
    return chosen


def _changed(names: Iterable[str], steps: int = 1) -> dict[str, float]:
    return {name: load_device().model[name] * math.exp(steps * _STEPS[name]) for name in names}


def _errors_and_slopes(run: list[Row]) -> tuple[Any, Any]:
    """By row: the logarithm of simulated over measured, and its slope in that of each parameter."""

    def errors(*names: str) -> Any:
        return np.log([row.simulated / row.measured for row in comparison.compare(run, _changed(names))])

    usual, slopes = errors(), dict.fromkeys(_STEPS, np.zeros(len(run)))
    for group in _GROUPS:
        if np.abs(errors(*group) - usual).max() > _NEXT_TO_NOTHING:
            slopes |= {name: (errors(name) - usual) / _STEPS[name] for name in group}
    return usual, np.column_stack(list(slopes.values()))


if __name__ == "__main__":
    main()
