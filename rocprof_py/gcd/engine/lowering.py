"""From decoded instructions to steps."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Callable

from rocprof_py.gcd.engine import layout
from rocprof_py.gcd.engine.layout import FIRST_ROW, MODE, SAVED_EXEC, TEMPORARY_ROW, Flag
from rocprof_py.gcd.engine.lowering_memory import SHORT_RECORD, lower_memory
from rocprof_py.gcd.engine.steps import (
    EVERY_ROW,
    EXEC_BITS,
    SCALAR_BITS,
    Alu,
    ExecChange,
    Packing,
    Step,
    registers,
)
from rocprof_py.gcd.isa.encodings import HWREG, XCC_ID, hardware_register_name, unpack, wait_counts
from rocprof_py.gcd.isa.instruction import EXEC, File, Instruction, Operand
from rocprof_py.gcd.isa.operands import IMPLICIT
from rocprof_py.gcd.isa.units import Unit, matrix_shape, unit

_UNUSED = "compilers do not emit it"
REFUSED = {
    r"image_|t?buffer_.*format": "textures and formatted buffers are not simulated",
    r"s_(cbranch_.*fork|cbranch_join|scratch_)": _UNUSED,
    r"buffer_store_lds|ds_condxchg|ds_gws_sema|ds_.*_src2": _UNUSED,
    r"s_(rfe|sethalt|setkill|sendmsghalt|endpgm_saved|atc_probe|dcache_discard)": "it belongs to the driver",
    r"s_endpgm_ordered|v_screen_partition|v_interp|exp|ds_ordered_count": "it belongs to graphics",
}
"""Opcodes that stop the dispatch with an error when a wave reaches them, and why."""

_HW_REG_MODE, _HW_REG_HW_ID, _HW_REG_SH_MEM_BASES = 1, 4, 15
_SIMULATED_REGISTERS = {
    "s_getreg": (_HW_REG_MODE, _HW_REG_HW_ID, _HW_REG_SH_MEM_BASES),
    "s_setreg": (_HW_REG_MODE,),
}
_NO_EFFECT = re.compile(
    r"s_(nop|wakeup|setprio|icache_inv|..cperflevel|ttracedata|dcache_|c?branch|set_gpr_idx_off)"
    r"|v_nop|v_clrexcp|ds_nop|buffer_(wbl2|invl2)"
)
_ROUNDED = re.compile(
    r"v_(pk_)?(add|sub|subrev|mul|fma|fmac|mad|mac|madmk|madak|fmamk|fmaak|ldexp|div_fmas|cvt)_(?:mix_)?f(\d+)"
)
_SEES_DENORMALS = re.compile(r"v_(cmpx?_class|div_scale|div_fmas|frexp|pack_)")
_MODE = Operand(File.SCALAR, MODE, "b32")
_INDEX_ENABLES = (1, 2, 4)
_INDEXED_RESULT = 8


def refusal(instruction: Instruction) -> str | None:
    """Why an instruction cannot run, if it cannot."""
    if instruction.fields.get("gds") and "gws" not in instruction.name:
        return "the global data share is not simulated"
    may_return = instruction.architecture.float_atomics_return
    if not may_return and instruction.results and re.match(r".*atomic.*add_f", instruction.name):
        return "this chip's floating-point atomics return nothing"
    if instruction.name == "v_pk_fmac_f16" and any(
        map(instruction.fields.get, ("neg", "abs", "op_sel", "omod"))
    ):
        return "its modifiers are not simulated"
    if instruction.fields.get("clamp") and instruction.opcode.results[1:] == ("mask",):
        return "saturation together with a carry is not simulated"
    if simulated := _SIMULATED_REGISTERS.get(instruction.name[:8]):
        number = unpack(HWREG, instruction.fields["simm16"])["id"]
        architecture, reads = instruction.architecture, "get" in instruction.name
        if number not in simulated and not (reads and number == XCC_ID and architecture.die_register):
            register = hardware_register_name(number, architecture)
            return f"{'reading' if reads else 'writing'} hardware register {register} is not simulated"
    if unit(instruction.name) is Unit.MATRIX:
        a, b, c = (operand.file for operand in instruction.operands[:3])
        vectors = {a, b, c} if instruction.opcode.accumulates else {a, b}
        if vectors & {File.SCALAR, File.CONSTANT} or c is File.SCALAR:
            return "its operands must be vector registers"
    return refusal_by_name(instruction.name)


@functools.cache
def refusal_by_name(name: str) -> str | None:
    return next((reason for pattern, reason in REFUSED.items() if re.match(pattern, name)), None)


def changed_mode_bits(instruction: Instruction) -> int:
    """The bits of the MODE register that an instruction sets."""
    if not instruction.name.startswith("s_setreg"):
        return 0
    field = unpack(HWREG, instruction.fields["simm16"])
    return (2 << field["size"]) - 1 << field["offset"] if field["id"] == _HW_REG_MODE else 0


@dataclasses.dataclass
class Lowering:
    """Lowers the instructions of one kernel, each straight run of them in order."""

    arch_vgprs: int
    may_flush: bool
    """Whether the MODE register may ever forbid denormals."""
    may_round: bool
    """Whether it may ever ask for a rounding other than to nearest."""
    index_mode: int = 0
    """Which operands are relative to M0, after `s_set_gpr_idx_on`."""

    def steps(self, instruction: Instruction) -> list[Step]:
        name = instruction.name
        if name.startswith("s_set_gpr_idx_") and not name.endswith("idx"):
            modes = [operand.value for operand in instruction.operands if operand.type == "idxmode"]
            self.index_mode = modes[0] & 15 if modes else 0
        if instruction.opcode.opaque or refusal(instruction):
            steps = [Step(routine="refuse", ends_block=True)]
        elif _NO_EFFECT.match(name):
            steps = []
        else:
            steps = self._lower(self._in_rows(instruction))
        for step in steps:
            step.pc = instruction.pc
            if step.exec_change is ExecChange.NONE and step.writes & EXEC_BITS:
                step.exec_change = _exec_change(instruction)
        return steps

    def _lower(self, instruction: Instruction) -> list[Step]:
        if special := _SPECIAL.get(instruction.name):
            return special(instruction)
        if unit(instruction.name) is Unit.MATRIX:
            return [_matrix(instruction)]
        if unit(instruction.name) in (Unit.VALU, Unit.SALU):
            return self._alu(instruction)
        return lower_memory(instruction)

    def _in_rows(self, instruction: Instruction) -> Instruction:
        def place(operand: Operand) -> Operand:
            if operand.file in (File.SCALAR, File.CONSTANT):
                return operand
            first = FIRST_ROW + (self.arch_vgprs if operand.file is File.ACCUMULATOR else 0)
            return Operand(File.VECTOR, first + operand.value, *operand[2:])

        return instruction._replace(
            results=tuple(map(place, instruction.results)),
            operands=tuple(map(place, instruction.operands)),
            address={name: place(operand) for name, operand in instruction.address.items()},
        )

    def _alu(self, instruction: Instruction) -> list[Step]:
        name, fields, results, operands = (
            instruction.name,
            instruction.fields,
            instruction.results,
            instruction.operands,
        )
        if name == "s_set_gpr_idx_mode":
            results, operands = (IMPLICIT["m0"],), (*operands, IMPLICIT["m0"])
        elif name == "s_setvskip":
            results, operands = (_MODE,), (*operands, _MODE)
        packing = Packing(0, 7, 0, 0) if name == "v_pk_fmac_f16" else None
        if instruction.encoding == "VOP3P" and name.startswith(("v_pk_", "v_dot2")):
            packing = Packing(*(fields[field] for field in Packing._fields))
        if name.startswith("v_dot2") and "_f" in name and instruction.architecture.flushes_half_products:
            name += "_flushed"
        modifies = instruction.opcode.family != "VOPC"
        alu = Alu(
            name,
            results,
            operands,
            clamp=modifies and bool(fields.get("clamp")),
            omod=fields.get("omod", 0) * modifies,
            packing=packing,
            obeys_denormal_mode=self.may_flush and "_f" in name and not _SEES_DENORMALS.match(name),
        )
        if instruction.encoding != "DPP":
            return [self._alu_step(alu)]
        moved = operands[0]._replace(value=TEMPORARY_ROW)
        return _around_dpp(instruction, moved, self._alu_step(alu._replace(operands=(moved, *operands[1:]))))

    def _alu_step(self, alu: Alu) -> Step:
        step = Step.of(alu)
        if self.may_round and (match := _ROUNDED.match(alu.name)):
            step.flags = Flag.ROUNDS_F32 if match[3] == "32" else Flag.ROUNDS_F64
        if self.index_mode and step.is_vector:
            enables = [_INDEXED_RESULT] * len(alu.results) + [*_INDEX_ENABLES, 0]
            for slot, operand in enumerate(alu.results + alu.operands):
                enable = _INDEXED_RESULT if operand.implicit else enables[slot]
                step.indexed |= (operand.file is File.VECTOR and self.index_mode & enable != 0) << slot
            step.also_reads = EVERY_ROW | registers((IMPLICIT["m0"],))
        return step


def _exec_change(instruction: Instruction) -> ExecChange:
    name = instruction.name
    whole = [(operand.file, operand.value) == (File.SCALAR, EXEC) for operand in instruction.operands]
    if name.startswith(("v_cmpx", "s_and_saveexec", "s_andn1_")):
        return ExecChange.NARROWS
    if (name == "s_and_b64" and any(whole)) or (name == "s_andn2_b64" and whole[0]):
        return ExecChange.NARROWS
    if name == "s_or_saveexec_b64" or (name == "s_or_b64" and any(whole)):
        return ExecChange.WIDENS
    return ExecChange.ANY


def _around_dpp(instruction: Instruction, moved: Operand, step: Step) -> list[Step]:
    """DPP moves the first operand between lanes, and disables some lanes for the one instruction."""
    fields, source, saved = (
        instruction.fields,
        instruction.operands[0],
        Operand(File.SCALAR, SAVED_EXEC, "b64"),
    )
    controls = (fields[name] for name in ("dpp_ctrl", "row_mask", "bank_mask", "bound_ctrl"))
    begin = Step(
        routine="dpp_begin",
        arguments=(source, source.dwords, *controls),
        results=(moved, saved),
        sources=(source,),
        crosses_lanes=True,
        exec_change=ExecChange.NARROWS,
    )
    return [begin, step, Step(routine="dpp_end", sources=(saved,), exec_change=ExecChange.WIDENS)]


def _matrix(instruction: Instruction) -> Step:
    shape, fields = matrix_shape(instruction.name), instruction.fields
    elements = (layout.Element[element.upper()] for element in (shape.element, shape.b_element))
    flushes = instruction.architecture.flushes_half_products and shape.element.endswith("16")
    controls = (fields["cbsz"], fields["abid"], fields.get("blgp", 0), fields["neg"], flushes)
    packed = (bytes((shape.size, shape.depth, shape.blocks, *elements)), bytes(controls))
    step = _routine("matrix_multiply", instruction, crosses_lanes=True)
    a, b, *rest = instruction.operands
    c, indices = reversed(rest) if shape.sparse else (*rest, None)
    step.arguments = (*step.results, a, b, c, indices, *(int.from_bytes(part, "little") for part in packed))
    return step


def _routine(name: str, instruction: Instruction, *constants: int, crosses_lanes: bool = False) -> Step:
    """A routine that takes the instruction's results, its operands, and then some constants."""
    results, operands = instruction.results, instruction.operands
    arguments: tuple[Operand | int, ...] = (*results, *operands, *constants)
    return Step(
        routine=name, arguments=arguments, results=results, sources=operands, crosses_lanes=crosses_lanes
    )


def _stopping(name: str, instruction: Instruction) -> list[Step]:
    step = _routine(name, instruction)
    step.ends_block, step.record_bytes, step.addresses = True, SHORT_RECORD, step.sources
    return [step]


def _wait(instruction: Instruction) -> list[Step]:
    vector, _, scalar = wait_counts(instruction.operands[0].value)
    return [Step(routine="wait_for_memory", arguments=(vector, scalar), record_bytes=SHORT_RECORD)]


def _get_pc(instruction: Instruction) -> list[Step]:
    results = instruction.results
    return [Step(routine="get_pc", arguments=(*results, instruction.next_pc), results=results)]


def _set_pc(instruction: Instruction) -> list[Step]:
    results, operands = instruction.results, instruction.operands
    arguments = (results[0] if results else None, *operands, instruction.next_pc)
    return [Step(None, "set_pc", arguments, results, sources=operands, addresses=operands, ends_block=True)]


def _hardware_register(name: str, instruction: Instruction) -> list[Step]:
    step = _routine(name, instruction)
    step.sources += (_MODE,)
    if changed_mode_bits(instruction):
        step.results, step.addresses = (_MODE,), step.sources
    is_place = unpack(HWREG, instruction.fields["simm16"])["id"] in (_HW_REG_HW_ID, XCC_ID)
    return [_catch_up(), step] if is_place else [step]


def _catch_up() -> Step:
    """The wave waits for the model, which alone knows the time and where the wave runs."""
    return Step(routine="park", ends_block=True, record_bytes=SHORT_RECORD)


def _read_clock(instruction: Instruction) -> list[Step]:
    return [_catch_up(), _routine("read_clock", instruction, instruction.name == "s_memrealtime")]


def _move_relative(instruction: Instruction) -> list[Step]:
    step = _routine(
        "move_relative", instruction, instruction.results[0].dwords, "movreld" in instruction.name
    )
    step.also_reads = SCALAR_BITS
    return [step]


def _swap(instruction: Instruction) -> list[Step]:
    first, second = instruction.results[0], instruction.operands[0]
    temporary = first._replace(value=TEMPORARY_ROW)
    moves = ((temporary, first), (first, second), (second, temporary))
    return [Step.of(Alu("v_mov_b32", (result,), (source,))) for result, source in moves]


def _lane_routine(name: str) -> Callable[[Instruction], list[Step]]:
    return lambda instruction: [
        _routine(name, instruction, instruction.operands[0].file is File.VECTOR, crosses_lanes=True)
    ]


_SPECIAL: dict[str, Callable[[Instruction], list[Step]]] = {
    "s_waitcnt": _wait,
    "s_endpgm": lambda instruction: _stopping("end_program", instruction),
    "s_barrier": lambda instruction: _stopping("barrier", instruction),
    "s_sleep": lambda instruction: _stopping("park", instruction),
    "s_sendmsg": lambda instruction: _stopping("send_message", instruction),
    "s_trap": lambda instruction: _stopping("trap", instruction),
    "s_getpc_b64": _get_pc,
    "s_call_b64": _get_pc,
    "s_setpc_b64": _set_pc,
    "s_swappc_b64": _set_pc,
    "s_getreg_b32": lambda instruction: _hardware_register("get_register", instruction),
    "s_setreg_b32": lambda instruction: _hardware_register("set_register", instruction),
    "s_setreg_imm32_b32": lambda instruction: _hardware_register("set_register", instruction),
    "s_memtime": _read_clock,
    "s_memrealtime": _read_clock,
    **{f"s_movrel{side}_b{bits}": _move_relative for side in "sd" for bits in (32, 64)},
    "v_swap_b32": _swap,
    "v_readlane_b32": _lane_routine("read_lane"),
    "v_readfirstlane_b32": _lane_routine("read_first_lane"),
    "v_writelane_b32": _lane_routine("write_lane"),
}
