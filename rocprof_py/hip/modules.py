"""Modules that live as long as the kernels in them."""

from __future__ import annotations

import weakref

from rocprof_py.runtime import api as runtime

_released: list[runtime.Module] = []


def load(image: bytes, owner: object = None) -> runtime.Module:
    """A module, which is released when its owner goes."""
    unload_released()
    module = runtime.module_load(image)
    if owner is not None:
        weakref.finalize(owner, release, module).atexit = False
    return module


def release(module: runtime.Module) -> None:
    """Unload it at a later call, since the garbage collector may run anywhere, even inside the runtime."""
    _released.append(module)


def unload_released() -> None:
    while _released:
        runtime.module_unload(_released.pop(0))
