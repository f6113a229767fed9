"""Where gfx942 and gfx908 start waves, address memory and spend time otherwise than gfx90a."""

import numpy as np
import pytest

from rocprof_py import gcd
from rocprof_py.errors import GpuFault
from rocprof_py.gcd.engine.flow import Flow
from rocprof_py.gcd.engine.layout import Flag
from tests.gcd.assembly import DEVICES, TIERS, assemble, counters, run
from tests.gcd.engine.test_memory import stored
from validation.machine import Machine

LANES = np.arange(64)
PRIVATE = {"target": "gfx942", "private_segment_fixed_size": 64, "enable_private_segment": 1}

SOURCE = r"""
#define KERNEL extern "C" __global__ void
#define ITEM (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL ids(int* out) {
  out[(threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x] =
      threadIdx.x + 100 * threadIdx.y + 10000 * threadIdx.z;
}
KERNEL scale(float* to, const float* from, float factor, int n) {
  if (ITEM < n) to[ITEM] = from[ITEM] * factor;
}
// Each workgroup waits for the next, so the first can end only after the last has started.
KERNEL relay(int* flags) {
  int next = 0, *own = flags + blockIdx.x;
  while (blockIdx.x + 1 < gridDim.x && !next)
    next = __hip_atomic_load(own + 1, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT);
  __hip_atomic_store(own, next + 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
}
"""


@pytest.mark.parametrize("shape", [(64, 2, 2), (16, 4, 3), (5, 7, 3)])
def test_work_item_ids_in_a_register_each(shape):
    z, y, x = np.indices(shape[::-1])
    for tier in TIERS:
        machine = Machine("mi100", tier=tier)
        out = machine.zeros(shape[::-1], np.int32)
        machine.launch(machine.compile(SOURCE).kernels["ids"], 1, shape, out)
        np.testing.assert_array_equal(out, x + 100 * y + 10000 * z)


def test_separate_accumulation_registers_overlap_no_others():
    body = """
        v_mov_b32 v255, 7
        v_accvgpr_write_b32 a0, 8
        v_accvgpr_write_b32 a255, v0
        v_accvgpr_read_b32 v2, a0
        v_accvgpr_read_b32 v3, a255
    """
    results = stored(body, "v255 v2 v3", target="gfx908", next_free_vgpr=256, threads=64, groups=2)
    np.testing.assert_array_equal(results, [[7] * 64, [8] * 64, LANES])


def test_waves_wait_for_each_other_on_all_three_in_one_process():
    machines = [Machine(device) for device in DEVICES.values()]
    for machine in machines:
        flags = machine.zeros(21, np.int32)
        machine.launch(machine.compile(SOURCE).kernels["relay"], 20, 64, flags)
        assert flags.tolist() == list(range(20, -1, -1))


@pytest.mark.parametrize("device", ["mi300x", "mi100"])
def test_only_the_arguments_that_steer_prevent_reuse(device):
    machine = Machine(device)
    preload = ("-mllvm", "-amdgpu-kernarg-preload-count=16") * (device == "mi300x")
    kernel = machine.compile(SOURCE, *preload).kernels["scale"]
    assert (kernel.info.descriptor.preloaded_words[1] >= 6) == bool(preload)
    to, source = machine.zeros(512, np.float32), machine.array(np.full(512, 6, np.float32))
    machine.launch(kernel, 2, 256, to, source, 1.0, 500)  # It warms the Infinity Cache.
    first = machine.launch(kernel, 2, 256, to, source, 2.0, 500)
    assert machine.launch(kernel, 2, 256, to, source, 3.0, 500) is first
    assert to.tolist() == [18] * 500 + [0] * 12
    assert machine.launch(kernel, 2, 256, to, source, 3.0, 100) is not first


def test_every_form_of_architected_scratch():
    body = """
        v_add_u32 v2, 100, v0
        v_add_u32 v3, 200, v0
        s_mov_b32 s20, 8
        v_and_b32 v8, 4, v1
        scratch_store_dwordx2 off, v[2:3], off offset:16
        scratch_load_dword v4, off, s20 offset:12
        scratch_load_dword v5, v8, off offset:16
        scratch_store_dwordx2 v8, v[2:3], s20 offset:24
        s_mov_b64 s[22:23], src_private_base
        v_add_u32 v10, 32, v8
        v_mov_b32 v11, s23
        flat_load_dwordx2 v[6:7], v[10:11]
        s_mov_b64 exec, 5
        scratch_load_dwordx2 v[2:3], off, off offset:12
        s_mov_b64 exec, -1
    """
    some = np.isin(LANES, (0, 2))
    expected = [200, 100 + LANES % 2 * 100, 100, 200, np.where(some, 100, 200)]
    results = stored(body, "v4 v5 v6 v7 v3", groups=3, **PRIVATE)
    np.testing.assert_array_equal(results, [LANES + part for part in expected])


def test_private_bytes_need_no_alignment():
    body = """
        v_or_b32 v2, 0x44332200, v0
        v_mov_b32 v3, 0x88776655
        v_mov_b64 v[4:5], 0
        v_mov_b64 v[6:7], 0
        scratch_store_dwordx4 off, v[4:7], off
        v_and_b32 v8, 3, v0
        scratch_store_dwordx2 v8, v[2:3], off
        scratch_load_dwordx3 v[4:6], off, off
        scratch_load_ushort v7, off, off offset:3
    """
    values = [(0x8877665544332200 | lane) << 8 * (lane % 4) for lane in range(64)]
    parts = [(0, 32), (32, 32), (64, 32), (24, 16)]
    expected = [[(value >> first) % 2**bits for value in values] for first, bits in parts]
    assert stored(body, "v4 v5 v6 v7", **PRIVATE).tolist() == expected


def test_scratch_is_checked_and_makes_whole_lines():
    found = counters("scratch_store_dwordx4 off, v[4:7], off offset:48", **PRIVATE)
    assert (found["TCP_TCC_WRITE_REQ"], found["SQ_INSTS_FLAT"]) == (4 * 256 // 64, 1)
    for offset in (52, 49, -4):
        with pytest.raises(GpuFault, match="beyond its 64 bytes of private memory"):
            run(f"scratch_load_dwordx4 v[4:7], off, off offset:{offset}", **PRIVATE)


def test_loads_to_lds():
    """The offset counts on both sides, and each lane fills a word."""
    body = """
        s_mov_b32 m0, 0
        global_load_lds_dword v1, s[8:9] offset:256
        s_mov_b32 m0, 512
        global_load_lds_sbyte v1, s[8:9]
        s_mov_b32 m0, 0
        scratch_store_dword off, v1, off
        scratch_load_lds_ushort off, off
        ds_read_b32 v2, v1 offset:256
        ds_read_b32 v3, v1 offset:512
        ds_read_b32 v4, v1
    """
    results = stored(body, "v2 v3 v4", given=np.arange(100, 228, dtype=np.uint32), lds=768, **PRIVATE)
    np.testing.assert_array_equal(results.view("i4"), [LANES + 164, (LANES + 100).astype("i1"), 4 * LANES])


@pytest.mark.parametrize(
    ("policy", "requests", "polls"),
    [("", 1, False), ("sc0", 1, False), ("nt", 2, False), ("sc1", 2, True), ("sc0 sc1 nt", 2, True)],
)
def test_scopes_beyond_the_workgroup_go_past_the_l1(policy, requests, polls):
    body = "v_mov_b32 v1, 0\n" + f"global_load_dword v2, v1, s[8:9] {policy}\n s_waitcnt vmcnt(0)\n" * 2
    assert counters(body, target="gfx942")["TCP_TCC_READ_REQ"] == requests
    code = gcd.CodeObject(assemble(body, target="gfx942"))
    assert any(step.flags & Flag.POLLS for step in Flow(code, code.kernels["test"]).steps) == polls


@pytest.mark.parametrize(
    ("fence", "requests"), [("buffer_inv sc1", 2), ("buffer_inv", 1), ("buffer_wbl2 sc1", 1)]
)
def test_an_acquire_empties_the_l1(fence, requests):
    load = "global_load_dword v2, v1, s[8:9]\n s_waitcnt vmcnt(0)\n"
    assert (
        counters(f"v_mov_b32 v1, 0\n{load}{fence}\n{load}", target="gfx942")["TCP_TCC_READ_REQ"] == requests
    )


def test_a_wave_reads_its_die():
    body = """
        s_getreg_b32 s20, hwreg(20, 0, 4)
        s_lshl_b32 s12, s12, 2
        s_store_dword s20, s[10:11], s12
    """
    assert run(body, words=20, groups=20, target="gfx942").tolist() == [n % 8 for n in range(20)]
    with pytest.raises(GpuFault, match="reading hardware register 20 is not simulated"):
        run(body)


def test_an_opcode_of_another_architecture_is_refused():
    with pytest.raises(GpuFault, match="no gfx942 instruction: VOP2 has no opcode 22"):
        run(".long 0x2C000301  // v_mac_f32", target="gfx942")
    with pytest.raises(GpuFault, match=r"global_atomic_add_f32 cannot run: .* return nothing"):
        run(".long 0xDD358000, 0x010A0100  // with glc", target="gfx908")


def test_parts_of_a_word_of_8_bit_floats():
    """In fp8, 0x40 is 1, 0x48 is 2, 0xC4 is -1.5, and 0x7F is the greatest, 240."""
    body = """
        v_mov_b32 v9, 0x7FC44840
        v_cvt_f32_fp8_sdwa v2, v9 src0_sel:BYTE_1
        v_cvt_pk_f32_fp8_sdwa v[4:5], v9 src0_sel:WORD_1
        v_mov_b32 v6, v9
        v_cvt_pk_fp8_f32 v6, v2, -v4 op_sel:[0,0,1]
        v_mov_b32 v7, v9
        v_cvt_sr_fp8_f32 v7, v5, -1 op_sel:[0,0,1,0]
        v_mul_f32 v3, -4.0, v5
        v_cvt_pk_fp8_f32 v8, v3, 0
        s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1
        v_cvt_pk_fp8_f32 v8, v3, 0 op_sel:[0,0,1]
    """
    results = stored(body, "v2 v4 v5 v6 v7 v8", target="gfx942")[:, 0].copy()
    assert results[:3].view("f4").tolist() == [2, -1.5, 240]
    assert results[3:].tolist() == [0x44484840, 0x7FC47F40, 0x00FF0080]


@pytest.mark.parametrize(
    ("instruction", "quads"),
    [
        ("v_fma_f64 v[2:3], 0, 0, 0", {"gfx90a": 1, "gfx942": 1, "gfx908": 2}),
        ("v_lshlrev_b64 v[2:3], 3, v[2:3]", {"gfx942": 1, "gfx908": 2}),
        ("v_mul_lo_u32 v2, v0, v0", {"gfx942": 1, "gfx908": 4}),
        ("v_rcp_f64 v[2:3], 1.0", {"gfx942": 4, "gfx908": 4}),
    ],
)
def test_what_is_slow_on_gfx908(instruction, quads):
    assert {name: counters(instruction, target=name)["SQ_ACTIVE_INST_VALU"] for name in quads} == quads


@pytest.mark.parametrize(
    ("target", "shape", "cycles"),
    [
        ("gfx90a", "16x16x4f32 a[0:3], v0, v0", 32),
        ("gfx942", "16x16x4f32 a[0:3], v0, v0", 32 + 28),
        ("gfx908", "16x16x4f32 a[0:3], v0, v0", 8 + 28),
        ("gfx942", "16x16x16f16 a[0:3], v[0:1], v[0:1]", 4 + 28),
    ],
)
def test_vector_instructions_in_the_shadow_of_a_matrix_one(target, shape, cycles):
    def duration(rounds):
        body = f".rept {rounds}\n v_mfma_f32_{shape}, a[0:3]\n" + "v_add_u32 v2, v0, v0\n" * 7 + ".endr"
        machine = Machine(DEVICES[target])
        result = machine.launch(machine.load(assemble(body, target=target)).kernels["test"], 1, 64, 0, 0)
        return sum(result.counters["SQ_WAVE_CYCLES"]) * 4

    assert (duration(80) - duration(40)) / 40 == pytest.approx(cycles, rel=0.1)


@pytest.mark.parametrize(
    ("bits", "stride", "conflicts"),
    [
        (32, 4, 0),
        (32, 16, 384),
        (32, 256, 3968),
        (64, 16, 256),
        (64, 128, 3840),
        (128, 16, 0),
        (128, 64, 1536),
    ],
)
def test_lds_conflicts_as_on_an_mi300x(bits, stride, conflicts):
    """The hardware's counts are for 64 reads."""
    body = f"v_mul_u32_u24 v1, {stride}, v0\n ds_read_b{bits} v[4:{3 + bits // 32}], v1"
    assert 64 * counters(body, lds=16384, target="gfx942")["SQ_LDS_BANK_CONFLICT"] == conflicts


def test_the_lanes_that_share_a_wide_read():
    """Lanes 0 and 20 want one bank, which only a read of gfx942 serves for both together."""
    setup = "v_lshlrev_b32 v1, 5, v0\n s_mov_b64 exec, 0x100001\n"
    write, read = "ds_write_b128 v1, v[4:7]\n", "ds_read_b128 v[4:7], v1\n"
    found = [
        counters(setup + body, lds=2048, target=target)["SQ_LDS_BANK_CONFLICT"]
        for target, body in (("gfx942", write + read + write), ("gfx90a", read))
    ]
    assert found == [1, 0]
