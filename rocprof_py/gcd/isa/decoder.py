"""Machine code to instructions, driven by the tables of encodings and opcodes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from rocprof_py.gcd.isa import encodings
from rocprof_py.gcd.isa.encodings import Fields, signed, unpack
from rocprof_py.gcd.isa.instruction import VCC, File, Instruction, Operand, Part, Unused
from rocprof_py.gcd.isa.opcodes import Opcode, opcodes
from rocprof_py.gcd.isa.operands import (
    DPP_CODE,
    FIRST_VGPR_CODE,
    IMPLICIT,
    LITERAL_CODE,
    SDWA_CODE,
    UndecodableError,
    register,
    source,
)
from rocprof_py.targets import Architecture

LOW_HALF, HIGH_HALF = Part(0, 16), Part(16, 16)
SDWA_PARTS = (Part(0, 8), Part(8, 8), Part(16, 8), Part(24, 8), LOW_HALF, HIGH_HALF, None)

_NO_SADDR = 0x7F
_SIXTEEN_BITS = ("f16", "u16", "i16", "b16")
_EXTENSIONS = {SDWA_CODE: ("SDWA", encodings.SDWA), DPP_CODE: ("DPP", encodings.DPP)}
_RESULT_FILES = {"s32": File.SCALAR, "a32": File.ACCUMULATOR}


@dataclass(slots=True)
class _Draft:
    """An instruction whose operands are being filled in."""

    opcode: Opcode
    encoding: str
    fields: Fields
    architecture: Architecture
    literal: int | None = None
    results: list[Operand] = field(default_factory=list)
    operands: list[Operand] = field(default_factory=list)
    address: dict[str, Operand] = field(default_factory=dict)


def decode(image: bytes | bytearray, pc: int, architecture: Architecture) -> Instruction:
    """The instruction at an offset. Raises `UndecodableError`."""
    bits = int.from_bytes(image[pc : pc + 8], "little") if pc >= 0 else -1
    encoding = encodings.by_leading_bits(architecture)[bits >> 23 & 0x1FF]
    if encoding is None:
        raise UndecodableError(f"{bits & 0xFFFF_FFFF:#010x} has no known encoding")
    fields, size = unpack(encoding.layout, bits), encoding.size
    name = encodings.FLAT_SEGMENTS[fields["seg"]] if encoding.name == "FLAT" else encoding.name
    opcode = opcodes(architecture).get((name, fields["op"]))
    if opcode is None:
        raise UndecodableError(f"{encoding.name} has no opcode {fields['op']}")

    draft = _Draft(opcode, name, fields, architecture)
    if size == 4 and name.startswith("VOP") and fields["src0"] in _EXTENSIONS:
        draft.encoding, layout = _EXTENSIONS[fields["src0"]]
        fields.update(unpack(layout, bits))
        size = 8
    elif "mfma" in opcode.name:
        fields.update(unpack(encodings.MFMA, bits))
    elif size == 4 and _has_literal(opcode, fields):
        draft.literal, size = bits >> 32, 8
    if pc + size > len(image):
        raise UndecodableError("the code ends in the middle of an instruction")
    if not opcode.opaque:
        _OPERAND_DECODERS[name](draft)
    results, operands = tuple(draft.results), tuple(draft.operands)
    return Instruction(
        pc, size, opcode, draft.encoding, results, operands, fields, draft.address, architecture
    )


def _has_literal(opcode: Opcode, fields: Fields) -> bool:
    explicit = [type_ for type_ in opcode.operands if type_ not in IMPLICIT]
    codes = (fields.get("src0"), fields.get("src1"))[: len(explicit)]
    return LITERAL_CODE in codes or "k16" in explicit or "k32" in explicit


def _scalar_alu(draft: _Draft) -> None:
    fields = draft.fields
    for type_ in draft.opcode.results:
        draft.results.append(IMPLICIT.get(type_) or register(File.SCALAR, fields["sdst"], type_))
    codes = iter([fields[name] for name in ("src0", "src1", "sdst") if name in fields])
    for type_ in draft.opcode.operands:
        if type_ in IMPLICIT:
            operand = IMPLICIT[type_]
        elif type_ in ("simm", "label"):
            operand = Operand(File.CONSTANT, signed(fields["simm16"], 16), type_)
        elif type_ in ("uimm", "hwreg", "idxmode"):
            operand = Operand(File.CONSTANT, fields.get("simm16", fields.get("src1", 0)), type_)
        else:
            code, type_ = (LITERAL_CODE, "b32") if type_ == "k32" else (next(codes), type_)
            operand = source(code, type_, draft.literal)
        draft.operands.append(operand)
    _add_accumulator(draft)


def _add_accumulator(draft: _Draft) -> None:
    if draft.opcode.accumulates:
        draft.operands.append(draft.results[0]._replace(implicit=True))


def _vector_alu(draft: _Draft) -> None:
    opcode, fields = draft.opcode, draft.fields
    if draft.encoding == "VOP3" and opcode.results[1:] == ("mask",):
        fields.update(abs=0, op_sel=0)  # These bits hold the second result.
    draft.results = [_vector_result(draft, type_) for type_ in opcode.results]
    codes = iter(_source_codes(draft))
    for index, type_ in enumerate(opcode.operands):
        if type_ in IMPLICIT:
            operand = IMPLICIT[type_]
        elif type_ in ("k16", "k32"):
            operand = source(LITERAL_CODE, "f" + type_[1:], draft.literal)
        elif type_ == "a32":
            operand = register(File.ACCUMULATOR, next(codes) & 0xFF, "b32")
        else:
            operand = _with_modifiers(draft, index, next(codes), type_)
        draft.operands.append(operand)
    _add_accumulator(draft)


def _source_codes(draft: _Draft) -> tuple[int, ...]:
    fields = draft.fields
    if "src2" in fields:
        return fields["src0"], fields["src1"], fields["src2"]
    first, second = fields["src0"], fields.get("vsrc1", 0)
    if draft.opcode.name == "v_swap_b32":
        first |= FIRST_VGPR_CODE
    if draft.encoding in ("SDWA", "DPP") and not fields.get("src0_scalar"):
        first += FIRST_VGPR_CODE
    return first, second if fields.get("src1_scalar") else second + FIRST_VGPR_CODE, VCC


def _vector_result(draft: _Draft, type_: str) -> Operand:
    opcode, fields = draft.opcode, draft.fields
    if type_ == "exec":
        return IMPLICIT["exec"]._replace(type="mask")
    if type_ == "mask":
        compares = opcode.family == "VOPC"
        if draft.encoding == "VOP3":
            return register(File.SCALAR, fields["vdst" if compares else "sdst"], type_)
        return register(File.SCALAR, fields["sdst"] if compares and fields.get("sd") else VCC, type_)
    if type_ in _RESULT_FILES:
        return register(_RESULT_FILES[type_], fields["vdst"], "b32")
    result = register(File.VECTOR, fields["vdst"], type_)
    if draft.encoding == "SDWA" and (part := _sdwa_part(fields["dst_sel"])):
        return result._replace(part=part, unused=Unused(min(fields["dst_unused"], Unused.PRESERVE)))
    if type_ == "b8":
        return result._replace(part=SDWA_PARTS[fields["op_sel"] >> 2], unused=Unused.PRESERVE)
    if type_ in _SIXTEEN_BITS and _keeps_other_half(opcode):
        high = "mixhi" in opcode.name or (opcode.family == "VOP3" and fields["op_sel"] & 8)
        return result._replace(part=HIGH_HALF if high else LOW_HALF, unused=Unused.PRESERVE)
    return result


def _keeps_other_half(opcode: Opcode) -> bool:
    """Older 16-bit instructions clear the rest of their result's register; those of GFX9 leave it."""
    if opcode.family in ("VOP3", "VOP3P"):
        return "legacy" not in opcode.name
    return opcode.name.startswith(("v_mac", "v_mad"))


def _with_modifiers(draft: _Draft, index: int, code: int, type_: str) -> Operand:
    fields = draft.fields
    if type_ == "mix":
        half = fields["op_sel_hi"] >> index & 1
        part = (HIGH_HALF if fields["op_sel"] >> index & 1 else LOW_HALF) if half else None
        neg, abs_ = bool(fields["neg"] >> index & 1), bool(fields["neg_hi"] >> index & 1)
        return source(code, "f16" if half else "f32")._replace(part=part, neg=neg, abs=abs_)
    operand = source(code, type_, draft.literal)
    if draft.encoding == "VOP3":
        high = type_ in _SIXTEEN_BITS and draft.opcode.family == "VOP3" and fields["op_sel"] >> index & 1
        neg, abs_ = bool(fields["neg"] >> index & 1), bool(fields["abs"] >> index & 1)
        return (
            operand._replace(part=HIGH_HALF if high else None, neg=neg, abs=abs_)
            if high or neg or abs_
            else operand
        )
    if draft.encoding in ("SDWA", "DPP") and index < 2:
        neg, abs_, sext = (bool(fields.get(f"src{index}_{name}")) for name in ("neg", "abs", "sext"))
        part = _sdwa_part(fields.get(f"src{index}_sel", 6))
        return operand._replace(part=part, neg=neg, abs=abs_, sext=sext)
    return operand


def _sdwa_part(selector: int) -> Part | None:
    if selector >= len(SDWA_PARTS):
        raise UndecodableError(f"SDWA has no selector {selector}")
    return SDWA_PARTS[selector]


def _packed(draft: _Draft) -> None:
    if "mfma" in draft.opcode.name:
        _matrix(draft)
    else:
        draft.fields["op_sel_hi"] |= draft.fields.pop("op_sel_hi2") << 2
        _vector_alu(draft)


def _matrix(draft: _Draft) -> None:
    """A sparse instruction accumulates in its result, and has the indices of A for a third operand."""
    fields, architecture = draft.fields, draft.architecture
    fields["acc_cd"] |= not architecture.unified_registers
    negates = architecture.matrix_negation and draft.opcode.name.endswith("f64")
    fields["neg"] = fields.pop("blgp") if negates else 0
    files = [fields["acc"] & 1, fields["acc"] >> 1, fields["acc_cd"] and not draft.opcode.accumulates]
    draft.results = [_data(fields["vdst"], draft.opcode.results[0], fields["acc_cd"])]
    for code, type_, accumulator in zip(_source_codes(draft), draft.opcode.operands, files, strict=True):
        if code >= FIRST_VGPR_CODE:
            draft.operands.append(_data(code - FIRST_VGPR_CODE, type_, accumulator))
        elif code < 128:
            draft.operands.append(source(code, type_))
        else:  # A constant stands for every element.
            draft.operands.append(source(code, "f64" if draft.opcode.name.endswith("f64") else "b32"))
    _add_accumulator(draft)


def _data(number: int, type_: str, accumulator: int) -> Operand:
    return register(File.ACCUMULATOR if accumulator else File.VECTOR, number, type_)


def _transfer(draft: _Draft, file: File, result: int, *operands: int) -> None:
    """The data registers of a memory instruction. An atomic returns the old value only if asked."""
    opcode, fields = draft.opcode, draft.fields
    returns = (fields.get("glc") or fields.get("sc0")) if "atomic" in opcode.name else not fields.get("lds")
    if opcode.results and returns:
        draft.results = [register(file, result, opcode.results[0])]
    types = [type_ for type_ in opcode.operands if type_ != "addr"]
    draft.operands = [register(file, number, type_) for number, type_ in zip(operands, types, strict=False)]


def _data_file(fields: Fields) -> File:
    return File.ACCUMULATOR if fields.get("acc") else File.VECTOR


def _scalar_memory(draft: _Draft) -> None:
    fields, name = draft.fields, draft.opcode.name
    _transfer(draft, File.SCALAR, fields["sdata"], fields["sdata"])
    if not any(word in name for word in ("load", "store", "atomic")):
        return
    draft.address["sbase"] = register(File.SCALAR, 2 * fields["sbase"], "b128" if "buffer" in name else "b64")
    if fields["soe"] or not fields["imm"]:
        number = fields["soffset"] if fields["soe"] else fields["offset"] & 0x7F
        draft.address["soffset"] = register(File.SCALAR, number, "b32")
    fields["offset"] = signed(fields["offset"], 21) if fields["imm"] else 0


def _lds(draft: _Draft) -> None:
    fields = draft.fields
    _transfer(draft, _data_file(fields), fields["vdst"], fields["data0"], fields["data1"])
    if "addr" in draft.opcode.operands:
        file = _data_file(fields) if "gws" in draft.opcode.name else File.VECTOR
        draft.address["addr"] = register(file, fields["addr"], "b32")


def _flat(draft: _Draft) -> None:
    fields, segment = draft.fields, draft.encoding
    _transfer(draft, _data_file(fields), fields["vdst"], fields["data"])
    scalar = segment != "FLAT" and fields["saddr"] != _NO_SADDR
    if scalar:
        draft.address["saddr"] = register(
            File.SCALAR, fields["saddr"], "b64" if segment == "GLOBAL" else "b32"
        )
    if segment != "SCRATCH" or fields.get("sve", not scalar):
        draft.address["addr"] = register(
            File.VECTOR, fields["addr"], "b32" if scalar or segment == "SCRATCH" else "b64"
        )
    fields["offset"] = fields["offset"] & 0xFFF if segment == "FLAT" else signed(fields["offset"], 13)


def _buffer(draft: _Draft) -> None:
    fields = draft.fields
    _transfer(draft, _data_file(fields), fields["vdata"], fields["vdata"])
    if not draft.opcode.results and not draft.opcode.operands:
        return
    if registers := fields["offen"] + fields["idxen"]:
        draft.address["addr"] = register(File.VECTOR, fields["vaddr"], f"b{32 * registers}")
    draft.address["srsrc"] = register(File.SCALAR, 4 * fields["srsrc"], "b128")
    draft.address["soffset"] = source(fields["soffset"], "b32")


_OPERAND_DECODERS: dict[str, Callable[[_Draft], None]] = {
    **dict.fromkeys(("SOP1", "SOP2", "SOPC", "SOPK", "SOPP"), _scalar_alu),
    **dict.fromkeys(("VOP1", "VOP2", "VOPC", "VOP3"), _vector_alu),
    **dict.fromkeys(("FLAT", "GLOBAL", "SCRATCH"), _flat),
    "VOP3P": _packed,
    "SMEM": _scalar_memory,
    "DS": _lds,
    "MUBUF": _buffer,
}
