"""Triton's driver for the simulator. It needs neither PyTorch nor a C compiler."""

from __future__ import annotations

import contextlib
import copy
import functools
import importlib
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import Any

import numpy as np

from rocprof_py import imports
from rocprof_py.errors import RocprofError
from rocprof_py.hip import modules
from rocprof_py.hip.arrays import DeviceArray
from rocprof_py.hip.devices import Device
from rocprof_py.runtime import api as runtime
from rocprof_py.runtime.hip.devices import streams_by_handle
from rocprof_py.runtime.host import calls

_FP8 = {
    "fp8e4nv": (3, 7, 448.0, 0x7F),
    "fp8e5": (2, 15, 57344.0, 0x7F),
    "fp8e4b8": (3, 8, 240.0, 0x80),
    "fp8e5b16": (2, 16, 57344.0, 0x80),
}
"""The bits of the mantissa, the exponent's bias, the largest finite value and the bits of NaN."""


class Tensors:
    """What the package that makes a kernel's arguments has to say. PyTorch's device brings its own."""

    def device(self) -> int:
        # Triton asks at every launch, and PyTorch would answer with no call into HIP.
        return calls.current().device

    def stream(self, device: int) -> int:
        return 0

    def torch_device(self) -> Any:
        raise RocprofError(
            "PyTorch does not have the simulated GPU",
            remedy="Install rocprof-py with its `torch` extra, or give Triton arrays from hip.to_device.",
        )

    def launching(self, name: str, arguments: Sequence[Any]) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()


tensors = Tensors()
_measured_ns = 0
"""Of all that `do_bench` has timed. An autotuner's trials are no part of a measurement around them."""


def install() -> None:
    imports.when_imported("triton", _adapt)


def _adapt(triton: ModuleType) -> None:
    if not hasattr(triton, "testing") or isinstance(getattr(triton.runtime.driver, "_active", None), Driver):
        return  # It is still being imported, or has been adapted.
    triton.runtime.driver.set_active(Driver())
    triton.testing.do_bench = do_bench
    # Compiling is the simulator's own work, and stays off the simulated clock.
    jit: Any = importlib.import_module("triton.runtime.jit")
    if hasattr(jit.JITFunction, "_do_compile"):
        jit.JITFunction._do_compile = runtime.paused()(jit.JITFunction._do_compile)
    specialize = jit.native_specialize_impl
    jit.native_specialize_impl = lambda backend, value, *how: specialize(backend, _typed(value), *how)


def _typed(value: Any) -> Any:
    """An argument in which the arrays of `ml_dtypes` have Triton's own types.

    Triton remembers a type by its hash alone, and NumPy gives several kinds of 8-bit float the same one.
    """
    if isinstance(value, tuple):
        items = [_typed(item) for item in value]
        return value._make(items) if hasattr(value, "_make") else tuple(items)
    if isinstance(value, DeviceArray) and value.dtype.kind == "V":
        triton = sys.modules["triton"]
        name = triton._utils.canonicalize_dtype(value.dtype)
        return triton.reinterpret(value, triton.language.dtype(name))
    if hasattr(value, "block_shape") and isinstance(getattr(value, "base", None), DeviceArray):
        value = copy.copy(value)
        value.base = _typed(value.base)
    return value


def _kernels_ns(fn: Callable[[], object]) -> int:
    global _measured_ns
    before = runtime.kernel_time_ns() - _measured_ns
    fn()
    own_ns = runtime.kernel_time_ns() - _measured_ns - before
    _measured_ns += own_ns
    return own_ns


def do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    grad_to_none: Sequence[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> float | list[float]:
    """The simulated milliseconds of the kernels that `fn` launches.

    One timed run is enough, since it starts from empty caches and always takes the same time. Unless `warmup`
    is 0, one run goes before it, for the work that only a first call does.
    """
    if warmup:
        _kernels_ns(fn)
    for tensor in grad_to_none or ():
        tensor.grad = None
    milliseconds = _kernels_ns(fn) / 1e6
    if quantiles is not None and len(quantiles) > 1:
        return [milliseconds] * len(quantiles)
    return [milliseconds] if return_mode == "all" and quantiles is None else milliseconds


class Launcher:
    """Packs the arguments of one compiled kernel."""

    def __init__(self, source: Any, metadata: Any) -> None:
        self._kinds = tuple(source.signature.values())
        self._metadata = metadata

    def __call__(
        self,
        x: int,
        y: int,
        z: int,
        stream: int,
        function: runtime.Function,
        packed_metadata: object,
        launch_metadata: object,
        on_enter: Callable[[object], None] | None,
        on_exit: Callable[[object], None] | None,
        *arguments: Any,
    ) -> None:
        values = [*_flatten(self._kinds, arguments), *self._scratch(x * y * z, stream)]
        packed = b""
        for slot, (kind, value) in zip(function.kernel.arguments, values, strict=False):
            packed = packed.ljust(slot.offset, b"\0") + _encode(kind, value, slot.size)
        if on_enter:
            on_enter(launch_metadata)
        if x * y * z:
            threads = (self._metadata.num_warps * runtime.device_model().architecture.wave_size, 1, 1)
            cooperative = getattr(self._metadata, "launch_cooperative_grid", False)
            queue, shared = streams_by_handle[stream] if stream else None, self._metadata.shared
            with tensors.launching(function.name, arguments):
                runtime.launch(function, (x, y, z), threads, packed, shared, queue, cooperative)
        if on_exit:
            on_exit(launch_metadata)

    def _scratch(self, programs: int, stream: int) -> Iterator[tuple[str, Any]]:
        """The kernel's last two parameters: its global and its profiling scratch memory, or null."""
        allocation = importlib.import_module("triton.runtime._allocation")
        for use, allocator in ("global", allocation._allocator), ("profile", allocation._profile_allocator):
            size = programs * (getattr(self._metadata, f"{use}_scratch_size", 0) or 0)
            alignment = getattr(self._metadata, f"{use}_scratch_align", 1)
            yield "*i8", allocator.get()(size, alignment, stream) if size else None


def _flatten(kinds: Sequence[Any], values: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    for kind, value in zip(kinds, values, strict=True):
        if isinstance(kind, tuple):
            yield from _flatten(kind, value)
        elif kind.startswith("tensordesc"):
            drivers = importlib.import_module("triton.backends.driver")
            parts = drivers.expand_signature([kind], None, "tensordesc")
            yield from zip(parts, drivers.decompose_descriptor(value), strict=True)
        elif kind != "constexpr":
            yield kind, value


def _encode(kind: str, value: Any, size: int) -> bytes:
    if kind.startswith("*"):
        value = value.data_ptr() if hasattr(value, "data_ptr") else value or 0
    elif kind == "bf16":
        return np.float32(value).tobytes()[2:]  # Triton's own launcher truncates too.
    elif kind in _FP8:
        value = _fp8_bits(kind, float(value))
    elif kind.startswith("f"):
        return np.array(value, f"f{size}").tobytes()
    elif not kind.startswith(("i", "u")):
        raise RocprofError(f"Triton arguments of type {kind} are not supported")
    return (int(value) % (1 << 8 * size)).to_bytes(size, "little")


def _fp8_bits(kind: str, value: float) -> int:
    """The nearest 8-bit float, or of two the even one. It saturates, as a conversion in a kernel does."""
    mantissa_bits, bias, largest, nan = _FP8[kind]
    if math.isnan(value):
        return nan
    magnitude = min(abs(value), largest)
    exponent = max(math.frexp(magnitude)[1] - 1, 1 - bias) if magnitude else 1 - bias
    bits = ((exponent + bias - 1) << mantissa_bits) + round(math.ldexp(magnitude, mantissa_bits - exponent))
    negative = math.copysign(1, value) < 0 and bits | 0x80 != nan
    return bits | 0x80 if negative else bits


class Utilities:
    def load_binary(self, name: str, image: bytes, shared_bytes: int, device: int) -> tuple[Any, ...]:
        """The module, the function, its registers, its spilled registers and its most threads."""
        module = modules.load(image)
        function = runtime.module_get_function(module, name)
        kernel = function.kernel
        return (
            module,
            function,
            kernel.descriptor.vgprs,
            kernel.descriptor.scratch_bytes // 4,
            kernel.max_workgroup_size,
        )

    def unload_module(self, module: runtime.Module) -> None:
        modules.release(module)

    def get_device_properties(self, device: int) -> dict[str, Any]:
        gpu = Device(device)
        return {
            "arch": gpu.arch,
            "warpSize": gpu.WARP_SIZE,
            "cooperativeLaunch": True,
            "max_shared_mem": gpu.MAX_SHARED_MEMORY_PER_BLOCK,
            "max_num_regs": gpu.MAX_REGISTERS_PER_BLOCK,
            "max_threads_per_sm": gpu.MAX_THREADS_PER_MULTIPROCESSOR,
            "multiprocessor_count": gpu.MULTIPROCESSOR_COUNT,
            "sm_clock_rate": gpu.CLOCK_RATE,
            "mem_clock_rate": gpu.MEMORY_CLOCK_RATE,
            "mem_bus_width": gpu.GLOBAL_MEMORY_BUS_WIDTH,
        }


class Driver:
    """What Triton asks of `triton.runtime.driver.active`."""

    utils = Utilities()
    launcher_cls = Launcher

    def get_current_target(self) -> Any:
        architecture = runtime.device_model().architecture
        target = importlib.import_module("triton.backends.compiler").GPUTarget
        return target("hip", architecture.name, architecture.wave_size)

    def get_current_device(self) -> int:
        return tensors.device()

    def get_current_stream(self, device: int) -> int:
        return tensors.stream(device)

    def get_benchmarker(self) -> Callable[..., Any]:
        return functools.partial(do_bench, warmup=0)  # A candidate is one launch.

    def get_active_torch_device(self) -> Any:
        with contextlib.suppress(ImportError):
            importlib.import_module("torch")
        return tensors.torch_device()
