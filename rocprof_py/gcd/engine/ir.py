"""Typed values that write LLVM IR as Python computes with them.

An opcode's semantics is an ordinary function of `Value`s. A value is either uniform, one number for the
whole wave, or a vector of `LANES` lanes. Uniform arithmetic goes ahead of the loop over the wave's lanes and
vector arithmetic inside it, so one function serves scalar instructions, vector ones, and every tier.

Nothing here yields poison: shift counts are masked, and no operation carries fast-math flags.
"""

from __future__ import annotations

import operator
import struct
from collections.abc import Callable

LANES = 8

# 64-bit lanes are kept in the order in which x86 interleaves two registers of low and high halves, which
# saves a cross-lane permutation at every use. The order is its own inverse.
_WIDE_ORDER = (0, 1, 4, 5, 2, 3, 6, 7)
_INTERLEAVE = tuple(lane + half for lane in _WIDE_ORDER for half in (0, LANES))

_FLOAT_TYPES = {16: "half", 32: "float", 64: "double"}
_FOLDS: dict[str, Callable[[int, int], int]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul")},
    **{"and": operator.and_, "shl": operator.lshift, "lshr": operator.rshift, "ashr": operator.rshift},
}
_PREDICATES = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


def llvm_type(type_: str, vector: bool = False) -> str:
    """Types are written as in the opcode table: u32, i64, f32; u1 is a truth value."""
    element = _FLOAT_TYPES[int(type_[1:])] if type_[0] == "f" else "i" + type_[1:]
    return f"<{LANES} x {element}>" if vector else element


class Builder:
    """The text of a function that is being written."""

    def __init__(self) -> None:
        self.uniform: list[str] = []
        self.vector: list[str] = []
        self.declarations: set[str] = set()
        self._count = 0

    def name(self) -> str:
        self._count += 1
        return f"%t{self._count}"

    def line(self, text: str, vector: bool = False) -> str:
        """Append an instruction, and return the name of its result."""
        name = self.name()
        (self.vector if vector else self.uniform).append(f"{name} = {text}")
        return name

    def value(self, type_: str, text: str, vector: bool = False) -> Value:
        return Value(self, type_, self.line(text, vector), vector)

    def constant(self, number: float, type_: str) -> Value:
        bits = int(type_[1:])
        if type_[0] != "f":
            return Value(self, type_, str(int(number) % (1 << bits)), False)
        if bits == 32:
            (number,) = struct.unpack("<f", struct.pack("<f", number))
        return Value(self, type_, "0x" + struct.pack(">d", number).hex(), False)


class Value:
    """A number in every lane. Comparisons give u1 values, which combine with `&`, `|` and `~`."""

    __slots__ = ("_before_reordering", "_halves", "_whole", "builder", "is_vector", "ref", "type")

    def __init__(self, builder: Builder, type_: str, ref: str, is_vector: bool) -> None:
        self.builder, self.type, self.ref, self.is_vector = builder, type_, ref, is_vector
        self._halves: tuple[Value, Value] | None = None
        self._whole: tuple[Value, int] | None = None
        self._before_reordering: Value | None = None

    @property
    def bits(self) -> int:
        return int(self.type[1:])

    @property
    def is_float(self) -> bool:
        return self.type[0] == "f"

    @property
    def is_half(self) -> bool:
        """Of a 64-bit value."""
        return self._whole is not None

    @property
    def number(self) -> int | None:
        """The value of an integer constant."""
        if self.is_float or self.ref.startswith("%"):
            return None
        negative = self.type[0] == "i" and int(self.ref) >> self.bits - 1
        return int(self.ref) - (1 << self.bits) if negative else int(self.ref)

    def like(self, other: Number) -> Value:
        """A Python number as a constant of this value's type."""
        return other if isinstance(other, Value) else self.builder.constant(other, self.type)

    def spelled(self, vector: bool) -> str:
        """How an instruction names this value; a vector instruction needs a uniform value in every lane."""
        if self.is_vector or not vector:
            return self.ref
        element, whole = llvm_type(self.type), llvm_type(self.type, True)
        if not self.ref.startswith("%"):
            return f"splat ({element} {self.ref})"
        first = self.builder.line(f"insertelement {whole} poison, {element} {self.ref}, i32 0")
        return self.builder.line(
            f"shufflevector {whole} {first}, {whole} poison, <{LANES} x i32> zeroinitializer"
        )

    def typed(self, vector: bool | None = None) -> str:
        vector = self.is_vector if vector is None else vector
        return f"{llvm_type(self.type, vector)} {self.spelled(vector)}"

    def _binary(self, operation: str, other: Number, result: str | None = None) -> Value:
        right = self.like(other)
        if operation in _FOLDS and right.number is not None and self.number is not None:
            return self.like(_FOLDS[operation](self.number, right.number))
        if operation == "mul" and 0 in (self.number, right.number):
            return self.like(0)
        if plain := _in_memory_order(self, right):
            return plain[0]._binary(operation, plain[1], result)._reordered()
        vector = self.is_vector or right.is_vector
        text = f"{operation} {self.typed(vector)}, {right.spelled(vector)}"
        return self.builder.value(result or self.type, text, vector)

    def _arithmetic(self, operation: str, other: Number) -> Value:
        return self._binary("f" + operation if self.is_float else operation, other)

    def __add__(self, other: Number) -> Value:
        return self._arithmetic("add", other)

    def __sub__(self, other: Number) -> Value:
        return self._arithmetic("sub", other)

    def __rsub__(self, other: float) -> Value:
        return self.like(other) - self

    def __mul__(self, other: Number) -> Value:
        return self._arithmetic("mul", other)

    def __truediv__(self, other: Number) -> Value:
        return self._binary("fdiv", other)

    def __rtruediv__(self, other: float) -> Value:
        return self.like(other) / self

    def __neg__(self) -> Value:
        if plain := _in_memory_order(self):
            return (-plain[0])._reordered()
        return (
            self.builder.value(self.type, f"fneg {self.typed()}", self.is_vector)
            if self.is_float
            else 0 - self
        )

    def __abs__(self) -> Value:
        return call("fabs", self) if self.is_float else select(self < 0, -self, self)

    def __and__(self, other: Number) -> Value:
        return self._binary("and", other)

    def __or__(self, other: Number) -> Value:
        return self._binary("or", other)

    def __xor__(self, other: Number) -> Value:
        return self._binary("xor", other)

    def __invert__(self) -> Value:
        return self ^ -1

    def _count(self, count: Number) -> Number:
        if isinstance(count, Value):
            return (count & self.bits - 1).to(self.type)
        return int(count) % self.bits

    def __lshift__(self, count: Number) -> Value:
        return self._binary("shl", self._count(count))

    def __rshift__(self, count: Number) -> Value:
        return self._binary("ashr" if self.type[0] == "i" else "lshr", self._count(count))

    def compare(self, predicate: str, other: Number) -> Value:
        """Compare by one of LLVM's predicates."""
        result = self._binary(f"{'f' if self.is_float else 'i'}cmp {predicate}", other, "u1")
        return result._reordered() if self.bits == 64 else result

    def _ordering(self, symbol: str, other: Number) -> Value:
        return self.compare({"f": "o", "i": "s", "u": "u"}[self.type[0]] + _PREDICATES[symbol], other)

    def __lt__(self, other: Number) -> Value:
        return self._ordering("<", other)

    def __le__(self, other: Number) -> Value:
        return self._ordering("<=", other)

    def __gt__(self, other: Number) -> Value:
        return self._ordering(">", other)

    def __ge__(self, other: Number) -> Value:
        return self._ordering(">=", other)

    def eq(self, other: Number) -> Value:
        return self.compare("oeq" if self.is_float else "eq", other)

    def ne(self, other: Number) -> Value:
        return self.compare("une" if self.is_float else "ne", other)

    def __bool__(self) -> bool:
        raise TypeError("a Value is known only when the kernel runs: use select()")

    def view(self, type_: str) -> Value:
        """The same bits as another type."""
        if type_ == self.type:
            return self
        ref = self.ref
        if (type_[0] == "f") != self.is_float:
            ref = self.builder.line(
                f"bitcast {self.typed()} to {llvm_type(type_, self.is_vector)}", self.is_vector
            )
        result = Value(self.builder, type_, ref, self.is_vector)
        result._halves, result._whole = self._halves, self._whole
        result._before_reordering = plain[0].view(type_) if (plain := _in_memory_order(self)) else None
        return result

    def to(self, type_: str) -> Value:
        """The same number as another type. A float must be within the range of an integer type."""
        bits, to_float = int(type_[1:]), type_[0] == "f"
        if self.number is not None and not to_float:
            return self.builder.constant(self.number, type_)
        if bits == self.bits and to_float == self.is_float:
            return self.view(type_)
        if self.is_float:
            operation = ("fpext" if bits > self.bits else "fptrunc") if to_float else f"fpto{_sign(type_)}i"
        elif to_float:
            operation = f"{_sign(self.type)}itofp"
        elif self.bits == 64:
            return self.halves()[0].to(type_)
        elif bits == 64 and self.type[0] == "u":
            return join(self.to("u32"), self.builder.constant(0, "u32")).view(type_)
        else:
            operation = "trunc" if bits < self.bits else "sext" if self.type[0] == "i" else "zext"
        source = self._reordered() if bits == 64 != self.bits else self
        text = f"{operation} {source.typed()} to {llvm_type(type_, self.is_vector)}"
        result = self.builder.value(type_, text, self.is_vector)
        return result._reordered() if self.bits == 64 != bits else result

    def field(self, offset: int, width: int) -> Value:
        """Some bits, extended as this value's signedness says."""
        return (self << self.bits - offset - width) >> self.bits - width

    def halves(self) -> tuple[Value, Value]:
        """The low and high 32 bits of a 64-bit value."""
        if self._halves:
            return self._halves
        build, whole = self.builder, self.view("u64")
        if self.is_vector:
            words = f"<{2 * LANES} x i32>"
            flat = f"{words} {build.line(f'bitcast {whole.typed()} to {words}', True)}"
            texts = [_shuffle(flat, flat, tuple(2 * lane + half for lane in _WIDE_ORDER)) for half in (0, 1)]
        else:
            texts = [f"trunc {part.typed()} to i32" for part in (whole, whole >> 32)]
        low, high = (build.value("u32", text, self.is_vector) for text in texts)
        low._whole, high._whole = (self, 0), (self, 1)
        return low, high

    def _reordered(self) -> Value:
        if not self.is_vector:
            return self
        if self._before_reordering is not None:
            return self._before_reordering
        result = self.builder.value(self.type, _shuffle(self.typed(), self.typed(), _WIDE_ORDER), True)
        result._before_reordering = self
        return result


Number = Value | float


def _in_memory_order(*values: Value) -> list[Value]:
    """The same, if all that are vectors have 64 bits and were reordered. Then only their result need be."""
    plain = [value._before_reordering if value.is_vector else value for value in values]
    found = [value for value in plain if value is not None and value.bits == 64]
    return found if len(found) == len(values) and any(value.is_vector for value in found) else []


def _sign(type_: str) -> str:
    return "s" if type_[0] == "i" else "u"


def _shuffle(first: str, second: str, order: tuple[int, ...]) -> str:
    return f"shufflevector {first}, {second}, <{len(order)} x i32> <{', '.join(f'i32 {n}' for n in order)}>"


def join(low: Value, high: Value) -> Value:
    """A u64 from its halves."""
    if (
        low._whole
        and high._whole
        and low._whole[0] is high._whole[0]
        and (low._whole[1], high._whole[1]) == (0, 1)
    ):
        return low._whole[0].view("u64")
    build, low, high = low.builder, low.view("u32"), high.view("u32")
    if low.is_vector or high.is_vector:
        words = build.line(_shuffle(low.typed(True), high.typed(True), _INTERLEAVE), True)
        result = build.value("u64", f"bitcast <{2 * LANES} x i32> {words} to <{LANES} x i64>", True)
    else:
        wide_low, wide_high = (build.value("u64", f"zext {half.typed()} to i64") for half in (low, high))
        result = wide_low | wide_high << 32
    result._halves = (low, high)
    return result


def from_memory(build: Builder, pointer: str, count: int) -> list[Value]:
    """The words of lanes that lie one after another, each with so many."""
    words = f"<{count * LANES} x i32>"
    flat = f"{words} {build.line(f'load {words}, ptr {pointer}, align 1', True)}"
    if count != 2:
        orders = (tuple(range(word, count * LANES, count)) for word in range(count))
        return [build.value("u32", _shuffle(flat, flat, order), True) for order in orders]
    return list(build.value("u64", f"bitcast {flat} to <{LANES} x i64>", True)._reordered().halves())


def to_memory(pointer: str, words: list[Value], active: Value, is_every: Value) -> None:
    """Store the `active` lanes side by side, with one, two or four words each. Masks can be slow."""
    build, element, count, mask = active.builder, llvm_type(words[0].type), LANES, active.typed(True)
    if len(words) == 1:
        data = words[0].spelled(True)
    elif len(words) == 2:
        element, data = "i64", join(*words)._reordered().spelled(True)
    else:
        low, high = (join(*words[first : first + 2]).typed(True) for first in (0, 2))
        element, count, data = "i64", 2 * LANES, build.line(_shuffle(low, high, _INTERLEAVE), True)
        mask = f"<{count} x i1> {build.line(_shuffle(mask, mask, tuple(n // 2 for n in range(count))), True)}"
    type_, name = f"<{count} x {element}>", f"@llvm.masked.store.v{count}{element}.p0"
    build.declarations.add(f"declare void {name}({type_}, ptr, i32, <{count} x i1>)")
    whole, some, after = (build.name() for _ in range(3))
    build.vector += [f"br {(~is_every).typed()}, label {some}, label {whole}, !prof !0"]
    build.vector += [f"{whole[1:]}:", f"store {type_} {data}, ptr {pointer}, align 1", f"br label {after}"]
    build.vector += [f"{some[1:]}:", f"call void {name}({type_} {data}, ptr {pointer}, i32 1, {mask})"]
    build.vector += [f"br label {after}", f"{after[1:]}:"]


def select(condition: Value, if_true: Number, if_false: Number) -> Value:
    """One of two values, by lane. Two Python numbers give a u32."""
    model = next(
        (v for v in (if_true, if_false) if isinstance(v, Value)), condition.builder.constant(0, "u32")
    )
    first, second = model.like(if_true), model.like(if_false)
    vector = condition.is_vector or first.is_vector or second.is_vector
    condition = condition._reordered() if model.bits == 64 else condition
    text = f"select {condition.typed()}, {first.typed(vector)}, {second.typed(vector)}"
    return condition.builder.value(model.type, text, vector)


def call(intrinsic: str, first: Value, *others: Number, flag: bool = False) -> Value:
    """An LLVM intrinsic on values of one type. `flag` adds the `i1 false` that ctlz and cttz take."""
    values = [first, *map(first.like, others)]
    if plain := _in_memory_order(*values):
        return call(intrinsic, *plain, flag=flag)._reordered()
    vector = any(value.is_vector for value in values)
    type_ = llvm_type(first.type, vector)
    name = f"@llvm.{intrinsic}.{f'v{LANES}' if vector else ''}{'f' if first.is_float else 'i'}{first.bits}"
    parameters = [type_] * len(values) + ["i1"] * flag
    first.builder.declarations.add(f"declare {type_} {name}({', '.join(parameters)})")
    arguments = [value.typed(vector) for value in values] + ["i1 false"] * flag
    return first.builder.value(first.type, f"call {type_} {name}({', '.join(arguments)})", vector)


def minimum(first: Value, second: Number) -> Value:
    """For floats, a number wins over a NaN, and -0 is below +0."""
    return call("minimumnum" if first.is_float else _sign(first.type) + "min", first, second)


def maximum(first: Value, second: Number) -> Value:
    return call("maximumnum" if first.is_float else _sign(first.type) + "max", first, second)


def clamp(value: Value, least: Number, most: Number) -> Value:
    """A NaN becomes `least`."""
    if value.is_float:
        value = select(value > least, value, least)
        return select(value < most, value, most)
    return minimum(maximum(value, least), most)


def rarely(
    condition: Value, usual: tuple[Value, ...], unusual: Callable[[], tuple[Value, ...]]
) -> tuple[Value, ...]:
    """`usual`, unless `condition` holds in some lane: then `unusual()`, which must be right in all lanes."""
    if not condition.is_vector:
        return tuple(select(condition, rare, common) for rare, common in zip(unusual(), usual, strict=True))
    build = condition.builder
    lanes = build.line(f"bitcast {condition.typed()} to i{LANES}", True)
    some = build.line(f"icmp ne i{LANES} {lanes}, 0", True)
    before, inside, last, after = (build.name() for _ in range(4))
    build.vector += [
        f"br label {before}",
        f"{before[1:]}:",
        f"br i1 {some}, label {inside}, label {after}, !prof !0",
    ]
    build.vector.append(f"{inside[1:]}:")
    results = unusual()
    build.vector += [f"br label {last}", f"{last[1:]}:", f"br label {after}", f"{after[1:]}:"]
    merged = []
    for rare, common in zip(results, usual, strict=True):
        sources = f"[{rare.spelled(True)}, {last}], [{common.spelled(True)}, {before}]"
        merged.append(build.value(common.type, f"phi {llvm_type(common.type, True)} {sources}", True))
    return tuple(merged)
