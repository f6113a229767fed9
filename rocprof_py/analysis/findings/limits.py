"""What to say of a large kernel in which no fault was found: what limits it, and so what could help."""

from __future__ import annotations

import pandas as pd

from rocprof_py.analysis.findings import lines
from rocprof_py.analysis.findings.accesses import SCATTERED_LOOKUPS
from rocprof_py.analysis.findings.evidence import Kernel
from rocprof_py.analysis.findings.finding import Finding
from rocprof_py.analysis.speed_of_light import LAUNCHES

_FEWER_BYTES = "Move fewer bytes: fuse it with the kernels that use the same data, or use narrower types."
_FEWER_OPERATIONS = "Do fewer operations, or use packed or matrix instructions."
_REUSE = "Keep what is used again in registers, and let each thread compute several results."
_BY_UNIT = {
    "HBM": ("memory-bound", "HBM's peak", _FEWER_BYTES),
    "L2": ("memory-bound", "L2's peak", "Reuse more within a workgroup, through LDS or registers."),
    "vL1D": ("memory-bound", "the L1 cache's peak", _REUSE),
    "VMEM": ("memory-bound", "the peak rate of memory instructions", "Use fewer and wider accesses."),
    "LDS": ("memory-bound", "the LDS's peak", _REUSE),
    "MFMA": ("compute-bound", "the matrix units' peak", "Do fewer operations, or use a narrower type."),
    "VALU": ("compute-bound", "the vector ALUs' peak", _FEWER_OPERATIONS),
    "SALU": ("compute-bound", "the scalar ALUs' peak", "Unroll its loops, and simplify their indices."),
    "Branch": ("compute-bound", "the peak rate of branches", "Unroll its loops."),
}
"""By the first word of a bound: the kind of finding, the limit, and the remedy."""
_WAITING = "Have more loads under way in each thread, by unrolling or by wider accesses, or run more waves."
_FAR_MEMORY = (
    "Look for page faults, and for data in the host's or another GPU's memory: allocate it with hipMalloc, "
    "or prefetch it."
)
_TILE = "Its data comes from the caches, so keep what it reads again in LDS or registers."
_GATHER = "Order the data so that neighbouring lanes' indices are close."
_SHORT_NS = 6_000
_NEARLY_BUSY_PERCENT, _IDLE_PERCENT = 40, 5
_FROM_CACHES_SHARE = 0.05
_STALLED_CYCLES = 5_000
"""An access to HBM takes about 600, and 2,000 under full load."""


def limit(kernel: Kernel) -> Finding | None:
    """None if the profile has neither its bound nor its lines."""
    row = kernel.row
    takes = f"takes {kernel.share:.0%} of the kernel time"
    blamed = lines.worst(kernel.code, "time")
    where = "" if blamed is None else f"The line takes {blamed['time'].sum():.0%} of the waves' time."
    if blamed is not None and _gathers(blamed.iloc[0]):
        evidence = f"The kernel {takes}. {where} What another order would save depends on the data."
        does = f"{lines.verb(blamed)} at scattered addresses"
        return kernel.finding("scattered access", does, evidence, _GATHER, blamed=blamed)
    if (unit := row.bound.partition(" ")[0]) in _BY_UNIT:
        kind, peak, remedy = _BY_UNIT[unit]
        does = f"runs at {row.busiest_percent:.0f}% of {peak}"
        return kernel.finding(kind, does, f"The kernel {takes}. {where}".strip(), remedy, blamed=blamed)
    if row.bound and row.total_ns < _SHORT_NS * row.dispatches:
        evidence = (
            f"A dispatch takes {row.total_ns / row.dispatches / 1000:.1f} µs, and an empty one about 2."
        )
        remedy = "Give each launch more work, or fuse it with its neighbours."
        return kernel.finding(
            "short kernel", f"{takes}, in launches too short to fill the GPU", evidence, remedy
        )
    if row.bound:
        _, peak, remedy = _BY_UNIT[row.busiest.partition(" ")[0]]
        does = f"comes nearest to {peak}, at {row.busiest_percent:.0f}%"
        if row.bound == "atomics":
            does, remedy = "waits for its atomics", "Send fewer of them, or spread them over more words."
        elif row.bound == LAUNCHES:
            does = f"{does}, and launches its waves as fast as the GPU can"
        elif row.wait_per_access > _STALLED_CYCLES and row.busiest_percent < _IDLE_PERCENT:
            does, remedy = "stalls for far longer than the GPU's own memory would make it", _FAR_MEMORY
            where = f"Its waves wait {row.wait_per_access:,.0f} cycles for each memory instruction. {where}"
        elif row.busiest_percent < _NEARLY_BUSY_PERCENT:
            rereads = row.busiest.startswith(("vL1D", "L2")) and row.hbm < _FROM_CACHES_SHARE
            does, remedy = "waits more than it works", f"{_TILE} {_WAITING}" if rereads else _WAITING
            where = f"It reaches {row.busiest_percent:.0f}% of {peak}, and less of every other. {where}"
            if kernel.launch is not None and kernel.launch.achieved_waves < kernel.launch.waves_per_cu / 2:
                where = f"A CU has {kernel.launch.achieved_waves:.1f} waves at work on average. {where}"
        evidence = f"The kernel {takes}. {where}".strip()
        return kernel.finding("latency-bound", does, evidence, remedy, blamed=blamed)
    if blamed is None:
        return None
    evidence = f"{where} Most of that goes to {blamed['waits_for'].iloc[0]}."
    does, remedy = f"is the costliest line of a kernel that {takes}", "`rocprof-py tune` says what limits it."
    return kernel.finding("large kernel", does, evidence, remedy, blamed=blamed)


def _gathers(instruction: pd.Series) -> bool:
    is_scattered = instruction["l1_lookups"] > SCATTERED_LOOKUPS * instruction["instructions"]
    return bool(is_scattered and pd.isna(instruction["stride_bytes"]))
