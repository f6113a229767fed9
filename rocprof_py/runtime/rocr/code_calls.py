"""HSA's calls for code objects, executables and their symbols."""

from __future__ import annotations

import ctypes
import dataclasses
import os
from dataclasses import dataclass, field
from typing import NamedTuple

from rocprof_py import gcd
from rocprof_py.errors import RocprofError
from rocprof_py.gcd.code_object import Descriptor
from rocprof_py.runtime.hip.launches import Module
from rocprof_py.runtime.host.calls import Host
from rocprof_py.runtime.hsa import printf
from rocprof_py.runtime.hsa.execution import LoadedKernel
from rocprof_py.runtime.rocr.state import Agent, Runtime
from rocprof_py.runtime.rocr.table import Answers, HsaError, Status, answer, export, store, visit, words

_VARIABLE, _KERNEL = 0, 1
_DESCRIPTOR_BYTES = 64
_UNDECLARED_BYTES = 128
"""The arguments that a kernel gets if its metadata lists none. GCC's read more than they declare."""


class Symbol(NamedTuple):
    name: str
    agent: Agent
    address: int
    size: int
    """Of a variable, or of a kernel's arguments."""
    descriptor: Descriptor | None = None


@dataclass(eq=False)
class Executable:
    handle: int = 0
    is_frozen: bool = False
    modules: list[gcd.Module] = field(default_factory=list)
    symbols: dict[tuple[str, Agent], int] = field(default_factory=dict)
    """Their handles."""


@export("code_object_reader_create_from_memory", "ptr u64 out")
@export("code_object_deserialize", "ptr u64 _ out")
def _read_memory(runtime: Runtime, host: Host, address: int, size: int) -> int:
    return runtime.publish("code", ctypes.string_at(address, size))


@export("code_object_reader_create_from_file", "u32 out")
def _read_file(runtime: Runtime, host: Host, file: int) -> int:
    try:
        return runtime.publish("code", os.pread(file, os.fstat(file).st_size, 0))
    except (OSError, OverflowError) as error:
        raise HsaError(Status.ERROR_INVALID_FILE, f"descriptor {file} cannot be read") from error


@export("code_object_reader_destroy code_object_destroy", "u64")
def _forget_code(runtime: Runtime, host: Host, handle: int) -> None:
    runtime.destroy("code", handle)


@export("executable_create executable_create_alt", "_ _ _ out")
def _create(runtime: Runtime, host: Host) -> int:
    executable = Executable()
    executable.handle = runtime.publish("executable", executable)
    return executable.handle


@export("executable_load_agent_code_object", "executable agent code _ out?")
@export("executable_load_code_object", "executable agent code _")
def _load(runtime: Runtime, host: Host, executable: Executable, agent: Agent, image: bytes) -> int:
    if executable.is_frozen:
        raise HsaError(Status.ERROR_FROZEN_EXECUTABLE, "code has to be loaded before freezing")
    if agent.gcd is None:
        raise HsaError(Status.ERROR_INVALID_AGENT, "only a GPU can load code")
    status = Status.ERROR_INVALID_CODE_OBJECT
    try:
        code = gcd.CodeObject(image)
        declared = {name: info.kernarg_bytes for name, info in code.kernels.items()}
        for name, info in code.kernels.items():
            if not info.arguments:
                code.kernels[name] = dataclasses.replace(
                    info, kernarg_bytes=max(declared[name], _UNDECLARED_BYTES)
                )
        status = Status.ERROR_INCOMPATIBLE_ARGUMENTS
        module = runtime.hsa.place(host, agent.gcd, code)
    except RocprofError as error:
        raise HsaError(status, str(error)) from error
    executable.modules.append(module)
    symbols = [Symbol(name, agent, module.base + at.offset, at.size) for name, at in code.variables.items()]
    symbols += [
        Symbol(f"{name}.kd", agent, kernel.address, declared[name], kernel.info.descriptor)
        for name, kernel in module.kernels.items()
    ]
    executable.symbols |= {(symbol.name, agent): runtime.publish("symbol", symbol) for symbol in symbols}
    return module.base


@export("executable_freeze", "executable _")
def _freeze(runtime: Runtime, host: Host, executable: Executable) -> None:
    if executable.is_frozen:
        raise HsaError(Status.ERROR_FROZEN_EXECUTABLE, "it is frozen already")
    executable.is_frozen = True
    for module in executable.modules:
        runtime.hsa.freeze(host, module)
        functions, printer = Module(module.code, {}).functions, printf.attach_to_regions(module)
        for name, kernel in module.kernels.items():
            runtime.kernels[kernel.address] = LoadedKernel(kernel, functions[name].name, printer)


@export("executable_validate", "executable ptr")
@export("executable_validate_alt", "executable _ ptr")
def _validate(runtime: Runtime, host: Host, executable: Executable, address: int) -> None:
    """Loading has refused what is not valid."""
    store(address, "I", 0)


@export("executable_destroy", "executable")
def _destroy(runtime: Runtime, host: Host, executable: Executable) -> None:
    runtime.hsa.scheduler.drain(host)
    runtime.destroy("executable", executable.handle)
    for handle in executable.symbols.values():
        runtime.destroy("symbol", handle)
    for module in executable.modules:
        for kernel in module.kernels.values():
            runtime.kernels.pop(kernel.address, None)
        runtime.hsa.unload(host, module)


@export("executable_get_symbol", "executable _ str agent _ out")
def _symbol(runtime: Runtime, host: Host, executable: Executable, name: str, agent: Agent | None) -> int:
    if agent is None or (name, agent) not in executable.symbols:
        raise HsaError(Status.ERROR_INVALID_SYMBOL_NAME)
    return executable.symbols[name, agent]


@export("executable_get_symbol_by_name", "executable str u64 out")
def _symbol_by_name(runtime: Runtime, host: Host, executable: Executable, name: str, agent: int) -> int:
    return _symbol(
        runtime, host, executable, name, runtime.find("agent", *words(agent, 1)) if agent else None
    )


@export("executable_iterate_symbols", "executable ptr u64")
def _iterate_symbols(runtime: Runtime, host: Host, executable: Executable, callback: int, data: int) -> None:
    visit(callback, [(executable.handle, handle, data) for handle in executable.symbols.values()])


@export("executable_iterate_agent_symbols", "executable agent ptr u64")
def _iterate_agent_symbols(
    runtime: Runtime, host: Host, executable: Executable, agent: Agent, callback: int, data: int
) -> None:
    handles = [handle for (_, owner), handle in executable.symbols.items() if owner is agent]
    visit(callback, [(executable.handle, agent.handle, handle, data) for handle in handles])


@export("executable_symbol_get_info", "symbol u32 ptr")
def _symbol_info(runtime: Runtime, host: Host, symbol: Symbol, attribute: int, address: int) -> None:
    name, needs = symbol.name.encode(), symbol.descriptor
    common: Answers = {
        0: ("I", _KERNEL if needs else _VARIABLE),  # TYPE
        1: ("I", len(name)),  # NAME_LENGTH
        2: (f"{len(name)}s", name),  # NAME, without a terminator
        5: ("I", 1),  # LINKAGE: the program
        17: ("?", True),  # IS_DEFINITION
        20: ("Q", symbol.agent.handle),  # AGENT
        21: ("Q", symbol.address),  # VARIABLE_ADDRESS
        9: ("I", _DESCRIPTOR_BYTES if needs else symbol.size),  # VARIABLE_SIZE
    }
    own: Answers = (
        {
            22: ("Q", symbol.address),  # KERNEL_OBJECT
            11: ("I", symbol.size),  # KERNARG_SEGMENT_SIZE
            12: ("I", 16),  # KERNARG_SEGMENT_ALIGNMENT
            13: ("I", needs.lds_bytes),  # GROUP_SEGMENT_SIZE
            14: ("I", needs.scratch_bytes),  # PRIVATE_SEGMENT_SIZE
            15: ("?", needs.uses_dynamic_stack),  # DYNAMIC_CALLSTACK
        }
        if needs
        else {}
    )
    answer({**common, **own}, attribute, address)


@export("ven_amd_loader_query_host_address", "ptr out")
def _host_address(runtime: Runtime, host: Host, address: int) -> int:
    """The host can read code where it is."""
    if not runtime.hsa.memory.find(address):
        raise HsaError(Status.ERROR_INVALID_ARGUMENT)
    return address
