"""Each measured case as a run of the simulator."""

from __future__ import annotations

from validation import applications, microbenchmarks, programs
from validation.families import FAMILIES
from validation.machine import Machine
from validation.observation import Observation

__all__ = ["applications", "microbenchmarks", "programs", "simulate"]


def simulate(machine: Machine, case: str) -> Observation:
    name, *configuration = case.split("/")
    return FAMILIES[name](machine, *configuration)
