"""Accesses to affine addresses, as a part of the loop over the lanes.

Eight neighbouring lanes read one address or one run of them, so a load is a pointer and the distance between
its rows. Where it cannot read memory directly, a routine carries it out and stages the data in the same form.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

from rocprof_py.gcd import memory
from rocprof_py.gcd.engine.affine import Affine, Algebra
from rocprof_py.gcd.engine.affine_registers import AffineRegisters
from rocprof_py.gcd.engine.ir import LANES, Builder, Value, from_memory, llvm_type, select, to_memory
from rocprof_py.gcd.engine.layout import PREFETCH_AHEAD, Dispatch, Flag, Slot
from rocprof_py.gcd.engine.steps import Step
from rocprof_py.gcd.isa.instruction import EXEC, File, Operand

_ROUNDS_AHEAD = 4


class Place(NamedTuple):
    """Lane `column` of row `row` finds its data at `start + across * column + down * row`."""

    start: Value
    across: int
    down: Value


class Plane(NamedTuple):
    """An access that may be fused."""

    base: Value
    offsets: Affine
    parts: list[Place]
    span: tuple[Value, Value] | None
    """The first byte of global memory that it reaches, and the end of the last."""
    is_direct: Value
    """Whether its parts are right, and can be touched as they are."""


def setting(builder: Builder, name: str) -> Value:
    """A field of the `Dispatch`, as a u64."""
    field = getattr(Dispatch, name)
    pointer = builder.line(f"getelementptr i8, ptr %dispatch, i64 {field.offset}")
    return builder.value(f"u{8 * field.size}", f"load i{8 * field.size}, ptr {pointer}").to("u64")


def fused_stride(step: Step, offsets: Affine) -> int | None:
    """The distance between lanes for which an access is fused, if any. An unknown one is likely its size."""
    across = step.bytes if offsets.across.number is None else offsets.across.number
    is_run = across in (4, 8, 16) and step.bytes % across == 0
    fits = across == 0 or is_run or across == step.bytes < 4
    return across if fits and not step.flags & (Flag.D16 | Flag.POLLS) else None


def reach(algebra: Algebra, offsets: Affine, size: int) -> tuple[Value, Value, Value]:
    """The first byte of all lanes' and the end of the last, and whether their offsets fit in 32 bits."""
    least, most = (bound.view("u64") for bound in algebra.bounds(algebra.widened(offsets)))
    return least, most + size, algebra.fits(offsets)


def is_plain_memory(begin: Value, end: Value) -> Value:
    """Whether a range lies in one allocation, and touching it has no effect: see the native `locate`."""
    build = begin.builder
    base = setting(build, "arena_base")
    first, last = begin - base, end - 1 - base
    is_inside = first < setting(build, "arena_size")
    place = setting(build, "table") + (select(is_inside, first, 0) >> memory.GRANULE_BITS << 3)
    entry = build.value("u64", f"load i64, ptr {_pointer(place)}")
    is_near = (first ^ last) < memory.PAGE
    forbidden = select(is_near, entry.like(memory.UNTOUCHED), memory.MIGRATES)
    return is_inside & (last < (entry & (1 << memory.END_BITS) - 1)) & (entry & forbidden).eq(0)


def scalar_words(address: Value, count: int) -> Iterator[Value]:
    for first in range(0, count, 2):
        bits = 32 * min(count - first, 2)
        value = address.builder.value(
            f"u{bits}", f"load i{bits}, ptr {_pointer(address + 4 * first)}, align 4"
        )
        yield from value.halves() if bits == 64 else [value]


def look_ahead(place: Place, width: int, latest: str) -> Value:
    """How far on an access will soon be. `latest` has its start in a loop's last round, or 0."""
    start, build = place.start, place.start.builder
    # The short rows of a tile tend to share a few sets of the host's caches.
    next_workgroups = PREFETCH_AHEAD // (2 if width * place.across < PREFETCH_AHEAD // 2 else 1)
    before = build.value("u64", f"load i64, ptr {latest}")
    build.uniform.append(f"store {start.typed()}, ptr {latest}")
    return select(before.eq(0), next_workgroups, (start - before) * _ROUNDS_AHEAD)


def _pointer_in_run(registers: AffineRegisters, place: Place, ahead: Value | None) -> Callable[[int], str]:
    """From a distance to a pointer, for the open run's lanes. The host fetches what lies so far `ahead`."""
    build, across, width = registers.builder, place.across, registers.width
    column = build.line(f"and i64 {registers.item}, {width - 1}", True)
    row = build.line(f"lshr i64 {registers.item}, {width.bit_length() - 1}", True)
    along = build.line(f"mul i64 {column}, {across}", True)
    offset = build.line(f"add i64 {along}, {build.line(f'mul i64 {row}, {place.down.ref}', True)}", True)
    start = build.line(f"getelementptr i8, ptr {_pointer(place.start)}, i64 {offset}", True)

    def at(distance: int | str) -> str:
        return build.line(f"getelementptr i8, ptr {start}, i64 {distance}", True)

    if ahead is not None and across:
        build.declarations.add("declare void @llvm.prefetch.p0(ptr, i32, i32, i32)")
        build.vector.append(f"call void @llvm.prefetch.p0(ptr {at(ahead.ref)}, i32 0, i32 2, i32 1)")
    return at


def store(registers: AffineRegisters, step: Step, place: Place, ahead: Value | None) -> None:
    """For the active lanes of the open run, whose data lies side by side."""
    data = step.arguments[Slot.DATA]
    assert isinstance(data, Operand)
    each = [registers.word(data, number) for number in range(-(-step.bytes // 4))]
    each = [each[0].to(f"u{8 * step.bytes}")] if step.bytes < 4 else each
    active = registers.mask(Operand(File.SCALAR, EXEC, "mask"))
    to_memory(_pointer_in_run(registers, place, ahead)(0), each, active, registers.pair(EXEC).eq(-1))
    registers.has_stores = True


def words(registers: AffineRegisters, step: Step, place: Place, ahead: Value | None) -> list[Value]:
    """What the lanes of the open run read."""
    build, across, at = registers.builder, place.across, _pointer_in_run(registers, place, ahead)
    if step.bytes < 4:
        sign = "i" if step.flags & Flag.SIGNED else "u"
        return [_each(build, at(0), f"{sign}{8 * step.bytes}", across).to(f"{sign}32")]
    if across <= 4:
        return [_each(build, at(distance), "u32", across) for distance in range(0, step.bytes, 4)]
    return [
        word for piece in range(0, step.bytes, across) for word in from_memory(build, at(piece), across // 4)
    ]


def _each(build: Builder, pointer: str, type_: str, across: int) -> Value:
    """One number for each lane: the same one, or one after another."""
    element, whole = llvm_type(type_), llvm_type(type_, True)
    if across:
        return build.value(type_, f"load {whole}, ptr {pointer}, align 1", True)
    one = build.line(f"load {element}, ptr {pointer}, align 1", True)
    first = build.line(f"insertelement {whole} poison, {element} {one}, i32 0", True)
    return build.value(
        type_, f"shufflevector {whole} {first}, {whole} poison, <{LANES} x i32> zeroinitializer", True
    )


def _pointer(address: Value) -> str:
    return address.builder.line(f"inttoptr {address.typed()} to ptr")
