"""`vectorize` and `guvectorize` with `target="cuda"`."""

from __future__ import annotations

import functools
from typing import Any

from rocprof_py.compiler.python import types
from rocprof_py.frameworks.numba import dispatcher, memory
from rocprof_py.hip import ufuncs
from rocprof_py.hip.errors import BadKey, BadType

_OPTIONS = {"target", "identity", "cache", "nopython", "writable_args", "is_dynamic", "fastmath"}


class _Vectorized(ufuncs.Vectorized):
    kernel_class = dispatcher.Dispatcher
    __call__ = memory.numbas(ufuncs.Vectorized.__call__)

    def __reduce__(self) -> Any:
        return dispatcher.pickled(self, functools.partial(_Vectorized, signatures=self.declared_signatures))


class _Generalized(ufuncs.GeneralizedVectorized):
    kernel_class = dispatcher.Dispatcher
    __call__ = memory.numbas(ufuncs.GeneralizedVectorized.__call__)


def _check(options: dict[str, Any], error: type[BadKey | BadType]) -> None:
    if unknown := sorted(options.keys() - _OPTIONS):
        raise error(f"Unrecognized options for the GPU: {', '.join(unknown)}")
    if not options.get("nopython", True):
        raise BadType("a GPU has no object mode", remedy="Leave out nopython=False.")


def vectorize(ftylist_or_function: Any = (), **options: Any) -> Any:
    _check(options, BadKey)
    if hasattr(ftylist_or_function, "__code__"):
        return _Vectorized(ftylist_or_function, ())
    signatures = types.as_signatures(ftylist_or_function)
    return lambda function: _Vectorized(dispatcher.python_of(function, bool(signatures)), signatures)


def guvectorize(ftylist: Any, signature: str, **options: Any) -> Any:
    _check(options, BadType)
    signatures = types.as_signatures(ftylist)
    return lambda function: _Generalized(dispatcher.python_of(function, eager=True), signatures, signature)
