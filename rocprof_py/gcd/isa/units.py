"""Which unit executes an instruction, and for how long it holds it."""

from __future__ import annotations

import enum
import functools
import re
from typing import NamedTuple

from rocprof_py.targets import WAVE_SIZE, Architecture


class Unit(enum.Enum):
    VALU = enum.auto()
    MATRIX = enum.auto()
    SALU = enum.auto()
    SMEM = enum.auto()
    LDS = enum.auto()
    GDS = enum.auto()
    FLAT = enum.auto()
    BUFFER = enum.auto()
    BRANCH = enum.auto()
    MESSAGE = enum.auto()
    INTERNAL = enum.auto()
    """Waits, barriers and the like, which the sequencer handles without any unit."""


_UNITS = (
    (r"v_s?mfma", Unit.MATRIX),
    (r"v_", Unit.VALU),
    (r"ds_gws|exp", Unit.GDS),
    (r"ds_", Unit.LDS),
    (r"flat_|global_|scratch_", Unit.FLAT),
    (r"t?buffer_|image_", Unit.BUFFER),
    (r"s_(load|store|buffer|atomic|scratch|dcache|memtime|memrealtime|atc)", Unit.SMEM),
    (r"s_c?branch", Unit.BRANCH),
    (r"s_(endpgm|sendmsg)", Unit.MESSAGE),
    (
        r"s_(nop|waitcnt|barrier|sleep|wakeup|setprio|sethalt|setkill|trap|icache|..cperf|ttrace)",
        Unit.INTERNAL,
    ),
    (r"s_", Unit.SALU),
)
TRANSCENDENTAL = re.compile(r"v_(rcp|rsq|sqrt|exp|log|sin|cos)_")
# An architecture's `valu_quads` says which of these are slow on it.
_VALU_CLASSES = {
    "transcendental": TRANSCENDENTAL,
    "multiply32": re.compile(r"v_(mul_(lo|hi)_.32$|mad_.64)"),
    "float64": re.compile(r".*_f64"),
    "integer64": re.compile(r".*_[biu]64$"),
}

_MATRIX_NAME = re.compile(r"v_(s?)mfmac?_..._(\d+)x\d+x(\d+)(?:_(\d+)b(?=_))?_?([a-z]+\d+)(?:_(..8))?(_1k)?")
# Elements of A that one lane holds, where a name does not give the number of blocks
_MATRIX_DEPTH = {"f32": 1, "f64": 1, "f16": 4, "i8": 4, "bf16": 2, "bf16_1k": 4}
_MATRIX_QUADS = {32: 16, 16: 8, 4: 2}
_MATRIX_F64_QUADS = {16: 8, 4: 4}
_SPARSE_VALU_QUADS = 2


class MatrixShape(NamedTuple):
    """An MFMA computes `blocks` independent products of a `size` × `depth` and a `depth` × `size` matrix."""

    size: int
    depth: int
    blocks: int
    element: str
    """Of A."""
    b_element: str
    sparse: bool
    """Whether A holds only two of every four elements. Those that it lacks count as operations too."""

    @property
    def operations(self) -> int:
        return 2 * self.size * self.size * self.depth * self.blocks


@functools.cache
def unit(name: str) -> Unit:
    return next(found for pattern, found in _UNITS if re.match(pattern, name))


@functools.cache
def matrix_shape(name: str) -> MatrixShape:
    match = _MATRIX_NAME.fullmatch(name)
    assert match
    sparse, size, depth, blocks, element, b_element, doubled = match.groups("")
    if name[match.start(5) - 1] != "_":
        blocks = str(WAVE_SIZE * _MATRIX_DEPTH[element + doubled] // (int(size) * int(depth)))
    return MatrixShape(int(size), int(depth), int(blocks or 1), element, b_element or element, bool(sparse))


def matrix_quads(name: str, architecture: Architecture) -> int:
    """How long an instruction holds its SIMD's matrix ALU, in quad-cycles."""
    if unit(name) is not Unit.MATRIX:
        return 0
    shape = matrix_shape(name)
    if shape.element == "f64":
        return _MATRIX_F64_QUADS[shape.size]
    is_sped_up = shape.blocks == 1 and shape.element != "f32"
    return _MATRIX_QUADS[shape.size] // (architecture.matrix_speedup if is_sped_up else 1)


def valu_quads(name: str, architecture: Architecture) -> int:
    """How long an instruction holds its SIMD's vector ALU, in quad-cycles. Masked lanes save nothing."""
    if unit(name) is Unit.VALU:
        slow = architecture.valu_quads.items()
        return next((quads for kind, quads in slow if _VALU_CLASSES[kind].match(name)), 1)
    if unit(name) is not Unit.MATRIX:
        return 0
    shape = matrix_shape(name)
    if shape.element in architecture.matrix_types_on_valu:
        return matrix_quads(name, architecture)
    return _SPARSE_VALU_QUADS if shape.sparse else architecture.matrix_valu_quads
