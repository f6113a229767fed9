"""Applying an opcode's semantics to registers, with the instruction's modifiers around it."""

from __future__ import annotations

import re

from rocprof_py.gcd.engine.ir import Value, clamp, join, select
from rocprof_py.gcd.engine.layout import MODE
from rocprof_py.gcd.engine.registers import Registers
from rocprof_py.gcd.engine.semantics import SEMANTICS, ieee
from rocprof_py.gcd.engine.semantics.bits import pack, signed
from rocprof_py.gcd.engine.semantics.convert import limits
from rocprof_py.gcd.engine.steps import Alu, Packing
from rocprof_py.gcd.isa.instruction import Operand, Unused

_IMMEDIATE_TYPES = {"simm": "i32", "uimm": "u32", "idxmode": "u32"}
# Other integer instructions ignore the clamp bit.
_SATURATING = re.compile(
    r"v_(pk_)?((add|sub|subrev|mad|mad_legacy)_[ui](16|32)|mul_.32_.24|dot._[ui]|m?sad_)"
)
_OMOD_FACTORS = {1: 2.0, 2: 4.0, 3: 0.5}

# Bits of the MODE register
_ALLOWS_DENORMAL_OPERANDS = {16: 6, 32: 4, 64: 6}
_ALLOWS_DENORMAL_RESULTS = {16: 7, 32: 5, 64: 7}
_IEEE_MODE = 9
_CLAMPS_OVERFLOWS = 23


def apply(alu: Alu, registers: Registers) -> None:
    if alu.packing and alu.name.startswith("v_pk_"):
        _apply_packed(alu, alu.packing, registers)
        return
    operands = [value for index in range(len(alu.operands)) for value in _operand(alu, index, registers)]
    if "mbcnt" in alu.name:
        operands.append(registers.lane_numbers())
    elif alu.name.endswith(("fp8_f32", "bf8_f32")):
        operands.append(_mode(registers, _CLAMPS_OVERFLOWS))
    results = iter(_compute(alu, operands, alu.results[0].type, registers))
    for result in alu.results:
        if result.type == "mask":
            registers.set_mask(result, next(results))
        elif result.dwords == 1:
            registers.set_word(result, _placed(result, _bits(next(results), result.type), registers))
        else:
            words = next(results).halves() if result.dwords == 2 else list(results)
            for index, word in enumerate(words):
                registers.set_word(result, word, index)


def _compute(alu: Alu, operands: list[Value], type_: str, registers: Registers) -> list[Value]:
    """The results, the first with its output modifiers applied."""
    saturates = alu.clamp and bool(_SATURATING.match(alu.name))
    if saturates:
        operands = [operand.to("i64") for operand in operands]
        if alu.name.startswith(("v_dot", "v_sad", "v_msad")) and alu.name != "v_sad_u32":
            operands[:2] = [operand.to("u32") for operand in operands[:2]]
    outcome = SEMANTICS[alu.name](*operands)
    first, *others = outcome if isinstance(outcome, tuple) else (outcome,)
    if saturates:
        first = clamp(first, *limits(type_)).to("u32")
    elif type_[0] == "f":
        first = _modified_float(alu, first, int(type_[1:]), registers)
    return [first, *others]


def _modified_float(alu: Alu, value: Value, bits: int, registers: Registers) -> Value:
    if alu.omod:  # The hardware ignores it in IEEE mode and where results may be denormal.
        ignored = _mode(registers, _IEEE_MODE) | _mode(registers, _ALLOWS_DENORMAL_RESULTS[bits])
        value = select(ignored, value, value * _OMOD_FACTORS[alu.omod])
    if alu.clamp:
        value = clamp(value, 0, 1)
    if alu.obeys_denormal_mode:
        value = select(_mode(registers, _ALLOWS_DENORMAL_RESULTS[bits]), value, ieee.flushed(value, bits))
    return value


def _mode(registers: Registers, bit: int) -> Value:
    return (registers.scalar(MODE) & 1 << bit).ne(0)


def _operand(alu: Alu, index: int, registers: Registers) -> list[Value]:
    operand = alu.operands[index]
    if operand.type == "mask":
        return [registers.mask(operand)]
    words = [registers.word(operand, n) for n in range(operand.dwords)]
    if operand.type == "bit":
        return [words[0].ne(0)]
    if len(words) > 2:
        return words
    bits = join(*words) if len(words) == 2 else words[0]
    if operand.part:
        bits = (signed(bits) if operand.sext else bits).field(*operand.part).view("u32")
    if alu.packing and index < 2:  # A dot product of halves
        bits = pack(
            *(_half(alu.packing, index, high, [bits & 0xFFFF, bits >> 16], "b16") for high in (False, True))
        )
    negated = operand.neg or bool(alu.packing and index == 2 and alu.packing.neg & 4)
    bits = _with_sign(bits, operand.type, negated=negated, absolute=operand.abs)
    if index == 0 and "_class_" in alu.name:
        return [bits & 0xFFFF if operand.type == "f16" else bits]
    return [_number(alu, bits, _IMMEDIATE_TYPES.get(operand.type, operand.type), registers)]


def _with_sign(bits: Value, type_: str, *, negated: bool, absolute: bool = False) -> Value:
    if not negated and not absolute:
        return bits
    if type_ in ("f32", "f64"):  # As floats, which LLVM can fold into the arithmetic.
        value = abs(bits.view(type_)) if absolute else bits.view(type_)
        return (-value if negated else value).view(bits.type)
    sign = 1 << (15 if type_.endswith("16") else bits.bits - 1)
    bits = bits & ~sign if absolute else bits
    return bits ^ sign if negated else bits


def _number(alu: Alu, bits: Value, type_: str, registers: Registers) -> Value:
    """Register bits as the value that semantics expect for a type."""
    if type_[0] != "f":
        value = signed(bits) if type_[0] == "i" else bits
        return value.field(0, 16) if type_.endswith("16") else value
    size = int(type_[1:])
    value = ieee.from_half(bits) if size == 16 else bits.view(type_)
    if alu.obeys_denormal_mode:
        return select(_mode(registers, _ALLOWS_DENORMAL_OPERANDS[size]), value, ieee.flushed(value, size))
    return value


def _bits(value: Value, type_: str) -> Value:
    if type_ == "f16":
        return ieee.to_half(value)
    if value.type == "u1":
        return value.to("u32")
    return value.view("u32") & 0xFFFF if type_.endswith("16") else value.view("u32")


def _placed(result: Operand, bits: Value, registers: Registers) -> Value:
    if result.part is None:
        return bits
    offset, width = result.part
    field = (signed(bits) if result.unused is Unused.SEXT else bits).field(0, width).view("u32") << offset
    if result.unused is Unused.PRESERVE:
        return field | registers.word(result) & ~((1 << width) - 1 << offset)
    return field


def _half(packing: Packing, index: int, high: bool, halves: list[Value], type_: str) -> Value:
    selectors, negations = (packing.op_sel_hi, packing.neg_hi) if high else (packing.op_sel, packing.neg)
    return _with_sign(halves[selectors >> index & 1], type_, negated=bool(negations >> index & 1))


def _apply_packed(alu: Alu, packing: Packing, registers: Registers) -> None:
    """Both halves of the result are the same function of selected halves of the operands."""
    (result,) = alu.results
    sources = []
    for operand in alu.operands:
        low = registers.word(operand)
        sources.append([low, registers.word(operand, 1) if operand.dwords == 2 else low >> 16])
    if alu.name == "v_pk_mov_b32":
        halves = [source[packing.op_sel >> index & 1] for index, source in enumerate(sources)]
    else:
        halves = []
        for high in (False, True):
            operands = [
                _number(
                    alu, _half(packing, index, high, source, operand.type[1:]), operand.type[1:], registers
                )
                for index, (operand, source) in enumerate(zip(alu.operands, sources, strict=True))
            ]
            halves.append(_bits(_compute(alu, operands, result.type[1:], registers)[0], result.type[1:]))
    for index, word in enumerate(halves if result.dwords == 2 else [pack(*halves)]):
        registers.set_word(result, word, index)
