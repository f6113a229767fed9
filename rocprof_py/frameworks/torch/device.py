"""Putting the device in place. What is slow waits until a program first uses it."""

from __future__ import annotations

import functools
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from rocprof_py import console
from rocprof_py.frameworks.torch import allocator, compiled, dispatch, extensions, internals, ranges, streams
from rocprof_py.runtime import api as runtime

_ROCM_VERSION = "6.4.0"


@dataclass(frozen=True)
class Properties:
    """What `torch.cuda.get_device_properties` gives."""

    name: str
    gcnArchName: str
    uuid: uuid.UUID
    major: int
    minor: int
    total_memory: int
    multi_processor_count: int
    max_threads_per_multi_processor: int
    max_threads_per_block: int
    regs_per_multiprocessor: int
    shared_memory_per_block: int
    shared_memory_per_multiprocessor: int
    warp_size: int
    L2_cache_size: int
    clock_rate: int
    memory_clock_rate: int
    memory_bus_width: int
    pci_bus_id: int
    pci_device_id: int = 0
    pci_domain_id: int = 0
    is_integrated: int = 0
    is_multi_gpu_board: int = 0


_HIP_PROPERTIES = (
    "major minor totalGlobalMem multiProcessorCount maxThreadsPerMultiProcessor maxThreadsPerBlock "
    "regsPerMultiprocessor sharedMemPerBlock sharedMemPerMultiprocessor warpSize l2CacheSize clockRate "
    "memoryClockRate memoryBusWidth pciBusID"
)
"""HIP's names for the numbers above, in their order."""


@internals.untraced
def _properties(index: int) -> Properties:
    with runtime.paused():
        from rocprof_py.runtime.abi.device_calls import properties

        found = properties(index)
    names = found["name"].decode(), found["gcnArchName"].decode(), uuid.UUID(bytes=found["uuid"][0])
    return Properties(*names, *(found[name] for name in _HIP_PROPERTIES.split()))


@internals.untraced
def _start() -> None:
    streams.require_device(0)
    with runtime.paused():
        torch.cuda.default_generators = tuple(torch.Generator() for _ in range(streams.count()))
        torch.backends.mha.set_fastpath_enabled(False)  # It makes a whole layer one operator.
        dispatch.register()


def _refusal(name: str) -> Callable[..., Any]:
    def refuse(*args: object, **options: object) -> None:
        raise NotImplementedError(f"the simulated GPU lacks {name}")

    return refuse


def _keep_profiler_on_host() -> None:
    """PyTorch's own profiler would look for CUPTI."""
    profile, say = torch.autograd.profiler.profile, functools.cache(console.say)
    construct = profile.__init__

    @functools.wraps(construct)
    def without_gpu(self: Any, *args: Any, **options: Any) -> None:
        if options.pop("use_cuda", False) or options.get("use_device") == "cuda":
            say("torch.profiler records only the host here. The GPU's work is in rocprof-py's own profile")
            options |= {"use_device": None, "use_cpu": True}
        construct(self, *args, **options)

    profile.__init__ = without_gpu


def install() -> None:
    torch.version.hip = torch.version.rocm = _ROCM_VERSION
    torch.version.cuda = None
    state = {"is_started": lambda: torch.cuda.is_initialized()}
    internals.take_over_cuda(streams.REQUESTS | allocator.REQUESTS | state)
    own: dict[str, internals.Function] = {
        "start": _start,
        "properties": _properties,
        "architecture": lambda: runtime.device_model().architecture.name,
        "can_access_peer": lambda first, second: first != second,
        "has_context": lambda index: torch.cuda.is_initialized(),
        "never": lambda: False,
    }
    for kind in (streams.Stream, streams.ExternalStream, streams.Event):
        for module in (torch.cuda, torch.cuda.streams):
            setattr(module, kind.__name__, kind)
    torch.cuda.CUDAGraph.__new__ = staticmethod(_refusal("torch.cuda.CUDAGraph"))
    torch.cuda.memory_summary = _refusal("torch.cuda.memory_summary")
    functions = streams.FUNCTIONS | allocator.FUNCTIONS | ranges.FUNCTIONS | state | own
    internals.serve_cuda_module(
        {name: internals.untraced(each) for name, each in functions.items()}, _refusal
    )
    internals.serve_storages()
    internals.exchange_as_rocm()
    ranges.follow_annotations()
    _keep_profiler_on_host()
    compiled.install()
    extensions.install()
    # A backward pass then runs on the thread that asks for it, which makes its timeline repeatable.
    torch.autograd.set_multithreading_enabled(False)
