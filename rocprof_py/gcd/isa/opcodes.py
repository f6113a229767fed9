"""The opcode table, which `opcodes.txt` holds and explains."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from pathlib import Path

from rocprof_py.targets import Architecture

_PROMOTED_TO_VOP3 = {"VOPC": 0, "VOP2": 256, "VOP1": 320}
_WITHOUT_VOP3_FORM = re.compile(r"v_((mad|fma)[ma]k|readfirstlane|swap|accvgpr_mov)")


@dataclass(frozen=True, slots=True)
class Opcode:
    name: str
    family: str
    """Its own encoding: a VOP2 opcode stays VOP2 when it is encoded as VOP3."""
    number: int
    results: tuple[str, ...]
    operands: tuple[str, ...]
    accumulates: bool
    """Whether the first result is also read."""
    opaque: bool
    """Whether only the name is known."""

    @property
    def has_vop3_form(self) -> bool:
        """Beside a shorter one."""
        return self.family in _PROMOTED_TO_VOP3 and not _WITHOUT_VOP3_FORM.match(self.name)


@functools.cache
def opcodes(architecture: Architecture) -> dict[tuple[str, int], Opcode]:
    """Every opcode of an architecture, by encoding and number."""
    table: dict[tuple[str, int], Opcode] = {}
    family, applies = "", False
    for line in Path(__file__).with_suffix(".txt").read_text().splitlines():
        if line.startswith("["):
            family, *owners = line.strip("[]").split()
            applies = not owners or architecture.name in owners
        elif applies and line and not line.startswith("#"):
            opcode = table[family, int(line[:3])] = _parse(family, line)
            if opcode.has_vop3_form:
                table["VOP3", opcode.number + _PROMOTED_TO_VOP3[family]] = opcode
    return table


def _parse(family: str, line: str) -> Opcode:
    number, name, signature = line.split(maxsplit=2)
    results, _, operands = signature.strip("?+").partition("=")
    return Opcode(
        name,
        family,
        int(number),
        tuple(results.split()),
        tuple(operands.split()),
        accumulates=signature.startswith("+"),
        opaque=signature == "?",
    )
