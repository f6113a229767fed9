"""What a compiled HIP program declares before `main`: its GPU code, and the host's names for things in it."""

from __future__ import annotations

import ctypes
import functools

from rocprof_py.errors import RocprofError
from rocprof_py.runtime.abi import images, layouts, state
from rocprof_py.runtime.abi.table import export
from rocprof_py.runtime.hip import launches, memory
from rocprof_py.runtime.hip.devices import Origin, device_model, platform
from rocprof_py.runtime.hip.objects import handles
from rocprof_py.runtime.host import choice
from rocprof_py.runtime.host.calls import call, current
from rocprof_py.runtime.host.visibility import has_xnack
from rocprof_py.runtime.status import HipError


def from_memory(address: int) -> images.Read:
    return lambda offset, size: ctypes.string_at(address + offset, size)


def _offer(read: images.Read) -> None:
    if not current().process.is_settled and choice.is_open():
        choice.offered.append(images.targets(read))


def load_image(read: images.Read, pointers: dict[str, int] | None = None) -> launches.Module:
    _offer(read)
    image = images.code_object(read, device_model().architecture.name, has_xnack())
    return launches.module_load(image, pointers)


def unload(module: launches.Module) -> None:
    state.destroy(module, *module.functions.values())
    launches.module_unload(module)


class _FatBinary:
    """The GPU code of one translation unit. It is parsed when it is first needed."""

    def __init__(self, bundle_address: int) -> None:
        self._address = bundle_address
        self.managed: dict[str, int] = {}

    @functools.cached_property
    def module(self) -> launches.Module:
        try:
            return load_image(from_memory(self._address), self.managed)
        except HipError as error:  # Few programs check a launch, and none can do without its kernels.
            raise RocprofError(error.message, remedy=error.remedy) from error


_binaries: dict[int, _FatBinary] = {}
_unregistered: list[_FatBinary] = []
_kernels: dict[int, tuple[_FatBinary, str]] = {}
found_functions: dict[int, launches.Function] = {}
"""Those of `_kernels` that have been used."""
_variables: dict[int, tuple[_FatBinary, str]] = {}
_managed_sizes: dict[int, int] = {}


@export("void** __hipRegisterFatBinary(const void* data)")
def _register_binary(wrapper: int) -> int:
    while _unregistered:
        _discard(_unregistered.pop())
    handle = next(handles)
    address = layouts.word(wrapper + 8)
    _binaries[handle] = _FatBinary(address)
    _offer(from_memory(address))
    return handle


@export("void __hipUnregisterFatBinary(void** modules)")
def _unregister_binary(handle: int) -> None:
    """It goes when the next one comes, because at exit a program's destructors may still use it."""
    if binary := _binaries.pop(handle, None):
        _unregistered.append(binary)


def _discard(binary: _FatBinary) -> None:
    found_functions.clear()
    for names in (_kernels, _variables):
        for address in [address for address, (owner, _) in names.items() if owner is binary]:
            del names[address]
    with call() as host:
        if "module" in vars(binary):
            unload(binary.module)
        for address in binary.managed.values():
            del _managed_sizes[address]
            platform(host).allocations[address] = Origin()
            memory.free(address)


@export(
    "void __hipRegisterFunction(void** modules, const void* hostFunction, char* stub, const char* deviceName)"
)
def _register_function(handle: int, address: int, stub: int, name: str) -> None:
    _kernels[address] = (_binaries[handle], name)
    found_functions.pop(address, None)


@export("void __hipRegisterVar(void** modules, void* var, char* hostVar, const char* deviceVar)")
def _register_variable(handle: int, address: int, host_name: int, name: str) -> None:
    _variables[address] = (_binaries[handle], name)


@export(
    "void __hipRegisterManagedVar(void** modules, void** pointer, void* initial, const char* name, "
    "size_t size)"
)
def _register_managed(handle: int, pointer: int, initial: int, name: str, size: int) -> None:
    # Both sides reach a managed variable through a pointer, which is ours to fill in.
    address = _binaries[handle].managed[name] = memory.malloc_managed(size)
    del platform(current()).allocations[address]  # it is not the program's to free, even by a reset
    _managed_sizes[address] = size
    ctypes.memmove(address, initial, size)
    ctypes.c_uint64.from_address(pointer).value = address


def registered_function(address: int) -> launches.Function:
    """The kernel behind the address of a `__global__` function."""
    binary, name = _kernels.get(address, (None, ""))
    if binary is None or name not in binary.module.functions:
        raise HipError("hipErrorInvalidDeviceFunction", f"{address:#x} is not a kernel of this program")
    found_functions[address] = binary.module.functions[name]
    return found_functions[address]


def symbol_address(symbol: int) -> tuple[int, int]:
    """The device address and the size of a variable, from its host address or a pointer to that."""
    if symbol in _managed_sizes:
        return symbol, _managed_sizes[symbol]
    if symbol and symbol not in _variables:
        symbol = layouts.word(symbol)
    if symbol not in _variables:
        raise HipError("hipErrorInvalidSymbol", "this is not a __device__ or __constant__ variable")
    binary, name = _variables[symbol]
    return launches.module_get_global(binary.module, name)
