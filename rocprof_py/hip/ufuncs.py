"""`vectorize` and `guvectorize`: Python functions as NumPy-style functions that run on the GPU."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rocprof_py.compiler.python import intrinsics as device
from rocprof_py.compiler.python import program, types
from rocprof_py.compiler.python.types import Signature
from rocprof_py.errors import CompileError, RocprofError
from rocprof_py.hip.arrays import DeviceArray, as_cuda_array, device_array, is_cuda_array, to_device
from rocprof_py.hip.errors import BadType, BadValue
from rocprof_py.hip.kernels import Kernel
from rocprof_py.hip.reduction import Reduce
from rocprof_py.hip.streams import StreamLike
from rocprof_py.runtime import api as runtime


def _element(kind: types.Type) -> types.Scalar | types.Time | types.Narrow | types.Record:
    element = kind.dtype if isinstance(kind, types.Array) else kind
    if not isinstance(element, types.Scalar | types.Time | types.Narrow | types.Record):
        raise RocprofError(f"a vectorized function cannot take or give {kind}")
    return element


def _on_device(value: Any) -> Any:
    """Another library's array as ours."""
    return as_cuda_array(value) if is_cuda_array(value) and not isinstance(value, np.ndarray) else value


def _operand(value: Any) -> Any:
    return as_cuda_array(value) if is_cuda_array(value) else np.asarray(value)


def choose(name: str, signatures: Sequence[Signature], arguments: Sequence[Any]) -> Signature:
    """The best signature for the inputs. As in NumPy, a Python number goes along with the arrays."""

    def fits(argument: Any, wanted: types.Type, casting: Any) -> bool:
        dtype = _element(wanted).dtype
        if type(argument) in (bool, int, float, complex):
            return np.result_type(argument, dtype) == dtype
        if casting == "same_kind" and not isinstance(argument, np.generic):
            casting = "safe"
        return np.can_cast(_operand(argument).dtype, dtype, casting)

    for casting in ("no", "safe", "same_kind"):
        for signature in signatures:
            if all(fits(*pair, casting) for pair in zip(arguments, signature.args, strict=False)):
                return signature
    given = ", ".join(str(_operand(argument).dtype) for argument in arguments)
    raise BadType(f"no signature of {name} takes ({given})", remedy="Add one, or convert with astype.")


def _broadcast(value: Any, shape: tuple[int, ...], stream: StreamLike) -> DeviceArray:
    array = to_device(value, stream)
    return array if array.shape == shape else DeviceArray(np.broadcast_to(array._view, shape), stream)


def _named(function: Callable[..., None], name: str) -> Callable[..., None]:
    function.__name__ = name
    return function


def _deliver(result: DeviceArray, out: Any, inputs: Sequence[Any]) -> Any:
    """Results stay on the device if any input was there."""
    if out is not None:
        return out if is_cuda_array(out) else result.copy_to_host(out)
    return result if any(map(is_cuda_array, inputs)) else result.copy_to_host()[()]


def _output(out: Any, shape: tuple[int, ...], dtype: np.dtype[Any], stream: StreamLike) -> DeviceArray:
    if out is not None and out.squeeze().shape != tuple(length for length in shape if length != 1):
        raise BadValue(f"the output has the shape {out.shape}, but the result has {shape}")
    if is_cuda_array(out):
        return as_cuda_array(out).reshape(shape)
    return device_array(shape, dtype if out is None else out.dtype, stream=stream)


class Vectorized:
    """A function of numbers, applied to the elements of broadcast arrays with a thread for each."""

    kernel_class = Kernel

    def __init__(self, function: Callable[..., Any], signatures: Sequence[Signature]) -> None:
        functools.update_wrapper(self, function, updated=())
        self.py_func: Any = getattr(function, "py_func", function)
        self.declared_signatures = tuple(signatures)
        self._kernels: dict[Signature, Kernel] = {}

    def _signature(self, inputs: Sequence[Any]) -> Signature:
        if self.declared_signatures:
            signature = choose(self.py_func.__name__, self.declared_signatures, inputs)
        else:
            signature = Signature(tuple(types.from_dtype(_operand(value).dtype) for value in inputs))
        if signature.return_type is None:
            with runtime.paused():
                return Signature(signature.args, program.result_type(self.py_func, signature.args))
        return signature

    def _kernel(self, signature: Signature) -> Kernel:
        core = Kernel(self.py_func, [signature], device=True)

        def apply(result: Any, inputs: Any) -> None:
            position = device.grid(1)
            if position < result.size:
                index = device.unravel(position, result.shape)
                result[index] = core(*device.index_each(inputs, index))

        return self._kernels.setdefault(
            signature, self.kernel_class(_named(apply, f"vectorized_{self.py_func.__name__}"))
        )

    def __call__(self, *arguments: Any, out: Any = None, stream: StreamLike = 0) -> Any:
        count = self.py_func.__code__.co_argcount
        if not count <= len(arguments) <= count + (out is None):
            raise BadType(f"{self.py_func.__name__} takes {count} inputs, but was given {len(arguments)}")
        arguments, out = tuple(map(_on_device, arguments)), _on_device(out)
        inputs, out = arguments[:count], arguments[count] if arguments[count:] else out
        signature = self._signature(inputs)
        operands = [_operand(value) for value in inputs]
        shape = np.broadcast_shapes(*(operand.shape for operand in operands))
        result = _output(out, shape, _element(signature.return_type or types.void).dtype, stream)
        values = [
            operand[()]
            if isinstance(operand, np.ndarray) and not operand.ndim
            else _broadcast(operand, shape, stream)
            for operand in operands
        ]
        target: Any = result
        if all(array.is_c_contiguous() for array in (result, *values) if isinstance(array, DeviceArray)):
            target, *values = (
                item.ravel() if isinstance(item, DeviceArray) else item for item in (result, *values)
            )
        kernel = self._kernels.get(signature) or self._kernel(signature)
        kernel.forall(result.size, stream=stream)(target, tuple(values))
        return _deliver(result, out, inputs)

    def reduce(self, arg: Any, stream: StreamLike = 0) -> Any:
        """Combine the elements of a one-dimensional array."""
        values = to_device(arg, stream)
        if not values.size:
            raise RocprofError("cannot reduce an empty array")
        return Reduce(self.py_func)(values[1:], init=values[0], stream=stream)


@dataclass(frozen=True)
class GeneralCall:
    """One call of a generalized function. The lists after `outputs` cover the inputs and then the outputs."""

    outer: tuple[int, ...]
    """The shape of the axes that are looped over."""
    inputs: list[Any]
    outputs: Sequence[Any]
    """None where the caller gave no array."""
    shapes: list[tuple[int, ...]]
    kinds: Sequence[types.Type]

    @property
    def dtypes(self) -> list[np.dtype[Any]]:
        return [_element(kind).dtype for kind in self.kinds]

    def boxed(self, arrays: Sequence[Any]) -> list[Any]:
        """A number that the function declares as an array comes as an array of one."""
        return [
            array[..., None] if isinstance(kind, types.Array) and array.ndim == len(self.outer) else array
            for array, kind in zip(arrays, self.kinds, strict=True)
        ]


class Generalized:
    """A function of sub-arrays, with a layout such as `(m,n),(n)->(m)` that names their axes."""

    def __init__(self, function: Callable[..., Any], signatures: Sequence[Signature], layout: str) -> None:
        self.__name__, self.__doc__ = function.__name__, function.__doc__
        sides = [
            [tuple(re.findall(r"\w+", axes)) for axes in re.findall(r"\(([^()]*)\)", side)]
            for side in layout.split("->")
        ]
        if len(sides) != 2 or not signatures or any(len(s.args) != sum(map(len, sides)) for s in signatures):
            remedy = "Give signatures and a layout that agree, such as ['void(f4[:], f4[:])'] and '(n)->()'."
            raise CompileError(f"cannot use the layout {layout!r} for {function.__name__}", remedy=remedy)
        if any(signature.return_type not in (None, types.void) for signature in signatures):
            raise BadType(
                f"{function.__name__} cannot return a value", remedy="Store it in the last argument."
            )
        self.function, self._signatures, (self._inputs, self._outputs) = function, signatures, sides

    def plan(self, arguments: Sequence[Any], out: Any) -> GeneralCall:
        name, count = self.function.__name__, len(self._inputs)
        if arguments[count:] and out is not None:
            raise BadValue(f"{name} was given its outputs both by position and as out=")
        outputs = arguments[count:] or (out if isinstance(out, tuple) else (out,) * len(self._outputs))
        outputs = tuple(map(_on_device, outputs))
        if len(arguments) < count or len(outputs) != len(self._outputs):
            raise BadType(f"{name} takes {count} inputs and {len(self._outputs)} outputs")
        kinds = choose(name, self._signatures, arguments[:count]).args
        inputs = [
            as_cuda_array(value) if is_cuda_array(value) else np.asarray(value, _element(kind).dtype)
            for value, kind in zip(arguments[:count], kinds, strict=False)
        ]
        outers, lengths = [], dict[str, int]()
        for operand, axes in zip([*inputs, *outputs], self._inputs + self._outputs, strict=True):
            if operand is None:
                continue
            split = operand.ndim - len(axes)
            inner = zip(axes, operand.shape[split:], strict=False)
            if split < 0 or any(lengths.setdefault(axis, length) != length for axis, length in inner):
                raise BadValue(f"an array of shape {operand.shape} does not fit the layout of {name}")
            outers.append(operand.shape[:split])
        if unknown := {axis for axes in self._outputs for axis in axes} - set(lengths):
            raise RocprofError(
                f"no input of {name} gives the length {min(unknown)}", remedy="Pass an output."
            )
        outer = np.broadcast_shapes(*outers)
        shapes = [outer + tuple(lengths[axis] for axis in axes) for axes in self._inputs + self._outputs]
        return GeneralCall(outer, inputs, outputs, shapes, kinds)


class GeneralizedVectorized(Generalized):
    """A generalized function that runs with a thread for each position along the outer axes."""

    kernel_class = Kernel

    @functools.cached_property
    def _kernel(self) -> Kernel:
        core = Kernel(self.function, device=True)

        def apply(shape: Any, count: int, operands: Any) -> None:
            position = device.grid(1)
            if position < count:
                core(*device.index_each(operands, device.unravel(position, shape)))

        return self.kernel_class(_named(apply, f"gufunc_{self.function.__name__}"))

    def __call__(self, *arguments: Any, out: Any = None, stream: StreamLike = 0) -> Any:
        plan = self.plan(arguments, out)
        count, total = len(plan.inputs), math.prod(plan.outer)
        arrays = [
            _broadcast(value, shape, stream) for value, shape in zip(plan.inputs, plan.shapes, strict=False)
        ]
        described = zip(plan.outputs, plan.shapes[count:], plan.dtypes[count:], strict=True)
        results = [_output(given, shape, dtype, stream) for given, shape, dtype in described]
        # A leading axis of one leaves something to index even when there are no outer axes.
        views = tuple(view[None] for view in plan.boxed(arrays + results))
        self._kernel.forall(total, stream=stream)((1, *plan.outer), total, views)
        delivered = [_deliver(*pair, plan.inputs) for pair in zip(results, plan.outputs, strict=True)]
        return delivered[0] if len(delivered) == 1 else tuple(delivered)


def vectorize(ftylist_or_function: Any = (), **options: Any) -> Any:
    """Numba's `vectorize(signatures, target="cuda")`."""
    if hasattr(ftylist_or_function, "__code__"):
        return Vectorized(ftylist_or_function, ())
    return functools.partial(Vectorized, signatures=types.as_signatures(ftylist_or_function))


def guvectorize(ftylist: Any, signature: str, **options: Any) -> Any:
    """Numba's `guvectorize(signatures, layout, target="cuda")`."""
    return functools.partial(GeneralizedVectorized, signatures=types.as_signatures(ftylist), layout=signature)
