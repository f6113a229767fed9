"""Deciding when a wave stops, and serving the debugger while it does."""

from __future__ import annotations

import ctypes
import traceback
from collections.abc import Callable
from multiprocessing.connection import Client
from typing import TYPE_CHECKING, Any

import numpy as np

from rocprof_py.errors import RocprofError
from rocprof_py.gcd.command_processor import CommandProcessor
from rocprof_py.gcd.debugging import layout, live_waves
from rocprof_py.gcd.debugging.expressions import parse
from rocprof_py.gcd.debugging.layout import Event
from rocprof_py.gcd.debugging.live_waves import Wave
from rocprof_py.gcd.debugging.symbols import symbols_of
from rocprof_py.gcd.debugging.values import Lane
from rocprof_py.gcd.engine.layout import Dispatch, Status
from rocprof_py.gcd.execution import Execution
from rocprof_py.gcd.inspection.faults import fault_message
from rocprof_py.gcd.module import Kernel
from rocprof_py.recording import debug_link
from rocprof_py.recording.debug_link import Point, Reply, Request
from rocprof_py.runtime.debugging.focus import Focus
from rocprof_py.runtime.debugging.stepping import Stepping
from rocprof_py.runtime.debugging.watchpoints import Watchpoints
from rocprof_py.runtime.host import ending

if TYPE_CHECKING:
    from rocprof_py.gcd.checking.watch import Watch
    from rocprof_py.gcd.plan import Plan
    from rocprof_py.recording.findings import Finding

_Call = ctypes.CFUNCTYPE(None, ctypes.c_uint32, ctypes.c_uint64, ctypes.c_uint32)
_METHODS = {"lane": "choose_lane", "x": "examine"}


class Session:
    """A process's link to the debugger."""

    def __init__(self, path: str, processor: CommandProcessor, agents: int) -> None:
        self.processor, self.agents = processor, agents
        self.points: list[Point] = []
        self.watchpoints = Watchpoints()
        self.link = Client(path, "AF_UNIX")
        self.say("")
        self.receive()

    def say(self, text: str, focus: Focus | None = None, *, is_error: bool = False) -> None:
        line = focus.wave.frames[focus.level].place.line if focus else None
        place = (line.path, line.line) if line else (None, 0)
        ending.flush_output()
        debug_link.send(self.link, Reply(text, self.points, focus is not None, is_error, *place))

    def receive(self) -> Request:
        try:
            request = debug_link.receive(self.link, Request)
        except (EOFError, OSError):
            ending.end_program(1)
        if request.command != debug_link.INTERRUPT:
            self.points = request.points
        return request


class Debugged:
    """One dispatch, as the chip's `Probe`. It has gates only if it could stop at one, or makes calls."""

    def __init__(
        self,
        session: Session,
        kernel: Kernel,
        has_calls: bool,
        source: tuple[int, int, int],
        watch: Watch | None,
        new_findings: Callable[[], list[Finding]],
    ) -> None:
        """`source` is its agent, queue and number."""
        self._session, self._kernel, self._source = session, kernel, source
        self._watch, self._new_findings = watch, new_findings
        self._call = _Call(self._hear)
        self._gates = layout.Gates(ctypes.cast(self._call, ctypes.c_void_p))
        self._stepping: Stepping | None = None
        self._stops = self._find_stops()
        watches = any(point.size and point.is_enabled for point in session.points)
        self.is_gated = bool(self._stops or watch or watches or has_calls or session.link.poll())

    def _find_stops(self) -> dict[int, list[Point]]:
        stops: dict[int, list[Point]] = {}
        for point in self._session.points:
            if point.is_enabled and not point.size:
                for pc in symbols_of(self._kernel.module.code).stops(self._kernel.info, point.where):
                    stops.setdefault(pc, []).append(point)
        return stops

    def prepare(self, plan: Plan, dispatch: Dispatch) -> None:
        routines, self._pcs = np.array(plan.program.tables.routines), plan.program.steps["pc"]
        self._is_gate, self._ends = routines == "gate", set(self._pcs[routines == "end_program"].tolist())
        self._marks = np.zeros(len(self._pcs), np.uint8)
        self._gates.marks, dispatch.gates = self._marks.ctypes.data, ctypes.addressof(self._gates)
        if self._watch:
            self._watch.prepare(plan, dispatch)

    def begin(self, execution: Execution) -> None:
        self._execution = execution
        self._session.watchpoints.refresh()
        self._arm()

    def finish(self, entries: Any) -> None:
        if self._watch:
            self._watch.finish(entries)
        for number in self._session.watchpoints.drop_those_of(self._source[2]):
            self._session.points = [point for point in self._session.points if point.number != number]
            self._session.say(f"Watchpoint {number} is deleted, since its workgroup has ended.")

    def paused(self) -> None:
        """Between two slices, where Ctrl-C takes effect."""
        if self._session.link.poll():
            self._session.receive()
            if wave := next(live_waves.resident(self._execution, self.is_gated), None):
                self._stop(wave, None, "Interrupted.", has_passed_gate=False)

    def _arm(self) -> None:
        self._stops = self._find_stops()
        self._marks[:] = self._is_gate & np.isin(self._pcs, list(self._stops))
        stepping = self._stepping
        self._gates.stepped, self._gates.stepped_depth = (
            (stepping.address, stepping.depth) if stepping else (0, 0)
        )
        self._session.watchpoints.arm(self._gates, self._session.points, self._source[2])

    def _hear(self, event: int, address: int, step: int) -> None:
        try:
            wave = Wave(self._execution, address, int(self._pcs[step]), self.is_gated)
            (self._arrive, self._notice_change, self._fault)[Event(event)](wave)
        except BaseException:  # It could not cross the engine's frames, and the run would go on unwatched.
            traceback.print_exc()
            ending.end_program(1)

    def _arrive(self, wave: Wave) -> None:
        stepping = self._stepping
        if stepping and wave.address != stepping.address:
            return  # Others pass their breakpoints while one wave is stepped.
        for point in self._stops.get(wave.pc, ()):
            lane, remark = self._first_lane(wave, point, stepping)
            if lane is not None:
                point.hits += 1
                if point.is_temporary:
                    self._session.points.remove(point)
                return self._stop(wave, lane, f"{remark}Breakpoint {point.number}, ")
        is_last = wave.pc in self._ends
        if stepping and stepping.has_arrived(wave):
            self._stop(wave, stepping.lane, None)
        elif stepping and is_last:
            self._stop(wave, stepping.lane, "The wave is at its end.")
        if is_last and self._stepping and self._stepping.address == wave.address:
            self._session.say(f"[Thread {wave.number} has ended]")
            self._stepping = None
            self._arm()

    def _first_lane(self, wave: Wave, point: Point, stepping: Stepping | None) -> tuple[int | None, str]:
        """Of the active ones that meet a condition. One that cannot be worked out stops the wave."""
        for number in (lane for lane in wave.active_lanes if not stepping or lane == stepping.lane):
            lane = Lane(wave, number, wave.frames[0])
            try:
                if not point.condition or lane.number_of(parse(point.condition)(lane)):
                    return number, ""
            except RocprofError as error:
                return number, f"The condition of {point.number} fails: {error.message}\n"
            if not lane.was_needed:
                break
        return None, ""

    def _notice_change(self, wave: Wave) -> None:
        for point, text, lane in list(self._session.watchpoints.changes(wave, self._session.points)):
            chosen = Lane(wave, lane, wave.frames[0])
            try:
                is_wanted = not point.condition or chosen.number_of(parse(point.condition)(chosen))
            except RocprofError:
                is_wanted = True
            if is_wanted:
                point.hits += 1
                self._stop(wave, lane, f"Watchpoint {point.number}: {point.where}\n{text}")
        if self._watch and self._gates.hazards_seen != self._watch.native.hazard_count:
            self._gates.hazards_seen = self._watch.native.hazard_count
            ending.flush_output()
            for finding in self._new_findings():
                others = (
                    item
                    for item in live_waves.resident(self._execution, True)
                    if item.address != wave.address
                )
                place = (finding.workgroup, finding.wave)
                own = next((item for item in others if (item.workgroup, item.state.index) == place), wave)
                self._stop(own, finding.lane, "Stopped by --check.", has_passed_gate=own is wave)
        self._arm()

    def _fault(self, wave: Wave) -> None:
        message = fault_message(self._execution)
        self._stop(wave, self._execution.dispatch.fault.lane, message, can_step=False)

    def _stop(
        self,
        wave: Wave,
        lane: int | None,
        reason: str | None,
        has_passed_gate: bool = True,
        can_step: bool = True,
    ) -> None:
        """Serve requests until one lets the program go on. Without a `reason`, a step has ended."""
        session, stepping, self._stepping = self._session, self._stepping, None
        lane = next(iter(wave.active_lanes), 0) if lane is None else lane
        focus = Focus(wave, lane, self._source, session.processor, session.agents)
        if reason:
            text = f"{focus.heading()}\n{reason}" + "\n" * (not reason.endswith(" ")) + focus.place_text()
        else:
            is_same = stepping and stepping.function == (len(wave.frames), wave.frames[0].place.function)
            text = focus.source_text() if is_same else focus.place_text()
            text = (
                f"{wave.pc:#x}\t{text}"
                if stepping and stepping.is_by_instruction and wave.frames[0].place.line
                else text
            )
        session.say(text, focus)
        while (request := session.receive()).command != "continue":
            try:
                if request.command in debug_link.RESUMING:
                    if not (can_step and self.is_gated):
                        cause = "it had no breakpoint when it began" if can_step else "it has faulted"
                        raise RocprofError(f"this kernel cannot be stepped, since {cause}")
                    passed = (
                        has_passed_gate
                        if focus.wave is wave
                        else focus.wave.state.status == Status.AT_BARRIER
                    )
                    self._stepping = Stepping(
                        request.command, focus.wave, focus.lane_number, focus.level, passed
                    )
                    break
                if request.command != debug_link.INTERRUPT:
                    session.say(self._answer(request, focus), focus)
            except RocprofError as error:
                session.say(str(error), focus, is_error=True)
        self._arm()

    def _answer(self, request: Request, focus: Focus) -> str:
        if request.command == "watch":
            return self._session.watchpoints.add(request.points[-1], focus.lane, self._source[2])
        return str(getattr(focus, _METHODS.get(request.command, request.command))(request.argument))
