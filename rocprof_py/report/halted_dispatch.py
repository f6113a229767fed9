"""A halted dispatch as text and as JSON."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rocprof_py.console import printable

JSON_VERSION = 1
_PER_LINE = 8


class Registers(NamedTuple):
    sgprs: pd.DataFrame
    vgprs: pd.DataFrame
    lds: pd.DataFrame


def as_text(
    tables: Mapping[str, pd.DataFrame], chosen: Mapping[int, Registers], top: int, hexadecimal: bool
) -> str:
    """`tables` holds agents, queues, dispatches and waves, and `chosen` the registers of some waves."""
    waves = tables["waves"]
    lines: list[str] = []
    for name, frame in tables.items():
        shown = _wave_scan(frame, top) if name == "waves" and len(frame) else frame
        lines += ["", f"{name.capitalize()} (simulated)", *_table(shown.reset_index())]
    if len(waves) > top:
        lines.append(f"  and {len(waves) - top:,} more; --top shows them")
    for number, registers in chosen.items():
        wave = waves.loc[number]
        lines += [
            "",
            f"{wave['target_id']}: exec {wave['exec']:#018x}, vcc {wave['vcc']:#018x}, scc {wave['scc']}, "
            f"m0 {wave['m0']:#x}",
        ]
        lines += ["  SGPRs", *_dump(registers.sgprs["value"], "{}", hexadecimal)]
        for name, lanes in registers.vgprs.items():
            lines += [f"  {name}", *_dump(lanes, "lane {}", hexadecimal)]
        if len(registers.lds):
            lines += ["  LDS", *_dump(registers.lds["value"], "{:#06x}", hexadecimal)]
    return "\n".join(map(printable, lines))


def _wave_scan(waves: pd.DataFrame, top: int) -> pd.DataFrame:
    """The first waves, with those that halted ahead of the rest."""
    waves = waves.sort_values("status", key=lambda status: status != "halted", kind="stable").head(top)
    places = zip(waves["file"], waves["line"], strict=True)
    scan = waves.assign(
        pc=waves["pc"].map("{:#x}".format),
        exec=waves["exec"].map("{:#018x}".format),
        source=["" if pd.isna(line) else f"{os.path.basename(file)}:{line}" for file, line in places],
    )
    scan = scan.rename(columns={"shader_engine": "se", "compute_unit": "cu"})
    return scan.filter(["target_id", "die", "se", "cu", "simd", "slot", "pc", "exec", "status", "source"])


def _table(frame: pd.DataFrame) -> Iterator[str]:
    rows = [list(frame.columns), *([str(cell) for cell in row] for row in frame.itertuples(index=False))]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()


def _dump(values: pd.Series, label: str, hexadecimal: bool) -> Iterator[str]:
    """Values in lines, with a star for lines that repeat the one before, as `hexdump` has it."""
    form = "{:#010x}" if hexadecimal else "{:.6g}" if values.dtype.kind == "f" else "{}"
    cells = [form.format(value) for value in values]
    width, previous, starred = max(map(len, cells)), None, False
    for start in range(0, len(cells), _PER_LINE):
        line = " ".join(cell.rjust(width) for cell in cells[start : start + _PER_LINE])
        if line != previous:
            yield f"    {label.format(values.index[start]):<9} {line}"
        elif not starred:
            yield "    *"
        previous, starred = line, line == previous


def as_json(
    reason: str, message: str, tables: Mapping[str, pd.DataFrame], chosen: Mapping[int, Registers]
) -> str:
    """Masks are hexadecimal text, since JSON's numbers lack their 64 bits. Registers are unsigned words."""

    def records(frame: pd.DataFrame) -> Any:
        masks = {name: frame[name].map("{:#018x}".format) for name in ("exec", "vcc") if name in frame}
        return json.loads(frame.assign(**masks).reset_index().to_json(orient="records"))

    registers = [
        {
            "wave": number,
            "sgprs": sgprs["value"].tolist(),
            "vgprs": np.transpose(vgprs.to_numpy()).tolist(),
            "lds": lds["value"].tolist(),
        }
        for number, (sgprs, vgprs, lds) in chosen.items()
    ]
    document = {"version": JSON_VERSION, "simulated": True, "reason": reason, "message": message}
    return json.dumps(
        document | {name: records(frame) for name, frame in tables.items()} | {"registers": registers}
    )
