"""The cases that need the runtime: each profiles a whole program and reads the trace."""

from __future__ import annotations

import runpy
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from validation.families import KERNELS, MIB, family, numbers
from validation.machine import Machine
from validation.observation import Observation

_JACOBI = Path(__file__).parents[1] / "examples" / "jacobi.py"

_TO_DEVICE = """
import sys, numpy
from rocprof_py import hip
hip.to_device((numpy.zeros, hip.pinned_array)[int(sys.argv[2])](int(sys.argv[1]), "u1"))
"""
_WITHIN = """
import sys
from rocprof_py import hip
source, target = (hip.device_array(int(sys.argv[1]), "u1") for _ in range(2))
for _ in range(2):
    target.copy_to_device(source)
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


def _run(machine: Machine, directory: str, *command: Any) -> str:
    options = ("--hip-trace", "--roctx-trace", "--host-time", "none", "--gcds", "8")
    words = [sys.executable, "-m", "rocprof_py", *options, "--device", machine.device.key, *map(str, command)]
    return subprocess.run(words, cwd=directory, check=True, capture_output=True, text=True).stdout


def _profile(machine: Machine, *script: Any) -> Any:
    import rocprof_py as rp

    with tempfile.TemporaryDirectory() as scratch:
        _run(machine, scratch, sys.executable, *script)
        return rp.load(Path(scratch, "results.json"))


def copy_to_device_ns(machine: Machine, size: int, *, pinned: bool) -> float:
    return float(_profile(machine, "-c", _TO_DEVICE, size, int(pinned)).copies["duration_ns"].iloc[-1])


@family("copy-h2d")
def _copy_pinned(machine: Machine, size: str) -> Observation:
    return Observation({"ns": copy_to_device_ns(machine, *numbers(size), pinned=True)})


@family("copy-h2d-pageable")
def _copy_pageable(machine: Machine, size: str) -> Observation:
    return Observation({"ns": copy_to_device_ns(machine, numbers(size)[0] * MIB, pinned=False)})


def copy_to_peer(machine: Machine, peer: int) -> Observation:
    copies = _profile(machine, "-c", _TO_PEER, peer).copies
    return Observation({"ns": float(copies["duration_ns"].iloc[-1]), "bytes": 16 << 20})


@family("jacobi-solve")
def _jacobi_solve(machine: Machine) -> Observation:
    iterations = _profile(machine, _JACOBI, "--size", 4096, "--iterations", 2, "--no-check").ranges
    return Observation({"ns": 1000.0 * iterations["duration_ns"].iloc[-1]})


@family("swe-solve")
def _shallow_water_solve(machine: Machine, size: str, block: str, synchronised: str = "") -> Observation:
    source = f"#define N {size[1:]}\n{(KERNELS / 'shallow_water.hip').read_text()}"
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "solve.hip").write_text(source)
        printed = _run(machine, scratch, "solve.hip", *numbers(block), len(synchronised))
    return Observation({"ns": 500 * 1e6 * float(printed.partition("milliseconds")[2].split()[0])})


@family("copy-d2d")
def _copy_within(machine: Machine, size: str) -> Observation:
    kernels = _profile(machine, "-c", _WITHIN, numbers(size)[0] * MIB).kernels
    return Observation({"ns": float(kernels["duration_ns"].iloc[-1])})
