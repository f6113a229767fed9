"""One thing to fix."""

from __future__ import annotations

from typing import NamedTuple

MIN_SHARE = 0.02
"""Of the time that it is measured against. A smaller saving is not worth a reader's attention."""


class Finding(NamedTuple):
    kind: str
    """A few fixed words that scripts may match on, such as `bank conflicts`."""
    name: str | None
    """The kernel that it is about, if it is about one."""
    saving_ns: float | None
    """The time that the remedy could save. None if the profile gives no way to tell."""
    finding: str
    evidence: str
    remedy: str
    file: str | None = None
    line: int | None = None
    """Where in the source the cause lies."""
    rank: int | None = None
    begin_ns: int | None = None
    end_ns: int | None = None
    """A stretch of that rank's timeline that shows it, on the clock of the trace's events."""
    measured: bool = False
    """Whether the saving comes from modelling the work again without the cost, and not from a formula."""
