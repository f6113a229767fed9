import re
import struct
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rocprof_py.gcd.bindings import native
from rocprof_py.gcd.engine.lowering import REFUSED, Lowering, refusal
from rocprof_py.gcd.engine.semantics import SEMANTICS
from rocprof_py.gcd.isa.decoder import decode
from rocprof_py.gcd.isa.disassembler import disassemble
from rocprof_py.gcd.isa.encodings import ENCODINGS
from rocprof_py.gcd.isa.opcodes import opcodes
from rocprof_py.gcd.isa.operands import UndecodableError
from rocprof_py.targets import find_architecture
from scripts.opcode_page import opcode_page
from tests.fuzzing import examples
from tests.gcd.assembly import DEVICES, assemble, disagreements, objdump
from tests.tools import ROOT, need_program

# Bits beside the opcode, in a few versions, so that one of them suits every instruction of an encoding.
V0, V2, V4 = 256, 258, 260
FILLINGS = {
    "SOP1": [0],
    "SOP2": [0],
    "SOPC": [0],
    "SOPK": [0],
    "SOPP": [0],
    "SMEM": [0, 1 << 17],
    "VOP1": [0, V2],
    "VOP2": [V2],
    "VOPC": [V2],
    "VOP3": [
        0,
        V0 << 32,
        (V0 | V2 << 9) << 32,
        (V0 | V2 << 9 | V4 << 18) << 32,
        (V0 | 2 << 9) << 32,
        (V0 | V2 << 9 | 4 << 18) << 32,
    ],
    "VOP3P": [
        (V0 | V2 << 9 | V0 << 18) << 32,
        (V0 | V2 << 9 | 3 << 27) << 32 | 1 << 14,
        (V0 | 3 << 27) << 32 | 1 << 14,
    ],
    "DS": [0, 1 << 16],
    "FLAT": [0, 1 << 14 | 0x7F << 48, 3 << 13 | 0x7F << 48, 2 << 14 | 0x7F << 48],
    "MUBUF": [0, 1 << 16],
    "MTBUF": [1 << 19],
    "MIMG": [1 << 8, 3 << 8, 15 << 8],
    "VINTRP": [0],
    "EXP": [0],
}

MODIFIERS = """
    v_fma_f32 v0, -|v1|, 0.15915494, -s2 clamp div:2
    v_add_f64 v[0:1], 0.5, -v[2:3]
    v_mad_f16 v0, v1, v2, v3 op_sel:[1,0,1,1]
    .long 0x820fff0f, 0xffffffff  // s_addc_u32 with a literal that could have been inline
    .long 0x521600ff, 0xffffcccd  // v_mul_lo_u16 with a literal of 32 bits
    .long 0x521600ff, 0x0000fff6  // and with one of 16 that could have been inline
    .long 0x521600ff, 0xfffffff6
    v_add_u32_sdwa v0, sext(v1), s2 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:WORD_1 src1_sel:BYTE_3
    v_cmp_lt_f32_sdwa s[4:5], -v1, |v2| src0_sel:WORD_0 src1_sel:DWORD
    v_addc_co_u32_dpp v0, vcc, v1, v2, vcc row_shr:3 row_mask:0xa bank_mask:0x5 bound_ctrl:1
    v_mov_b32_dpp v0, v1 quad_perm:[3,1,2,0] row_mask:0xf bank_mask:0xf
    v_add_f32_dpp v0, -v1, |v2| row_bcast:31 row_mask:0xc bank_mask:0xf
    v_pk_fma_f16 v0, v1, v2, 1.0 op_sel:[1,0,0] op_sel_hi:[0,1,0] neg_lo:[0,1,0] neg_hi:[1,0,0] clamp
    v_fma_mixhi_f16 v0, -v1, |v2|, v3 op_sel:[1,0,0] op_sel_hi:[1,1,0]
    v_div_scale_f64 v[0:1], s[4:5], v[2:3], v[2:3], 1.0
    s_getreg_b32 s0, hwreg(HW_REG_SH_MEM_BASES, 16, 16)
    s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 3
    s_mov_b64 s[0:1], src_shared_base
    s_set_gpr_idx_on s0, gpr_idx(SRC0,DST)
    s_load_dwordx4 s[0:3], s[4:5], -0x10 glc
    s_buffer_load_dword s0, s[4:7], m0
    s_sendmsg sendmsg(MSG_INTERRUPT)
    s_waitcnt vmcnt(37) lgkmcnt(2)
    ds_read2st64_b64 v[0:3], v1 offset0:3 offset1:255
    ds_swizzle_b32 v0, v1 offset:swizzle(QUAD_PERM,1,0,3,2)
    ds_swizzle_b32 v0, v1 offset:swizzle(SWAP,16)
    ds_swizzle_b32 v0, v1 offset:swizzle(REVERSE,8)
    ds_swizzle_b32 v0, v1 offset:swizzle(BROADCAST,4,1)
    ds_swizzle_b32 v0, v1 offset:swizzle(BITMASK_PERM,"01pip")
    scratch_store_dwordx3 off, v[2:4], s5 offset:12
    buffer_load_short_d16_hi v1, v[2:3], s[4:7], 17 idxen offen offset:4095
"""
BEFORE_SCOPES = """
    v_mfma_f32_16x16x1f32 a[0:15], a20, v1, a[0:15] cbsz:2 abid:3 blgp:5
    global_atomic_cmpswap_x2 v[0:1], v2, v[4:7], s[8:9] offset:-4096 glc slc
    global_load_dword v[2:3], off offset:8 lds
    s_getreg_b32 s0, hwreg(20)
"""
OWN_MODIFIERS = {
    "gfx908": BEFORE_SCOPES + "v_mul_legacy_f32 v0, -v1, s2",
    "gfx90a": BEFORE_SCOPES
    + """
        v_fmac_f64 v[0:1], 0x40450000, v[2:3]
        .long 0xE0A0C000, 0  // buffer_wbl2, with the cache bits that a fence for the whole system has
        ds_read2st64_b64 a[0:3], v1 offset0:3 offset1:255
    """,
    "gfx942": """
        v_mfma_f32_16x16x1_4b_f32 v[0:15], a20, v1, 1.0 cbsz:2 abid:3 blgp:5
        v_mfma_f64_16x16x4_f64 a[0:7], v[0:1], v[2:3], a[0:7] neg:[1,0,1]
        v_smfmac_f32_16x16x32_f16 a[0:3], v[2:3], a[4:7], v9 cbsz:1 abid:2
        v_cvt_sr_fp8_f32 v1, -|v2|, v3 op_sel:[0,0,1,1]
        v_cvt_pk_bf8_f32 v1, v2, -v3 op_sel:[0,0,1]
        v_cvt_f32_fp8_sdwa v1, v2 src0_sel:BYTE_2
        v_cvt_pk_f32_bf8_sdwa v[2:3], s2 src0_sel:WORD_1
        v_mov_b64 v[0:1], 0x82345678
        v_mov_b64 v[0:1], 0.15915494309189532
        v_mov_b64_dpp v[0:1], v[2:3] row_newbcast:1
        v_lshl_add_u64 v[0:1], s[2:3], 3, -1
        buffer_inv sc0 sc1
        buffer_wbl2 sc1
        buffer_load_dword v1, s[4:7], 0 offen offset:4 sc0 nt sc1 lds
        buffer_atomic_add v1, off, s[4:7], 0 sc1
        global_load_lds_dword v[2:3], off offset:-4 sc0 nt sc1
        global_atomic_add v1, v[2:3], v4, off sc0 nt
        flat_atomic_pk_add_bf16 v[2:3], a4 sc1
        scratch_load_lds_dword v2, s4
        scratch_load_dword v1, off, off offset:16
        scratch_store_dword v1, a2, off
        s_getreg_b32 s0, hwreg(HW_REG_XCC_ID, 0, 4)
    """,
}


@pytest.fixture(scope="module", params=DEVICES)
def target(request):
    return request.param


@pytest.fixture(scope="module")
def known_to_llvm(target, tmp_path_factory):
    """Every opcode number of every encoding, put to LLVM's disassembler: the text of those that it knows."""
    words = []
    for encoding in ENCODINGS:
        high, low = encoding.layout["op"]
        prefix = int(encoding.prefix, 2) << 32 - len(encoding.prefix)
        for opcode in range(2 << high - low):
            words += [
                struct.pack("<Q", prefix | opcode << low | filling) for filling in FILLINGS[encoding.name]
            ]
    source = "".join(f"at{n}: .byte {', '.join(map(str, word))}\n" for n, word in enumerate(words))
    path = tmp_path_factory.mktemp("opcodes") / "all.o"
    assembler = [
        need_program("llvm-mc-19"),
        "-triple=amdgcn-amd-amdhsa",
        f"-mcpu={target}",
        "-filetype=obj",
    ]
    subprocess.run([*assembler, "-o", path], input=source, text=True, check=True)
    listing = objdump(target, path)
    return {
        code: text for code, text in listing.items() if not re.match(r"\.long|.*invalid", text, re.IGNORECASE)
    }


def test_every_opcode_of_llvm_runs_or_is_refused_by_name(target, known_to_llvm):
    names, running, architecture = set(), set(), find_architecture(target)
    for code, text in known_to_llvm.items():
        instruction = decode(code + bytes(4), 0, architecture)
        assert instruction.name == re.sub(r"_e(32|64)$", "", text.split()[0])
        names.add(instruction.name)
        for step in Lowering(arch_vgprs=256, may_flush=False, may_round=False).steps(instruction):
            assert step.alu.name in SEMANTICS if step.alu else step.routine in native().routines
            assert (step.routine == "refuse") == bool(refusal(instruction))
        if not refusal(instruction):
            running.add(instruction.name)
    refused = {name for name in names - running if "etreg_" not in name}  # These depend on their register.
    assert names == {opcode.name for opcode in opcodes(architecture).values()}
    assert all(any(re.match(pattern, name) for pattern in REFUSED) for name in refused)
    assert len({name for name in refused if not re.search("image|format|src2|interp", name)}) <= 30


def test_every_opcode_reads_as_in_llvm(target, known_to_llvm):
    architecture = find_architecture(target)
    runnable = {
        code: text
        for code, text in known_to_llvm.items()
        if not refusal(decode(code + bytes(4), 0, architecture))
    }
    assert not disagreements(target, runnable)


def test_modifiers_read_as_in_llvm(target, tmp_path):
    (tmp_path / "modifiers.co").write_bytes(assemble(MODIFIERS + OWN_MODIFIERS[target], target=target))
    theirs = objdump(target, tmp_path / "modifiers.co")
    assert len(theirs) > len(MODIFIERS.strip().splitlines())
    assert not disagreements(target, theirs)


@examples(3000)
@given(
    st.sampled_from(list(DEVICES)),
    st.sampled_from(ENCODINGS),
    st.integers(0, 2**64 - 1),
    st.randoms(use_true_random=False),
    st.integers(0, 8),
)
def test_any_bytes_decode_or_are_refused(name, encoding, bits, random, length):
    spare = 32 - len(encoding.prefix)
    bits &= random.getrandbits(64) | random.getrandbits(64)
    bits = bits & ~(0xFFFF_FFFF >> spare << spare) | int(encoding.prefix, 2) << spare
    try:
        instruction = decode(
            bits.to_bytes(8, "little")[: max(length, 4 * (length % 3))], 0, find_architecture(name)
        )
    except UndecodableError:
        return
    assert disassemble(instruction).startswith(instruction.name)
    assert isinstance(Lowering(arch_vgprs=256, may_flush=True, may_round=True).steps(instruction), list)


def test_the_page_of_opcodes_is_current():
    assert (ROOT / "docs" / "opcodes.md").read_text() == opcode_page(), "run `make docs`"
