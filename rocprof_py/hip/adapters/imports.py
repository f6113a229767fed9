"""Stepping into Python's import system."""

from __future__ import annotations

import importlib.abc
import importlib.machinery
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

Spec = importlib.machinery.ModuleSpec


class _Provided(importlib.abc.Loader):
    def __init__(self, names: Callable[[], dict[str, Any]]) -> None:
        self._names = names

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(self._names())


def provided(name: str, names: Callable[[], dict[str, Any]]) -> Spec:
    """A package that has no files: it holds what `names` gives when it is imported."""
    return Spec(name, _Provided(names), is_package=True)


def installed(name: str, path: Any, skipping: object) -> Spec | None:
    """What the finders after `skipping` find."""
    later = sys.meta_path[[id(finder) for finder in sys.meta_path].index(id(skipping)) + 1 :]
    return next(filter(None, (finder.find_spec(name, path) for finder in later)), None)


def afterwards(spec: Spec, adapt: Callable[[ModuleType], None]) -> Spec:
    """The same module, changed by `adapt` as soon as it has been executed."""
    loader: Any = spec.loader
    execute = loader.exec_module

    def exec_module(module: ModuleType) -> None:
        execute(module)
        if module.__name__ == spec.name:
            adapt(module)

    loader.exec_module = exec_module
    return spec
