"""Results for scripts, in the form of `schemas/analysis.schema.json`."""

from __future__ import annotations

import re
from typing import Any

import msgspec
import pandas as pd

from rocprof_py.analysis.summary import Summary

VERSION = 1
_UNESCAPED_CONTROL = re.compile(r"[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""JSON allows these as they are, but a terminal may act on them."""


def document(summary: Summary, **more: Any) -> str:
    content = {
        "version": VERSION,
        "simulated": summary.info.simulated,
        "partial": summary.info.partial,
        "extrapolated": summary.extrapolated,
        "warnings": summary.info.warnings,
        "losses": summary.info.losses,
        "overview": summary.overview,
        **more,
        "tables": {name: records(frame) for name, frame in summary.tables.items()},
        "unavailable": {
            name: {"reason": why.message, "remedy": why.remedy} for name, why in summary.unavailable.items()
        },
    }
    return text(content)


def text(content: dict[str, Any]) -> str:
    encoded = msgspec.json.format(
        msgspec.json.encode(content, enc_hook=lambda number: number.item())
    ).decode()
    return _UNESCAPED_CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded)


def records(frame: pd.DataFrame) -> Any:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
