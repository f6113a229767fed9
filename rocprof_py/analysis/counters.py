"""Quantities that hardware counters give, and the one rule for adding them up over dispatches.

A figure for a kernel is a sum over its dispatches divided by a sum, never a mean of ratios. A counter that
is missing, or a zero denominator, gives a missing value. Formulas are those of rocprofiler-compute 3.0.
"""

from __future__ import annotations

import re
from functools import cached_property, reduce
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from rocprof_py.analysis import frames, gpus
from rocprof_py.analysis.frames import Floats, NotCollected
from rocprof_py.analysis.gpus import WAVE_SIZE
from rocprof_py.trace import columns
from rocprof_py.trace.model import TraceData, remembered

LEVELS = ("LDS", "vL1D", "L2", "HBM")
_OPERATIONS_PER_MOP = 512
_RATES = re.compile(
    r"Busy|Stall(?:ed|edByLDS)$|Hit$|Util|Insts$|Percent|PERCENT|Occupancy|_(?:avr|max|min)$|^LDSBankConflict$|UTILIZATION|BANDWIDTH"
)


def first(*choices: Floats) -> Floats:
    """Row by row, the first value that is known."""
    return reduce(lambda known, other: np.where(np.isnan(known), other, known), choices)


def known_sum(parts: list[Floats]) -> Floats:
    """The sum of those that are known, or NaN if none is."""
    return np.where(np.isnan(parts).all(axis=0), np.nan, np.nansum(parts, axis=0))


class Counts:
    """A trace's counters with a value per dispatch, and their sums per kernel name."""

    def __init__(self, trace: TraceData) -> None:
        self.trace = trace
        self.machine = gpus.machine_if_known(trace)
        self.missing = np.broadcast_to(np.float64("nan"), trace.kernels.num_rows)
        self._group, self._names = columns.codes(trace.kernels["name"])
        self._collected = set(trace.counter_names)

    def __getitem__(self, name: str) -> Floats:
        """A counter's sum over its instances, however this profile spells it."""
        for spelling in dict.fromkeys([name, name.replace("TCC_EA_", "TCC_EA0_")]):
            for column in (spelling, f"{spelling}_sum"):
                if column in self._collected:
                    return columns.floats(self.trace.kernels[column])
            # Any fewer than all instances would give a sum that is too small.
            instances = [column for column in self._collected if column.startswith(f"{spelling}[")]
            if instances and len(instances) >= self._instances(name):
                return sum((columns.floats(self.trace.kernels[column]) for column in instances), np.zeros(1))
        return self.missing

    def _instances(self, name: str) -> int:
        if not name.startswith("TCC"):
            return 16
        return self.machine.architecture.l2_channels * self.machine.dies if self.machine else 32

    def per_kernel(self, **values: npt.NDArray[Any]) -> pd.DataFrame:
        """Values that `total` and `quotient` gave, with names, dispatches and time, the longest first."""
        dispatches = np.bincount(self._group, minlength=len(self._names))
        frame = pd.DataFrame(
            {"name": self._names, "dispatches": dispatches, "total_ns": self.total(self.time_ns)} | values
        )
        return frames.largest_first(frame[dispatches > 0], "total_ns", "dispatches")

    def total(self, values: Floats) -> Floats:
        known = ~np.isnan(values)
        sums = np.bincount(self._group[known], values[known], minlength=len(self._names))
        return np.where(np.bincount(self._group[known], minlength=len(self._names)) > 0, sums, np.nan)

    def quotient(self, numerator: Floats, denominator: Floats) -> Floats:
        """Over the dispatches of each kernel that have both."""
        return frames.ratio(self.total(numerator + 0 * denominator), self.total(denominator + 0 * numerator))

    def mean(self, values: Floats) -> Floats:
        return self.quotient(values, np.ones(len(values)))

    def rate(self, name: str) -> Floats:
        """One of AMD's percentages or per-wave figures, weighted by time where there are times."""
        return first(self.quotient(self[name] * self.time_ns, self.time_ns), self.mean(self[name]))

    @cached_property
    def time_ns(self) -> Floats:
        duration, known = frames.measured(self.trace.kernels)
        return np.where(known, duration, np.nan)

    @cached_property
    def cu_cycles(self) -> Floats:
        """Cycles of the collection window times CUs. An MI300 adds the cycles of all its dies."""
        if self.machine is None:
            return self.missing
        return self["GRBM_GUI_ACTIVE"] * self.machine.compute_units / self.machine.dies

    @cached_property
    def operations(self) -> dict[str, Floats]:
        """Floating-point operations by the roof that limits them. They assume that all lanes are active."""
        found = {}
        for bits in (16, 32, 64):
            add, mul, trans, fma = (
                self[f"SQ_INSTS_VALU_{kind}_F{bits}"] for kind in ("ADD", "MUL", "TRANS", "FMA")
            )
            found[f"VALU FP{bits}"] = WAVE_SIZE * (add + mul + trans + 2 * fma)
        for roof, suffix in {"FP16": "F16", "BF16": "BF16", "FP32": "F32", "FP64": "F64"}.items():
            found[f"MFMA {roof}"] = _OPERATIONS_PER_MOP * self[f"SQ_INSTS_VALU_MFMA_MOPS_{suffix}"]
        return found

    @cached_property
    def hbm_read_bytes(self) -> Floats:
        """All that L2 reads from the fabric. An MI300 counts its 128-byte reads apart, as `TCC_BUBBLE`."""
        reads, short = self["TCC_EA_RDREQ"], self["TCC_EA_RDREQ_32B"]
        long = self["TCC_BUBBLE"] if self._has_long_lines else 0
        counted = 128 * long + 64 * (reads - short - long) + 32 * short
        return first(counted, 1024 * self["FETCH_SIZE"], 1024 * self["FetchSize"])

    @cached_property
    def hbm_write_bytes(self) -> Floats:
        """Writes still held in L2 when the dispatch ends are not counted."""
        writes, long = self["TCC_EA_WRREQ"], self["TCC_EA_WRREQ_64B"]
        return first(64 * long + 32 * (writes - long), 1024 * self["WRITE_SIZE"], 1024 * self["WriteSize"])

    @property
    def _has_long_lines(self) -> bool:
        return (
            self.machine.arch == "gfx942"
            if self.machine
            else any("TCC_EA0" in name for name in self._collected)
        )

    @cached_property
    def l2_requests(self) -> Floats:
        atomics = self["TCP_TCC_ATOMIC_WITH_RET_REQ"] + self["TCP_TCC_ATOMIC_WITHOUT_RET_REQ"]
        return self["TCP_TCC_READ_REQ"] + self["TCP_TCC_WRITE_REQ"] + atomics

    @cached_property
    def bytes(self) -> dict[str, Floats]:
        """By level. An MI300's vector L1 reads whole lines of 128 bytes from L2."""
        return {
            "LDS": 128 * (self["SQ_LDS_IDX_ACTIVE"] - self["SQ_LDS_BANK_CONFLICT"]),
            "vL1D": 64 * self["TCP_TOTAL_CACHE_ACCESSES"],
            "L2": 64 * (self.l2_requests + (self["TCP_TCC_READ_REQ"] if self._has_long_lines else 0)),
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
        accumulator = gpus.accumulators(self.trace.counter_names).get("SQ_LEVEL_WAVES", "")
        return first(self[accumulator], 4 * self["SQ_WAVE_CYCLES"])

    def active_lanes(self) -> Floats:
        counted = self.quotient(self["SQ_THREAD_CYCLES_VALU"], self["SQ_ACTIVE_INST_VALU"])
        return first(counted, self.rate("VALUUtilization") * WAVE_SIZE / 100)

    def l2_hit_percent(self) -> Floats:
        return first(
            100 * self.quotient(self["TCC_HIT"], self["TCC_HIT"] + self["TCC_MISS"]), self.rate("L2CacheHit")
        )

    def l1_hit_percent(self) -> Floats:
        return 100 - 100 * self.quotient(self.l2_requests, self["TCP_TOTAL_CACHE_ACCESSES"])

    def conflicts_per_access(self) -> Floats:
        return self.quotient(
            self["SQ_LDS_BANK_CONFLICT"], self["SQ_LDS_IDX_ACTIVE"] - self["SQ_LDS_BANK_CONFLICT"]
        )


@remembered
def counts(trace: TraceData) -> Counts:
    return Counts(trace)


def required(trace: TraceData, counter_file: str) -> Counts:
    if not trace.counter_names:
        raise lacking("counters", counter_file)
    return counts(trace)


def lacking(what: str, counter_file: str) -> NotCollected:
    return NotCollected(f"the profile has no {what}", remedy=f"Profile with -i {counter_file} --stats.")


def counter_means(trace: TraceData) -> pd.DataFrame:
    """A row per kernel and a column per counter: its mean per dispatch, or for a rate, over time."""
    found = required(trace, "standard")
    means = {
        name: found.rate(name) if _RATES.search(name) else found.mean(found[name])
        for name in trace.counter_names
        if name not in ("dispatches", "total_ns")
    }
    return found.per_kernel(**means)
