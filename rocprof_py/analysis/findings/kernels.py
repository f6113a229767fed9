"""What is wrong inside kernels, from their counters and launch sizes."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from rocprof_py.analysis import counters, gpus, hotspots, occupancy, speed_of_light
from rocprof_py.analysis.counters import first
from rocprof_py.analysis.findings import lines
from rocprof_py.analysis.findings.finding import MIN_SHARE, Finding
from rocprof_py.analysis.frames import NotCollected, ratio
from rocprof_py.analysis.memory_use import COALESCED_LOOKUPS
from rocprof_py.trace import columns, names, units
from rocprof_py.trace.model import TraceData

_SCATTERED_LOOKUPS = 24
_CONFLICTS_PER_ACCESS = 0.5
_DIVERGENT_LANES = 45
_LOW_OCCUPANCY_PERCENT = 25
_ENOUGH_OCCUPANCY_PERCENT = 50
"""Bandwidth grows with the waves in flight until there are about 16 per CU."""
_LAUNCH_FLOOR_NS = 5_000
"""What the shortest useful kernel takes, however well it fills the GPU."""
_OCCUPANCY_REMEDIES = {
    "VGPRs": "Keep fewer values live at once, or set __launch_bounds__ so that the compiler does.",
    "SGPRs": "Pass fewer scalar arguments, or keep fewer of them live at once.",
    "LDS": "Use less LDS per workgroup, or put more threads in each to share it.",
    "workgroup": "Choose a workgroup size that divides the CU's wave slots, such as 256.",
    "grid": "Split the work over more workgroups, or batch several of these launches into one.",
}

Row = Any
"""A named tuple from a DataFrame with a row per kernel."""


def find(trace: TraceData) -> Iterator[Finding]:
    if not trace.kernels.num_rows:
        return
    rows = _with_instruction_costs(_measurements(trace), trace)
    rows["wave_size"] = gpus.architecture(trace).wave_size
    whole_ns = rows["total_ns"].sum()
    communicates = names.communication(trace.info.communication)
    is_ours = ~rows["name"].map(lambda name: name.startswith("__amd_rocclr") or communicates(name)).astype(
        bool
    )
    rows = rows[is_ours & ~(rows["total_ns"] < MIN_SHARE * whole_ns)]
    found = [
        rule(row)
        for row in rows.itertuples()
        for rule in (_uncoalesced, _bank_conflicts, _divergence, _spills)
    ]
    with contextlib.suppress(NotCollected):
        found += _low_occupancy(trace, set(rows["name"]), whole_ns)
    for finding in (lines.located(finding, trace) for finding in found if finding):
        if finding.saving_ns is None or math.isnan(finding.saving_ns):
            yield finding._replace(saving_ns=None)
        elif finding.saving_ns >= MIN_SHARE * whole_ns:
            yield finding


def _measurements(trace: TraceData) -> Any:
    found = counters.counts(trace)
    values = {
        key: found.mean(columns.floats(trace.kernels[key])) for key in ("scratch_bytes", "workgroup_size")
    }
    machine = found.machine
    if not trace.counter_names or (machine is None and gpus.in_use(trace)):
        # The thresholds are those of Instinct GPUs, and a Radeon's waves and caches differ.
        unknown = ("lookups", "conflicts", "conflict_share", "lanes", "valu_share", "scratch_share")
        return found.per_kernel(**values).assign(**dict.fromkeys(unknown, np.nan))
    cu_cycles = found.time_ns * (machine.cu_cycles_per_ns if machine else np.nan)
    buffer_instructions = first(
        found["TA_BUFFER_WAVEFRONTS"], found["SQ_INSTS_VMEM"] - found["SQ_INSTS_FLAT"]
    )
    if found.architecture.architected_scratch:  # No counter tells its accesses from global ones.
        buffer_instructions = found.missing
    return found.per_kernel(
        **values,
        lookups=found.quotient(found["TCP_TOTAL_CACHE_ACCESSES"], found.memory_instructions),
        conflicts=found.conflicts_per_access(),
        conflict_share=first(
            found.quotient(found["SQ_LDS_BANK_CONFLICT"], cu_cycles), found.rate("LDSBankConflict") / 100
        ),
        lanes=found.active_lanes(),
        valu_share=first(
            found.quotient(found["SQ_ACTIVE_INST_VALU"], cu_cycles), found.rate("VALUBusy") / 100
        ),
        scratch_share=found.quotient(buffer_instructions, found.memory_instructions),
    )


def _with_instruction_costs(rows: Any, trace: TraceData) -> Any:
    """Costs by instruction give the same measurements where the counters were not collected."""
    machine = counters.counts(trace).machine
    if not trace.instructions.num_rows or machine is None:
        return rows
    sums = hotspots.by_kernel(trace).reindex(rows["name"])
    cu_cycles = rows["total_ns"] * machine.cu_cycles_per_ns
    measured = {
        "lookups": ratio(sums["l1_lookups"], sums["memory_instructions"]),
        "conflicts": ratio(sums["lds_conflict_cycles"], sums["lds_cycles"] - sums["lds_conflict_cycles"]),
        "conflict_share": ratio(sums["lds_conflict_cycles"], cu_cycles),
        "lanes": ratio(sums["vector_lanes"], sums["vector_instructions"]),
        "valu_share": ratio(sums["vector_instructions"], cu_cycles),
        "scratch_share": ratio(sums["scratch_instructions"], sums["memory_instructions"]),
    }
    return rows.assign(**{key: first(rows[key].to_numpy(), values) for key, values in measured.items()})


def _uncoalesced(row: Row) -> Finding | None:
    if not row.lookups > _SCATTERED_LOOKUPS:
        return None
    return Finding(
        "uncoalesced access",
        row.name,
        row.total_ns * (1 - COALESCED_LOOKUPS / row.lookups),
        f"{names.short_name(row.name)} reads or writes memory with gaps between neighbouring lanes.",
        f"Each memory instruction makes {row.lookups:.0f} lookups in the L1 cache. A contiguous one "
        "makes 4 to 16.",
        "Let threadIdx.x run along the contiguous dimension, or turn the data around in an LDS tile.",
    )


def _bank_conflicts(row: Row) -> Finding | None:
    if row.conflicts > _CONFLICTS_PER_ACCESS:
        evidence = f"Conflicts add {row.conflicts:.1f} cycles to each cycle of LDS access."
    elif math.isnan(row.conflicts) and row.conflict_share > 0.05:
        evidence = f"The LDS spends {row.conflict_share:.0%} of the kernel's cycles on conflicts."
    else:
        return None
    return Finding(
        "bank conflicts",
        row.name,
        row.total_ns * np.minimum(row.conflict_share, 0.9),
        f"{names.short_name(row.name)} has lanes that queue for the same LDS bank.",
        evidence,
        "Pad each row of the shared array by one element, or index it so that lanes use consecutive words.",
    )


def _divergence(row: Row) -> Finding | None:
    if not row.lanes < _DIVERGENT_LANES:
        return None
    if row.workgroup_size < _DIVERGENT_LANES:
        remedy = (
            f"Its workgroups have {row.workgroup_size:.0f} threads and a wave has 64. Use a multiple of 64."
        )
    else:
        remedy = "Group the work so that the 64 lanes of a wave take the same branches and loop equally long."
    return Finding(
        "divergence",
        row.name,
        row.total_ns * np.fmin(row.valu_share, 1) * (1 - row.lanes / row.wave_size),
        f"{names.short_name(row.name)} computes with many of its lanes switched off.",
        f"{row.lanes:.0f} of 64 lanes are active in the average vector instruction.",
        remedy,
    )


def _spills(row: Row) -> Finding | None:
    if not row.scratch_bytes > 0:
        return None
    evidence = f"Each work-item has {row.scratch_bytes:,.0f} bytes of scratch memory"
    if row.scratch_share > 0:
        evidence += f", which takes {row.scratch_share:.0%} of the memory instructions"
    return Finding(
        "spills",
        row.name,
        row.total_ns * row.scratch_share if row.scratch_share > 0 else None,
        f"{names.short_name(row.name)} keeps private data in memory instead of registers.",
        f"{evidence}.",
        "Index local arrays only with constants, shrink them, or allow more registers with "
        "__launch_bounds__.",
    )


def _low_occupancy(trace: TraceData, candidates: set[str], whole_ns: float) -> list[Finding]:
    """Few waves do no harm to a kernel that already keeps a unit busy, and only counters can tell."""
    frame, machine = occupancy.occupancy(trace), gpus.machine(trace)
    bounds = (
        speed_of_light.bottlenecks(trace).set_index("name")["bound"].dropna() if trace.counter_names else {}
    )
    frame = frame[(frame["occupancy_percent"] <= _LOW_OCCUPANCY_PERCENT) & frame["name"].isin(candidates)]
    found = []
    for row in frame[~(frame["total_ns"] < MIN_SHARE * whole_ns)].drop_duplicates("name").itertuples():
        bound = bounds.get(row.name)
        if bound not in (None, "latency"):
            continue
        scalable_ns = max(row.total_ns - row.dispatches * _LAUNCH_FLOOR_NS, 0 * row.total_ns)
        if row.workgroups < machine.chip.compute_units:
            limiter, gain = "grid", 1 - row.workgroups / machine.chip.compute_units
            evidence = (
                f"Its grid has {units.counted(int(row.workgroups), 'workgroup')} for "
                f"{machine.chip.compute_units} CUs."
            )
        elif bound is None and row.limiter == "grid":
            continue
        else:
            limiter, gain = (
                row.limiter,
                1 - row.occupancy_percent / _ENOUGH_OCCUPANCY_PERCENT if bound else math.nan,
            )
            needs = {
                "VGPRs": f"{row.vgprs:.0f} VGPRs",
                "SGPRs": f"{row.sgprs:.0f} SGPRs",
                "LDS": f"{row.lds_bytes:,.0f} bytes of LDS",
            }
            cause = needs.get(limiter) or f"this {limiter} size"
            evidence = (
                f"With {cause}, a CU holds {row.waves_per_cu:.3g} of its {machine.wave_slots_per_cu} waves."
            )
        sentence = f"{names.short_name(row.name)} runs too few waves to fill the GPU."
        found.append(
            Finding(
                "low occupancy",
                row.name,
                scalable_ns * gain,
                sentence,
                evidence,
                _OCCUPANCY_REMEDIES[limiter],
            )
        )
    return found
