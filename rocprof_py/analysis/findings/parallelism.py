"""Findings about a kernel that leaves the GPU's room unused: its grid, waves, tail and occupancy."""

from __future__ import annotations

import math

import numpy as np

from rocprof_py.analysis.findings.evidence import Kernel
from rocprof_py.analysis.findings.finding import Finding
from rocprof_py.analysis.speed_of_light import LAUNCHES
from rocprof_py.trace import units

_SHORTEST_NS = 5_000
"""What a kernel takes that waits for memory a few times, however well it fills the GPU."""
_FEW_WAVES_PER_CU = 8
_ENOUGH_WAVES_PER_CU = 16
"""Bandwidth grows with the waves in flight until there are about so many."""
_ELEMENTS_EACH = 4
_BUSY_CUS = 0.7
_LEAST_ROUNDS = 2
"""With fewer, more room only moves the tail."""
_LEAST_GAIN = 0.25
"""Making room takes work of its own, which a what-if leaves out."""
_REGISTERS_ARE_EARNED = 0.3
"""The share of the time for which the ALUs are busy, from which fewer registers are likely to cost more."""
_REMEDIES = {
    "VGPRs": "Keep half as many values live at once: unroll less, or split the kernel. Do not force it "
    "with __launch_bounds__, since spills cost more than the waves gain.",
    "SGPRs": "Pass fewer scalar arguments, or keep fewer of them live at once.",
    "LDS": "Use less LDS for each workgroup, or put more threads in each to share it.",
    "workgroup": "Choose a workgroup size that divides the CU's wave slots, such as 256.",
}


def small_grid(kernel: Kernel) -> Finding | None:
    """Without counters, only empty CUs are sure to be a loss."""
    launch, machine, row = kernel.launch, kernel.machine, kernel.row
    if launch is None or machine is None or row.bound == "atomics":
        return None
    cus, waves = machine.chip.compute_units, launch.by_grid
    if row.bound == "latency" and launch.limiter == "grid" and waves < _FEW_WAVES_PER_CU:
        filled = min(waves / _ENOUGH_WAVES_PER_CU, launch.workgroups / cus)
    elif launch.workgroups < cus and row.bound in ("", "latency"):
        filled = launch.workgroups / cus
    else:
        return None
    beyond_the_shortest = np.maximum(launch.total_ns - launch.dispatches * _SHORTEST_NS, 0)
    evidence = f"Its grid has {units.counted(int(launch.workgroups), 'workgroup')} of "
    evidence += f"{launch.workgroup_size:,.0f} threads, for {cus} CUs "
    evidence += f"that hold {machine.wave_slots_per_cu} waves each."
    return kernel.finding(
        "small grid",
        "launches too few waves to fill the GPU",
        evidence,
        "Split the work over more threads and workgroups, or batch several of these launches into one.",
        saving=(None, np.minimum(beyond_the_shortest * (1 - filled), kernel.estimated(1))),
    )


def short_waves(kernel: Kernel) -> Finding | None:
    launch, row = kernel.launch, kernel.row
    if launch is None or row.bound != LAUNCHES:
        return None
    evidence = f"Launching its {launch.workgroups:,.0f} workgroups of {launch.workgroup_size:,.0f} threads "
    evidence += (
        f"takes nearly all of its time. Its busiest unit, {row.busiest}, is at {row.busiest_percent:.0f}%."
    )
    return kernel.finding(
        "short waves",
        "has waves that end as fast as the GPU can launch them",
        evidence,
        f"Give each thread {_ELEMENTS_EACH} elements, as a vector or in a loop, and launch fewer threads.",
        saving=(None, kernel.estimated(1 - 1 / _ELEMENTS_EACH)),
    )


def tail(kernel: Kernel) -> Finding | None:
    launch, machine, row = kernel.launch, kernel.machine, kernel.row
    if launch is None or machine is None or row.bound in ("atomics", LAUNCHES) or small_grid(kernel):
        return None
    if not (row.cu_cycles > 0 and row.total_ns > 2 * _SHORTEST_NS * row.dispatches):
        return None
    # The counter is a mean over a CU's SIMDs, and some have no wave if it holds only a few.
    with_waves = np.fmin(launch.waves_per_cu / machine.architecture.simds_per_cu, 1)
    busy = row.busy_cu_cycles / row.cu_cycles / with_waves * row.total_ns / kernel.working_ns
    if not busy < _BUSY_CUS:
        return None
    cus, groups = machine.chip.compute_units, int(launch.workgroups)
    evidence = f"A CU has work for {busy:.0%} of the kernel's time. "
    last = groups % cus
    if last and groups / cus / math.ceil(groups / cus) < busy + 0.1:
        evidence += f"Its {groups:,} workgroups leave {last} over when each of {cus} CUs has had as many."
        remedy = f"Use smaller workgroups and more of them, or a multiple of {cus}."
    elif launch.rounds > 1 and launch.rounds / math.ceil(launch.rounds) < busy + 0.1:
        resident = round(groups / launch.rounds)
        evidence += (
            f"The GPU holds {resident:,} of its {groups:,} workgroups at once, so the last round is thin."
        )
        remedy = f"Use more workgroups with less work each, or a multiple of {resident:,}."
    else:
        evidence += "Some workgroups take much longer than the others."
        remedy = "Even out the work of the workgroups: deal it out in turn, or in smaller pieces."
    saving = None, kernel.estimated(1 - busy)
    return kernel.finding("idle tail", "ends with most CUs idle", evidence, remedy, saving=saving)


def low_occupancy(kernel: Kernel) -> Finding | None:
    """More waves help only a kernel that waits. One that spills needs more registers, and not fewer."""
    launch, machine, row = kernel.launch, kernel.machine, kernel.row
    measured = kernel.measured("occupancy limit")
    if launch is None or machine is None or launch.limiter not in _REMEDIES or row.scratch_bytes > 0:
        return None
    if row.bound != "latency" or launch.waves_per_cu > _FEW_WAVES_PER_CU or launch.rounds < _LEAST_ROUNDS:
        return None
    if launch.limiter == "VGPRs" and (
        row.valu > _REGISTERS_ARE_EARNED or row.matrix > 0 or row.waiting < 0.5
    ):
        return None
    reached = 2 * launch.waves_per_cu if launch.limiter == "VGPRs" else _ENOUGH_WAVES_PER_CU
    estimate = kernel.estimated(1 - launch.waves_per_cu / reached)
    if (estimate if measured is None else measured) < _LEAST_GAIN * row.total_ns:
        return None
    needs = {
        "VGPRs": f"{launch.vgprs:.0f} VGPRs",
        "SGPRs": f"{launch.sgprs:.0f} SGPRs",
        "LDS": f"{launch.lds_bytes:,.0f} bytes of LDS",
    }
    evidence = (
        f"With {needs.get(launch.limiter, 'this workgroup size')}, a CU holds {launch.waves_per_cu:.3g} "
    )
    evidence += f"of its {machine.wave_slots_per_cu} waves, and no unit is busy."
    if measured:
        tried = kernel.what_ifs[kernel.what_ifs["removed"] == "occupancy limit"]
        evidence += f" The saving is for {tried['amount'].max():.0f} waves."
    return kernel.finding(
        "low occupancy",
        "runs too few waves at once to hide their waits",
        evidence,
        _REMEDIES[launch.limiter],
        saving=(measured, estimate),
    )
