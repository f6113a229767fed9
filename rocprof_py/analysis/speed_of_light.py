"""How near each kernel comes to each of the GPU's peaks."""

from __future__ import annotations

import numpy as np
import pandas as pd

from rocprof_py.analysis import counters, frames, gpus
from rocprof_py.analysis.counters import Counts, first
from rocprof_py.analysis.frames import Floats
from rocprof_py.analysis.gpus import Machine
from rocprof_py.trace.model import TraceData, remembered

BUSY_PERCENT = 60
"""A kernel that brings no pipe and no level of memory to this share of its peak is bound by latency."""

Metric = tuple[Floats, str, float]
"""Values by kernel, their unit, and the peak."""


def _throughputs(found: Counts, machine: Machine, cycles: Floats) -> dict[str, Metric]:
    """What a kernel can be bound by."""
    peaks, time_ns = machine.peaks, found.time_ns
    metrics = {
        roof: (found.quotient(count, time_ns), counters.unit(roof), peaks[roof])
        for roof, count in found.operations.items()
        if roof in peaks
    }
    integer_operations = machine.architecture.wave_size * (
        found["SQ_INSTS_VALU_INT32"] + found["SQ_INSTS_VALU_INT64"]
    )
    metrics["VALU integer"] = found.quotient(integer_operations, time_ns), "GOP/s", peaks["VALU FP32"]
    for level, count in found.bytes.items():
        metrics[f"{level} bandwidth"] = found.quotient(count, time_ns), "GB/s", peaks[level]

    def stated(name: str) -> Floats:
        return first(found.quotient(found.percent(name) * found.cu_cycles, cycles), found.rate(name))

    busy = {
        "VALU": first(100 * found.quotient(found["SQ_ACTIVE_INST_VALU"], cycles), stated("VALUBusy")),
        "SALU": first(100 * found.quotient(found["SQ_ACTIVE_INST_SCA"], cycles), stated("SALUBusy")),
        "Branch": 100 * found.quotient(found["SQ_ACTIVE_INST_MISC"], cycles),
        "VMEM": 100 * found.quotient(found["SQ_ACTIVE_INST_FLAT"] + found["SQ_ACTIVE_INST_VMEM"], cycles),
        "LDS": 100 * found.quotient(found["SQ_LDS_IDX_ACTIVE"], cycles),  # With its conflicts.
        "MFMA": first(
            100
            * found.quotient(found["SQ_VALU_MFMA_BUSY_CYCLES"], machine.architecture.simds_per_cu * cycles),
            stated("MfmaUtil"),
        ),
    }
    return metrics | {f"{pipe} utilisation": (percent, "%", 100) for pipe, percent in busy.items()}


def _others(found: Counts, machine: Machine) -> dict[str, Metric]:
    hits, misses = found["SQC_DCACHE_HITS"], found["SQC_DCACHE_MISSES"]
    return {
        "HBM read bandwidth": (
            found.quotient(found.hbm_read_bytes, found.time_ns),
            "GB/s",
            machine.peaks["HBM"],
        ),
        "HBM write bandwidth": (
            found.quotient(found.hbm_write_bytes, found.time_ns),
            "GB/s",
            machine.peaks["HBM"],
        ),
        "Active lanes": (found.active_lanes(), "lanes", machine.architecture.wave_size),
        "IPC": (found.quotient(found["SQ_INSTS"], found["SQ_BUSY_CU_CYCLES"]), "per cycle", 5),
        "Resident waves": (resident_waves(found), "per CU", machine.wave_slots_per_cu),
        "LDS conflicts per access": (found.conflicts_per_access(), "cycles", 32),
        "vL1D hit rate": (found.l1_hit_percent(), "%", 100),
        "L2 hit rate": (found.l2_hit_percent(), "%", 100),
        "Scalar cache hit rate": (100 * found.quotient(hits, hits + misses), "%", 100),
        "Fabric read latency": (
            found.quotient(found["TCC_EA_RDREQ_LEVEL"], found["TCC_EA_RDREQ"]),
            "cycles",
            np.nan,
        ),
        "Fabric write latency": (
            found.quotient(found["TCC_EA_WRREQ_LEVEL"], found["TCC_EA_WRREQ"]),
            "cycles",
            np.nan,
        ),
    }


def resident_waves(found: Counts) -> Floats:
    return first(found.quotient(found.wave_cycles, found.cu_cycles), found.rate("MeanOccupancyPerCU"))


def speed_of_light(trace: TraceData) -> pd.DataFrame:
    """A row per kernel and metric that the counters give, with its share of the peak."""
    found, machine = counters.required(trace, "roofline"), gpus.machine(trace)
    metrics = _throughputs(found, machine, found.cu_cycles) | _others(found, machine)
    wide = found.per_kernel(**{name: values for name, (values, _, _) in metrics.items()})
    frame = wide.melt(["name", "dispatches"], list(metrics), var_name="metric", ignore_index=False).dropna()
    if frame.empty:
        raise counters.lacking("counters that measure a unit of the GPU", "roofline")
    frame["unit"] = frame["metric"].map({name: unit for name, (_, unit, _) in metrics.items()})
    frame["peak"] = frame["metric"].map({name: float(peak) for name, (_, _, peak) in metrics.items()})
    frame["percent"] = 100 * frame["value"] / frame["peak"]
    return frame.sort_index(kind="stable", ignore_index=True)


@remembered
def bottlenecks(trace: TraceData) -> pd.DataFrame:
    """A row per kernel, with the unit that is nearest its peak.

    `bound` is that unit from 60% up. Below, it is `latency` if both the VALU and HBM were measured,
    and the matrix units too if the kernel is known to use them.
    """
    found, machine = counters.required(trace, "roofline"), gpus.machine(trace)
    # The collection window is some 13,000 cycles longer than the kernel, which would hide a short one's
    # bound.
    cycles = np.fmin(found.cu_cycles, found.time_ns * machine.cu_cycles_per_ns)
    percents = {
        name: 100 * values / peak for name, (values, _, peak) in _throughputs(found, machine, cycles).items()
    }
    table = np.nan_to_num(list(percents.values()), nan=-1)
    highest, busiest = table.max(axis=0), table.argmax(axis=0)
    computes = counters.known_sum([values for name, values in percents.items() if name.startswith("VALU")])
    matrices = counters.known_sum([values for name, values in percents.items() if name.startswith("MFMA")])
    has_unseen_work = (found.total(found["SQ_INSTS_MFMA"]) > 0) & np.isnan(matrices)
    is_measured = ~np.isnan(computes + percents["HBM bandwidth"]) & ~has_unseen_work
    is_busy = highest >= BUSY_PERCENT
    bound = frames.chosen(
        [*percents, "latency"], np.where(is_busy, busiest, len(percents)), is_busy | is_measured
    )
    frame = found.per_kernel(
        busiest=frames.chosen(percents, busiest, highest >= 0), busiest_percent=highest, bound=bound
    )
    return frame[frame["busiest_percent"] >= 0].reset_index(drop=True)
