"""Steps: what the engine does for an instruction. One is either ALU semantics or a native routine."""

from __future__ import annotations

import enum
import functools
from dataclasses import dataclass
from typing import NamedTuple

from rocprof_py.gcd.engine.layout import SCALAR_REGISTERS, Access
from rocprof_py.gcd.isa.instruction import EXEC, File, Operand, Unused

# Sets of registers are integers: a bit per scalar register, then a bit per row.
SCALAR_BITS = (1 << SCALAR_REGISTERS) - 1
EXEC_BITS = 3 << EXEC
EVERY_ROW = (1 << 1024) - 1 << SCALAR_REGISTERS


class Packing(NamedTuple):
    """A bit per operand: which half feeds each half of the result, and whether it is negated."""

    op_sel: int
    op_sel_hi: int
    neg: int
    neg_hi: int


class Alu(NamedTuple):
    """Semantics with its operands and modifiers. Vector operands are rows."""

    name: str
    results: tuple[Operand, ...]
    operands: tuple[Operand, ...]
    clamp: bool = False
    omod: int = 0
    packing: Packing | None = None
    obeys_denormal_mode: bool = False


class ExecChange(enum.Enum):
    NONE = enum.auto()
    NARROWS = enum.auto()
    WIDENS = enum.auto()
    ANY = enum.auto()


def registers(operands: tuple[Operand, ...]) -> int:
    found = 0
    for operand in operands:
        if operand.file is not File.CONSTANT:
            first = operand.value + (0 if operand.file is File.SCALAR else SCALAR_REGISTERS)
            found |= (1 << operand.dwords) - 1 << first
    return found


@dataclass
class Step:
    alu: Alu | None = None
    routine: str = ""
    arguments: tuple[Operand | int | None, ...] = ()
    """A routine's operands: registers, constants or nothing."""
    results: tuple[Operand, ...] = ()
    sources: tuple[Operand, ...] = ()
    addresses: tuple[Operand, ...] = ()
    """The sources that decide what the model sees."""
    crosses_lanes: bool = False
    """It reads inactive lanes too."""
    also_reads: int = 0
    """Registers that it may read, as a set."""
    exec_change: ExecChange = ExecChange.NONE
    record_bytes: int = 0
    """The most that it writes to the wave's records."""
    ends_block: bool = False
    """It may stop the wave or send it elsewhere."""
    access: Access = Access.LOAD
    atomic: int = 0
    bytes: int = 0
    flags: int = 0
    indexed: int = 0
    pc: int = 0
    work: int = 0

    @classmethod
    def of(cls, alu: Alu) -> Step:
        return cls(alu=alu, results=alu.results, sources=alu.operands)

    @functools.cached_property
    def reads(self) -> int:
        merged = tuple(result for result in self.results if result.unused is Unused.PRESERVE)
        return registers(self.sources + merged) | self.also_reads

    @functools.cached_property
    def writes(self) -> int:
        """What it is sure to overwrite, in the active lanes."""
        return 0 if self.indexed else registers(self.results)

    @property
    def is_vector(self) -> bool:
        return self.alu is not None and self.alu.name.startswith("v_")
