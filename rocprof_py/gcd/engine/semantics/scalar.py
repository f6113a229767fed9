"""The scalar ALU. A second result is SCC."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable

from rocprof_py.gcd.engine.ir import Value, call, select
from rocprof_py.gcd.engine.layout import VSKIP_BIT
from rocprof_py.gcd.engine.semantics import bits
from rocprof_py.gcd.engine.semantics.table import Semantics, table

_LOGIC: dict[str, Callable[[Value, Value], Value]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "andn1": lambda a, b: ~a & b,
    "andn2": lambda a, b: a & ~b,
    "orn1": lambda a, b: ~a | b,
    "orn2": lambda a, b: a | ~b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
}


def _flagged(function: Callable[..., Value]) -> Semantics:
    """SCC says whether the result is not zero."""

    def semantics(*operands: Value) -> tuple[Value, Value]:
        result = function(*operands)
        return result, result.ne(0)

    return semantics


def _changing_exec(logic: Callable[[Value, Value], Value], *, save: bool) -> Semantics:
    def semantics(mask: Value, old: Value) -> tuple[Value, Value, Value]:
        new = logic(mask, old)
        return old if save else new, new, new.ne(0)

    return semantics


def _add_signed(a: Value, b: Value) -> tuple[Value, Value]:
    total = a + b
    return total, (total ^ a) & (total ^ b) < 0


def _subtract_signed(a: Value, b: Value) -> tuple[Value, Value]:
    difference = a - b
    return difference, (a ^ b) & (difference ^ a) < 0


def _shift_and_add(count: int, a: Value, b: Value) -> tuple[Value, Value]:
    low, high = ((a.to("u64") << count) + b.to("u64")).halves()
    return low, high.ne(0)


def _any_in_quad(value: Value) -> Value:
    """The lowest bit of each group of four says whether any of them is set."""
    return (value | value >> 1 | value >> 2 | value >> 3) & 0x1111_1111_1111_1111


def _quad_mask(value: Value) -> Value:
    quads = _any_in_quad(value)
    return functools.reduce(operator.or_, (quads.field(4 * n, 1) << n for n in range(value.bits // 4)))


def _replicate(value: Value) -> Value:
    wide = value.to("u64")
    return functools.reduce(operator.or_, (wide.field(n, 1) << 2 * n for n in range(32))) * 3


TABLE = table(
    {
        **{f"s_{name}_b{{32,64}}": _flagged(logic) for name, logic in _LOGIC.items()},
        **{f"s_{name}_saveexec_b64": _changing_exec(logic, save=True) for name, logic in _LOGIC.items()},
        **{f"s_{name}_wrexec_b64": _changing_exec(_LOGIC[name], save=False) for name in ("andn1", "andn2")},
        **{f"s_lshl{n}_add_u32": functools.partial(_shift_and_add, n) for n in range(1, 5)},
        "s_mov_b{32,64} s_movk_i32": lambda a: a,
        "s_cmov_b{32,64} s_cmovk_i32": lambda a, scc, old: select(scc, a, old),
        "s_cselect_b{32,64}": lambda a, b, scc: select(scc, a, b),
        "s_add_u32 s_addc_u32": bits.add_with_carry,
        "s_sub_u32 s_subb_u32": bits.subtract_with_borrow,
        "s_add_i32 s_addk_i32": _add_signed,
        "s_sub_i32": _subtract_signed,
        "s_mul_i32 s_mulk_i32": operator.mul,
        "s_mul_hi_{u,i}32": bits.high_product,
        "s_min_{u,i}32": lambda a, b: (select(a < b, a, b), a < b),
        "s_max_{u,i}32": lambda a, b: (select(a > b, a, b), a > b),
        "s_abs_i32": _flagged(abs),
        "s_absdiff_i32": _flagged(lambda a, b: abs(a - b)),
        "s_not_b{32,64}": _flagged(operator.invert),
        "s_lshl_b{32,64}": _flagged(operator.lshift),
        "s_lshr_b{32,64} s_ashr_i{32,64}": _flagged(operator.rshift),
        "s_bfm_b32": lambda width, offset: bits.ones(width, width) << offset,
        "s_bfm_b64": lambda width, offset: bits.ones(width.to("u64"), width) << offset,
        "s_bfe_{u,i}{32,64}": _flagged(lambda a, field: bits.extract(a, field, field.field(16, 7))),
        "s_brev_b{32,64}": lambda a: call("bitreverse", a),
        "s_bcnt0_i32_b{32,64}": _flagged(lambda a: bits.population(~a)),
        "s_bcnt1_i32_b{32,64}": _flagged(bits.population),
        "s_ff0_i32_b{32,64}": lambda a: bits.first_one(~a),
        "s_ff1_i32_b{32,64}": bits.first_one,
        "s_flbit_i32_b{32,64}": bits.leading_zeros,
        "s_flbit_i32{,_i64}": bits.leading_signs,
        "s_sext_i32_i8": lambda a: a.field(0, 8),
        "s_sext_i32_i16": lambda a: a.field(0, 16),
        "s_bitset0_b{32,64}": lambda position, old: old & ~(old.like(1) << position),
        "s_bitset1_b{32,64}": lambda position, old: old | old.like(1) << position,
        "s_bitcmp0_b{32,64}": lambda a, position: (a >> position & 1).eq(0),
        "s_bitcmp1_b{32,64}": lambda a, position: (a >> position & 1).eq(1),
        "s_wqm_b{32,64}": _flagged(lambda a: _any_in_quad(a) * 15),
        "s_quadmask_b{32,64}": _flagged(_quad_mask),
        "s_bitreplicate_b64_b32": _replicate,
        "s_pack_ll_b32_b16": bits.pack,
        "s_pack_lh_b32_b16": lambda a, b: bits.pack(a, b >> 16),
        "s_pack_hh_b32_b16": lambda a, b: bits.pack(a >> 16, b >> 16),
        "s_setvskip": lambda a, bit, mode: select((a >> bit & 1).eq(1), mode | VSKIP_BIT, mode & ~VSKIP_BIT),
        "s_set_gpr_idx_idx": lambda index, m0: m0 & ~0xFF | index & 0xFF,
        "s_set_gpr_idx_on": lambda index, mode, m0: m0 & ~0xF0FF | index & 0xFF | (mode & 15) << 12,
        "s_set_gpr_idx_mode": lambda mode, m0: m0 & ~0xF000 | (mode & 15) << 12,
    }
)
