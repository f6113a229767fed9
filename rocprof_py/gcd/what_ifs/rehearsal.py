"""Running a dispatch in a copy of the process, so that it has no effect on the program or the caches."""

from __future__ import annotations

import copy
import ctypes
import os
import select
import signal
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rocprof_py.gcd import results
from rocprof_py.gcd.berths import Berth
from rocprof_py.gcd.engine import layout
from rocprof_py.gcd.execution import Execution
from rocprof_py.gcd.interface import Launch
from rocprof_py.gcd.model import layout as model_layout
from rocprof_py.gcd.plan import Plan
from rocprof_py.gcd.warm_infinity_cache import WarmCache

_MOST_FILLS = 32
"""A grid that fills the device's wave slots more than twice as often is rehearsed only this far."""
_GRACE_S = 10
_ANY_CHILD = 0x40000000
"""Linux's `__WALL`, without which `waitpid` sees only children that send SIGCHLD."""


@dataclass(frozen=True)
class Change:
    steps: Any = None
    """`StepEdit` by step."""
    work_shares: tuple[float, float, float, float] = (1, 1, 1, 1)
    """What is left of the vector, matrix, scalar and idle work."""
    groups_per_cu: int | None = None


@dataclass(frozen=True)
class Rehearsal:
    is_whole: bool
    """False if it ran out of real time."""
    time_ns: float
    setup: model_layout.Setup
    blocks: Any
    """`BlockCounts` by block."""
    strides: Any
    """`Stride` by step."""


class Stage:
    """One launch, with the memory and the cache as they are now."""

    def __init__(self, plan: Plan, launch: Launch, berth: Berth, cache: WarmCache, *, warm: bool) -> None:
        self._plan, self._launch, self._cache, self._warm = plan, launch, cache, warm
        self._simulator = berth.simulator
        self._dispatch = plan.placed(berth.reserve(plan.queue_bytes, plan.scratch_bytes))
        fill = plan.device.chip.compute_units * plan.fit.limits["workgroup"]
        self._last_group = _MOST_FILLS * fill if self._dispatch.group_count > 2 * _MOST_FILLS * fill else 0
        self._shared = _shared_regions() if plan.memory.xnack or plan.memory.registered else []

    def rehearse(self, change: Change, seconds: float) -> Rehearsal | None:
        """None if the kernel faulted, called the host, waited for others or wrote to shared memory."""
        plan, simulator = copy.copy(self._plan), self._simulator
        plan.setup = model_layout.Setup.from_buffer_copy(plan.setup)
        plan.setup.pause_after_groups = self._last_group
        dispatch = layout.Dispatch.from_buffer_copy(self._dispatch)
        if change.groups_per_cu:
            more = max(change.groups_per_cu - plan.setup.groups_per_cu, 0) * plan.device.chip.compute_units
            dispatch.slots = min(dispatch.slots + more, dispatch.group_count)
            plan.setup.groups_per_cu = change.groups_per_cu
        steps = np.zeros(dispatch.step_count, layout.StepEdit) if change.steps is None else change.steps
        latest = np.zeros(dispatch.slots * dispatch.waves_per_group, np.uint32)
        sent = np.zeros(1 << layout.SENT_BITS, np.uint64)
        edits = layout.Edits(
            steps.ctypes.data, change.work_shares, (0, 0, 0, 0), latest.ctypes.data, sent.ctypes.data
        )
        dispatch.edits = ctypes.addressof(edits)
        inherited = self._cache.address if self._warm else None
        execution = Execution(simulator, plan, dispatch, self._launch.kernarg, 0, True, inherited)
        execution.see_memory()
        if self._warm or self._cache.outlasts_counters:
            self._cache.attach(simulator)
        try:
            report = self._report(dispatch, seconds)
        finally:
            self._cache.detach(simulator)
        endings = (layout.Stop.FINISHED, layout.Stop.MARK, layout.Stop.TIME)
        if report is None or report["stop"] not in endings:
            return None
        setup = model_layout.Setup.from_buffer_copy(report["setup"])
        ticks = setup.totals.time if report["stop"] == layout.Stop.FINISHED else setup.now
        time_ns = max(
            results.elapsed_ns(plan.device, ticks, warm=self._warm), plan.device.model["shortest_kernel_ns"]
        )
        return Rehearsal(
            report["stop"] != layout.Stop.TIME, time_ns, setup, report["blocks"], report["strides"]
        )

    def _report(self, dispatch: layout.Dispatch, seconds: float) -> Any:
        """What `simulator_rehearse` sends, or None if it does not come."""
        form = np.dtype(
            [
                ("stop", np.uint32),
                ("setup", np.uint8, (ctypes.sizeof(model_layout.Setup),)),
                ("blocks", np.dtype(layout.BlockCounts), (dispatch.block_count,)),
                ("strides", np.dtype(layout.Stride), (dispatch.step_count,)),
            ]
        )
        shared = (layout.Region * len(self._shared))(*self._shared)
        reading, writing = os.pipe()
        with open(reading, "rb") as pipe:
            try:
                child = self._simulator.native.rehearse(
                    self._simulator.handle, round(seconds * 1e9), writing, shared, len(shared)
                )
            finally:
                os.close(writing)
            if child < 0:
                return None
            try:
                poll = select.poll()
                poll.register(pipe, select.POLLIN)
                data = pipe.read(form.itemsize) if poll.poll(1000 * (seconds + _GRACE_S)) else b""
            finally:
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, _ANY_CHILD)
        return np.frombuffer(data, form)[0] if len(data) == form.itemsize else None


def _shared_regions() -> list[layout.Region]:
    """The writable mappings that a copy of the process does not get its own pages of."""
    mappings = (line.split() for line in Path("/proc/self/maps").read_bytes().splitlines())
    return [
        layout.Region(*(int(end, 16) for end in span.split(b"-")))
        for span, rights, *_ in mappings
        if b"w" in rights and b"s" in rights
    ]
