"""The bit fields of each instruction encoding, named as in AMD's CDNA instruction set manuals."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace

from rocprof_py.targets import Architecture

Fields = dict[str, int]
Layout = dict[str, tuple[int, int]]
"""Field name -> (highest bit, lowest bit)."""


@dataclass(frozen=True, slots=True)
class Encoding:
    name: str
    prefix: str
    """The leading bits of the first word."""
    size: int
    """In bytes, without a literal or an SDWA or DPP word."""
    layout: Layout


def _layout(**fields: int | tuple[int, int]) -> Layout:
    return {name: bits if isinstance(bits, tuple) else (bits, bits) for name, bits in fields.items()}


def unpack(layout: Layout, bits: int) -> Fields:
    return {name: bits >> low & (1 << high - low + 1) - 1 for name, (high, low) in layout.items()}


_THREE_SOURCES = _layout(src2=(58, 50), src1=(49, 41), src0=(40, 32), vdst=(7, 0))

# Longer prefixes come first.
# fmt: off
ENCODINGS = (
    Encoding("SOP1", "101111101", 4, _layout(sdst=(22, 16), op=(15, 8), src0=(7, 0))),
    Encoding("SOPC", "101111110", 4, _layout(op=(22, 16), src1=(15, 8), src0=(7, 0))),
    Encoding("SOPP", "101111111", 4, _layout(op=(22, 16), simm16=(15, 0))),
    Encoding("VOP3P", "110100111", 8, _THREE_SOURCES | _layout(
        neg=(63, 61), op_sel_hi=(60, 59), op=(22, 16), clamp=15, op_sel_hi2=14, op_sel=(13, 11),
        neg_hi=(10, 8))),
    Encoding("VOP1", "0111111", 4, _layout(vdst=(24, 17), op=(16, 9), src0=(8, 0))),
    Encoding("VOPC", "0111110", 4, _layout(op=(24, 17), vsrc1=(16, 9), src0=(8, 0))),
    Encoding("SMEM", "110000", 8, _layout(
        soffset=(63, 57), offset=(52, 32), op=(25, 18), imm=17, glc=16, soe=14, sdata=(12, 6), sbase=(5, 0))),
    Encoding("VOP3", "110100", 8, _THREE_SOURCES | _layout(
        neg=(63, 61), omod=(60, 59), op=(25, 16), clamp=15, op_sel=(14, 11), abs=(10, 8), sdst=(14, 8))),
    Encoding("DS", "110110", 8, _layout(
        vdst=(63, 56), data1=(55, 48), data0=(47, 40), addr=(39, 32), acc=25, op=(24, 17), gds=16,
        offset1=(15, 8), offset0=(7, 0), offset=(15, 0))),
    Encoding("FLAT", "110111", 8, _layout(
        vdst=(63, 56), acc=55, saddr=(54, 48), data=(47, 40), addr=(39, 32), op=(24, 18), slc=17, glc=16,
        seg=(15, 14), lds=13, offset=(12, 0))),
    Encoding("MUBUF", "111000", 8, _layout(
        soffset=(63, 56), acc=55, srsrc=(52, 48), vdata=(47, 40), vaddr=(39, 32), op=(24, 18), slc=17, lds=16,
        glc=14, idxen=13, offen=12, offset=(11, 0))),
    Encoding("MTBUF", "111010", 8, _layout(op=(18, 15))),
    Encoding("MIMG", "111100", 8, _layout(op=(24, 18))),
    Encoding("VINTRP", "110101", 4, _layout(op=(17, 16))),
    Encoding("EXP", "110001", 8, _layout(op=26)),  # It has no opcode field, so the prefix's last bit serves.
    Encoding("SOPK", "1011", 4, _layout(op=(27, 23), sdst=(22, 16), simm16=(15, 0))),
    Encoding("SOP2", "10", 4, _layout(op=(29, 23), sdst=(22, 16), src1=(15, 8), src0=(7, 0))),
    Encoding("VOP2", "0", 4, _layout(op=(30, 25), vdst=(24, 17), vsrc1=(16, 9), src0=(8, 0))),
)

MFMA = _layout(blgp=(63, 61), acc=(60, 59), acc_cd=15, abid=(14, 11), cbsz=(10, 8))
"""What a matrix instruction keeps in the modifier bits of VOP3P."""

_SCOPE_BITS = {"FLAT": _layout(sc1=25, nt=17, sc0=16), "MUBUF": _layout(nt=17, sc1=15, sc0=14)}

SDWA = _layout(
    src1_scalar=63, src1_abs=61, src1_neg=60, src1_sext=59, src1_sel=(58, 56),
    src0_scalar=55, src0_abs=53, src0_neg=52, src0_sext=51, src0_sel=(50, 48),
    omod=(47, 46), clamp=45, dst_unused=(44, 43), dst_sel=(42, 40), sd=47, sdst=(46, 40), src0=(39, 32))

DPP = _layout(
    row_mask=(63, 60), bank_mask=(59, 56), src1_abs=55, src1_neg=54, src0_abs=53, src0_neg=52,
    bound_ctrl=51, dpp_ctrl=(48, 40), src0=(39, 32))

WAITCNT = _layout(vmcnt_high=(15, 14), lgkmcnt=(11, 8), expcnt=(6, 4), vmcnt=(3, 0))
HWREG = _layout(size=(15, 11), offset=(10, 6), id=(5, 0))
# fmt: on

FLAT_SEGMENTS = ("FLAT", "SCRATCH", "GLOBAL", "")


@functools.cache
def by_leading_bits(architecture: Architecture) -> list[Encoding | None]:
    """The encoding of an instruction, by the top nine bits of its first word."""
    own = [replace(encoding, layout=_own_layout(encoding, architecture)) for encoding in ENCODINGS]
    return [next((one for one in own if f"{bits:09b}".startswith(one.prefix)), None) for bits in range(512)]


def _own_layout(encoding: Encoding, architecture: Architecture) -> Layout:
    layout = dict(encoding.layout)
    if architecture.scope_bits and encoding.name in _SCOPE_BITS:
        del layout["glc"], layout["slc"]
        layout |= _SCOPE_BITS[encoding.name]
    if architecture.architected_scratch and encoding.name == "FLAT":
        layout["sve"] = layout.pop("lds")
    if not architecture.unified_registers:
        layout.pop("acc", None)
    return layout


def wait_counts(immediate: int) -> tuple[int, int, int]:
    """The vmcnt, expcnt and lgkmcnt of an `s_waitcnt`."""
    fields = unpack(WAITCNT, immediate)
    return fields["vmcnt"] | fields["vmcnt_high"] << 4, fields["expcnt"], fields["lgkmcnt"]


def signed(value: int, bits: int) -> int:
    return value - (1 << bits) if value >> bits - 1 & 1 else value


_HARDWARE_REGISTERS = dict(
    enumerate(("MODE", "STATUS", "TRAPSTS", "HW_ID", "GPR_ALLOC", "LDS_ALLOC", "IB_STS"), 1)
) | {15: "SH_MEM_BASES"}
XCC_ID = 20


def hardware_register_name(number: int, architecture: Architecture) -> str:
    """As the assembler spells it."""
    if number == XCC_ID and architecture.die_register:
        return "HW_REG_XCC_ID"
    return f"HW_REG_{_HARDWARE_REGISTERS[number]}" if number in _HARDWARE_REGISTERS else str(number)
