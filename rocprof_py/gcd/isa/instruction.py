"""Decoded instructions and their operands."""

from __future__ import annotations

import enum
import functools
from typing import NamedTuple

from rocprof_py.gcd.isa.encodings import Fields
from rocprof_py.gcd.isa.opcodes import Opcode
from rocprof_py.targets import Architecture

# Scalar registers, by their operand codes. SCC has no register of its own in hardware; here it follows them.
FLAT_SCRATCH = 102
VCC = 106
M0 = 124
EXEC = 126
SCC = 128

SHARED_APERTURE = 1 << 48
PRIVATE_APERTURE = 2 << 48


class File(enum.Enum):
    """Where an operand is."""

    SCALAR = "s"
    VECTOR = "v"
    ACCUMULATOR = "a"
    CONSTANT = "k"


class Unused(enum.IntEnum):
    """What becomes of the rest of a register when a result fills only a part of it."""

    PAD = 0
    SEXT = 1
    PRESERVE = 2


class Part(NamedTuple):
    """Some bits of a register."""

    offset: int
    width: int


class Operand(NamedTuple):
    file: File
    value: int
    """The first register's number, or the constant's bits."""
    type: str
    code: int | None = None
    """How a constant was encoded, which decides how it is spelled."""
    implicit: bool = False
    """Absent from the assembly language."""
    part: Part | None = None
    sext: bool = False
    neg: bool = False
    abs: bool = False
    unused: Unused = Unused.PAD

    @property
    def dwords(self) -> int:
        return dwords(self.type)


@functools.cache
def dwords(type_: str) -> int:
    """The registers that a value of a type of the opcode table takes."""
    if type_ in ("mask", "2f32", "2b32"):
        return 2
    return max(int(type_[1:]) // 32, 1) if type_[1:].isdigit() else 1


class Instruction(NamedTuple):
    pc: int
    size: int
    opcode: Opcode
    encoding: str
    """The family's own, or VOP3, SDWA or DPP."""
    results: tuple[Operand, ...]
    operands: tuple[Operand, ...]
    """For a memory instruction, its data alone."""
    fields: Fields
    address: dict[str, Operand]
    """The registers that form a memory instruction's address, by field name."""
    architecture: Architecture

    @property
    def name(self) -> str:
        return self.opcode.name

    @property
    def next_pc(self) -> int:
        return self.pc + self.size

    @property
    def target(self) -> int | None:
        """Where a branch or `s_call_b64` goes."""
        if self.opcode.operands != ("label",):
            return None
        return self.next_pc + 4 * self.operands[0].value
