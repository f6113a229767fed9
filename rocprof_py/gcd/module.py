"""Code objects that have been loaded into a device's memory."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass

from rocprof_py.gcd.code_object import CodeObject, KernelInfo
from rocprof_py.gcd.memory import AddressSpace, MemoryKind


@dataclass(frozen=True, slots=True, eq=False)
class Kernel:
    """A kernel that is ready to dispatch."""

    module: Module
    info: KernelInfo

    @property
    def address(self) -> int:
        """Its descriptor, which rocprof lists as `obj`."""
        return self.module.base + self.info.descriptor_offset


class Module:
    """A code object on one device, with that device's copy of its variables."""

    def __init__(self, code: CodeObject, memory: AddressSpace, device: int) -> None:
        self.code, self.memory, self.device, self.loaded = code, memory, device, True
        self.base = memory.allocate(len(code.image), MemoryKind.DEVICE, device).address
        ctypes.memmove(self.base, bytes(code.relocated(self.base)), len(code.image))
        self.kernels = {name: Kernel(self, info) for name, info in code.kernels.items()}
        """By mangled name."""

    def free(self) -> None:
        """Give its memory back. `Gcd.unload` does this and more."""
        if self.loaded:
            self.loaded = False
            self.memory.free(self.base)

    def variable(self, name: str) -> tuple[int, int] | None:
        """The address and size of a `__device__` or `__constant__` variable, by mangled name."""
        symbol = self.code.variables.get(name)
        return None if symbol is None else (self.base + symbol.offset, symbol.size)
