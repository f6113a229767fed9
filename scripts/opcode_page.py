"""Writes docs/opcodes.md from the opcode table."""

from __future__ import annotations

import collections
import re
from pathlib import Path

from rocprof_py.gcd.engine.lowering import REFUSED
from rocprof_py.gcd.isa.opcodes import opcodes

_HEAD = """# Opcodes

<!-- `make docs` writes this page from the opcode table. -->

The simulator decodes all {total} opcodes of gfx90a and runs {running} of them, with their DPP and SDWA
forms, operand and result modifiers, accumulation registers, and the rounding and denormal modes. A wave
that reaches one of the others stops the program with an error that names it.

## Where it differs from hardware

- `v_rcp`, `v_rsq`, `v_sqrt`, `v_exp`, `v_log`, `v_sin` and `v_cos` are within half a unit in the last
  place, while hardware approximates to about one. Division and the math libraries' results are within their
  own bounds on both.
- Matrix instructions add their products one after another, in the precision of the result.
- The sign and payload of a NaN may differ.
- A load's result is there at once, so code that lacks an `s_waitcnt` or an `s_nop` works here and not on
  hardware.
- `s_getreg_b32` reads MODE, HW_ID and SH_MEM_BASES, and `s_setreg` writes MODE. Other registers are refused,
  as are the operands `vccz` and `execz`, the `gds` bit, `clamp` together with a carry, and descriptors that
  enable traps on arithmetic exceptions or the clamping of FP16 overflows.
"""


def opcode_page() -> str:
    running, refused = collections.defaultdict(list), collections.defaultdict(list)
    for opcode in {opcode.name: opcode for opcode in opcodes().values()}.values():
        reason = next((reason for pattern, reason in REFUSED.items() if re.match(pattern, opcode.name)), None)
        (refused[reason] if reason else running[opcode.family]).append(f"`{opcode.name}`")
    count = sum(map(len, running.values()))
    lines = [_HEAD.format(total=count + sum(map(len, refused.values())), running=count)]
    for title, heading, table in (("Refused", "Because", refused), ("Supported", "Encoding", running)):
        lines += [f"## {title}\n", f"| {heading} | Opcodes |", "|---|---|"]
        lines += [*(f"| {key} | {' '.join(names)} |" for key, names in table.items()), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs" / "opcodes.md").write_text(opcode_page())
