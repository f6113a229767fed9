"""One simulated GCD."""

from __future__ import annotations

import dataclasses
import os
import threading
from typing import Any

from rocprof_py.errors import GpuFault
from rocprof_py.gcd import extrapolation
from rocprof_py.gcd.bindings import native
from rocprof_py.gcd.code_object import CodeObject
from rocprof_py.gcd.engine.program import Program, Tier
from rocprof_py.gcd.execution import Execution, Stopped
from rocprof_py.gcd.interface import DispatchResult, Hooks, Launch, Options
from rocprof_py.gcd.memory import AddressSpace
from rocprof_py.gcd.model.counters import Counters, Tallies
from rocprof_py.gcd.model.instruction_counters import Executed
from rocprof_py.gcd.model.layout import TICKS_PER_CYCLE
from rocprof_py.gcd.module import Kernel, Module
from rocprof_py.gcd.options import options_from_environment
from rocprof_py.gcd.packet import CommandProcessor
from rocprof_py.gcd.plan import Plan
from rocprof_py.gcd.reuse import Precedent, Precedents
from rocprof_py.targets import Device

_MOST_THREADS = 32
_MOST_PLANS = 512
_LAUNCHES_PER_OBSERVATION = 16

# The native simulator has one state, which all the GCDs of a process share.
_one_at_a_time = threading.Lock()
os.register_at_fork(after_in_child=_one_at_a_time._at_fork_reinit)  # type: ignore[attr-defined]


class Gcd:
    """Runs dispatches, each to its end and alone, and says how long they would have taken."""

    def __init__(
        self, device: Device, memory: AddressSpace, index: int = 0, options: Options | None = None
    ) -> None:
        options = options or options_from_environment()
        threads = min(options.threads or len(os.sched_getaffinity(0)), _MOST_THREADS)
        self.device, self.memory, self.index = device, memory, index
        self.options = dataclasses.replace(options, threads=threads)
        self._commands = CommandProcessor(memory, index)
        self._programs: dict[tuple[str, str], Program] = {}
        self._plans: dict[tuple[Any, ...], tuple[Plan, Precedents]] = {}
        self._elapsed_ns = 0
        self._repeats = 0

    def load(self, code: CodeObject) -> Module:
        return Module(code, self.memory, self.index)

    def dispatch(self, kernel: Kernel, launch: Launch, hooks: Hooks | None = None) -> DispatchResult:
        """Raises `GpuFault` if the kernel does not run to its end."""
        with _one_at_a_time:
            plan, precedents = self._plan(kernel, launch)
            queue, scratch = self._commands.reserve(len(launch.kernarg), plan.scratch_bytes)
            plan.place(self.memory, self.index, launch, queue, scratch)
            precedent = precedents.find(launch.kernarg, self.memory.fingerprint)
            modelled = precedent is None and (self.options.model or plan.ordered)
            clock = self._elapsed_ns * self.device.chip.clock_mhz // 1000
            execution = Execution(native(), plan, hooks, modelled=modelled, clock=clock)
            try:
                if precedent:
                    result = self._repeat(execution, precedent)
                else:
                    result = self._simulate(execution, launch, precedents if modelled else None)
            except (Stopped, KeyboardInterrupt) as cause:
                from rocprof_py.gcd.inspection.faults import explain

                raise explain(execution, self.memory, cause) from None
            if plan.dispatch.may_migrate:
                result = self._with_migration(result, execution.native.dispatch)
            self._elapsed_ns += result.duration_ns
            return result

    def _plan(self, kernel: Kernel, launch: Launch) -> tuple[Plan, Precedents]:
        key = (kernel, launch.grid, launch.workgroup, launch.dynamic_lds_bytes, len(launch.kernarg))
        if key not in self._plans:
            plan = Plan(self.device, kernel, self.program(kernel), launch, self.options)
            plan.program.prepare(plan.waves)
            if len(self._plans) == _MOST_PLANS:
                del self._plans[next(iter(self._plans))]
            self._plans[key] = plan, Precedents(plan)
        return self._plans[key]

    def program(self, kernel: Kernel) -> Program:
        """A kernel's translation, which all its launches share."""
        code, info = kernel.module.code, kernel.info
        if (code.digest, info.name) not in self._programs:
            stops: frozenset[int] = frozenset()
            if self.options.breakpoint:
                from rocprof_py.gcd.inspection.source import breakpoints

                stops = breakpoints(code, info, self.options.breakpoint)
            # Tier 1 leaves out values that nothing reads, and a person might.
            tier = Tier.ZERO if stops else Tier(self.options.tier)
            self._programs[code.digest, info.name] = Program(code, info, native().routines, tier, stops)
        return self._programs[code.digest, info.name]

    def _repeat(self, execution: Execution, precedent: Precedent) -> DispatchResult:
        execution.run()
        self._repeats += 1
        if self._repeats % _LAUNCHES_PER_OBSERVATION == 1:
            execution.observe(_LAUNCHES_PER_OBSERVATION)
            if execution.plan.block_counts().tobytes() != precedent.block_counts.tobytes():
                raise GpuFault(
                    f"{execution.plan.kernel.info.name} did not repeat an earlier launch as it should have",
                    remedy="It may read a register that it never set. Run it with ROCPROF_PY_REUSE=0.",
                )
        return precedent.result

    def _simulate(
        self, execution: Execution, launch: Launch, precedents: Precedents | None
    ) -> DispatchResult:
        """Without `precedents` the kernel only executes."""
        plan = execution.plan
        tallies, extrapolated = None, False
        if precedents:
            tallies, extrapolated = extrapolation.run(execution)
        else:
            execution.run()
        execution.observe()
        executed = Executed(plan.program.tables, plan.block_counts())
        counters = Counters(self.device, launch, executed, tallies)
        result = DispatchResult(
            self._duration_ns(tallies), counters, plan.device_share, extrapolated=extrapolated
        )
        if tallies and (self.options.hotspots or self.options.check):
            from rocprof_py.gcd.inspection.findings import with_details

            result = with_details(result, execution, counters)
        if precedents:
            precedents.remember(launch.kernarg, self.memory.fingerprint, Precedent(result, executed.blocks))
        return result

    def _duration_ns(self, tallies: Tallies | None) -> int:
        model = self.device.model
        cycles = int(tallies.totals["time"][0]) / TICKS_PER_CYCLE if tallies else 0
        return self._on_timestamp(
            max(model["launch_ns"] + cycles * 1000 / self.device.chip.clock_mhz, model["shortest_kernel_ns"])
        )

    def _on_timestamp(self, nanoseconds: float) -> int:
        step = self.device.queue.timestamp_step_ns
        return max(round(nanoseconds / step), 1) * step

    def _with_migration(self, result: DispatchResult, dispatch: Any) -> DispatchResult:
        if not dispatch.migrated_pages:
            return result
        copy, size = self.device.copy, dispatch.migrated_bytes
        delay = self._on_timestamp(
            dispatch.migrated_pages * copy.migration_fault_ns + size / copy.migration_gb_per_s
        )
        assert isinstance(result.counters, Counters)
        return dataclasses.replace(
            result,
            duration_ns=result.duration_ns + delay,
            counters=result.counters.delayed(delay),
            migrated_bytes=size,
            migration_ns=delay,
        )
