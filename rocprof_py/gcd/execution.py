"""One dispatch in a native simulator: beginning it, and reading what it has counted."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from rocprof_py.gcd.bindings import Simulator
from rocprof_py.gcd.engine import layout
from rocprof_py.gcd.model import layout as model_layout
from rocprof_py.gcd.model.instruction_counters import Executed
from rocprof_py.gcd.model.tallies import BUSY, CHANNEL_COUNTS, CU_COUNTS, TOTALS, Tallies
from rocprof_py.gcd.plan import Plan

_BLOCK_COUNTS, _STEP_LOG = np.dtype(layout.BlockCounts), np.dtype(layout.StepLog)
_STEP_PROFILE, _STRIDE = np.dtype(model_layout.StepProfile), np.dtype(layout.Stride)
_OUTCOME = np.dtype(layout.Outcome)


class Execution:
    profile: Any = None
    _observed: Any

    def __init__(
        self,
        simulator: Simulator,
        plan: Plan,
        dispatch: layout.Dispatch,
        kernarg: bytes,
        clock: int,
        modelled: bool,
        inherited: int | None,
        tape_bytes: int = 0,
    ) -> None:
        """`clock` is the first value of `s_memtime`, and `inherited` the table of a warm L2."""
        self.simulator, self.plan, self.dispatch = simulator, plan, simulator.dispatch
        setup = None
        if modelled:
            dispatch, setup = self._with_tallies(dispatch)
            setup.inherited, dispatch.tape_bytes = inherited, tape_bytes
        self.begin(dispatch, kernarg, clock, ctypes.addressof(setup) if setup else None)

    def begin(self, dispatch: layout.Dispatch, kernarg: bytes, clock: int, setup: int | None = None) -> None:
        """One that is not modelled can begin anew once it has ended."""
        simulator, self._observed = self.simulator, 0
        simulator.native.begin(simulator.handle, ctypes.addressof(dispatch), setup, kernarg, clock)

    def _with_tallies(self, dispatch: layout.Dispatch) -> tuple[layout.Dispatch, model_layout.Setup]:
        plan = self.plan
        dispatch, setup = (
            layout.Dispatch.from_buffer_copy(dispatch),
            model_layout.Setup.from_buffer_copy(plan.setup),
        )
        self._cus, self._channels = (
            np.zeros(setup.compute_units, CU_COUNTS),
            np.zeros(setup.dies * setup.l2_channels, CHANNEL_COUNTS),
        )
        setup.cus, setup.channels = self._cus.ctypes.data, self._channels.ctypes.data
        if plan.options.hotspots:
            self.profile = np.zeros(len(plan.program.steps), _STEP_PROFILE)
            self.strides = np.zeros(len(plan.program.steps), _STRIDE)
            setup.profile, dispatch.strides = self.profile.ctypes.data, self.strides.ctypes.data
        return dispatch, setup

    def see_memory(self) -> None:
        """Tell the engine what the table of allocations does not. Call it again whenever they change."""
        dispatch, memory = self.dispatch, self.plan.memory
        memory.offer_managed()
        if memory.registered or dispatch.registered_count:
            regions = [layout.Region(region.address, region.end) for region in memory.registered]
            self._regions = (layout.Region * len(regions))(*regions)
            dispatch.registered, dispatch.registered_count = ctypes.addressof(self._regions), len(regions)

    def tallies(self, *, final: bool = False) -> Tallies:
        """What the model has counted so far."""
        setup = self.simulator.setup
        totals, busy = np.frombuffer(bytes(setup.totals), TOTALS), np.frombuffer(bytes(setup.busy), BUSY)
        cus, channels = (self._cus, self._channels) if final else (self._cus.copy(), self._channels.copy())
        return Tallies(cus, channels, totals, busy)

    def block_counts(self) -> Any:
        """What all threads have counted so far: `BlockCounts` by block."""
        blocks = self.dispatch.block_count
        by_thread = self._by_thread(
            self.dispatch.counts, (blocks + layout.THREAD_GAP) * len(layout.BlockCounts._fields_)
        )
        return by_thread.sum(axis=0).view(_BLOCK_COUNTS)[:blocks]

    def executed(self) -> Executed:
        return Executed(self.plan.program.tables, self.block_counts(), self.dispatch.flat_lds_accesses)

    def logs(self) -> Any:
        """`StepLog` by step, over all threads."""
        steps = self.dispatch.step_count
        words = self._by_thread(
            self.dispatch.logs, (steps + layout.THREAD_GAP) * len(layout.StepLog._fields_)
        )
        logs = words.max(axis=0).view(_STEP_LOG)
        logs["reads"] = np.bitwise_or.reduce(words.view(_STEP_LOG)["reads"], axis=0)
        return logs[:steps]

    def outcomes(self) -> Any:
        """The log of `Outcome`s, or None if there were too many."""
        count = self.dispatch.outcome_count
        if count > layout.MOST_OUTCOMES:
            return None
        return np.frombuffer(
            ctypes.string_at(self.dispatch.outcomes or 0, count * _OUTCOME.itemsize), _OUTCOME
        )

    def _by_thread(self, address: int, words: int) -> Any:
        threads = self.dispatch.threads
        return np.frombuffer(ctypes.string_at(address, 8 * threads * words), np.uint64).reshape(
            threads, words
        )

    def observe(self, weight: int = 1, counts: Any = None) -> None:
        """Let the program see how hot its blocks are. `counts` saves asking for `block_counts` again."""
        if not self.plan.program.is_settled:
            counts = self.block_counts() if counts is None else counts
            so_far = np.array([counts["entries"], counts["lanes"]], np.int64)
            self.plan.program.observe(*(so_far - self._observed) * weight)
            self._observed = so_far

    def halt(self) -> list[layout.WaveState]:
        """End the dispatch, and return the waves of its resident workgroups."""
        native, handle = self.simulator.native, self.simulator.handle
        slots = native.halt(handle, ctypes.addressof(self.plan.setup))
        indices = range(self.dispatch.waves_per_group)
        addresses = (native.wave(handle, slot, index) for slot in range(slots) for index in indices)
        return [layout.WaveState.from_address(address) for address in addresses if address]
