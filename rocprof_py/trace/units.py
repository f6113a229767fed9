"""Quantities as people write and read them."""

from __future__ import annotations

import math
import re
from decimal import Decimal

from rocprof_py.errors import RocprofError

_NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9}


def parse_time(text: str) -> int:
    """Nanoseconds in a text such as `1.5ms`."""
    found = re.fullmatch(r"\s*(\d{1,18}\.?\d*|\.\d+)\s*(ns|us|µs|ms|s|m)\s*|\s*0\s*", text)
    if not found:
        raise RocprofError(
            f"{text!r} is not a time", remedy="Give a number and one of ns, us, ms, s or m: 1.5ms."
        )
    return int(Decimal(found[1]) * _NANOSECONDS[found[2]]) if found[1] else 0


def significant(value: float) -> str:
    """Three significant digits, or all of them before the point. Never with an exponent."""
    if abs(value) < 1e-9 or abs(value) >= 99.95:
        return f"{value:,.0f}"
    return f"{value:.{2 - math.floor(math.log10(abs(value) * 1.0005))}f}"


def _scaled(value: float, units: tuple[str, ...]) -> str:
    step = 0
    while abs(value) >= 999.5 and step < len(units) - 1:
        value, step = value / 1000, step + 1
    return f"{significant(value) if step else f'{value:.0f}'} {units[step]}"


def duration(nanoseconds: float) -> str:
    return _scaled(nanoseconds, ("ns", "µs", "ms", "s"))


def size(count: float) -> str:
    """Bytes, in powers of 1000."""
    return _scaled(count, ("B", "kB", "MB", "GB", "TB", "PB"))


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
