"""`cuda.jit` and `cuda.declare_device`, where Numba's differ from those of `rocprof_py.hip`."""

from __future__ import annotations

import contextlib
import functools
import importlib
import operator
import pickle
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from types import FunctionType, SimpleNamespace
from typing import Any

from rocprof_py.compiler.python import linking, source, types
from rocprof_py.compiler.python.types import Signature, Type
from rocprof_py.errors import RocprofError
from rocprof_py.frameworks.numba import cautions, conversion, launchconfig
from rocprof_py.gcd import Shape
from rocprof_py.hip import kernels
from rocprof_py.hip.errors import BadState, BadType, BadValue
from rocprof_py.hip.kernels import Compiled, Kernel
from rocprof_py.hip.launch import Staging
from rocprof_py.hip.streams import StreamLike
from rocprof_py.native import cache
from rocprof_py.runtime import api as runtime

_CARVEOUTS = ("default", "maxl1", "maxshared", *range(-1, 101))


def python_of(given: Any, eager: bool) -> Any:
    """Numba compiles at once when it has a signature, so later changes to outer variables go unseen."""
    function = getattr(given, "py_func", given)
    return source.frozen(function) if eager and isinstance(function, FunctionType) else function


def pickled(thing: Any, decorator: Callable[..., Any]) -> Any:
    """By name where that finds it, and else by value, as Numba does."""
    name = thing.py_func.__qualname__
    found = functools.reduce(
        lambda owner, part: getattr(owner, part, None), name.split("."), sys.modules.get(thing.__module__)
    )
    if found is thing or not conversion.has_numba():
        return name
    function = importlib.import_module("numba.cloudpickle").dumps(thing.py_func)
    return _unpickled, (decorator, function, source.read_text(thing.py_func))


def _unpickled(decorator: Callable[..., Any], function: bytes, lines: list[str]) -> Any:
    return decorator(source.with_text(pickle.loads(function), lines))


@dataclass(frozen=True)
class Overload(Compiled):
    launch_config_sensitive: bool

    @property
    def _type_annotation(self) -> SimpleNamespace:
        """Its `typemap` has the types of the variables. The second type of `x` is that of `x.1`."""
        typemap: dict[str, Any] = {}
        for name, kind in self.translation.variables:
            earlier = sum(other.partition(".")[0] == name for other in typemap)
            typemap[f"{name}.{earlier}" if earlier else name] = conversion.numba_type(kind)
        return SimpleNamespace(typemap=typemap)


class Dispatcher(Kernel):
    """A kernel of `cuda.jit`."""

    def __init__(self, function: Any, signatures: Sequence[Signature] = (), **options: Any) -> None:
        settings = kernels.settings(**options)
        super().__init__(python_of(function, bool(signatures)), signatures, **settings)
        self.targetoptions = options
        self._raises = bool(options.get("debug"))
        self.extensions: list[Any] = []
        """Objects whose `prepare_args` may replace each argument."""
        self.specializations: dict[tuple[Type, ...], Dispatcher] = {}
        self._last_grid: Shape | None = None
        self._captures: dict[int, dict[str, launchconfig.Launch | None]] = {}
        self._variants: dict[tuple[Shape, Shape, int], Dispatcher] = {}
        """By launch configuration, once its code is known to depend on that."""

    def _raise_mistakes(self) -> None:
        """In a kernel with signatures, as Numba does. What we merely lack matters only if it is launched."""
        for signature in () if self._device else self.declared_signatures:
            try:
                with runtime.paused():
                    self._translate(signature.args)
            except types.Mistake as error:
                raise self._refusal(error) from None
            except RocprofError:
                continue

    def _specialise(self, given: tuple[Type, ...]) -> Compiled:
        if self.specialized and len(wanted := self.declared_signatures[0].args) == len(given):
            given = tuple(map(_with_sign_of, given, wanted))
        return super()._specialise(given)

    def _configured(
        self, blocks: Shape, threads: Shape, stream: StreamLike, lds_bytes: int
    ) -> Callable[..., None]:
        if (
            blocks != self._last_grid
        ):  # A warning takes a third as long as a launch, even one that is not shown.
            self._last_grid = blocks
            cautions.of_small_grid(blocks)
        return launchconfig.Launch(self, blocks, threads, stream, lds_bytes)

    def mark_launch_config_sensitive(self) -> None:
        """For an extension that reads the launch configuration: each one gets code of its own."""
        launch = launchconfig.ensure_current_launch_config()
        if not self._variants:
            self._variants[launch.griddim, launch.blockdim, launch.sharedmem] = self

    def _variant(self, launch: launchconfig.Launch) -> Dispatcher:
        if not self._variants:
            return self
        key = launch.griddim, launch.blockdim, launch.sharedmem
        if key not in self._variants:
            self._variants[key] = self._copy(self.declared_signatures)
        return self._variants[key]

    def _copy(self, signatures: Sequence[Signature]) -> Dispatcher:
        copy = Dispatcher(self.py_func, signatures, **self.targetoptions)
        copy.extensions = self.extensions
        return copy

    def _compile_for_args(self, *arguments: Any) -> Compiled:
        for capture in self._captures.values():
            capture["config"] = launchconfig.current_launch_config()
        return super()._compile_for_args(*arguments)

    def _compile(self, kinds: tuple[Type, ...]) -> Compiled:
        return Overload(**vars(super()._compile(kinds)), launch_config_sensitive=bool(self._variants))

    def recompile(self) -> None:
        """Compile each version again, with the values that its outer variables have now."""
        known = list(self._by_types)
        for table in self._by_types, self._chosen, self._by_key, self._variants, self.specializations:
            table.clear()
        if self.declared_signatures:
            self.py_func = source.frozen(self.py_func, anew=True)
        for kinds in known:
            self._specialise(kinds)

    @property
    def stats(self) -> SimpleNamespace:
        """Which versions came from rocprof-py's cache, and which were compiled."""
        hits, misses = Counter[Any](), Counter[Any]()
        for kinds, compiled in self._by_types.items():
            (hits if compiled.from_cache else misses)[self._key(kinds)] += 1
        return SimpleNamespace(cache_path=str(cache.directory()), cache_hits=hits, cache_misses=misses)

    def __reduce__(self) -> Any:
        options = {**self.targetoptions, "signatures": self.declared_signatures}
        return pickled(self, functools.partial(Dispatcher, **options))

    @property
    def specialized(self) -> bool:
        return len(self.declared_signatures) == 1

    def specialize(self, *arguments: Any) -> Dispatcher:
        """A kernel for just the types of these arguments, which may be types themselves."""
        if self.specialized:
            remedy = "Launch it as it is, or specialize the kernel that has no signature."
            raise BadState(
                f"Dispatcher already specialized for {self.declared_signatures[0].args}", remedy=remedy
            )
        kinds = tuple(
            types.as_type(item) if types.is_type(item) else kernels.type_of(self._stage(item, Staging(0)))
            for item in self._with_defaults(arguments)
        )
        if kinds not in self.specializations:
            self._specialise(kinds)
            self.specializations[kinds] = self._copy([Signature(kinds)])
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

    def get_const_mem_size(self, signature: Any = None) -> Any:
        """The bytes of the NumPy arrays that are frozen in its code object."""
        return self._describe(signature, operator.attrgetter("translation.constant_bytes"))

    def get_max_threads_per_block(self, signature: Any = None) -> Any:
        return self._describe(signature, operator.attrgetter("function.kernel.max_workgroup_size"))

    def _launch(
        self, blocks: Shape, threads: Shape, stream: StreamLike, lds_bytes: int, *arguments: Any
    ) -> None:
        if self.extensions:
            arguments = tuple(_prepared(self.extensions, item, stream) for item in arguments)
        Kernel._launch(self, blocks, threads, stream, lds_bytes, *arguments)

    def _prepare(
        self, key: tuple[object, ...], arguments: tuple[Any, ...], staging: Staging
    ) -> tuple[Compiled, tuple[Any, ...]]:
        cautions.of_host_arrays(self.py_func.__name__, arguments)
        return super()._prepare(key, arguments, staging)


def _with_sign_of(given: Type, wanted: Type) -> Type:
    """Numba holds no array to a kernel's only signature. Integers of the same width lose nothing by that."""
    if isinstance(given, types.Array) and isinstance(wanted, types.Array):
        a, b = given.dtype, wanted.dtype
        if (
            isinstance(a, types.Scalar)
            and isinstance(b, types.Scalar)
            and {a.kind, b.kind} == {"i", "u"}
            and a.bitwidth == b.bitwidth
        ):
            return replace(given, dtype=b)
    return given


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
        kernel._raise_mistakes()
        return kernel

    if isinstance(func_or_sig, FunctionType) or hasattr(func_or_sig, "py_func"):
        return decorate(func_or_sig)
    return functools.partial(decorate, signatures=types.as_signatures(func_or_sig))


def declare_device(name: str, sig: Any, *settings: Any, **options: Any) -> Any:
    signature = types.as_signature(sig)
    if signature.return_type is None:
        raise BadType(
            f"{name} is declared without a result", remedy="Return type first, as in 'int32(float32)'."
        )
    declared: Any = linking.declare_device(name, signature, *settings, **options)
    result, *arguments = map(conversion.numba_type, (signature.return_type, *signature.args))
    declared.name, declared.sig = name, result(*arguments)
    return declared
