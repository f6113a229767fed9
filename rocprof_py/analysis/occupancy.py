"""What limits the waves that a compute unit holds."""

from __future__ import annotations

import numpy as np
import pandas as pd

from rocprof_py import targets
from rocprof_py.analysis import collecting, counter_doubts, counters, frames, gpus
from rocprof_py.analysis.frames import Floats, NotCollected
from rocprof_py.analysis.gpus import Machine
from rocprof_py.trace import columns
from rocprof_py.trace.model import TraceData, remembered

LAUNCH = ("grid_size", "workgroup_size", "lds_bytes", "scratch_bytes", "arch_vgprs", "accum_vgprs", "sgprs")


@remembered
def occupancy(trace: TraceData) -> pd.DataFrame:
    """A row per kernel and launch configuration.

    The `by_` columns are the waves per CU that each resource would allow alone, and `limiter` names the
    lowest. `rounds` is how many times the grid fills the GPU, and `tail_percent` the share of its slots
    that stay empty because the last round is not full. `achieved_waves` needs counters.
    """
    kernels = trace.kernels
    if columns.is_absent(kernels["workgroup_size"]):
        raise NotCollected("the profile has no launch sizes", remedy=collecting.how(trace, "sizes"))
    machine = gpus.machine(trace)
    frame = _configurations(trace, machine)
    waves = np.ceil(frame["workgroup_size"].to_numpy() / machine.architecture.wave_size)
    groups = _groups_per_cu(frame, machine)
    fitting = np.fmin.reduce(list(groups.values()))
    in_grid = np.ceil(frames.ratio(frame["grid_size"], frame["workgroup_size"]))
    limits = {name: count * waves for name, count in groups.items()} | {
        "grid": in_grid * waves / machine.chip.compute_units
    }
    table = np.nan_to_num(list(limits.values()), nan=np.inf)
    lowest = table.min(axis=0)
    # Without registers and LDS, only a grid that leaves CUs empty is sure to be the limit.
    is_known = frame[["vgprs", "lds_bytes"]].notna().all(axis=1).to_numpy() | (
        in_grid < machine.chip.compute_units
    )
    limiter = np.where(lowest >= machine.wave_slots_per_cu, len(limits), table.argmin(axis=0))
    rounds = np.where(is_known, frames.ratio(in_grid, fitting * machine.chip.compute_units), np.nan)
    frame = frame.assign(
        workgroups=in_grid,
        **{
            f"by_{name.lower()}": np.minimum(limit, machine.wave_slots_per_cu)
            for name, limit in limits.items()
        },
        limiter=frames.chosen([*limits, "none"], limiter, is_known),
        waves_per_cu=np.where(is_known, lowest, np.nan),
        occupancy_percent=np.where(is_known, 100 * lowest / machine.wave_slots_per_cu, np.nan),
        rounds=rounds,
        tail_percent=100 - 100 * frames.ratio(rounds, np.ceil(rounds)),
    )
    return frames.largest_first(frame, "total_ns", "dispatches")


def steps(trace: TraceData, kernels: list[str]) -> pd.DataFrame:
    """How the waves per CU of each kernel's costliest launch would change with one resource, the grid aside.

    A row per step: `waves_per_cu` holds for amounts `up_to` this one, and `is_current` marks the launch's.
    """
    frame, machine = occupancy(trace).drop_duplicates("name"), gpus.machine(trace)
    architecture, chip = machine.architecture, machine.chip
    ranges = {
        "vgprs": (architecture.vgpr_granule, chip.vgprs_per_simd),
        "lds_bytes": (chip.lds_granule_bytes, chip.lds_bytes),
        "workgroup_size": (architecture.wave_size, architecture.max_workgroup_size),
    }
    frame = frame[frame["name"].isin(kernels)].dropna(subset=list(ranges)).fillna({"sgprs": 0})
    if frame.empty:
        raise NotCollected(
            "the profile does not give the kernels' registers and LDS",
            remedy="Profile with `rocprof --stats` or `rocprofv3 --kernel-trace`, and open its .csv or .db.",
        )
    rows = []
    for launch in frame.to_dict("records"):
        needs = {key: int(launch[key]) for key in (*ranges, "sgprs")}
        for resource, (step, most) in ranges.items():
            fits = {
                n: targets.occupancy(machine, **needs | {resource: n}) for n in range(step, most + 1, step)
            }
            waves = {n: fit.groups_per_cu * fit.waves_per_group for n, fit in fits.items()}
            ends = [n for n in waves if waves[n] != waves.get(n + step) or resource == "workgroup_size"]
            current = next((n for n in ends if n >= needs[resource]), None)
            rows += [(launch["name"], resource, n, waves[n], n == current) for n in ends]
    return pd.DataFrame(rows, columns=["name", "resource", "up_to", "waves_per_cu", "is_current"])


def _configurations(trace: TraceData, machine: Machine) -> pd.DataFrame:
    kernels, found = trace.kernels, counters.counts(trace)
    indices, names = columns.codes(kernels["name"])
    group = columns.group_ids([indices, *(columns.ints(kernels[key]) for key in LAUNCH)])
    dispatches = np.bincount(group)
    example = np.empty(len(dispatches), np.int64)
    example[group] = np.arange(len(group))
    launch = {key: columns.floats(kernels[key].take(example)) for key in LAUNCH}

    def total(values: Floats) -> Floats:
        known = ~np.isnan(values)
        return np.where(np.bincount(group, known) > 0, np.bincount(group, np.where(known, values, 0)), np.nan)

    achieved = np.full(len(dispatches), np.nan)
    if trace.counter_names:
        cycles = found.kernel_cycles
        waves = counters.first(found.wave_cycles, found["MeanOccupancyPerCU"] * found.cu_cycles)
        achieved = counters.first(
            frames.ratio(total(waves + 0 * cycles), total(cycles + 0 * waves)),
            total(found["MeanOccupancyPerCU"]) / dispatches,
        )
    arch, accum = launch.pop("arch_vgprs"), launch.pop("accum_vgprs")
    vgprs = arch + np.nan_to_num(accum) if machine.architecture.unified_registers else np.fmax(arch, accum)
    if counter_doubts.vgprs_are_halved(collecting.whole(trace)):
        vgprs = 2 * vgprs
    known = {
        "name": [names[index] for index in indices[example]],
        "dispatches": dispatches,
        "total_ns": total(found.time_ns),
    }
    frame = pd.DataFrame(known | launch | {"vgprs": vgprs, "achieved_waves": achieved})
    return frame[frame["workgroup_size"] > 0]


def _groups_per_cu(frame: pd.DataFrame, machine: Machine) -> dict[str, Floats]:
    """The workgroups that each resource admits, or NaN where the profile does not give the need for it."""
    needs = {"workgroup": "workgroup_size", "VGPRs": "vgprs", "SGPRs": "sgprs", "LDS": "lds_bytes"}
    given = frame[list(needs.values())].to_numpy(np.float64)
    kinds, kind = np.unique(np.nan_to_num(given).clip(0).astype(np.int64), axis=0, return_inverse=True)
    admitted = [targets.occupancy(machine, *launch).limits for launch in kinds.tolist()]
    return {
        name: np.where(np.isnan(need), np.nan, np.array([limit[name] for limit in admitted])[kind.ravel()])
        for name, need in zip(needs, given.T, strict=True)
    }
