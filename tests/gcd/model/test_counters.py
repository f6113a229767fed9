"""Counters against hand-counted assembly, and those without a measurement for direction and bounds."""

import tomllib

import numpy as np
import pytest

from rocprof_py import gcd, resources
from rocprof_py.pmc.built_in import built_in
from rocprof_py.targets import load_device
from tests.gcd.assembly import PROLOGUE, counters
from validation.machine import Machine


def subset(found, expected):
    assert {name: found[name] for name in expected} == expected


def test_instructions_by_class():
    body = """
        s_mov_b32 s20, 3
    again:
        v_add_u32 v1, v0, v0
        v_rcp_f32 v2, v1
        v_pk_fma_f32 v[2:3], v[2:3], v[2:3], v[2:3]
        s_sub_u32 s20, s20, 1
        s_cmp_lg_u32 s20, 0
        s_cbranch_scc1 again
        s_mov_b64 exec, 0xff
        v_lshlrev_b32 v1, 2, v0
        global_load_dword v2, v1, s[8:9]
        buffer_store_dword v2, off, s[0:3], 0
        ds_write_b32 v1, v2
        v_mfma_f32_32x32x8f16 a[0:15], v[0:1], v[2:3], 0
        s_waitcnt 0
        s_barrier
    """
    per_wave = {
        "SQ_WAVES": 1,
        "SQ_INSTS": PROLOGUE["SQ_INSTS"] + 1 + 3 * 6 + 8,
        "SQ_INSTS_SALU": PROLOGUE["SQ_INSTS_SALU"] + 1 + 3 * 2 + 1,
        "SQ_INSTS_SMEM": PROLOGUE["SQ_INSTS_SMEM"],
        "SQ_INSTS_VALU": 3 * 3 + 2,
        "SQ_INSTS_BRANCH": 3,
        "SQ_INSTS_VALU_INT32": 3,
        "SQ_INSTS_VALU_TRANS_F32": 3,
        "SQ_INSTS_VALU_FMA_F32": 3,
        "SQ_ACTIVE_INST_VALU": 3 * (1 + 4 + 1) + 2,
        "SQ_THREAD_CYCLES_VALU": 3 * 6 * 64 + 2 * 8,
        "SQ_INSTS_VMEM": 2,
        "SQ_INSTS_FLAT": 1,
        "SQ_INSTS_VMEM_RD": 1,
        "SQ_INSTS_LDS": 1,
        "SQ_INSTS_MFMA": 1,
        "SQ_INSTS_VALU_MFMA_MOPS_F16": 2 * 32 * 32 * 8 // 512,
        "SQ_VALU_MFMA_BUSY_CYCLES": 64,
        "TA_FLAT_READ_WAVEFRONTS": 1,
        "TA_BUFFER_WRITE_WAVEFRONTS": 1,
    }
    found = counters(body, groups=5, threads=128, lds=1024, private_segment_fixed_size=4)
    subset(found, {name: 10 * count for name, count in per_wave.items()})


@pytest.mark.parametrize(
    ("instruction", "stride", "active", "conflicts"),
    [
        ("ds_read_b32 v2, v1", 4, 2, 0),
        ("ds_read_b32 v2, v1", 0, 2, 0),
        ("ds_read_b32 v2, v1", 8, 4, 2),
        ("ds_write_b32 v1, v2", 128, 64, 62),
        ("ds_read_b32 v2, v1", 132, 2, 0),
        ("ds_read_u8 v2, v1", 1, 2, 0),
        ("ds_read_b64 v[2:3], v1", 8, 4, 0),
        ("ds_read_b64 v[2:3], v1", 32, 16, 12),
        ("ds_read_b128 v[4:7], v1", 16, 8, 0),
        ("ds_read2_b32 v[2:3], v1 offset1:1", 8, 8, 4),
        ("ds_read_b32 v2, v1\n ds_read_b32 v1, v1\n ds_read_b32 v2, v1", 8, 4 + 4 + 2, 4),
        ("ds_add_u32 v1, v2", 0, 64, 0),
    ],
)
def test_lds_banks(instruction, stride, active, conflicts):
    found = counters(f"v_mul_u32_u24 v1, {stride}, v0\n{instruction}", lds=16384)
    subset(found, {"SQ_LDS_IDX_ACTIVE": active, "SQ_LDS_BANK_CONFLICT": conflicts})


@pytest.mark.parametrize(
    ("words", "stride", "offset", "lookups", "requests", "accesses"),
    [
        (1, 4, 0, 4, 4, 16),
        (1, 4, 4, 8, 5, 16),
        (1, 0, 0, 4, 1, 16),
        (1, 8, 0, 16, 8, 64),
        (1, 128, 0, 64, 64, 64),
        (2, 8, 0, 16, 8, 64),
        (2, 8, 8, 24, 9, 64),
        (4, 16, 0, 16, 16, 64),
    ],
)
def test_l1_lookups(words, stride, offset, lookups, requests, accesses):
    load = f"global_load_dword{f'x{words}' * (words > 1)} v[4:{3 + words}], v1, s[8:9] offset:{offset}\n"
    found = counters(f"v_mul_u32_u24 v1, {stride}, v0\n{load}{load}")
    expected = {
        "TCP_TOTAL_CACHE_ACCESSES": 2 * lookups,
        "TCP_TCC_READ_REQ": requests,
        "TCP_TOTAL_ACCESSES": 2 * accesses,
    }
    subset(found, expected | {"TCC_EA_RDREQ": requests + 1})  # The arguments are one more.


def test_a_store_fetches_nothing_and_its_last_write_back_is_not_counted():
    found = counters("v_lshlrev_b32 v1, 3, v0\n global_store_dwordx2 v1, v[0:1], s[10:11]")
    subset(found, {"TCC_WRITE": 8, "TCC_HIT": 4, "TCC_MISS": 4 + 1, "TCC_EA_RDREQ": 1, "TCC_EA_WRREQ": 0})


def test_lanes_on_one_address_make_an_atomic_each():
    body = "v_mul_u32_u24 v1, {}, v0\n global_atomic_add v1, v0, s[10:11]"
    spread, same = counters(body.format(4), groups=64), counters(body.format(0), groups=64)
    assert (spread["TCC_ATOMIC"], same["TCC_ATOMIC"]) == (64 * 4, 64 * 64)
    assert same["SQ_BUSY_CYCLES"] > 2 * spread["SQ_BUSY_CYCLES"]


STRIDED = """extern "C" __global__ void copy(float* to, const float* from, int stride) {
  __shared__ float tile[256 * 32];
  int i = blockIdx.x * 256 + threadIdx.x;
  for (int n = 0; n < BANK_ROUNDS; n++) ((volatile float*)tile)[threadIdx.x * stride] = n;
  to[i * stride] = from[i * stride];
}"""


def strided(stride, groups=2048, rounds=0, device="mi250x", kind=gcd.MemoryKind.DEVICE):
    machine = Machine(device)
    kernel = machine.compile(STRIDED, f"-DBANK_ROUNDS={rounds}").kernels["copy"]
    arrays = (machine.zeros(groups * 256 * stride, np.float32, kind) for _ in range(2))
    return machine.launch(kernel, groups, 256, *arrays, stride)


def test_stalls_rise_with_stride_and_stay_within_their_bounds():
    stalled = []
    for stride in (1, 4, 32):
        c = {name: np.array(values) for name, values in strided(stride).counters.items()}
        window = c["GRBM_GUI_ACTIVE"][0]
        stalled.append(c["TCP_TCP_TA_DATA_STALL_CYCLES"].max() / window)
        assert all(values.min() >= 0 for values in c.values())
        assert np.all(c["TCP_TCP_TA_DATA_STALL_CYCLES"] <= c["TA_TA_BUSY"])
        assert np.all(
            c["TA_ADDR_STALLED_BY_TC_CYCLES"] + c["TA_DATA_STALLED_BY_TC_CYCLES"] <= c["TA_TA_BUSY"]
        )
        assert np.all(c["TD_TC_STALL"] <= c["TD_TD_BUSY"])
        assert (
            max(c[name].max() for name in ("TA_TA_BUSY", "TD_TD_BUSY", "TCP_GATE_EN1", "TCP_GATE_EN2"))
            <= 8 * window
        )
        assert max(c[name].max() for name in ("TCC_BUSY", "TCC_EA_WRREQ_STALL", "GRBM_SPI_BUSY")) <= window
        assert c["SQ_WAVE_CYCLES"] == c["SQ_WAIT_ANY"] + c["SQ_WAIT_INST_ANY"] + c["SQ_ACTIVE_INST_ANY"]
        assert (
            c["SQC_DCACHE_REQ"]
            == c["SQC_DCACHE_HITS"] + c["SQC_DCACHE_MISSES"] + c["SQC_DCACHE_MISSES_DUPLICATE"]
        )
        assert c["SQC_ICACHE_REQ"] == c["SQC_ICACHE_HITS"] + c["SQC_ICACHE_MISSES"]
        assert np.all(c["TCC_REQ"] == c["TCC_READ"] + c["TCC_WRITE"] + c["TCC_ATOMIC"])
        assert c["SQ_ACCUM_PREV_HIRES:SQ_LEVEL_WAVES"] <= 32 * 110 * window
    assert stalled[0] < stalled[1] < stalled[2]


def test_bank_conflicts_stall_issue_and_saturated_writes_stall_the_l2():
    clean, conflicting = (
        strided(stride, 512, rounds=64).counters["SQ_WAIT_INST_LDS"][0] for stride in (1, 32)
    )
    assert conflicting > 4 * clean
    body = (
        "v_lshl_add_u32 v1, s12, 10, v0\n v_lshlrev_b32 v1, 4, v1\n global_store_dwordx4 v1, v[4:7], s[8:9]"
    )
    given = np.zeros(1 << 23, np.uint32)
    few, many = (counters(body, given, groups=n, threads=1024)["TCC_EA_WRREQ_STALL"] for n in (16, 2048))
    assert few == 0 < many


def test_managed_memory_migrates_once_unless_it_was_prefetched():
    machine, size = Machine(), 3 << 20
    kernel = machine.compile(STRIDED, "-DBANK_ROUNDS=0").kernels["copy"]
    to, source, prefetched = (machine.zeros(size // 4, np.float32, gcd.MemoryKind.MANAGED) for _ in range(3))
    assert machine.memory.prefetch(prefetched.ctypes.data, size, 0) == size
    first, again, third = (
        machine.launch(kernel, size // 1024, 256, to, array, 1) for array in (source, source, prefetched)
    )
    assert (first.migrated_bytes, again.migrated_bytes, third.migrated_bytes) == (2 * size, 0, 0)
    assert first.migration_ns == pytest.approx(4 * 20_000 + 2 * size / 8, abs=160)
    assert first.duration_ns == again.duration_ns + first.migration_ns
    assert machine.memory.prefetch(to.ctypes.data, size, None) == size
    assert machine.launch(kernel, 1, 256, to, source, 1).migrated_bytes == 2 << 20


def test_a_device_file_changes_the_machine(tmp_path):
    (tmp_path / "slow.toml").write_text("version = 1\n[chip]\nmemory_clock_mhz = 800\n")
    normal, slow = (
        strided(2, 16384, device=device).duration_ns
        for device in ("mi250x", load_device(tmp_path / "slow.toml"))
    )
    assert slow / normal == pytest.approx(1.85, abs=0.15)


def test_every_counter_of_the_model_has_a_fidelity():
    listed = tomllib.loads((resources.COUNTERS / "fidelity.toml").read_text())
    names = {name.split(":")[0] for name in counters("")}
    assert sorted(listed["exact"] + listed["modelled"]) == sorted(names)


@pytest.mark.parametrize(("device", "dies", "line_bytes"), [("mi300a", 6, 128), ("mi100", 1, 64)])
def test_counters_have_the_instances_of_one_die_and_the_sums_of_all(device, dies, line_bytes):
    known = built_in(load_device(device).architecture).counters
    found = strided(1, groups=512, device=device).counters
    total = {name: sum(found[name]) for name in known if name in found}

    assert {name for name in known if known[name].fidelity} - set(total) == {
        "SQ_ACCUM_PREV_HIRES",
        "SQ_ACCUM_PREV",
    }
    assert all(len(found[name]) == known[name].block.instances for name in total)
    window = total["GRBM_COUNT"]
    assert (total["SQ_CYCLES"], total["TCC_CYCLE"]) == (
        (4 * window, 16 * window) if dies > 1 else (8 * window, 32 * window)
    )
    size = 512 * 256 * 4
    assert total["TCP_TCC_READ_REQ"] == size // line_bytes
    if dies > 1:
        assert total["TCC_BUBBLE"] == total["TCC_WRITEBACK"] == size // 128
        assert total["TCC_NORMAL_WRITEBACK"] + total["TCC_ALL_TC_OP_WB_WRITEBACK"] == size // 128


BUSY = ".rept 2000\n v_mov_b32 v1, v0\n .endr"
FEW_REGISTERS = {"next_free_vgpr": 8, "accum_offset": 4, "next_free_sgpr": 24}


@pytest.mark.parametrize(
    ("full", "groups_per_cu", "shape"),
    [
        ({"WAVE_SIMD"}, 32, {"threads": 64}),
        ({"WAVE_SIMD", "BAR_CU"}, 16, {"threads": 128}),
        ({"VGPR_SIMD"}, 4, {"threads": 256, "next_free_vgpr": 128}),
        ({"SGPR_SIMD"}, 7, {"threads": 256, "next_free_sgpr": 100}),
        ({"LDS_CU"}, 2, {"threads": 256, "lds": 32768}),
    ],
)
def test_the_resource_that_keeps_workgroups_out(full, groups_per_cu, shape):
    fitting, found = (
        counters(BUSY, groups=fills * 110 * groups_per_cu, **FEW_REGISTERS | shape) for fills in (1, 4)
    )
    kinds = ("WAVE_SIMD", "VGPR_SIMD", "SGPR_SIMD", "LDS_CU", "BAR_CU")
    assert not any(fitting[f"SPI_RA_{kind}_FULL_CSN"] for kind in kinds)
    assert {kind for kind in kinds if found[f"SPI_RA_{kind}_FULL_CSN"]} == full
    # Workgroups wait for three of the four fills, less the time that it takes to launch them.
    launching = 4 * found["SPI_RA_REQ_NO_ALLOC_CSN"] / 8
    waiting = 4 * found["SPI_RA_RES_STALL_CSN"] / 8
    assert (waiting + launching) / found["GRBM_SPI_BUSY"] == pytest.approx(0.78, abs=0.08)
    for kind in full:
        units = 440 if kind.endswith("SIMD") else 110
        assert found[f"SPI_RA_{kind}_FULL_CSN"] == pytest.approx(waiting / 4 * units, rel=0.01)


def test_setting_up_registers_and_returning_atomics():
    body = (
        "v_mov_b32 v1, 0\n ds_add_rtn_u32 v2, v1, v0\n ds_add_u32 v1, v0\n ds_max_rtn_u64 v[2:3], v1, v[4:5]"
    )
    for target, registers in (("gfx90a", 1), ("gfx908", 3)):
        found = counters(body, groups=5, lds=8, target=target, system_vgpr_workitem_id=2)
        # Eight registers of the user's and the workgroup's number go in three fours.
        subset(found, {"SPI_SWC_CSC_WR": 15, "SPI_VWC_CSC_WR": 5 * registers, "SQ_LDS_ATOMIC_RETURN": 5 * 6})


def test_cycles_of_buffer_instructions():
    """A lane's word of scratch lies beside its neighbour's, and such an access takes 4.3 cycles."""
    load, store = (f"buffer_{verb}_dword v2, off, s[0:3], 0\n" for verb in ("load", "store"))
    body = 20 * load + 10 * store + "v_mov_b32 v1, 0\n global_load_dword v2, v1, s[8:9]"
    found = counters(body, private_segment_fixed_size=4)
    cycles = {"TOTAL": 129, "COALESCED_READ": 86, "COALESCED_WRITE": 43}
    subset(found, {f"TA_BUFFER_{kind}_CYCLES": count for kind, count in cycles.items()})


@pytest.mark.parametrize(
    "memory", list(KINDS := {"DEVICE": "RW", "PINNED": "UC", "PINNED_NONCOHERENT": "NC"})
)
def test_requests_and_stalls_by_kind_of_memory(memory):
    result = strided(1, groups=16384, kind=gcd.MemoryKind[memory])
    found = {name: sum(values) for name, values in result.counters.items()}
    for kind in ("RW", "UC", "NC", "CC"):
        requests = 16384 * 256 * 4 // 64 * (kind == KINDS[memory])
        subset(found, {f"TCP_TCC_{kind}_READ_REQ": requests, f"TCP_TCC_{kind}_WRITE_REQ": requests})
    assert found[f"TCC_{KINDS[memory]}_REQ"] == pytest.approx(found["TCC_REQ"], rel=0.001)
    assert (found["TCC_EA_RDREQ_IO_CREDIT_STALL"] > found["TCC_CYCLE"] / 4) == (memory != "DEVICE")
    way = "DRAM" if memory == "DEVICE" else "IO"
    assert found[f"TCC_EA_WRREQ_{way}_CREDIT_STALL"] == found["TCC_EA_WRREQ_STALL"]
    assert found["TCC_EA_RDREQ_GMI_CREDIT_STALL"] == found["TCC_EA_WRREQ_GMI_CREDIT_STALL"] == 0
