"""The waves of a dispatch that has stopped."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from rocprof_py.gcd.engine import layout
from rocprof_py.gcd.engine.layout import Status
from rocprof_py.gcd.execution import Execution
from rocprof_py.gcd.inspection.source_lines import source_map
from rocprof_py.gcd.interface import Shape, SourceLine
from rocprof_py.gcd.isa.instruction import EXEC, M0, SCC, VCC
from rocprof_py.targets import WAVE_SIZE

_STATUS_WORDS = {Status.AT_BARRIER: "at barrier", Status.HALTED: "halted", Status.PARKED: "sleeping"}


@dataclass(frozen=True, slots=True)
class WaveSnapshot:
    """One resident wave. In hot code, a register that no later instruction reads may hold an older value."""

    workgroup: Shape
    index: int
    """Within its workgroup."""
    die: int
    shader_engine: int
    """Within its die."""
    compute_unit: int
    """Within its shader engine."""
    simd: int
    slot: int
    pc: int
    """An offset in the code object, as `llvm-objdump` prints it."""
    source: SourceLine | None
    status: str
    """`halted`, `running`, `at barrier` or `sleeping`."""
    exec: int
    vcc: int
    scc: int
    m0: int
    sgprs: npt.NDArray[np.uint32]
    vgprs: npt.NDArray[np.uint32]
    """By register and lane. The accumulation registers follow the architectural ones."""
    lds: bytes
    """Its workgroup's."""
    poll: tuple[int, SourceLine | str] | None = None
    """The address of its latest volatile load or atomic, and where in the code that is."""


def group_position(execution: Execution, group: int) -> Shape:
    across, down, _ = execution.dispatch.groups
    return group % across, group // across % down, group // (across * down)


def resident_waves(execution: Execution) -> list[WaveSnapshot]:
    """The waves that hold a place on the device, which ends the dispatch."""
    plan = execution.plan
    descriptor, lines = plan.kernel.info.descriptor, source_map(plan.kernel.module.code)
    lds: dict[int, bytes] = {}
    waves = []
    for state in sorted(execution.halt(), key=lambda state: (state.group, state.index)):
        if state.status == Status.DONE:
            continue
        place = layout.WavePlace.from_address(state.place)
        poll = None
        if plan.ordered and state.polled_address:
            polled_at = int(plan.program.steps["pc"][state.polled_step])
            poll = state.polled_address, lines.line(polled_at) or f"{polled_at:#x}"
        pc = next_pc(execution, state)
        scalars = np.array(state.sgpr, np.uint32)
        first_row = ctypes.addressof(state) + layout.ROWS_OFFSET + layout.FIRST_ROW * layout.ROW_BYTES
        rows = ctypes.string_at(first_row, descriptor.vector_rows * layout.ROW_BYTES)
        if state.group not in lds:
            lds[state.group] = ctypes.string_at(state.lds, execution.dispatch.lds_bytes_asked)
        waves.append(
            WaveSnapshot(
                workgroup=group_position(execution, state.group),
                index=state.index,
                die=place.die,
                shader_engine=place.shader_engine,
                compute_unit=place.compute_unit,
                simd=place.simd,
                slot=place.slot,
                pc=pc,
                source=lines.line(pc),
                status=_STATUS_WORDS.get(state.status, "running"),
                exec=state.sgpr[EXEC] | state.sgpr[EXEC + 1] << 32,
                vcc=state.sgpr[VCC] | state.sgpr[VCC + 1] << 32,
                scc=state.sgpr[SCC],
                m0=state.sgpr[M0],
                sgprs=scalars[: min(descriptor.sgprs, VCC)],
                vgprs=np.frombuffer(rows, np.uint32).reshape(-1, WAVE_SIZE),
                lds=lds[state.group],
                poll=poll,
            )
        )
    return waves


def next_pc(execution: Execution, state: layout.WaveState) -> int:
    program = execution.plan.program
    if state.status in (Status.HALTED, Status.AT_BARRIER):
        return int(program.steps["pc"][state.stopped_at])
    return int(program.blocks["pc"][state.block])
