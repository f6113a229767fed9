"""What a simulated case gave, and the metrics that the measurements are stated in."""

from __future__ import annotations

import collections
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from rocprof_py import gcd
from rocprof_py.targets import WAVE_SIZE, Architecture, Device

_PER_UNIT = {"us": 1e3, "ms": 1e6, "s": 1e9, "GB": 1e9, "MB": 1e6, "MB/s": 1e-3}


@dataclass
class Observation:
    amounts: dict[str, float]
    """Whatever grows with the size of the case: counters, `ns`, and the useful `bytes`, `flops` or
    `loads`."""
    facts: dict[str, float] = field(default_factory=dict)
    regime: str = ""
    """That of its kernel. Copies and whole programs have none."""

    @classmethod
    def of(cls, result: gcd.DispatchResult, kernel: gcd.Kernel, **useful: float) -> Observation:
        counters = {name: float(sum(values)) for name, values in result.counters.items()}
        descriptor = kernel.info.descriptor
        entry = next(
            k for k in kernel.module.code.metadata["amdhsa.kernels"] if k[".name"] == kernel.info.name
        )
        facts = {
            "arch_vgpr": descriptor.arch_vgprs,
            "accum_vgpr": descriptor.accum_vgprs,
            "sgpr": descriptor.sgprs,
            "scratch": descriptor.scratch_bytes,
            "compiler_vgprs": entry[".vgpr_count"],
        }
        return cls({**counters, "ns": result.duration_ns, **useful}, facts, result.regime or "")


def continued(run: Callable[[int], Observation], small: int, large: int, full: float) -> Observation:
    """A case at its full size, from two smaller runs and the slope between them."""
    first, second = run(small), run(large)
    factor = (full - large) / (large - small)
    amounts = {name: value + (value - first.amounts[name]) * factor for name, value in second.amounts.items()}
    return replace(second, amounts=amounts)


def mean(runs: Sequence[Observation]) -> Observation:
    amounts = {name: statistics.fmean(run.amounts[name] for run in runs) for name in runs[0].amounts}
    return replace(runs[0], amounts=amounts)


def traffic(architecture: Architecture, path: str, counters: Mapping[str, float]) -> float:
    """Bytes on a path. Some sources leave out the count of short reads, which is zero for device memory."""
    known = {architecture.respelled("TCC_EA_RDREQ_32B"): 0, **counters}
    return architecture.traffic_bytes(path, lambda name: known[architecture.respelled(name)])[0]


def metric(observation: Observation, device: Device, name: str, unit: str) -> float:
    c, chip = collections.ChainMap(observation.amounts, observation.facts), device.chip

    def total(*names: str) -> float:
        return sum(c[name] for name in names)

    def utilisation(counter: str) -> float:
        return 100 * c[counter] / (c["GRBM_GUI_ACTIVE"] / chip.dies * chip.compute_units)

    def moved(path: str) -> float:
        return traffic(device.architecture, path, c)

    def flops() -> float:
        weights = {"ADD": 1, "MUL": 1, "TRANS": 1, "FMA": 2}
        return sum(
            n * c[f"SQ_INSTS_VALU_{kind}_F{bits}"] for kind, n in weights.items() for bits in (16, 32, 64)
        )

    atomics = ("TCP_TCC_ATOMIC_WITH_RET_REQ", "TCP_TCC_ATOMIC_WITHOUT_RET_REQ")
    formulas: dict[str, Callable[[], float]] = {
        "duration": lambda: c["ns"],
        "event_time": lambda: c["ns"] + device.api_ns["hipLaunchKernel"],
        "wall_time": lambda: c["ns"],
        "bandwidth": lambda: c["bytes"] / c["ns"],
        "flop_rate": lambda: c["flops"] / c["ns"],
        "bytes_per_cycle": lambda: c["bytes"] / (c["ns"] * chip.clock_mhz / 1000),
        "load_latency": lambda: c["ns"] * chip.clock_mhz / 1000 / c["loads"],
        "speedup_vs_lap7": lambda: c["lap7_ns"] / c["ns"],
        "fetch_bytes": lambda: moved("hbm_read"),
        "write_bytes": lambda: moved("hbm_write"),
        "hbm_bytes": lambda: moved("hbm_read") + moved("hbm_write"),
        "l1_bytes": lambda: moved("l1"),
        "l2_read_bytes": lambda: moved("l2_read"),
        "l2_write_bytes": lambda: moved("l2_write"),
        "l2_hit": lambda: 100 * c["TCC_HIT"] / total("TCC_HIT", "TCC_MISS"),
        "l1_hit": lambda: (
            100
            * (1 - total("TCP_TCC_READ_REQ", "TCP_TCC_WRITE_REQ", *atomics) / c["TCP_TOTAL_CACHE_ACCESSES"])
        ),
        "l1_l2_atomics": lambda: total(*atomics),
        "resident_waves": lambda: c["SQ_ACCUM_PREV_HIRES:SQ_LEVEL_WAVES"] / c["GRBM_GUI_ACTIVE"],
        "occupancy": lambda: utilisation("SQ_ACCUM_PREV_HIRES:SQ_LEVEL_WAVES") / 32,
        "ipc": lambda: c["SQ_INSTS"] / c["SQ_BUSY_CU_CYCLES"],
        "active_lanes": lambda: c["SQ_THREAD_CYCLES_VALU"] / c["SQ_ACTIVE_INST_VALU"],
        "valu_util": lambda: utilisation("SQ_ACTIVE_INST_VALU"),
        "salu_util": lambda: utilisation("SQ_ACTIVE_INST_SCA"),
        "branch_util": lambda: utilisation("SQ_ACTIVE_INST_MISC"),
        "wave_cycles": lambda: 4 * c["SQ_WAVE_CYCLES"],
        "wait_cycles": lambda: 4 * c["SQ_WAIT_ANY"],
        "issue_wait_cycles": lambda: 4 * c["SQ_WAIT_INST_ANY"],
        "active_cycles": lambda: 4 * c["SQ_ACTIVE_INST_ANY"],
        "flops": lambda: WAVE_SIZE * flops(),
        "iops": lambda: WAVE_SIZE * total("SQ_INSTS_VALU_INT32", "SQ_INSTS_VALU_INT64"),
    }
    value = formulas[name]() if name in formulas else c[name.removesuffix("_sum")]
    return value / c["SQ_WAVES"] if unit.endswith("/wave") else value / _PER_UNIT.get(unit, 1)
