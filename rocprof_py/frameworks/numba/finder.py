"""Answering the imports of `numba` and of the modules under it."""

from __future__ import annotations

import contextlib
import functools
import importlib.machinery
import importlib.util
import sys
import sysconfig
import traceback
from collections.abc import Callable
from types import ModuleType
from typing import Any

from rocprof_py import hip, imports
from rocprof_py.compiler.python import source
from rocprof_py.frameworks.numba import conversion, cpu, cuda, extending, stand_in, ufuncs

_GPU_TARGETS = ("cuda", "hip", "roc")


def install() -> None:
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())


class _Finder:
    def __init__(self) -> None:
        self._standing_in = False

    def find_spec(self, name: str, path: Any = None, target: object = None) -> imports.Spec | None:
        package, _, rest = name.partition(".")
        part, _, inner = rest.partition(".")
        if package != "numba":
            return None
        if part in ("cuda", "hip"):
            return _gpu_module(name, inner)
        if rest:
            names = stand_in.modules().get(rest) if self._standing_in else None
            return imports.provided(name, names.copy) if names is not None else None
        if spec := imports.installed(name, path, self):
            return imports.afterwards(spec, _adapt)
        # A library that merely prefers Numba to its own fallback must not be given an interpreted one.
        self._standing_in = not _imported_by_a_library()
        return imports.provided(name, _stand_in) if self._standing_in else None


def _gpu_module(name: str, inner: str) -> imports.Spec | None:
    if names := cuda.MODULES.get(inner):
        _begin()
        return imports.provided(name, lambda: {**names(), "__getattr__": functools.partial(_member, name)})
    if inner in cuda.PORTABLE and conversion.has_numba():
        return importlib.machinery.PathFinder.find_spec(name, [f"{sys.modules['numba'].__path__[0]}/cuda"])
    if original := cuda.numbas_own(inner):
        with contextlib.suppress(ImportError):
            module = importlib.import_module(original)
            # An import gives whatever its loader leaves in `sys.modules`.
            return imports.provided(name, lambda: sys.modules.update({name: module}) or {})
    return None


def _member(package: str, name: str) -> ModuleType:
    """Lets `import numba` alone be followed by `numba.cuda.jit`, and so on down."""
    if not name.startswith("__") and importlib.util.find_spec(f"{package}.{name}"):
        return importlib.import_module(f"{package}.{name}")
    raise AttributeError(f"module {package!r} has no attribute {name!r}")


def _imported_by_a_library() -> bool:
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(None))
    machinery = ("<frozen", sysconfig.get_path("stdlib") + "/importlib", hip.__path__[0].removesuffix("hip"))
    importer = next((name for name in files if not name.startswith(machinery)), "")
    return "-packages/" in importer


@functools.cache
def _begin() -> None:
    print("rocprof-py: numba.cuda and numba.hip run on the simulated GPU", file=sys.stderr)
    source.remember_compiled_text()
    cuda.prepare()


def _by_target(on_gpu: Callable[..., Any], on_cpu: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(on_cpu)
    def decorator(*arguments: Any, **options: Any) -> Any:
        if options.get("target") not in _GPU_TARGETS:
            return on_cpu(*arguments, **options)
        _begin()
        return on_gpu(*arguments, **options)

    return decorator


def _with_targets(vectorize: Callable[..., Any], guvectorize: Callable[..., Any]) -> dict[str, Any]:
    return {
        "vectorize": _by_target(ufuncs.vectorize, vectorize),
        "guvectorize": _by_target(ufuncs.guvectorize, guvectorize),
    }


def _adapt(numba: ModuleType) -> None:
    names = vars(numba)
    names.update(_with_targets(names["vectorize"], names["guvectorize"]))
    names.setdefault("__getattr__", functools.partial(_member, "numba"))
    extending.adapt(numba)


def _stand_in() -> dict[str, Any]:
    names = {**stand_in.names(), **_with_targets(cpu.vectorize, cpu.guvectorize)}
    member = functools.partial(_member, "numba")
    return {**names, "__all__": [*names, "types"], "__version__": stand_in.VERSION, "__getattr__": member}
