"""Instructions that move data between lanes."""

import numpy as np
import pytest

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
