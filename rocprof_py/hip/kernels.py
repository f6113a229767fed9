"""`@hip.jit`: Python functions as kernels and device functions."""

from __future__ import annotations

import enum
import functools
import inspect
import itertools
import math
import operator
import os
import struct
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any, TextIO, overload

import numpy as np

from rocprof_py.compiler import toolchain
from rocprof_py.compiler.device_code import build_hip
from rocprof_py.compiler.python import linking, program, source, types
from rocprof_py.compiler.python.types import Signature, Type
from rocprof_py.errors import CompileError, RocprofError
from rocprof_py.gcd import Shape
from rocprof_py.gcd.isa.decoder import decode
from rocprof_py.gcd.isa.disassembler import disassemble
from rocprof_py.hip import modules
from rocprof_py.hip.arrays import DeviceArray, array_type, as_cuda_array, is_cuda_array
from rocprof_py.hip.errors import BadState, BadType, BadValue
from rocprof_py.hip.launch import InOut, Staging, dimensions
from rocprof_py.hip.streams import StreamLike, resolve
from rocprof_py.runtime import api as runtime
from rocprof_py.sdk import CHECK_VARIABLE, debug_flags

# Numba's options that have nothing to change here: line tables and caching are always on, and so on.
_IGNORED_OPTIONS = frozenset(
    {"debug", "lineinfo", "cache", "inline", "forceinline", "opt", "boundscheck", "nopython", "nogil", "lto"}
)
_FAST_MATH = ("-ffast-math", "-fno-finite-math-only", "-munsafe-fp-atomics")
_FORALL_THREADS = 256


class WaveSizeWarning(UserWarning):
    """A kernel assumes NVIDIA's warps of 32 threads, and will run in waves of 64."""


@dataclass(frozen=True)
class Compiled:
    """A kernel for one set of argument types."""

    translation: program.Translation
    function: runtime.Function
    layout: struct.Struct
    encoders: tuple[Callable[[Any], bytes], ...]
    """One for each argument, once tuples are flattened and None is left out."""
    from_cache: bool

    def pack(self, arguments: Sequence[Any]) -> bytes:
        return self.layout.pack(*map(operator.call, self.encoders, arguments))

    @property
    def cooperative(self) -> bool:
        return self.translation.cooperative

    def max_cooperative_grid_blocks(self, blockdim: Any, dynsmemsize: int = 0) -> int:
        """The most blocks that can be resident together, as synchronising the grid requires."""
        threads = math.prod(dimensions(blockdim, "the number of threads"))
        per_cu = runtime.max_active_blocks(self.function, threads, dynsmemsize)
        return per_cu * runtime.device_model().chip.compute_units

    def disassembly(self) -> str:
        code = self.function.module.code
        symbol = code.functions[self.function.kernel.name]
        lines, offset = [], symbol.offset
        while offset < symbol.offset + symbol.size:
            instruction = decode(code.image, offset, code.architecture)
            lines.append(disassemble(instruction))
            offset += instruction.size
        return "\n".join(lines)


class Kernel:
    """A Python function that runs on the GPU: `kernel[blocks, threads, stream, lds_bytes](arguments)`.

    It is compiled for each set of argument types that it meets, unless it was given signatures.
    """

    typing_error = CompileError
    """The class of the errors in translating it."""
    _raises = False
    """Whether its exceptions are raised on the host."""

    def __init__(
        self,
        function: Callable[..., Any],
        signatures: Sequence[Signature] = (),
        *,
        device: bool = False,
        options: Sequence[str] = (),
        attributes: str = "",
        linked: Sequence[str] = (),
    ) -> None:
        function = getattr(function, "py_func", function)
        if not isinstance(function, FunctionType):
            raise BadType(f"hip.jit takes a Python function, not {function!r}")
        functools.update_wrapper(self, function, updated=())
        source.read_text(function)
        self.py_func = function
        self.declared_signatures = tuple(signatures)
        self.linked = tuple(linked)
        self._device, self._options, self._attributes = device, tuple(options), attributes
        self._by_types: dict[tuple[Type, ...], Compiled] = {}
        self._chosen: dict[tuple[Type, ...], Compiled] = {}
        self._by_key: dict[tuple[object, ...], Compiled] = {}

    def __repr__(self) -> str:
        return f"<{'device function' if self._device else 'kernel'} {self.py_func.__name__}>"

    def __reduce__(self) -> str:
        """Pickled by name, as a function is."""
        return self.py_func.__qualname__

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        name = self.py_func.__name__
        if self._device:
            raise BadState(f"{name} is a device function, which only kernels can call")
        remedy = f"Launch it as {name}[blocks, threads](...)."
        raise BadValue(f"{name} is a kernel, and needs a launch configuration", remedy=remedy)

    def __getitem__(self, configuration: tuple[Any, ...]) -> Callable[..., None]:
        size = len(configuration) if isinstance(configuration, tuple) and not self._device else 0
        if size == 2:
            blocks, threads = configuration
            if type(blocks) is type(threads) is int:
                return self._configured((blocks, 1, 1), (threads, 1, 1), 0, 0)
        elif size not in (3, 4):
            self()
        return self.configure(*configuration)

    def configure(
        self, griddim: Any, blockdim: Any, stream: StreamLike = 0, sharedmem: int = 0
    ) -> Callable[..., None]:
        """The kernel with its launch configuration, ready to be called."""
        shape = dimensions(griddim, "the number of blocks"), dimensions(blockdim, "the number of threads")
        return self._configured(*shape, stream, int(sharedmem))

    def _configured(
        self, blocks: Shape, threads: Shape, stream: StreamLike, lds_bytes: int
    ) -> Callable[..., None]:
        return functools.partial(self._launch, blocks, threads, stream, lds_bytes)

    def forall(
        self, ntasks: int, tpb: int = 0, stream: StreamLike = 0, sharedmem: int = 0
    ) -> Callable[..., None]:
        """A one-dimensional launch with at least `ntasks` threads, in blocks of `tpb`."""
        if ntasks < 0:
            raise BadValue(f"forall cannot run {ntasks} tasks")
        if ntasks == 0:
            return lambda *arguments: None
        threads = tpb or _FORALL_THREADS
        return self.configure(-(-ntasks // threads), threads, stream, sharedmem)

    def _launch(
        self, blocks: Shape, threads: Shape, stream: StreamLike, lds_bytes: int, *arguments: Any
    ) -> None:
        # Nearly every launch passes only device arrays and numbers, whose classes say it all.
        # An array's type is made once and kept, so its id stands for it, and is quicker to hash.
        key = tuple([id(item._type) if isinstance(item, DeviceArray) else type(item) for item in arguments])
        compiled, staging = self._by_key.get(key), None
        if compiled is None:
            staging = Staging(stream)
            compiled, arguments = self._prepare(key, arguments, staging)
        try:
            packed = compiled.pack(arguments)
        except struct.error:  # an int beyond 63 bits, which has another type
            compiled, arguments = self._prepare((), arguments, Staging(stream))
            packed = compiled.pack(arguments)
        runtime.launch(
            compiled.function,
            blocks,
            threads,
            packed,
            lds_bytes,
            resolve(stream) if stream else None,
            compiled.translation.cooperative,
        )
        if compiled.translation.exceptions:
            _raise_on_host(compiled, stream)
        if staging:
            staging.copy_back()

    def _prepare(
        self, key: tuple[object, ...], arguments: tuple[Any, ...], staging: Staging
    ) -> tuple[Compiled, tuple[Any, ...]]:
        """The kernel for any arguments, and those arguments on the device, flattened."""
        staged = tuple(self._stage(item, staging) for item in self._with_defaults(arguments))
        compiled = self._chosen.get(tuple(map(type_of, staged))) or self._compile_for_args(*staged)
        flat = tuple(_flatten(staged))
        as_given = len(flat) == len(arguments) and all(a is b for a, b in zip(flat, arguments, strict=True))
        if key and as_given and all(map(_class_tells_type, flat)):
            self._by_key[key] = compiled
        return compiled, flat

    def _compile_for_args(self, *arguments: Any) -> Compiled:
        return self._specialise(tuple(map(type_of, arguments)))

    def _with_defaults(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        if len(arguments) == self.py_func.__code__.co_argcount:
            return arguments
        try:
            bound = inspect.signature(self.py_func).bind(*arguments)
        except TypeError as error:
            raise BadType(f"wrong arguments for {self.py_func.__name__}: {error}") from None
        bound.apply_defaults()
        return bound.args

    def _stage(self, item: Any, staging: Staging) -> Any:
        if isinstance(item, enum.Enum) and types.type_of_number(item) is None:
            item = item.value
        if isinstance(value := item.value if isinstance(item, InOut) else item, np.void):
            array = np.asarray(value)
            record = staging.on_device(type(item)(array) if isinstance(item, InOut) else array)
            return Packed(types.from_dtype(record.dtype), struct.pack("Q", record.data_ptr()))
        if isinstance(item, np.ndarray | InOut) or is_cuda_array(item):
            return staging.on_device(item)
        if isinstance(item, tuple):
            inner = [self._stage(each, staging) for each in item]
            return item._make(inner) if hasattr(item, "_make") else tuple(inner)
        if item is not None and isinstance(type_of(item), types.Static):
            raise BadType(
                f"a {type(item).__name__} cannot be passed to the kernel {self.py_func.__name__}",
                remedy="Pass arrays, numbers, and tuples of them. np.array() turns a list into an array.",
            )
        return item

    def _specialise(self, given: tuple[Type, ...]) -> Compiled:
        if given not in self._chosen:
            with runtime.paused():
                try:
                    signature = program.choose_signature(self.declared_signatures, given)
                except CompileError as error:
                    raise BadType(
                        f"cannot launch {self.py_func.__name__}: {error.message}", remedy=error.remedy
                    ) from None
                kinds = signature.args if signature else given
                if kinds not in self._by_types:
                    self._by_types[kinds] = self._compile(kinds)
                self._chosen[given] = self._by_types[kinds]
        return self._chosen[given]

    def _translate(self, kinds: tuple[Type, ...]) -> program.Translation:
        fast = _FAST_MATH[0] in self._options
        return program.translate(self.py_func, kinds, self._attributes, self.linked, self._raises, fast)

    def _refusal(self, error: CompileError) -> CompileError:
        return self.typing_error(error.message, path=error.path, line=error.line, remedy=error.remedy)

    def _compile(self, kinds: tuple[Type, ...]) -> Compiled:
        try:
            translation = self._translate(kinds)
        except CompileError as error:
            raise self._refusal(error) from None
        for notice in translation.warnings:
            warnings.warn_explicit(notice.message, WaveSizeWarning, notice.path, notice.line)
        options = (*program.COMPILER_OPTIONS, *self._options)
        headers = linking.HEADERS if translation.links else None
        prelude = None if translation.links or translation.generated else program.HEADER
        options += ("-D__ROCPROF_CHECK",) * (os.environ.get(CHECK_VARIABLE) == "1")
        options += tuple(debug_flags())
        architecture = runtime.device_model().architecture
        for assembly in translation.generated:
            options += toolchain.library_of(assembly, architecture)
        name = f"{translation.name}.hip"
        product = build_hip(
            translation.source, options, name, architecture=architecture, headers=headers, prelude=prelude
        )
        module = modules.load(product.content, self)
        function = runtime.module_get_function(module, translation.name)
        slots = [slot for slot in function.kernel.arguments if not slot.hidden]
        starts = [slot.offset for slot in slots] + [slot.offset + slot.size for slot in slots[-1:]]
        layout = struct.Struct("".join(f"{end - start}s" for start, end in itertools.pairwise(starts)))
        encoders = tuple(map(_encoder, _leaves(kinds)))
        return Compiled(translation, function, layout, encoders, from_cache=not product.is_new)

    def specialize(self, *arguments: Any) -> Kernel:
        """Compile for the types of these arguments now, and give the kernel."""
        self._prepare((), arguments, Staging(0))
        return self

    @property
    def overloads(self) -> _Overloads:
        """Its compiled versions by their argument types. Asking for one compiles it."""
        for signature in self.declared_signatures * (not self._device):
            self._specialise(signature.args)
        return _Overloads(list(map(self._key, self._by_types)), self._specialise)

    def _key(self, kinds: tuple[Type, ...]) -> tuple[Any, ...]:
        """Argument types as the program is shown them."""
        return kinds

    @property
    def signatures(self) -> list[tuple[Type, ...]]:
        """The argument types that it has been compiled for."""
        return list(self.overloads)

    def _describe(self, signature: Any, fact: Callable[[Compiled], Any]) -> Any:
        """A fact about the version for a signature, or without one a dictionary for all versions."""
        if signature is not None:
            return fact(self.overloads[signature])
        return {kinds: fact(compiled) for kinds, compiled in self.overloads.items()}

    def inspect_hip(self, signature: Any = None) -> Any:
        """The HIP C++ that it was translated to."""
        return self._describe(signature, lambda compiled: compiled.translation.source)

    def inspect_types(self, file: TextIO | None = None) -> None:
        """Print for each version the types of its variables, and then its C++."""
        for compiled in self.overloads.values():
            lines = (f"// {name}: {kind}" for name, kind in compiled.translation.variables)
            print(*lines, compiled.translation.source, sep="\n", file=file)

    def inspect_asm(self, signature: Any = None) -> Any:
        """Its machine instructions."""
        return self._describe(signature, Compiled.disassembly)

    def get_regs_per_thread(self, signature: Any = None) -> Any:
        """The vector registers of a work-item."""
        return self._describe(signature, lambda compiled: compiled.function.kernel.descriptor.vgprs)

    def get_shared_mem_per_block(self, signature: Any = None) -> Any:
        """The bytes of static LDS."""
        return self._describe(signature, lambda compiled: compiled.function.kernel.descriptor.lds_bytes)


class _Overloads(Mapping[tuple[Type, ...], Compiled]):
    def __init__(
        self, known: Sequence[tuple[Type, ...]], find: Callable[[tuple[Type, ...]], Compiled]
    ) -> None:
        self._known, self._find = known, find

    def __getitem__(self, signature: Any) -> Compiled:
        return self._find(types.as_signature(signature).args)

    def __iter__(self) -> Iterator[tuple[Type, ...]]:
        return iter(self._known)

    def __len__(self) -> int:
        return len(self._known)


@dataclass(frozen=True)
class Packed:
    """An argument that is given as its type and its bytes."""

    _type: Type
    _descriptor: bytes


def type_of(item: Any) -> Type:
    """The type that an argument has in a kernel."""
    if isinstance(item, DeviceArray | Packed):
        return item._type
    if isinstance(item, InOut):
        return type_of(item.value)
    if isinstance(item, np.ndarray):
        return array_type(item)
    if isinstance(item, tuple):
        return types.Tuple(tuple(map(type_of, item)), getattr(item, "_fields", ()))
    if isinstance(item, np.generic) and item.dtype.kind not in "SU":
        return types.from_dtype(item.dtype)
    if is_cuda_array(item):
        return as_cuda_array(item, sync=False)._type
    return types.type_of_number(item) or types.Static(item)


def _class_tells_type(item: Any) -> bool:
    return (
        item >> 63 <= 0
        if isinstance(item, int)
        else not isinstance(item, np.datetime64 | np.timedelta64 | Packed)
    )


def _raise_on_host(compiled: Compiled, stream: StreamLike) -> None:
    """Wait for a kernel, and raise what its first failing work-item did."""
    address, size = runtime.module_get_global(compiled.function.module, "py_raised")
    record = np.zeros(size // 4, np.int32)
    runtime.stream_synchronize(resolve(stream))
    runtime.memcpy(record.ctypes.data, address, size)
    if record[0]:
        runtime.memset(address, 0, size)
        kind, arguments, function, path, line = compiled.translation.exceptions[record[0] - 1]
        thread = f"tid={record[1:4].tolist()} ctaid={record[4:].tolist()}"
        place = f"In function {function!r}, file {path}, line {line}, {thread}"
        raise kind(f"{place}: {arguments[0]}", *arguments[1:]) if arguments else kind(place)


def _flatten(items: tuple[Any, ...]) -> Iterator[Any]:
    for item in items:
        if isinstance(item, tuple):
            yield from _flatten(item)
        elif isinstance(item, enum.Enum):
            yield item.value
        elif item is not None:
            yield item


def _leaves(kinds: Sequence[Type]) -> Iterator[Type]:
    for kind in kinds:
        if isinstance(kind, types.Tuple):
            yield from _leaves(kind.types)
        elif kind != types.void:
            yield kind


def _encoder(kind: Type) -> Callable[[Any], bytes]:
    if isinstance(kind, types.Pointer):
        return struct.Struct("Q").pack
    if isinstance(kind, types.Time | types.Narrow):
        return lambda value: np.array(value).astype(kind.dtype).tobytes()
    if not isinstance(kind, types.Scalar):
        return operator.attrgetter("_descriptor")
    exact = kind.dtype.type
    natural = {types.int64: (int, struct.Struct("q")), types.float64: (float, struct.Struct("d"))}
    python_type, packer = natural.get(kind, (None, None))

    def encode(number: Any) -> bytes:
        if packer and type(number) is python_type:
            return packer.pack(number)
        data: bytes = (number if type(number) is exact else kind(number)).tobytes()
        return data

    return encode


@overload
def jit(func_or_sig: FunctionType, **options: Any) -> Kernel: ...
@overload
def jit(func_or_sig: Any = None, **options: Any) -> Callable[[Callable[..., Any]], Kernel]: ...
def jit(func_or_sig: Any = None, **options: Any) -> Any:
    """Make a kernel of a Python function, as Numba's `cuda.jit` does.

    The first argument may be a signature or a list of them. The options are `device` (a function for kernels
    to call), `fastmath`, `launch_bounds` (the most threads in a block, then the least waves on a SIMD),
    `max_registers`, and `link` (files of HIP C++ that define the functions of `declare_device`).
    """
    chosen = settings(**options)
    if isinstance(func_or_sig, FunctionType) or hasattr(func_or_sig, "py_func"):
        return Kernel(func_or_sig, **chosen)
    return functools.partial(Kernel, signatures=types.as_signatures(func_or_sig), **chosen)


def settings(
    device: bool = False,
    fastmath: Any = False,
    launch_bounds: int | tuple[int, ...] | None = None,
    max_registers: int | None = None,
    link: Any = (),
    **others: Any,
) -> dict[str, Any]:
    if unknown := sorted(set(others) - _IGNORED_OPTIONS):
        raise RocprofError(f"hip.jit has no option {unknown[0]!r}")
    attributes = []
    if launch_bounds:
        bounds = launch_bounds if isinstance(launch_bounds, tuple) else (launch_bounds,)
        if len(bounds) > 3:
            raise BadValue(f"launch_bounds takes up to three numbers, not {len(bounds)}")
        attributes.append(f"__launch_bounds__({', '.join(str(int(bound)) for bound in bounds[:2])})")
    if max_registers:
        attributes.append(f"__attribute__((amdgpu_num_vgpr({math.ceil(max_registers / 2)})))")
    options, linked = _FAST_MATH if fastmath else (), linking.sources(link)
    return {"device": device, "options": options, "attributes": " ".join(attributes), "linked": linked}
