"""Vector integer and bit instructions.

With the clamp modifier the operands arrive widened to i64 and the result is saturated afterwards, so the
functions of opcodes that allow it hold at any width.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable

from rocprof_py.gcd.engine.ir import Value, clamp, join, maximum, minimum, select
from rocprof_py.gcd.engine.ir import call as intrinsic
from rocprof_py.gcd.engine.semantics import bits
from rocprof_py.gcd.engine.semantics.bits import signed, unsigned
from rocprof_py.gcd.engine.semantics.table import Semantics, table


def _total(values: Iterable[Value]) -> Value:
    return functools.reduce(operator.add, values)


def _elements(value: Value, width: int) -> list[Value]:
    return [value.field(offset, width) for offset in range(0, 32, width)]


def _u24(value: Value) -> Value:
    return value & 0xFF_FFFF


def _i24(value: Value) -> Value:
    return signed(value).field(0, 24)


def _multiply_add_wide(a: Value, b: Value, c: Value) -> tuple[Value, Value]:
    """The second result is bit 64 of the exact sum."""
    product = a.to(c.type) * b.to(c.type)
    total, carry = bits.add_with_carry(unsigned(product), unsigned(c))
    return total, carry ^ (product ^ c < 0) if c.type == "i64" else carry


def _dot(width: int, *, is_signed: bool) -> Semantics:
    def semantics(a: Value, b: Value, c: Value) -> Value:
        first, second = (_elements(signed(v) if is_signed else unsigned(v), width) for v in (a, b))
        return c + _total(x.to(c.type) * y.to(c.type) for x, y in zip(first, second, strict=True))

    return semantics


def _distance(a: Value, b: Value) -> Value:
    return maximum(a, b) - minimum(a, b)


def _sum_of_distances(a: Value, b: Value, width: int = 8, *, masked: bool = False) -> Value:
    """With `masked`, a zero element of the reference `b` does not count."""
    pairs = zip(_elements(unsigned(a), width), _elements(unsigned(b), width), strict=True)
    return _total(select(y.eq(0), 0, _distance(x, y)) if masked else _distance(x, y) for x, y in pairs)


def _sliding_distances(window: Value, reference: Value, *, masked: bool) -> list[Value]:
    return [_sum_of_distances((window >> 8 * n).to("u32"), reference, masked=masked) for n in range(4)]


def _quad_distances_packed(window: Value, reference: Value, sums: Value, *, masked: bool) -> Value:
    before = [element for half in sums.halves() for element in _elements(half, 16)]
    after = list(map(operator.add, _sliding_distances(window, reference, masked=masked), before))
    return join(bits.pack(*after[:2]), bits.pack(*after[2:]))


def _quad_distances(window: Value, reference: Value, *sums: Value) -> tuple[Value, ...]:
    return tuple(map(operator.add, _sliding_distances(window, reference, masked=True), sums))


def _average_bytes(a: Value, b: Value, rounding: Value) -> Value:
    triples = zip(_elements(a, 8), _elements(b, 8), _elements(rounding, 8), strict=True)
    return _total(((x + y + (r & 1)) >> 1) << 8 * n for n, (x, y, r) in enumerate(triples))


def _permute(high: Value, low: Value, selectors: Value) -> Value:
    def byte(selector: Value) -> Value:
        data = select(selector < 4, low, high) >> selector * 8 & 0xFF
        sign = (select(selector < 10, low, high) >> (selector & 1) * 16 + 15 & 1) * 0xFF
        return select(selector < 8, data, select(selector < 12, sign, select(selector.eq(12), 0, 0xFF)))

    return _total(byte(selector) << 8 * n for n, selector in enumerate(_elements(selectors, 8)))


def _count_below_low(mask: Value, base: Value, lane: Value) -> Value:
    return bits.population(mask & select(lane < 32, bits.ones(mask, lane), -1)) + base


def _count_below_high(mask: Value, base: Value, lane: Value) -> Value:
    return bits.population(mask & select(lane < 32, 0, bits.ones(mask, lane))) + base


def median(a: Value, b: Value, c: Value) -> Value:
    return maximum(minimum(a, b), minimum(maximum(a, b), c))


def _saturate_bytes(pair: Value) -> Value:
    low, high = (clamp(half, 0, 255) for half in _elements(signed(pair), 16))
    return low | high << 8


TABLE = table(
    {
        "v_mov_b{32,64} v_accvgpr_{mov,read,write}_b32 v_pk_mov_b32": lambda a: a,
        "v_cndmask_b32": lambda a, b, mask: select(mask, b, a),
        "v_add_{u,i}{16,32} v_pk_add_{u,i}16": operator.add,
        "v_sub_{u,i}{16,32} v_pk_sub_{u,i}16": operator.sub,
        "v_subrev_u{16,32}": lambda a, b: b - a,
        "v_add_co_u32 v_addc_co_u32": bits.add_with_carry,
        "v_sub_co_u32 v_subb_co_u32": bits.subtract_with_borrow,
        "v_subrev_co_u32 v_subbrev_co_u32": lambda a, b, *borrow: bits.subtract_with_borrow(b, a, *borrow),
        "v_add3_u32": lambda a, b, c: a + b + c,
        "v_mul_lo_u{16,32} v_pk_mul_lo_u16": operator.mul,
        "v_mul_hi_{u,i}32": bits.high_product,
        "v_mul_u32_u24": lambda a, b: _u24(a) * _u24(b),
        "v_mul_i32_i24": lambda a, b: _i24(a) * _i24(b),
        "v_mul_hi_u32_u24": lambda a, b: bits.high_product(_u24(a), _u24(b)),
        "v_mul_hi_i32_i24": lambda a, b: bits.high_product(_i24(a), _i24(b)),
        "v_mad_u32_u24": lambda a, b, c: _u24(a) * _u24(b) + c,
        "v_mad_i32_i24": lambda a, b, c: _i24(a) * _i24(b) + c,
        "v_{,pk_}mad_{u,i}16 v_mad_legacy_{u,i}16 v_mad_u32_u16 v_mad_i32_i16": lambda a, b, c: a * b + c,
        "v_mad_u64_u32 v_mad_i64_i32": _multiply_add_wide,
        "v_min_{u,i}{16,32} v_pk_min_{u,i}16": minimum,
        "v_max_{u,i}{16,32} v_pk_max_{u,i}16": maximum,
        "v_min3_{u,i,f}{16,32}": lambda a, b, c: minimum(minimum(a, b), c),
        "v_max3_{u,i,f}{16,32}": lambda a, b, c: maximum(maximum(a, b), c),
        "v_med3_{u,i}{16,32}": median,
        "v_and_b32": operator.and_,
        "v_or_b32": operator.or_,
        "v_xor_b32": operator.xor,
        "v_xnor_b32": lambda a, b: ~(a ^ b),
        "v_not_b32": operator.invert,
        "v_or3_b32": lambda a, b, c: a | b | c,
        "v_and_or_b32": lambda a, b, c: a & b | c,
        "v_xad_u32": lambda a, b, c: (a ^ b) + c,
        "v_lshlrev_b{32,64}": lambda count, a: a << count,
        "v_lshrrev_b{32,64} v_ashrrev_i{32,64}": lambda count, a: a >> count,
        "v_{,pk_}lshlrev_b16": lambda count, a: a << (count & 15),
        "v_{,pk_}lshrrev_b16 v_{,pk_}ashrrev_i16": lambda count, a: a >> (count & 15),
        "v_lshl_add_u32": lambda a, count, c: (a << count) + c,
        "v_lshl_add_u64": lambda a, count, c: (a << (count & 7)) + c,
        "v_lshl_or_b32": lambda a, count, c: a << count | c,
        "v_add_lshl_u32": lambda a, b, count: (a + b) << count,
        "v_alignbit_b32": lambda high, low, count: intrinsic("fshr", high, low, count),
        "v_alignbyte_b32": lambda high, low, count: intrinsic("fshr", high, low, count << 3),
        "v_bfe_u32": lambda a, offset, width: a >> offset & bits.ones(a, width),
        "v_bfe_i32": lambda a, offset, width: bits.extract(a, offset, width & 31),
        "v_bfi_b32": lambda mask, a, b: mask & a | ~mask & b,
        "v_bfm_b32": lambda width, offset: bits.ones(width, width) << offset,
        "v_bfrev_b32": lambda a: intrinsic("bitreverse", a),
        "v_bcnt_u32_b32": lambda a, base: bits.population(a) + base,
        "v_ffbh_u32": bits.leading_zeros,
        "v_ffbh_i32": bits.leading_signs,
        "v_ffbl_b32": bits.first_one,
        "v_mbcnt_lo_u32_b32": _count_below_low,
        "v_mbcnt_hi_u32_b32": _count_below_high,
        "v_perm_b32": _permute,
        "v_lerp_u8": _average_bytes,
        "v_sad_u8": lambda a, b, c: c + _sum_of_distances(a, b).to(c.type),
        "v_sad_hi_u8": lambda a, b, c: c + (_sum_of_distances(a, b) << 16).to(c.type),
        "v_sad_u16": lambda a, b, c: c + _sum_of_distances(a, b, 16).to(c.type),
        "v_sad_u32": lambda a, b, c: c + _distance(a, b),
        "v_msad_u8": lambda a, b, c: c + _sum_of_distances(a, b, masked=True).to(c.type),
        "v_qsad_pk_u16_u8": functools.partial(_quad_distances_packed, masked=False),
        "v_mqsad_pk_u16_u8": functools.partial(_quad_distances_packed, masked=True),
        "v_mqsad_u32_u8": _quad_distances,
        "v_dot2{,c}_i32_i16": _dot(16, is_signed=True),
        "v_dot4{,c}_i32_i8": _dot(8, is_signed=True),
        "v_dot8{,c}_i32_i4": _dot(4, is_signed=True),
        "v_dot2_u32_u16": _dot(16, is_signed=False),
        "v_dot4_u32_u8": _dot(8, is_signed=False),
        "v_dot8_u32_u4": _dot(4, is_signed=False),
        "v_sat_pk_u8_i16": _saturate_bytes,
        "v_cvt_pk_u16_u32": lambda a, b: bits.pack(minimum(a, 0xFFFF), minimum(b, 0xFFFF)),
        "v_cvt_pk_i16_i32": lambda a, b: bits.pack(clamp(a, -0x8000, 0x7FFF), clamp(b, -0x8000, 0x7FFF)),
    }
)
