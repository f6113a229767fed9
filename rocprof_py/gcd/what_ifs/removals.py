"""The costs that a dispatch can be modelled without: when it shows each, and what the remedy would change."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rocprof_py.gcd.engine import layout
from rocprof_py.gcd.engine.layout import Access, Atomic, Removal
from rocprof_py.gcd.model.instruction_counters import Executed, count_instructions
from rocprof_py.gcd.model.layout import TICKS_PER_CYCLE
from rocprof_py.gcd.model.tallies import nanoseconds
from rocprof_py.gcd.plan import Plan
from rocprof_py.gcd.what_ifs.rehearsal import Change, Rehearsal
from rocprof_py.targets import WAVE_SIZE, occupancy

_VECTOR_MEMORY = ("global_access", "flat_access", "buffer_access")
_NOTICEABLE_SHARE = 0.05
"""Of the time, for which a unit has to be busy with a cost."""
_SATURATED_SHARE = 0.8
_QUEUEING_CYCLES = 1000
"""For the mean access. One that goes to HBM and meets no queue takes about 600."""
_MOST_ACTIVE_SHARE = 0.75
_ARITHMETIC_REMOVED = (0.5, 0.97)
"""Which instructions a remedy does away with is for the analysis to say. It reads off between these."""
_COSTLY_ARITHMETIC = re.compile(
    r"v_(cvt_f64_f32|div_fixup|(rcp|rsq|sqrt|exp|log|sin|cos|rndne|ldexp|frexp_mant|fract)_f)"
)
_SHUFFLES_SHARE = 1 / 8
"""What a reduction by shuffles takes, of the time of a loop over the lanes."""
_VGPR_BYTES = 4


class Cost(NamedTuple):
    removed: str
    amount: float
    change: Change


def shown(plan: Plan, as_it_is: Rehearsal) -> Iterator[Cost]:
    costs = _Costs(plan, as_it_is)
    for kind in (
        *(costs.strides, costs.pitch, costs.conflicts, costs.atomics, costs.scratch),
        *(costs.arithmetic, costs.occupancy),
    ):
        yield from kind()


class _Costs:
    def __init__(self, plan: Plan, as_it_is: Rehearsal) -> None:
        self._plan, self._seen, program = plan, as_it_is, plan.program
        self._steps, self._routines = program.steps, np.array(program.tables.routines)
        self._runs = program.by_step(as_it_is.blocks["entries"])
        self._is_scratch = plan.scratch_steps & (self._runs > 0)
        self._is_global = self._ran(*_VECTOR_MEMORY) & ~self._is_scratch
        self._is_atomic = self._steps["access"] == Access.ATOMIC

    def strides(self) -> Iterator[Cost]:
        """Lanes that are a regular distance apart come to lie side by side."""
        distance, votes = np.abs(self._seen.strides["bytes"]), self._seen.strides["votes"]
        is_strided = self._is_global & (2 * votes > self._runs) & (distance > self._steps["bytes"])
        if is_strided.any():
            edits = self._edits(is_strided, Removal.NOTHING)
            edits["stride"] = distance * is_strided
            yield Cost("strides", 0, Change(edits))

    def pitch(self) -> Iterator[Cost]:
        """Lines go evenly to the channels. Crowding shows as long waits while HBM has time to spare."""
        setup, accesses = self._seen.setup, self._runs[self._is_global & ~self._is_atomic].sum()
        is_slow = setup.totals.vector_level_time > _QUEUEING_CYCLES * TICKS_PER_CYCLE * accesses > 0
        hbm_ns = nanoseconds(setup.busy.hbm, self._plan.device) / self._plan.device.l2_channels
        if is_slow and hbm_ns < _SATURATED_SHARE * self._seen.time_ns and not self._is_scratch.any():
            yield Cost("pitch", 0, Change(self._edits(self._is_global & ~self._is_atomic, Removal.PITCH)))

    def conflicts(self) -> Iterator[Cost]:
        """Those of atomics depend on the data, and so no layout avoids them."""
        cycles = self._seen.setup.totals.lds_bank_conflicts
        if self._share(cycles * TICKS_PER_CYCLE, self._plan.device.chip.compute_units) > _NOTICEABLE_SHARE:
            yield Cost("conflicts", 0, Change(self._edits(~self._is_atomic, Removal.CONFLICTS)))

    def atomics(self) -> Iterator[Cost]:
        """Loops of swaps become the hardware's atomics. Then each workgroup also reduces first."""
        is_atomic = self._is_global & self._is_atomic
        is_swap = is_atomic & (self._steps["atomic"] == Atomic.CMPSWAP)
        if is_swap.any():
            edits = self._edits(is_swap, Removal.RETRIES)
            edits["is_swap"] = is_swap
            yield Cost("retries", 0, Change(edits))
        edits = self._edits(is_atomic, Removal.CONTENTION)
        edits["is_swap"] = is_swap
        self._shorten_lane_loops(edits)
        if is_atomic.any() or edits["saved_work"].any():
            yield Cost("contention", 0, Change(edits))

    def scratch(self) -> Iterator[Cost]:
        """Private data goes to registers, for which fewer waves may fit."""
        if self._is_scratch.any():
            descriptor = self._plan.kernel.info.descriptor
            groups = self._fitting(descriptor.vgprs + descriptor.scratch_bytes // _VGPR_BYTES, None)
            edits = self._edits(self._is_scratch, Removal.ACCESS)
            yield Cost("scratch", 0, Change(edits, groups_per_cu=max(groups, 1)))

    def arithmetic(self) -> Iterator[Cost]:
        if self._valu_share() < _NOTICEABLE_SHARE:
            return
        tables, blocks = self._plan.program.tables, self._seen.blocks
        counts = count_instructions(Executed(tables, blocks, 0))
        active = counts["SQ_THREAD_CYCLES_VALU"] / counts["SQ_ACTIVE_INST_VALU"] / WAVE_SIZE
        if active < _MOST_ACTIVE_SHARE:
            yield Cost("idle lanes", 0, Change(work_shares=(active, 1, active, active)))
        ran = {name for name, block in zip(tables.opcodes, tables.owners, strict=True) if blocks[block][0]}
        if any(map(_COSTLY_ARITHMETIC.match, ran)):
            for share in _ARITHMETIC_REMOVED:
                yield Cost("arithmetic", share, Change(work_shares=(1 - share, 1, 1, 1)))

    def occupancy(self) -> Iterator[Cost]:
        """LDS stops being a limit, or else the registers are halved. Spills rule the latter out."""
        plan, fit = self._plan, self._plan.fit
        vgprs = plan.kernel.info.descriptor.vgprs
        if plan.scratch_bytes or plan.resident_share or self._valu_share() > _SATURATED_SHARE:
            return
        groups = self._fitting(vgprs, 0)
        if groups == fit.groups_per_cu:
            groups = self._fitting(vgprs // 2, None)
        if groups > fit.groups_per_cu:
            yield Cost("occupancy limit", groups * fit.waves_per_group, Change(groups_per_cu=groups))

    def _shorten_lane_loops(self, edits: Any) -> None:
        """Before an atomic on one word, the compiler adds up a wave's values in a loop over its lanes."""
        flow = self._plan.program.flow
        for block in flow.blocks:
            entries, _, taken = self._seen.blocks[block.index].tolist()
            names = {instruction.name for instruction in block.instructions}
            if block.taken is block and entries > taken and {"s_ff1_i32_b64", "v_readlane_b32"} <= names:
                trips = round(entries / (entries - taken) * (1 - _SHUFFLES_SHARE))
                later = range(block.first_step, len(flow.steps))
                paying = next(index for index in later if flow.steps[index].record_bytes)
                edits["saved_work"][paying] = trips * (block.work + self._plan.taken_work)

    def _ran(self, *routines: str) -> Any:
        return np.isin(self._routines, routines) & (self._runs > 0)

    def _edits(self, which: Any, removal: Removal) -> Any:
        edits = np.zeros(len(self._steps), layout.StepEdit)
        edits["removal"][which] = removal
        return edits

    def _share(self, ticks: int, units: int) -> float:
        """Of the time, for which so many units are busy on average. Only those with work count."""
        used = min(self._plan.resident_share * self._plan.fit.groups_per_cu or 1, 1)
        return nanoseconds(ticks, self._plan.device) / (units * used) / self._seen.time_ns

    def _valu_share(self) -> float:
        device = self._plan.device
        return self._share(
            self._seen.setup.busy.valu, device.chip.compute_units * device.architecture.simds_per_cu
        )

    def _fitting(self, vgprs: int, lds_bytes: int | None) -> int:
        """The workgroups that a compute unit would hold. None stands for the LDS that it has."""
        plan, fit = self._plan, self._plan.fit
        needs = (vgprs, plan.kernel.info.descriptor.sgprs, fit.lds_bytes if lds_bytes is None else lds_bytes)
        return occupancy(plan.device, fit.waves_per_group * WAVE_SIZE, *needs).groups_per_cu
