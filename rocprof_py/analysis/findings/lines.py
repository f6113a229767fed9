"""Which line is to blame, where the profile has costs by instruction."""

from __future__ import annotations

import re
from typing import Any

import pandas as pd


def placed(code: pd.DataFrame) -> pd.DataFrame:
    """With each instruction's `place` for people, its `opcode`, and its share of the time as `time`."""
    return code.assign(
        place=list(map(_place, code.itertuples())),
        opcode=code["text"].str.replace(r"(_e32|_e64|_dpp|_sdwa)?( .*)?$", "", regex=True),
        source=code["source"].astype(object).fillna(""),
        time=code["percent"].fillna(0) / 100,
    )


def worst(code: pd.DataFrame | None, waste: str) -> pd.DataFrame | None:
    """The instructions of the line with most of `waste`, an expression of columns, the worst first."""
    if code is None:
        return None
    code = code.assign(waste=code.eval(waste, engine="python").astype(float).fillna(0))
    code = code[code["waste"] > 0].sort_values("waste", ascending=False, kind="stable")
    return code[code["place"] == code.groupby("place")["waste"].sum().idxmax()] if len(code) else None


def on_lines_of(code: pd.DataFrame, some: pd.DataFrame) -> pd.DataFrame:
    return code[code["place"].isin(some["place"])]


def verb(blamed: pd.DataFrame) -> str:
    opcode = blamed["opcode"].iloc[0]
    return "updates" if "atomic" in opcode else "stores" if re.search("store|write", opcode) else "loads"


def is_python(blamed: pd.DataFrame) -> bool:
    return str(blamed["file"].iloc[0]).endswith(".py")


def _place(row: Any) -> str:
    if pd.isna(row.line):
        return f"The instruction at {row.pc:#x}"
    file_name = re.split(r"[/\\]", str(row.file))[-1]
    return f"{file_name}:{row.line}"
