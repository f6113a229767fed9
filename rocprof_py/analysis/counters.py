"""Quantities that hardware counters give, and the one rule for adding them up over dispatches.

A figure for a kernel is a sum over its dispatches divided by a sum, never a mean of ratios. A counter that
is missing, or a zero denominator, gives a missing value. Formulas are those of rocprofiler-compute, with the
sizes of each architecture's own requests.
"""

from __future__ import annotations

from functools import cached_property, reduce
from itertools import pairwise
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from rocprof_py.analysis import collecting, counter_doubts, frames, gpus
from rocprof_py.analysis.frames import Floats, NotCollected
from rocprof_py.trace import columns, names
from rocprof_py.trace.losses import Loss, Lost
from rocprof_py.trace.model import TraceData, remembered

LEVELS = ("LDS", "vL1D", "L2", "HBM")
_OPERATIONS_PER_MOP = 512
_MATRIX_TYPES = {
    **{"FP16": "F16", "BF16": "BF16", "FP32": "F32", "FP64": "F64", "XF32": "XF32"},
    **{"FP8": "F8", "FP6/FP4": "F6F4", "INT8": "I8"},
}
"""The end of the counter's name for each of the matrix units' roofs."""


def first(*choices: Floats) -> Floats:
    """Row by row, the first value that is known."""
    return reduce(lambda known, other: np.where(np.isnan(known), other, known), choices)


def unit(roof: str) -> str:
    return "GB/s" if roof in LEVELS else "GOP/s" if "INT" in roof else "GFLOP/s"


def known_sum(parts: list[Floats]) -> Floats:
    """The sum of those that are known, or NaN if none is."""
    return np.where(np.isnan(parts).all(axis=0), np.nan, np.nansum(parts, axis=0))


def l1_hits(lookups: Floats, l2_requests: Floats) -> Floats:
    """The lookups that sent no request on. Atomics on one word send several for one, and never hit."""
    return np.maximum(lookups - l2_requests, 0)


def accumulators(counters: list[str]) -> dict[str, str]:
    """For each level counter, the column with its integral. v1's accumulator follows what it integrates."""
    found = {
        before: name
        for before, name in pairwise(counters)
        if name == "SQ_ACCUM_PREV_HIRES" and "LEVEL" in before
    }
    return found | {
        name.removesuffix("_ACCUM"): name for name in counters if name.endswith("_ACCUM") and "LEVEL" in name
    }


class Counts:
    """A trace's counters with a value per dispatch, and their sums per kernel name."""

    def __init__(self, trace: TraceData) -> None:
        self.trace = trace
        self.machine = gpus.machine_if_known(trace)
        self.architecture = gpus.architecture(trace)
        self.missing = np.broadcast_to(np.float64("nan"), trace.kernels.num_rows)
        self._group, self._names = columns.codes(trace.kernels["name"])
        self._collected = {name.upper(): name for name in reversed(trace.counter_names)}
        self._dead = set(counter_doubts.dead(trace))
        self._low = counter_doubts.low_by_dies(trace)

    def __getitem__(self, name: str) -> Floats:
        """A counter's sum over its instances, however this profile spells it. A dead one is missing."""
        for spelling in dict.fromkeys([name.upper(), name.upper().replace("TCC_EA_", "TCC_EA0_")]):
            for column in filter(None, map(self._collected.get, (spelling, f"{spelling}_SUM"))):
                return self.missing if column in self._dead else columns.floats(self.trace.kernels[column])
            # Any fewer than all instances would give a sum that is too small.
            instances = [column for key, column in self._collected.items() if key.startswith(f"{spelling}[")]
            if instances and len(instances) >= self._instances(name):
                return sum((columns.floats(self.trace.kernels[column]) for column in instances), np.zeros(1))
        return self.missing

    def _instances(self, name: str) -> int:
        if not name.startswith("TCC"):
            return self.architecture.cu_positions
        # rocprof adds each channel over the dies. Later profilers give each die's a column of its own.
        per_die = self.architecture.l2_channels
        has_more = any(key.startswith("TCC") and key.endswith(f"[{per_die}]") for key in self._collected)
        is_added = counter_doubts.follows_rocprof(self.trace) and not has_more
        return per_die if is_added or not self.machine else self.machine.l2_channels

    def per_kernel(self, **values: npt.NDArray[Any]) -> pd.DataFrame:
        """Values that `total` and `quotient` gave, with names, dispatches and time, the longest first."""
        dispatches = np.bincount(self._group, minlength=len(self._names))
        frame = pd.DataFrame(
            {"name": self._names, "dispatches": dispatches, "total_ns": self.total(self.time_ns)} | values
        )
        return frames.largest_first(frame[dispatches > 0], "total_ns", "dispatches")

    def long(self, label: str, **values: dict[str, Floats]) -> pd.DataFrame:
        """A row per kernel, the longest first, and per key of the `values` for which any of them is known."""
        kernels = self.per_kernel(place=np.arange(len(self._names)))
        keys = list(dict.fromkeys(key for column in values.values() for key in column))
        unknown = np.full(len(self._names), np.nan)
        frame = kernels.loc[kernels.index.repeat(len(keys)), ["name", "dispatches"]]
        frame[label] = keys * len(kernels)
        for heading, column in values.items():
            frame[heading] = np.array([column.get(key, unknown) for key in keys]).T[kernels["place"]].ravel()
        return frame.dropna(subset=list(values), how="all").reset_index(drop=True)

    def total(self, values: Floats) -> Floats:
        known = ~np.isnan(values)
        group, values = (self._group, values) if known.all() else (self._group[known], values[known])
        sums = np.bincount(group, values, minlength=len(self._names))
        return np.where(np.bincount(group, minlength=len(self._names)) > 0, sums, np.nan)

    def quotient(self, numerator: Floats, denominator: Floats) -> Floats:
        """Over the dispatches of each kernel that have both."""
        return frames.ratio(self.total(numerator + 0 * denominator), self.total(denominator + 0 * numerator))

    def mean(self, values: Floats) -> Floats:
        return self.quotient(values, np.ones(len(values)))

    def rate(self, name: str) -> Floats:
        """One of AMD's percentages or per-wave figures, weighted by time where there are times."""
        return self.weighted(self.percent(name))

    def of_cycles(self, name: str, cycles: Floats) -> Floats:
        """One of AMD's figures per cycle of the window, over these cycles instead if the window is known."""
        return first(self.quotient(self.percent(name) * self.cu_cycles, cycles), self.rate(name))

    def percent(self, name: str) -> Floats:
        """One of AMD's percentages of the window, set right where it reads low by the number of dies."""
        return self[name] * self._low.get(name, 1)

    def weighted(self, rates: Floats) -> Floats:
        return first(self.quotient(rates * self.time_ns, self.time_ns), self.mean(rates))

    @cached_property
    def time_ns(self) -> Floats:
        duration, known = frames.measured(self.trace, "kernels")
        return np.where(known, duration, np.nan)

    @cached_property
    def cu_cycles(self) -> Floats:
        """Cycles of the collection window times CUs. The counter adds the cycles of all dies."""
        if self.machine is None:
            return self.missing
        return self["GRBM_GUI_ACTIVE"] * self.machine.chip.compute_units / self.machine.chip.dies

    @cached_property
    def kernel_cycles(self) -> Floats:
        """The kernel's own cycles times CUs. The window is some 13,000 longer, which dilutes a short one."""
        if self.machine is None:
            return self.missing
        return np.asarray(np.fmin(self.cu_cycles, self.time_ns * self.machine.cu_cycles_per_ns))

    @cached_property
    def waves(self) -> Floats:
        grid, group = (columns.floats(self.trace.kernels[key]) for key in ("grid_size", "workgroup_size"))
        launched = np.ceil(frames.ratio(grid, group)) * np.ceil(group / self.architecture.wave_size)
        return first(self["SQ_WAVES"], self["Wavefronts"], launched)

    @cached_property
    def operations(self) -> dict[str, Floats]:
        """Floating-point and matrix operations by the roof that limits them, as if all lanes were active."""
        found = {}
        for bits in (16, 32, 64):
            add, mul, trans, fma = (
                self[f"SQ_INSTS_VALU_{kind}_F{bits}"] for kind in ("ADD", "MUL", "TRANS", "FMA")
            )
            found[f"VALU FP{bits}"] = self.architecture.wave_size * (add + mul + trans + 2 * fma)
        for roof, suffix in _MATRIX_TYPES.items():
            found[f"MFMA {roof}"] = _OPERATIONS_PER_MOP * self[f"SQ_INSTS_VALU_MFMA_MOPS_{suffix}"]
        return found

    def traffic(self, path: str) -> Floats:
        """Bytes by the architecture's best formula for this path whose counters were collected."""
        return first(*self.architecture.traffic_bytes(path, self.__getitem__))

    @cached_property
    def hbm_read_bytes(self) -> Floats:
        """All that L2 reads from the fabric."""
        return first(self.traffic("hbm_read"), 1024 * self["FETCH_SIZE"], 1024 * self["FetchSize"])

    @cached_property
    def hbm_write_bytes(self) -> Floats:
        """Some architectures miss the writes that L2 still holds when the dispatch ends."""
        return first(self.traffic("hbm_write"), 1024 * self["WRITE_SIZE"], 1024 * self["WriteSize"])

    @cached_property
    def l2_requests(self) -> Floats:
        atomics = self["TCP_TCC_ATOMIC_WITH_RET_REQ"] + self["TCP_TCC_ATOMIC_WITHOUT_RET_REQ"]
        return self["TCP_TCC_READ_REQ"] + self["TCP_TCC_WRITE_REQ"] + atomics

    @cached_property
    def bytes(self) -> dict[str, Floats]:
        """By level."""
        lds_cycles = self["SQ_LDS_IDX_ACTIVE"] - self["SQ_LDS_BANK_CONFLICT"]
        return {
            "LDS": self.architecture.lds_bytes_per_cycle * lds_cycles,
            "vL1D": self.traffic("l1"),
            "L2": self.traffic("l2_read") + self.traffic("l2_write"),
            "HBM": self.hbm_read_bytes + self.hbm_write_bytes,
        }

    @cached_property
    def memory_instructions(self) -> Floats:
        return first(
            self["TA_TOTAL_WAVEFRONTS"],
            self["SQ_INSTS_VMEM"],
            self["SQ_INSTS_VMEM_RD"] + self["SQ_INSTS_VMEM_WR"],
        )

    @cached_property
    def wave_cycles(self) -> Floats:
        """The integral of resident waves over cycles."""
        accumulator = accumulators(self.trace.counter_names).get("SQ_LEVEL_WAVES", "")
        return first(self[accumulator], 4 * self["SQ_WAVE_CYCLES"])

    def active_lanes(self) -> Floats:
        counted = self.quotient(self["SQ_THREAD_CYCLES_VALU"], self["SQ_ACTIVE_INST_VALU"])
        stated = self["VALUUtilization"]  # rocprof gives 0 for 0 / 0.
        percent = self.weighted(np.where(stated > 0, stated, np.nan))
        return first(counted, percent * self.architecture.wave_size / 100)

    def l2_hit_percent(self) -> Floats:
        """rocprof gives 0 for 0 / 0 too, so a rate of zero needs the misses to show for it."""
        stated, moved = self["L2CacheHit"], known_sum([self.hbm_read_bytes, self.hbm_write_bytes])
        is_rate = (stated > 0) | (moved > 0) | (np.isnan(moved) & (stated > 0).any())
        counted = 100 * self.quotient(self["TCC_HIT"], self["TCC_HIT"] + self["TCC_MISS"])
        return first(counted, self.weighted(np.where(is_rate, stated, np.nan)))

    def l1_hit_percent(self) -> Floats:
        lookups = self["TCP_TOTAL_CACHE_ACCESSES"]
        requests = self.l2_requests if (self.l2_requests > 0).any() else self.missing
        return 100 * self.quotient(l1_hits(lookups, requests), lookups)

    def hit_percent(self, cache: str) -> Floats:
        """Of `SQC_DCACHE` or `SQC_ICACHE`."""
        return 100 * self.quotient(self[f"{cache}_HITS"], self[f"{cache}_HITS"] + self[f"{cache}_MISSES"])

    def fabric_latency(self, request: str) -> Floats:
        """The mean cycles of a `RDREQ` or a `WRREQ` beyond L2."""
        return self.quotient(self[f"TCC_EA_{request}_LEVEL"], self[f"TCC_EA_{request}"])

    def conflicts_per_access(self) -> Floats:
        return self.quotient(
            self["SQ_LDS_BANK_CONFLICT"], self["SQ_LDS_IDX_ACTIVE"] - self["SQ_LDS_BANK_CONFLICT"]
        )


@remembered
def counts(trace: TraceData) -> Counts:
    return Counts(trace)


def counted(trace: TraceData) -> Counts:
    """For figures that come from counters alone. Without counters it has no dispatches to pay for."""
    return counts(trace) if trace.counter_names else of_no_dispatch(trace)


def of_no_dispatch(trace: TraceData) -> Counts:
    return Counts(trace.replace(kernels=trace.kernels[:0], scope=None))


def required(trace: TraceData, counter_file: str) -> Counts:
    if not trace.counter_names:
        raise lacking(trace, "counters", counter_file)
    return counts(trace)


def lacking(trace: TraceData, what: str, counter_file: str) -> NotCollected:
    return NotCollected(f"the profile has no {what}", remedy=collecting.how(trace, "counters", counter_file))


def counter_means(trace: TraceData) -> pd.DataFrame:
    """A row per kernel and a column per counter: its mean per dispatch, or for a rate, over time."""
    found = required(trace, "standard")
    means = {
        name: (found.weighted if names.is_rate(name) else found.mean)(columns.floats(trace.kernels[name]))
        for name in trace.counter_names
        if name not in ("dispatches", "total_ns")
    }
    return found.per_kernel(**means)


def beyond_the_memory(trace: TraceData) -> list[Loss]:
    """Says why traffic to HBM is faster than HBM, where it is."""
    machine = gpus.machine_if_known(trace) if trace.counter_names else None
    if not (machine and machine.chip.infinity_cache_bytes):
        return []
    found = counts(trace)
    count = int((found.bytes["HBM"] > machine.peaks["HBM"] * found.time_ns).sum())
    message = (
        f"{count:,} dispatch(es) pass the peak rate of HBM, since its counters include what the "
        "Infinity Cache serves"
    )
    return [Lost.DOUBTFUL_COUNTERS(message, count)] if count else []
