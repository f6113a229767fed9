"""Operand and result modifiers, float modes and division.

Expected values are worked out by hand or by NumPy.
"""

import numpy as np
import pytest

from rocprof_py.gcd.engine import flow
from tests.gcd.assembly import TIERS, run
from validation.machine import Machine

INF, NAN = np.inf, np.nan


def f32(value):
    return int(np.float32(value).view(np.uint32))


def f16(low, high=0):
    return int(np.array([low, high], np.float16).view(np.uint32)[0])


def evaluate(cases, **directives):
    """Each case is an instruction that leaves v4, and the values of v1 to v4 before it."""
    lines = []
    for index, (instruction, values, _) in enumerate(cases):
        lines += [f"v_mov_b32 v{n}, {value % 2**32:#x}" for n, value in enumerate((*values, 0, 0, 0)[:4], 1)]
        lines += [*instruction.split(";"), f"global_store_dword v0, v4, s[10:11] offset:{4 * index}"]
    results = run("\n".join(lines), threads=1, words=len(cases), **directives)
    got = [(case[0], hex(result)) for case, result in zip(cases, results.tolist(), strict=True)]
    assert got == [(instruction, hex(expected % 2**32)) for instruction, _, expected in cases]


def sdwa(dst="DWORD", unused="PAD", src0="DWORD", src1="DWORD"):
    return f"dst_sel:{dst} dst_unused:UNUSED_{unused} src0_sel:{src0} src1_sel:{src1}"


def test_sdwa_selects_extends_and_inserts():
    values = (0x80F1_0203, 0x0001_0005, 0, 0xAABB_CCDD)
    evaluate(
        [
            (f"v_add_u32_sdwa v4, v1, v2 {sdwa(src0='BYTE_2', src1='WORD_0')}", values, 0xF6),
            (f"v_add_u32_sdwa v4, sext(v1), v2 {sdwa(src0='BYTE_3', src1='WORD_1')}", values, -127),
            (f"v_add_u32_sdwa v4, v1, v2 {sdwa('BYTE_1', 'PAD')}", values, 0x0800),
            (f"v_add_u32_sdwa v4, v1, v2 {sdwa('BYTE_1', 'SEXT', 'BYTE_2')}", values, 0xFFFF_F600),
            (f"v_add_u32_sdwa v4, v1, v2 {sdwa('WORD_1', 'PRESERVE')}", values, 0x0208_CCDD),
            (
                f"s_mov_b32 s20, 0x700; v_sub_u32_sdwa v4, s20, v2 {sdwa(src0='BYTE_1', src1='BYTE_0')}",
                values,
                2,
            ),
            (
                f"v_mul_f16_sdwa v4, -v1, |v2| {sdwa('WORD_1', src0='WORD_1')}",
                (f16(9, 3), f16(-2)),
                f16(0, -6),
            ),
            (
                "v_cmp_gt_u32_sdwa s[20:21], v1, v2 src0_sel:BYTE_1 src1_sel:BYTE_2; v_mov_b32 v4, s20",
                values,
                1,
            ),
        ]
    )


def test_negation_clamping_and_halves():
    evaluate(
        [
            ("v_fma_f32 v4, -|v1|, v2, -v3", (f32(2), f32(3), f32(1)), f32(-7)),
            ("v_cndmask_b32 v4, v1, -v2, exec", (0, f32(3)), f32(-3)),
            ("v_add_f32 v4, v1, v2 clamp", (f32(0.75), f32(0.5)), f32(1)),
            ("v_add_f32 v4, v1, v2 clamp", (f32(NAN), f32(0.5)), 0),
            ("v_add_u32 v4, v1, v2 clamp", (-5, 9), -1),
            ("v_sub_u32 v4, v1, v2 clamp", (5, 9), 0),
            ("v_add_i32 v4, v1, v2 clamp", (-(2**31), -1), -(2**31)),
            ("v_sub_i16 v4, v1, v2 clamp", (0x7FFF, -1, 0, 0x1234_0000), 0x1234_7FFF),
            ("v_mad_i32_i24 v4, v1, v2, v3 clamp", (0x7F_FFFF, 0x7F_FFFF, 1), 2**31 - 1),
            ("v_dot4_i32_i8 v4, v1, v2, v3 clamp", (0x7F7F_7F7F, 0x8080_8080, 5 - 2**31), -(2**31)),
            ("v_mad_u16 v4, v1, v2, v3 op_sel:[1,0,1,1]", (0x3_0009, 0x7_0005, 0x2_0000, 0xBEEF), 0x11_BEEF),
            ("v_cmp_class_f32 vcc, -v1, 4; v_mov_b32 v4, vcc_lo", (f32(INF),), 1),
            ("v_add_f16 v4, 0.5, v1", (f16(2, 7),), f16(2.5)),
        ]
    )


def test_packed_and_mixed_operands():
    pairs = (f16(2, 3), f16(5, 7), f16(1, 0.5), 0xAAAA_BBBB)
    evaluate(
        [
            ("v_pk_fma_f16 v4, v1, v2, v3 op_sel:[1,0,0] op_sel_hi:[0,1,1]", pairs, f16(16, 14.5)),
            ("v_pk_mul_f16 v4, v1, v2 neg_lo:[1,0] neg_hi:[1,1]", pairs, f16(-10, 21)),
            ("v_pk_add_f16 v4, v1, 1.0 op_sel_hi:[1,0]", pairs, f16(3, 4)),
            ("v_pk_add_u16 v4, v1, v2 clamp", (0xFFF0_0001, 0x0020_0002), 0xFFFF_0003),
            ("v_pk_add_f32 v[4:5], v[2:3], v[2:3] op_sel:[1,0] neg_lo:[0,1]", (0, f32(1), f32(8)), f32(7)),
            ("v_pk_mul_f32 v[6:7], v[2:3], 2.0 op_sel_hi:[1,0]; v_mov_b32 v4, v7", (0, 0, f32(8)), f32(16)),
            ("v_pk_mov_b32 v[4:5], v[2:3], v[0:1] op_sel:[1,1]; v_sub_u32 v4, v4, v5", (3, 5, 10), 7),
            (
                "v_fma_mix_f32 v4, -v1, v2, v3 op_sel:[1,0,0] op_sel_hi:[1,1,0]",
                (*pairs[:2], f32(0.25)),
                f32(-14.75),
            ),
            ("v_fma_mixlo_f16 v4, v1, v2, 1.0 op_sel_hi:[1,1,0]", pairs, 0xAAAA_0000 | f16(11)),
            ("v_fma_mixhi_f16 v4, v1, v2, v3 op_sel_hi:[1,1,1]", pairs, f16(0, 11) | 0xBBBB),
            ("v_dot2_f32_f16 v4, v1, v2, 1.0 neg_hi:[0,1,0]", pairs, f32(-10)),
        ]
    )


def test_accumulation_registers_and_indexing():
    evaluate(
        [
            ("v_accvgpr_write_b32 a3, v1; v_accvgpr_mov_b32 a1, a3; v_accvgpr_read_b32 v4, a1", (42,), 42),
            ("v_accvgpr_write_b32 a2, 7; v_mov_b32 v4, v66", (), 7),  # They follow the 64 architectural ones.
            ("v_swap_b32 v1, v4; v_sub_u32 v4, v4, v1", (9, 0, 0, 2), 7),
            ("s_set_gpr_idx_on 2, gpr_idx(SRC0); v_mov_b32 v4, v1; s_set_gpr_idx_off", (1, 2, 3), 3),
            (
                "s_set_gpr_idx_on 0, gpr_idx(DST); s_set_gpr_idx_idx 2;"
                "v_add_u32 v2, v1, v1; s_set_gpr_idx_off",
                (8,),
                16,
            ),
            ("s_mov_b32 s23, 5; s_mov_b32 m0, 3; s_movrels_b32 s20, s20; v_mov_b32 v4, s20", (), 5),
            ("s_mov_b32 m0, 2; s_movreld_b64 s[20:21], -3; v_mov_b32 v4, s23", (), -1),
        ]
    )


def test_denormal_modes():
    tiny, half = (1, f32(1)), (f32(2.0**-126), f32(0.5))
    mode = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), {}; v_mul_f32 v4, v1, v2"
    evaluate([("v_mul_f32 v4, v1, v2", tiny, 1), ("v_mul_f32 v4, v1, v2", half, 1 << 22)])
    evaluate([("v_mul_f32 v4, v1, v2", values, 0) for values in (tiny, half)], float_denorm_mode_32=0)
    evaluate([("v_mul_f16 v4, v1, v2", (1, f16(1024)), 0)], float_denorm_mode_16_64=0)
    evaluate(
        [
            (mode.format(1), (1, f32(2.0**40)), f32(2.0**-109)),
            (mode.format(1), half, 0),
            (mode.format(2), (1, f32(2.0**40)), 0),
            (mode.format(2), half, 1 << 22),
            ("s_getreg_b32 s20, hwreg(HW_REG_MODE, 4, 4); v_mov_b32 v4, s20", (), 0b1110),
        ]
    )


def test_output_modifier_needs_the_old_modes():
    instruction = "v_add_f32 v4, v1, v1 mul:4"
    evaluate([(instruction, (f32(1),), f32(2))])
    evaluate([(instruction, (f32(1),), f32(8))], float_denorm_mode_32=0, ieee_mode=0)


def test_rounding_modes():
    mode = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 2), {}; v_add_f32 v4, v1, v2"
    little = 0.75 * 2.0**-23
    evaluate(
        [
            (mode.format(number), (f32(sign), f32(sign * little)), f32(sign) + away[sign < 0])
            for number, away in enumerate(((1, 1), (1, 0), (0, 1), (0, 0)))
            for sign in (1, -1)
        ]
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize(
    ("name", "type_"), [("float", np.float32), ("double", np.float64), ("_Float16", np.float16)]
)
@pytest.mark.parametrize("is_simplified", [True, False])
def test_division_is_correctly_rounded_over_the_whole_range(tier, name, type_, is_simplified, monkeypatch):
    if not is_simplified:
        monkeypatch.setattr(flow, "simplify_divisions", lambda steps: None)
    info, random, count = np.finfo(type_), np.random.default_rng(1), 1 << 16
    edges = np.array(
        [0, -0.0, 1, 3, INF, -INF, NAN, info.max, info.tiny, info.smallest_subnormal, info.max / 3], type_
    )
    a, b = np.frombuffer(random.bytes(2 * count * info.dtype.itemsize), type_).reshape(2, count).copy()
    a[: edges.size**2], b[: edges.size**2] = np.repeat(edges, edges.size), np.tile(edges, edges.size)
    a[-8192:] = b[-8192:] * (info.tiny * random.random(8192)).astype(type_)  # Quotients among the denormals.
    a[-16384:-8192], b[-16384:-8192] = random.normal(size=(2, 8192))
    machine, entry = Machine(tier=tier), f"divide{is_simplified}"  # The cache keeps the two apart by name.
    source = f"""extern "C" __global__ void {entry}({name}* a, {name}* b) {{
      int i = blockIdx.x * 256 + threadIdx.x;
      a[i] /= b[i];
    }}"""
    quotients = machine.array(a)
    kernel = machine.compile(source).kernels[entry]
    routines = machine.gcd.program(kernel).tables.routines
    assert any("v_quotient" in routine for routine in routines) == (is_simplified and type_ != np.float16)
    machine.launch(kernel, count // 256, 256, quotients, machine.array(b))
    np.testing.assert_array_equal(quotients, a / b)
    np.testing.assert_array_equal(np.signbit(quotients)[quotients == 0], np.signbit(a / b)[quotients == 0])
