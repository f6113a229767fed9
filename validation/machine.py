"""A bare GCD without the runtime, for validation, benchmarks and tests."""

from __future__ import annotations

import ctypes
import dataclasses
import math
from typing import Any

import numpy as np

from rocprof_py import gcd
from rocprof_py.compiler import compile_hip
from rocprof_py.targets import Device, load_device


class Machine:
    def __init__(self, device: str | Device = "mi250x", *, xnack: bool = False, **options: Any) -> None:
        """`options` are those of `gcd.Options`."""
        self.device = load_device(device) if isinstance(device, str) else device
        self.memory = gcd.AddressSpace(xnack=xnack, integrated=self.device.chip.integrated)
        self.gcd = gcd.Gcd(self.device, self.memory, 0, dataclasses.replace(gcd.Options(), **options))
        self.hidden: dict[str, int] = {}
        """Hidden arguments beyond those of the launch's shape."""

    def zeros(
        self,
        shape: Any,
        dtype: Any = np.float64,
        kind: gcd.MemoryKind = gcd.MemoryKind.DEVICE,
        device: int = 0,
    ) -> Any:
        """An array in the simulated memory, valid for as long as this machine."""
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        buffer: Any = (ctypes.c_char * size).from_address(self.memory.allocate(size, kind, device).address)
        buffer.owner = self.memory
        return np.frombuffer(buffer, dtype).reshape(shape)

    def array(self, values: Any) -> Any:
        copy = self.zeros(values.shape, values.dtype)
        copy[...] = values
        return copy

    def empty_caches(self) -> None:
        self.gcd.forget(self.memory.base, self.memory.size)

    def compile(self, source: str, *options: str, name: str = "kernel.hip") -> gcd.Module:
        return self.load(compile_hip(source, options, name, architecture=self.device.architecture))

    def load(self, code: bytes) -> gcd.Module:
        return self.gcd.load(gcd.CodeObject(code))

    def launch(
        self, kernel: gcd.Kernel, groups: Any, threads: Any, *arguments: Any, lds: int = 0, warm: bool = False
    ) -> gcd.DispatchResult:
        """Arguments are arrays, passed by address, or numbers, passed in the size that the kernel expects."""
        return self.gcd.dispatch(
            kernel, self.describe(kernel, groups, threads, *arguments, lds=lds), warm=warm
        )

    def start(
        self, kernel: gcd.Kernel, groups: Any, threads: Any, *arguments: Any, warm: bool = False
    ) -> gcd.Run:
        return self.gcd.start(
            kernel, self.describe(kernel, groups, threads, *arguments), clock_ns=0, warm=warm
        )

    def describe(
        self, kernel: gcd.Kernel, groups: Any, threads: Any, *arguments: Any, lds: int = 0
    ) -> gcd.Launch:
        counts, sizes = _shape(groups), _shape(threads)
        hidden = {f"hidden_block_count_{axis}": count for axis, count in zip("xyz", counts, strict=True)}
        hidden |= {f"hidden_group_size_{axis}": size for axis, size in zip("xyz", sizes, strict=True)}
        hidden |= {"hidden_dynamic_lds_size": lds, **self.hidden}
        explicit = iter(arguments)
        kernarg = bytearray(kernel.info.kernarg_bytes)
        for slot in kernel.info.arguments:
            value = hidden.get(slot.value_kind, 0) if slot.hidden else next(explicit)
            kernarg[slot.offset : slot.offset + slot.size] = _bytes(value, slot.size)
        grid: Any = tuple(map(math.prod, zip(counts, sizes, strict=True)))
        return gcd.Launch(grid, sizes, bytes(kernarg), lds)


def find_kernel(module: gcd.Module, name: str) -> gcd.Kernel:
    """By its plain name, mangled or not."""
    return module.kernels.get(name) or next(
        k for mangled, k in module.kernels.items() if f"{len(name)}{name}" in mangled
    )


def _shape(extent: Any) -> Any:
    return (*np.atleast_1d(extent).tolist(), 1, 1)[:3]


def _bytes(value: Any, size: int) -> bytes:
    if isinstance(value, bytes):
        return value
    if isinstance(value, np.ndarray):
        value = value.ctypes.data
    if isinstance(value, float | np.floating):
        return np.array(value, f"f{size}").tobytes()
    return (int(value) % (1 << 8 * size)).to_bytes(size, "little")
