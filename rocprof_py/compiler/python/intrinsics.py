"""The device side of Numba's CUDA and HIP API: indices, memory, barriers, atomics and lane operations."""

from __future__ import annotations

import inspect
import math
import operator
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from rocprof_py.compiler.python import arrays, library, operators, types
from rocprof_py.compiler.python.library import Lowering
from rocprof_py.compiler.python.types import Array, Unsupported
from rocprof_py.compiler.python.values import Value, call, cast, common, effect, number, pack, static, truth
from rocprof_py.compiler.python.writer import Register, Writer
from rocprof_py.errors import RocprofError
from rocprof_py.targets import WAVE_SIZE


class Intrinsic:
    """A function that exists only inside kernels."""

    def __init__(self, lower: Lowering, name: str | None = None) -> None:
        self.lower = lower
        self.__name__ = name or lower.__name__
        self.__doc__ = lower.__doc__

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        raise RocprofError(
            f"{self.__name__} can only be called inside a kernel",
            remedy="Decorate the function with @hip.jit, and launch it as function[blocks, threads](...).",
        )


class Coordinates:
    """A built-in variable with an x, a y and a z."""

    def __init__(self, name: str) -> None:
        self.__name__ = name
        self.x: Any
        self.y: Any
        self.z: Any
        self.x, self.y, self.z = (
            Register(Value(f"i32({name}.{axis})", types.int32, stable=True)) for axis in "xyz"
        )


threadIdx, blockIdx, blockDim, gridDim = map(Coordinates, ("threadIdx", "blockIdx", "blockDim", "gridDim"))
laneid = Register(Value("i32(::__lane_id())", types.int32, stable=True), concerns_lanes=True)
warpsize = Register(number(WAVE_SIZE, types.int32), concerns_lanes=True)


def _per_axis(ndim: Value, pattern: str) -> Value:
    count = ndim.known("the number of dimensions")
    if count not in (1, 2, 3):
        raise Unsupported(f"a grid has 1, 2 or 3 dimensions, not {count}")
    items = [Value(pattern.format(axis), types.int64, stable=True) for axis in "xyz"[:count]]
    return items[0] if count == 1 else pack(items)


@Intrinsic
def grid(writer: Writer, ndim: Value) -> Value:
    """This work-item's position in the whole grid: an integer for one dimension, else a tuple."""
    return _per_axis(ndim, "py::position(blockIdx.{0}, blockDim.{0}, threadIdx.{0})")


@Intrinsic
def gridsize(writer: Writer, ndim: Value) -> Value:
    """The number of work-items in the grid: an integer for one dimension, else a tuple."""
    return _per_axis(ndim, "py::extent(gridDim.{0}, blockDim.{0})")


def _allocate(writer: Writer, qualifier: str, shape: Value, dtype: Value, alignment: Value | None) -> Value:
    lengths = [length.known("the shape of this array") for length in writer.unpack(shape)]
    element = types.as_type(dtype.static)
    stored = types.storage(element)
    kind = Array(element, len(lengths), "C")
    if qualifier and lengths == [0]:
        return Value(f"py::dynamic_lds<{stored}>()", kind, stable=True)
    if min(lengths, default=0) <= 0:
        raise Unsupported(f"an array cannot have the shape {tuple(lengths)}")
    if alignment and alignment.type != types.void:
        qualifier = f"alignas({alignment.known('the alignment')}) {qualifier}"
    name = writer.declare("storage", f"{qualifier}{stored} {{}}[{math.prod(lengths)}];")
    return Value(f"py::array({name}, {', '.join(map(str, lengths))})", kind, stable=True)


def _shared_array(writer: Writer, shape: Value, dtype: Value, alignment: Value | None = None) -> Value:
    """An array in LDS that the workgroup shares. The shape is a constant; 0 gives the dynamic LDS."""
    return _allocate(writer, "__shared__ ", shape, dtype, alignment)


def _local_array(writer: Writer, shape: Value, dtype: Value, alignment: Value | None = None) -> Value:
    """An array private to the work-item, in registers or scratch. The shape is a constant."""
    return _allocate(writer, "", shape, dtype, alignment)


def _constant_array(writer: Writer, ary: Value) -> Value:
    """A NumPy array from outside the kernel, frozen into its code object."""
    if not ary.array.readonly:
        raise Unsupported("const.array_like takes a NumPy array that is a global or a closure variable")
    return ary


shared = SimpleNamespace(array=Intrinsic(_shared_array, "shared.array"))
local = SimpleNamespace(array=Intrinsic(_local_array, "local.array"))
const = SimpleNamespace(array_like=Intrinsic(_constant_array, "const.array_like"))


def _statement(name: str) -> Intrinsic:
    return Intrinsic(lambda writer: effect(f"::__{name}()"), name)


def _counting_barrier(name: str) -> Intrinsic:
    return Intrinsic(lambda writer, predicate: call(f"::__{name}", [truth(predicate)], types.int32), name)


syncthreads, threadfence, threadfence_block, threadfence_system = map(
    _statement, ("syncthreads", "threadfence", "threadfence_block", "threadfence_system")
)
syncthreads_count, syncthreads_and, syncthreads_or = map(
    _counting_barrier, ("syncthreads_count", "syncthreads_and", "syncthreads_or")
)


def _sync_grid(writer: Writer) -> Value:
    writer.unit.cooperative = True
    return effect("__rocprof::sync_grid()")


_GRID_GROUP = SimpleNamespace(sync=Intrinsic(_sync_grid, "sync"))
cg = SimpleNamespace(this_grid=Intrinsic(lambda writer: static(_GRID_GROUP), "cg.this_grid"))


def _address(writer: Writer, ary: Value, idx: Value, name: str, kinds: str) -> Value:
    arrays.require_writable(ary)
    target = arrays.subscript(writer, ary, idx)
    if isinstance(target.type, Array):
        raise Unsupported(f"atomic.{name} needs an index for each of the array's {ary.array.ndim} dimensions")
    if target.scalar.kind not in kinds or target.scalar.bitwidth < 32:
        raise Unsupported(f"atomic.{name} does not work on {target.type}")
    return Value(f"&{target.operand}", target.type)


def _atomic(name: str, function: str, kinds: str) -> Intrinsic:
    def lower(writer: Writer, ary: Value, idx: Value, val: Value) -> Value:
        """Update `ary[idx]` atomically, and return its old value."""
        address = _address(writer, ary, idx, name, kinds)
        return call(function, [address, cast(val, address.type)], address.type)

    return Intrinsic(lower, f"atomic.{name}")


def _cas(writer: Writer, ary: Value, idx: Value, old: Value, val: Value) -> Value:
    """Store `val` in `ary[idx]` if that equals `old`, and return what was there."""
    address = _address(writer, ary, idx, "cas", "iuf")
    return call("::atomicCAS", [address, cast(old, address.type), cast(val, address.type)], address.type)


_ATOMICS = {
    "add": ("::atomicAdd", "iuf"),
    "sub": ("::atomicSub", "iuf"),
    "max": ("::atomicMax", "iuf"),
    "min": ("::atomicMin", "iuf"),
    "nanmax": ("::atomicMax", "iuf"),
    "nanmin": ("::atomicMin", "iuf"),
    "exch": ("::atomicExch", "iuf"),
    "and_": ("::atomicAnd", "iu"),
    "or_": ("::atomicOr", "iu"),
    "xor": ("::atomicXor", "iu"),
    "inc": ("py::atomic_inc", "u"),
    "dec": ("py::atomic_dec", "u"),
}
atomic = SimpleNamespace(
    **{name: _atomic(name, *definition) for name, definition in _ATOMICS.items()},
    cas=Intrinsic(_cas, "atomic.cas"),
    compare_and_swap=Intrinsic(
        lambda writer, ary, old, val: _cas(writer, ary, number(0), old, val), "atomic.compare_and_swap"
    ),
)


def _lane_mask(writer: Writer, mask: Value) -> Value:
    writer.unit.uses_lanes = True
    narrow = mask.integer("a lane mask").scalar.bitwidth < WAVE_SIZE
    if mask.constant == 0xFFFFFFFF or (narrow and mask.constant is None):
        writer.assumes_32_lanes(f"this mask has 32 bits, but a wave has {WAVE_SIZE} lanes; -1 names them all")
    return cast(mask, types.uint64)


def _shuffle(name: str) -> Intrinsic:
    def lower(writer: Writer, mask: Value, value: Value, lane: Value) -> Value:
        """Another lane's value. As on AMD's GPUs, every active lane takes part, whatever the mask."""
        arguments = [_lane_mask(writer, mask), value, cast(lane.integer("a lane"), types.int32)]
        return call(f"::__{name}", arguments, value.scalar)

    return Intrinsic(lower, name)


def _vote(name: str, function: str, result: types.Type) -> Intrinsic:
    def lower(writer: Writer, mask: Value, predicate: Value) -> Value:
        return Value(
            f"{result.cpp}({function}({_lane_mask(writer, mask).code}, {truth(predicate).code}))", result
        )

    return Intrinsic(lower, name)


shfl_sync, shfl_up_sync, shfl_down_sync, shfl_xor_sync = map(
    _shuffle, ("shfl_sync", "shfl_up_sync", "shfl_down_sync", "shfl_xor_sync")
)
all_sync = _vote("all_sync", "::__all_sync", types.boolean)
any_sync = _vote("any_sync", "::__any_sync", types.boolean)
eq_sync = _vote("eq_sync", "py::vote_equal", types.boolean)
ballot_sync = _vote("ballot_sync", "::__ballot_sync", types.uint64)


@Intrinsic
def match_any_sync(writer: Writer, mask: Value, value: Value) -> Value:
    """The mask of the lanes that hold the same value as this one."""
    return Value(f"u64(::__match_any_sync({_lane_mask(writer, mask).code}, {value.code}))", types.uint64)


@Intrinsic
def match_all_sync(writer: Writer, mask: Value, value: Value) -> Value:
    """The mask and True if its lanes all hold one value, else 0 and False."""
    return call(
        "py::match_all", [_lane_mask(writer, mask), value], types.Tuple((types.uint64, types.boolean))
    )


@Intrinsic
def syncwarp(writer: Writer, mask: Value | None = None) -> Value:
    """Order the wave's memory accesses. Its lanes always run in step."""
    return call("::__syncwarp", [_lane_mask(writer, mask or number(-1))], types.void)


def _lane_set(name: str) -> Intrinsic:
    def lower(writer: Writer) -> Value:
        writer.unit.uses_lanes = True
        return Value(f"u64(::__{name}())", types.uint64)

    return Intrinsic(lower, name)


activemask, lanemask_lt = map(_lane_set, ("activemask", "lanemask_lt"))


def _on_bits(name: str, pattern: str) -> Intrinsic:
    def lower(writer: Writer, x: Value) -> Value:
        kind = x.integer(f"the argument of {name}").scalar
        code = pattern.format(x=f"u{kind.bitwidth}({x.code})", bits=kind.bitwidth)
        return Value(f"{kind.cpp}({code})", kind)

    return Intrinsic(lower, name)


popc = _on_bits("popc", "__builtin_popcountg({x})")
clz = _on_bits("clz", "__builtin_clzg({x}, {bits})")
ffs = _on_bits("ffs", "__builtin_ctzg({x}, -1) + 1")
brev = _on_bits("brev", "__builtin_bitreverse{bits}({x})")


@Intrinsic
def fma(writer: Writer, a: Value, b: Value, c: Value) -> Value:
    """a * b + c, rounded once."""
    operands = common(library.floating(a, b, c))
    return call("::fma", operands, operands[0].type)


@Intrinsic
def selp(writer: Writer, predicate: Value, a: Value, b: Value) -> Value:
    """`a` if the predicate holds, else `b`. Both are evaluated."""
    return arrays.select(predicate, writer.hold(a), writer.hold(b))


@Intrinsic
def nanosleep(writer: Writer, ns: Value) -> Value:
    """Suspend the wave for about this many nanoseconds."""
    return call("py::nanosleep", [cast(ns, types.uint32)], types.void)


cbrt = Intrinsic(library.FUNCTIONS[math.cbrt], "cbrt")


def declare_device(name: str, sig: Any) -> Intrinsic:
    """A function of a C++ file given to `jit(link=...)`.

    As in Numba, it is `extern "C" __device__ int name(Result* result, arguments...)` and returns 0.
    """
    signature = types.as_signature(sig)
    if not (name.isascii() and name.isidentifier()):
        raise RocprofError(f"{name!r} is not the name of a C function")

    def lower(writer: Writer, *arguments: Value) -> Value:
        if len(arguments) != len(signature.args):
            raise Unsupported(f"{name} takes {len(signature.args)} arguments, not {len(arguments)}")
        kind = signature.return_type if signature.return_type not in (None, types.void) else None
        result = writer.variable("result", kind or types.int64)
        converted = [
            cast(value, wanted).code for value, wanted in zip(arguments, signature.args, strict=True)
        ]
        writer.emit(f"py::call_linked(::{name}, {', '.join([f'&{result.code}', *converted])});")
        return result if kind else static(None)

    return Intrinsic(lower, name)


def _typed(name: str, function: str, kind: types.Scalar, result: types.Type | None = None) -> Intrinsic:
    lowerings: dict[int, Callable[..., Value]] = {
        1: lambda writer, x: call(function, [cast(x, kind)], result or kind),
        2: lambda writer, x, y: call(function, [cast(x, kind), cast(y, kind)], result or kind),
    }
    return Intrinsic(lowerings[2 if function.strip(":_").removesuffix("f") in _OF_TWO else 1], name)


_UNARY_NAMES = """
    acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi erfc erfcinv erfcx erfinv exp exp10 exp2 expm1
    fabs floor j0 j1 lgamma log log10 log1p log2 logb normcdfinv rcbrt rint round rsqrt sin sinh sinpi sqrt
    tan tanh tgamma trunc y0 y1 erf normcdf
"""
_OF_ONE = _UNARY_NAMES.split()
_OF_TWO = [
    "atan2",
    "copysign",
    "fdim",
    "fdivide",
    "fmax",
    "fmin",
    "fmod",
    "hypot",
    "nextafter",
    "pow",
    "remainder",
]
_FAST = ["cos", "exp", "exp10", "fdivide", "log", "log10", "log2", "pow", "sin", "tan"]

libdevice = SimpleNamespace(
    **{name: _typed(name, f"::{name}", types.float64) for name in _OF_ONE + _OF_TWO if name != "fdivide"},
    **{f"{name}f": _typed(f"{name}f", f"::{name}f", types.float32) for name in _OF_ONE + _OF_TWO},
    **{f"fast_{name}f": _typed(f"fast_{name}f", f"::__{name}f", types.float32) for name in _FAST},
)


def _on_halves(name: str, lower: Lowering) -> Intrinsic:
    def on_halves(writer: Writer, *operands: Value) -> Value:
        return lower(writer, *(cast(operand, types.float16) for operand in operands))

    on_halves.__signature__ = inspect.signature(lower)  # type: ignore[attr-defined]
    return Intrinsic(on_halves, f"fp16.{name}")


_HALF_FUNCTIONS = {
    **{
        f"h{name}": getattr(operator, name)
        for name in ("add", "sub", "mul", "neg", "eq", "ne", "lt", "le", "gt", "ge")
    },
    **{
        f"h{name}": getattr(math, name)
        for name in ("sin", "cos", "log", "log2", "log10", "exp", "exp2", "sqrt")
    },
    **{"hceil": math.ceil, "hfloor": math.floor, "htrunc": math.trunc},
    **{"hdiv": operator.truediv, "habs": abs, "hmin": min, "hmax": max},
}
fp16 = SimpleNamespace(
    **{name: _on_halves(name, library.FUNCTIONS[function]) for name, function in _HALF_FUNCTIONS.items()},
    hfma=_on_halves("hfma", lambda writer, a, b, c: call("__builtin_fmaf16", [a, b, c], types.float16)),
)


@Intrinsic
def unravel(writer: Writer, position: Value, shape: Value) -> Value:
    """The index of the element at a position in C order."""
    rest = writer.hold(cast(position, types.uint64))
    index: list[Value] = []
    for length in writer.unpack(shape)[:0:-1]:
        index.insert(0, writer.hold(operators.binary("%", rest, cast(length, types.uint64))))
        rest = writer.hold(operators.binary("//", rest, cast(length, types.uint64)))
    return pack([rest, *index])


@Intrinsic
def index_each(writer: Writer, operands: Value, index: Value) -> Value:
    """A tuple with each of its arrays indexed, and its numbers as they are."""
    items = writer.unpack(operands)
    return pack(
        [arrays.subscript(writer, item, index) if isinstance(item.type, Array) else item for item in items]
    )
