"""Tier 1: a kernel's hot blocks as one function, with runs of vector instructions fused.

Nothing stays in host registers between blocks, so a wave can enter at any block and change tiers at any time.
"""

from __future__ import annotations

import ctypes
from collections.abc import Collection

from rocprof_py.gcd.engine import layout
from rocprof_py.gcd.engine.alu import apply
from rocprof_py.gcd.engine.flow import Block
from rocprof_py.gcd.engine.ir import Builder, Value, call
from rocprof_py.gcd.engine.layout import BlockCounts, Condition, WaveState
from rocprof_py.gcd.engine.liveness import Live, Liveness, is_idle
from rocprof_py.gcd.engine.registers import Registers
from rocprof_py.gcd.engine.steps import ExecChange, Step, registers
from rocprof_py.gcd.isa.instruction import EXEC, SCC, VCC

# These touch no vector register, so they can go ahead of the open run instead of ending it.
SCALAR_ROUTINES = ("scalar_access", "scalar_buffer_access", "wait_for_memory", "get_pc")


def can_translate(block: Block) -> bool:
    """Indexed registers and changes of rounding are left to tier 0."""
    rounds = layout.Flag.ROUNDS_F32 | layout.Flag.ROUNDS_F64
    return not any(step.indexed or step.flags & rounds for step in block.steps)


def translate(name: str, blocks: Collection[Block], liveness: Liveness) -> str:
    """A function that runs a wave from its current block for as long as it stays within `blocks`."""
    function = Function(Registers(Builder()), blocks, liveness)
    function.switch(blocks, "block")
    for block in blocks:
        function.add(block)
    return function.text(name)


class Function:
    """Blocks, one after another. A jump to any that is not among `blocks` returns to the engine."""

    PARAMETERS = "ptr align 64 %wave, ptr %steps"

    def __init__(self, state: Registers, blocks: Collection[Block], liveness: Liveness) -> None:
        self.builder, self.registers, self.liveness = state.builder, state, liveness
        self._blocks = set(blocks)
        self._counts = self.builder.line(f"load ptr, ptr {self.registers.field(WaveState.counts.offset)}")

    def text(self, name: str) -> str:
        head = f"define void @{name}({self.PARAMETERS}) nounwind {{"
        tail = [*self.registers.globals, *sorted(self.builder.declarations)]
        return "\n".join([head, *self.builder.uniform, "}", *tail])

    def call(self, routine: str, *arguments: str) -> None:
        types = ", ".join(["ptr", *(argument.split()[0] for argument in arguments)])
        self.builder.declarations.add(f"declare void @{routine}({types})")
        self.builder.uniform.append(f"call void @{routine}(ptr %wave, {', '.join(arguments)})")

    def step_pointer(self, index: int) -> str:
        offset = index * ctypes.sizeof(layout.Step)
        return "ptr " + self.builder.line(f"getelementptr i8, ptr %steps, i64 {offset}")

    def switch(self, blocks: Collection[Block], prefix: str) -> None:
        """Go to the label of the wave's current block."""
        current = self.builder.line(f"load i32, ptr {self.registers.field(WaveState.block.offset)}")
        cases = " ".join(f"i32 {block.index}, label %{prefix}{block.index}" for block in blocks)
        self.builder.uniform += [f"switch i32 {current}, label %nowhere [{cases}]", "nowhere:", "unreachable"]

    def begin(self, block: Block) -> None:
        self.registers.forget_scalars()

    def finish_run(self, live: Live) -> None:
        self.registers.finish_run(live)

    def stop(self, block: Block) -> None:
        """After a last step that may have stopped the wave, or sent it elsewhere."""
        self.builder.uniform.append("ret void")

    def leave_for(self, block: Block) -> None:
        self._set_block(block)
        self.builder.uniform.append("ret void")

    def chain(self, first: Block) -> list[Block]:
        """The blocks that are translated as one."""
        return [first]

    def add(self, first: Block) -> None:
        self.builder.uniform.append(f"block{first.index}:")
        self.begin(first)
        chain = self.chain(first)
        for each in chain:
            self._count(each, BlockCounts.entries.offset, 1)
            self._count(each, BlockCounts.lanes.offset, call("ctpop", self.registers.pair(EXEC)))
        block = chain[-1]
        stops = bool(block.steps) and block.steps[-1].ends_block
        if stops and block.next:
            self._set_block(block.next)
        live = self.liveness.at_start[first]
        for index, step in enumerate((step for each in chain for step in each.steps), first.first_step):
            if not is_idle(step, self.liveness.after[index]):
                self.step(step, index, live)
            live = self.liveness.after[index]
        self.finish_run(live)
        if work := sum(each.work for each in chain):
            self._add_to(self.registers.field(WaveState.work.offset), work)
        if stops:
            self.stop(block)
        else:
            self._branch(block)

    def make_way(self, step: Step, live: Live) -> None:
        """End the open run, unless the step can join it or go ahead of it."""
        pending = self.registers.pending_masks
        if step.is_vector:
            # It can take a mask straight from the run, but not the register that will hold the mask.
            ends_run = registers(tuple(source for source in step.sources if source.type != "mask")) & pending
        elif step.alu or step.routine in SCALAR_ROUTINES:
            self.registers.drop_masks(
                step.writes & ~(live.active | live.active >> 1 | live.active << 1) & pending
            )
            touched = (step.reads | step.writes) & self.registers.pending_masks
            ends_run = touched or step.exec_change is not ExecChange.NONE
        else:
            ends_run = True
        if ends_run:
            self.finish_run(live)

    def step(self, step: Step, index: int, live: Live) -> None:
        self.make_way(step, live)
        if step.alu:
            apply(step.alu, self.registers)
            return
        self.call(step.routine, self.step_pointer(index))
        if step.routine in SCALAR_ROUTINES or step.routine.endswith("_access"):
            self.registers.forget_scalars(step.writes)
        else:
            self.registers.forget_scalars()

    def _branch(self, block: Block) -> None:
        lines = self.builder.uniform
        if block.taken is None:
            self.go_to(block.next)
            return
        if block.condition is not Condition.ALWAYS:
            taken, not_taken = self.builder.name(), self.builder.name()
            condition = self._condition(block.condition)
            lines += [f"br {condition.typed()}, label {taken}, label {not_taken}", f"{not_taken[1:]}:"]
            self.go_to(block.next)
            lines.append(f"{taken[1:]}:")
        self._count(block, BlockCounts.taken.offset, 1)
        self._add_to(self.registers.field(WaveState.work.offset), self._load(WaveState.taken_work.offset))
        self.go_to(block.taken)

    def _condition(self, condition: Condition) -> Value:
        if condition in (Condition.SCC0, Condition.SCC1):
            tested = self.registers.scalar(SCC)
        elif condition is Condition.VSKIP:
            tested = self.registers.scalar(layout.MODE) & layout.VSKIP_BIT
        else:
            tested = self.registers.pair(VCC if condition in (Condition.VCCZ, Condition.VCCNZ) else EXEC)
        return (
            tested.eq(0) if condition in (Condition.SCC0, Condition.VCCZ, Condition.EXECZ) else tested.ne(0)
        )

    def go_to(self, block: Block | None) -> None:
        lines = self.builder.uniform
        if block is None:
            lines.append("unreachable")
            return
        if block in self._blocks and not block.checks:
            lines.append(f"br label %block{block.index}")
            return
        if block in self._blocks:
            full = self._load(WaveState.cursor.offset) > self._load(WaveState.limit.offset)
            due, leave = (self._load(WaveState.work.offset) & layout.WORK_DUE).ne(0), self.builder.name()
            yields = full | due
            lines += [
                f"br {yields.typed()}, label {leave}, label %block{block.index}, !prof !0",
                f"{leave[1:]}:",
            ]
        self.leave_for(block)

    def _set_block(self, block: Block) -> None:
        self.builder.uniform.append(
            f"store i32 {block.index}, ptr {self.registers.field(WaveState.block.offset)}"
        )

    def _load(self, offset: int) -> Value:
        return self.builder.value("u64", f"load i64, ptr {self.registers.field(offset)}")

    def _count(self, block: Block, offset: int, amount: Value | int) -> None:
        place = block.index * ctypes.sizeof(BlockCounts) + offset
        self._add_to(self.builder.line(f"getelementptr i8, ptr {self._counts}, i64 {place}"), amount)

    def _add_to(self, pointer: str, amount: Value | int) -> None:
        total = self.builder.value("u64", f"load i64, ptr {pointer}") + amount
        self.builder.uniform.append(f"store {total.typed()}, ptr {pointer}")
