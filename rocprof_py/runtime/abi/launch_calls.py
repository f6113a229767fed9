"""The C API for modules, launches and occupancy."""

from __future__ import annotations

import ctypes
import functools
import itertools
import operator
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rocprof_py.gcd import Shape
from rocprof_py.runtime.abi import images, layouts, state
from rocprof_py.runtime.abi.checks import enumerator, require, require_flags
from rocprof_py.runtime.abi.layouts import MEMORY
from rocprof_py.runtime.abi.registration import (
    found_functions,
    from_memory,
    load_image,
    registered_function,
    unload,
)
from rocprof_py.runtime.abi.table import export
from rocprof_py.runtime.hip import launches, streams
from rocprof_py.runtime.hip.captures import enqueue
from rocprof_py.runtime.hip.devices import device_model, find_stream
from rocprof_py.runtime.hip.launches import Function, Module, grid_of
from rocprof_py.runtime.hip.objects import Event, Stream
from rocprof_py.runtime.host.calls import current
from rocprof_py.runtime.status import HipError

_BUFFER_POINTER, _BUFFER_SIZE = 1, 2
_first, _EVERYWHERE = operator.itemgetter(0), itertools.repeat(MEMORY)
_COOPERATIVE_ATTRIBUTE = 2
_DISABLE_CACHING_OVERRIDE = 1
_FUNCTION_ATTRIBUTES = (
    *("maxThreadsPerBlock", "sharedSizeBytes", "constSizeBytes", "localSizeBytes", "numRegs", "ptxVersion"),
    *("binaryVersion", "cacheModeCA", "maxDynamicSharedSizeBytes", "preferredShmemCarveout"),
)
"""The fields of `hipFuncAttributes`, in the order of `hipFunction_attribute`."""


def find_function(address: int) -> Function:
    """A kernel, from its host function's address or from a `hipFunction_t`."""
    item = found_functions.get(address) or state.objects.get(address)
    return item if type(item) is Function else registered_function(address)


def pack_arguments(function: Function, pointers: int, extra: int = 0) -> bytes:
    """A launch's arguments, from an array of pointers to them or from the buffer that `extra` describes."""
    if pointers and extra:
        raise HipError("hipErrorInvalidValue", f"{function.name} was given its arguments in both ways")
    slots = function.slots
    if not slots:
        return b""
    if extra:
        end, options = sum(slots[-1]), {}
        while (key := layouts.word(extra)) in (_BUFFER_POINTER, _BUFFER_SIZE):
            options[key], extra = layouts.word(extra + 8), extra + 16
        if options.get(_BUFFER_POINTER):
            given = layouts.word(options[_BUFFER_SIZE]) if options.get(_BUFFER_SIZE) else end
            return ctypes.string_at(options[_BUFFER_POINTER], min(given, end))
    pointers_layout, readers, segment = function.layouts
    addresses = pointers_layout.unpack_from(MEMORY, pointers) if pointers else (0,)
    if 0 in addresses:
        raise HipError("hipErrorInvalidValue", f"{function.name} was launched without its arguments")
    return segment.pack(*map(_first, map(struct.Struct.unpack_from, readers, _EVERYWHERE, addresses)))


def _launch(
    function: Function,
    grid: Shape,
    threads: Shape,
    arguments: bytes,
    shared: int,
    stream: Stream | None,
    together: bool = False,
) -> None:
    host = current()
    host.take_as_long_as("hipLaunchKernel")
    launcher = launches.launcher(host.process, function, grid, threads, shared, together)
    enqueue(host, find_stream(host, stream), functools.partial(launcher.submit, arguments), "Kernel")
    # Before ROCm 7, hipGetLastError told of the last call rather than the last failure.
    if state.thread.last_error and state.thread.release < 7:
        state.thread.last_error = 0


@export(
    "hipLaunchKernel(const void* function_address, dim3 numBlocks, dim3 dimBlocks, void** args, "
    "size_t sharedMemBytes = 0, hipStream_t stream = 0)"
)
def _launch_kernel(
    address: int,
    blocks: Shape,
    threads: Shape,
    pointers: int,
    shared: int,
    stream: Stream | None,
    together: bool = False,
) -> None:
    function = find_function(address)
    _launch(
        function,
        grid_of(blocks, threads),
        threads,
        pack_arguments(function, pointers),
        shared,
        stream,
        together,
    )


export(
    "hipLaunchCooperativeKernel(const void* f, dim3 gridDim, dim3 blockDimX, void** kernelParams, "
    "unsigned sharedMemBytes, hipStream_t stream)"
)(functools.partial(_launch_kernel, together=True))


def _events(*handles: int) -> list[Event | None]:
    return [
        state.lookup("hipExtLaunchKernel", "hipEvent_t", handle) if handle else None for handle in handles
    ]


def _record(event: Event | None, stream: Stream | None) -> None:
    if event:
        streams.event_record(event, stream)


@export(
    "hipExtLaunchKernel(const void* function_address, dim3 numBlocks, dim3 dimBlocks, void** args, "
    "size_t sharedMemBytes, hipStream_t stream, void* startEvent, void* stopEvent, int flags)"
)
def _launch_between_events(*arguments: Any) -> None:
    *launch, start, stop, _ = arguments
    stream = launch[-1]
    start, stop = _events(start, stop)
    _record(start, stream)
    _launch_kernel(*launch)
    _record(stop, stream)


_MODULE_LAUNCH = (
    "hipFunction_t f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ, unsigned blockDimX, "
    "unsigned blockDimY, "
    "unsigned blockDimZ, unsigned sharedMemBytes, hipStream_t stream, void** kernelParams"
)


@export(f"hipModuleLaunchKernel({_MODULE_LAUNCH}, void** extra)")
def _module_launch(function: Function, *arguments: Any, together: bool = False) -> None:
    blocks, threads, (shared, stream, *pointers) = arguments[:3], arguments[3:6], arguments[6:]
    _launch(
        function,
        grid_of(blocks, threads),
        threads,
        pack_arguments(function, *pointers),
        shared,
        stream,
        together,
    )


export(f"hipModuleLaunchCooperativeKernel({_MODULE_LAUNCH})")(
    functools.partial(_module_launch, together=True)
)


@export(
    f"hipExtModuleLaunchKernel({_MODULE_LAUNCH}, void** extra, void* startEvent = 0, void* stopEvent = 0, "
    "unsigned flags = 0)"
)
def _module_launch_items(function: Function, *arguments: Any) -> None:
    """Here the grid is in work-items."""
    shared, stream, pointers, extra, start, stop, _ = arguments[6:]
    start, stop = _events(start, stop)
    _record(start, stream)
    _launch(
        function, arguments[:3], arguments[3:6], pack_arguments(function, pointers, extra), shared, stream
    )
    _record(stop, stream)


@export("hipDrvLaunchKernelEx(const HIP_LAUNCH_CONFIG* config, hipFunction_t f, void** params, void** extra)")
def _launch_configured(config: Any, function: Function, pointers: int, extra: int) -> None:
    require(config.attrs or not config.numAttrs, "the attributes are null")
    attributes = (layouts.ctype("hipLaunchAttribute") * config.numAttrs).from_address(config.attrs)
    together = any(item.id == _COOPERATIVE_ATTRIBUTE and item.value[0] for item in attributes)
    shape = [getattr(config, f"{kind}Dim{axis}") for kind in ("grid", "block") for axis in "XYZ"]
    stream = state.lookup("hipDrvLaunchKernelEx", "hipStream_t", config.hStream)
    _module_launch(function, *shape, config.sharedMemBytes, stream, pointers, extra, together=together)


# Modules


@export(
    "hipModuleLoadData(out hipModule_t* module, const void* image)",
    "hipModuleLoadDataEx(out hipModule_t* module, const void* image, unsigned numOptions, "
    "hipJitOption* options, "
    "void** optionValues)",
)
def _load_data(address: int, *options: int) -> Module:
    require(address, "the image is null")
    return load_image(from_memory(address))


@export("hipModuleLoad(out hipModule_t* module, const char* fname)")
def _load_file(name: str) -> Module:
    require(name, "the file's name is null or empty")
    try:
        return load_image(images.from_bytes(Path(name).read_bytes()))
    except OSError as error:
        raise HipError("hipErrorFileNotFound", f"{name}: {error.strerror}") from error


@export("hipModuleGetFunction(out hipFunction_t* function, hipModule_t module, const char* kname)")
def _get_function(module: Module, name: str) -> Function:
    require(name, "the kernel's name is null or empty")
    return launches.module_get_function(module, name)


@export(
    "hipModuleGetGlobal(optional void** dptr, optional size_t* bytes, hipModule_t hmod, const char* name)"
)
def _get_global(module: Module, name: str) -> tuple[int, int]:
    require(name, "the variable's name is null or empty")
    return launches.module_get_global(module, name)


@export(
    "const char* hipKernelNameRef(const void* f)",
    "const char* hipKernelNameRefByPtr(const void* hostFunction, void* stream)",
)
def _name(address: int, stream: int = 0) -> str | None:
    try:
        return find_function(address).kernel.name
    except HipError:
        return None


export("hipModuleUnload(hipModule_t module)")(unload)
export("hipGetFuncBySymbol(out hipFunction_t* functionPtr, const void* symbolPtr)")(registered_function)

# Resources and occupancy


def _dynamic_lds_room(function: Function) -> int:
    return device_model().chip.lds_bytes - function.kernel.descriptor.lds_bytes


@export("hipFuncGetAttributes(out hipFuncAttributes* attr, const void* func)")
def _attributes(address: int) -> dict[str, int]:
    function, model = find_function(address), device_model()
    kernel, (major, minor) = function.kernel, model.architecture.hip_version
    return {
        "maxThreadsPerBlock": kernel.max_workgroup_size,
        "sharedSizeBytes": kernel.descriptor.lds_bytes,
        "localSizeBytes": kernel.descriptor.scratch_bytes,
        "numRegs": kernel.descriptor.vgprs,
        "binaryVersion": 10 * major + minor,
        "maxDynamicSharedSizeBytes": _dynamic_lds_room(function),
        **function.hints,
    }


@export("hipFuncGetAttribute(out int* value, hipFunction_attribute attrib, hipFunction_t hfunc)")
def _attribute(attribute: int, function: Function) -> int:
    if not 0 <= attribute < len(_FUNCTION_ATTRIBUTES):
        raise HipError("hipErrorInvalidValue", f"there is no function attribute {attribute}")
    return _attributes(function.handle).get(_FUNCTION_ATTRIBUTES[attribute], 0)


@export("hipFuncSetAttribute(const void* func, hipFuncAttribute attr, int value)")
def _set_attribute(address: int, attribute: int, value: int) -> None:
    function = find_function(address)
    require(0 <= attribute <= len(_FUNCTION_ATTRIBUTES), f"there is no function attribute {attribute}")
    settable = {
        "maxDynamicSharedSizeBytes": range(_dynamic_lds_room(function) + 1),
        "preferredShmemCarveout": range(-1, 101),
    }
    for name in settable.keys() & _FUNCTION_ATTRIBUTES[attribute : attribute + 1]:
        require(value in settable[name], f"{name} is from {settable[name][0]} to {settable[name][-1]}")
        function.hints[name] = value


def _check_preference(type_name: str, address: int, value: int) -> None:
    require(address, "the kernel is null", "hipErrorInvalidDeviceFunction")
    enumerator(type_name, value)


def _active_blocks(address: int, threads: int, shared: int, flags: int = 0) -> int:
    require_flags(flags, _DISABLE_CACHING_OVERRIDE)
    function = find_function(address)
    too_many = threads > device_model().architecture.max_workgroup_size
    return 0 if too_many else launches.max_active_blocks(function, threads, shared)


def _best_block_size(address: int, shared: int, limit: int, flags: int = 0) -> tuple[int, int]:
    """The largest block that reaches the highest occupancy, and the grid that fills the device with it."""
    require_flags(flags, _DISABLE_CACHING_OVERRIDE)
    most = find_function(address).kernel.max_workgroup_size
    sizes = range(min(limit, most) if limit > 0 else most, 0, -device_model().architecture.wave_size)
    threads = max(sizes, key=lambda size: size * _active_blocks(address, size, shared))
    return _active_blocks(address, threads, shared) * device_model().chip.compute_units, threads


def _of_module(handler: Callable[..., Any]) -> Callable[..., Any]:
    def checked(address: int, *arguments: int) -> Any:
        require(address, "the kernel is null")
        return handler(address, *arguments)

    return checked


for _prefix, _blocks, _size in (
    ("hipOccupancy", _active_blocks, _best_block_size),
    ("hipModuleOccupancy", _of_module(_active_blocks), _of_module(_best_block_size)),
):
    for _suffix, _flags in (("", ""), ("WithFlags", ", unsigned flags = 0")):
        export(
            f"{_prefix}MaxActiveBlocksPerMultiprocessor{_suffix}(out int* numBlocks, const void* f, "
            "int blockSize, "
            f"size_t dynSharedMemPerBlk{_flags})"
        )(_blocks)
        export(
            f"{_prefix}MaxPotentialBlockSize{_suffix}(out int* gridSize, out int* blockSize, const void* f, "
            f"size_t dynSharedMemPerBlk, int blockSizeLimit{_flags})"
        )(_size)

for _setting, _type in (("CacheConfig", "hipFuncCache_t"), ("SharedMemConfig", "hipSharedMemConfig")):
    export(f"hipFuncSet{_setting}(const void* func, {_type} config)", no_effect=True)(
        functools.partial(_check_preference, _type)
    )
