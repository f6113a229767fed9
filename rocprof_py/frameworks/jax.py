"""JAX on the simulator, through AMD's own plug-in. Without that plug-in, JAX is left alone."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import sys
import threading
from collections.abc import Iterator
from typing import Any

from rocprof_py import imports
from rocprof_py.frameworks import versions
from rocprof_py.libraries import linking
from rocprof_py.runtime import api as runtime
from rocprof_py.runtime.hip.devices import platform
from rocprof_py.runtime.host import calls

TESTED = dict.fromkeys(("jax", "jaxlib", "jax-rocm7-plugin", "jax-rocm7-pjrt"), "0.10.2")
_WITH_KERNELS = ("gpu_prng", "gpu_linalg", "gpu_solver", "gpu_sparse")
"""The modules of jaxlib that look for the plug-in's kernels as JAX is imported."""
_ONE_AT_A_TIME = threading.Lock()
"""Compilations that tune at once come to wait for each other, inside XLA, for ever."""


def install() -> None:
    if not versions.is_installed("jax-rocm7-pjrt"):
        return
    with runtime.paused():
        bridge = sys.modules.get("jax._src.xla_bridge")
        if bridge and bridge.backends_are_initialized():
            versions.say(
                "JAX has chosen its devices already, so it cannot use the simulated GPU. Before its first "
                "array, run `%load_ext rocprof_py` or enter rp.profile()"
            )
            return
        versions.warn_unless_tested("jax", TESTED)
        # Some of its modules call HIP and rocBLAS, and count on other libraries to be linked with those.
        linking.load_for(versions.directories("jax_plugins", "jax_rocm7_plugin"), ctypes.RTLD_GLOBAL)
        if bridge:
            _find_kernels_anew()
    imports.when_imported("jax._src.hardware_utils", _count_our_gpus)
    imports.when_imported("jax._src.compiler", _adapt_compiler)


def _allows_gpus(platforms: str | None) -> bool:
    return not {"gpu", "rocm"}.isdisjoint((platforms or "gpu").split(","))


def _find_kernels_anew() -> None:
    """JAX was imported while their libraries could not be loaded."""
    register = importlib.import_module("jax._src.lax.linalg").register_module_custom_calls
    for name in _WITH_KERNELS:
        register(importlib.reload(importlib.import_module(f"jaxlib.{name}")))


def _count_our_gpus(hardware: Any) -> None:
    """JAX would read the driver's topology."""

    def count(stop_at: int | None = None) -> int:
        if not _allows_gpus(importlib.import_module("jax").config.jax_platforms):
            return 1  # With none it would log an error. It never starts the plug-in.
        calls.current().process.waits_for_callbacks = True
        return runtime.device_count()

    hardware.num_available_amd_gpus = count


@contextlib.contextmanager
def _compiling() -> Iterator[None]:
    """What is launched meanwhile is a trial, unless another of the program's own threads launches it."""
    helpers: set[calls.Host] = set()

    def is_trial(other: calls.Host) -> bool:
        pythons = (thread for thread in threading.enumerate() if type(thread).__name__ != "_DummyThread")
        if other is host or all(thread.native_id != other.tid for thread in pythons):
            helpers.add(other)
        return other in helpers

    with runtime.paused(), _ONE_AT_A_TIME:
        with calls.call() as host:
            alarms = platform(host).hsa.scheduler.alarms.pending
            host.now = max([host.now, *(alarm.due_ns for alarm in alarms)])  # It outlasts the queued work.
            host.process.is_trial = is_trial
        try:
            yield
        finally:
            with calls.call():
                host.now = max(other.now for other in (host, *helpers))  # It has waited for them.
                host.process.is_trial = None


def _adapt_compiler(compiler: Any) -> None:
    build = compiler.backend_compile_and_load

    def build_off_the_clock(backend: Any, *arguments: Any, **named: Any) -> Any:
        with contextlib.nullcontext() if backend.platform == "cpu" else _compiling():
            return build(backend, *arguments, **named)

    compiler.backend_compile_and_load = build_off_the_clock
