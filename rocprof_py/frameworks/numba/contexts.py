"""The typing and target contexts that extensions written with Numba's low-level API are given.

Only an installed Numba can import this.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NoReturn

from llvmlite import binding, ir
from numba.core import base, callconv, cgutils, decorators, imputils, target_extension, typing

from rocprof_py.compiler.python.types import Unsupported

DECLARATIONS, IMPLEMENTATIONS = typing.templates.Registry(), imputils.Registry()
"""What `cudadecl` and `cudaimpl` collect."""
# Not the maths functions, which are the CPU's.
_BASICS = ("cpython.builtins", "cpython.enumimpl", "cpython.numbers", "cpython.tupleobj", "np.arrayobj")


class TypingContext(typing.Context):  # type: ignore[misc]
    def load_additional_registries(self) -> None:
        super().load_additional_registries()
        self.install_registry(DECLARATIONS)


def _trap(builder: Any, *exception: object, **place: object) -> None:
    builder.call(
        cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.VoidType(), []), "llvm.trap"), []
    )
    builder.unreachable()


def _refuse(*arguments: object) -> NoReturn:
    remedy = "Call a Python function with context.compile_internal(builder, function, signature, args)."
    raise Unsupported("an extension cannot run Numba's own compiler for the GPU", remedy=remedy)


_NO_COMPILER = SimpleNamespace(create_library=_refuse)


class TargetContext(base.BaseContext):  # type: ignore[misc]
    """Writes LLVM IR for the GPU. An exception in it stops the kernel."""

    call_conv = SimpleNamespace(return_user_exc=_trap)
    target_data = binding.create_target_data("e-i64:64")
    python_call: Callable[[Any, Any, Any, Sequence[Any]], Any] | None = None
    """Calls a Python function from the code that is being written."""

    def init(self) -> None:
        self.error_model = callconv.create_error_model("numpy", self)

    def load_additional_registries(self) -> None:
        for name in _BASICS:
            importlib.import_module(f"numba.{name}")
        self.install_registry(IMPLEMENTATIONS)

    def compile_internal(self, builder: Any, impl: Any, sig: Any, args: Any, locals: Any = None) -> Any:
        if self.python_call is None or locals:
            _refuse()
        return self.python_call(builder, impl, sig, args)

    def codegen(self) -> SimpleNamespace:
        return _NO_COMPILER

    def add_linking_libs(self, libs: Sequence[Any]) -> None:
        if libs:
            _refuse()


@functools.cache
def target() -> TargetContext:
    # Numba learns the types of its own generic overloads by compiling them. That code is never used here.
    target_extension.jit_registry[target_extension.CUDA] = decorators.jit
    return TargetContext(TypingContext(), "cuda")


def refreshed() -> TargetContext:
    """With all that has been registered so far."""
    context = target()
    context.refresh()
    return context


def descriptor() -> SimpleNamespace:
    """Numba's `cuda_target`."""
    context = refreshed()
    return SimpleNamespace(typing_context=context.typing_context, target_context=context)
