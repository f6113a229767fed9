"""A dispatch under way. The native simulator runs in slices, and its owner acts between them."""

from __future__ import annotations

import time
from typing import Any, Protocol

from rocprof_py.errors import GpuFault
from rocprof_py.gcd import resemblance, results
from rocprof_py.gcd.berths import Berth, Berths
from rocprof_py.gcd.bindings import Simulator
from rocprof_py.gcd.engine.layout import Dispatch, Stop
from rocprof_py.gcd.execution import Execution
from rocprof_py.gcd.extrapolation import Sampler, with_exact_counts
from rocprof_py.gcd.interface import DispatchResult, Launch, Pause
from rocprof_py.gcd.model.tallies import demands
from rocprof_py.gcd.plan import Plan
from rocprof_py.gcd.power import Governor
from rocprof_py.gcd.reuse import Evidence, Precedent, Precedents
from rocprof_py.gcd.warm_infinity_cache import WarmCache

# The first slice is short, so that a dispatch which turns out long soon gets its threads and its tier 1 code.
_FIRST_SLICE_NS = 500_000
_LONGEST_SLICE_NS = 100_000_000
_REPEATS_PER_OBSERVATION, _MOST_UNOBSERVED = 16, 256
_PAUSES = {
    Stop.TIME: Pause.SLICE,
    Stop.MESSAGE: Pause.MESSAGE,
    Stop.POLLING: Pause.POLLING,
    Stop.TURN: Pause.TURN,
    Stop.STUCK: Pause.STUCK,
}
_FINISHED, _MARK = int(Stop.FINISHED), int(Stop.MARK)


class Probe(Protocol):
    """What looks into a dispatch: the checks, or the debugger. It then has one thread, and tier 1 at most."""

    is_gated: bool

    def prepare(self, plan: Plan, dispatch: Dispatch) -> None:
        """It may change the description that the dispatch is about to begin with."""

    def begin(self, execution: Execution) -> None: ...

    def finish(self, entries: Any) -> None:
        """`entries` counts the executions of each of the kernel's blocks."""


class Run:
    """Made by `Gcd.start`. It is over once it has returned a result or raised, or is explained or abandoned.

    One thread at a time may use it. No wave runs outside `advance`.
    """

    def __init__(
        self,
        plan: Plan,
        precedents: Precedents,
        berths: Berths,
        cache: WarmCache,
        governor: Governor | None,
        launch: Launch,
        clock_ns: int,
        warm: bool,
        probe: Probe | None = None,
    ) -> None:
        self._plan, self._precedents, self._berths, self._launch = plan, precedents, berths, launch
        self._cache, self._governor, self._warm, self._slice_ns = cache, governor, warm, _FIRST_SLICE_NS
        self._inherits = warm or cache.outlasts_counters
        self.real_s = 0.0
        """What counts towards the timeout. Its owner adds the time for which it lets a stuck run lie."""
        self._modelled = self._has_waited = False
        self._probe, self._clock = probe, clock_ns * plan.device.chip.clock_mhz // 1000
        self._sampler: Sampler | None = None
        self._verdict: resemblance.Verdict | None = None
        berth = berths.take()
        self._berth: Berth | None = berth
        try:
            addresses = berth.reserve(plan.queue_bytes, plan.scratch_bytes)
            self._situation = (plan.memory.fingerprint, addresses, warm)
            self._begin(
                berth.simulator,
                precedents.find(launch.kernarg, self._situation, cache if self._inherits else None),
            )
        except BaseException:
            self.abandon()
            raise

    def _begin(self, simulator: Simulator, precedent: Precedent | None) -> None:
        plan, launch, probe, memory = self._plan, self._launch, self._probe, self._plan.memory
        self._precedent, self._fingerprint = precedent, memory.fingerprint
        self._modelled = modelled = precedent is None and (plan.options.model or plan.ordered)
        dispatch = plan.placed(self._situation[1])
        if not modelled:
            plan.offer_tier3(dispatch, precedent.block_counts if precedent else None)
        if plan.ordered:
            dispatch = self._following_atomics(dispatch)
        tape_bytes = resemblance.TAPE_BYTES if modelled and self._precedents.samples.wants_tape else 0
        if probe:
            probe.prepare(plan, dispatch)
        inherited = self._cache.address if self._warm and modelled else None
        self._execution = execution = Execution(
            simulator, plan, dispatch, launch.kernarg, self._clock, modelled, inherited, tape_bytes
        )
        if probe:
            probe.begin(execution)
        if memory.registered or memory.managed.size:
            execution.see_memory()
        if (first := plan.dispatch_id_sgpr) is not None:
            execution.dispatch.user_sgprs[first : first + 2] = divmod(launch.packet_id, 1 << 32)[::-1]
        if modelled and self._inherits:
            self._cache.attach(simulator)
        if modelled and plan.may_sample and not tape_bytes:
            self._sampler = Sampler(execution)

    def _following_atomics(self, shared: Dispatch) -> Dispatch:
        dispatch, precedent = Dispatch.from_buffer_copy(shared), self._precedent
        dispatch.logs_outcomes = self._modelled and self._precedents.possible
        if precedent and precedent.outcomes is not None:
            dispatch.expected, dispatch.expected_count = (
                precedent.outcomes.ctypes.data,
                len(precedent.outcomes),
            )
            dispatch.expects_all = precedent.expects_all
        return dispatch

    def _begin_again(self, undone: Execution) -> None:
        """With the model. The pages that it has brought to the device stay there."""
        assert self._precedent
        self._precedents.refute(self._precedent)
        dispatch = undone.dispatch
        migrated = dispatch.migrated_pages, dispatch.migrated_bytes
        self._begin(undone.simulator, None)
        dispatch.migrated_pages, dispatch.migrated_bytes = migrated

    @property
    def is_tentative(self) -> bool:
        """Whether what it has written may yet be undone. No other run on its memory may advance meanwhile."""
        return bool(self._precedent and self._precedent.outcomes is not None)

    @property
    def may_recur(self) -> bool:
        """Whether it is a plain repeat of a modelled launch, which is all that `again` can begin."""
        plan = self._plan
        is_plain = (
            self._probe is None
            and not plan.ordered
            and plan.dispatch_id_sgpr is None
            and self._execution.simulator is self._berths.first
        )
        return (
            is_plain
            and self._precedent is not None
            and not (plan.memory.registered or plan.memory.managed.size)
        )

    def again(self, launch: Launch, clock_ns: int, warm: bool) -> bool:
        """Once it is over, begin another such repeat in its place, at half the cost of a new run.

        False if the launch is not one, or memory has been allocated or freed since.
        """
        plan, situation = self._plan, self._situation
        if self._berth or situation[0] != plan.memory.fingerprint or warm is not self._warm:
            return False
        precedent = self._precedents.find(launch.kernarg, situation, self._cache if self._inherits else None)
        if precedent is None or (berth := self._berths.take_first()) is None:
            return False
        self._berth, self._precedent, self._launch = berth, precedent, launch
        self._slice_ns, self.real_s = _FIRST_SLICE_NS, 0.0
        try:
            clock = clock_ns * plan.device.chip.clock_mhz // 1000
            dispatch = plan.placed(situation[1])
            plan.offer_tier3(dispatch, precedent.block_counts)
            self._execution.begin(dispatch, launch.kernarg, clock)
        except BaseException:
            self.abandon()
            raise
        return True

    def advance(self) -> DispatchResult | Pause:
        """Go on for at most about 100 ms of real time. Raises `GpuFault` for a fault or a timeout."""
        execution = self._live()
        try:
            stop = self._run_slice(execution)
            if stop == _FINISHED:
                result = self._result(execution)
                self.abandon()
                return result
            if stop == Stop.FAULTED and self.is_tentative:
                self._begin_again(execution)
                return Pause.SLICE
            self._has_waited |= stop not in (Stop.TIME, Stop.TURN)
            timeout = self._plan.options.timeout_s
            if stop != Stop.FAULTED and not (timeout and self.real_s > timeout):
                if stop != Stop.MESSAGE:
                    execution.observe()
                    self._plan.offer_tier2(execution.dispatch)
                    self._slice_ns = min(4 * self._slice_ns, _LONGEST_SLICE_NS)
                return _PAUSES[Stop(stop)]
        except KeyboardInterrupt as interrupt:
            raise (self.explain(interrupt) if self._berth else interrupt) from None
        except BaseException:
            self.abandon()
            raise
        raise self.explain(Pause.SLICE)

    @property
    def is_over(self) -> bool:
        return self._berth is None

    @property
    def progress(self) -> tuple[int, int]:
        """The workgroups that have ended, and their total."""
        dispatch = self._live().dispatch
        return dispatch.groups_done, dispatch.group_count

    @property
    def elapsed_ns(self) -> int:
        """The modelled time so far, on the scale of `duration_ns`.

        Where the model does not see every workgroup, it is an estimate from their number.
        """
        execution = self._live()
        done, total = self.progress
        if self._precedent:
            return self._precedent.result.duration_ns * done // total
        setup = execution.simulator.setup
        ticks = setup.now * max(done, 1) // max(setup.groups_retired, 1) if self._modelled else 0
        return round(results.elapsed_ns(self._plan.device, ticks, warm=self._warm))

    @property
    def busy_ns(self) -> int:
        """After POLLING or STUCK: the `elapsed_ns` at which the waves came to do nothing but poll."""
        return round(
            results.elapsed_ns(self._plan.device, self._live().simulator.setup.busy_until, warm=self._warm)
        )

    def used_ns(self) -> dict[str, float]:
        """For a kernel that polls: its `demands` so far, each times the `elapsed_ns`."""
        plan, elapsed = self._plan, self.elapsed_ns
        shares = demands(self._live().tallies(), plan.device, plan.resident_groups, elapsed)
        return {name: share * elapsed for name, share in shares.items()}

    def explain(self, cause: BaseException | Pause) -> BaseException:
        """End the run, and return an exception that says where its waves are and what they poll.

        `Pause.STUCK` or `Pause.POLLING` gives a `WaveHalt` for a deadlock, and so does a `GpuFault`, whose
        message comes first. Any other exception, such as Ctrl-C's, comes back itself with a note.
        """
        from rocprof_py.gcd.inspection.faults import explain

        try:
            return explain(self._live(), self._plan.memory, cause)
        finally:
            self.abandon()

    def abandon(self) -> None:
        """Give the run up, if it is not over. What it has written stays."""
        berth, self._berth = self._berth, None
        if berth:
            if self._modelled:
                self._cache.detach(berth.simulator)
            self._berths.give_back(berth)

    def _live(self) -> Execution:
        if self._berth is None:
            raise RuntimeError("the run is over")
        return self._execution

    def _run_slice(self, execution: Execution) -> int:
        simulator, timeout = execution.simulator, self._plan.options.timeout_s
        if self._fingerprint != self._plan.memory.fingerprint:
            self._fingerprint = self._plan.memory.fingerprint
            execution.see_memory()
        # Under the profiler the wall clocks tell simulated time, and this thread's CPU time does not.
        started = time.thread_time() if timeout else 0.0
        stop: int = simulator.native.run(simulator.handle, self._slice_ns)
        while stop == _MARK:
            if self._sampler:
                self._sampler.go_on()
            else:  # It is on tape.
                cache = self._cache if self._inherits else None
                self._verdict = self._precedents.samples.judge(execution, self._warm, cache)
                if self._verdict and self._verdict.stand_in:
                    return _FINISHED
            stop = simulator.native.run(simulator.handle, 0)
        if timeout:
            self.real_s += time.thread_time() - started
        return stop

    def _result(self, execution: Execution) -> DispatchResult:
        if self._precedent:
            outcome = self._repeated(execution, self._precedent)
        elif self._verdict and self._verdict.stand_in:
            outcome = self._estimated(execution, self._verdict.stand_in)
        else:
            outcome = self._simulated(execution)
        if self._probe:
            self._probe.finish(outcome.block_counts["entries"])
        if outcome.footprint:
            self._cache.keep(outcome.footprint)
        else:
            self._cache.clear()
        result, dispatch = outcome.result, execution.dispatch
        if self._governor:
            result = self._governor.paced(result)
        if dispatch.migrated_pages:
            return results.with_migration(
                result, self._plan.device, dispatch.migrated_pages, dispatch.migrated_bytes
            )
        return result

    def _repeated(self, execution: Execution, precedent: Precedent) -> Precedent:
        precedents = self._precedents
        precedents.repeats += 1
        if precedents.repeats >= precedents.next_observation:
            # Looking costs as much as a small launch, so it gets rarer as the launches go on.
            interval = min(max(precedents.repeats // 4, _REPEATS_PER_OBSERVATION), _MOST_UNOBSERVED)
            precedents.next_observation += interval
            execution.observe(interval)
            if execution.block_counts().tobytes() != precedent.block_counts.tobytes():
                raise GpuFault(
                    f"{self._plan.kernel.info.name} did not repeat an earlier launch as it should have",
                    remedy="It may read a register that it never set, or memory that something else writes "
                    "meanwhile. Run it with --check, or with ROCPROF_PY_REUSE=0.",
                )
        return precedent

    def _estimated(self, execution: Execution, sample: resemblance.Sample) -> Precedent:
        executed, tallies = execution.executed(), with_exact_counts(sample.tallies, execution)
        execution.observe(counts=executed.blocks)
        result = results.result_of(
            execution, self._launch, executed, tallies, extrapolated=True, warm=self._warm
        )
        return Precedent(result, executed.blocks, sample.footprint)

    def _simulated(self, execution: Execution) -> Precedent:
        executed, sampler = execution.executed(), self._sampler
        execution.observe(counts=executed.blocks)
        estimate = sampler.estimate() if sampler else None
        tallies = estimate or (execution.tallies(final=True) if self._modelled else None)
        result = results.result_of(
            execution, self._launch, executed, tallies, extrapolated=bool(estimate), warm=self._warm
        )
        self._cache.detach(execution.simulator)
        footprint = self._cache.footprint(execution.simulator.setup) if tallies and self._inherits else None
        precedent = Precedent(result, executed.blocks, footprint)
        if tallies:
            self._precedents.samples.learn(
                self._verdict, result, executed.blocks["entries"], tallies, footprint
            )
        is_undisturbed = not self._has_waited and self._situation[0] == self._plan.memory.fingerprint
        if (
            tallies
            and self._precedents.possible
            and is_undisturbed
            and (outcomes := execution.outcomes()) is not None
        ):
            queue = execution.dispatch.packet, execution.dispatch.kernarg.end
            self._precedents.remember(
                Evidence(self._launch.kernarg, self._situation, precedent, execution.logs(), queue, outcomes)
            )
        return precedent
