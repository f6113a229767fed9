"""The environment variables that tune the simulator."""

from __future__ import annotations

import os
import re

from rocprof_py.errors import RocprofError
from rocprof_py.gcd.interface import Options

_SWITCH = ("0", "1")


def options_from_environment() -> Options:
    threads = _choice("ROCPROF_PY_THREADS", tuple(map(str, range(1025))), "0", "a number of threads")
    seed = os.environ.get("ROCPROF_PY_SHUFFLE", "")
    if seed and not re.fullmatch(r"[0-9]{1,18}", seed):
        raise RocprofError(
            f"ROCPROF_PY_SHUFFLE cannot be {seed!r}", remedy="Set it to a number, or unset it."
        )
    return Options(
        shuffle=int(seed) if seed else None,
        threads=int(threads),
        tier=_choice("ROCPROF_PY_TIER", ("auto", "0", "1", "2", "3"), "auto", "auto, 0, 1, 2 or 3"),
        reuse=_choice("ROCPROF_PY_REUSE", _SWITCH, "1", "0 or 1") == "1",
        extrapolate=_choice("ROCPROF_PY_EXTRAPOLATE", _SWITCH, "1", "0 or 1") == "1",
    )


def _choice(variable: str, allowed: tuple[str, ...], default: str, wanted: str) -> str:
    value = os.environ.get(variable) or default
    if value not in allowed:
        raise RocprofError(f"{variable} cannot be {value!r}", remedy=f"Set it to {wanted}, or unset it.")
    return value
