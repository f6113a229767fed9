"""Writing `results.stats.csv` and its siblings."""

from __future__ import annotations

from pathlib import Path

from rocprof_py.formats.v1.dispatches import quoted
from rocprof_py.trace.totals import Total

HEADER = '"Name","Calls","TotalDurationNs","AverageNs","Percentage"'


def lines(totals: list[Total]) -> list[str]:
    whole_ns = sum(total.total_ns for total in totals)
    shares = [total.total_ns * 100.0 / whole_ns if whole_ns else None for total in totals]
    return [
        f"{quoted(name)},{calls},{total_ns},{total_ns // calls},{share}"
        for (name, calls, total_ns), share in zip(totals, shares, strict=True)
    ]


def write(totals: list[Total], path: Path) -> None:
    path.write_bytes("".join(f"{line}\n" for line in [HEADER, *lines(totals)]).encode())


def write_by_rank(totals: dict[int, list[Total]], path: Path) -> None:
    """The same with a first column for the rank. Percentages are of each rank's own total."""
    rows = [f"{rank},{line}" for rank in sorted(totals) for line in lines(totals[rank])]
    path.write_bytes("".join(f"{line}\n" for line in [f'"rank",{HEADER}', *rows]).encode())
