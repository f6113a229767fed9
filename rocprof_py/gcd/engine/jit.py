"""LLVM: from IR to object code for this CPU, and from object code to addresses."""

from __future__ import annotations

import functools
import itertools
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from rocprof_py.native import cache, zig

_UNLIKELY = '\n!0 = !{!"branch_weights", i32 1, i32 1000}\n'
_LIBRARIES_PER_LINKER = 64
_library_numbers = itertools.count()


@functools.cache
def version() -> str:
    """What generated code depends on, for cache keys: our translator, LLVM and the CPU."""
    sources = cache.tree_digest(Path(__file__).parent.parent, "*.py", "*.txt")
    return cache.digest([sources, llvmlite.__version__, zig.host_cpu()])


@functools.cache
def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=llvm.get_host_cpu_name(),
        features=llvm.get_host_cpu_features().flatten(),
        opt=1,
        reloc="pic",
        codemodel="small",
    )


@functools.lru_cache(maxsize=1)
def _linker(generation: int) -> Any:
    """A linker keeps some kilobytes of every library that it ever had, so each takes only a few."""
    _machine()
    return llvm.create_lljit_compiler(use_jit_link=True)


def _optimised(ir: str) -> Any:
    machine = _machine()
    module = llvm.parse_assembly(ir + _UNLIKELY)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()  # The code generator would end the process instead of raising.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_instruction_combine_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1)))
    return module


def compile_object(ir: str) -> bytes:
    return bytes(_machine().emit_object(_optimised(ir)))


def assembly(ir: str) -> str:
    """The host's assembly language for some IR."""
    return str(_machine().emit_assembly(_optimised(ir)))


class Library:
    """Loaded object code, which stays for as long as this does."""

    def __init__(self, object_code: bytes, imports: Mapping[str, int], exports: Iterable[str]) -> None:
        builder = llvm.JITLibraryBuilder().add_object_img(object_code).add_current_process()
        for name, address in imports.items():
            builder.import_symbol(name, address)
        for name in exports:
            builder.export_symbol(name)
        number = next(_library_numbers)
        linker = _linker(number // _LIBRARIES_PER_LINKER)
        self._tracker = builder.link(linker, f"library{number}")
        weakref.finalize(self, _unlink, self._tracker, linker).atexit = False

    def address(self, name: str) -> int:
        return int(self._tracker[name])


def _unlink(tracker: Any, linker: Any) -> None:
    """Holding the linker until here keeps it from going before its library."""
    tracker.close()
