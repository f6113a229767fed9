"""Operand codes: the numbers by which an instruction names a register or a constant."""

from __future__ import annotations

import functools
import math
import struct

from rocprof_py.gcd.isa.encodings import signed
from rocprof_py.gcd.isa.instruction import (
    EXEC,
    M0,
    PRIVATE_APERTURE,
    SCC,
    SHARED_APERTURE,
    VCC,
    File,
    Operand,
    dwords,
)

SDWA_CODE = 249
DPP_CODE = 250
SCC_CODE = 253
LITERAL_CODE = 255
FIRST_VGPR_CODE = 256

INLINE_INTEGERS = {128 + n: n for n in range(65)} | {192 + n: -n for n in range(1, 17)}
INLINE_FLOATS = dict(
    enumerate((0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, math.nextafter(0.5 / math.pi, 0)), 240)
)
APERTURES = {
    235: ("src_shared_base", SHARED_APERTURE),
    236: ("src_shared_limit", SHARED_APERTURE | 0xFFFF_FFFF),
    237: ("src_private_base", PRIVATE_APERTURE),
    238: ("src_private_limit", PRIVATE_APERTURE | 0xFFFF_FFFF),
}
IMPLICIT = {
    "scc": Operand(File.SCALAR, SCC, "bit", implicit=True),
    "exec": Operand(File.SCALAR, EXEC, "b64", implicit=True),
    "vcc": Operand(File.SCALAR, VCC, "mask", implicit=True),
    "m0": Operand(File.SCALAR, M0, "b32", implicit=True),
}
_FLOAT_FORMATS = {"f16": "<e", "2f16": "<e", "2f32": "<f", "2b32": "<f"}


class UndecodableError(ValueError):
    """Bytes that are no instruction."""


@functools.lru_cache(maxsize=4096)
def register(file: File, number: int, type_: str) -> Operand:
    if number + dwords(type_) > (128 if file is File.SCALAR else 256):
        raise UndecodableError(f"register {file.value}{number} cannot hold a {type_}")
    return Operand(file, number, type_)


def source(code: int, type_: str, literal: int | None = None) -> Operand:
    """The operand that a source field names. A constant gets the bits that it has as that type."""
    if code >= FIRST_VGPR_CODE:
        return register(File.VECTOR, code - FIRST_VGPR_CODE, type_)
    if code < 128:
        return register(File.SCALAR, code, type_)
    wide = dwords(type_) > 1
    if code == SCC_CODE and not wide:
        return Operand(File.SCALAR, SCC, type_)
    if code in INLINE_INTEGERS:
        bits = INLINE_INTEGERS[code]
    elif code in INLINE_FLOATS:
        layout = _FLOAT_FORMATS.get(type_, "<d" if wide else "<f")
        bits = int.from_bytes(struct.pack(layout, INLINE_FLOATS[code]), "little")
    elif code in APERTURES:
        bits = APERTURES[code][1]
    elif code == LITERAL_CODE and literal is not None:
        bits = {"f64": literal << 32, "i64": signed(literal, 32)}.get(type_, literal)
    else:
        raise UndecodableError(f"operand code {code} is not valid here")
    return Operand(File.CONSTANT, bits % (1 << (64 if wide else 32)), type_, code)
