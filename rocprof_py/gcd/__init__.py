"""The chip: it loads gfx90a code objects, executes them, and models their caches and time."""

from rocprof_py.gcd.chip import Gcd
from rocprof_py.gcd.code_object import Argument, CodeObject, Descriptor, KernelInfo
from rocprof_py.gcd.interface import (
    DispatchResult,
    Hazard,
    Hooks,
    InstructionCost,
    Launch,
    Options,
    Shape,
    SourceLine,
)
from rocprof_py.gcd.memory import AddressSpace, Allocation, MemoryKind
from rocprof_py.gcd.module import Kernel, Module
from rocprof_py.gcd.options import options_from_environment

__all__ = [
    "AddressSpace",
    "Allocation",
    "Argument",
    "CodeObject",
    "Descriptor",
    "DispatchResult",
    "Gcd",
    "Hazard",
    "Hooks",
    "InstructionCost",
    "Kernel",
    "KernelInfo",
    "Launch",
    "MemoryKind",
    "Module",
    "Options",
    "Shape",
    "SourceLine",
    "options_from_environment",
]
