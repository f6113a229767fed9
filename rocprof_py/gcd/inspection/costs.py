"""What each instruction of a dispatch cost."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from rocprof_py.gcd.engine.flow import Block, Flow
from rocprof_py.gcd.execution import Execution
from rocprof_py.gcd.inspection.source_lines import source_map
from rocprof_py.gcd.interface import InstructionCost
from rocprof_py.gcd.isa.disassembler import disassemble
from rocprof_py.gcd.isa.instruction import Instruction
from rocprof_py.gcd.isa.units import Unit, matrix_quads, unit, valu_quads
from rocprof_py.gcd.model.counters import Counters
from rocprof_py.gcd.model.layout import StepProfile

_COUNTS = [name for name, _ in StepProfile._fields_ if not name.endswith("_time")]


def instruction_costs(execution: Execution, counters: Counters) -> Iterator[InstructionCost]:
    flow, lines = execution.plan.program.flow, source_map(execution.plan.kernel.module.code)
    counts, profile = counters.executed.blocks, execution.profile
    alu_time = _alu_times(flow, counts, profile["alu_time"])
    steps_at: dict[int, list[int]] = {}
    for index, step in enumerate(flow.steps):
        steps_at.setdefault(step.pc, []).append(index)
    for block in flow.blocks:
        entries, lanes = int(counts["entries"][block.index]), int(counts["lanes"][block.index])
        for instruction in block.instructions if entries else ():
            own = steps_at.get(instruction.pc, [])
            charged = {name: int(profile[name][own].sum()) for name in profile.dtype.names}
            kind = unit(instruction.name)
            size = flow.steps[own[0]].bytes if kind in (Unit.FLAT, Unit.BUFFER) and own else 0
            stride = execution.strides[own[0] if size else 0]
            issuing = alu_time.get(instruction.pc, 0.0) + charged["issue_time"]
            yield InstructionCost(
                pc=instruction.pc,
                text=disassemble(instruction),
                source=lines.line(instruction.pc),
                unit=kind.name.lower(),
                executions=entries,
                active_lanes=lanes,
                issue_cycles=issuing / counters.ticks_per_cycle,
                wait_cycles=charged["wait_time"] / counters.ticks_per_cycle,
                requested_bytes=size * lanes,
                lane_stride_bytes=int(stride["bytes"]) if size and 2 * stride["votes"] > entries else None,
                **{name: charged[name] for name in _COUNTS},
            )


def _weight(instruction: Instruction) -> int:
    """The issue slots of an instruction that leaves no record."""
    name, architecture = instruction.name, instruction.architecture
    is_scalar = unit(name) in (Unit.SALU, Unit.BRANCH) or name in ("s_nop", "s_sleep")
    return matrix_quads(name, architecture) or valu_quads(name, architecture) or int(is_scalar)


def _alu_times(flow: Flow, counts: Any, by_step: Any) -> dict[int, float]:
    """The model times ALU work a stretch at a time. Each instruction gets a share by its issue slots."""

    def slots(block: Block) -> Iterator[tuple[int, int]]:
        return ((i.pc, _weight(i) * int(counts["entries"][block.index])) for i in block.instructions)

    weights = {pc: weight for block in flow.blocks for pc, weight in slots(block)}
    rate = float(np.sum(by_step)) / max(sum(weights.values()), 1)
    return {pc: weight * rate for pc, weight in weights.items()}
