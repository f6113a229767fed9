"""A kernel as the flat tables that the native engine walks, in a form that the disk cache can hold."""

from __future__ import annotations

import msgspec

from rocprof_py.gcd.engine import layout, tier0, tier1
from rocprof_py.gcd.engine.flow import Block, Flow
from rocprof_py.gcd.engine.liveness import Liveness
from rocprof_py.gcd.engine.steps import Step, registers
from rocprof_py.gcd.isa.instruction import File, Operand

FETCH_BYTES = 32


class Tables(msgspec.Struct, array_like=True):
    architecture: str
    steps: bytes
    """An array of `layout.Step`, without the routines' addresses."""
    routines: list[str]
    """By step."""
    blocks: bytes
    entry: int
    rows: int
    cleared_rows: list[int]
    ordered: bool
    takes_threads: bool
    """Whether its results are the same if its workgroups run side by side."""
    translatable: list[int]
    """The blocks that tier 1 can take."""
    opcodes: list[str]
    """By instruction, as are the next two."""
    pcs: list[int]
    owners: list[int]
    """The block."""
    fetches: list[int]
    """By block: the instruction fetches of a wave that falls into it."""
    refetches: list[int]
    """By block: the extra fetch when its branch is taken."""
    skips: list[int]
    """The blocks whose branch passes over a vector instruction for `s_setvskip`."""


def build(flow: Flow, liveness: Liveness) -> Tables:
    steps = (layout.Step * len(flow.steps))()
    used = 0
    for index, (native, step) in enumerate(zip(steps, flow.steps, strict=True)):
        native.index = index
        _fill(native, step)
        used |= registers(step.results + step.sources)
    rows = max(used.bit_length() - layout.SCALAR_REGISTERS, layout.FIRST_ROW + flow.descriptor.vector_rows)
    unset = (liveness.at_entry.active | liveness.at_entry.inactive) >> layout.SCALAR_REGISTERS
    instructions = [(instruction, block.index) for block in flow.blocks for instruction in block.instructions]
    return Tables(
        architecture=flow.descriptor.architecture.name,
        steps=bytes(steps),
        routines=[
            tier0.routine_name(tier0.shape(step.alu)) if step.alu else step.routine for step in flow.steps
        ],
        blocks=bytes((layout.Block * len(flow.blocks))(*map(_block, flow.blocks))),
        entry=flow.entry.index,
        rows=rows,
        cleared_rows=[row for row in range(layout.FIRST_ROW + 1, rows) if unset >> row & 1],
        ordered=flow.ordered,
        takes_threads=flow.commutes and not flow.ordered,
        translatable=[block.index for block in flow.blocks if tier1.can_translate(block)],
        opcodes=[instruction.name for instruction, _ in instructions],
        pcs=[instruction.pc for instruction, _ in instructions],
        owners=[owner for _, owner in instructions],
        fetches=[_fetches(block) for block in flow.blocks],
        refetches=[int(bool(block.taken and block.taken.pc % FETCH_BYTES)) for block in flow.blocks],
        skips=[block.index for block in flow.blocks if block.condition is layout.Condition.VSKIP],
    )


def _fill(native: layout.Step, step: Step) -> None:
    arguments = step.alu.results + step.alu.operands if step.alu else step.arguments
    constants = 0
    for slot, argument in enumerate(arguments):
        value = (
            argument.value
            if isinstance(argument, Operand)
            else layout.ABSENT
            if argument is None
            else argument
        )
        native.operand[slot] = value % (1 << 64)
        constants |= (
            isinstance(argument, int) or (argument is not None and argument.file is File.CONSTANT)
        ) << slot
    native.work, native.pc, native.flags, native.constants = step.work, step.pc, step.flags, constants
    native.indexed, native.access, native.atomic, native.bytes = (
        step.indexed,
        step.access,
        step.atomic,
        step.bytes,
    )
    if step.alu and step.results[0].file is File.VECTOR:
        first, count = step.results[0].value, step.results[0].dwords
        native.kept[: count + 1] = [count, *range(first, first + count)]


def _block(block: Block) -> layout.Block:
    following, taken = (successor.index if successor else 0 for successor in (block.next, block.taken))
    steps = (block.first_step, len(block.steps))
    return layout.Block(
        None, block.work, block.pc, *steps, following, taken, block.condition, block.checks, block.is_target
    )


def _fetches(block: Block) -> int:
    if not block.instructions:
        return 0
    return -(-block.instructions[-1].next_pc // FETCH_BYTES) - -(-block.instructions[0].pc // FETCH_BYTES)
