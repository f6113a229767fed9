"""Writes docs/opcodes.md from the opcode table."""

from __future__ import annotations

import collections
from pathlib import Path

from rocprof_py.gcd.engine.lowering import refusal_by_name
from rocprof_py.gcd.isa.opcodes import opcodes
from rocprof_py.targets import built_in_devices, load_device

_HEAD = """# Opcodes

<!-- `make docs` writes this page from the opcode table. -->

The simulator decodes every opcode of these architectures. It runs them with their DPP and SDWA forms,
operand and result modifiers, accumulation registers, and the rounding and denormal modes. A wave that
reaches one that is refused stops the program with an error that names it.

| Architecture | Opcodes | Of which run |
|---|---|---|
{counts}

Code for gfx940, gfx941 and gfx9-4-generic runs as gfx942's. A device refuses code of any other architecture
than its own.

## Where it differs from hardware

- `v_rcp`, `v_rsq`, `v_sqrt`, `v_exp`, `v_log`, `v_sin` and `v_cos` are within half a unit in the last
  place, while hardware approximates to about one. Division and the math libraries' results are within their
  own bounds on both.
- Matrix instructions add their products one after another, in the precision of the result. XF32
  operands are cut to 10 bits of fraction.
- Stochastic rounding to an 8-bit float adds the top bits of its random operand to the bits that will be lost,
  and cuts the sum. That is unbiased, but hardware may round another way for the same random number.
- All memory is coherent at once. Scope bits, `buffer_inv` and `buffer_wbl2` cannot change a result, so code
  that lacks them works here and not on hardware.
- A vector instruction that `s_setvskip` passes over takes the time of a taken branch.
- The sign and payload of a NaN may differ.
- A load's result is there at once, so code that lacks an `s_waitcnt` or an `s_nop` works here and not on
  hardware.
- `s_getreg_b32` reads MODE, HW_ID, XCC_ID and SH_MEM_BASES, and `s_setreg` writes MODE. Other registers are
  refused, as are the operands `vccz` and `execz`, the `gds` bit, `clamp` together with a carry, and
  descriptors that enable traps on arithmetic exceptions or the clamping of FP16 overflows.
"""


def opcode_page() -> str:
    simulated = {load_device(device).architecture for device in built_in_devices()}
    owners: dict[tuple[str, str], list[str]] = collections.defaultdict(list)
    counts = []
    for architecture in sorted(simulated, key=lambda architecture: architecture.name):
        families = {opcode.name: opcode.family for opcode in opcodes(architecture).values()}
        count = sum(not refusal_by_name(name) for name in families)
        counts.append(f"| {architecture.name} | {len(families)} | {count} |")
        for key in families.items():
            owners[key].append(architecture.name)
    running, refused = collections.defaultdict(list), collections.defaultdict(list)
    for (name, family), names in owners.items():
        where = "all" if len(names) == len(simulated) else ", ".join(names)
        reason = refusal_by_name(name)
        (refused if reason else running)[where, reason or family].append(f"`{name}`")
    lines = [_HEAD.format(counts="\n".join(counts))]
    for title, heading, table in (("Refused", "Because", refused), ("Supported", "Encoding", running)):
        lines += [f"## {title}\n", f"| On | {heading} | Opcodes |", "|---|---|---|"]
        lines += [*(f"| {' | '.join(key)} | {' '.join(table[key])} |" for key in sorted(table)), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs" / "opcodes.md").write_text(opcode_page())
