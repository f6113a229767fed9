"""How many workgroups of a kernel fit on a compute unit."""

from __future__ import annotations

from dataclasses import dataclass

from rocprof_py.device import SIMDS_PER_CU, WAVE_SIZE, Chip
from rocprof_py.gcd.code_object import Descriptor


@dataclass(frozen=True, slots=True)
class Occupancy:
    waves_per_group: int
    waves_per_simd: int
    """The most that slots and registers allow."""
    groups_per_cu: int
    """Zero if the workgroup cannot run at all."""
    lds_bytes: int
    """Per workgroup, rounded as the hardware allocates it."""


def occupancy(
    chip: Chip, descriptor: Descriptor, workgroup_size: int, dynamic_lds_bytes: int = 0
) -> Occupancy:
    waves = -(-workgroup_size // WAVE_SIZE)
    granule = chip.lds_granule_bytes
    lds_bytes = -(-(descriptor.lds_bytes + dynamic_lds_bytes) // granule) * granule
    waves_per_simd = min(
        chip.waves_per_simd, chip.vgprs_per_simd // descriptor.vgprs, chip.sgprs_per_simd // descriptor.sgprs
    )
    limits = [waves_per_simd * SIMDS_PER_CU // waves]
    if lds_bytes:
        limits.append(chip.lds_bytes // lds_bytes)
    if waves > 1:
        limits.append(chip.barriers_per_cu)
    return Occupancy(waves, waves_per_simd, min(limits), lds_bytes)
