"""Bit manipulation that the scalar and vector units share."""

from __future__ import annotations

from rocprof_py.gcd.engine.ir import Value, call, minimum, select


def signed(value: Value) -> Value:
    return value.view(f"i{value.bits}")


def unsigned(value: Value) -> Value:
    return value.view(f"u{value.bits}")


def ones(like: Value, width: Value) -> Value:
    """A mask of `width` bits, the width taken modulo the size of the type."""
    return (like.like(1) << width) - 1


def extract(value: Value, offset: Value, width: Value) -> Value:
    """A bit field, extended as the value's signedness says. A width of zero gives zero."""
    spare = value.bits - minimum(width, value.bits)
    return select(width.eq(0), 0, ((value >> offset) << spare) >> spare)


def population(value: Value) -> Value:
    return call("ctpop", value).to("u32")


def first_one(value: Value) -> Value:
    """The position of the lowest set bit, or -1."""
    return select(value.eq(0), -1, call("cttz", value, flag=True).to("u32"))


def leading_zeros(value: Value) -> Value:
    """The zeros above the highest set bit, or -1."""
    return select(value.eq(0), -1, call("ctlz", value, flag=True).to("u32"))


def leading_signs(value: Value) -> Value:
    return leading_zeros(value ^ value >> value.bits - 1)


def high_product(a: Value, b: Value) -> Value:
    wide = a.type[0] + "64"
    return (a.to(wide) * b.to(wide)).halves()[1]


def add_with_carry(a: Value, b: Value, carry: Value | None = None) -> tuple[Value, Value]:
    total = a + b
    if carry is None:
        return total, total < a
    return total + carry.to(a.type), (total < a) | (carry & total.eq(-1))


def subtract_with_borrow(a: Value, b: Value, borrow: Value | None = None) -> tuple[Value, Value]:
    if borrow is None:
        return a - b, a < b
    return a - b - borrow.to(a.type), (a < b) | (borrow & a.eq(b))


def pack(low: Value, high: Value) -> Value:
    return unsigned(low) & 0xFFFF | unsigned(high) << 16
