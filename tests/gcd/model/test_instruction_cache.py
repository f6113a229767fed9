"""Misses of the instruction cache, by hand: each brings 192 bytes and takes 370 cycles."""

import numpy as np
import pytest

from rocprof_py.targets import Regime
from tests.gcd.assembly import DEVICES, assemble
from validation.machine import Machine

KIB = 1024


def code(kib):
    """Vector instructions of 8 bytes and 4 cycles."""
    return f".rept {kib * KIB // 8}\n v_add3_u32 v1, v0, v0, v0\n .endr\n"


def loop(body, trips, name="again", counter="s20"):
    return f"""s_mov_b32 {counter}, {trips}
    {name}: {body}
        s_sub_u32 {counter}, {counter}, 1
        s_cmp_lg_u32 {counter}, 0
        s_cbranch_scc1 {name}
    """


def launched(body, groups=1, threads=64, target="gfx90a"):
    machine = Machine(DEVICES[target], tier="0")
    kernel = machine.load(assemble(body, target=target)).kernels["test"]
    result = machine.launch(kernel, groups, threads, *(machine.zeros(1, np.uint32) for _ in range(2)))
    return result, {name: sum(values) for name, values in result.counters.items()}


RARELY = f"s_cmp_lg_u32 s20, 1\n s_cbranch_scc1 past\n {code(40)} past:"
CALLED = f"""s_branch main
    callee: {code(24)} s_setpc_b64 s[30:31]
    main: {loop(code(24) + "s_call_b64 s[30:31], callee", 10)}"""
CASES = {
    "a loop that fits": (loop(code(30), 10), "gfx90a", 0),
    "code that never ran": (loop(f"s_cbranch_execnz past\n {code(48)} past: {code(1)}", 10), "gfx90a", 0),
    "a loop that does not fit": (loop(code(48), 10), "gfx90a", 480),
    "the same in a larger cache": (loop(code(48), 10), "gfx942", 0),
    # 32 lines too many overfill as many of the 128 sets, each of which then misses on its 5 lines.
    "a loop just too large": (loop(code(34), 10), "gfx908", 10 * 10),
    "loops that fit in turn": (loop(code(24), 10) + loop(code(24), 10, "later"), "gfx90a", 48),
    "an inner loop that fits": (loop(loop(code(24), 10, "inner", "s21") + code(24), 3), "gfx90a", 3 * 48),
    "a rare path in a small loop": (loop(code(2) + RARELY, 10), "gfx90a", 42),
    "a loop and the function that it calls": (CALLED, "gfx90a", 480),
}


@pytest.mark.parametrize("case", CASES)
def test_what_misses(case):
    body, target, kib = CASES[case]
    _, found = launched(body, target=target)
    assert found["SQC_ICACHE_MISSES"] == pytest.approx(kib * KIB / 192, rel=0.03)
    assert found["SQC_TC_INST_REQ"] == 3 * found["SQC_ICACHE_MISSES"]


def test_a_lone_wave_waits_for_every_miss():
    small, before = launched(loop(code(24), 20))
    large, after = launched(loop(code(48), 10))
    stall = 10 * 48 * KIB / 192 * 370
    assert large.duration_ns - small.duration_ns == pytest.approx(stall / 1.7, rel=0.01)
    for name, cycles in {"SQ_WAVE_CYCLES": 4, "SQ_WAIT_ANY": 4, "SQ_BUSY_CYCLES": 1, "GRBM_COUNT": 1}.items():
        assert cycles * (after[name] - before[name]) == pytest.approx(stall, rel=0.01)
    level = after["SQ_ACCUM_PREV_HIRES:SQ_IFETCH_LEVEL"]
    assert level == pytest.approx(16 * after["SQ_IFETCH"] + stall, rel=0.01)
    assert after["TCC_READ"] - before["TCC_READ"] == after["SQC_TC_INST_REQ"]
    assert (small.regime, large.regime) == (Regime.LATENCY, Regime.LARGE_CODE)


@pytest.mark.parametrize("waves_per_simd", [2, 4])
def test_waves_share_their_misses_and_stall_instead_of_queueing(waves_per_simd):
    """A wave takes 96 cycles for 192 bytes, and queues for as long behind each other wave of its SIMD."""
    _, found = launched(loop(code(48), 10), threads=256 * waves_per_simd)
    assert found["SQ_BUSY_CYCLES"] == pytest.approx(2560 * (96 + 370), rel=0.02)
    assert found["SQC_ICACHE_MISSES"] == pytest.approx(2560, rel=0.01)
    assert found["SQC_ICACHE_MISSES_DUPLICATE"] == pytest.approx(2560 * (4 * waves_per_simd - 1), rel=0.01)
    assert found["SQ_WAIT_INST_ANY"] < 0.01 * found["SQ_WAVE_CYCLES"]


def test_a_stall_shorter_than_the_queue_takes_no_time():
    """Four waves of 24 instructions of 16 cycles: each queues for 1152 cycles in every 192 bytes."""
    slow = code(48).replace("v_add3_u32 v1, v0, v0, v0", "v_rcp_f32_e64 v1, v0")
    _, found = launched(loop(slow, 10), threads=1024)
    assert found["SQ_BUSY_CYCLES"] == pytest.approx(2560 * 4 * 24 * 16, rel=0.01)
    assert 4 * found["SQ_WAIT_INST_ANY"] == pytest.approx(16 * 2560 * (1152 - 370), rel=0.02)
