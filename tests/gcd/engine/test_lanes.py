"""Instructions that move data between lanes, and the matrix instructions."""

import re

import numpy as np
import pytest

from rocprof_py.gcd.isa.opcodes import opcodes
from tests.gcd.assembly import run

LANES = np.arange(64)
PARTIAL = 0xFFFF_0FF7_FFFE_7FFF
OLD = 999

# The lane that feeds each lane of a row of 16, or of the wave; None where there is none.
ROW = list(range(16))
ROW_CONTROLS = {
    "quad_perm:[2,2,0,1]": [4 * quad + n for quad in range(4) for n in (2, 2, 0, 1)],
    "row_shl:3": ROW[3:] + [None] * 3,
    "row_shr:5": [None] * 5 + ROW[:-5],
    "row_ror:2": ROW[-2:] + ROW[:-2],
    "row_mirror": ROW[::-1],
    "row_half_mirror": ROW[7::-1] + ROW[:7:-1],
    "row_newbcast:6": [6] * 16,
}
CONTROLS = {
    **{
        name: [n if n is None else row + n for row in range(0, 64, 16) for n in order]
        for name, order in ROW_CONTROLS.items()
    },
    "wave_shl:1": [*range(1, 64), None],
    "wave_rol:1": [*range(1, 64), 0],
    "wave_shr:1": [None, *range(63)],
    "wave_ror:1": [63, *range(63)],
    "row_bcast:15": [None] * 16 + [15] * 16 + [31] * 16 + [47] * 16,
    "row_bcast:31": [None] * 32 + [31] * 32,
}
SWIZZLES = {
    "swizzle(QUAD_PERM,3,0,0,1)": LANES // 4 * 4 + np.tile([3, 0, 0, 1], 16),
    "swizzle(SWAP,16)": LANES ^ 16,
    "swizzle(REVERSE,8)": LANES // 8 * 8 + 7 - LANES % 8,
    "swizzle(BROADCAST,32,5)": LANES // 32 * 32 + 5,
    "0xC060": LANES // 32 * 32 + (LANES + 3) % 32,
}


def under_mask(instructions, mask):
    """What each instruction leaves in v2, given 100 plus the lane in v1 and four times a permutation in
    v3."""
    body = "v_lshlrev_b32 v5, 2, v0\n v_add_u32 v1, 100, v0\n v_mul_u32_u24 v3, 20, v0\n" + "".join(
        f"""v_mov_b32 v2, {OLD}
        s_mov_b32 exec_lo, {mask % 2**32}
        s_mov_b32 exec_hi, {mask >> 32}
        {instruction}
        s_mov_b64 exec, -1
        global_store_dword v5, v2, s[10:11]
        v_add_u32 v5, 256, v5
        """
        for instruction in instructions
    )
    return run(body, words=64 * len(instructions)).reshape(-1, 64).tolist()


def is_active(lane, mask):
    return lane is not None and mask >> int(lane) & 1


@pytest.mark.parametrize("mask", [2**64 - 1, PARTIAL])
@pytest.mark.parametrize(("rows", "banks", "zero"), [(15, 15, False), (15, 15, True), (0b1010, 0b0110, True)])
def test_dpp(mask, rows, banks, zero):
    suffix = f"row_mask:{rows} bank_mask:{banks} {'bound_ctrl:1' * zero}"
    results = under_mask([f"v_add_u32_dpp v2, v1, v0 {control} {suffix}" for control in CONTROLS], mask)

    def expected(lane, source):
        if not (is_active(lane, mask) and rows >> lane // 16 & 1 and banks >> lane % 16 // 4 & 1):
            return OLD
        return lane + 100 + source if is_active(source, mask) else lane if zero else OLD

    assert dict(zip(CONTROLS, results, strict=True)) == {
        control: [expected(*pair) for pair in enumerate(sources)] for control, sources in CONTROLS.items()
    }


@pytest.mark.parametrize("mask", [2**64 - 1, PARTIAL])
def test_lds_shuffles(mask):
    pulls = {f"ds_swizzle_b32 v2, v1 offset:{pattern}": sources for pattern, sources in SWIZZLES.items()}
    pulls["ds_bpermute_b32 v2, v3, v1 offset:8"] = (5 * LANES + 2) % 64
    pulls["ds_permute_b32 v2, v3, v1"] = np.argsort(5 * LANES % 64)
    for (instruction, sources), result in zip(pulls.items(), under_mask(list(pulls), mask), strict=True):
        fed = [100 + source if is_active(source, mask) else 0 for source in sources]
        assert result == [value if is_active(lane, mask) else OLD for lane, value in enumerate(fed)], (
            instruction
        )


def test_single_lanes_ignore_exec():
    to_lane = "\n v_writelane_b32 v2, s20, 3"
    reads = [
        "v_readfirstlane_b32 s20, v1",
        "v_readlane_b32 s20, v1, 2",
        "s_mov_b32 s21, 127\n v_readlane_b32 s20, v1, s21",
    ]
    results = under_mask([read + to_lane for read in reads], 0xFF00)
    assert results == [[OLD] * 3 + [value] + [OLD] * 60 for value in (108, 102, 163)]


def input_place(size, depth, blocks, per_lane, block, n, k):
    """The item and the lane of A[n, k] or B[k, n]."""
    return k % per_lane, n + size * (block + blocks * (k // per_lane))


def output_place(size, is_double, block, i, j):
    if is_double:
        return (i // 4, 16 * (i % 4) + j) if size == 16 else (0, 16 * i + 4 * block + j)
    if size == 4:
        return i, 4 * block + j
    if size == 16:
        return 4 * block + i % 4, 16 * (i // 4) + j
    return 16 * block + 4 * (i // 8) + i % 4, 32 * (i // 4 % 2) + j


BLOCKS = {
    **{"32x32x1f32": 2, "16x16x1f32": 4, "4x4x1f32": 16, "4x4x4f64": 4},
    **{
        f"{shape}{kind}": n
        for kind in ("f16", "i8", "bf16_1k")
        for shape, n in (("32x32x4", 2), ("16x16x4", 4), ("4x4x4", 16))
    },
    **{"32x32x2bf16": 2, "16x16x2bf16": 4, "4x4x2bf16": 16},
}
MATRIX_OPCODES = [opcode.name for opcode in opcodes().values() if "mfma" in opcode.name]


def multiply(name, modifiers="", a_from=lambda block: block, b_from=LANES):
    result_type, shape = re.match(r"v_mfma_(\w\d+)_(.*)", name).groups()
    size, _, depth = map(int, re.findall(r"\d+", shape)[:3])
    element, blocks = re.sub(r"^[\dx]+", "", shape), BLOCKS.get(shape, 1)
    per_lane, wide = size * depth * blocks // 64, {"f32": "f4", "i32": "i4", "f64": "f8"}[result_type]
    random = np.random.default_rng(0)
    a_lanes, b_lanes = random.integers(-9, 9, (2, per_lane, 64))
    c_lanes = random.integers(-99, 99, (size * size * blocks // 64, 64))
    inputs, outputs = np.indices((blocks, size, depth)), np.indices((blocks, size, size))
    a = a_lanes[input_place(size, depth, blocks, per_lane, a_from(inputs[0]), *inputs[1:])]
    b = b_lanes[:, b_from][input_place(size, depth, blocks, per_lane, *inputs)]
    place = tuple(np.broadcast_arrays(*output_place(size, result_type == "f64", *outputs)))

    def words(values, kind):
        if kind.startswith("bf16"):
            values, kind = values.astype("f4").view("u4") >> 16, "u2"
        return (
            np.ascontiguousarray(
                values.T.astype({"f16": "f2", "f32": "f4", "f64": "f8", "i8": "i1"}.get(kind, kind))
            )
            .view("u4")
            .T
        )

    rows = [words(a_lanes, element), words(b_lanes, element), words(c_lanes, wide)]
    firsts = ("v", 2), ("v", 4), ("a", 0)
    spans = [
        f"{file}[{first}:{first + len(part) - 1}]" for (file, first), part in zip(firsts, rows, strict=True)
    ]
    names = [
        f"{file}{first + n}"
        for (file, first), part in zip(firsts, rows, strict=True)
        for n in range(len(part))
    ]
    body = "v_lshlrev_b32 v0, 2, v0\n v_mov_b32 v1, v0\n"
    body += "".join(
        f"global_load_dword {register}, v0, s[8:9]\n v_add_u32 v0, 256, v0\n" for register in names
    )
    body += f"{name} {spans[2]}, {', '.join(spans)} {modifiers}\n"
    body += "".join(
        f"global_store_dword v1, a{n}, s[10:11]\n v_add_u32 v1, 256, v1\n" for n in range(len(rows[2]))
    )
    result = run(body, np.concatenate(rows), rows[2].size).reshape(-1, 64)
    np.testing.assert_array_equal(
        np.ascontiguousarray(result.T).view(wide).T[place], a @ b.transpose(0, 2, 1) + c_lanes[place]
    )


@pytest.mark.parametrize("name", MATRIX_OPCODES)
def test_matrix_layouts(name):
    multiply(name)


def test_matrix_broadcasts():
    multiply("v_mfma_f32_16x16x1f32", "cbsz:1 abid:1", a_from=lambda block: block | 1)
    multiply("v_mfma_f32_4x4x4f16", "cbsz:3 abid:5", a_from=lambda block: block // 8 * 8 + 5)
    multiply("v_mfma_f32_32x32x1f32", "blgp:2", b_from=32 + LANES % 32)
    multiply("v_mfma_f32_16x16x1f32", "blgp:3", b_from=(LANES + 16) % 64)
    multiply("v_mfma_i32_16x16x4i8", "blgp:6", b_from=32 + LANES % 16)
