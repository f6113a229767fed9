"""Modules, functions and launches."""

from __future__ import annotations

import ctypes
import functools
import math
import os
import struct
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field

import pycxxfilt

from rocprof_py import gcd
from rocprof_py.errors import RocprofError
from rocprof_py.runtime.hip.captures import enqueue
from rocprof_py.runtime.hip.devices import device_model, find_gpu, find_stream, platform
from rocprof_py.runtime.hip.objects import Gpu, Operation, Stream, handles
from rocprof_py.runtime.hip.streams import handle_of
from rocprof_py.runtime.host.calls import Host, Process, call, current
from rocprof_py.runtime.hsa import heap, printf
from rocprof_py.runtime.hsa.agents import HostQueue, Signals
from rocprof_py.runtime.hsa.execution import LaunchShape, LoadedKernel
from rocprof_py.runtime.status import HipError
from rocprof_py.targets import occupancy

MAX_GRID_SIZE = (1 << 32) - 1
"""Work-items in each dimension."""
_GRID_SYNC_BYTES = 64
_LEAST_STACK_BYTES = gcd.Limits().stack_bytes
"""What a kernel that recurses gets for each work-item, however low the limit is set."""

Hidden = tuple[tuple[str, int], ...]
"""Hidden arguments by their kinds, which only OpenCL has to give."""


class Module:
    """A code object. It is loaded onto the current device, and onto others when it is first used there."""

    def __init__(self, code: gcd.CodeObject, pointers: Mapping[str, int]) -> None:
        self.code = code
        self.handle = next(handles)
        self.functions = {name: Function(self, info) for name, info in code.kernels.items()}
        self.pointers = pointers
        """Pointer variables to set in each loaded copy."""

    def on(self, host: Host, gpu: Gpu) -> gcd.Module:
        if self not in gpu.modules:
            loaded = gpu.modules[self] = gpu.hsa.load(host, gpu.agent, self.code)
            for name, value in self.pointers.items():
                if variable := loaded.variable(name):
                    ctypes.c_uint64.from_address(variable[0]).value = value
        return gpu.modules[self]


@dataclass(eq=False)
class Function:
    module: Module
    kernel: gcd.KernelInfo
    handle: int = field(default_factory=handles.__next__)
    hints: dict[str, int] = field(default_factory=dict)
    """What the program has set, by the fields of `hipFuncAttributes`. As in HIP, launches ignore them."""

    @functools.cached_property
    def slots(self) -> list[tuple[int, int]]:
        """The offset and size of each explicit argument."""
        return [(item.offset, item.size) for item in self.kernel.arguments if not item.hidden]

    @functools.cached_property
    def layouts(self) -> tuple[struct.Struct, list[struct.Struct], struct.Struct]:
        """Of an array of pointers to the explicit arguments, of each as bytes, and of all in their places."""
        ends = [0, *map(sum, self.slots)]
        places = (f"{offset - end}x{size}s" for (offset, size), end in zip(self.slots, ends, strict=False))
        each = [struct.Struct(f"{size}s") for _, size in self.slots]
        return struct.Struct(f"{len(each)}Q"), each, struct.Struct("".join(places))

    @functools.cached_property
    def name(self) -> str:
        """Demangled, unless the profiler was asked not to."""
        mangled = self.kernel.name
        if os.environ.get("ROCPROF_PY_DEMANGLE") == "0":
            return mangled
        try:
            return (pycxxfilt.demangle(mangled) if mangled.startswith("_Z") else None) or mangled
        except ValueError:
            return mangled

    def on(self, host: Host, gpu: Gpu) -> LoadedKernel:
        loaded = gpu.kernels.get(self)
        if loaded is None:
            kernel = self.module.on(host, gpu).kernels[self.kernel.name]
            printer = printf.attach(gpu.hsa.memory, self.module.code, self.kernel)
            # Translating it now, and not when it runs, keeps that work off the host's clock.
            gpu.hsa.executor.setting(gpu.agent, host.process.session).chip.prepare(kernel)
            loaded = gpu.kernels[self] = LoadedKernel(kernel, self.name, printer)
        return loaded


def module_load(image: bytes, pointers: Mapping[str, int] | None = None) -> Module:
    """A module from a code object, with values for those of its variables that are `pointers`."""
    with call("hipModuleLoadData") as host:
        try:
            module = Module(gcd.CodeObject(image), pointers or {})
        except RocprofError as error:
            raise HipError("hipErrorInvalidImage", error.message, remedy=error.remedy) from error
        platform(host).reclaim(host)
        module.on(host, find_gpu(host))
        host.describe(f"module={module.handle:#x}")
        return module


def module_unload(module: Module) -> None:
    """Give back all that a module holds, once its queued kernels have run. The host does not wait."""
    with call("hipModuleUnload", f"module={module.handle:#x}") as host:
        for gpu in platform(host).gpus:
            unload_from(host, gpu, module)
        module.functions.clear()  # They refer back to it, which would keep its code until a full collection.
        platform(host).reclaim(host)


def unload_from(host: Host, gpu: Gpu, module: Module) -> None:
    if loaded := gpu.modules.pop(module, None):
        for function in module.functions.values():
            gpu.kernels.pop(function, None)
        unload = functools.partial(gpu.hsa.unload, module=loaded)
        platform(host).free_after(tuple(gpu.latest.values()), unload)
    for cached in (_described, launcher):
        cached.cache_clear()


def module_get_function(module: Module, name: str) -> Function:
    """A kernel by its mangled name."""
    with call("hipModuleGetFunction", f"module={module.handle:#x}, kname={name}"):
        if name not in module.functions:
            remedy = f"Its kernels are: {', '.join(module.functions) or 'none'}."
            raise HipError("hipErrorNotFound", f"the module has no kernel {name!r}", remedy=remedy)
        return module.functions[name]


def module_get_global(module: Module, name: str) -> tuple[int, int]:
    """The address and size of a variable on the current device."""
    with call("hipModuleGetGlobal", f"hmod={module.handle:#x}, name={name}") as host:
        variable = module.on(host, find_gpu(host)).variable(name)
        if variable is None:
            raise HipError("hipErrorNotFound", f"the module has no variable {name!r}")
        return variable


def max_active_blocks(function: Function, threads: int, shared_bytes: int = 0) -> int:
    """How many workgroups of `threads` fit on a compute unit."""
    most = device_model().architecture.max_workgroup_size
    if not 0 < threads <= most:
        raise HipError("hipErrorInvalidValue", f"a block has 1 to {most} threads, not {threads}")
    needs = function.kernel.descriptor
    return occupancy(
        device_model(), threads, needs.vgprs, needs.sgprs, needs.lds_bytes + shared_bytes
    ).groups_per_cu


def launch(
    function: Function,
    blocks: gcd.Shape,
    threads: gcd.Shape,
    arguments: bytes,
    shared_bytes: int = 0,
    stream: Stream | None = None,
    cooperative: bool = False,
) -> None:
    """Launch a kernel. `arguments` holds its explicit arguments, each at its offset in the metadata.

    A short kernel runs before this returns, which the timeline does not show. So Python raises its fault at
    the line that launched it, and a notebook's cell shows what it printed.
    """
    host = current()
    name, text, grid = _described(function, blocks, threads, shared_bytes, stream, cooperative)
    with host.begin(name, text):
        submit = launcher(host.process, function, grid, threads, shared_bytes, cooperative).submit
        stream = find_stream(host, stream)
        enqueue(host, stream, functools.partial(submit, arguments), "Kernel")
        if not (stream.capture or stream.gpu.hsa.scheduler.run_briefly(host)):
            stream.gpu.hsa.note_origin(stream.hardware_queue(host), *_caller())


def _caller() -> tuple[str, int]:
    """The program's own line."""
    frame = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("rocprof_py.", "triton.")):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


@functools.lru_cache(maxsize=256)
def _described(
    function: Function,
    blocks: gcd.Shape,
    threads: gcd.Shape,
    shared: int,
    stream: Stream | None,
    together: bool,
) -> tuple[str, str, gcd.Shape]:
    """A launch's call and arguments as a trace shows them, and its grid."""
    text = (
        f"function_address={function.handle:#x}, numBlocks={{z={blocks[2]}, y={blocks[1]}, x={blocks[0]}}}, "
        f"dimBlocks={{z={threads[2]}, y={threads[1]}, x={threads[0]}}}, "
        f"sharedMemBytes={shared}, stream={handle_of(stream)}"
    )
    return "hipLaunchCooperativeKernel" if together else "hipLaunchKernel", text, grid_of(blocks, threads)


def grid_of(blocks: gcd.Shape, threads: gcd.Shape) -> gcd.Shape:
    return blocks[0] * threads[0], blocks[1] * threads[1], blocks[2] * threads[2]


def launching(
    function: Function,
    grid: gcd.Shape,
    workgroup: gcd.Shape,
    arguments: bytes,
    shared_bytes: int = 0,
    cooperative: bool = False,
    hidden: Hidden = (),
) -> Operation:
    """The dispatch of a `grid` of work-items. Raises HIP's error for a launch that the device cannot take."""
    checked = launcher(current().process, function, grid, workgroup, shared_bytes, cooperative, hidden)
    return functools.partial(checked.submit, arguments)


class _Launcher:
    """A kernel in a configuration that the device can take."""

    def __init__(
        self,
        process: Process,
        function: Function,
        grid: gcd.Shape,
        workgroup: gcd.Shape,
        shared_bytes: int,
        cooperative: bool,
        hidden: Hidden = (),
    ) -> None:
        _check(process, function, grid, workgroup, shared_bytes, cooperative)
        self._function, self._cooperative, self._hidden = function, cooperative, hidden
        self._launch = gcd.Launch(grid, workgroup, b"", shared_bytes)
        self._shapes: dict[tuple[LoadedKernel, HostQueue, int], LaunchShape] = {}

    def submit(self, arguments: bytes, host: Host, stream: Stream, after: Signals) -> Signals:
        gpu, queue = stream.gpu, stream.queue or stream.hardware_queue(host)
        loaded = gpu.kernels.get(self._function) or self._function.on(host, gpu)
        key = (loaded, queue, gpu.settings.stack_bytes)
        shape = self._shapes.get(key) or self._shapes.setdefault(key, self._shape(gpu, *key))
        return (gpu.hsa.dispatch(host, queue, shape, arguments, after, stream.number),)

    def _shape(self, gpu: Gpu, loaded: LoadedKernel, queue: HostQueue, stack_bytes: int) -> LaunchShape:
        grid, workgroup, _, shared_bytes, _ = self._launch
        sync = _grid_sync_record(gpu, queue, grid, workgroup) if self._cooperative else 0
        given = {"hidden_dynamic_lds_size": shared_bytes, "hidden_multigrid_sync_arg": sync} | dict(
            self._hidden
        )
        launch = self._launch._replace(kernarg=_hidden_arguments(loaded, grid, workgroup, given))
        granule = gpu.hsa.model.chip.lds_granule_bytes
        return LaunchShape(loaded, launch, max(stack_bytes, _LEAST_STACK_BYTES), granule)


launcher = functools.lru_cache(maxsize=1024)(_Launcher)


def _check(
    process: Process,
    function: Function,
    grid: gcd.Shape,
    workgroup: gcd.Shape,
    shared_bytes: int,
    together: bool,
) -> None:
    chip, kernel, threads = process.model.chip, function.kernel, math.prod(workgroup)
    subject = f"{function.name} cannot be launched"
    most = process.model.architecture.max_workgroup_size
    if min(workgroup) < 1 or threads > most:
        detail = f"{subject} with blocks of {workgroup} threads"
        raise HipError("hipErrorInvalidConfiguration", detail, remedy=f"A block has 1 to {most} threads.")
    if min(grid) < 1 or max(grid) > MAX_GRID_SIZE:
        remedy = f"A grid has 1 to {MAX_GRID_SIZE:,} threads in each dimension."
        raise HipError(
            "hipErrorInvalidConfiguration", f"{subject} on a grid of {grid} threads", remedy=remedy
        )
    lds_bytes = kernel.descriptor.lds_bytes + shared_bytes
    if shared_bytes < 0 or lds_bytes > chip.lds_bytes:
        remedy = f"A block has {chip.lds_bytes:,} bytes at most, static and dynamic together."
        status = "hipErrorCooperativeLaunchTooLarge" if together else "hipErrorInvalidValue"
        raise HipError(status, f"{subject} with {lds_bytes:,} bytes of LDS", remedy=remedy)
    if threads > kernel.max_workgroup_size:
        detail = f"{subject} with {threads} threads a block: its launch bound is {kernel.max_workgroup_size}"
        raise HipError("hipErrorLaunchFailure", detail)
    resident = max_active_blocks(function, threads, shared_bytes) * chip.compute_units
    if not resident:
        detail = f"{subject}: {threads} threads of {kernel.descriptor.vgprs} registers do not fit"
        raise HipError("hipErrorLaunchOutOfResources", detail, remedy="Use smaller blocks.")
    if together and _block_count(grid, workgroup) > resident:
        detail = f"{subject} cooperatively with more than the {resident} blocks that can be resident"
        raise HipError("hipErrorCooperativeLaunchTooLarge", detail)


def _block_count(grid: gcd.Shape, workgroup: gcd.Shape) -> int:
    return math.prod(-(-size // step) for size, step in zip(grid, workgroup, strict=True))


def _grid_sync_record(gpu: Gpu, queue: HostQueue, grid: gcd.Shape, workgroup: gcd.Shape) -> int:
    """The record through which a cooperative grid synchronises, as ROCm's device library lays it out.

    A queue's launches of one shape take turns with it.
    """
    items, blocks = math.prod(grid), _block_count(grid, workgroup)
    if (queue, items, blocks) not in gpu.grid_records:
        address = gpu.hsa.memory.allocate(_GRID_SYNC_BYTES, device=gpu.agent).address
        ctypes.c_uint32.from_address(address + 12).value = 1  # grids
        ctypes.c_uint64.from_address(address + 24).value = items
        ctypes.c_uint32.from_address(address + 40).value = blocks
        gpu.grid_records[queue, items, blocks] = address
    return gpu.grid_records[queue, items, blocks]


def _hidden_arguments(
    loaded: LoadedKernel, grid: gcd.Shape, workgroup: gcd.Shape, given: Mapping[str, int]
) -> bytes:
    """The end of the argument segment, from the first hidden argument on. Those that we lack are zero."""
    values = {
        "hidden_grid_dims": 3 if grid[2] > 1 else 2 if grid[1] > 1 else 1,
        **given,
        **(loaded.printer.hidden if loaded.printer else {}),
    }
    for axis, size, step in zip("xyz", grid, workgroup, strict=True):
        values[f"hidden_block_count_{axis}"], values[f"hidden_remainder_{axis}"] = divmod(size, step)
        values[f"hidden_group_size_{axis}"] = step
    info = loaded.kernel.info
    hidden = [argument for argument in info.arguments if argument.hidden]
    if any(slot.value_kind == "hidden_heap_v1" for slot in hidden):
        values["hidden_heap_v1"] = heap.address(loaded.kernel.module.memory, loaded.kernel.module.device)
    segment = bytearray(info.kernarg_bytes)
    for slot in hidden:
        segment[slot.offset : slot.offset + slot.size] = values.get(slot.value_kind, 0).to_bytes(
            slot.size, "little"
        )
    return bytes(segment[hidden[0].offset :]) if hidden else b""
