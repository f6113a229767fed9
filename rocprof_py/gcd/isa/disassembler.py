"""Instructions as text, in the syntax of LLVM's assembler."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from rocprof_py.gcd.isa.encodings import HWREG, hardware_register_name, signed, unpack, wait_counts
from rocprof_py.gcd.isa.instruction import EXEC, FLAT_SCRATCH, M0, SCC, VCC, File, Instruction, Operand
from rocprof_py.gcd.isa.operands import APERTURES, INLINE_FLOATS, INLINE_INTEGERS

_PAIRS = {FLAT_SCRATCH: "flat_scratch", 104: "xnack_mask", VCC: "vcc", EXEC: "exec"}
_SINGLES = {M0: "m0", 125: "null", SCC: "src_scc"}
_TRAP_TEMPORARIES = range(108, 124)
_SELECTORS = ("BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD")
_UNUSED = ("UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE", "UNUSED_PRESERVE")
_INTEGER_WIDTHS = {f"{kind}{width}": width for kind in "biu" for width in (16, 32)}
_OMOD = ("", "mul:2", "mul:4", "div:2")
_DPP_ROWS = {0x100: "row_shl", 0x110: "row_shr", 0x120: "row_ror", 0x150: "row_newbcast"}
_DPP_CONTROLS = {
    0x130: "wave_shl:1",
    0x134: "wave_rol:1",
    0x138: "wave_shr:1",
    0x13C: "wave_ror:1",
    0x140: "row_mirror",
    0x141: "row_half_mirror",
    0x142: "row_bcast:15",
    0x143: "row_bcast:31",
}


def disassemble(instruction: Instruction) -> str:
    if instruction.opcode.opaque:
        return instruction.name
    operands, modifiers = _SYNTAX.get(instruction.encoding, (_alu_operands, _alu_modifiers))
    words = (
        instruction.name + _suffix(instruction),
        ", ".join(operands(instruction)),
        *modifiers(instruction),
    )
    return " ".join(word for word in words if word)


def _suffix(instruction: Instruction) -> str:
    opcode = instruction.opcode
    if instruction.encoding in ("SDWA", "DPP"):
        return "_" + instruction.encoding.lower()
    if instruction.encoding == "VOP3":
        return "" if opcode.family == "VOP3" or not opcode.results else "_e64"
    return "_e32" if opcode.has_vop3_form and opcode.results else ""


def _register(operand: Operand) -> str:
    first, count, prefix = operand.value, operand.dwords, operand.file.value
    if operand.file is File.SCALAR:
        if first in _SINGLES:
            return _SINGLES[first]
        if first & ~1 in _PAIRS:
            return _PAIRS[first & ~1] + ("" if count == 2 else ("_lo", "_hi")[first & 1])
        if first in _TRAP_TEMPORARIES:
            first, prefix = first - _TRAP_TEMPORARIES.start, "ttmp"
    return f"{prefix}{first}" if count == 1 else f"{prefix}[{first}:{first + count - 1}]"


def _constant(operand: Operand) -> str:
    code, value = operand.code, operand.value
    if code in INLINE_INTEGERS:
        return str(INLINE_INTEGERS[code])
    if code in INLINE_FLOATS:
        rounded = round(INLINE_FLOATS[code], 8)
        return repr(INLINE_FLOATS[code] if operand.type[1:] == "64" else rounded)
    if code in APERTURES:
        return APERTURES[code][0]
    if operand.type == "idxmode":
        names = (name for bit, name in enumerate(("SRC0", "SRC1", "SRC2", "DST")) if value >> bit & 1)
        return f"gpr_idx({','.join(names)})"
    if width := _INTEGER_WIDTHS.get(operand.type):
        if signed(value, 32) in INLINE_INTEGERS.values():
            return str(signed(value, 32))
        value %= 1 << width
    if operand.type in ("label", "simm"):
        return str(value & 0xFFFF) if operand.type == "label" else hex(value & 0xFFFF)
    return hex(value >> 32 if operand.type == "f64" else value & 0xFFFF_FFFF)


def _operand(operand: Operand) -> str:
    text = _constant(operand) if operand.file is File.CONSTANT else _register(operand)
    if operand.sext:
        text = f"sext({text})"
    if operand.abs:
        text = f"|{text}|"
    if operand.neg:
        text = f"neg({text})" if operand.file is File.CONSTANT and not operand.abs else f"-{text}"
    return text


def _hardware_register(instruction: Instruction) -> str:
    field = unpack(HWREG, instruction.fields["simm16"])
    name = hardware_register_name(field["id"], instruction.architecture)
    whole = (field["offset"], field["size"]) == (0, 31)
    return f"hwreg({name})" if whole else f"hwreg({name}, {field['offset']}, {field['size'] + 1})"


def _alu_operands(instruction: Instruction) -> list[str]:
    return [
        _hardware_register(instruction) if operand.type == "hwreg" else _operand(operand)
        for operand in instruction.results + instruction.operands
        if not operand.implicit
    ]


def _bit_list(name: str, bits: list[int], default: int = 0) -> str:
    return f"{name}:[{','.join(map(str, bits))}]" if any(bit != default for bit in bits) else ""


def _alu_modifiers(instruction: Instruction) -> Iterator[str]:
    fields, encoding, opcode = instruction.fields, instruction.encoding, instruction.opcode
    sources = range(len(opcode.operands))
    compares = opcode.family == "VOPC"
    if "mfma" in opcode.name:
        yield from _valued(instruction, "cbsz", "abid", "blgp")
        yield _bit_list("neg", [fields["neg"] >> n & 1 for n in range(3)])
        return
    if opcode.family == "VOP3":
        selectors = range(4) if opcode.results == ("b8",) else (*sources, 3)
        yield _bit_list("op_sel", [fields["op_sel"] >> n & 1 for n in selectors])
    elif encoding == "VOP3P" and "accvgpr" not in opcode.name:
        mixed = "mix" in opcode.operands
        lists = {"op_sel": "op_sel", "op_sel_hi": "op_sel_hi"} | (
            {} if mixed else {"neg_lo": "neg", "neg_hi": "neg_hi"}
        )
        for label, name in lists.items():
            yield _bit_list(
                label, [fields[name] >> n & 1 for n in sources], name == "op_sel_hi" and not mixed
            )
    if not (compares and encoding == "SDWA"):
        yield from _flags(instruction, "clamp")
        yield _OMOD[fields.get("omod", 0)]
    if encoding == "SDWA":
        if not compares and not opcode.name.endswith(("fp8", "bf8")):
            yield f"dst_sel:{_SELECTORS[fields['dst_sel']]} dst_unused:{_UNUSED[fields['dst_unused']]}"
        yield from (f"src{n}_sel:{_SELECTORS[fields[f'src{n}_sel']]}" for n in sources[:2])
    elif encoding == "DPP":
        yield _dpp_control(fields["dpp_ctrl"])
        yield f"row_mask:{fields['row_mask']:#x} bank_mask:{fields['bank_mask']:#x}"
        yield from _valued(instruction, "bound_ctrl")


def _quad(pattern: int) -> str:
    return ",".join(str(pattern >> shift & 3) for shift in (0, 2, 4, 6))


def _dpp_control(control: int) -> str:
    if control < 0x100:
        return f"quad_perm:[{_quad(control)}]"
    if control & ~15 in _DPP_ROWS:
        return f"{_DPP_ROWS[control & ~15]}:{control & 15}"
    return _DPP_CONTROLS.get(control, f"dpp_ctrl:{control:#x}")


def _flags(instruction: Instruction, *names: str) -> list[str]:
    return [name for name in names if instruction.fields.get(name)]


def _valued(instruction: Instruction, *names: str) -> list[str]:
    return [f"{name}:{instruction.fields[name]}" for name in _flags(instruction, *names)]


def _program_control(instruction: Instruction) -> list[str]:
    if instruction.opcode.operands != ("uimm",):
        return _alu_operands(instruction)
    value = instruction.operands[0].value
    if instruction.name == "s_waitcnt":
        counts = list(zip(("vmcnt", "expcnt", "lgkmcnt"), wait_counts(value), (63, 7, 15), strict=True))
        shown = [count for count in counts if count[1] != count[2]] or counts
        return [" ".join(f"{name}({count})" for name, count, _ in shown)]
    if instruction.name.startswith("s_sendmsg"):
        return [
            "sendmsg(MSG_INTERRUPT)"
            if value == 1
            else f"sendmsg({value & 15}, {value >> 4 & 7}, {value >> 8 & 3})"
        ]
    return [str(value) if value <= 64 else hex(value)]


def _address(instruction: Instruction, *names: str) -> list[str]:
    return [_operand(instruction.address[name]) if name in instruction.address else "off" for name in names]


def _data(instruction: Instruction) -> list[str]:
    """For encodings with one field for the data that goes and the data that comes back."""
    return [_operand(operand) for operand in instruction.operands or instruction.results]


def _scalar_memory(instruction: Instruction) -> list[str]:
    words = _data(instruction) + _address(instruction, *instruction.address)
    return [*words, hex(instruction.fields["offset"])] if list(instruction.address) == ["sbase"] else words


def _scalar_memory_modifiers(instruction: Instruction) -> list[str]:
    fields = instruction.fields
    offset = [f"offset:{fields['offset']:#x}"] if fields["soe"] and fields["imm"] else []
    return offset + _flags(instruction, "glc")


def _around_address(instruction: Instruction, before: list[str], after: list[str]) -> list[str]:
    results, data = map(_operand, instruction.results), map(_operand, instruction.operands)
    return [*results, *_address(instruction, *before), *data, *_address(instruction, *after)]


def _swizzle(pattern: int) -> str:
    if pattern >> 8 == 0x80:
        return f"swizzle(QUAD_PERM,{_quad(pattern)})"
    if pattern >> 15:
        return str(pattern)
    keep, set_, flip = (pattern >> shift & 31 for shift in (0, 5, 10))
    group = 32 - keep
    if (keep, set_) == (31, 0) and flip.bit_count() == 1:
        return f"swizzle(SWAP,{flip})"
    if (keep, set_) == (31, 0) and flip and (flip + 1).bit_count() == 1:
        return f"swizzle(REVERSE,{flip + 1})"
    if group > 1 and group.bit_count() == 1 and set_ < group and not flip:
        return f"swizzle(BROADCAST,{group},{set_})"
    from_zero, from_one = set_ ^ flip, (keep | set_) ^ flip
    letters = ("0pi1"[2 * (from_zero >> bit & 1) + (from_one >> bit & 1)] for bit in range(4, -1, -1))
    return f'swizzle(BITMASK_PERM,"{"".join(letters)}")'


def _lds_modifiers(instruction: Instruction) -> list[str]:
    if instruction.name == "ds_swizzle_b32" and instruction.fields["offset"]:
        return [f"offset:{_swizzle(instruction.fields['offset'])}"]
    paired = any(word in instruction.name for word in ("read2", "write2", "wrxchg2"))
    return _valued(instruction, *(("offset0", "offset1") if paired else ("offset",))) + _flags(
        instruction, "gds"
    )


def _buffer(instruction: Instruction) -> list[str]:
    if not instruction.address:
        return []
    return _data(instruction) + _address(instruction, "addr", "srsrc", "soffset")


def _vector_memory_modifiers(instruction: Instruction) -> list[str]:
    if instruction.encoding == "MUBUF" and not instruction.address:
        return _flags(instruction, "sc0", "sc1")  # Compilers may set GLC too, which has no syntax here.
    modes, policy = (
        _flags(instruction, "idxen", "offen"),
        _flags(instruction, "glc", "slc", "sc0", "nt", "sc1"),
    )
    return modes + _valued(instruction, "offset") + policy + _flags(instruction, "lds")


_Words = Callable[[Instruction], list[str] | Iterator[str]]
_SYNTAX: dict[str, tuple[_Words, _Words]] = {
    "SOPP": (_program_control, lambda _: []),
    "SMEM": (_scalar_memory, _scalar_memory_modifiers),
    "DS": (lambda i: _around_address(i, list(i.address), []), _lds_modifiers),
    "FLAT": (lambda i: _around_address(i, ["addr"], []), _vector_memory_modifiers),
    "GLOBAL": (lambda i: _around_address(i, ["addr"], ["saddr"]), _vector_memory_modifiers),
    "SCRATCH": (lambda i: _around_address(i, ["addr"], ["saddr"]), _vector_memory_modifiers),
    "MUBUF": (_buffer, _vector_memory_modifiers),
}
