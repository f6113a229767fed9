"""The limits of AMD's Instinct GPUs, from AMD's CDNA white papers and rocprofiler-compute's manual."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise

from rocprof_py.analysis.frames import NotCollected
from rocprof_py.errors import RocprofError
from rocprof_py.trace.model import Gpu, TraceData

WAVE_SIZE = 64
SIMDS_PER_CU = 4
SGPRS_PER_SIMD = 800
LDS_BYTES_PER_CU = 65_536
LDS_GRANULE_BYTES = 512
BARRIERS_PER_CU = 16


@dataclass(frozen=True)
class Architecture:
    """Sizes and counts are per die."""

    series: str
    per_cu_cycle: dict[str, int]
    """Bytes or operations. A packed instruction counts once here, as it does in the counters."""
    l2_bytes_per_channel_cycle: int
    l2_channels: int
    hbm_gb_per_s: float
    clock_mhz: int
    memory_clock_mhz: int
    waves_per_simd: int
    unified_registers: bool
    """Whether architectural and accumulation registers come from one file of 512, or from 256 each."""
    l1_kib: int
    l2_kib: int
    shader_engines: int
    scalar_caches: int


_SHARED = {"LDS": 128, "vL1D": 64, "VALU FP16": 128, "VALU FP32": 128, "MFMA FP32": 256}
ARCHITECTURES = {
    "gfx908": Architecture(
        series="MI100",
        per_cu_cycle=_SHARED | {"VALU FP64": 64, "MFMA FP16": 1024, "MFMA BF16": 512, "MFMA INT8": 1024},
        l2_bytes_per_channel_cycle=64,
        l2_channels=32,
        hbm_gb_per_s=1228.8,
        clock_mhz=1502,
        memory_clock_mhz=1200,
        waves_per_simd=10,
        unified_registers=False,
        l1_kib=16,
        l2_kib=8192,
        shader_engines=8,
        scalar_caches=48,
    ),
    "gfx90a": Architecture(
        series="MI200",
        per_cu_cycle=_SHARED
        | {"VALU FP64": 128, "MFMA FP64": 256, "MFMA FP16": 1024, "MFMA BF16": 1024, "MFMA INT8": 1024},
        l2_bytes_per_channel_cycle=128,
        l2_channels=32,
        hbm_gb_per_s=1638.4,
        clock_mhz=1700,
        memory_clock_mhz=1600,
        waves_per_simd=8,
        unified_registers=True,
        l1_kib=16,
        l2_kib=8192,
        shader_engines=8,
        scalar_caches=56,
    ),
    "gfx942": Architecture(
        series="MI300",
        per_cu_cycle=_SHARED
        | {"VALU FP64": 128, "MFMA FP64": 256, "MFMA FP16": 2048, "MFMA BF16": 2048, "MFMA INT8": 4096},
        l2_bytes_per_channel_cycle=128,
        l2_channels=16,
        hbm_gb_per_s=5324.8,
        clock_mhz=2100,
        memory_clock_mhz=1300,
        waves_per_simd=8,
        unified_registers=True,
        l1_kib=32,
        l2_kib=4096,
        shader_engines=4,
        scalar_caches=20,
    ),
}
_ALIASES = {"gfx940": "gfx942", "gfx941": "gfx942"}
PRODUCTS = {
    "mi100": ("gfx908", 120),
    "mi210": ("gfx90a", 104),
    "mi250": ("gfx90a", 104),
    "mi250x": ("gfx90a", 110),
    "mi300a": ("gfx942", 228),
    "mi300x": ("gfx942", 304),
}
"""An MI250 or MI250X is two GPUs to software, and these are the figures of one."""


@dataclass(frozen=True)
class Machine:
    arch: str
    compute_units: int
    clock_mhz: int
    product: str
    measured_roofs: dict[str, float]

    @property
    def architecture(self) -> Architecture:
        return ARCHITECTURES[self.arch]

    @property
    def dies(self) -> int:
        """An MI300's dies have 38 CUs, or 20 on an MI308X."""
        per_die = 20 if self.compute_units in (20, 40, 80) else 38
        return math.ceil(self.compute_units / per_die) if self.arch == "gfx942" else 1

    @property
    def wave_slots_per_cu(self) -> int:
        return self.architecture.waves_per_simd * SIMDS_PER_CU

    @property
    def peaks(self) -> dict[str, float]:
        """In GB/s or GFLOP/s, at the highest clock."""
        arch, gigahertz = self.architecture, self.clock_mhz / 1000
        peaks = {name: rate * self.compute_units * gigahertz for name, rate in arch.per_cu_cycle.items()}
        l2_rate = arch.l2_bytes_per_channel_cycle * arch.l2_channels * self.dies * gigahertz
        return peaks | {"L2": l2_rate, "HBM": 6000.0 if "MI325" in self.product else arch.hbm_gb_per_s}

    @property
    def roofs(self) -> dict[str, float]:
        """What the profile's own benchmark measured, where it has one, and otherwise the peaks."""
        return self.peaks | self.measured_roofs


def named(product: str) -> Gpu:
    if product.lower() not in PRODUCTS:
        raise RocprofError(f"{product!r} is not a known GPU", remedy=f"Choose from {', '.join(PRODUCTS)}.")
    arch, compute_units = PRODUCTS[product.lower()]
    return Gpu(arch=arch, product=f"AMD Instinct {product.upper()}", compute_units=compute_units)


def in_use(trace: TraceData) -> list[Gpu]:
    """The different kinds of GPU that the kernels may have run on."""
    devices = set(trace.kernels["device"].unique().to_pylist())
    gpus = [gpu for gpu in trace.info.gpus if gpu.device in devices] or trace.info.gpus
    return list({(gpu.arch, gpu.compute_units): gpu for gpu in gpus}.values())


def machine(trace: TraceData) -> Machine:
    gpus = in_use(trace)
    known = [gpu for gpu in gpus if _ALIASES.get(gpu.arch, gpu.arch) in ARCHITECTURES and gpu.compute_units]
    choose = f"If it is one of {', '.join(PRODUCTS)}, name it with --gpu, or with gpu= in `load`."
    if not gpus:
        raise NotCollected("the profile does not describe its GPU", remedy=choose)
    if not known:
        raise NotCollected(f"the limits of this GPU, {gpus[0].arch or gpus[0].product}, are not known")
    if len(known) > 1:
        raise NotCollected(
            "the profile has several kinds of GPU", remedy=f"Select one with --device. {choose}"
        )
    (gpu,) = known
    arch = _ALIASES.get(gpu.arch, gpu.arch)
    return Machine(
        arch,
        gpu.compute_units or 0,
        gpu.clock_mhz or ARCHITECTURES[arch].clock_mhz,
        gpu.product,
        gpu.measured_roofs,
    )


def machine_if_known(trace: TraceData) -> Machine | None:
    try:
        return machine(trace)
    except NotCollected:
        return None


def accumulators(counters: list[str]) -> dict[str, str]:
    """For each level counter, the column with its integral. v1's accumulator follows what it integrates."""
    found = {
        before: name
        for before, name in pairwise(counters)
        if name == "SQ_ACCUM_PREV_HIRES" and "LEVEL" in before
    }
    return found | {
        name.removesuffix("_ACCUM"): name for name in counters if name.endswith("_ACCUM") and "LEVEL" in name
    }
