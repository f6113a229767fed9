"""A wave's registers as generated code sees them.

They live in memory. Vector instructions gather into a run, which becomes one loop over the lanes: values pass
from one instruction to the next without touching memory, and only those that are live afterwards are stored.
The loop ignores EXEC. Where inactive lanes matter, a native routine saves them first and puts them back.
"""

from __future__ import annotations

from typing import NamedTuple

from rocprof_py.gcd.engine import layout
from rocprof_py.gcd.engine.ir import LANES, Builder, Value, call, join, llvm_type, select
from rocprof_py.gcd.engine.liveness import Live
from rocprof_py.gcd.engine.steps import SCALAR_BITS
from rocprof_py.gcd.isa.instruction import EXEC, File, Operand
from rocprof_py.targets import WAVE_SIZE

EVERYTHING = Live(-1, 0)
ROW = llvm_type("u32", True)


class Run(NamedTuple):
    """What a loop over the lanes leaves, by register."""

    active: Value
    rows: dict[int, Value]
    masks: dict[int, Value]
    kept: str | None
    """A table of the rows whose inactive lanes must survive."""


class Registers:
    """Writes into a function whose wave is `%wave`."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.globals: list[str] = []
        self._scalars: dict[int, Value] = {}
        self._start_run()

    def _start_run(self) -> None:
        self._rows: dict[int, Value] = {}
        self._written: dict[int, Value] = {}
        self._masks: dict[int, Value] = {}
        self.has_stores = False
        self.lane, self._lanes, self.item = (self.builder.name() for _ in range(3))
        """In the loop: the first of its eight lanes, and the same among all the waves that the run is for."""

    def field(self, offset: int | str) -> str:
        """A pointer into the wave."""
        return self.builder.line(f"getelementptr i8, ptr %wave, i64 {offset}")

    def scalar_pointer(self, number: int) -> str:
        return self.field(4 * number)

    def row_offset(self, row: int) -> int | str:
        return layout.ROWS_OFFSET + layout.ROW_BYTES * row

    def constant(self, operand: Operand, word: int) -> Value:
        return self.builder.constant(operand.value >> 32 * word, "u32")

    def scalar(self, number: int) -> Value:
        if number not in self._scalars:
            self._scalars[number] = self.builder.value("u32", f"load i32, ptr {self.scalar_pointer(number)}")
        return self._scalars[number]

    def pair(self, number: int) -> Value:
        return join(self.scalar(number), self.scalar(number + 1))

    def table(self, type_: str, numbers: list[int]) -> str:
        """The name of a new array of constants."""
        name, items = f"@table{len(self.globals)}", ", ".join(f"{type_} {number}" for number in numbers)
        self.globals.append(f"{name} = private constant [{len(numbers)} x {type_}] [{items}]")
        return name

    def drop_row(self, row: int) -> None:
        """What the open run has for a row no longer matters."""
        self._rows.pop(row, None)
        self._written.pop(row, None)

    def forget_scalars(self, which: int = SCALAR_BITS) -> None:
        """A routine has changed these registers, or a new block begins."""
        self._scalars = {number: value for number, value in self._scalars.items() if not which >> number & 1}

    def word(self, operand: Operand, index: int = 0) -> Value:
        """One register's worth of an operand, as a u32."""
        number = operand.value + index
        if operand.file is File.CONSTANT:
            return self.constant(operand, index)
        if operand.file is File.SCALAR:
            return self.scalar(number)
        if number not in self._rows:
            self._rows[number] = self.builder.value(
                "u32", f"load {ROW}, ptr {self._row_pointer(number)}", True
            )
        return self._rows[number]

    def set_word(self, operand: Operand, value: Value, index: int = 0) -> None:
        number, value = operand.value + index, value.view("u32")
        if operand.file is File.VECTOR:
            self._rows[number] = self._written[number] = value
        else:
            self._set_scalar(number, value)

    def mask(self, operand: Operand) -> Value:
        """A truth value per lane."""
        if operand.file is File.SCALAR and operand.value in self._masks:
            return self._masks[operand.value]
        whole = join(self.word(operand), self.word(operand, 1))
        shifted = self.builder.line(f"lshr {whole.typed()}, {self.lane}", True)
        mine = self.builder.line(f"trunc i64 {shifted} to i{LANES}", True)
        return self.builder.value("u1", f"bitcast i{LANES} {mine} to {llvm_type('u1', True)}", True)

    def set_mask(self, operand: Operand, value: Value) -> None:
        self._masks[operand.value] = value

    def lane_numbers(self) -> Value:
        return self._counting_from(self.lane)

    def _counting_from(self, start: str) -> Value:
        build = self.builder
        first = build.line(f"trunc i64 {start} to i32", True)
        one = build.line(f"insertelement {ROW} poison, i32 {first}, i32 0", True)
        every = build.line(f"shufflevector {ROW} {one}, {ROW} poison, {ROW} zeroinitializer", True)
        return build.value("u32", f"add {ROW} {every}, <{', '.join(f'i32 {n}' for n in range(LANES))}>", True)

    @property
    def pending_masks(self) -> int:
        """The scalar registers that the open run has yet to write, as a set."""
        return sum(3 << number for number in self._masks)

    def drop_masks(self, which: int) -> None:
        self._masks = {number: value for number, value in self._masks.items() if not which >> number & 3}

    def finish_run(self, live: Live = EVERYTHING) -> None:
        """Emit the loop of the open run."""
        rows = {row: value for row, value in self._written.items() if has_row(live.active, row)}
        masks = {number: value for number, value in self._masks.items() if live.active >> number & 3}
        if rows or masks or self.has_stores:
            active = self.pair(EXEC)
            kept = self._row_list([row for row in rows if has_row(live.inactive, row)])
            for number, bits in self._carry_out(Run(active, rows, masks, kept)).items():
                for index, half in enumerate(bits.halves()):
                    self._set_scalar(number + index, half)
        self.builder.vector.clear()
        self._start_run()

    def _carry_out(self, run: Run, wave: str = "%wave", first_item: str = "0") -> dict[int, Value]:
        """Returns the masks' bits."""
        self._unless_all(run, "keep_inactive", wave)
        results = self._loop(run, wave, first_item)
        self._unless_all(run, "restore_inactive", wave)
        return {number: bits & run.active for number, bits in results.items()}

    def _set_scalar(self, number: int, value: Value) -> None:
        self._scalars[number] = value
        if number % 2 and value.is_half and number - 1 in self._scalars:
            # A load of the pair would have to wait for two separate stores.
            number, value = number - 1, self.pair(number - 1)
        self.builder.uniform.append(f"store {value.typed()}, ptr {self.scalar_pointer(number)}")

    def _row_pointer(self, row: int) -> str:
        return self.builder.line(f"getelementptr i8, ptr {self._lanes}, i64 {self.row_offset(row)}", True)

    def _row_list(self, rows: list[int]) -> str | None:
        return self.table("i16", [len(rows), *rows]) if rows else None

    def _unless_all(self, run: Run, routine: str, wave: str) -> None:
        if run.kept:
            build = self.builder
            build.declarations.add(f"declare void @{routine}(ptr, ptr, i64, ptr)")
            every, some, after = run.active.eq(-1), build.name(), build.name()
            build.uniform += [f"br {every.typed()}, label {after}, label {some}", f"{some[1:]}:"]
            build.uniform += [
                f"call void @{routine}(ptr %wave, ptr {wave}, {run.active.typed()}, ptr {run.kept})",
                f"br label {after}",
                f"{after[1:]}:",
            ]

    def _loop(self, run: Run, wave: str, first_item: str) -> dict[int, Value]:
        """Loop from the first group of lanes with an active one to the last."""
        build, (active, rows, masks, _) = self.builder, run
        span = select(active.eq(0), 1, active)
        first, end = call("cttz", span, flag=True) & -LANES, WAVE_SIZE - call("ctlz", span, flag=True)
        head, body, latch, done, following = (build.name() for _ in range(5))
        phis = [f"{self.lane} = phi i64 [{first.ref}, {head}], [{following}, {latch}]"]
        results = {}
        for number, value in masks.items():
            so_far = build.name()
            bits = build.line(f"bitcast {value.typed(True)} to i{LANES}", True)
            placed = build.line(
                f"shl i64 {build.line(f'zext i{LANES} {bits} to i64', True)}, {self.lane}", True
            )
            results[number] = Value(build, "u64", build.line(f"or i64 {so_far}, {placed}", True), False)
            phis.append(f"{so_far} = phi i64 [0, {head}], [{results[number].ref}, {latch}]")
        for row, value in rows.items():
            store = f"store {value.typed(True)}, ptr {self._row_pointer(row)}"
            build.vector.append(store)
        build.uniform += [f"br label {head}", f"{head[1:]}:", f"br label {body}", f"{body[1:]}:", *phis]
        build.uniform += [f"{self._lanes} = getelementptr i32, ptr {wave}, i64 {self.lane}"]
        build.uniform += [f"{self.item} = add i64 {self.lane}, {first_item}", *build.vector]
        build.uniform += [
            f"br label {latch}",
            f"{latch[1:]}:",
            f"{following} = add i64 {self.lane}, {LANES}",
        ]
        more = build.line(f"icmp ult i64 {following}, {end.ref}")
        build.uniform += [f"br i1 {more}, label {body}, label {done}", f"{done[1:]}:"]
        return results


def has_row(registers: int, row: int) -> bool:
    return bool(registers >> layout.SCALAR_REGISTERS + row & 1)
