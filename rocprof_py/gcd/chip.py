"""One simulated GCD."""

from __future__ import annotations

import dataclasses
import os
from typing import Any

from rocprof_py.errors import GpuFault, RocprofError
from rocprof_py.gcd.berths import Berths
from rocprof_py.gcd.bindings import native
from rocprof_py.gcd.code_object import CodeObject
from rocprof_py.gcd.engine.layout import MOST_THREADS
from rocprof_py.gcd.engine.program import Program, Tier
from rocprof_py.gcd.interface import DispatchResult, Launch, Limits, Options, Pause, WhatIf
from rocprof_py.gcd.memory import AddressSpace
from rocprof_py.gcd.module import Kernel, Module
from rocprof_py.gcd.options import options_from_environment
from rocprof_py.gcd.plan import Plan, describe_device
from rocprof_py.gcd.power import Governor
from rocprof_py.gcd.reuse import Budget, Precedents
from rocprof_py.gcd.run import Probe, Run
from rocprof_py.gcd.warm_infinity_cache import WarmInfinityCache
from rocprof_py.gcd.warm_l2 import WarmL2
from rocprof_py.targets import Device

_MOST_PLANS = 512
_DEFAULT_LIMITS = Limits()


class Gcd:
    """Runs dispatches, and says how long each would take alone and what it would use meanwhile.

    It shares nothing with other GCDs but their memory. One thread at a time may call its methods.
    """

    def __init__(
        self, device: Device, memory: AddressSpace, index: int = 0, options: Options | None = None
    ) -> None:
        options = options or options_from_environment()
        threads = min(options.threads or len(os.sched_getaffinity(0)), MOST_THREADS)
        self.device, self.memory, self.index = device, memory, index
        self.options = dataclasses.replace(options, threads=threads)
        self._berths = Berths(memory, index)
        setup = describe_device(device, index)
        keeps_l2 = device.chip.dies == 1 and not (setup.memory_keeps_coherence or setup.infinity_cache_lines)
        self._cache = WarmL2(setup) if keeps_l2 else WarmInfinityCache(setup, memory)
        self._governor = Governor(device) if device.model["alu_power"] or device.model["hbm_power"] else None
        self._programs: dict[tuple[str, str, bool], Program] = {}
        self._plans: dict[tuple[Any, ...], tuple[Plan, Precedents]] = {}
        self._repeats: dict[tuple[Any, ...], Run] = {}
        """For some of the plans, a run that can be used again."""
        self._budget = Budget()
        self._dispatched_ns = 0

    def load(self, code: CodeObject) -> Module:
        """Raises `RocprofError` for code of another architecture."""
        own = self.device.architecture.name
        if code.architecture.name != own:
            raise RocprofError(
                f"the code object is for {code.architecture.name}, and the device is a {own}",
                path=code.source,
                remedy=f"Build it again with --offload-arch={own}, or choose another --device.",
            )
        return Module(code, self.memory, self.index)

    def unload(self, module: Module) -> None:
        """Free a module's memory, and drop its plans and programs. None of its kernels may be under way.

        If several `Gcd`s have run its kernels, tell each.
        """
        for key in [key for key, (plan, _) in self._plans.items() if plan.kernel.module is module]:
            self._drop_plan(key)
        wanted = {plan.program for plan, _ in self._plans.values()}
        digest = module.code.digest
        self._programs = {
            key: kept for key, kept in self._programs.items() if key[0] != digest or kept in wanted
        }
        self.forget(module.base, len(module.code.image))
        module.free()

    def forget(self, address: int, size: int) -> None:
        """Drop a range from the caches, because it is freed, or written by something other than a kernel."""
        if 0 <= address - self.memory.base < self.memory.size:
            self._cache.forget(address - self.memory.base, size)

    def start(
        self,
        kernel: Kernel,
        launch: Launch,
        *,
        clock_ns: int,
        warm: bool,
        limits: Limits = _DEFAULT_LIMITS,
        probe: Probe | None = None,
    ) -> Run:
        """Begin a dispatch whose waves' clocks start at `clock_ns`. Any number may be under way at once,
        but see `Run.is_tentative`.

        If it is `warm` it finds in the L2 what the warm dispatches that have ended by now left there.
        Otherwise it finds nothing, leaves nothing, and runs at the peak clock. But an Infinity Cache
        is always warm.

        Raises `GpuFault` for a launch that the device cannot take.
        """
        grid, workgroup, kernarg, lds_bytes, _ = launch
        key = (kernel, grid, workgroup, lds_bytes, len(kernarg), limits, probe and probe.is_gated)
        if (run := self._repeats.get(key)) and run.again(launch, clock_ns, warm):
            return run
        plan, precedents = self._plans.get(key) or self._plan(key, kernel, launch, limits, probe)
        governor = self._governor if warm else None
        run = Run(plan, precedents, self._berths, self._cache, governor, launch, clock_ns, warm, probe)
        if run.may_recur:
            self._repeats[key] = run
        return run

    def what_ifs(
        self, kernel: Kernel, launch: Launch, *, warm: bool, limits: Limits = _DEFAULT_LIMITS
    ) -> list[WhatIf]:
        """Before a dispatch: how long it would take without each cost that it has. Nothing is changed.

        It needs `Options.hotspots`. The list is empty if the kernel cannot run without the host.
        """
        from rocprof_py.gcd.what_ifs import measure

        program = self.program(kernel)
        plan = Plan(self.device, self.index, self.memory, kernel, program, launch, limits, self.options)
        program.prepare(plan.waves)
        return measure(plan, launch, self._berths, self._cache, warm=warm)

    def dispatch(
        self, kernel: Kernel, launch: Launch, *, warm: bool = False, limits: Limits = _DEFAULT_LIMITS
    ) -> DispatchResult:
        """Run a dispatch alone to its end, after those before it. Raises `GpuFault` if it has none."""
        run = self.start(kernel, launch, clock_ns=self._dispatched_ns, warm=warm, limits=limits)
        while isinstance(outcome := run.advance(), Pause):
            if outcome is Pause.STUCK:
                raise run.explain(outcome)
        self._dispatched_ns += outcome.duration_ns
        return outcome

    def prepare(self, kernel: Kernel) -> None:
        """Do now what a kernel's first dispatch would: translate it, and allocate memory for the packet."""
        self.program(kernel)
        self._berths.open()

    def program(self, kernel: Kernel, *, gated: bool = False) -> Program:
        """A kernel's translation, which all its launches share."""
        code, info = kernel.module.code, kernel.info
        if (key := (code.digest, info.name, gated)) not in self._programs:
            stops: frozenset[int] = frozenset()
            if self.options.breakpoint:
                from rocprof_py.gcd.inspection.source_lines import breakpoints

                stops = breakpoints(code, info, self.options.breakpoint)
            # Tier 1 leaves out values that nothing reads, and a person might.
            tier = Tier.ZERO if stops or gated else Tier(self.options.tier)
            self._programs[key] = Program(code, info, native().routines, tier, stops, gated)
        return self._programs[key]

    def _drop_plan(self, key: tuple[Any, ...]) -> None:
        self._plans.pop(key)[1].drop_all()
        self._repeats.pop(key, None)

    def _plan(
        self, key: tuple[Any, ...], kernel: Kernel, launch: Launch, limits: Limits, probe: Probe | None
    ) -> tuple[Plan, Precedents]:
        if not kernel.module.loaded:
            raise GpuFault(f"{kernel.info.name} cannot run: its module has been unloaded")
        program = self.program(kernel, gated=bool(probe and probe.is_gated))
        plan = Plan(
            self.device, self.index, self.memory, kernel, program, launch, limits, self.options, bool(probe)
        )
        program.prepare(plan.waves)
        if len(self._plans) == _MOST_PLANS:
            self._drop_plan(next(iter(self._plans)))
        self._plans[key] = plan, Precedents(plan, self._budget)
        return self._plans[key]
