"""Managed memory that moves on a touch, or that goes back and forth between the host and the GPU."""

from __future__ import annotations

import numpy as np
import pandas as pd

from rocprof_py.analysis import frames
from rocprof_py.analysis.findings.finding import Finding
from rocprof_py.analysis.findings.scene import MIN_REPEATS, Scene
from rocprof_py.trace import columns, units
from rocprof_py.trace.columns import ints

_KIND = "page migration"


def find(scene: Scene, others: list[Finding]) -> list[Finding]:
    """`others`, and any finding about migrations in place of those that are only their symptoms."""
    if not scene.trace.migrations.num_rows:
        return others
    moves = _moves(scene)
    if not (found := _back_and_forth(scene, moves)):
        return [*others, *filter(None, [_first_touch(scene, moves)])]
    faults_ns = moves["duration_ns"][moves["to_host"] & moves["on_touch"]].sum()
    symptoms = {"needless synchronisation": np.inf, "host-bound": 2 * faults_ns, "idle time": np.inf}
    return [found, *(one for one in others if (one.saving_ns or 0) >= symptoms.get(one.kind, 0))]


def _moves(scene: Scene) -> pd.DataFrame:
    """Those between this GPU and the host, in order."""
    moved, gpu = scene.trace.migrations, scene.part.gpu
    duration, known = frames.measured(scene.trace, "migrations")
    is_own = (ints(moved["rank"], 0) == gpu.rank) & (ints(moved["device"], gpu.device) == gpu.device)
    frame = pd.DataFrame(
        {
            **{key: ints(moved[key], 0) for key in ("begin_ns", "end_ns", "bytes")},
            "duration_ns": duration,
            "to_host": columns.among(moved["direction"], "DtoH"),
            "on_touch": ~columns.matches(moved["name"], lambda name: "prefetch" in name.lower()),
        }
    )
    return frame[known & is_own & columns.among(moved["direction"], "HtoD", "DtoH")].sort_values("begin_ns")


def _back_and_forth(scene: Scene, moves: pd.DataFrame) -> Finding | None:
    """The first way there and the last way back stay."""
    leg = (moves["to_host"] != moves["to_host"].shift(fill_value=False)).cumsum()
    needless = moves[(leg > 0) & ~((leg == leg.max()) & moves["to_host"])]
    returns, total_ns = leg[moves["to_host"]].nunique(), float(needless["duration_ns"].sum())
    if returns < MIN_REPEATS - 1 or not scene.matters(total_ns):
        return None
    return scene.finding(
        _KIND,
        total_ns,
        "Managed memory goes back and forth, as the host and the GPU take turns on it.",
        f"It returns to the host {returns:,} times. {units.size(needless['bytes'].sum())} moved, in "
        f"{scene.spent(total_ns)}.",
        "Do the host's part of the loop in a kernel too, or let the host read a small result that is "
        "allocated apart.",
        at=needless,
    )


def _first_touch(scene: Scene, moves: pd.DataFrame) -> Finding | None:
    moves = moves[moves["on_touch"] & ~moves["to_host"]]
    total_ns, size = float(moves["duration_ns"].sum()), moves["bytes"].sum()
    if not scene.matters(saving_ns := total_ns - size / scene.device.copy.pinned_gb_per_s):
        return None
    return scene.finding(
        _KIND,
        saving_ns,
        "Kernels stall while managed memory migrates to the GPU.",
        f"{units.size(size)} moved on first touch, in {scene.spent(total_ns)}.",
        "Allocate it with hipMalloc, and copy it from pinned memory. hipMemPrefetchAsync saves the faults "
        "alone.",
        at=moves,
    )
