"""One thing to fix."""

from __future__ import annotations

from typing import NamedTuple

MIN_SHARE = 0.02
"""Of the time that it is measured against. A smaller saving is not worth a reader's attention."""


class Finding(NamedTuple):
    kind: str
    name: str | None
    """The kernel that it is about, if it is about one."""
    saving_ns: float | None
    """An estimate of the time that the remedy could save. None if the profile gives no way to tell."""
    finding: str
    evidence: str
    remedy: str
