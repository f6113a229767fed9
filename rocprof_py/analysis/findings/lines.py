"""Puts a finding on the line that causes it, where the profile has costs by instruction."""

from __future__ import annotations

import re
from typing import Any

import pandas as pd

from rocprof_py.analysis import hotspots
from rocprof_py.analysis.findings.finding import Finding
from rocprof_py.analysis.memory_use import COALESCED_LOOKUPS
from rocprof_py.targets import WAVE_SIZE
from rocprof_py.trace import names
from rocprof_py.trace.model import TraceData


def located(finding: Finding, trace: TraceData) -> Finding:
    if not trace.instructions.num_rows or finding.kind not in _SENTENCES:
        return finding
    each = hotspots.by_instruction(trace)
    each = each[each["name"] == finding.name]
    each = each.assign(is_scratch=hotspots.is_scratch(each, trace))
    waste, sentence = _SENTENCES[finding.kind]
    each = each.assign(waste=waste(each).fillna(0).clip(lower=0), place=list(map(_place, each.itertuples())))
    if not each["waste"].any():
        return finding
    place = each.groupby("place")["waste"].sum().idxmax()
    guilty = each[(each["place"] == place) & (each["waste"] > 0)].sort_values("waste", ascending=False)
    return finding._replace(
        finding=f"{place}, in {names.short_name(finding.name or '')}, {sentence(guilty)}."
    )


def _place(row: Any) -> str:
    if pd.isna(row.line):
        return f"The instruction at {row.pc:#x}"
    file_name = re.split(r"[/\\]", str(row.file))[-1]
    return f"{file_name}:{row.line}"


def _verb(text: str) -> str:
    return "updates" if "atomic" in text else "stores" if re.search("store|write", text) else "loads"


def _scattered(guilty: pd.DataFrame) -> str:
    stride = abs(guilty["stride_bytes"].iloc[0])
    if pd.isna(stride):
        pattern = "at scattered addresses"
    else:
        distance = f"{stride / 1024:,.0f} KiB" if stride and stride % 1024 == 0 else f"{stride:,.0f} bytes"
        pattern = f"with a stride of {distance} between lanes"
    moved = guilty["moved_bytes"].sum() / max(guilty["requested_bytes"].sum(), 1)
    excess = f" and moves {moved:.3g} times the bytes it uses" if moved >= 1.5 else ""
    return f"{_verb(guilty['text'].iloc[0])} {pattern}{excess}"


def _conflicting(guilty: pd.DataFrame) -> str:
    ways = guilty["lds_cycles"].sum() / max((guilty["lds_cycles"] - guilty["lds_conflict_cycles"]).sum(), 1)
    return f"{_verb(guilty['text'].iloc[0])} with {ways:.3g} lanes queueing for one LDS bank"


def _masked(guilty: pd.DataFrame) -> str:
    lanes = (guilty["active_lanes"] * guilty["instructions"]).sum() / guilty["instructions"].sum()
    return f"runs with {lanes:.0f} of its {WAVE_SIZE} lanes active"


_SENTENCES: dict[str, Any] = {
    "uncoalesced access": (
        lambda each: each["l1_lookups"] - COALESCED_LOOKUPS * each["instructions"],
        _scattered,
    ),
    "bank conflicts": (lambda each: each["lds_conflict_cycles"], _conflicting),
    "divergence": (lambda each: each["instructions"] * (WAVE_SIZE - each["active_lanes"]), _masked),
    "spills": (
        lambda each: each["instructions"] * each["is_scratch"],
        lambda _: "goes to scratch memory",
    ),
}
"""For each kind of finding, how much of it an instruction is to blame for, and how to say so."""
