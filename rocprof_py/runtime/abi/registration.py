"""What a compiled HIP program declares before `main`: its GPU code, and the host's names for things in it."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import struct
from collections.abc import Callable, Collection

from rocprof_py.errors import RocprofError
from rocprof_py.runtime.abi import images, layouts, state
from rocprof_py.runtime.abi.table import export
from rocprof_py.runtime.hip import launches, memory
from rocprof_py.runtime.hip.devices import Origin, device_model, platform
from rocprof_py.runtime.host import choice
from rocprof_py.runtime.host.calls import call, current
from rocprof_py.runtime.host.visibility import has_xnack
from rocprof_py.runtime.status import HipError


def from_memory(address: int) -> images.Read:
    return lambda offset, size: ctypes.string_at(address + offset, size)


def _from_file(descriptor: int, start: int) -> images.Read:
    return lambda offset, size: os.pread(descriptor, size, start + offset)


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
        self.address = bundle_address
        self.managed: dict[str, int] = {}

    @functools.cached_property
    def module(self) -> launches.Module:
        try:
            return load_image(from_memory(self.address), self.managed)
        except HipError as error:  # Few programs check a launch, and none can do without its kernels.
            raise RocprofError(error.message, remedy=error.remedy) from error


_binaries: dict[int, _FatBinary] = {}
_unregistered: list[_FatBinary] = []
_outlived: list[_FatBinary] = []
"""Those unregistered ones after which another has come."""
_kernels: dict[int, tuple[_FatBinary, str]] = {}
found_functions: dict[int, launches.Function] = {}
"""Those of `_kernels` that have been used."""
_variables: dict[int, tuple[_FatBinary, str]] = {}
_managed_sizes: dict[int, int] = {}


def _add_binary(handle: int, bundle_address: int, name: str = "") -> None:
    _outlived.extend(_unregistered)
    _unregistered.clear()
    _binaries[handle] = _FatBinary(bundle_address)


def _take_in(added: Collection[_FatBinary]) -> None:
    """Other threads may get a turn in the middle of this."""
    for binary in added:
        # Read as a file, it gives an error and no crash if another thread is closing the library.
        with contextlib.suppress(OSError), open("/proc/self/mem", "rb", buffering=0) as own:
            _offer(_from_file(own.fileno(), binary.address))
    while _outlived:
        _discard(_outlived.pop())


@export("void** __hipRegisterFatBinary(const void* data)")
def _register_binary(wrapper: int) -> int:
    _add_binary(wrapper, layouts.word(wrapper + 8))
    _take_in([_binaries[wrapper]])
    return wrapper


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


# As in declarations.h.
_DECLARATION = struct.Struct("4Q")
_KINDS: tuple[Callable[[int, int, str], None], ...] = (
    _add_binary,
    lambda handle, address, name: _register_function(handle, address, 0, name),
    lambda handle, address, name: _register_variable(handle, address, 0, name),
    lambda handle, address, name: _unregister_binary(handle),
)


def _take_declarations(taken_address: int) -> int:
    """Those that the bridge has kept. Only the first release's libraries make the calls above one by one."""
    with call():
        before = set(_binaries.values())
        taken = ctypes.c_uint64.from_address(taken_address)
        while place := layouts.word(taken.value):
            _, kind, handle, address = _DECLARATION.unpack_from(layouts.MEMORY, place)
            taken.value = place
            _KINDS[kind](handle, address, layouts.string(place + _DECLARATION.size))
        _take_in([binary for binary in _binaries.values() if binary not in before])
    return 0


def bind(name: str) -> Callable[[int], int]:
    return {"declarations": _take_declarations}[name]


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
