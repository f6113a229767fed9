"""Tier 2: tier 1, with the rows that are affine in the lane kept as three numbers through loops and branches.

A wave that waits or yields leaves those rows folded, and comes back here. One for which a guard fails stays
in the other tiers from there on. The code is for one width of workgroup.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Collection

from rocprof_py.gcd.engine import layout
from rocprof_py.gcd.engine.affine import (
    Affine,
)
from rocprof_py.gcd.engine.affine_registers import AffineRegisters
from rocprof_py.gcd.engine.affine_steps import AffineSteps
from rocprof_py.gcd.engine.flow import Block, Flow
from rocprof_py.gcd.engine.ir import LANES, Builder, Value
from rocprof_py.gcd.engine.layout import WaveState
from rocprof_py.gcd.engine.liveness import Liveness
from rocprof_py.gcd.engine.registers import has_row
from rocprof_py.gcd.engine.steps import SCALAR_BITS, registers
from rocprof_py.gcd.engine.tier1 import can_translate
from rocprof_py.gcd.interface import Shape
from rocprof_py.targets import WAVE_SIZE

_WORK_ITEM_Y = 1 << 10

Strides = dict[int, tuple[int | None, int | None]]
"""The rows that are affine where a block begins, each with those of its two strides that are constants."""


def row_width(workgroup: Shape) -> int:
    """The lanes in a row of every wave of such workgroups, or zero if their work-item ids are not affine."""
    across, down, deep = workgroup
    if across % WAVE_SIZE == 0 or down == deep == 1:
        return WAVE_SIZE
    return across if across >= LANES and WAVE_SIZE % across == 0 and across * down % WAVE_SIZE == 0 else 0


def can_take(block: Block) -> bool:
    return can_translate(block) and not any(step.routine == "gws_arrive" for step in block.steps)


def translate(
    name: str,
    flow: Flow,
    liveness: Liveness,
    width: int,
    blocks: Collection[Block],
    masked: Collection[Block],
) -> str:
    """`blocks` include the entry. In the `masked` ones, some lanes are often inactive."""
    return Function.settled(lambda: AffineRegisters(Builder(), width), flow, liveness, blocks, masked).text(
        name
    )


class Function(AffineSteps):
    @classmethod
    def settled(
        cls,
        make_state: Callable[[], AffineRegisters],
        flow: Flow,
        liveness: Liveness,
        blocks: Collection[Block],
        masked: Collection[Block],
    ) -> Function:
        strides: dict[Block, Strides] = {}
        while True:  # Each pass can only find fewer rows affine, and fewer strides constant.
            function = cls(make_state(), blocks, liveness, masked, strides)
            function.enter(flow)
            if function.is_settled:
                return function

    def __init__(
        self,
        state: AffineRegisters,
        blocks: Collection[Block],
        liveness: Liveness,
        masked: Collection[Block],
        strides: dict[Block, Strides],
    ) -> None:
        super().__init__(state, blocks, liveness)
        self._masked, self._strides = masked, strides
        self.is_settled = True
        """Whether every jump has brought what its block was taken to begin with."""
        self._added: set[Block] = set()
        self._pauses: dict[Block, None] = {}

    def enter(self, flow: Flow) -> None:
        lines, descriptor, state = self.builder.uniform, flow.descriptor, self.registers
        resumes = self._load(WaveState.folded.offset).ne(0)
        lines += [f"br {resumes.typed()}, label %resume, label %start", "start:"]
        x_down, y_down = self._ids_down()
        y_down *= descriptor.work_item_ids > 1
        ids = [(1, x_down), (0, y_down), (0, 0)][: descriptor.work_item_ids]
        if descriptor.architecture.packed_work_item_ids:
            ids = [(1, x_down + y_down * _WORK_ITEM_Y)]
        for row, pair in enumerate(ids, layout.FIRST_ROW):
            first = self.builder.value("u32", f"load i32, ptr {self._term_in_row(row, 0)}")
            state.folded[row] = Affine(first, *map(first.like, pair))
        self._pass_rows(flow.entry)
        lines.append(f"br label %block{flow.entry.index}")
        while waiting := self._strides.keys() - self._added:
            self.add(min(waiting, key=lambda block: block.index))
        self._add_pauses()

    def _ids_down(self) -> tuple[int, int]:
        """How a work-item's x and y change from one row of lanes to the next."""
        return 0, int(self.registers.width < WAVE_SIZE)

    def begin(self, block: Block) -> None:
        self._added.add(block)
        state = self.registers
        state.folded, state.truths, state.pinned = self._rows_at(block), {}, self._pinned(block)
        super().begin(block)

    def stop(self, block: Block) -> None:
        if block.steps[-1].routine == "barrier" and block.next in self._blocks:
            self._pass_rows(block.next)
            self._pauses[block.next] = None
            self.builder.uniform.append(f"br label %pause{block.next.index}")
        else:
            super().stop(block)

    def go_to(self, block: Block | None) -> None:
        if block in self._blocks:
            self._pass_rows(block)
        elif block:
            self._unfold(self.liveness.at_start[block].anywhere)
        super().go_to(block)

    def leave_for(self, block: Block) -> None:
        if block in self._blocks:
            self._pauses[block] = None
            self.builder.uniform.append(f"br label %pause{block.index}")
        else:
            super().leave_for(block)

    def _pinned(self, block: Block) -> int:
        """A folded row cannot keep the lanes that a write passes over. Elsewhere a guard sees to that."""
        if block not in self._masked and not any(step.routine == "dpp_end" for step in block.steps):
            return 0
        steps = enumerate(block.steps, block.first_step)
        kept = (registers(step.results) & self.liveness.after[index].inactive for index, step in steps)
        return functools.reduce(operator.or_, kept, 0) & ~SCALAR_BITS

    def _pass_rows(self, block: Block) -> None:
        """On the way to a block, put each affine row where that will look for it."""
        live, pinned = self.liveness.at_start[block].anywhere, self._pinned(block)
        folded = self.registers.folded
        brought: Strides = {
            row: (value.across.number, value.down.number)
            for row, value in folded.items()
            if has_row(live & ~pinned, row)
        }
        before = self._strides.get(block, brought)
        shared = self._strides[block] = {
            row: (across if across == brought[row][0] else None, down if down == brought[row][1] else None)
            for row, (across, down) in before.items()
            if row in brought
        }
        self.is_settled &= shared == before
        for row, known in shared.items():
            for term, value in enumerate(folded[row]):
                if (None, *known)[term] is None:
                    self.builder.uniform.append(f"store {value.typed()}, ptr {self._slot(row, term)}")
            live &= ~(1 << layout.SCALAR_REGISTERS + row)
        self._unfold(live)

    def _rows_at(self, block: Block) -> dict[int, Affine]:
        def term(row: int, index: int, known: int | None) -> Value:
            if known is not None:
                return self.builder.constant(known, "u32")
            return self.builder.value("u32", f"load i32, ptr {self._slot(row, index)}")

        return {
            row: Affine(*(term(row, index, known) for index, known in enumerate((None, *strides))))
            for row, strides in self._strides[block].items()
        }

    def _add_pauses(self) -> None:
        lines = self.builder.uniform
        for block in self._pauses:
            lines.append(f"pause{block.index}:")
            self._fold(self._rows_at(block))
            super().leave_for(block)
            lines.append(f"resume{block.index}:")
            for row, strides in self._strides[block].items():
                for term in (term for term, known in enumerate((None, *strides)) if known is None):
                    value = self.builder.line(f"load i32, ptr {self._term_in_row(row, term)}")
                    lines.append(f"store i32 {value}, ptr {self._slot(row, term)}")
            lines.append(f"br label %block{block.index}")
        lines.append("resume:")
        lines.append(f"store ptr null, ptr {self.registers.field(WaveState.folded.offset)}")
        self.switch(self._pauses, "resume")

    def _slot(self, row: int, term: int) -> str:
        name = f"%row{row}.{term}"
        self._slots[name] = "i32"
        return name
