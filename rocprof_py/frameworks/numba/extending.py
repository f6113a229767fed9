"""Numba's high-level extension API in kernels: `overload` and its kin, which are all written in Python."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from rocprof_py.compiler.python import extensions, intrinsics, library
from rocprof_py.compiler.python.types import Unsupported
from rocprof_py.compiler.python.values import Value
from rocprof_py.frameworks.numba import conversion, cpu

Decorator = Callable[[Any], Any]
TARGETS = {"cuda": 2, "gpu": 1, "generic": 0}
"""Those whose extensions run in kernels, with their precedence."""


def _resolver(choose: Callable[..., Any], owner: Any, options: dict[str, Any]) -> extensions.Resolver:
    def resolve(arguments: Sequence[Value], keywords: dict[str, Value]) -> Any:
        errors = importlib.import_module("numba.core.errors")
        complaint = None
        for literal in (True, False) if options.get("prefer_literal") else (False, True):
            kinds = [conversion.type_of_value(value, literal) for value in arguments]
            if owner and not (isinstance(kinds[0], owner) if isinstance(owner, type) else kinds[0] == owner):
                continue
            try:
                found = choose(
                    *kinds,
                    **{name: conversion.type_of_value(value, literal) for name, value in keywords.items()},
                )
            except (errors.NumbaError, TypeError) as error:
                found, complaint = None, error
            if found:
                return found[1] if isinstance(found, tuple) else found
        if complaint:
            raise Unsupported(f"the overload {choose.__name__} refuses these arguments: {complaint}")
        return None

    return resolve


def _recording(table: extensions.Table, key: Any, owner: Any, options: dict[str, Any]) -> Decorator:
    def record(choose: Any) -> Any:
        target = options.get("target", "generic")
        if target in TARGETS:
            table.add(key, _resolver(choose, owner, options), TARGETS[target])
        return choose

    return record


def overload(func: Any, *settings: Any, **options: Any) -> Decorator:
    return _recording(extensions.FUNCTIONS, func, None, options)


def overload_method(typ: Any, attr: str, **options: Any) -> Decorator:
    return _recording(extensions.METHODS, attr, typ, options)


def overload_attribute(typ: Any, attr: str, **options: Any) -> Decorator:
    return _recording(extensions.ATTRIBUTES, attr, typ, options)


DECORATORS: dict[str, Callable[..., Any]] = {
    "overload": overload,
    "overload_method": overload_method,
    "overload_attribute": overload_attribute,
    "register_jitable": cpu.jit,
}


def _is_the_programs(function: Any) -> bool:
    """Numba's own functions are for the CPU, and lean on its low-level API."""
    return hasattr(function, "__code__") and not conversion.is_numbas(function.__code__.co_filename)


def _both(theirs: Callable[..., Any], ours: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(theirs)
    def decorator(*arguments: Any, **options: Any) -> Any:
        made = theirs(*arguments, **options)
        if ours is cpu.jit and arguments:  # `register_jitable` without options
            return ours(made) if _is_the_programs(made) else made
        also = ours(*arguments, **options)
        return lambda function: also(made(function)) if _is_the_programs(function) else made(function)

    return decorator


def adapt(numba: ModuleType) -> None:
    """Make what is registered with an installed Numba, and its own special functions, work in kernels."""
    public, inner = map(importlib.import_module, ("numba.extending", "numba.core.extending"))
    for name, ours in DECORATORS.items():
        vars(public)[name] = vars(inner)[name] = _both(getattr(inner, name), ours)
    for name in ("literal_unroll", "literally", "carray", "farray"):
        library.FUNCTIONS[getattr(numba, name)] = getattr(intrinsics, name).lower
