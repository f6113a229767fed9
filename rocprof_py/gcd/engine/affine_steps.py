"""What tier 2 makes of each instruction: affine arithmetic, a fused load, or what tier 1 would."""

from __future__ import annotations

from collections.abc import Collection

from rocprof_py.gcd.engine import fused_accesses, layout
from rocprof_py.gcd.engine.affine import (
    LOW_PRODUCT,
    OPERATIONS,
    Affine,
    Algebra,
    Comparison,
    NotAffineError,
)
from rocprof_py.gcd.engine.affine_registers import Truth
from rocprof_py.gcd.engine.flow import Block
from rocprof_py.gcd.engine.fused_accesses import Place, Plane, setting
from rocprof_py.gcd.engine.ir import Value, join, select
from rocprof_py.gcd.engine.layout import STAGE_BYTES, Access, Flag, Slot, WaveState
from rocprof_py.gcd.engine.liveness import Live
from rocprof_py.gcd.engine.registers import has_row
from rocprof_py.gcd.engine.steps import Alu, Step, registers
from rocprof_py.gcd.engine.stretches import Stretches
from rocprof_py.gcd.isa.instruction import EXEC, File, Operand

_MOST_FUSED_ACCESSES = 16
_LDS_ROUTINES = {"lds_access": (Slot.OFFSET,), "lds_access_pair": (Slot.OFFSET, Slot.OFFSET2)}


class AffineSteps(Stretches):
    _masked: Collection[Block]
    """The blocks in which some lanes are often inactive."""

    def step(self, step: Step, index: int, live: Live) -> None:
        self._here = index, live
        state, after, results = self.registers, self.liveness.after[index], registers(step.results)
        was_folded = results & state.folded_rows
        if not self._fuse(step, index, live):
            if step.routine:
                self._call_routine(step, index, live)
                return
            super().step(step, index, live)
        if (was_folded | results & state.folded_rows) & after.inactive:
            self._guards.append(state.pair(EXEC).eq(-1))

    def _fuse(self, step: Step, index: int, live: Live) -> bool:
        """Make a step part of the open stretch without a call, if it allows."""
        try:
            if step.is_vector and step.alu:
                self._compute(step.alu, index)
            elif step.routine == "wait_for_memory":
                self._records.append((step.routine, self.step_pointer(index)))
            elif step.access is not Access.LOAD or step.flags & Flag.POLLS:
                return False
            elif step.routine == "scalar_access":
                self._load_scalars(step, index, live)
            else:
                self._load_rows(step, index, live)
        except NotAffineError:
            return False
        return True

    def _compute(self, alu: Alu, index: int) -> None:
        """Keep the results affine."""
        name, after, results, state = alu.name, self.liveness.after[index].active, alu.results, self.registers
        plain = not alu.clamp and not any(o.part or o.neg or o.abs for o in alu.results + alu.operands)
        blocked = registers(alu.operands) & state.pending_masks or registers(results) & state.pinned
        if name not in OPERATIONS or not plain or blocked or results[-1][:2] == (File.SCALAR, EXEC):
            raise NotAffineError
        places = [(o, n) for o in alu.operands for n in range(1 if o.type == "mask" else o.dwords)]
        if name.endswith(("64_u32", "64_i32")):
            if after & registers(results[1:]):
                raise NotAffineError
            if not has_row(after | self.liveness.after[index].inactive, results[0].value + 1):
                name, places = LOW_PRODUCT, places[:3]
        algebra = self._algebra()
        outcome = OPERATIONS[name](algebra, *(self._operand(algebra, *place) for place in places))
        values = [outcome] if isinstance(outcome, Affine | Comparison) else list(outcome)
        for position, value in enumerate(values):
            if isinstance(value, Affine):
                state.set_affine(results[0].value + position, value)
            elif isinstance(value, Comparison):
                agrees = algebra.agreement(value)
                state.set_truth(results[-1], Truth(value.first, (agrees,)), algebra.lanes(value, agrees))
            else:
                state.set_mask(results[-1], value)
        self._guards += algebra.guards
        self._proved = algebra.proved

    def _algebra(self) -> Algebra:
        return Algebra(self.builder, self.registers.width, self.registers.waves, self._proved)

    def _operand(self, algebra: Algebra, operand: Operand, index: int) -> Affine | Value:
        if operand.type != "mask":
            return self.registers.affine(operand, index)
        if operand.file is not File.SCALAR or operand.value not in self.registers.truths:
            raise NotAffineError
        truth = self.registers.truths[operand.value]
        algebra.guards += truth.guards
        return truth.value

    def _load_scalars(self, step: Step, index: int, live: Live) -> None:
        self.make_way(step, live)
        state, (result,) = self.registers, step.results
        base, extra = step.arguments[Slot.SBASE], step.arguments[Slot.SOFFSET]
        assert isinstance(base, Operand)
        address = state.pair(base.value) + _constant(step, Slot.OFFSET)
        address = (address + state.word(extra).to("u64") if isinstance(extra, Operand) else address) & ~3
        is_plain = fused_accesses.is_plain_memory(address, address + 1)
        self._guards.append(is_plain)
        self._records.append(("describe_scalar_load", self.step_pointer(index), address.typed()))
        harmless = self.builder.value("u64", "ptrtoint ptr %wave to i64")
        for number, word in enumerate(
            fused_accesses.scalar_words(select(is_plain, address, harmless), result.dwords)
        ):
            state.set_word(result, word, number)

    def _addresses(self, step: Step) -> tuple[Value, Affine]:
        """Of an access to global memory or LDS: a base, and each lane's offset."""
        state, is_lds = self.registers, step.routine in _LDS_ROUTINES and step.access is not Access.ATOMIC
        if not is_lds and step.routine != "global_access":
            raise NotAffineError
        address = step.arguments[Slot.VADDR]
        assert isinstance(address, Operand)
        offsets, base = state.affine(address, 0), step.arguments[Slot.SBASE]
        if is_lds:
            return self._load(WaveState.lds.offset), offsets
        if isinstance(base, Operand):
            return state.pair(base.value), offsets
        return join(offsets.base.like(0), state.affine(address, 1).value), offsets

    def _locate(self, step: Step, live: Live) -> Plane:
        """Make room for an access in the open run, if it is of a kind that can be fused."""
        state, is_lds = self.registers, step.routine in _LDS_ROUTINES
        across = fused_accesses.fused_stride(step, self._addresses(step)[1])
        if across is None:
            raise NotAffineError
        if len(self._direct) == _MOST_FUSED_ACCESSES or step.reads & state.pending_masks:
            self.finish_run(live)
        base, offsets = self._addresses(step)
        distances = [_constant(step, slot) for slot in _LDS_ROUTINES.get(step.routine, (Slot.OFFSET,))]
        wrapped = min(distances) * is_lds  # There the sum has 32 bits, and the register may be negative.
        first = offsets.base + wrapped
        begin, end, is_direct = fused_accesses.reach(
            self._algebra(), offsets._replace(base=first), step.bytes
        )
        span = base + begin + distances[0], base + end + distances[0]
        if is_lds:
            is_direct &= end + (max(distances) - wrapped) <= setting(self.builder, "lds_bytes")
        else:
            is_direct &= fused_accesses.is_plain_memory(*span)
        if offsets.across.number is None:
            is_direct &= offsets.across.eq(across)
        down = offsets.down.view("i32").to("i64")
        parts = [Place(base + first.to("u64") + (each - wrapped), across, down) for each in distances]
        return Plane(base, offsets, parts, None if is_lds else span, is_direct)

    def _load_rows(self, step: Step, index: int, live: Live) -> None:
        base, offsets, parts, span, is_direct = self._locate(step, live)
        build, across = self.builder, parts[0].across
        if not span and offsets.across.number is not None and self._block not in self._masked:
            self._guards.append(is_direct)
            is_direct = build.constant(1, "u1")
        self._slots[f"%stage{len(self._direct)}"] = f"[{2 * STAGE_BYTES} x i8], align 32"
        stage = build.value("u64", f"ptrtoint ptr %stage{len(self._direct)} to i64")
        self._direct.append(is_direct)
        terms = (value.typed() for value in (base, *offsets, select(is_direct, 0, stage)))
        routine = "stage_load" if span else "stage_lds_load"
        self._records.append((routine, self.step_pointer(index), *terms, f"i32 {across}"))
        down = select(is_direct, parts[0].down, self.registers.width * across + layout.STAGE_GAP)
        starts = (select(is_direct, part.start, stage + n * STAGE_BYTES) for n, part in enumerate(parts))
        self._read(step, [Place(start, across, down) for start in starts])

    def _read(self, step: Step, parts: list[Place]) -> None:
        words = []
        for part in parts:
            words += fused_accesses.words(self.registers, step, part, self._look_ahead(step, part))
        for number, word in enumerate(words):
            self.registers.set_word(step.results[0], word, number)

    def _look_ahead(self, step: Step, part: Place) -> Value | None:
        if step.routine in _LDS_ROUTINES:
            return None
        return fused_accesses.look_ahead(part, self.registers.width, self._zeroed_slot())

    def _call_routine(self, step: Step, index: int, live: Live) -> None:
        state, after, results = self.registers, self.liveness.after[index], registers(step.results)
        self.finish_run(live)
        needed = results & after.inactive
        stays = step.routine == "barrier" and self._block.next in self._blocks
        if (step.ends_block and not stays) or step.flags & Flag.POLLS:  # A poll looks at all of the wave.
            needed |= after.anywhere
        try:
            base, offsets = self._addresses(step)
        except NotAffineError:
            self._unfold(needed | step.reads)
            super().step(step, index, live)
        else:
            data = tuple(source for source in step.sources if source is not step.arguments[Slot.VADDR])
            self._unfold(needed | registers(data + step.results * bool(step.flags & Flag.D16)))
            routine = "affine_lds_access" if step.routine in _LDS_ROUTINES else "affine_access"
            self.call(routine, self.step_pointer(index), *(value.typed() for value in (base, *offsets)))
        state.overwrite(results | step.also_reads * (step.routine == "move_relative"))
        self._here = index + 1, after
        self._set_checkpoint()


def _constant(step: Step, slot: Slot) -> int:
    value = step.arguments[slot]
    assert isinstance(value, int)
    return value
