"""Tier 2: the straight path from a kernel's entry, for waves whose lanes are all active.

Along it, registers that are affine in the lane stay three numbers, and reach memory only if something needs
them there. A wave leaves for the other tiers where the path ends or branches off, and before any instruction
whose guards fail. The code is for one width of workgroup.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator

from rocprof_py.gcd.code_object import Descriptor
from rocprof_py.gcd.engine import layout
from rocprof_py.gcd.engine.affine import LOW_PRODUCT, OPERATIONS, Affine, Algebra, NotAffineError
from rocprof_py.gcd.engine.flow import Block, Flow
from rocprof_py.gcd.engine.ir import LANES, Builder, Value, join, select
from rocprof_py.gcd.engine.layout import Condition, Slot
from rocprof_py.gcd.engine.liveness import Live, Liveness
from rocprof_py.gcd.engine.registers import Registers, has_row
from rocprof_py.gcd.engine.steps import Alu, ExecChange, Step, registers
from rocprof_py.gcd.engine.tier1 import SCALAR_ROUTINES, Function, can_translate
from rocprof_py.gcd.interface import Shape
from rocprof_py.gcd.isa.instruction import EXEC, File, Operand
from rocprof_py.targets import WAVE_SIZE

_MOST_STEPS = 400
_WORK_ITEM_Y = 1 << 10


def row_width(workgroup: Shape) -> int:
    """The lanes in a row of every wave of such workgroups, or zero if their work-item ids are not affine."""
    across, down, _ = workgroup
    if across % WAVE_SIZE == 0:
        return WAVE_SIZE
    return across if across >= LANES and WAVE_SIZE % across == 0 and across * down % WAVE_SIZE == 0 else 0


def applies(flow: Flow) -> bool:
    return any(_path(flow))


def translate(name: str, flow: Flow, liveness: Liveness, width: int) -> str:
    function, path = _Path(liveness, width, flow.descriptor), list(_path(flow))
    function.builder.uniform.append(f"br label %block{flow.entry.index}")
    for block, following in zip(path, [*path[1:], None], strict=True):
        function.following = following
        function.add(block)
    return function.text(name)


def _path(flow: Flow) -> Iterator[Block]:
    block, steps = flow.entry, 0
    while can_translate(block) and not any(step.routine in ("dpp_end", "gws_arrive") for step in block.steps):
        yield block
        steps += len(block.steps)
        following = block.taken if block.condition is Condition.ALWAYS else block.next
        stops = block.steps and block.steps[-1].ends_block
        if stops or not following or following.checks or steps > _MOST_STEPS:
            return
        block = following


class _AffineRegisters(Registers):
    def __init__(self, builder: Builder, width: int) -> None:
        super().__init__(builder)
        self.width = width
        self.unstored: dict[int, Affine] = {}
        """By row: values that are not in memory."""
        self.truths: dict[int, Value] = {}
        """By scalar register: masks that are all ones or all zeros."""

    def word(self, operand: Operand, index: int = 0) -> Value:
        affine = self.unstored.get(operand.value + index) if operand.file is File.VECTOR else None
        if affine is None:
            return super().word(operand, index)
        if affine.is_uniform:
            return affine.base
        lanes = self.lane_numbers()
        return (
            (lanes & self.width - 1) * affine.across
            + (lanes >> self.width.bit_length() - 1) * affine.down
            + affine.base
        )

    def set_word(self, operand: Operand, value: Value, index: int = 0) -> None:
        if operand.file is File.VECTOR and not value.is_vector:
            self.set_affine(operand.value + index, Affine.uniform(value.view("u32")))
            return
        self.overwrite(registers((operand._replace(value=operand.value + index, type="b32"),)))
        super().set_word(operand, value, index)

    def set_affine(self, row: int, value: Affine) -> None:
        self.drop_row(row)
        self.unstored[row] = value

    def mask(self, operand: Operand) -> Value:
        known = operand.file is File.SCALAR and operand.value in self.truths
        return self.truths[operand.value] if known else super().mask(operand)

    def set_mask(self, operand: Operand, value: Value) -> None:
        self.overwrite(3 << operand.value)
        if value.is_vector or operand.value == EXEC:
            super().set_mask(operand, value)
            return
        self.drop_masks(3 << operand.value)
        for index in (0, 1):
            super().set_word(operand, select(value, -1, 0), index)
        self.truths[operand.value] = value

    def overwrite(self, which: int) -> None:
        self.unstored = {row: value for row, value in self.unstored.items() if not has_row(which, row)}
        self.truths = {number: value for number, value in self.truths.items() if not which >> number & 3}

    def affine(self, operand: Operand, index: int) -> Affine:
        if operand.file is not File.VECTOR:
            return Affine.uniform(self.word(operand, index))
        if operand.value + index not in self.unstored:
            raise NotAffineError
        return self.unstored[operand.value + index]


class _Path(Function):
    registers: _AffineRegisters

    def __init__(self, liveness: Liveness, width: int, descriptor: Descriptor) -> None:
        builder = Builder()
        super().__init__(_AffineRegisters(builder, width), (), liveness)
        self.following: Block | None = None
        down = int(descriptor.work_item_ids > 1 and width < WAVE_SIZE)
        if descriptor.architecture.packed_work_item_ids:
            strides = [(1, down * _WORK_ITEM_Y)]
        else:
            strides = [(1, 0), (0, down), (0, 0)][: descriptor.work_item_ids]
        for row, pair in enumerate(strides, layout.FIRST_ROW):
            first = builder.value(
                "u32", f"load i32, ptr {self.registers.field(self.registers.row_offset(row))}"
            )
            self.registers.unstored[row] = Affine(first, *map(first.like, pair))

    def begin(self, block: Block) -> None:
        self._block = block
        self.registers.assume(EXEC, self.builder.constant(-1, "u32"))
        self.registers.assume(EXEC + 1, self.builder.constant(-1, "u32"))

    def step(self, step: Step, index: int, live: Live) -> None:
        if step.is_vector and step.alu and self._compute(step.alu, index, live):
            return
        if step.routine == "global_access" and self._access(step, index, live):
            return
        if step.routine:
            if step.routine not in SCALAR_ROUTINES:
                self.registers.finish_run(live)
            after = self.liveness.after[index]
            self._store(step.reads | (after.active | after.inactive) * step.ends_block)
        super().step(step, index, live)
        if step.routine:
            self.registers.overwrite(
                registers(step.results) | step.also_reads * (step.routine == "move_relative")
            )

    def go_to(self, block: Block | None) -> None:
        assert block
        lines = self.builder.uniform
        keeps_exec = all(step.exec_change is ExecChange.NONE for step in self._block.steps)
        if block is self.following and keeps_exec:
            lines.append(f"br label %block{block.index}")
            return
        if block is self.following:
            every, leave = self.registers.pair(EXEC).eq(-1), self.builder.name()
            lines += [f"br {every.typed()}, label %block{block.index}, label {leave}", f"{leave[1:]}:"]
        self._store_for_good(self.liveness.at_start[block])
        super().go_to(block)

    def _compute(self, alu: Alu, index: int, live: Live) -> bool:
        """Keep the results affine, if the operands allow."""
        name, after, results = alu.name, self.liveness.after[index].active, alu.results
        plain = not alu.clamp and not any(o.part or o.neg or o.abs for o in alu.results + alu.operands)
        pending = registers(alu.operands) & self.registers.pending_masks
        if name not in OPERATIONS or not plain or pending or results[-1][:2] == (File.SCALAR, EXEC):
            return False
        places = [
            (operand, n)
            for operand in alu.operands
            for n in range(1 if operand.type == "mask" else operand.dwords)
        ]
        if name.endswith(("64_u32", "64_i32")):
            if after & registers(results[1:]):
                return False
            if not has_row(after, results[0].value + 1):
                name, places = LOW_PRODUCT, places[:3]
        algebra = Algebra(self.builder, self.registers.width)
        try:
            operands = [self._operand(*place) for place in places]
            outcome = OPERATIONS[name](algebra, *operands)
        except NotAffineError:
            return False
        self._guard(algebra.guards, index, live)
        values = [outcome] if isinstance(outcome, Affine | Value) else list(outcome)
        for position, value in enumerate(values):
            if isinstance(value, Affine):
                self.registers.set_affine(results[0].value + position, value)
            else:
                self.registers.set_mask(results[-1], value)
        return True

    def _operand(self, operand: Operand, index: int) -> Affine | Value:
        if operand.type != "mask":
            return self.registers.affine(operand, index)
        if operand.file is not File.SCALAR or operand.value not in self.registers.truths:
            raise NotAffineError
        return self.registers.truths[operand.value]

    def _guard(self, guards: list[Value], index: int, live: Live) -> None:
        """Unless they all hold, tier 0 takes over the rest of the block."""
        if not guards:
            return
        self.registers.finish_run(live)
        holds, fails, passes = (
            functools.reduce(operator.and_, guards),
            self.builder.name(),
            self.builder.name(),
        )
        failed = ~holds
        self.builder.uniform += [
            f"br {failed.typed()}, label {fails}, label {passes}, !prof !0",
            f"{fails[1:]}:",
        ]
        self._store_for_good(live)
        self.call(
            "resume_in_tier0", *(self.builder.constant(n, "u32").typed() for n in (self._block.index, index))
        )
        self.builder.uniform += ["ret void", f"{passes[1:]}:"]

    def _access(self, step: Step, index: int, live: Live) -> bool:
        """A global access whose offsets are affine needs none of them worked out."""
        address, base = step.arguments[Slot.VADDR], step.arguments[Slot.SBASE]
        assert isinstance(address, Operand)
        try:
            offsets = self.registers.affine(address, 0)
            high = offsets.base if base else self.registers.affine(address, 1).value
        except NotAffineError:
            return False
        self.registers.finish_run(live)
        data = tuple(source for source in step.sources if source is not address)
        self._store(registers(data + step.results * bool(step.flags & layout.Flag.D16)))
        origin = (
            self.registers.pair(base.value) if isinstance(base, Operand) else join(offsets.base.like(0), high)
        )
        self.call(
            "affine_access", self.step_pointer(index), origin.typed(), *(term.typed() for term in offsets)
        )
        self.registers.overwrite(registers(step.results))
        return True

    def _store(self, which: int) -> None:
        for row, value in self.registers.unstored.items():
            if has_row(which, row):
                self.call("fill_row", f"i32 {row}", *(term.typed() for term in value))

    def _store_for_good(self, live: Live) -> None:
        self._store(live.active | live.inactive)
