"""Tier 0: a routine per shape of ALU instruction, which takes its registers from the step.

A shape is an opcode with the kinds of its operands and its modifiers. Kernels share the routines, so cold
code costs next to nothing to prepare.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable

from rocprof_py.gcd.engine import layout
from rocprof_py.gcd.engine.alu import apply
from rocprof_py.gcd.engine.ir import Builder, Value
from rocprof_py.gcd.engine.registers import Registers
from rocprof_py.gcd.engine.steps import Alu
from rocprof_py.gcd.isa.instruction import Operand
from rocprof_py.native import cache

# In a shape, the operand in slot n of the step has the register number _FIRST_SLOT + n * _SLOT_SPAN.
_FIRST_SLOT = 256
_SLOT_SPAN = 8


def shape(alu: Alu) -> Alu:
    def in_slot(slot: int, operand: Operand) -> Operand:
        return Operand(operand.file, _FIRST_SLOT + slot * _SLOT_SPAN, operand.type, None, False, *operand[5:])

    placed = tuple(in_slot(slot, operand) for slot, operand in enumerate(alu.results + alu.operands))
    return Alu(alu.name, placed[: len(alu.results)], placed[len(alu.results) :], *alu[3:])


@functools.cache
def routine_name(shaped: Alu) -> str:
    return f"{shaped.name}.{cache.digest([repr(shaped)])[:12]}"


def translate(shapes: Iterable[Alu]) -> str:
    """The routines, as LLVM IR."""
    functions, declarations = [], set()
    for shaped in shapes:
        builder = Builder()
        registers = _SlotRegisters(builder)
        apply(shaped, registers)
        registers.finish_run()
        head = (
            f"define void @{routine_name(shaped)}(ptr noalias align 64 %wave, ptr noalias %step) nounwind {{"
        )
        functions += [head, *builder.uniform, "ret void", "}"]
        declarations |= builder.declarations
    return "\n".join([*functions, *sorted(declarations)])


class _SlotRegisters(Registers):
    def _slot(self, number: int) -> tuple[Value, int]:
        slot, index = divmod(number - _FIRST_SLOT, _SLOT_SPAN)
        pointer = self.builder.line(
            f"getelementptr i8, ptr %step, i64 {layout.Step.operand.offset + 8 * slot}"
        )
        return self.builder.value("u64", f"load i64, ptr {pointer}"), index

    def scalar_pointer(self, number: int) -> str:
        if number < _FIRST_SLOT:
            return super().scalar_pointer(number)
        first, index = self._slot(number)
        return self.field(((first + index) * 4).ref)

    def row_offset(self, row: int) -> str:
        first, index = self._slot(row)
        return ((first + index) * layout.ROW_BYTES + layout.ROWS_OFFSET).ref

    def constant(self, operand: Operand, word: int) -> Value:
        return self._slot(operand.value)[0].halves()[word]
