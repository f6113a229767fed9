"""A wave's registers as tier 2 sees them: affine rows stay three numbers, and scalars wait to be stored."""

from __future__ import annotations

from typing import NamedTuple

from rocprof_py.gcd.engine.affine import Affine, NotAffineError
from rocprof_py.gcd.engine.ir import Builder, Value, select
from rocprof_py.gcd.engine.layout import SCALAR_REGISTERS
from rocprof_py.gcd.engine.liveness import Live
from rocprof_py.gcd.engine.registers import Registers, has_row
from rocprof_py.gcd.engine.steps import registers
from rocprof_py.gcd.isa.instruction import EXEC, SCC, File, Operand


class Truth(NamedTuple):
    """What a mask says of every active lane, if the guards hold."""

    value: Value
    guards: tuple[Value, ...] = ()


class AffineRegisters(Registers):
    waves = 1
    """How many it stands for."""

    def __init__(self, builder: Builder, width: int) -> None:
        super().__init__(builder)
        self.width = width
        self.folded: dict[int, Affine] = {}
        """By row: values that are not in memory."""
        self.truths: dict[int, Truth] = {}
        """By scalar register."""
        self.pinned = 0
        """The rows that have to stay in memory, as a set."""
        self._unstored: dict[int, Value] = {}

    @property
    def folded_rows(self) -> int:
        """As a set."""
        return sum(1 << row for row in self.folded) << SCALAR_REGISTERS

    def word(self, operand: Operand, index: int = 0) -> Value:
        affine = self.folded.get(operand.value + index) if operand.file is File.VECTOR else None
        if affine is None:
            return super().word(operand, index)
        if affine.is_uniform:
            return affine.base
        lanes = self._counting_from(self.item)
        return (
            (lanes & self.width - 1) * affine.across
            + (lanes >> self.width.bit_length() - 1) * affine.down
            + affine.base
        )

    def set_word(self, operand: Operand, value: Value, index: int = 0) -> None:
        row = operand.value + index
        if operand.file is File.VECTOR and not value.is_vector and not has_row(self.pinned, row):
            self.set_affine(row, Affine.uniform(value.view("u32")))
            return
        self.overwrite(registers((operand._replace(value=row, type="b32"),)))
        super().set_word(operand, value, index)

    def set_affine(self, row: int, value: Affine) -> None:
        self.drop_row(row)
        self.folded[row] = value

    def mask(self, operand: Operand) -> Value:
        truth = self.truths.get(operand.value) if operand.file is File.SCALAR else None
        return truth.value if truth and not truth.guards else super().mask(operand)

    def set_mask(self, operand: Operand, value: Value) -> None:
        if value.is_vector or operand.value == EXEC:
            self.overwrite(3 << operand.value)
            super().set_mask(operand, value)
        else:
            every = self.builder.constant(-1, "u64")
            self.set_truth(operand, Truth(value), select(value, every, 0))

    def set_truth(self, operand: Operand, truth: Truth, lanes: Value) -> None:
        self.overwrite(3 << operand.value)
        self.drop_masks(3 << operand.value)
        for index, half in enumerate((lanes & self.pair(EXEC)).halves()):
            super().set_word(operand, half, index)
        self.truths[operand.value] = truth

    def overwrite(self, which: int) -> None:
        self.folded = {row: value for row, value in self.folded.items() if not has_row(which, row)}
        self.truths = {number: value for number, value in self.truths.items() if not which >> number & 3}

    def affine(self, operand: Operand, index: int) -> Affine:
        if operand.file is not File.VECTOR:
            return Affine.uniform(self.word(operand, index))
        if operand.value + index not in self.folded:
            raise NotAffineError
        return self.folded[operand.value + index]

    def store_scalars(self, live: Live) -> None:
        """Liveness does not follow the registers that come after SCC."""
        for number, value in self._unstored.items():
            if live.active >> number & 1 or number > SCC:
                super()._set_scalar(number, value)
        self._unstored.clear()

    def _set_scalar(self, number: int, value: Value) -> None:
        self._scalars[number] = self._unstored[number] = value
