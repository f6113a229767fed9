"""Registers that are a base and two strides instead of 64 numbers, and the opcodes that keep them so.

A wave's lanes form rows of `width`. An affine value is `base + across * column + down * row`, modulo 2^32.
Sums and products by uniform values stay affine. Anything else, such as a carry, a comparison or a shift to
the right, is so only under conditions, which are collected as guards.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from rocprof_py.gcd.engine.ir import Builder, Value, call, join, maximum, minimum, select
from rocprof_py.gcd.engine.semantics.convert import limits
from rocprof_py.gcd.engine.semantics.table import table
from rocprof_py.targets import WAVE_SIZE


class NotAffineError(Exception):
    """These operands do not give an affine result."""


class Affine(NamedTuple):
    """Three u32 or three i64, all uniform. As i64 the value is exact, and wraps nowhere."""

    base: Value
    across: Value
    down: Value

    @classmethod
    def uniform(cls, value: Value) -> Affine:
        return cls(value, value.like(0), value.like(0))

    @property
    def is_uniform(self) -> bool:
        return self.across.number == 0 and self.down.number == 0

    @property
    def value(self) -> Value:
        if not self.is_uniform:
            raise NotAffineError
        return self.base

    @property
    def number(self) -> int:
        if self.value.number is None:
            raise NotAffineError
        return self.value.number

    def plus(self, *others: Affine) -> Affine:
        return Affine(*(functools.reduce(operator.add, terms) for terms in zip(self, *others, strict=True)))

    def minus(self, other: Affine) -> Affine:
        return Affine(*map(operator.sub, self, other))

    def times(self, other: Affine) -> Affine:
        varying, factor = (other, self.base) if self.is_uniform else (self, other.value)
        return Affine(*(term * factor for term in varying))

    def shifted(self, count: Affine) -> Affine:
        return self.times(Affine.uniform(self.base.like(1) << count.value))


class Comparison(NamedTuple):
    """A test of a difference against zero."""

    test: Callable[[Any, int], Any]
    difference: Affine

    @property
    def first(self) -> Value:
        """The outcome in the first lane."""
        outcome: Value = _TESTS_OF_VALUES.get(self.test, self.test)(self.difference.base, 0)
        return outcome


class Algebra:
    """The operations that need guards, for one instruction."""

    def __init__(self, builder: Builder, width: int, waves: int, proved: Iterable[tuple[str, ...]]) -> None:
        self._builder, self._width, self._waves = builder, width, waves
        self._last = (width - 1, waves * WAVE_SIZE // width - 1)
        self.guards: list[Value] = []
        self.proved = set(proved)
        """Words, each with a type in which the guards so far keep it from wrapping."""

    def _extent(self, exact: Affine) -> tuple[Value, Value]:
        """How far the least value in any lane lies from the base, and the greatest from the least."""
        below = span = exact.base.like(0)
        for stride, last in zip(exact[1:], self._last, strict=True):
            reach = stride * last
            if reach.number is None:
                below, span = below + minimum(reach, 0), span + abs(reach)
            else:
                below, span = below + min(reach.number, 0), span + abs(reach.number)
        return below, span

    def bounds(self, exact: Affine) -> tuple[Value, Value]:
        """The least and the greatest value in any lane."""
        below, span = self._extent(exact)
        return exact.base + below, exact.base + below + span

    def widened(self, word: Affine, sign: str = "u") -> Affine:
        """As if no lane wrapped."""
        base = word.base.view(f"{sign}32").to("i64")
        return Affine(base, *(stride.view("i32").to("i64") for stride in word[1:]))

    def fits(self, word: Affine, type_: str = "u32") -> Value:
        """Whether no lane wraps in a type."""
        if (word.is_uniform and type_[1:] == "32") or _key(word, type_) in self.proved:
            return self._builder.constant(1, "u1")
        exact, (lowest, highest) = self.widened(word, type_[0]), limits(type_)
        below, span = self._extent(exact)
        room = maximum(highest - lowest + 1 - span, 0)
        return (exact.base + (below - lowest)).view("u64") < room.view("u64")

    def exact(self, word: Affine, type_: str = "u32") -> Affine:
        """A word as the number that it is in a type, such as u32 or i24."""
        result, (lowest, highest) = self.widened(word, type_[0]), limits(type_)
        reaches = (
            abs(stride.number or 0) * last for stride, last in zip(result[1:], self._last, strict=True)
        )
        if sum(reaches) > highest - lowest:
            raise NotAffineError  # No wave could pass the guard.
        self.guards.append(self.fits(word, type_))
        self.proved.add(_key(word, type_))
        return result

    def wide(self, low: Affine, high: Affine) -> Affine:
        """Two words as one number. Near 2^63 its bounds would wrap."""
        base = join(low.base, high.value).view("i64")
        self.guards.append((high.value + (1 << 30)).view("i32") >= 0)
        return self.exact(low)._replace(base=base)

    def words(self, exact: Affine) -> tuple[Affine, Affine]:
        """The low and the high word, of which the second must be the same in all lanes."""
        low = Affine(*(term.to("u32") for term in exact))
        if not exact.is_uniform:
            below, span = self._extent(exact)
            self.guards += [span < 1 << 31, ((exact.base + below) & 0xFFFF_FFFF) + span < 1 << 32]
            self.proved.add(_key(low, "u32"))
        return low, Affine.uniform(exact.base.halves()[1])

    def split(self, word: Affine, bits: int, type_: str = "u32") -> tuple[Affine, Affine]:
        """The bits below a position, and those from it on. No carry may pass between them."""
        mask, zero = (1 << bits) - 1, word.base.like(0)
        upper = [stride.number is not None and not stride.number & mask for stride in word[1:]]
        low = Affine(word.base & mask, *(zero if up else s for s, up in zip(word[1:], upper, strict=True)))
        high = Affine(word.base & ~mask, *(s if up else zero for s, up in zip(word[1:], upper, strict=True)))
        self.exact(low, f"u{bits}")
        return low, Affine(*((term >> bits).to("u32") for term in self.exact(high, type_)))

    def agreement(self, comparison: Comparison) -> Value:
        """Whether it has the same outcome in all lanes."""
        test, (least, most) = comparison.test, self.bounds(comparison.difference)
        if test in _TESTS_OF_VALUES:
            return (least > 0) | (most < 0) | least.eq(most)
        agrees: Value = test(least, 0).eq(test(most, 0))
        return agrees

    def lanes(self, comparison: Comparison, agrees: Value) -> Value:
        """Its outcomes as a mask. They are worked out one by one only if they differ."""
        build, every = self._builder, select(comparison.first, self._builder.constant(-1, "u64"), 0)
        if self._waves > 1:  # They must all get the same mask.
            is_alike = self._width <= WAVE_SIZE and comparison.difference.down.number in (None, 0)
            self.guards.append(agrees | comparison.difference.down.eq(0) if is_alike else agrees)
            if not is_alike:
                return every
        signs = sum(comparison.test(sign, 0) << sign + 1 for sign in (-1, 0, 1))
        before, differs, after = build.name(), build.name(), build.name()
        terms = ", ".join(term.typed() for term in comparison.difference)
        build.declarations.add(
            "declare i64 @lanes_with_sign(i32, i64, i64, i64, i32) nounwind willreturn memory(none)"
        )
        build.uniform += [f"br label {before}", f"{before[1:]}:"]
        build.uniform += [f"br {agrees.typed()}, label {after}, label {differs}", f"{differs[1:]}:"]
        some = build.line(f"call i64 @lanes_with_sign(i32 {self._width}, {terms}, i32 {signs})")
        build.uniform += [f"br label {after}", f"{after[1:]}:"]
        return build.value("u64", f"phi i64 [{every.ref}, {before}], [{some}, {differs}]")

    def either(self, first: Affine, second: Affine) -> Affine:
        """An OR, in which no bit that differs between the lanes of one may ever be set in the other."""
        one, other = self._moving_bits(first), self._moving_bits(second)
        if not (first.is_uniform and second.is_uniform):
            self.guards.append((one & (other | second.base) | other & first.base).eq(0))
        return first.plus(second)._replace(base=first.base | second.base)

    def _moving_bits(self, word: Affine) -> Value:
        """From the lowest bit of its strides to the highest in which its bounds differ."""
        if word.is_uniform:
            return word.base.like(0)
        least, most = self.bounds(self.exact(word))
        strides, highest = word.across | word.down, call("ctlz", (least ^ most) | 1, flag=True)
        return (least.like(-1).view("u64") >> highest).to("u32") & (strides | -strides)


def _key(word: Affine, type_: str) -> tuple[str, ...]:
    return type_, *(term.ref for term in word)


def _masked(algebra: Algebra, a: Affine, b: Affine) -> Affine:
    """An AND with one run of bits."""
    mask, word = (a.number, b) if a.is_uniform else (b.number, a)
    lowest = mask & -mask
    if not mask or mask + lowest & mask:
        raise NotAffineError
    if mask.bit_length() < 32:
        word = algebra.split(word, mask.bit_length())[0]
    return word.minus(algebra.split(word, lowest.bit_length() - 1)[0]) if lowest > 1 else word


def _shifted_right(type_: str, algebra: Algebra, count: Affine, a: Affine) -> Affine:
    return algebra.split(a, count.number % 32, type_)[1] if count.number % 32 else a


def _field(algebra: Algebra, a: Affine, offset: Affine, width: Affine) -> Affine:
    mask = Affine.uniform(a.base.like((1 << width.number % 32) - 1))
    return _masked(algebra, mask, _shifted_right("u32", algebra, offset, a))


def _with_carry(
    sign: int, algebra: Algebra, a: Affine, b: Affine, carry: Value | None = None
) -> tuple[Affine, Value]:
    addend = algebra.exact(b) if carry is None else algebra.exact(b).plus(Affine.uniform(carry.to("i64")))
    low, high = algebra.words(algebra.exact(a).plus(addend) if sign > 0 else algebra.exact(a).minus(addend))
    return low, high.base.ne(0)


def _product(type_: str, algebra: Algebra, a: Affine, b: Affine) -> Affine:
    """Exact. A factor below 2^30 keeps it, and any sum with it, away from 2^63."""
    varying, uniform = (b, a) if a.is_uniform else (a, b)
    return algebra.exact(varying, type_[0] + str(min(int(type_[1:]), 30))).times(
        algebra.exact(uniform, type_)
    )


def _multiply_add_24(type_: str, algebra: Algebra, a: Affine, b: Affine, *addend: Affine) -> Affine:
    algebra.exact(a, type_)
    algebra.exact(b, type_)
    return a.times(b).plus(*addend)


def _multiply_add_wide(
    type_: str, algebra: Algebra, a: Affine, b: Affine, low: Affine, high: Affine
) -> tuple[Affine, ...]:
    return algebra.words(_product(type_, algebra, a, b).plus(algebra.wide(low, high)))


def _shifted_wide(algebra: Algebra, count: Affine, low: Affine, high: Affine) -> Affine:
    if count.number > 16:
        raise NotAffineError
    if count.number:
        algebra.guards.append((high.value + (1 << 12)) < 1 << 13)
    return algebra.wide(low, high).shifted(count)


def _shift_and_add_wide(
    algebra: Algebra, low: Affine, high: Affine, count: Affine, *addend: Affine
) -> tuple[Affine, ...]:
    shifted = _shifted_wide(algebra, Affine.uniform(count.value & 7), low, high)
    return algebra.words(shifted.plus(algebra.wide(*addend)))


def _comparison(test: Callable[[Any, int], Any], type_: str, algebra: Algebra, *words: Affine) -> Comparison:
    if len(words) == 2:
        return Comparison(test, algebra.exact(words[0], type_).minus(algebra.exact(words[1], type_)))
    if type_[0] == "u":
        algebra.guards += [high.value.view("i32") >= 0 for high in words[1::2]]
    return Comparison(test, algebra.wide(*words[:2]).minus(algebra.wide(*words[2:])))


def _choose(_: Algebra, a: Affine, b: Affine, second: Value) -> Affine:
    return Affine(*(x if x.ref == y.ref else select(second, y, x) for x, y in zip(a, b, strict=True)))


def _extreme(test: Callable[[Any, int], Any], type_: str, algebra: Algebra, a: Affine, b: Affine) -> Affine:
    comparison = _comparison(test, type_, algebra, a, b)
    algebra.guards.append(algebra.agreement(comparison))
    return _choose(algebra, b, a, comparison.first)


_TESTS = {name: getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne")}
_TESTS_OF_VALUES: dict[Any, Callable[[Value, int], Value]] = {operator.eq: Value.eq, operator.ne: Value.ne}

LOW_PRODUCT = "v_mad_u64_u32 without its high word"

# A function takes the algebra and the words of its operands. It may leave out a carry that nothing reads.
OPERATIONS: dict[str, Callable[..., Any]] = {
    LOW_PRODUCT: lambda _, a, b, c: a.times(b).plus(c),
    **table(
        {
            "v_mov_b32": lambda _, a: a,
            "v_mov_b64": lambda _, low, high: (low, high),
            "v_not_b32": lambda _, a: Affine.uniform(a.base.like(-1)).minus(a),
            "v_add{,3}_u32": lambda _, a, *rest: a.plus(*rest),
            "v_sub_u32": lambda _, a, b: a.minus(b),
            "v_subrev_u32": lambda _, a, b: b.minus(a),
            "v_mul_lo_u32": lambda _, a, b: a.times(b),
            "v_lshlrev_b32": lambda _, count, a: a.shifted(count),
            "v_lshl_add_u32": lambda _, a, count, b: a.shifted(count).plus(b),
            "v_add_lshl_u32": lambda _, a, b, count: a.plus(b).shifted(count),
            "v_or{,3}_b32": lambda algebra, *words: functools.reduce(algebra.either, words),
            "v_lshl_or_b32": lambda algebra, a, count, b: algebra.either(a.shifted(count), b),
            "v_and_or_b32": lambda algebra, a, mask, b: algebra.either(_masked(algebra, a, mask), b),
            "v_and_b32": _masked,
            "v_bfe_u32": _field,
            "v_cndmask_b32": _choose,
            "v_lshrrev_b32": functools.partial(_shifted_right, "u32"),
            "v_ashrrev_i32": functools.partial(_shifted_right, "i32"),
            "v_lshlrev_b64": lambda algebra, *words: algebra.words(_shifted_wide(algebra, *words)),
            "v_lshl_add_u64": _shift_and_add_wide,
            "v_add{,c}_co_u32": functools.partial(_with_carry, 1),
            "v_sub{,b}_co_u32": functools.partial(_with_carry, -1),
            "v_sub{,b}rev_co_u32": lambda algebra, a, b, *carry: _with_carry(-1, algebra, b, a, *carry),
            **{f"v_m{{ul,ad}}_{s}32_{s}24": functools.partial(_multiply_add_24, f"{s}24") for s in "ui"},
            **{f"v_mad_{s}64_{s}32": functools.partial(_multiply_add_wide, f"{s}32") for s in "ui"},
            **{f"v_min_{s}32": functools.partial(_extreme, operator.le, f"{s}32") for s in "ui"},
            **{f"v_max_{s}32": functools.partial(_extreme, operator.ge, f"{s}32") for s in "ui"},
            **{
                f"v_cmp_{name}_{s}{{32,64}}": functools.partial(_comparison, test, f"{s}32")
                for name, test in _TESTS.items()
                for s in "ui"
            },
        }
    ),
}
