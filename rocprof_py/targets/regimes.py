"""The kinds of kernel whose simulated times err alike, and by how much on each architecture."""

from __future__ import annotations

import enum
import functools
import tomllib
from collections.abc import Mapping

from rocprof_py import resources
from rocprof_py.targets.architectures import Architecture

ERRORS = resources.COUNTERS / "errors.toml"


class Regime(enum.StrEnum):
    """Spools store their positions, so a new one goes last. docs/accuracy.md says what each means."""

    TINY = "tiny"
    STREAMING = "streaming"
    STENCIL = "stencil"
    STRIDED = "strided"
    SCATTERED = "scattered"
    CACHE = "cache-bound"
    LATENCY = "latency-bound"
    LAUNCH = "launch-bound"
    COMPUTE = "compute-bound"
    MATRIX = "matrix-bound"
    LDS = "LDS-bound"
    ATOMIC = "atomic"
    SPILLING = "spilling"
    PEER = "peer memory"
    HOST = "host memory"
    SWAPS = "contended swaps"
    WAITING = "waiting"
    MIGRATING = "migrating"
    LARGE_CODE = "large code"


def expected_errors(architecture: Architecture) -> Mapping[str, int]:
    """In percent of the real time, by regime. One that has not been measured there is absent."""
    return _errors().get(architecture.name, {})


@functools.cache
def _errors() -> dict[str, dict[str, int]]:
    return tomllib.loads(ERRORS.read_text())
