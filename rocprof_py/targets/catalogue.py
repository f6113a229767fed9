"""The files in `counters/` whose entries are each `like` an earlier one but for the values that they give."""

from __future__ import annotations

import tomllib
from typing import Any

from rocprof_py import resources


def entries(file_name: str) -> dict[str, dict[str, Any]]:
    """Every entry in full, in the file's order."""
    found: dict[str, dict[str, Any]] = {}
    for key, given in tomllib.loads((resources.COUNTERS / file_name).read_text(encoding="utf-8")).items():
        base = found[given.pop("like")] if "like" in given else {}
        found[key] = base | {
            name: base.get(name, {}) | value if isinstance(value, dict) else value
            for name, value in given.items()
        }
    return found
