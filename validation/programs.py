"""The cases that need the runtime: each profiles a whole program and reads the trace."""

from __future__ import annotations

import runpy
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from validation.machine import Machine
from validation.observation import Observation

_JACOBI = Path(__file__).parents[1] / "examples" / "jacobi.py"

_TO_DEVICE = """
import sys
from rocprof_py import hip
hip.to_device(hip.pinned_array(int(sys.argv[1]), "u1"))
"""
_TO_PEER = """
import sys
from rocprof_py import hip
ours = hip.device_array(16 << 20, "u1")
hip.select_device(int(sys.argv[1]))
hip.device_array(16 << 20, "u1").copy_to_device(ours)
"""


def jacobi_source() -> str:
    return str(runpy.run_path(str(_JACOBI))["SOURCE"])


def _profile(machine: Machine, *command: Any) -> Any:
    import rocprof_py as rp

    with tempfile.TemporaryDirectory() as scratch:
        options = (
            "--hip-trace",
            "--roctx-trace",
            "--host-time",
            "none",
            "--gcds",
            "8",
            "--device",
            machine.device.key,
        )
        words = [sys.executable, "-m", "rocprof_py", *options, sys.executable, *map(str, command)]
        subprocess.run(words, cwd=scratch, check=True, capture_output=True)
        return rp.load(Path(scratch, "results.json"))


def _copy_to_device(machine: Machine, size: str) -> Observation:
    copies = _profile(machine, "-c", _TO_DEVICE, size.removesuffix("B")).copies
    return Observation({"ns": float(copies["duration_ns"].iloc[-1])})


def copy_to_peer(machine: Machine, peer: int) -> Observation:
    copies = _profile(machine, "-c", _TO_PEER, peer).copies
    return Observation({"ns": float(copies["duration_ns"].iloc[-1]), "bytes": 16 << 20})


def _jacobi_solve(machine: Machine) -> Observation:
    iterations = _profile(machine, _JACOBI, "--size", 4096, "--iterations", 2, "--no-check").ranges
    return Observation({"ns": 1000.0 * iterations["duration_ns"].iloc[-1]})


FAMILIES: dict[str, Callable[..., Observation]] = {"copy-h2d": _copy_to_device, "jacobi-solve": _jacobi_solve}
