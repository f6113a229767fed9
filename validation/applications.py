"""The cases that are kernels of applications."""

from __future__ import annotations

import collections
import functools

import numpy as np

from rocprof_py.targets import Device
from validation import programs
from validation.families import MIB, family, kernel_in, launcher, may_be_cached, numbers
from validation.machine import Machine, find_kernel
from validation.observation import Observation, continued, mean

_JACOBI_SIDE = 4096


def _laplacian(machine: Machine, kernel: str, rows: int = 1) -> Observation:
    launch, side = launcher(machine, "laplacian", kernel), 512
    f, u = machine.zeros((50, side, side)), machine.zeros((50, side, side))
    return continued(
        lambda n: launch((2, side // rows, n), 256, f, u, side, side, n, *[1.0] * 4), 26, 50, side
    )


_PLAIN_LAPLACIAN_NS: dict[str, float] = {}


def _plain_laplacian_ns(device: Device) -> float:
    key = f"{device.chip}{device.model}"
    if key not in _PLAIN_LAPLACIAN_NS:
        _PLAIN_LAPLACIAN_NS[key] = _laplacian(Machine(device, threads=1), "lap7").amounts["ns"]
    return _PLAIN_LAPLACIAN_NS[key]


@family("lap7", "lap7-nt", "lap7-ordered")
def _lap7(machine: Machine, kernel: str, variant: str = "") -> Observation:
    observation = _laplacian(
        machine, variant.replace("-", "_") or kernel, numbers(variant)[0] if variant else 1
    )
    observation.facts["lap7_ns"] = _plain_laplacian_ns(machine.device)
    return observation


@family("jacobi-laplacian", "jacobi-halo", "jacobi-update", "jacobi-norm1", "jacobi-norm2")
def _jacobi(machine: Machine, step: str, block: str = "b128") -> Observation:
    """Where the arrays may stay in an Infinity Cache, a whole iteration comes first."""
    side, n, h, threads = _JACOBI_SIDE, _JACOBI_SIDE**2, 1 / (_JACOBI_SIDE + 1), int(block[1:])
    u, au, rhs, residual, halo, sums = (machine.zeros(size) for size in (n, n, n, n, 4 * side, threads + 1))
    tiles = (256, 256), (16, 16)
    steps = {
        "jacobi_laplacian": ("LocalLaplacianKernel", *tiles, side - 2, side - 2, side, h, h, u, au),
        "jacobi_halo": ("HaloLaplacianKernel", 32, 512, side, side, side, h, h, u, halo, au),
        "jacobi_update": ("JacobiIterationKernel", n // 512, 512, n, h, h, rhs, au, residual, u),
        "jacobi_norm1": ("NormKernel1", threads, threads, n, h, h, residual, sums),
        "jacobi_norm2": ("NormKernel2", 1, threads, threads, sums, sums[threads:]),
    }
    module = machine.compile(programs.jacobi_source(), f"-DNORM_THREADS={threads}")
    warm, at = bool(machine.device.chip.infinity_cache_bytes), list(steps).index(step)
    for name, *arguments in [*steps.values(), *steps.values()][
        at if warm else at + len(steps) : at + len(steps) + 1
    ]:
        kernel = find_kernel(module, name)
        result = machine.launch(kernel, *arguments, warm=warm)
    return Observation.of(result, kernel)


@family("fd-x", "fd-y", "fd-z")
def _difference(machine: Machine, kernel: str, shape: str) -> Observation:
    (radius,), side, planes = numbers(shape), 512, 48
    padded, aligned = side + 2 * radius, shape.endswith("aligned")
    pitch = -(-padded // 64) * 64 if aligned else padded
    plane, block = pitch * padded, {"fd_x": (256, 1), "fd_y": (64, 4), "fd_z": (64, 8)}[kernel]
    first = 60 * aligned + radius * (1 + pitch + plane)
    arrays = [machine.zeros(plane * (planes + 2 * radius + 1), np.float32) for _ in range(2)]
    launch, tiles = (
        launcher(machine, "tiles", kernel, f"-DRADIUS={radius}"),
        (side // block[0], side // block[1]),
    )
    return continued(
        lambda n: launch(
            (*tiles, n), block, *arrays, first, pitch, plane, side, bytes=8 * side**2 * (n + radius)
        ),
        planes // 2,
        planes,
        side,
    )


@family("transpose-read", "transpose-write", "transpose-tiled")
def _transpose(machine: Machine, kernel: str) -> Observation:
    launch, side = launcher(machine, "tiles", kernel), 8192
    arrays = machine.zeros((side, side)), machine.zeros((side, side))
    return continued(lambda n: launch((side // 32, n), (32, 32), *arrays, side), 16, 32, side // 32)


@family("mfma-gemm")
def _gemm(machine: Machine, layout: str) -> Observation:
    launch, side = launcher(machine, "tiles", f"gemm_{layout}"), 4096
    arrays, lds = (
        [machine.zeros((side, side), np.int16) for _ in range(3)],
        512 * (72 if layout == "padded" else 64),
    )
    return continued(
        lambda n: launch(1024, 256, *arrays, side, n, lds=lds, flops=128 * n * side**2), 4, 8, 64
    )


@family("swe-rhs", "swe-stage", "swe-final", "swe-edge")
def _shallow_water(machine: Machine, kernel: str, size: str, block: str) -> Observation:
    return _shallow_water_step(machine.device.key, *numbers(size), *numbers(block))[kernel]


@functools.cache
def _shallow_water_step(device: str, side: int, *block: int) -> dict[str, Observation]:
    """The mean of each kernel's launches in the second step."""
    machine = Machine(device, threads=1)
    fields, staged, *slopes = (
        [machine.zeros((side + 2) ** 2, np.float32) for _ in range(3)] for _ in range(6)
    )
    tiles, launches = ((side // block[0], side // block[1]), block), []
    for stage, slope in enumerate(slopes):
        source = staged if stage else fields
        launches += [("swe_edge", side // 256, 256, *source), ("swe_rhs", *tiles, *source, *slope)]
        launches.append(("swe_stage", *tiles, *fields, *slope, *staged, 0.005))
    launches[-1] = ("swe_final", *tiles, *fields, *(field for slope in slopes for field in slope), 0.01)
    module, seen = (
        kernel_in(machine, "shallow_water", "swe_rhs", f"-DN={side}").module,
        collections.defaultdict(list),
    )
    for name, *arguments in launches * 2:
        kernel = module.kernels[name]
        seen[name].append(Observation.of(machine.launch(kernel, *arguments, warm=True), kernel))
    return {name: mean(runs[len(runs) // 2 :]) for name, runs in seen.items()}


@family("relu")
def _relu(machine: Machine, count: str) -> Observation:
    (full,), launch = numbers(count), launcher(machine, "small", "relu")
    arrays = [machine.zeros(min(full, 16 * MIB), np.float32) for _ in range(2)]
    if may_be_cached(machine, 8 * full):
        return launch(full // 256, 256, *arrays, full, repeated=True)
    return continued(lambda n: launch(n // 256, 256, *arrays, n), 8 * MIB, 16 * MIB, full)


@family("fir")
def _fir(machine: Machine, count: str, length: str) -> Observation:
    n, taps = *numbers(count), *numbers(length)
    arrays = [machine.zeros(size, np.float32) for size in (n, taps, n, taps)]
    return launcher(machine, "small", "fir")(n // 256, 256, *arrays, taps, repeated=True)


@family("conv")
def _convolution(machine: Machine, size: str, mask: str) -> Observation:
    n, m = *numbers(size), *numbers(mask)
    arrays = [machine.zeros(side**2, np.float32) for side in (n + m - 1, m, n)]
    return launcher(machine, "small", "conv")(n * n // 64, 64, *arrays, n, m, m, repeated=True)


@family("im2col")
def _im2col(machine: Machine, size: str, mask: str) -> Observation:
    n, m = *numbers(size), *numbers(mask)
    threads = (n - m + 1) ** 2
    arrays = machine.zeros(n * n, np.float32), machine.zeros(threads * m * m, np.float32)
    return launcher(machine, "small", "im2col")(
        -(-threads // 256), 256, *arrays, n, m, 1, 0, 1, 1, 1, repeated=True
    )


@family("tile9")
def _tile9(machine: Machine, size: str) -> Observation:
    (n,) = numbers(size)
    arrays = [machine.zeros((n + 2, n + 16), np.float32) for _ in range(2)]
    repeated = may_be_cached(machine, 2 * arrays[0].nbytes)
    return launcher(machine, "small", "tile9")(
        (n // 16, n // 64), (1, 64), *arrays, n, 0.25, 0.15, 0.05, repeated=repeated
    )


@family("spmv-row")
def _spmv(machine: Machine, size: str, entries: str) -> Observation:
    n, z = *numbers(size), *numbers(entries)
    columns = machine.array((np.arange(n, dtype=np.int32)[:, None] + np.arange(z, dtype=np.int32)) % n)
    bounds = machine.array(z * np.arange(n + 1, dtype=np.int32))
    values, x, y = (machine.zeros(count, np.float32) for count in (n * z, n, n))
    return launcher(machine, "small", "spmv_row")(
        n // 256, 256, values, columns, bounds, x, y, n, repeated=True
    )
