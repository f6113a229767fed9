"""How many workgroups of a kernel fit on a compute unit."""

from __future__ import annotations

from dataclasses import dataclass

from rocprof_py.targets.products import Hardware


@dataclass(frozen=True, slots=True)
class Occupancy:
    waves_per_group: int
    lds_bytes: int
    """Per workgroup, rounded as the hardware allocates it."""
    limits: dict[str, int]
    """The workgroups that `workgroup` (wave slots and barriers), `VGPRs`, `SGPRs` and `LDS` each admit."""

    @property
    def groups_per_cu(self) -> int:
        """Zero if the workgroup cannot run at all."""
        return min(self.limits.values())


def occupancy(gpu: Hardware, workgroup_size: int, vgprs: int, sgprs: int, lds_bytes: int) -> Occupancy:
    """A workgroup is placed whole. A resource of which it takes none limits it no more than wave slots do."""
    architecture, chip = gpu.architecture, gpu.chip
    waves = -(-workgroup_size // architecture.wave_size)
    by_slots = gpu.wave_slots_per_cu // waves

    def by_registers(available: int, needed: int, granule: int) -> int:
        per_simd = available // _rounded_up(needed, granule) if needed else chip.waves_per_simd
        return per_simd * architecture.simds_per_cu // waves

    lds_bytes = _rounded_up(lds_bytes, chip.lds_granule_bytes)
    limits = {
        "workgroup": min(by_slots, chip.barriers_per_cu) if waves > 1 else by_slots,
        "VGPRs": by_registers(chip.vgprs_per_simd, vgprs, architecture.vgpr_granule),
        "SGPRs": by_registers(chip.sgprs_per_simd, sgprs, architecture.sgpr_granule),
        "LDS": chip.lds_bytes // lds_bytes if lds_bytes else gpu.wave_slots_per_cu,
    }
    return Occupancy(waves, lds_bytes, limits)


def _rounded_up(count: int, granule: int) -> int:
    return -(-count // granule) * granule
