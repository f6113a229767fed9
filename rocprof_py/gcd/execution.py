"""One dispatch under way: the native simulator runs in slices, and Python acts between them."""

from __future__ import annotations

import ctypes
import time
from typing import Any

import numpy as np

from rocprof_py.gcd.bindings import Native
from rocprof_py.gcd.engine import layout
from rocprof_py.gcd.engine.layout import Stop
from rocprof_py.gcd.interface import Hooks
from rocprof_py.gcd.model import layout as model_layout
from rocprof_py.gcd.model.counters import Tallies
from rocprof_py.gcd.plan import TOTALS, Plan

# The first slice is short, so that a dispatch which turns out long soon gets its threads and its tier 1 code.
_FIRST_SLICE_NS = 500_000
_LONGEST_SLICE_NS = 100_000_000
_DISPATCH_BYTES, _SETUP_BYTES = ctypes.sizeof(layout.Dispatch), ctypes.sizeof(model_layout.Setup)
_STEP_PROFILE, _STRIDE, _HAZARD = map(np.dtype, (model_layout.StepProfile, layout.Stride, layout.Hazard))


class Stopped(Exception):
    """The dispatch faulted, or ran out of time. Its waves are still there to be looked at."""


class Execution:
    def __init__(
        self, native: Native, plan: Plan, hooks: Hooks | None, *, modelled: bool, clock: int
    ) -> None:
        self.native, self.plan, self._hooks = native, plan, hooks
        self._slice_ns = _FIRST_SLICE_NS
        self._elapsed_s = 0.0
        self._observed: Any = 0
        self.profile: Any = None
        self.hazards: Any = None
        plan.count_bytes.fill(0)
        dispatch = native.dispatch
        ctypes.memmove(ctypes.addressof(dispatch), ctypes.addressof(plan.dispatch), _DISPATCH_BYTES)
        dispatch.clock = clock
        if modelled:
            self._attach_model()
        native.begin()

    def _attach_model(self) -> None:
        plan, dispatch, setup = self.plan, self.native.dispatch, self.native.setup
        plan.reads.fill(0)
        dispatch.modelled_groups = dispatch.group_count
        self._cus, self._channels = plan.new_tallies()
        ctypes.memmove(ctypes.addressof(setup), ctypes.addressof(plan.setup), _SETUP_BYTES)
        setup.cus, setup.channels = self._cus.ctypes.data, self._channels.ctypes.data
        if plan.options.hotspots:
            self.profile = np.zeros(len(plan.program.steps), _STEP_PROFILE)
            self.strides = np.zeros(len(plan.program.steps), _STRIDE)
            setup.profile, dispatch.strides = self.profile.ctypes.data, self.strides.ctypes.data
        if plan.options.check:
            self.hazards = np.zeros(layout.MOST_HAZARDS, _HAZARD)
            dispatch.hazards = self.hazards.ctypes.data

    def tallies(self) -> Tallies:
        """What the model has counted so far."""
        return Tallies(
            self._cus.copy(), self._channels.copy(), np.frombuffer(bytes(self.native.setup.totals), TOTALS)
        )

    def run(self, until_groups: int = 0) -> None:
        """To the end, or until the model has seen so many workgroups end."""
        native, hooks, timeout = self.native, self._hooks, self.plan.options.timeout_s
        native.setup.pause_after_groups = until_groups
        while True:
            # Under the profiler the wall clocks tell simulated time, and this thread's CPU time does not.
            started = time.thread_time() if timeout else 0.0
            stop = native.run(self._slice_ns)
            if stop == Stop.FINISHED or 0 < until_groups <= native.dispatch.groups_done:
                return
            if timeout:
                self._elapsed_s += time.thread_time() - started
            if stop == Stop.FAULTED or (timeout and self._elapsed_s > timeout):
                raise Stopped
            if stop == Stop.MESSAGE:
                if hooks and hooks.on_message:
                    hooks.on_message()
                continue
            self.observe()
            self._slice_ns = min(4 * self._slice_ns, _LONGEST_SLICE_NS)
            if hooks and hooks.on_progress:
                hooks.on_progress(native.dispatch.groups_done, native.dispatch.group_count)

    def observe(self, weight: int = 1) -> None:
        """Let the program see how hot its blocks are."""
        if self.plan.program.has_cold_blocks:
            entries = self.plan.block_counts()["entries"].astype(np.int64)
            self.plan.program.observe((entries - self._observed) * weight)
            self._observed = entries
