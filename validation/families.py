"""The register of kernel families, and what their functions share.

A case's name is `family/configuration`, and a family's function takes the parts of the configuration. Cases
that move gigabytes run at two smaller sizes, both in a steady state, and are continued to their full size.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rocprof_py.gcd import Kernel
from validation.machine import Machine, find_kernel
from validation.observation import Observation

KERNELS = Path(__file__).parent / "kernels"
MIB = 1 << 20

Family = Callable[..., Observation]
FAMILIES: dict[str, Family] = {}


def family(*names: str) -> Callable[[Family], Family]:
    """With several names, the function gets the family's as its second argument, spelled as its kernel is."""

    def register(function: Family) -> Family:
        for name in names:
            kernel = (name.replace("-", "_"),) * (len(names) > 1)
            FAMILIES[name] = lambda machine, *rest, kernel=kernel: function(machine, *kernel, *rest)
        return function

    return register


def kernel_in(machine: Machine, source: str, name: str, *options: str) -> Kernel:
    text = source if "\n" in source else (KERNELS / f"{source}.hip").read_text()
    return find_kernel(machine.compile(text, *options), name)


def launcher(machine: Machine, source: str, name: str, *options: str) -> Callable[..., Observation]:
    """Its launches find every cache empty, unless they are `repeated` and so follow their like."""
    kernel = kernel_in(machine, source, name, *options)

    def launch(
        groups: Any, threads: Any, *arguments: Any, lds: int = 0, repeated: bool = False, **useful: float
    ) -> Observation:
        machine.empty_caches()
        for _ in range(1 + repeated):
            result = machine.launch(kernel, groups, threads, *arguments, lds=lds, warm=repeated)
        return Observation.of(result, kernel, **useful)

    return launch


def numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]


def cus(machine: Machine) -> int:
    return machine.device.chip.compute_units


def may_be_cached(machine: Machine, size: int) -> bool:
    """Whether a loop over so many bytes can find any of them in a cache."""
    chip = machine.device.chip
    return size < 3 * chip.dies * chip.l2_bytes + chip.infinity_cache_bytes
