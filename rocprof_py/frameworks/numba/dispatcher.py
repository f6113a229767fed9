"""`cuda.jit`, `vectorize` and `guvectorize`, where Numba's differ from those of `rocprof_py.hip`."""

from __future__ import annotations

import contextlib
import functools
import importlib
import operator
import pickle
import sys
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

from rocprof_py.compiler.python import source, types
from rocprof_py.compiler.python.types import Signature, Type
from rocprof_py.frameworks.numba import conversion
from rocprof_py.gcd import Shape
from rocprof_py.hip import kernels, ufuncs
from rocprof_py.hip.errors import BadValue
from rocprof_py.hip.kernels import Compiled, Kernel
from rocprof_py.hip.launch import Staging
from rocprof_py.hip.streams import StreamLike

_CARVEOUTS = ("default", "maxl1", "maxshared", *range(-1, 101))


def _function(given: Any, eager: bool) -> Any:
    """Numba compiles at once when it has a signature, so later changes to outer variables go unseen."""
    function = getattr(given, "py_func", given)
    return source.frozen(function) if eager and isinstance(function, FunctionType) else function


def _pickled(thing: Any, decorator: Callable[..., Any]) -> Any:
    """By name where that finds it, and else by value, as Numba does."""
    name = thing.py_func.__qualname__
    found = functools.reduce(
        lambda owner, part: getattr(owner, part, None), name.split("."), sys.modules.get(thing.__module__)
    )
    if found is thing or not conversion.has_numba():
        return name
    function = importlib.import_module("numba.cloudpickle").dumps(thing.py_func)
    return _unpickled, (decorator, function, source.read_text(thing.py_func))


def _unpickled(decorator: Callable[..., Any], pickled: bytes, lines: list[str]) -> Any:
    return decorator(source.with_text(pickle.loads(pickled), lines))


class Dispatcher(Kernel):
    """A kernel of `cuda.jit`."""

    def __init__(self, function: Any, signatures: Sequence[Signature] = (), **options: Any) -> None:
        settings = kernels.settings(**options)
        super().__init__(_function(function, bool(signatures)), signatures, **settings)
        self.targetoptions = options
        self._raises = bool(options.get("debug"))
        self.extensions: list[Any] = []
        """Objects whose `prepare_args` may replace each argument."""
        self.specializations: dict[tuple[Type, ...], Dispatcher] = {}

    def __reduce__(self) -> Any:
        options = {**self.targetoptions, "signatures": self.declared_signatures}
        return _pickled(self, functools.partial(Dispatcher, **options))

    @property
    def specialized(self) -> bool:
        return len(self.declared_signatures) == 1

    def specialize(self, *arguments: Any) -> Dispatcher:
        """A kernel for just the types of these arguments, which may be types themselves."""
        kinds = tuple(
            types.as_type(item) if types.is_type(item) else kernels.type_of(self._stage(item, Staging(0)))
            for item in self._with_defaults(arguments)
        )
        if kinds not in self.specializations:
            self._specialise(kinds)
            self.specializations[kinds] = Dispatcher(self.py_func, [Signature(kinds)], **self.targetoptions)
        return self.specializations[kinds]

    def compile(self, sig: Any) -> Compiled:
        return self.overloads[sig]

    def _key(self, kinds: tuple[Type, ...]) -> tuple[Any, ...]:
        return tuple(map(conversion.numba_type, kinds))

    def _describe(self, signature: Any, fact: Callable[[Compiled], Any]) -> Any:
        # Of a kernel with one signature Numba gives a number bare, but its text by signature.
        facts = super()._describe(signature, fact)
        if signature is None and self.specialized and isinstance(only := next(iter(facts.values())), int):
            return only
        return facts

    def get_local_mem_per_thread(self, signature: Any = None) -> Any:
        """The bytes of scratch."""
        return self._describe(signature, operator.attrgetter("function.kernel.descriptor.scratch_bytes"))

    def get_max_threads_per_block(self, signature: Any = None) -> Any:
        return self._describe(signature, operator.attrgetter("function.kernel.max_workgroup_size"))

    def _launch(
        self, blocks: Shape, threads: Shape, stream: StreamLike, lds_bytes: int, *arguments: Any
    ) -> None:
        if self.extensions:
            arguments = tuple(_prepared(self.extensions, item, stream) for item in arguments)
        Kernel._launch(self, blocks, threads, stream, lds_bytes, *arguments)


def _prepared(extensions: Sequence[Any], item: Any, stream: StreamLike) -> Any:
    """An object of an extension's type has to be replaced by the numbers of its members."""
    ours = kernels.type_of(item)
    if isinstance(ours, types.Static) and conversion.has_numba():
        with contextlib.suppress(ValueError, types.Unsupported):
            ours = types.as_type(sys.modules["numba"].typeof(item))
    kind, given = conversion.numba_type(ours), item
    for extension in reversed(extensions):
        kind, item = extension.prepare_args(kind, item, stream=stream, retr=[])
    if not isinstance(ours, types.Foreign) or item is given:
        return item
    return kernels.Packed(ours, importlib.import_module(f"{__package__}.marshalling").packed(ours, item))


def jit(func_or_sig: Any = None, shared_memory_carveout: Any = None, **options: Any) -> Any:
    """Numba's `cuda.jit`. LDS and the L1 cache are separate here, so a carveout changes nothing."""
    carveout = shared_memory_carveout
    if (
        carveout is not None
        and (carveout.lower() if isinstance(carveout, str) else carveout) not in _CARVEOUTS
    ):
        remedy = "Give 'default', 'MaxL1', 'MaxShared', or a percentage."
        raise BadValue(f"{carveout!r} is not a shared_memory_carveout", remedy=remedy)
    extensions = list(options.pop("extensions", ()))
    kernels.settings(**options)

    def decorate(function: Any, signatures: Sequence[Signature] = ()) -> Dispatcher:
        kernel = Dispatcher(function, signatures, **options)
        kernel.extensions += extensions
        return kernel

    if isinstance(func_or_sig, FunctionType) or hasattr(func_or_sig, "py_func"):
        return decorate(func_or_sig)
    return functools.partial(decorate, signatures=types.as_signatures(func_or_sig))


class _Vectorized(ufuncs.Vectorized):
    def __reduce__(self) -> Any:
        return _pickled(self, functools.partial(_Vectorized, signatures=self.declared_signatures))


def vectorize(ftylist_or_function: Any = (), **options: Any) -> Any:
    if hasattr(ftylist_or_function, "__code__"):
        return _Vectorized(ftylist_or_function, ())
    signatures = types.as_signatures(ftylist_or_function)
    return lambda function: _Vectorized(_function(function, bool(signatures)), signatures)


def guvectorize(ftylist: Any, signature: str, **options: Any) -> Any:
    decorate = ufuncs.guvectorize(ftylist, signature)
    return lambda function: decorate(_function(function, eager=True))
