"""A stop: the wave, lane and frame in focus, and the commands that only look."""

from __future__ import annotations

import ctypes
import functools
import linecache
import os
import re
from collections.abc import Callable, Iterator, Sequence

from rocprof_py.errors import RocprofError
from rocprof_py.gcd.command_processor import CommandProcessor, PacketQueue
from rocprof_py.gcd.debugging import live_waves
from rocprof_py.gcd.debugging.expressions import parse
from rocprof_py.gcd.debugging.live_waves import Frame, Wave
from rocprof_py.gcd.debugging.symbols import BUILT_INS, Variable
from rocprof_py.gcd.debugging.types import NAMED, Type
from rocprof_py.gcd.debugging.values import Lane, OptimisedOut, Value, address_text
from rocprof_py.gcd.engine.layout import Status, WavePlace
from rocprof_py.gcd.inspection.source_lines import demangled
from rocprof_py.gcd.isa.disassembler import disassemble
from rocprof_py.targets import WAVE_SIZE

_UNIT_BYTES = {"b": 1, "h": 2, "w": 4, "g": 8}
_MOST_UNITS = 4096
_INSTRUCTIONS_AROUND = 6


def _triple(position: Sequence[int] | None) -> str:
    return f"({','.join(map(str, position or ()))})"


def _table(rows: Sequence[Sequence[object]]) -> str:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, map(str, row), widths)).rstrip() for row in rows)


def _whole(text: str, what: str) -> int:
    if not re.fullmatch("[0-9]{1,12}", text):
        raise RocprofError(f"give the number of a {what}")
    return int(text)


class Focus:
    def __init__(
        self, wave: Wave, lane: int, source: tuple[int, int, int], processor: CommandProcessor, agents: int
    ) -> None:
        """`source` is the dispatch's agent, queue and number, from 0."""
        self.stopped, self.wave, self.lane_number, self.level = wave, wave, lane, 0
        self._source, self._processor, self._agents = [part + 1 for part in source], processor, agents

    @property
    def lane(self) -> Lane:
        return Lane(self.wave, self.lane_number, self.wave.frames[self.level])

    @functools.cached_property
    def _waves(self) -> dict[int, Wave]:
        found = {
            wave.number: wave for wave in live_waves.resident(self.stopped.execution, self.stopped.is_gated)
        }
        return dict(sorted((found | {self.stopped.number: self.stopped}).items()))

    def wave_numbered(self, number: int) -> Wave | None:
        return self._waves.get(number)

    def _target_id(self, wave: Wave, lane: int | None = None) -> str:
        identity = ":".join(map(str, (*self._source, wave.number)))
        if lane is None:
            return f"AMDGPU Wave {identity} {_triple(wave.workgroup)}/{wave.state.index}"
        return f"AMDGPU Lane {identity}/{lane} {_triple(wave.workgroup)}[{_triple(wave.thread(lane))[1:-1]}]"

    def heading(self) -> str:
        inactive = ", inactive" * (self.lane_number not in self.wave.active_lanes)
        identity = self._target_id(self.wave, self.lane_number)
        return f"[Thread {self.wave.number}, lane {self.lane_number}{inactive}: {identity}]"

    def frame_text(self, frame: Frame) -> str:
        lane, place = Lane(self.wave, self.lane_number, frame), frame.place
        arguments = (f"{item.name}={self._brief(lane, item)}" for item in lane.named() if item.is_argument)
        where = f"{os.path.basename(place.line.path)}:{place.line.line}" if place.line else f"{frame.pc:#x}"
        return f"{place.function} ({', '.join(arguments)}) at {where}"

    def _brief(self, lane: Lane, variable: Variable) -> str:
        return "..." if variable.type.kind in ("struct", "array") else self._shown(lane, variable, top=False)

    def _shown(self, lane: Lane, variable: Variable, top: bool) -> str:
        try:
            return lane.text(lane.value_of(variable), top=top)
        except OptimisedOut:
            return "<optimised out>"
        except RocprofError as error:
            return f"<{error.message}>"

    def source_text(self) -> str:
        frame = self.wave.frames[self.level]
        if line := frame.place.line:
            return f"{line.line}\t{linecache.getline(line.path, line.line).rstrip()}"
        return self._instructions(frame.pc, 0, 0)

    def place_text(self) -> str:
        return f"{self.frame_text(self.wave.frames[self.level])}\n{self.source_text()}"

    # Commands

    def where(self, _: str) -> str:
        return "\n".join(
            f"#{level}  {self.frame_text(frame)}" for level, frame in enumerate(self.wave.frames)
        )

    def frame(self, argument: str) -> str:
        level = _whole(argument, "frame") if argument else self.level
        if level >= len(self.wave.frames):
            raise RocprofError(f"the frames are 0 to {len(self.wave.frames) - 1}")
        self.level = level
        return f"#{level}  {self.place_text()}"

    def up(self, _: str) -> str:
        return self.frame(str(self.level + 1))

    def down(self, _: str) -> str:
        return self.frame(str(max(self.level - 1, 0)))

    def thread(self, argument: str) -> str:
        if argument:
            if not (wave := self.wave_numbered(_whole(argument, "thread"))):
                raise RocprofError(
                    f"thread {argument} is not on the device", remedy="`info threads` lists them."
                )
            self.wave, self.level, self.lane_number = wave, 0, next(iter(wave.active_lanes), 0)
        return f"{self.heading()}\n{self.frame('')}"

    def choose_lane(self, argument: str) -> str:
        if applied := re.fullmatch(r"apply all (?:p|print)\b(.*)", argument):
            rest = applied[1].strip()
            return "\n".join(f"lane {lane}: {self._print_in(lane, rest)}" for lane in self.wave.active_lanes)
        if argument:
            lane = _whole(argument, "lane")
            if lane >= WAVE_SIZE or not self.wave.thread(lane):
                raise RocprofError(f"the wave has no lane {lane}")
            self.lane_number = lane
        return f"{self.heading()}\n{self.frame('')}"

    def print(self, argument: str) -> str:
        return self._print_in(self.lane_number, argument)

    def _print_in(self, number: int, argument: str) -> str:
        match = re.fullmatch(r"(?:/([xdutf])\s)?(.*)", argument, re.DOTALL)
        assert match is not None
        lane = Lane(self.wave, number, self.wave.frames[self.level])
        try:
            return lane.text(parse(match[2])(lane), match[1] or "")
        except OptimisedOut as error:
            if match[2].strip().isidentifier():
                return "<optimised out>"
            raise error from None

    def examine(self, argument: str) -> str:
        match = re.fullmatch(r"(?:/([0-9]{0,9})([xdutfibhwg]{0,2})\s)?(.*)", argument, re.DOTALL)
        assert match is not None
        count, letters, lane = int(match[1] or 1), match[2] or "", self.lane
        if count > _MOST_UNITS:
            raise RocprofError(f"give a count of {_MOST_UNITS} at most")
        address = int(lane.number_of(parse(match[3])(lane)))
        if "i" in letters:
            return self._instructions(address, 0, count - 1)
        size = next((_UNIT_BYTES[letter] for letter in letters if letter in _UNIT_BYTES), 4)
        letter, unit = next((letter for letter in letters if letter in "dutf"), "x"), Type("", size, "u")
        cells = [lane.text(Value(unit, address + n * size), letter) for n in range(count)]
        across = 16 // max(size, 2)
        return "\n".join(
            "\t".join([f"{address_text(address + n * size)}:", *cells[n : n + across]])
            for n in range(0, count, across)
        )

    def disassemble(self, argument: str) -> str:
        """Around the instruction, or with `all` the whole kernel."""
        around = 1 << 30 if argument == "all" else _INSTRUCTIONS_AROUND
        return self._instructions(self.wave.frames[self.level].pc, around, around)

    def _instructions(self, pc: int, before: int, after: int) -> str:
        code = [item for block in self.wave.execution.plan.program.flow.blocks for item in block.instructions]
        at = next((index for index, instruction in enumerate(code) if instruction.pc == pc), None)
        if at is None:
            raise RocprofError(f"the kernel has no instruction at {pc:#x}")
        return "\n".join(
            f"{'=>' if item.pc == self.wave.pc else '  '} {item.pc:#x}:\t{disassemble(item)}"
            for item in code[max(at - before, 0) : at + after + 1]
        )

    def names(self, _: str) -> str:
        """For completion."""
        lane = self.lane
        own = (item.name for item in lane.named())
        return " ".join([*own, *self.wave.symbols.globals, *BUILT_INS])

    def info(self, argument: str) -> str:
        topics: dict[str, Callable[[str], str]] = {
            "agents": self._agent_table,
            "queues": self._queue_table,
            "dispatches": self._dispatch_table,
            "threads": self._thread_table,
            "lanes": self._lane_table,
            "registers": self._registers,
            "locals": functools.partial(self._variables, False),
            "args": functools.partial(self._variables, True),
        }
        topic, _, rest = argument.partition(" ")
        return topics[topic](rest)

    def _variables(self, arguments: bool, _: str) -> str:
        lane, lines = self.lane, []
        for item in lane.named():
            if item.is_argument == arguments:
                lines.append(f"{item.name} = {self._shown(lane, item, top=False)}")
                if arguments and lines[-1].endswith("out>") and self.level == len(self.wave.frames) - 1:
                    lines += self._entry_value(lane, item.name)
        return "\n".join(lines) or f"No {'arguments' if arguments else 'locals'} are known here."

    def _entry_value(self, lane: Lane, name: str) -> Iterator[str]:
        try:
            yield f"{name}@entry = {lane.text(lane.at_entry(name), top=False)}"
        except OptimisedOut:
            return

    def _agent_table(self, _: str) -> str:
        device = self._processor.device
        simds = device.chip.compute_units * device.architecture.simds_per_cu
        facts = (
            device.architecture.name,
            f"{device.chip.name} (simulated)",
            simds,
            simds * device.chip.waves_per_simd,
        )
        rows = [("*" * (number == self._source[0]), number, *facts) for number in range(1, self._agents + 1)]
        return _table([("", "Id", "Architecture", "Device Name", "Cores", "Threads"), *rows])

    def _queue_table(self, _: str) -> str:
        rows = [
            (
                "*" * (queue.number + 1 == self._source[1]),
                queue.number + 1,
                queue.gcd + 1,
                queue.read_index,
                queue.write_index,
            )
            for queue in self._processor.queues
        ]
        return _table([("", "Id", "Agent", "Read", "Write"), *rows])

    def _dispatch_table(self, _: str) -> str:
        execution = self.wave.execution
        shape = (_triple(execution.dispatch.grid), _triple(execution.dispatch.workgroup))
        rows = [("*", self._source[2], *self._source[:2], *shape, demangled(execution.plan.kernel.info.name))]
        rows += [
            ("", ticket.number + 1, queue.gcd + 1, queue.number + 1, "", "", f"{ticket.name} (waits)")
            for queue in self._processor.busy
            if isinstance(queue, PacketQueue)
            for _, _, ticket in queue.pending
            if ticket and ticket.number + 1 != self._source[2]
        ]
        return _table([("", "Id", "Agent", "Queue", "Grid", "Workgroup", "Kernel Function"), *rows])

    def _thread_table(self, _: str) -> str:
        rows: list[Sequence[object]] = [("", "Id", "Target Id", "Die/SE/CU/SIMD/Slot", "Frame")]
        for wave in self._waves.values():
            place = "/".join(map(str, ctypes.string_at(wave.state.place, ctypes.sizeof(WavePlace))))
            own = wave.frames[0].place
            where = f"{os.path.basename(own.line.path)}:{own.line.line}" if own.line else f"{wave.pc:#x}"
            state = ", at a barrier" * (wave.state.status == Status.AT_BARRIER)
            row = (
                wave.number,
                self._target_id(wave),
                place if wave.is_gated else "",
                f"{own.function} at {where}{state}",
            )
            rows.append(("*" * (wave is self.wave), *row))
        return _table(rows)

    def _lane_table(self, _: str) -> str:
        active = self.wave.active_lanes
        rows = [
            (
                "*" * (lane == self.lane_number),
                lane,
                "A" if lane in active else "I",
                self._target_id(self.wave, lane),
            )
            for lane in range(WAVE_SIZE)
            if self.wave.thread(lane)
        ]
        return _table([("", "Id", "State", "Target Id"), *rows])

    def _registers(self, names: str) -> str:
        """A vector register shows the lane in focus."""
        descriptor, lane = self.wave.execution.plan.kernel.info.descriptor, self.lane
        counts = {"s": min(descriptor.sgprs, 102), "v": descriptor.arch_vgprs, "a": descriptor.accum_vgprs}
        every = [
            "pc",
            "exec",
            "vcc",
            "scc",
            "m0",
            *(f"{file}{n}" for file in counts for n in range(counts[file])),
        ]
        rows = []
        for name in names.replace("$", "").split() or every:
            value = lane.lookup(f"${name}")
            value = value.part(4 * self.lane_number, NAMED["int"]) if value.type.kind == "array" else value
            rows.append((name, lane.text(value, "x"), lane.text(value)))
        return _table(rows)
