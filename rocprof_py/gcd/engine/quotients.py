"""Finding the eleven instructions with which compilers divide, so that the host can do it in one.

They give the correctly rounded quotient. The last of them is made to work that out from the operands alone,
which leaves the others with nothing that reads their results. They are counted and timed as ever.
"""

from __future__ import annotations

import struct
from collections.abc import Hashable

from rocprof_py.gcd.engine.steps import Alu, Step
from rocprof_py.gcd.isa.instruction import File, Operand

_MOVES = ("v_mov_b32", "v_mov_b64", "s_mov_b32", "s_mov_b64")
_ONES = {"f32": struct.pack("<f", 1), "f64": struct.pack("<d", 1)}


class _Terms:
    """Numbers for the values in some steps. Those that are computed alike get the same."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self.held: dict[tuple[File, int], int] = {}

    def term(self, *parts: Hashable) -> int:
        return self._numbers.setdefault(parts, len(self._numbers))

    def words(self, operand: Operand) -> tuple[int, ...]:
        if operand.file is File.CONSTANT:
            return tuple(self.term(operand.value >> 32 * n & 0xFFFF_FFFF) for n in range(operand.dwords))
        places = ((operand.file, operand.value + n) for n in range(operand.dwords))
        return tuple(self.held[place] if place in self.held else self.term(place) for place in places)

    def value(self, operand: Operand) -> _Value:
        return self.words(operand), operand.abs, operand.neg

    def result(self, name: str, words: int, *operands: _Value, position: int = 0) -> _Value:
        if name.startswith(("v_fma", "v_mul", "v_div_fmas")):
            name, operands = name.replace("fmac", "fma"), (*sorted(operands[:2]), *operands[2:])
        return tuple(self.term(name, operands, position, n) for n in range(words)), False, False


_Value = tuple[tuple[int, ...], bool, bool]
"""Its words, and whether it is made positive and then negated."""


def simplify_divisions(steps: list[Step]) -> None:
    """Those among steps that always run together."""
    if not any(step.alu and step.alu.name.startswith("v_div_fixup") for step in steps):
        return
    terms = _Terms()
    for index, step in enumerate(steps):
        alu = step.alu if step.alu and _is_plain(step, step.alu) else None
        operands = [terms.value(operand) for operand in step.sources]
        type_ = alu.name.removeprefix("v_div_fixup_") if alu else ""
        if alu and type_ in _ONES and operands[0] == _iterated(terms, type_, *operands[1:]):
            step.alu = alu._replace(name=f"v_quotient_{type_}", operands=alu.operands[1:])
            step.sources = step.alu.operands
        if step.indexed or step.routine == "move_relative":
            return
        for position, result in enumerate(step.results):
            words = terms.result(
                alu.name if alu else str(index), result.dwords, *operands, position=position
            )[0]
            if alu and alu.name in _MOVES and not any(operands[0][1:]):
                words = operands[0][0]
            terms.held |= {(result.file, result.value + n): word for n, word in enumerate(words)}


def _is_plain(step: Step, alu: Alu) -> bool:
    is_modified = alu.clamp or alu.omod or alu.obeys_denormal_mode or step.flags or step.indexed
    return not is_modified and not any(operand.part for operand in alu.results + alu.operands)


def _iterated(terms: _Terms, type_: str, denominator: _Value, numerator: _Value) -> _Value:
    """What LLVM hands to `v_div_fixup`."""
    words = len(denominator[0])

    def do(name: str, *operands: _Value) -> _Value:
        return terms.result(f"v_{name}_{type_}", words, *operands)

    one = terms.value(Operand(File.CONSTANT, int.from_bytes(_ONES[type_], "little"), type_))
    bottom, top = (do("div_scale", part, denominator, numerator) for part in (denominator, numerator))
    is_scaled = terms.result(f"v_div_scale_{type_}", 2, numerator, denominator, numerator, position=1)
    negated, reciprocal = (bottom[0], False, True), do("rcp", bottom)
    for _ in range(words):
        reciprocal = do("fma", do("fma", negated, reciprocal, one), reciprocal, reciprocal)
    quotient = do("mul", top, reciprocal)
    if type_ == "f32":
        quotient = do("fma", do("fma", negated, quotient, top), reciprocal, quotient)
    return do("div_fmas", do("fma", negated, quotient, top), reciprocal, quotient, is_scaled)
