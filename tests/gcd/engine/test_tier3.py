"""Workgroups in lockstep: where their waves part, and what must keep its order within a wave."""

import numpy as np
import pytest

from rocprof_py.gcd.engine import program, tier3
from rocprof_py.gcd.inspection.faults import WaveHalt
from tests.gcd.assembly import assemble
from validation.machine import Machine

ITEMS = np.arange(256)
GIVEN = np.arange(1024, dtype=np.uint32) * 7 % 1000
OFFSETS = "v_lshlrev_b32 v1, 2, v0\n"
RESULT = "\nglobal_store_dword v1, v2, s[10:11]"


def in_lockstep(body, given=GIVEN, threads=256, **directives):
    """One workgroup's result, and whether it parted early. Its counts are checked against tier 0's."""
    code, outcomes = assemble(OFFSETS + body, **directives), []
    for tier in "03":
        machine = Machine(tier=tier, model=False)
        output = machine.zeros(256, np.uint32)
        kernel = machine.load(code).kernels["test"]
        outcomes.append(machine.launch(kernel, 1, threads, machine.array(given), output, lds=4096))
    assert outcomes[0] == outcomes[1]
    assert only_plan(machine)._formation
    return output.tolist(), bool(only_plan(machine)._partings.value)


def only_plan(machine):
    ((plan, _),) = machine.gcd._plans.values()
    return plan


@pytest.mark.parametrize("is_alike", [True, False])
def test_waves_part_when_data_gives_them_different_masks(is_alike):
    given = np.resize(GIVEN[:64], 256) if is_alike else GIVEN
    body = """
        global_load_dword v3, v1, s[8:9]
        v_cmp_lt_u32 vcc, 200, v3
        s_bcnt1_i32_b64 s20, vcc
        v_cndmask_b32 v2, 0, v3, vcc
        v_add_u32 v2, s20, v2
    """
    waves = given[:256].reshape(4, 64)
    expected = np.where(waves > 200, waves, 0) + (waves > 200).sum(axis=1, keepdims=True)

    assert in_lockstep(body + RESULT, given) == (expected.ravel().tolist(), not is_alike)


def test_inactive_lanes_keep_their_values_and_their_memory():
    body = """
        global_load_dword v2, v1, s[8:9]
        s_mov_b32 exec_lo, 0x00ff00f6
        v_add_u32 v2, 5000, v2
        global_store_dword v1, v0, s[8:9]
        s_mov_b32 exec_lo, -1
        global_load_dword v3, v1, s[8:9]
        v_lshl_add_u32 v2, v3, 16, v2
    """
    active = (ITEMS % 64 >= 32) | (0x00FF00F6 >> ITEMS % 64 & 1).astype(bool)
    expected = GIVEN[:256] + 5000 * active + (np.where(active, ITEMS, GIVEN[:256]) << 16)

    assert in_lockstep(body + RESULT) == (expected.tolist(), False)


def test_waves_part_from_the_start_of_a_row_of_blocks():
    body = """
        v_mov_b32 v2, 0
        .irp word, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9
          global_load_dword v3, v1, s[8:9] offset:4 * \\word
          v_add_u32 v2, v2, v3
        .endr
        v_min_u32 v3, 100, v0
        v_add_u32 v2, v2, v3
    """
    expected = sum(GIVEN[word : word + 256] for word in range(10)) + np.minimum(ITEMS, 100)

    assert in_lockstep(body + RESULT) == (expected.tolist(), True)


def test_each_wave_reads_lds_at_its_own_addresses():
    body = """
        global_load_dword v3, v1, s[8:9]
        ds_write_b32 v1, v0
        s_barrier
        v_and_b32 v3, 0x1fc, v3
        ds_read_b32 v4, v3
        ds_read_b32 v5, v3 offset:16
        v_add_u32 v2, v4, v5
    """

    assert in_lockstep(body + RESULT) == ((2 * (GIVEN[:256] & 0x1FC) // 4 + 4).tolist(), False)


def test_a_scalar_load_follows_a_store():
    body = """
        v_add_u32 v3, 77, v0
        global_store_dword v1, v3, s[8:9]
        s_load_dword s20, s[8:9], 0
        v_mov_b32 v2, s20
    """

    assert in_lockstep(body + RESULT) == ([77] * 256, False)


def test_a_wave_reads_before_it_writes_where_its_rows_coincide():
    """In rows of 16, all four of a wave add one to the same words. They all find what was there before."""
    body = """
        v_and_b32 v1, 0x3ff, v0
        v_lshlrev_b32 v1, 2, v1
        global_load_dword v2, v1, s[10:11]
        v_add_u32 v2, 1, v2
    """

    output, _ = in_lockstep(body + RESULT, threads=(16, 8), system_vgpr_workitem_id=1)

    assert output[:17] == [2] * 16 + [0]


def test_a_long_workgroup_pauses_in_lockstep_and_all_its_waves_can_be_seen():
    machine = Machine(tier="3", model=False, timeout_s=0.01)
    body = "v_mul_u32_u24 v7, 3, v0\nloop: global_store_dword v1, v7, s[8:9]\ns_branch loop"
    kernel = machine.load(assemble(OFFSETS + body)).kernels["test"]

    with pytest.raises(WaveHalt, match="still running") as raised:
        machine.launch(kernel, 1, 256, machine.array(GIVEN), 0)

    assert [wave.index for wave in raised.value.halt.waves] == [0, 1, 2, 3]
    assert np.concatenate([wave.vgprs[7] for wave in raised.value.halt.waves]).tolist() == list(3 * ITEMS)
    assert not only_plan(machine)._partings.value


def test_a_fault_names_its_wave():
    machine, offsets = Machine(tier="3", model=False), np.zeros(256, np.uint32)
    offsets[130] = 1 << 30
    body = "global_load_dword v3, v1, s[8:9]\nglobal_store_dword v3, v0, s[8:9]"
    kernel = machine.load(assemble(OFFSETS + body)).kernels["test"]

    with pytest.raises(WaveHalt, match="wave 2, lane 2") as raised:
        machine.launch(kernel, 1, 256, machine.array(offsets), 0)

    assert [wave.status == "halted" for wave in raised.value.halt.waves] == [False, False, True, False]


@pytest.mark.parametrize(
    ("instruction", "suits"),
    [
        ("global_atomic_add v1, v0, s[8:9]", True),
        ("global_atomic_add_f32 v1, v0, s[8:9]", False),
        ("ds_add_rtn_u32 v2, v1, v0", False),
        ("ds_append v2", False),
    ],
)
def test_atomics_whose_order_shows_stay_in_the_lower_tiers(instruction, suits):
    machine = Machine()
    kernel = machine.load(assemble(OFFSETS + instruction)).kernels["test"]

    assert tier3.suits(machine.gcd.program(kernel).flow) == suits


def test_repeats_move_to_lockstep_and_give_it_up_if_they_part(monkeypatch):
    for name in ("_TIER2_PAYBACK", "_TIER3_PAYBACK"):
        monkeypatch.setattr(program, name, 0)
    machine = Machine()
    kernel = machine.load(assemble(OFFSETS + "v_min_u32 v2, 100, v0" + RESULT)).kernels["test"]
    output = machine.zeros(256, np.uint32)

    for _ in range(40):
        machine.launch(kernel, 50, 256, 0, output)

    assert output.tolist() == np.minimum(ITEMS, 100).tolist()
    assert only_plan(machine)._partings.value == 50 // 5 + 1


@pytest.mark.parametrize(
    ("workgroup", "expected"),
    [
        ((192, 1, 1), (64, 3, True)),
        ((16, 16, 1), (16, 4, False)),
        ((128, 2, 1), (128, 4, False)),
        *((workgroup, None) for workgroup in [(64, 1, 1), (200, 1, 1), (192, 2, 1), (4, 32, 1), (8, 8, 4)]),
    ],
)
def test_which_workgroups_can_go_in_lockstep(workgroup, expected):
    assert tier3.formation(workgroup) == expected
