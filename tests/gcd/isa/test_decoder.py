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
from rocprof_py.gcd.isa.operands import UndecodableError
from scripts.opcode_page import opcode_page
from tests.fuzzing import examples
from tests.gcd.assembly import assemble, disagreements, objdump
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
    "FLAT": [0, 1 << 14 | 0x7F << 48, 2 << 14 | 0x7F << 48],
    "MUBUF": [0, 1 << 16],
    "MTBUF": [0],
    "MIMG": [1 << 8, 3 << 8, 15 << 8],
}

MODIFIERS = """
    v_fma_f32 v0, -|v1|, 0.15915494, -s2 clamp div:2
    v_add_f64 v[0:1], 0.5, -v[2:3]
    v_fmac_f64 v[0:1], 0x40450000, v[2:3]
    v_mad_f16 v0, v1, v2, v3 op_sel:[1,0,1,1]
    .long 0x820fff0f, 0xffffffff  // s_addc_u32 with a literal that could have been inline
    .long 0x521600ff, 0xffffcccd  // v_mul_lo_u16 with a literal of 32 bits
    v_add_u32_sdwa v0, sext(v1), s2 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:WORD_1 src1_sel:BYTE_3
    v_cmp_lt_f32_sdwa s[4:5], -v1, |v2| src0_sel:WORD_0 src1_sel:DWORD
    v_addc_co_u32_dpp v0, vcc, v1, v2, vcc row_shr:3 row_mask:0xa bank_mask:0x5 bound_ctrl:1
    v_mov_b32_dpp v0, v1 quad_perm:[3,1,2,0] row_mask:0xf bank_mask:0xf
    v_add_f32_dpp v0, -v1, |v2| row_bcast:31 row_mask:0xc bank_mask:0xf
    v_pk_fma_f16 v0, v1, v2, 1.0 op_sel:[1,0,0] op_sel_hi:[0,1,0] neg_lo:[0,1,0] neg_hi:[1,0,0] clamp
    v_fma_mixhi_f16 v0, -v1, |v2|, v3 op_sel:[1,0,0] op_sel_hi:[1,1,0]
    v_mfma_f32_16x16x1f32 a[0:15], a20, v1, a[0:15] cbsz:2 abid:3 blgp:5
    v_div_scale_f64 v[0:1], s[4:5], v[2:3], v[2:3], 1.0
    .long 0xE0A0C000, 0  // buffer_wbl2, with the cache bits that a fence for the whole system has
    s_getreg_b32 s0, hwreg(HW_REG_SH_MEM_BASES, 16, 16)
    s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 3
    s_mov_b64 s[0:1], src_shared_base
    s_set_gpr_idx_on s0, gpr_idx(SRC0,DST)
    s_load_dwordx4 s[0:3], s[4:5], -0x10 glc
    s_buffer_load_dword s0, s[4:7], m0
    s_sendmsg sendmsg(MSG_INTERRUPT)
    s_waitcnt vmcnt(37) lgkmcnt(2)
    ds_read2st64_b64 a[0:3], v1 offset0:3 offset1:255
    ds_swizzle_b32 v0, v1 offset:swizzle(QUAD_PERM,1,0,3,2)
    ds_swizzle_b32 v0, v1 offset:swizzle(SWAP,16)
    ds_swizzle_b32 v0, v1 offset:swizzle(REVERSE,8)
    ds_swizzle_b32 v0, v1 offset:swizzle(BROADCAST,4,1)
    ds_swizzle_b32 v0, v1 offset:swizzle(BITMASK_PERM,"01pip")
    global_atomic_cmpswap_x2 v[0:1], v2, v[4:7], s[8:9] offset:-4096 glc slc
    scratch_store_dwordx3 off, v[2:4], s5 offset:12
    buffer_load_short_d16_hi v1, v[2:3], s[4:7], 17 idxen offen offset:4095
"""


@pytest.fixture(scope="module")
def known_to_llvm(tmp_path_factory):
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
        need_program("llvm-mc-15", "llvm-mc"),
        "-triple=amdgcn-amd-amdhsa",
        "-mcpu=gfx90a",
        "-filetype=obj",
    ]
    subprocess.run([*assembler, "-o", path], input=source, text=True, check=True)
    listing = objdump(path)
    return {
        code: text for code, text in listing.items() if not re.match(r"\.long|.*invalid", text, re.IGNORECASE)
    }


def test_every_opcode_of_llvm_runs_or_is_refused_by_name(known_to_llvm):
    names, running = set(), set()
    for code, text in known_to_llvm.items():
        instruction = decode(code + bytes(4), 0)
        assert instruction.name == re.sub(r"_e(32|64)$", "", text.split()[0])
        names.add(instruction.name)
        for step in Lowering(arch_vgprs=256, may_flush=False, may_round=False).steps(instruction):
            assert step.alu.name in SEMANTICS if step.alu else step.routine in native().routines
            assert (step.routine == "refuse") == bool(refusal(instruction))
        if not refusal(instruction):
            running.add(instruction.name)
    refused = {name for name in names - running if "etreg_" not in name}  # These depend on their register.
    assert len(names) > 1100
    assert all(any(re.match(pattern, name) for pattern in REFUSED) for name in refused)
    assert len({name for name in refused if not re.search("image|format", name)}) < 30


def test_every_opcode_reads_as_in_llvm(known_to_llvm):
    runnable = {code: text for code, text in known_to_llvm.items() if not refusal(decode(code + bytes(4), 0))}
    assert not disagreements(runnable)


def test_modifiers_read_as_in_llvm(tmp_path):
    (tmp_path / "modifiers.co").write_bytes(assemble(MODIFIERS))
    theirs = objdump(tmp_path / "modifiers.co")
    assert len(theirs) > len(MODIFIERS.strip().splitlines())
    assert not disagreements(theirs)


@examples(3000)
@given(
    st.sampled_from(ENCODINGS),
    st.integers(0, 2**64 - 1),
    st.randoms(use_true_random=False),
    st.integers(0, 8),
)
def test_any_bytes_decode_or_are_refused(encoding, bits, random, length):
    spare = 32 - len(encoding.prefix)
    bits &= random.getrandbits(64) | random.getrandbits(64)
    bits = bits & ~(0xFFFF_FFFF >> spare << spare) | int(encoding.prefix, 2) << spare
    try:
        instruction = decode(bits.to_bytes(8, "little")[: max(length, 4 * (length % 3))], 0)
    except UndecodableError:
        return
    assert disassemble(instruction).startswith(instruction.name)
    assert isinstance(Lowering(arch_vgprs=256, may_flush=True, may_round=True).steps(instruction), list)


def test_the_page_of_opcodes_is_current():
    assert (ROOT / "docs" / "opcodes.md").read_text() == opcode_page(), "run `make docs`"
