"""Text in a CSV file that a spreadsheet would run as a formula. An apostrophe before it keeps it text."""

from __future__ import annotations

import re

_FORMULA = re.compile(r"'*(?:\s*[-+=@]|[\t\r])")
"""With any apostrophes of its own, so that `unguarded` can tell them from ours."""


def guarded(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
