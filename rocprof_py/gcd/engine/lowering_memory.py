"""Memory instructions as steps of the native engine."""

from __future__ import annotations

import re

from rocprof_py.gcd.engine.layout import MOST_LINES, TEMPORARY_ROW, Access, Atomic, Flag, Slot
from rocprof_py.gcd.engine.steps import Step, registers
from rocprof_py.gcd.isa.encodings import Fields
from rocprof_py.gcd.isa.instruction import FLAT_SCRATCH, File, Instruction, Operand, Unused
from rocprof_py.gcd.isa.operands import IMPLICIT

SHORT_RECORD = 16
_SCALAR_RECORD = SHORT_RECORD + 8
_VECTOR_RECORD = SHORT_RECORD + 8 * MOST_LINES

_ROUTINES = {
    "GLOBAL": "global_access",
    "FLAT": "flat_access",
    "SCRATCH": "scratch_access",
    "MUBUF": "buffer_access",
    "SMEM": "scalar_access",
    "DS": "lds_access",
}
_ADDRESS_SLOTS = {
    "addr": Slot.VADDR,
    "saddr": Slot.SBASE,
    "sbase": Slot.SBASE,
    "srsrc": Slot.SBASE,
    "soffset": Slot.SOFFSET,
}
_FIELD_FLAGS = {"offen": Flag.OFFEN, "idxen": Flag.IDXEN}
_NAME_FLAGS = {r"_sbyte|_sshort|read_i": Flag.SIGNED, r"_d16": Flag.D16, r"_d16_hi": Flag.HIGH}
_NARROW_BYTES = {r"byte|_[bui]8": 1, r"short|_[bui]16": 2}
_ATOMIC_SYNONYMS = {
    "wrxchg": "swap",
    "wrxchg2": "swap",
    "wrxchg2st64": "swap",
    "cmpst": "cmpswap",
    "pk": "pk_fadd",
}
_LDS_SPECIALS = {
    "ds_swizzle_b32": "lds_swizzle",
    "ds_permute_b32": "lds_permute",
    "ds_bpermute_b32": "lds_bpermute",
    "ds_append": "lds_count",
    "ds_consume": "lds_count",
    "ds_read_addtid_b32": "lds_access_by_lane",
    "ds_write_addtid_b32": "lds_access_by_lane",
    "ds_gws_init": "gws_init",
    "ds_gws_barrier": "gws_arrive",
}


def lower_memory(instruction: Instruction) -> list[Step]:
    name, encoding = instruction.name, instruction.encoding
    if name == "buffer_inv" and not (instruction.fields["sc0"] or instruction.fields["sc1"]):
        return []  # A wave is coherent with itself.
    if name.startswith(("buffer_wbinvl1", "buffer_inv")):
        return [Step(routine="invalidate_l1", record_bytes=SHORT_RECORD)]
    step = Step(routine=_ROUTINES[encoding], results=instruction.results, access=_access(name))
    step.record_bytes = {"DS": SHORT_RECORD, "SMEM": _SCALAR_RECORD}.get(encoding, _VECTOR_RECORD)
    step.addresses = tuple(instruction.address.values())
    step.flags = _flags(instruction) | _cache_policy(instruction.fields, step.access)
    step.bytes = _bytes(instruction)
    if instruction.architecture.crossed_lds_reads and name in ("ds_read_b128", "flat_load_dwordx4"):
        step.flags |= Flag.CROSSED
    slots: dict[Slot, Operand | int] = {Slot.OFFSET: instruction.fields["offset"]}
    slots.update(zip((Slot.RESULT,), instruction.results, strict=False))
    slots.update(zip((Slot.DATA, Slot.DATA2), instruction.operands, strict=False))
    slots.update((_ADDRESS_SLOTS[field], operand) for field, operand in instruction.address.items())
    if step.access is Access.ATOMIC:
        _describe_atomic(instruction, step, slots)
    if encoding == "DS":
        _describe_lds(instruction, step, slots)
    elif encoding in ("FLAT", "SCRATCH"):
        step.record_bytes += SHORT_RECORD
        step.addresses += (Operand(File.SCALAR, FLAT_SCRATCH, "b64"),)
    elif name.startswith("s_buffer"):
        step.routine = "scalar_buffer_access"
    if step.flags & Flag.D16:
        step.results = tuple(result._replace(unused=Unused.PRESERVE) for result in step.results)

    after: list[Step] = []
    if (instruction.fields.get("lds") or "_load_lds_" in name) and step.access is Access.LOAD:
        after = _into_lds(instruction, step, slots)
    elif name == "ds_gws_barrier":
        step.ends_block = True
    step.sources = instruction.operands + step.addresses
    step.arguments = tuple(slots.get(slot) for slot in Slot)
    return [step, *after]


def _access(name: str) -> Access:
    if re.search(r"load|read|permute|swizzle|append|consume|gws", name):
        return Access.LOAD
    return Access.STORE if re.search(r"store|write", name) else Access.ATOMIC


def _flags(instruction: Instruction) -> Flag:
    found = [flag for field, flag in _FIELD_FLAGS.items() if instruction.fields.get(field)]
    found += [flag for pattern, flag in _NAME_FLAGS.items() if re.search(pattern, instruction.name)]
    return Flag(sum(found) + Flag.BUFFER * (instruction.encoding == "MUBUF"))


def _cache_policy(fields: Fields, access: Access) -> int:
    """GLC takes a load past the L1 or makes an atomic return, and SLC marks data as streaming."""
    if "sc0" not in fields:
        glc, slc = fields.get("glc", 0), fields.get("slc", 0)
        coherent = glc & ~slc  # A streaming load has both.
    else:
        # A workgroup shares one L1, so only the scopes of the device and the system, with SC1, go past it.
        coherent, slc = fields["sc1"], fields["nt"]
        glc = fields["sc0"] if access is Access.ATOMIC else coherent | slc
    return Flag.GLC * glc | Flag.SLC * slc | Flag.COHERENT * (coherent and access is Access.LOAD)


def _bytes(instruction: Instruction) -> int:
    """What one lane reads or writes at one address."""
    opcode = instruction.opcode
    for pattern, size in _NARROW_BYTES.items():
        if re.search(pattern, opcode.name):
            return size
    typed = re.search(r"_[biuf](32|64|96|128)$", opcode.name)
    bits = typed[1] if typed else (*opcode.results, *opcode.operands, "b32")[0].replace("addr", "b32")[1:]
    return int(bits) // 8


def _describe_atomic(instruction: Instruction, step: Step, slots: dict[Slot, Operand | int]) -> None:
    name = instruction.name
    word = name.split("atomic_")[-1].removeprefix("ds_").split("_")[0]
    operation = "pk_bfadd" if name.endswith("bf16") else _ATOMIC_SYNONYMS.get(word, word)
    kind = re.search(r"_([iuf])(32|64)$", name)
    if kind and (kind[1] == "f" or operation in ("min", "max")):
        operation = {"f": "f", "i": "s", "u": "u"}[kind[1]] + operation
    step.atomic = Atomic[operation.upper()]
    data = instruction.operands[0]
    if word == "cmpswap":  # The value to compare with follows the new one.
        slots[Slot.DATA2] = data._replace(value=data.value + data.dwords // 2)
    elif word == "cmpst":  # It comes first.
        slots[Slot.DATA], slots[Slot.DATA2] = slots[Slot.DATA2], slots[Slot.DATA]


def _describe_lds(instruction: Instruction, step: Step, slots: dict[Slot, Operand | int]) -> None:
    name, fields = instruction.name, instruction.fields
    if re.search(r"(read|write|wrxchg)2", name):
        scale = step.bytes * (64 if "st64" in name else 1)
        step.routine = "lds_access_pair"
        slots[Slot.OFFSET], slots[Slot.OFFSET2] = fields["offset0"] * scale, fields["offset1"] * scale
    elif name in _LDS_SPECIALS:
        step.routine = _LDS_SPECIALS[name]
        step.atomic = Atomic.SUB if name == "ds_consume" else Atomic.ADD
        if re.search(r"permute|swizzle", name):
            step.also_reads, step.addresses = registers(step.addresses), ()  # These name lanes, not banks.
        else:
            step.addresses += (IMPLICIT["m0"],)


def _into_lds(instruction: Instruction, load: Step, slots: dict[Slot, Operand | int]) -> list[Step]:
    """A load to LDS leaves a word per lane there, from M0 on."""
    slots[Slot.RESULT] = row = Operand(File.VECTOR, TEMPORARY_ROW, "b32")
    load.results = (row,)
    arguments: dict[Slot, Operand | int] = {Slot.DATA: row, Slot.OFFSET: instruction.fields["offset"]}
    store = Step(
        routine="lds_access_by_lane",
        arguments=tuple(arguments.get(slot) for slot in Slot),
        sources=(row, IMPLICIT["m0"]),
        addresses=(IMPLICIT["m0"],),
        record_bytes=SHORT_RECORD,
        access=Access.STORE,
        bytes=4,
    )
    return [store]
