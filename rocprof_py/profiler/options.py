"""What the command line, the counter file and `rpl_rc.xml` ask of a run."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from rocprof_py.errors import RocprofError
from rocprof_py.pmc.markup import read_elements
from rocprof_py.runtime.host.visibility import MAX_GCDS
from rocprof_py.targets import DEFAULT_DEVICE

_UNITS_NS = {"m": 60 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3}
_LONGEST_NS = ((1 << 32) - 1) * 1000
_LARGEST = 10**9
_TRACES = {
    "--hip-trace": ("hip",),
    "--hsa-trace": ("hsa",),
    "--sys-trace": ("hip", "hsa"),
    "--kfd-trace": ("kfd",),
    "--roctx-trace": ("roctx",),
    "--roctx-rename": ("roctx",),
    "--mpi-trace": ("mpi",),
}


@dataclass
class Options:
    switches: set[str] = field(default_factory=set)
    """The options without a value, and the on/off ones that are on, spelt as on the command line."""
    input: str | None = None
    metrics: str | None = None
    output: str | None = None
    data_directory: str | None = None
    temporary_directory: str | None = None
    trace_period_ns: tuple[int, int, int] | None = None
    heartbeat_seconds: int = 0
    device: str = DEFAULT_DEVICE
    gcds: int | None = None
    host_time: str | None = None
    compat: str | None = None
    max_dispatches: int | None = None
    kernel_timeout_seconds: float | None = None
    breakpoint: str | None = None

    def __post_init__(self) -> None:
        limits = {
            "--gcds": (self.gcds, 1, MAX_GCDS),
            "--heartbeat": (self.heartbeat_seconds, 0, _LARGEST),
            "--max-dispatches": (self.max_dispatches, 1, _LARGEST),
            "--kernel-timeout": (self.kernel_timeout_seconds, 0.001, _LARGEST),
        }
        for option, (value, least, most) in limits.items():
            if value is not None and not least <= value <= most:
                raise RocprofError(f"{option} cannot be {value}", remedy=f"Give {least} to {most:,}.")

    def has(self, switch: str) -> bool:
        return switch in self.switches

    @property
    def domains(self) -> list[str]:
        return sorted({domain for switch in self.switches for domain in _TRACES.get(switch, ())})

    @property
    def database(self) -> bool:
        """rocprof's database mode: statistics, the `.db` and the `.json`."""
        return self.has("--stats") or bool(self.domains)


def parse_time(option: str, text: str) -> int:
    """Nanoseconds from a whole number and a unit."""
    match = re.fullmatch(r"([0-9]{1,12})(ms|us|m|s)", text.strip())
    if match is None or (time_ns := int(match[1]) * _UNITS_NS[match[2]]) > _LONGEST_NS:
        remedy = "Give a whole number with m, s, ms or us, such as 10ms, of 71 minutes at most."
        raise RocprofError(f"Option '{option}': invalid time value format ({text})", remedy=remedy)
    return time_ns


def parse_period(text: str) -> tuple[int, int, int]:
    parts = text.split(":")
    remedy = "Give DELAY:LENGTH:RATE, such as 1s:10ms:100ms, to record for LENGTH out of every RATE."
    if len(parts) != 3:
        raise RocprofError(f"Option '--trace-period': invalid value ({text})", remedy=remedy)
    delay, length, rate = (parse_time("--trace-period", part) for part in parts)
    if not 0 < length <= rate:
        raise RocprofError("Option '--trace-period': the length must be from 1us to the rate", remedy=remedy)
    return delay, length, rate


def read_defaults() -> dict[str, str]:
    """The attributes of `<defaults>` in the first `rpl_rc.xml` of the current and the home directory."""
    for directory in (".", os.path.expanduser("~")):
        path = Path(directory, "rpl_rc.xml")
        if os.path.isfile(path):
            defaults: dict[str, str] = {}
            for element in read_elements(path):
                if element.tag != "defaults":
                    raise element.error(f"unknown element <{element.tag}>", "Use <defaults ...></defaults>.")
                defaults |= {key: value.lower() for key, value in element.attributes.items()}
            return defaults
    return {}
