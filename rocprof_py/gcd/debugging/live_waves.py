"""The live waves of a dispatch that stands still, and the memory that they see."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rocprof_py.errors import RocprofError
from rocprof_py.gcd.debugging.layout import CALL_ROWS
from rocprof_py.gcd.debugging.symbols import Place, symbols_of
from rocprof_py.gcd.engine import layout
from rocprof_py.gcd.engine.layout import CALL_DEPTH, Status
from rocprof_py.gcd.execution import Execution
from rocprof_py.gcd.inspection.faults import whereabouts_of
from rocprof_py.gcd.inspection.stopped_waves import group_position, next_pc
from rocprof_py.gcd.interface import Shape
from rocprof_py.gcd.isa.decoder import decode
from rocprof_py.gcd.isa.instruction import (
    EXEC,
    FLAT_SCRATCH,
    PRIVATE_APERTURE,
    SHARED_APERTURE,
    File,
    Operand,
)
from rocprof_py.targets import WAVE_SIZE

_FRAME_POINTER = 33


class Frame(NamedTuple):
    place: Place
    pc: int
    base: int
    """Of its variables, in a lane's private memory."""
    depth: int
    """The calls that lead to it, not counting inlined ones."""


class Wave:
    """It is valid until the dispatch goes on."""

    def __init__(self, execution: Execution, address: int, pc: int | None = None, gated: bool = True) -> None:
        self.execution, self.address, self.is_gated = execution, address, gated
        self.state = state = layout.WaveState.from_address(address)
        self.pc = next_pc(execution, state) if pc is None else pc
        self.number = 1 + state.group * execution.dispatch.waves_per_group + state.index
        self.symbols = symbols_of(execution.plan.kernel.module.code)

    @property
    def workgroup(self) -> Shape:
        return group_position(self.execution, self.state.group)

    def pair(self, first: int) -> int:
        return int(self.state.sgpr[first] | self.state.sgpr[first + 1] << 32)

    @property
    def active_lanes(self) -> list[int]:
        mask = self.pair(EXEC)
        return [lane for lane in range(WAVE_SIZE) if mask >> lane & 1]

    @functools.cached_property
    def rows(self) -> Any:
        """By register and lane, from v0 on."""
        count = self.execution.dispatch.rows - layout.FIRST_ROW
        first = self.address + layout.ROWS_OFFSET + layout.FIRST_ROW * layout.ROW_BYTES
        return np.ctypeslib.as_array((ctypes.c_uint32 * WAVE_SIZE * count).from_address(first))

    def thread(self, lane: int) -> Shape | None:
        """The lane's position in its workgroup, if it has one."""
        dispatch = self.execution.dispatch
        sizes = zip(dispatch.workgroup, dispatch.grid, self.workgroup, strict=True)
        x, y, z = (min(size, items - at * size) for size, items, at in sizes)
        item = self.state.index * WAVE_SIZE + lane
        return (item % x, item // x % y, item // (x * y)) if item < x * y * z else None

    @property
    def depth(self) -> int:
        return int(self.state.sgpr[CALL_DEPTH]) if self.is_gated else 0

    @functools.cached_property
    def frames(self) -> list[Frame]:
        """The innermost first."""
        returns, pointers = self.rows[-CALL_ROWS:].tolist() if self.depth else ([], [])
        levels = [(depth, returns[depth] - 4, pointers[depth]) for depth in range(min(self.depth, WAVE_SIZE))]
        scale = 1 if self.execution.plan.device.architecture.architected_scratch else WAVE_SIZE
        return [
            Frame(
                place, pc, 0 if place.scope and place.scope.outermost.is_kernel else pointer // scale, depth
            )
            for depth, pc, pointer in reversed(
                [*levels, (self.depth, self.pc, self.state.sgpr[_FRAME_POINTER])]
            )
            for place in self.symbols.places(pc)
        ]

    def read(self, address: int, size: int, lane: int) -> bytes:
        """At a generic address."""
        dispatch, offset = self.execution.dispatch, address & 0xFFFF_FFFF
        if address - offset == SHARED_APERTURE:
            if offset + size > dispatch.lds_bytes_asked:
                raise RocprofError(
                    f"cannot read local#{offset:#x}: the workgroup has {dispatch.lds_bytes_asked} bytes"
                )
            return ctypes.string_at(self.state.lds + offset, size)
        if address - offset == PRIVATE_APERTURE:
            if (offset + size) * WAVE_SIZE > dispatch.scratch_bytes:
                raise RocprofError(f"cannot read private_lane#{offset:#x}: it is beyond the lane's memory")
            base = self.pair(FLAT_SCRATCH) + 4 * lane
            words = range(offset // 4, (offset + size + 3) // 4)
            data = b"".join(ctypes.string_at(base + word * layout.ROW_BYTES, 4) for word in words)
            return data[offset % 4 :][:size]
        memory = self.execution.plan.memory
        allocation = memory.find(address)
        if not allocation or address + size > allocation.end:
            raise RocprofError(
                f"cannot read {size} bytes at {address:#x}, {whereabouts_of(memory, address)[0]}"
            )
        return ctypes.string_at(address, size)

    def lane_that_stored(self, address: int, size: int) -> int | None:
        """The last lane whose address in the instruction lies in a range, as far as the registers show."""
        code = self.symbols.code
        instruction = decode(code.image, self.pc, code.architecture)
        if instruction.encoding not in ("GLOBAL", "FLAT", "DS"):
            return None
        origin = instruction.fields["offset"] + SHARED_APERTURE * (instruction.encoding == "DS")
        width = 4 * max((operand.dwords for operand in instruction.operands), default=1)
        places = {
            lane: origin + sum(self._value(operand, lane) for operand in instruction.address.values())
            for lane in self.active_lanes
        }
        return max((lane for lane, at in places.items() if -width < at - address < size), default=None)

    def _value(self, operand: Operand, lane: int) -> int:
        words = self.state.sgpr if operand.file is File.SCALAR else self.rows[:, lane]
        return sum(int(words[operand.value + word]) << 32 * word for word in range(operand.dwords))


def resident(execution: Execution, gated: bool) -> Iterator[Wave]:
    native, handle = execution.simulator.native, execution.simulator.handle
    for slot in range(execution.dispatch.slots if execution.dispatch.modelled_groups else 0):
        for index in range(execution.dispatch.waves_per_group):
            address = native.wave(handle, slot, index)
            if address and layout.WaveState.from_address(address).status != Status.DONE:
                yield Wave(execution, address, gated=gated)
