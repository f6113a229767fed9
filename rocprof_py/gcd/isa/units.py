"""Which unit executes an instruction, and for how long it holds it."""

from __future__ import annotations

import enum
import functools
import re
from typing import NamedTuple

from rocprof_py.targets import WAVE_SIZE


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
    (r"v_mfma", Unit.MATRIX),
    (r"v_", Unit.VALU),
    (r"ds_gws", Unit.GDS),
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
_TRANSCENDENTAL_QUADS = 4

# Elements of A, and of B, that one lane holds
_MATRIX_DEPTH = {"f32": 1, "f64": 1, "f16": 4, "i8": 4, "bf16": 2, "bf16_1k": 4}
_MATRIX_QUADS = {32: 16, 16: 8, 4: 2}
_MATRIX_F64_QUADS = {16: 8, 4: 4}


class MatrixShape(NamedTuple):
    """An MFMA computes `blocks` independent products of a `size` × `depth` and a `depth` × `size` matrix."""

    size: int
    depth: int
    blocks: int
    element: str

    @property
    def operations(self) -> int:
        return 2 * self.size * self.size * self.depth * self.blocks

    @property
    def quads(self) -> int:
        """How long the matrix unit is busy, in quad-cycles."""
        return (_MATRIX_F64_QUADS if self.element == "f64" else _MATRIX_QUADS)[self.size]


@functools.cache
def unit(name: str) -> Unit:
    return next(found for pattern, found in _UNITS if re.match(pattern, name))


@functools.cache
def matrix_shape(name: str) -> MatrixShape:
    size, _, rest = name.split("_", 3)[3].split("x")
    element = rest.lstrip("0123456789")
    depth = int(rest.removesuffix(element))
    blocks = WAVE_SIZE * _MATRIX_DEPTH[element] // (int(size) * depth)
    return MatrixShape(int(size), depth, blocks, element.removesuffix("_1k"))


def valu_quads(name: str) -> int:
    """How long an instruction holds its SIMD's vector ALU, in quad-cycles. Masked lanes save nothing."""
    if unit(name) is Unit.VALU:
        return _TRANSCENDENTAL_QUADS if TRANSCENDENTAL.match(name) else 1
    if unit(name) is Unit.MATRIX:
        return matrix_shape(name).quads if name.endswith("f64") else 1
    return 0
