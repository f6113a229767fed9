"""Each measured case as a run of the simulator.

A case's name is `family/configuration`, and a family's function takes the parts of the configuration. Cases
that move gigabytes run at two smaller sizes, both in a steady state, and are continued to their full size.
"""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rocprof_py.gcd import Kernel, MemoryKind
from validation import programs
from validation.machine import Machine, find_kernel
from validation.observation import Observation, continued

_KERNELS = Path(__file__).parent / "kernels"
_MIB = 1 << 20
_PEAK_GROUPS_PER_CU = 128
_L2_SWEEP_WORDS = 1 << 18
_JACOBI_SIDE = 4096

Family = Callable[..., Observation]
FAMILIES: dict[str, Family] = dict(programs.FAMILIES)


def simulate(machine: Machine, case: str) -> Observation:
    name, *configuration = case.split("/")
    return FAMILIES[name](machine, *configuration)


def _family(*names: str) -> Callable[[Family], Family]:
    """With several names, the function gets the family's as its second argument, spelled as its kernel is."""

    def register(function: Family) -> Family:
        for name in names:
            kernel = (name.replace("-", "_"),) * (len(names) > 1)
            FAMILIES[name] = lambda machine, *rest, kernel=kernel: function(machine, *kernel, *rest)
        return function

    return register


def _kernel(machine: Machine, source: str, name: str, *options: str) -> Kernel:
    text = source if "\n" in source else (_KERNELS / f"{source}.hip").read_text()
    return find_kernel(machine.compile(text, *options), name)


def _launcher(machine: Machine, source: str, name: str, *options: str) -> Callable[..., Observation]:
    kernel = _kernel(machine, source, name, *options)

    def launch(groups: Any, threads: Any, *arguments: Any, lds: int = 0, **useful: float) -> Observation:
        return Observation.of(machine.launch(kernel, groups, threads, *arguments, lds=lds), kernel, **useful)

    return launch


def _numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)]


def _cus(machine: Machine) -> int:
    return machine.device.chip.compute_units


@_family("vcopy")
def _vcopy(machine: Machine, _launch: str) -> Observation:
    arrays = [machine.zeros(_MIB) for _ in range(3)]
    return _launcher(machine, "streaming", "vcopy")(4096, 256, *arrays, _MIB, 0)


@_family("memset")
def _memset(machine: Machine) -> Observation:
    launch, words = _launcher(machine, "streaming", "fill"), machine.zeros(8 * _MIB)
    return continued(lambda n: launch(n // 256, 256, words, 0, n), 4 * _MIB, 8 * _MIB, 32 * _MIB)


@_family("stream-init", "stream-read", "stream-scale", "stream-3pt")
def _stream(machine: Machine, kernel: str, shape: str) -> Observation:
    threads, groups_per_cu = _numbers(shape)
    launch, lds = _launcher(machine, "streaming", kernel), 65536 // (groups_per_cu + 1) + 512
    size = min(threads * groups_per_cu * 32768, 3 * _MIB)
    a, b, useful = (
        machine.zeros(2 * size),
        machine.zeros(2 * size),
        8 if kernel in ("stream_init", "stream_read") else 16,
    )
    return continued(
        lambda n: launch(n // threads, threads, a, b, n, 0, lds=lds, bytes=useful * n),
        size,
        2 * size,
        1 << 28,
    )


@_family("peak-hbm")
def _peak_hbm(machine: Machine) -> Observation:
    launch, a, b = _launcher(machine, "streaming", "copy"), machine.zeros(6 * _MIB), machine.zeros(6 * _MIB)
    return continued(lambda n: launch(n, 256, a, b, bytes=16 * 256 * n), 12288, 24576, 20480 * _cus(machine))


@_family("small-scale")
def _small_scale(machine: Machine, count: str, block: str) -> Observation:
    """Launches follow each other with the arrays swapped, and no counters are collected."""
    (full,), (threads,) = _numbers(count), _numbers(block)
    kernel, most = _kernel(machine, "streaming", "small_scale"), 4 * _MIB
    a, b = machine.zeros(min(full, most)), machine.zeros(min(full, most))

    def run(n: int) -> Observation:
        for to, source in ((b, a), (a, b)):
            result = machine.launch(kernel, n // threads + 1, threads, to, source, n, warm=True)
        return Observation.of(result, kernel, bytes=16 * n)

    return run(full) if full <= most else continued(run, most // 2, most, full)


@_family("fabric-read")
def _fabric_read(machine: Machine, place: str) -> Observation:
    kinds = {"device": MemoryKind.DEVICE, "host-coherent": MemoryKind.PINNED}
    data = machine.zeros(16 * _MIB, np.uint32, kinds.get(place, MemoryKind.PINNED_NONCOHERENT))
    launch = _launcher(machine, "streaming", "fabric_read")
    return continued(lambda n: launch(4096, 1024, data, n, 1), 8 * _MIB, 16 * _MIB, 10 << 30)


@_family("fabric-atomic")
def _fabric_atomic(machine: Machine) -> Observation:
    launch, data = (
        _launcher(machine, "streaming", "fabric_atomic"),
        machine.zeros(2 * _MIB, np.uint32, MemoryKind.PINNED),
    )
    return continued(lambda n: launch(1024, 1024, data, n, 1), _MIB, 2 * _MIB, 107_374_182)


@_family("copy-peer")
def _copy_peer(machine: Machine, engine: str, links: str) -> Observation:
    peer = {"4link": 1, "2link": 6, "1link": 2}[links]
    if engine == "sdma":
        return programs.copy_to_peer(machine, peer)
    ours, theirs = machine.zeros(2 * _MIB), machine.zeros(2 * _MIB, device=peer)
    return _launcher(machine, "streaming", "copy")(8192, 256, ours, theirs, bytes=16 * _MIB)


@_family("mix")
def _mix(machine: Machine, type_: str, steps: str) -> Observation:
    launch = _launcher(machine, "mix", "mix", f"-DTYPE={type_}", f"-DSTEPS={steps[1:]}", "-fno-slp-vectorize")
    data = machine.zeros(4096 * 2048)
    seed = {"f32": 1.0, "f64": 1.0, "i32": 1, "f32x2": 0x3F800000_3F800000, "f16x2": 0x3C00_3C00}[type_]
    groups = 16 * _cus(machine)
    return continued(lambda n: launch(n, 256, seed, data), groups, 2 * groups, 16384)


@_family("issue-vmov", "issue-smov", "issue-snop")
def _issue(machine: Machine, kernel: str) -> Observation:
    launch = _launcher(machine, "compute", kernel)
    return continued(lambda n: launch(n, 1024), 8 * _cus(machine), 16 * _cus(machine), _MIB)


@_family("instmix")
def _instmix(machine: Machine) -> Observation:
    return _launcher(machine, "compute", "instmix")(1, 64)


@_family("peak-fma")
def _peak_fma(machine: Machine, type_: str) -> Observation:
    launch, groups = _launcher(machine, "compute", f"peak_fma_{type_}"), 16 * _cus(machine)
    data, threads = machine.zeros(4 * groups * 256), groups * 256
    elements = 512 * _MIB * 8 // int(type_[1:])
    return continued(
        lambda n: launch(groups, 256, data, n, flops=2048 * n), 2 * threads, 4 * threads, elements
    )


@_family("peak-mfma")
def _peak_mfma(machine: Machine, type_: str) -> Observation:
    launch, groups = _launcher(machine, "compute", f"peak_mfma_{type_}"), 8 * _cus(machine)
    out, flops = machine.zeros(1), 4 * groups * {"f16": 16384, "f32": 4096, "f64": 2048}[type_]
    return continued(
        lambda n: launch(groups, 256, out, n, flops=flops * n), 16, 48, 2000 * _PEAK_GROUPS_PER_CU // 8
    )


@_family("peak-lds")
def _peak_lds(machine: Machine) -> Observation:
    launch, groups, out = _launcher(machine, "compute", "peak_lds"), 8 * _cus(machine), machine.zeros(1)
    full = 2000 * _PEAK_GROUPS_PER_CU // 8
    return continued(lambda n: launch(groups, 256, out, n, bytes=4 * 256 * groups * n), 256, 768, full)


@_family("lds-conflict")
def _lds_conflict(machine: Machine, threads: str) -> Observation:
    return _launcher(machine, "compute", "lds_conflict")(1, int(threads[1:]), machine.zeros(1), 0)


@_family("occ-vgpr", "occ-full")
def _occupancy(machine: Machine, kernel: str) -> Observation:
    launch, out, steps = _launcher(machine, "compute", kernel), machine.zeros(1), 10
    groups = 16 * _cus(machine)
    return continued(lambda n: launch(n, 256, out, steps, 1.5), groups, 2 * groups, _MIB * 100 / steps)


def _cache_launcher(machine: Machine, kernel: str) -> Callable[..., Observation]:
    return _launcher(machine, "caches", kernel, f"-DL2_WORDS={_L2_SWEEP_WORDS}")


@_family("l1-stride")
def _l1_stride(machine: Machine, type_: str, stride: str) -> Observation:
    launch, data = _cache_launcher(machine, f"l1_stride_{type_}"), machine.zeros(8192)
    useful = 1024 * int(type_[1:])
    return continued(
        lambda n: launch(1, 1024, data, int(stride[1:]), n, 0, bytes=useful * n), 64, 256, 147_456
    )


@_family("chase")
def _chase(machine: Machine, size: str) -> Observation:
    lines, words = round(float(size.removesuffix("KiB")) * 8), 16
    data, first = machine.zeros((lines, words), np.uint64), machine.zeros(1, np.uint64)
    # Where the caches can hold a lap, the words of a line come round once before the timed laps begin.
    loads = 32 * math.ceil(max(lines * words, 16384) / 32) if lines < 1 << 17 else 1 << 17
    order, visit = np.random.default_rng(0).permutation(lines), np.arange(2 * loads + 1)
    places = order[visit % lines] * words + visit // lines % words
    data.reshape(-1)[places[:-1]] = data.ctypes.data + 8 * places[1:]
    first[0] = data.ctypes.data + 8 * places[0]
    launch = _cache_launcher(machine, "chase")
    return continued(lambda n: launch(1, 1, first, n, loads=n), loads, 2 * loads, 1e9)


@_family("l2-sweep")
def _l2_sweep(machine: Machine, size: str) -> Observation:
    runs = int(size[1:])
    launch, data, groups = (
        _cache_launcher(machine, "l2_sweep"),
        machine.zeros(runs * 65536),
        6 * _cus(machine),
    )
    return continued(
        lambda n: launch(n, 1024, data, data, runs, bytes=n * _MIB / 2), groups, 2 * groups, 200_000
    )


@_family("peak-cache")
def _peak_cache(machine: Machine, level: str) -> Observation:
    """The buffer for the L2 is an eighth of the measured one's size, and is summed once."""
    words, rounds = (4096, 100) if level == "l1" else (_L2_SWEEP_WORDS, 1)
    launch, data = _cache_launcher(machine, f"peak_cache_{level}"), machine.zeros(words, np.float32)
    groups, full = 8 * _cus(machine), _PEAK_GROUPS_PER_CU * _cus(machine)
    return continued(
        lambda n: launch(n, 256, data, rounds, bytes=4 * words * rounds * n), groups, 2 * groups, full
    )


def _laplacian(machine: Machine, kernel: str, rows: int = 1) -> Observation:
    launch, side = _launcher(machine, "laplacian", kernel), 512
    f, u = machine.zeros((50, side, side)), machine.zeros((50, side, side))
    return continued(
        lambda n: launch((2, side // rows, n), 256, f, u, side, side, n, *[1.0] * 4), 26, 50, side
    )


@functools.cache
def _plain_laplacian_ns(device: str) -> float:
    return _laplacian(Machine(device), "lap7").amounts["ns"]


@_family("lap7", "lap7-nt", "lap7-ordered")
def _lap7(machine: Machine, kernel: str, variant: str = "") -> Observation:
    observation = _laplacian(
        machine, variant.replace("-", "_") or kernel, _numbers(variant)[0] if variant else 1
    )
    observation.facts["lap7_ns"] = _plain_laplacian_ns(machine.device.key)
    return observation


@_family("jacobi-laplacian", "jacobi-halo", "jacobi-update", "jacobi-norm1", "jacobi-norm2")
def _jacobi(machine: Machine, step: str, block: str = "b128") -> Observation:
    side, n, h, threads = _JACOBI_SIDE, _JACOBI_SIDE**2, 1 / (_JACOBI_SIDE + 1), int(block[1:])
    a, b, c, d = (machine.zeros(n) for _ in range(4))
    kernel, *arguments = {
        "jacobi_laplacian": (
            "LocalLaplacianKernel",
            (256, 256),
            (16, 16),
            side - 2,
            side - 2,
            side,
            h,
            h,
            a,
            b,
        ),
        "jacobi_halo": ("HaloLaplacianKernel", 32, 512, side, side, side, h, h, a, b, c),
        "jacobi_update": ("JacobiIterationKernel", n // 512, 512, n, h, h, a, b, c, d),
        "jacobi_norm1": ("NormKernel1", threads, threads, n, h, h, a, b),
        "jacobi_norm2": ("NormKernel2", 1, threads, threads, a, b),
    }[step]
    return _launcher(machine, programs.jacobi_source(), kernel, f"-DNORM_THREADS={threads}")(*arguments)


@_family("one-store", "one-load", "one-atomic", "one-flat-lds-store", "one-stack-store")
def _single(machine: Machine, kernel: str) -> Observation:
    return _launcher(machine, "single", kernel)(1, 1, machine.zeros(1, np.int32), 0)
