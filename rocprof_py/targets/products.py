"""The GPUs that AMD sells, from `counters/products.toml`, and how to tell one from what a profile says."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from rocprof_py.targets import catalogue
from rocprof_py.targets.architectures import Architecture, architectures, find_architecture


@dataclass(frozen=True, slots=True)
class Chip:
    """What a device is made of. Caches are per compute unit or per die, and all else is for the device."""

    name: str
    compute_units: int
    dies: int
    shader_engines: int
    clock_mhz: int
    memory_bytes: int
    memory_clock_mhz: int
    memory_bus_bits: int
    transfers_per_clock: int
    waves_per_simd: int
    vgprs_per_simd: int
    sgprs_per_simd: int
    lds_bytes: int
    lds_granule_bytes: int
    barriers_per_cu: int
    l1_bytes: int
    l2_bytes: int
    infinity_cache_bytes: int
    cpu_cores: int
    chip_id: int
    revision: int

    @property
    def integrated(self) -> bool:
        """Whether the host's memory is the device's."""
        return self.cpu_cores > 0

    @property
    def memory_gb_per_s(self) -> float:
        """The peak rate of the memory bus."""
        return self.transfers_per_clock * self.memory_clock_mhz * self.memory_bus_bits / 8 / 1000


@dataclass(frozen=True)
class Hardware:
    """A GPU, be it a product, a simulated device or what a profile ran on."""

    architecture: Architecture
    chip: Chip

    @property
    def wave_slots_per_cu(self) -> int:
        return self.chip.waves_per_simd * self.architecture.simds_per_cu

    @property
    def l2_channels(self) -> int:
        return self.architecture.l2_channels * self.chip.dies

    @property
    def cu_cycles_per_ns(self) -> float:
        """Of all compute units together, at the highest clock."""
        return self.chip.compute_units * self.chip.clock_mhz / 1000

    @property
    def peaks(self) -> dict[str, float]:
        """In GB/s or GFLOP/s, at the highest clock."""
        architecture, chip = self.architecture, self.chip
        rates = {"LDS": architecture.lds_bytes_per_cycle, **architecture.per_cu_cycle}
        return {name: rate * self.cu_cycles_per_ns for name, rate in rates.items() if rate} | {
            "L2": architecture.l2_bytes_per_channel_cycle * self.l2_channels * chip.clock_mhz / 1000,
            "HBM": chip.memory_gb_per_s,
        }


@cache
def products() -> Mapping[str, Hardware]:
    found = {}
    for key, entry in catalogue.entries("products.toml").items():
        architecture = architectures()[entry.pop("architecture")]
        chip = Chip(f"AMD Instinct {key.upper()}", **{**architecture.chip, **entry})
        found[key] = Hardware(architecture, chip)
    return found


def fitting_products(
    name: str = "", target: str = "", compute_units: int | None = None, clock_mhz: int | None = None
) -> list[Hardware]:
    """The products that a description fits, the likeliest first. Any part of it may be missing.

    The size outweighs the name, since some drivers give one name to a whole series.
    """
    models = [f"mi{number}{letter}" for number, letter in re.findall(r"mi ?-?(\d{3})([xa]?)", name.lower())]
    named = [product for key, product in products().items() if {key, key.removesuffix("x")} & set(models)]
    named.sort(key=lambda product: product not in map(products().get, models))
    architecture = find_architecture(target) if target else named[0].architecture if named else None
    fitting = [product for product in products().values() if product.architecture == architecture]

    def is_part_of(product: Hardware) -> bool:
        return not (compute_units or 0) % (product.chip.compute_units // product.chip.dies)

    for narrower in (
        is_part_of,
        lambda product: product in named[:1],
        lambda product: product.chip.compute_units == compute_units,
        lambda product: product.chip.clock_mhz == clock_mhz,
    ):
        fitting = list(filter(narrower, fitting)) or fitting
    return fitting


def architecture_of(hip_version: tuple[int, int], compute_units: int | None) -> Architecture | None:
    """From a device's HIP properties. Their version lacks the last digit, so the size tells the rest."""
    alike = [
        product for product in products().values() if (*product.architecture.hip_version,) == hip_version
    ]
    if len({product.architecture for product in alike}) > 1:
        alike = [product for product in alike if product.chip.compute_units == compute_units]
    return alike[0].architecture if alike else None
