"""A kernel's control flow: finding its code, and cutting it into blocks."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field

from rocprof_py.gcd.code_object import CodeObject, KernelInfo
from rocprof_py.gcd.engine import layout
from rocprof_py.gcd.engine.callees import CALLS, JUMPS, NO_WAY_ON, jumps_through_pointers
from rocprof_py.gcd.engine.layout import Access, Atomic, Condition, Flag, Slot
from rocprof_py.gcd.engine.lowering import Lowering, changed_mode_bits
from rocprof_py.gcd.engine.lowering_memory import SHORT_RECORD
from rocprof_py.gcd.engine.quotients import simplify_divisions
from rocprof_py.gcd.engine.steps import ExecChange, Step, registers
from rocprof_py.gcd.isa.decoder import decode
from rocprof_py.gcd.isa.encodings import signed
from rocprof_py.gcd.isa.instruction import File, Instruction
from rocprof_py.gcd.isa.operands import UndecodableError
from rocprof_py.gcd.isa.units import Unit, matrix_quads, unit, valu_quads
from rocprof_py.targets import Architecture

_CONDITIONS = {f"s_cbranch_{condition.name.lower()}": condition for condition in Condition} | {
    "s_branch": Condition.ALWAYS,
    "s_call_b64": Condition.ALWAYS,
}
_MEMORY_ROUTINES = ("global_access", "flat_access", "buffer_access", "scalar_access", "scalar_buffer_access")
TIMED_ROUTINES = ("park", "send_message", "halt", "first_gate")
_ROUNDING_BITS, _DENORMAL_BITS = 0x0F, 0xF0
_QUADS_PER_SLEEP = 16
_PRELOAD_PROLOGUE_BYTES = 256

# A block's limits keep a wave's records and its counts of work from overflowing between two checks.
_MOST_INSTRUCTIONS = 256
_MOST_UNCHECKED_INSTRUCTIONS = 2048
_MOST_RECORD_BYTES = layout.RECORD_SLACK // 2


@dataclass(eq=False)
class Block:
    index: int
    pc: int
    instructions: list[Instruction] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    first_step: int = 0
    work: int = 0
    """What follows the last record."""
    condition: Condition = Condition.NEVER
    next: Block | None = None
    taken: Block | None = None
    checks: bool = False
    is_target: bool = False
    runs_on: bool = False
    """Whether `next` always follows it under the same EXEC mask, and follows no other."""

    @property
    def jumps(self) -> bool:
        """Whether it may go on at any block that `is_target`."""
        return bool(self.steps) and self.steps[-1].routine == "set_pc"

    @property
    def successors(self) -> list[Block]:
        """Unless it `jumps`."""
        following = None if self.condition is Condition.ALWAYS else self.next
        return [successor for successor in (following, self.taken) if successor]

    @property
    def record_bytes(self) -> int:
        return sum(step.record_bytes for step in self.steps)


class Flow:
    """The blocks that a kernel can reach, by address."""

    def __init__(
        self,
        code: CodeObject,
        kernel: KernelInfo,
        *,
        stops: frozenset[int] = frozenset(),
        gated: bool = False,
    ) -> None:
        """A wave halts before each instruction whose address is in `stops`. Gates are for the debugger."""
        self._code, self._stops, self._gated = code, stops, gated
        self.descriptor = kernel.descriptor
        self._instructions: dict[int, Instruction | None] = {}
        # Firmware that preloads arguments skips the prologue that would load them.
        entry = kernel.entry + _PRELOAD_PROLOGUE_BYTES * bool(kernel.descriptor.kernarg_preload & 127)
        self._leaders, self._entry_pc = {entry, *stops}, entry
        self._targets: set[int] = set()
        self._makers: set[int] = set()
        self._discover([entry])
        decoded = {pc: instruction for pc, instruction in self._instructions.items() if instruction}
        if self._targets and jumps_through_pointers(decoded, self._makers):
            kernels = {other.entry for other in code.kernels.values()}
            functions = {symbol.offset for symbol in code.functions.values()} - kernels
            self._targets |= functions
            self._leaders |= functions
            self._discover(sorted(functions))

        mode = kernel.descriptor.float_mode
        changed = 0
        for instruction in filter(None, self._instructions.values()):
            changed |= changed_mode_bits(instruction)
        may_flush = bool((changed | ~mode) & _DENORMAL_BITS)
        self._lowering = Lowering(
            kernel.descriptor.arch_vgprs, may_flush, bool((changed | mode) & _ROUNDING_BITS)
        )

        self.blocks: list[Block] = []
        self._at: dict[int, Block] = {}
        self._cut()
        self.entry = self._at[entry]
        self.steps = [step for block in self.blocks for step in block.steps]
        self._place_checks()
        for block in self.blocks:
            _mark_same_addresses(block)
        _mark_straight_runs(self.blocks, self.entry)
        for steps in _straight_runs(self.blocks):
            simplify_divisions(steps)
        _mark_polls(self.blocks)
        self.ordered = any(
            step.routine in TIMED_ROUTINES or (step.flags & Flag.POLLS and not _only_leaves(step))
            for step in self.steps
        )
        """Whether a wave may see what another workgroup does, or what time it is."""
        for step in () if self.ordered else self.steps:
            step.flags &= ~Flag.POLLS

    @property
    def commutes(self) -> bool:
        """Whether its global atomics have the same effect in any order.

        Sums of floats do not, and programs often look at a minimum or a flag before they change it.
        """
        atomics = (s for s in self.steps if s.routine in _MEMORY_ROUTINES and s.access is Access.ATOMIC)
        return all(step.atomic in (Atomic.ADD, Atomic.SUB) for step in atomics)

    def _discover(self, pending: list[int]) -> None:
        while pending:
            pc = pending.pop()
            while pc not in self._instructions:
                instruction = self._instructions[pc] = self._decode(pc)
                if instruction is None:
                    break
                computed = self._computed_targets(instruction)
                found = computed + ([] if instruction.target is None else [instruction.target])
                self._targets.update(computed)
                self._leaders.update(found)
                pending += found
                if instruction.name in NO_WAY_ON:
                    break
                pc = instruction.next_pc

    def _decode(self, pc: int) -> Instruction | None:
        try:
            return decode(self._code.image, pc, self._code.architecture) if self._is_code(pc) else None
        except UndecodableError:
            return None

    def _is_code(self, pc: int) -> bool:
        return pc % 4 == 0 and any(pc in segment for segment in self._code.text)

    def _computed_targets(self, instruction: Instruction) -> list[int]:
        """Addresses that this instruction lets an `s_setpc_b64` or `s_swappc_b64` go to."""
        if instruction.name in CALLS:
            return [instruction.next_pc]
        addition = self._decode(instruction.next_pc) if instruction.name == "s_getpc_b64" else None
        if not (
            addition
            and addition.name in ("s_add_u32", "s_sub_u32")
            and addition.operands[1].file is File.CONSTANT
        ):
            return []
        distance = signed(addition.operands[1].value, 32)
        address = instruction.next_pc + (distance if addition.name == "s_add_u32" else -distance)
        if self._is_code(address):
            self._makers.add(addition.pc)
            return [address]
        return []

    def _skippable(self) -> set[int]:
        """The vector instructions that a wave may reach after an `s_setvskip` that can set skipping."""
        pending = [
            instruction.next_pc
            for instruction in self._instructions.values()
            if instruction
            and instruction.name == "s_setvskip"
            and instruction.operands[0][:2] != (File.CONSTANT, 0)
        ]
        reached: dict[int, Instruction] = {}
        while pending:
            instruction = self._instructions.get(pc := pending.pop())
            if instruction and pc not in reached and instruction.name != "s_setvskip":
                reached[pc] = instruction
                pending += [] if instruction.name in NO_WAY_ON else [instruction.next_pc]
                pending += [] if instruction.target is None else [instruction.target]
                pending += self._targets if instruction.name in JUMPS else ()
        return {pc for pc, instruction in reached.items() if not instruction.name.startswith("s_")}

    def _cut(self) -> None:
        exits: list[tuple[Block, int | None, int | None]] = []
        skippable = self._skippable()
        block: Block | None = None
        expected = -1
        for pc, instruction in sorted(self._instructions.items()):
            if block and (
                pc != expected or pc in self._leaders or _stands_alone(instruction) or _is_full(block)
            ):
                exits.append((block, expected, None))
                block = None
            block = block or self._at.setdefault(pc, self._open(pc))
            block.is_target |= pc in self._targets
            if instruction is None:
                block.steps.append(Step(routine="refuse", ends_block=True, pc=pc))
                block = None
                continue
            expected = instruction.next_pc
            if pc in skippable:
                block.condition, block.next = Condition.VSKIP, self._open(pc)
                exits.append((block, None, expected))
                block = block.next
            block = self._append(block, instruction)
            block.condition = _CONDITIONS.get(instruction.name, Condition.NEVER)
            if _ends_block(block, instruction) or pc in skippable:
                following = None if instruction.name in ("s_endpgm", "s_setpc_b64") else expected
                exits.append((block, following, instruction.target if block.condition else None))
                block = None
        for source, following, taken in exits:
            source.next = source.next if following is None else self._at.get(following)
            source.taken = None if taken is None else self._at[taken]

    def _open(self, pc: int) -> Block:
        first_step = self.blocks[-1].first_step + len(self.blocks[-1].steps) if self.blocks else 0
        self.blocks.append(Block(len(self.blocks), pc, first_step=first_step))
        return self.blocks[-1]

    def _append(self, block: Block, instruction: Instruction) -> Block:
        """Add an instruction. One that stops the wave half way goes on in a new block, which is returned."""
        steps = self._lowering.steps(instruction)
        if instruction.pc in self._stops:
            steps.insert(0, Step(routine="halt", ends_block=True, pc=instruction.pc))
        if self._gated:
            steps[:0] = _gates(instruction, is_first=instruction.pc == self._entry_pc)
        block.work += _work(instruction)
        for step in steps:
            if block.steps and block.steps[-1].ends_block:
                block.next = self._open(instruction.pc)
                block = block.next
            if step.record_bytes:
                step.work, block.work = block.work, 0
            block.steps.append(step)
        block.instructions.append(instruction)
        return block

    def _place_checks(self) -> None:
        """Check at the head of every loop, and wherever a long path could otherwise overrun a limit."""
        for block in self.blocks:
            block.checks |= block.is_target or block is self.entry
            if block.taken and block.taken.index <= block.index:
                block.taken.checks = True
        unchecked = [(0, 0)] * len(self.blocks)
        for block in self.blocks:
            record_bytes, instructions = unchecked[block.index]
            record_bytes, instructions = (
                record_bytes + block.record_bytes,
                instructions + len(block.instructions),
            )
            if record_bytes > layout.RECORD_SLACK - 64 or instructions > _MOST_UNCHECKED_INSTRUCTIONS:
                block.checks = True
            if block.checks:
                record_bytes, instructions = block.record_bytes, len(block.instructions)
            for successor in filter(None, (block.next, block.taken)):
                before = unchecked[successor.index]
                unchecked[successor.index] = (max(before[0], record_bytes), max(before[1], instructions))


def _gates(instruction: Instruction, is_first: bool) -> list[Step]:
    returns = instruction.operands[0] if instruction.name == "s_setpc_b64" else None
    gate = Step(
        routine="gate", arguments=(instruction.size * (instruction.name in CALLS), returns), pc=instruction.pc
    )
    first = Step(routine="first_gate", ends_block=True, record_bytes=SHORT_RECORD, pc=instruction.pc)
    return [first, gate] if is_first else [gate]


def _mark_straight_runs(blocks: list[Block], entry: Block) -> None:
    targets = {entry, *(block.taken for block in blocks)}
    for block, following in itertools.pairwise(blocks):
        is_whole = bool(block.steps) and block.steps[-1].exec_change is ExecChange.NONE and not block.taken
        block.runs_on = (
            is_whole and block.next is following and not (following in targets or following.is_target)
        )


def _straight_runs(blocks: list[Block]) -> Iterator[list[Step]]:
    steps: list[Step] = []
    for block in blocks:
        steps += block.steps
        if not block.runs_on:
            yield steps
            steps = []


def _mark_polls(blocks: list[Block]) -> None:
    """Atomics and loads that bypass the L1 can wait for a wave, and so can a loop that empties the L1."""
    loops = [range(block.taken.index, block.index + 1) for block in blocks if block.taken]
    for block in blocks:
        for step in block.steps:
            bypasses = step.routine in _MEMORY_ROUTINES and step.flags & Flag.COHERENT
            if (
                (step.routine in _MEMORY_ROUTINES and (bypasses or step.access is Access.ATOMIC))
                or (step.routine == "invalidate_l1" and any(block.index in loop for loop in loops))
                or step.routine == "gws_arrive"
            ):
                step.flags |= Flag.POLLS
            if bypasses and _only_reads(blocks, loops, block.index):
                step.flags |= Flag.AWAITS


def _only_leaves(step: Step) -> bool:
    """Whether it is an atomic from which neither the wave nor the model learns what other waves have done."""
    is_blind = step.access is Access.ATOMIC and not step.results and step.atomic != Atomic.CMPSWAP
    return is_blind and not step.routine.startswith("scalar")


def _only_reads(blocks: list[Block], loops: list[range], index: int) -> bool:
    """Whether a block lies in a loop, and the innermost changes no memory."""
    loop = min((loop for loop in loops if index in loop), key=len, default=range(0))
    steps = [step for at in loop for step in blocks[at].steps if step.routine in _MEMORY_ROUTINES]
    return bool(loop) and all(step.access is Access.LOAD for step in steps)


def _mark_same_addresses(block: Block) -> None:
    previous: tuple[object, ...] | None = None
    held = 0
    for step in block.steps:
        if step.routine in ("lds_access", "lds_access_pair"):
            offset = step.arguments[Slot.OFFSET]
            like = (
                step.addresses,
                step.bytes,
                step.access is Access.ATOMIC,
                step.flags & Flag.CROSSED,
                isinstance(offset, int) and offset % 4,
            )
            if like == previous:
                step.flags |= Flag.SAME_ADDRESSES
            previous, held = like, registers(step.addresses)
        elif step.routine in ("lds_access_by_lane", "flat_access"):
            previous = None
        if step.indexed or registers(step.results) & held:
            previous = None


def _stands_alone(instruction: Instruction | None) -> bool:
    """A wave waits at the grid barrier by running its block again."""
    return instruction is not None and instruction.name == "ds_gws_barrier"


def _is_full(block: Block) -> bool:
    if len(block.instructions) >= _MOST_INSTRUCTIONS:
        return True
    return bool(block.steps and block.steps[-1].record_bytes) and block.record_bytes > _MOST_RECORD_BYTES


def _ends_block(block: Block, instruction: Instruction) -> bool:
    last = block.steps[-1] if block.steps and block.steps[-1].pc == instruction.pc else Step()
    changes_exec = last.exec_change is not ExecChange.NONE and last.routine != "dpp_end"
    return changes_exec or last.ends_block or instruction.target is not None


def _work(instruction: Instruction) -> int:
    """The issue time of an instruction that leaves no record of its own, and the sleep of one that does."""
    name = instruction.name
    if name == "s_nop":
        return layout.IDLE_WORK * ((instruction.operands[0].value & 15) + 1)
    if name == "s_sleep":
        return layout.IDLE_WORK * _QUADS_PER_SLEEP * (instruction.operands[0].value & 127)
    return _issue_work(name, instruction.architecture)


@functools.cache
def _issue_work(name: str, architecture: Architecture) -> int:
    return (
        layout.VALU_WORK * valu_quads(name, architecture)
        + layout.MATRIX_WORK * matrix_quads(name, architecture)
        + {Unit.SALU: layout.SCALAR_WORK, Unit.BRANCH: layout.IDLE_WORK}.get(unit(name), 0)
    )
