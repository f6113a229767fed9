"""How far `stepi`, `step`, `next` and `finish` take a wave."""

from __future__ import annotations

from rocprof_py.errors import RocprofError
from rocprof_py.gcd.debugging.live_waves import Wave
from rocprof_py.gcd.inspection.source_lines import is_users

_ANY_DEPTH = (1 << 32) - 1


class Stepping:
    """It follows one lane, and so passes over the branches that the lane does not take."""

    def __init__(self, command: str, wave: Wave, lane: int, level: int, has_passed_gate: bool) -> None:
        frame = wave.frames[level]
        self.address, self.lane, self._command = wave.address, lane, command
        self._line, self._height = frame.place.line, len(wave.frames) - level
        self._gate_to_pass = None if has_passed_gate else wave.pc
        self.is_by_instruction = command == "stepi"
        self.function = (self._height, frame.place.function)
        if command == "finish" and self._height == 1:
            raise RocprofError("the kernel has no caller to finish in", remedy="`continue` goes on.")
        if command in ("step", "next") and not self._line:
            raise RocprofError("this code has no lines", remedy="Use `stepi`, or build with -g.")
        self.depth = frame.depth if command in ("next", "finish") else _ANY_DEPTH
        """The wave need not be looked at while it is in more calls than these."""

    def has_arrived(self, wave: Wave) -> bool:
        is_start, self._gate_to_pass = wave.pc == self._gate_to_pass, None
        if is_start or self.is_by_instruction:
            return not is_start
        place, height = wave.frames[0].place, len(wave.frames)
        if self._command == "finish":
            return height < self._height
        if wave.pc not in wave.symbols.statements or not (place.line and is_users(place.line)):
            return False
        is_in_body = not place.scope or wave.pc >= wave.symbols.body(place.scope.function)
        is_elsewhere = place.line != self._line or height != self._height
        may_stop = self._command == "step" or height <= self._height
        return is_in_body and is_elsewhere and may_stop and self.lane in wave.active_lanes
