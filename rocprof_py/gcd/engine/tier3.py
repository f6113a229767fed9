"""Tier 3: tier 2 for all the waves of a workgroup at once, while nothing observes them.

The waves go in lockstep for as long as their scalar registers are the same. The first holds those for all, an
affine row spans the workgroup, and each guard is tested once. Where they would differ, they part, and go on
in the lower tiers.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Collection
from typing import NamedTuple

from rocprof_py.gcd.engine import fused_accesses, layout, tier2
from rocprof_py.gcd.engine.affine import NotAffineError
from rocprof_py.gcd.engine.affine_registers import AffineRegisters
from rocprof_py.gcd.engine.flow import Block, Flow
from rocprof_py.gcd.engine.fused_accesses import Place, Plane
from rocprof_py.gcd.engine.ir import LANES, Builder, Value, select
from rocprof_py.gcd.engine.layout import Access, Atomic, WaveState
from rocprof_py.gcd.engine.liveness import Live, Liveness
from rocprof_py.gcd.engine.lowering_memory import SHORT_RECORD
from rocprof_py.gcd.engine.registers import Run
from rocprof_py.gcd.engine.steps import Step
from rocprof_py.gcd.interface import Shape
from rocprof_py.targets import WAVE_SIZE

_LONGEST_CHAIN = 8
_GIVES_WAVE_INDEX = 1 << 10
"""In `rsrc2`."""
_FOR_THE_FIRST = {
    "scalar_access",
    "scalar_buffer_access",
    "get_pc",
    "wait_for_memory",
    "barrier",
    "end_program",
}
_FOR_EACH = {
    *(
        "global_access",
        "flat_access",
        "buffer_access",
        "matrix_multiply",
        "write_lane",
        "dpp_begin",
        "dpp_end",
    ),
    *("lds_access", "lds_access_pair", "lds_access_by_lane", "lds_swizzle", "lds_permute", "lds_bpermute"),
}
"""Routines that keep the waves' scalar registers alike."""
_WITH_TWINS = {"fill_row", "affine_access", "affine_lds_access", "resume_in_tier0"}
"""Those of tier 2 that have another form in lockstep.h."""


class Formation(NamedTuple):
    """A workgroup's work-items, as rows."""

    width: int
    waves: int
    is_line: bool
    """Whether x goes on from one row to the next. Otherwise y counts the rows."""


def formation(workgroup: Shape) -> Formation | None:
    """None unless it has several whole waves, over which the work-item ids are affine."""
    (across, down, deep), (waves, rest) = workgroup, divmod(math.prod(workgroup), WAVE_SIZE)
    if waves < 2 or rest or deep > 1 or (down > 1 and (across < LANES or across.bit_count() > 1)):
        return None
    return Formation(WAVE_SIZE if down == 1 else across, waves, down == 1)


def suits(flow: Flow) -> bool:
    """Whether its waves start alike, and the order in which they take their steps makes no difference."""
    starts_alike = not flow.descriptor.rsrc2 & _GIVES_WAVE_INDEX
    return starts_alike and not flow.ordered and all(map(_commutes, flow.steps))


def _commutes(step: Step) -> bool:
    if step.routine.startswith("scalar"):
        return step.access is Access.LOAD
    is_atomic = step.access is Access.ATOMIC or step.routine == "lds_count"
    return not is_atomic or (step.atomic in (Atomic.ADD, Atomic.SUB) and not step.results)


def can_take(block: Block) -> bool:
    routines = {step.routine for step in block.steps if step.routine}
    return tier2.can_take(block) and routines <= _FOR_THE_FIRST | _FOR_EACH


def translate(
    name: str,
    flow: Flow,
    liveness: Liveness,
    shape: Formation,
    rows: int,
    blocks: Collection[Block],
    masked: Collection[Block],
) -> str:
    """For waves of so many `rows`. The rest is as in tier 2."""
    make_state = functools.partial(_Registers, shape, layout.wave_bytes(rows))
    return _Function.settled(make_state, flow, liveness, blocks, masked).text(name)


class _Registers(AffineRegisters):
    def __init__(self, shape: Formation, wave_bytes: int) -> None:
        super().__init__(Builder(), shape.width)
        self.waves, self.is_line, self._wave_bytes = shape.waves, shape.is_line, wave_bytes
        self.own_masks: dict[int, Value] = {}
        """Those that the latest run has left in each wave's own registers, with whether they differ."""

    def _carry_out(self, run: Run, wave: str = "%wave", first_item: str = "0") -> dict[int, Value]:
        """In a loop over the waves. Returns the first one's masks."""
        build, lines = self.builder, self.builder.uniform
        head, body, latch, done, index, following = (build.name() for _ in range(6))
        lines += [f"br label {head}", f"{head[1:]}:", f"br label {body}", f"{body[1:]}:"]
        phis = len(lines)
        each = build.line(f"getelementptr [{self._wave_bytes} x i8], ptr {wave}, i64 {index}")
        masks, firsts = super()._carry_out(run, each, build.line(f"mul i64 {index}, {WAVE_SIZE}")), {}
        for number, bits in masks.items():
            so_far, first = (Value(build, type_, build.name(), False) for type_ in ("u1", "u64"))
            own = build.line(f"getelementptr i32, ptr {each}, i64 {number}")
            lines.append(f"store {bits.typed()}, ptr {own}")
            firsts[number] = select(Value(build, "u64", index, False).eq(0), bits, first)
            self.own_masks[number] = so_far | bits.ne(firsts[number])
            lines[phis:phis] = [
                f"{so_far.ref} = phi i1 [0, {head}], [{self.own_masks[number].ref}, {latch}]",
                f"{first.ref} = phi i64 [0, {head}], [{firsts[number].ref}, {latch}]",
            ]
        lines.insert(phis, f"{index} = phi i64 [0, {head}], [{following}, {latch}]")
        lines += [f"br label {latch}", f"{latch[1:]}:", f"{following} = add i64 {index}, 1"]
        more = build.line(f"icmp ult i64 {following}, {self.waves}")
        lines += [f"br i1 {more}, label {body}, label {done}", f"{done[1:]}:"]
        return firsts


class _Function(tier2.Function):
    registers: _Registers

    def begin(self, block: Block) -> None:
        self._touched: list[tuple[Step, Plane]] = []
        """The open run's accesses to global memory."""
        super().begin(block)

    def chain(self, first: Block) -> list[Block]:
        """Most such blocks were cut only to bound their records."""
        chain = [first]
        while len(chain) < _LONGEST_CHAIN and (last := chain[-1]).runs_on and not last.steps[-1].ends_block:
            if last.next is None or last.next not in self._blocks:
                break
            chain.append(last.next)
        return chain

    def _pinned(self, block: Block) -> int:
        return functools.reduce(operator.or_, map(super()._pinned, self.chain(block)))

    def call(self, routine: str, *arguments: str) -> None:
        if routine == "resume_in_tier0":
            own = list(self.registers.own_masks)
            arguments += (f"ptr {self.registers.table('i16', [len(own), *own])}",)
        if routine in _FOR_EACH:
            super().call("call_in_lockstep", *arguments)
        elif routine != "barrier":
            super().call(routine + "_in_lockstep" * (routine in _WITH_TWINS), *arguments)

    def step(self, step: Step, index: int, live: Live) -> None:
        super().step(step, index, live)
        self._here = index + 1, self.liveness.after[index]

    def finish_run(self, live: Live) -> None:
        super().finish_run(live)
        self._touched = []
        if own := self.registers.own_masks:
            self._give_up_if(functools.reduce(operator.or_, own.values()))
            own.clear()

    def stop(self, block: Block) -> None:
        if block.steps[-1].routine == "barrier":
            self.go_to(block.next)
        else:
            super().stop(block)

    def _fuse(self, step: Step, index: int, live: Live) -> bool:
        if step.routine != "global_access" or step.access is not Access.STORE:
            return super()._fuse(step, index, live)
        try:
            if step.bytes == 12 or fused_accesses.fused_stride(step, self._addresses(step)[1]) != step.bytes:
                return False
        except NotAffineError:
            return False
        (place,) = self._reach_directly(step, live)
        fused_accesses.store(self.registers, step, place, self._look_ahead(step, place))
        return True

    def _load_rows(self, step: Step, index: int, live: Live) -> None:
        self._read(step, self._reach_directly(step, live))

    def _load_scalars(self, step: Step, index: int, live: Live) -> None:
        if self.registers.has_stores:  # It would go ahead of them.
            self.finish_run(live)
        super()._load_scalars(step, index, live)

    def _reach_directly(self, step: Step, live: Live) -> list[Place]:
        plane = self._locate(step, live)
        self._guards.append(plane.is_direct)
        self._direct.append(plane.is_direct)
        self._records.append((step.routine,))
        if plane.span:
            for other, theirs in self._touched:
                if Access.STORE in (step.access, other.access):
                    self._guards.append(self._are_independent(plane, theirs, step.bytes == other.bytes))
            self._touched.append((step, plane))
        return plane.parts

    def _are_independent(self, one: Plane, other: Plane, is_same_size: bool) -> Value:
        """Whether no lane of one access touches what another lane of the other does."""
        assert one.span and other.span
        apart = (one.span[1] <= other.span[0]) | (other.span[1] <= one.span[0])
        (ours,), (theirs,) = one.parts, other.parts
        if not is_same_size or ours.across != theirs.across:
            return apart
        rows_apart = abs(ours.down) >= self.registers.width * ours.across
        return apart | ours.start.eq(theirs.start) & ours.down.eq(theirs.down) & rows_apart

    def _ids_down(self) -> tuple[int, int]:
        return (WAVE_SIZE, 0) if self.registers.is_line else (0, 1)

    def _count(self, block: Block, offset: int, amount: Value | int) -> None:
        super()._count(block, offset, amount * self.registers.waves)

    def _write_records(self) -> None:
        if self._records:
            self._add_to(self.registers.field(WaveState.cursor.offset), SHORT_RECORD * len(self._records))
        self._records, self._direct = [], []
