"""How tier 2 takes back a guess: a block is a row of stretches, each of which happens whole or not at all.

A stretch computes uniform values and its guards, and only then has any effect: its records, its loop over
the lanes, and the stores of its scalar registers. So if a guard fails, tier 0 can take the wave from the
stretch's first instruction.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Collection, Mapping
from typing import NamedTuple

from rocprof_py.gcd.engine import layout
from rocprof_py.gcd.engine.affine import (
    Affine,
)
from rocprof_py.gcd.engine.affine_registers import AffineRegisters
from rocprof_py.gcd.engine.flow import Block
from rocprof_py.gcd.engine.ir import Value
from rocprof_py.gcd.engine.layout import WaveState
from rocprof_py.gcd.engine.liveness import Live, Liveness
from rocprof_py.gcd.engine.lowering_memory import SHORT_RECORD
from rocprof_py.gcd.engine.registers import has_row
from rocprof_py.gcd.engine.tier1 import Function


class _Checkpoint(NamedTuple):
    """Where the open stretch began."""

    step: int
    rows: dict[int, Affine]


class Stretches(Function):
    PARAMETERS = f"{Function.PARAMETERS}, ptr %dispatch, i32 %is_observed"
    registers: AffineRegisters

    def __init__(self, state: AffineRegisters, blocks: Collection[Block], liveness: Liveness) -> None:
        super().__init__(state, blocks, liveness)
        self._slots: dict[str, str] = {}
        """What the function keeps on its stack, with the types."""
        self._guards: list[Value] = []
        self._records: list[tuple[str, ...]] = []
        """The calls that write the open stretch's records."""
        self._direct: list[Value] = []
        """For each of its fused loads: whether it reads memory directly."""

    def text(self, name: str) -> str:
        self.builder.uniform[:0] = [
            f"store i64 0, ptr {slot}" for slot in self._slots if self._slots[slot] == "i64"
        ]
        self.builder.uniform[:0] = [f"{slot} = alloca {type_}" for slot, type_ in self._slots.items()]
        return super().text(name)

    def begin(self, block: Block) -> None:
        super().begin(block)
        self._block = self.chain(block)[-1]
        self._proved: set[tuple[str, ...]] = set()
        self._here = block.first_step, self.liveness.at_start[block]
        self._set_checkpoint()

    def finish_run(self, live: Live) -> None:
        self._check_guards()
        self._write_records()
        super().finish_run(live)
        self.registers.store_scalars(live)
        self._set_checkpoint()

    def _zeroed_slot(self) -> str:
        """A pointer to a new i64, which lasts until the function returns."""
        self._slots[slot := self.builder.name()] = "i64"
        return slot

    def _term_in_row(self, row: int, term: int) -> str:
        return self.registers.field(layout.ROWS_OFFSET + layout.ROW_BYTES * row + 4 * term)

    def _fold(self, rows: Mapping[int, Affine]) -> None:
        """Leave each row's terms in its first words, or if they are constants in a list of `Folded`."""
        listed = []
        for row, value in rows.items():
            stored = [term for term in range(3) if term == 0 or value[term].number is None]
            for term in stored:
                self.builder.uniform.append(
                    f"store {value[term].typed()}, ptr {self._term_in_row(row, term)}"
                )
            listed += [
                row,
                sum(1 << term for term in stored),
                value.across.number or 0,
                value.down.number or 0,
            ]
        table = self.registers.table("i32", [*listed, 0, 0])
        self.builder.uniform.append(f"store ptr {table}, ptr {self.registers.field(WaveState.folded.offset)}")

    def _unfold(self, which: int) -> None:
        """Write these rows to memory too."""
        for row, value in self.registers.folded.items():
            if has_row(which, row):
                self.call("fill_row", f"i32 {row}", *(term.typed() for term in value))

    def _set_checkpoint(self) -> None:
        index, live = self._here
        rows = {row: value for row, value in self.registers.folded.items() if has_row(live.anywhere, row)}
        self._checkpoint = _Checkpoint(index, rows)

    def _check_guards(self) -> None:
        if self._guards:
            guards, self._guards = {guard.ref: guard for guard in self._guards}, []
            self._give_up_if(~functools.reduce(operator.and_, guards.values()))

    def _give_up_if(self, failed: Value) -> None:
        fails, passes = self.builder.name(), self.builder.name()
        self.builder.uniform += [
            f"br {failed.typed()}, label {fails}, label {passes}, !prof !0",
            f"{fails[1:]}:",
        ]
        self._fold(self._checkpoint.rows)
        self.call("resume_in_tier0", f"i32 {self._block.index}", f"i32 {self._checkpoint.step}")
        self.builder.uniform += ["ret void", f"{passes[1:]}:"]

    def _write_records(self) -> None:
        """A wave that nothing observes only moves its cursor, unless a load needs its routine."""
        if not self._records:
            return
        build, lines = self.builder, self.builder.uniform
        is_quiet = functools.reduce(
            operator.and_, self._direct, build.value("u1", "icmp eq i32 %is_observed, 0")
        )
        quiet, calls, after = build.name(), build.name(), build.name()
        lines += [f"br {is_quiet.typed()}, label {quiet}, label {calls}", f"{quiet[1:]}:"]
        self._add_to(self.registers.field(WaveState.cursor.offset), SHORT_RECORD * len(self._records))
        lines += [f"br label {after}", f"{calls[1:]}:"]
        for call in self._records:
            self.call(*call)
        lines += [f"br label {after}", f"{after[1:]}:"]
        self._records, self._direct = [], []
