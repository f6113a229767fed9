"""Arrays on the device, and host arrays that the device can reach."""

from __future__ import annotations

import contextlib
import functools
import struct
from collections.abc import Iterator, Sequence
from types import EllipsisType
from typing import Any

import numpy as np

from rocprof_py.compiler.python import types
from rocprof_py.errors import RocprofError
from rocprof_py.hip import dlpack
from rocprof_py.hip.allocations import NumpyArray, address_of, allocate_array, order_of, view_of
from rocprof_py.hip.devices import Device, get_current_device
from rocprof_py.hip.errors import BadValue
from rocprof_py.hip.streams import Stream, StreamLike, external_stream, resolve
from rocprof_py.runtime import api as runtime

Shape = int | Sequence[int]
_DEFAULT_STREAMS = (1, 2)
"""How `__cuda_array_interface__` names the null stream and a thread's own."""


def array_type(view: NumpyArray) -> types.Array:
    """The type of an array in a kernel, where one of no dimensions has one."""
    layout = "C" if view.flags.c_contiguous else "F" if view.flags.f_contiguous else "A"
    return _array_type(view.dtype, view.dtype.alignment, view.ndim, layout)


@functools.cache
def _array_type(dtype: np.dtype[Any], alignment: int, ndim: int, layout: str) -> types.Array:
    """NumPy's equality of records overlooks their alignment."""
    return types.Array(types.from_dtype(dtype), max(ndim, 1), layout, single=not ndim)


class DeviceArray:
    """An array in the GPU's memory. Slices and reshapes are views of it, as in NumPy."""

    def __init__(self, view: NumpyArray, stream: StreamLike = 0) -> None:
        # NumPy does the bookkeeping of shapes and strides. Data moves only through the runtime.
        self._view = view
        self.stream = stream
        """The stream that its copies use by default."""

    @functools.cached_property
    def _type(self) -> types.Array:
        return array_type(self._view)

    @functools.cached_property
    def _address(self) -> int:
        return address_of(self._view) if self.size else 0

    @functools.cached_property
    def _descriptor(self) -> bytes:
        """A `py::Array` of rocprof/python.h."""
        view = np.atleast_1d(self._view)
        return struct.pack(f"Q{2 * view.ndim}q", self.data_ptr(), *view.shape, *view.strides)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._view.shape

    @property
    def strides(self) -> tuple[int, ...]:
        return self._view.strides

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._view.dtype

    @property
    def ndim(self) -> int:
        return self._view.ndim

    @property
    def size(self) -> int:
        return self._view.size

    @property
    def nbytes(self) -> int:
        return self._view.nbytes

    alloc_size = nbytes

    @property
    def flags(self) -> dict[str, bool]:
        return {"C_CONTIGUOUS": self.is_c_contiguous(), "F_CONTIGUOUS": self.is_f_contiguous()}

    def is_c_contiguous(self) -> bool:
        return self._view.flags.c_contiguous

    def is_f_contiguous(self) -> bool:
        return self._view.flags.f_contiguous

    def data_ptr(self) -> int:
        """The address of the first element, or 0 if there is none."""
        return self._address

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "shape": self.shape,
            "strides": None if self.is_c_contiguous() else self.strides,
            "typestr": self.dtype.str,
            "descr": self.dtype.descr,
            "data": (self.data_ptr(), False),
            "stream": int(self.stream or 0) or None,
            "version": 3,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.ROCM, self.device.id

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            raise BufferError("a device array is exported only on its own device: call copy_to_host() first")
        array = self.clone() if copy else self
        return dlpack.export(array._view, array.device.id, self.stream, stream, max_version)

    def __len__(self) -> int:
        return len(self._view)

    def __repr__(self) -> str:
        return f"<DeviceArray shape={self.shape} dtype={self.dtype}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a deep copy holds the contents, and becomes a new array on the device."""
        return to_device, (self.copy_to_host(),)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NumpyArray:
        if copy is False:
            raise ValueError("a device array cannot be read on the host without a copy")
        return np.asarray(self.copy_to_host(), dtype)

    def copy_to_host(self, ary: NumpyArray | None = None, stream: StreamLike = 0) -> NumpyArray:
        """Copy into a NumPy array, a new one by default. With a stream the copy is asynchronous."""
        if ary is None:
            ary = np.empty(self.shape, self.dtype, order_of(self))
        _copy(self._matching(ary, writing=True), self._view, stream or self.stream, from_host=False)
        return ary

    def copy_to_device(self, ary: Any, stream: StreamLike = 0) -> None:
        """Fill this array from a NumPy array or from another device array."""
        on_device = is_cuda_array(ary)
        source = as_cuda_array(ary)._view if on_device else np.asarray(ary)
        _copy(self._view, self._matching(source), stream or self.stream, from_host=not on_device)

    def _matching(self, other: Any, writing: bool = False) -> NumpyArray:
        if not isinstance(other, np.ndarray) or (writing and not other.flags.writeable):
            raise RocprofError("the destination of the copy has to be a writable NumPy array")
        if other.dtype != self.dtype or other.squeeze().shape != self._view.squeeze().shape:
            raise BadValue(
                f"cannot copy between {self.dtype}{list(self.shape)} on the device "
                f"and {other.dtype}{list(other.shape)}",
                remedy="A copy needs the same type and shape on both sides.",
            )
        return np.asarray(other).reshape(self.shape)

    def _derived(self, view: NumpyArray, stream: StreamLike | EllipsisType = ...) -> DeviceArray:
        """A view of the same class, by default with the same stream."""
        derived = object.__new__(type(self))
        DeviceArray.__init__(derived, view, self.stream if stream is ... else stream)
        return derived

    def _select(self, index: Any) -> NumpyArray:
        indices = index if isinstance(index, tuple) else (index,)
        if isinstance(index, str):
            return self._view[index]
        for item in indices:
            if isinstance(item, bool) or not (
                item is None or item is ... or isinstance(item, int | np.integer | slice)
            ):
                raise RocprofError(
                    "a device array takes only integers and slices as indices",
                    remedy="Call copy_to_host() first.",
                )
        # With an ellipsis, NumPy gives a view even of one element.
        view: NumpyArray = self._view[indices if any(item is ... for item in indices) else (*indices, ...)]
        return view

    def __getitem__(self, index: Any) -> Any:
        """A view, or for one element its value, which is copied to the host."""
        part = self._derived(self._select(index))
        if part.ndim:
            return part
        return part.copy_to_host()[()]

    def __setitem__(self, index: Any, value: Any) -> None:
        part = self._derived(self._select(index))
        if is_cuda_array(value) and (value.shape, value.dtype) == (part.shape, part.dtype):
            part.copy_to_device(value)
            return
        values = np.asarray(value, part.dtype)
        if values.size == 1 and part.size > 1 and part.is_c_contiguous() and not any(values.tobytes()):
            runtime.memset_async(part.data_ptr(), 0, part.nbytes, resolve(self.stream))
        else:
            part.copy_to_device(np.broadcast_to(values, part.shape))

    def reshape(self, *shape: Any, order: Any = "C") -> DeviceArray:
        """A view with another shape. Unlike NumPy's, it never copies."""
        view = self._view.reshape(*shape, order=order)
        if self.size and not np.may_share_memory(view, self._view):
            raise RocprofError("this array is not contiguous, so it cannot be reshaped without a copy")
        return self._derived(view)

    def ravel(self, order: str = "C", stream: StreamLike = 0) -> DeviceArray:
        return self.reshape(-1, order=order)

    def squeeze(self, axis: int | tuple[int, ...] | None = None, stream: StreamLike = 0) -> DeviceArray:
        return self._derived(self._view.squeeze(axis))

    def view(self, dtype: Any) -> DeviceArray:
        """The same bytes as another type."""
        return self._derived(self._view.view(types.as_dtype(dtype)))

    def transpose(self, axes: Sequence[int] | None = None) -> DeviceArray:
        """A view with its axes permuted."""
        return self._derived(self._view.transpose(axes))

    @property
    def T(self) -> DeviceArray:
        return self.transpose()

    def bind(self, stream: StreamLike = 0) -> DeviceArray:
        """The same array with another default stream."""
        return self._derived(self._view, stream)

    # What Triton, and the scripts that launch its kernels, ask of a tensor.

    @property
    def data(self) -> DeviceArray:
        return self

    @property
    def device(self) -> Device:
        """The one that it was allocated on."""
        allocation = runtime.find_allocation(self.data_ptr())
        return Device(runtime.ordinal_of(allocation)) if allocation else get_current_device()

    def element_size(self) -> int:
        return self.dtype.itemsize

    def stride(self, axis: int | None = None) -> Any:
        """The step along an axis, in elements, or a tuple of them for every axis."""
        steps = tuple(step // self.dtype.itemsize for step in self.strides)
        return steps if axis is None else steps[axis]

    def numel(self) -> int:
        return self.size

    def ptr_range(self) -> int:
        """The bytes from the first element to the end of the last."""
        return int(np.lib.array_utils.byte_bounds(self._view)[1]) - address_of(self._view)

    def zero_(self) -> None:
        self[...] = 0

    def copy_(self, other: DeviceArray) -> None:
        self.copy_to_device(other)

    def clone(self) -> DeviceArray:
        return to_device(self, self.stream, to=device_array_like(self, self.stream))

    def split(self, section: int, stream: StreamLike = 0) -> Iterator[DeviceArray]:
        """Views of `section` elements each; the last may be shorter."""
        return (self._derived(self._view[at : at + section], stream) for at in range(0, len(self), section))


def _copy(target: NumpyArray, source: NumpyArray, stream: StreamLike, *, from_host: bool) -> None:
    """Copy between arrays of one shape, in as few HIP calls as their strides allow."""
    if not target.size:
        return
    device = target if from_host else source
    axes = sorted(range(device.ndim), key=lambda axis: -abs(device.strides[axis]))
    flips: Any = tuple(slice(None, None, -1 if device.strides[axis] < 0 else 1) for axis in axes)
    target, source = (np.atleast_1d(array.transpose(axes)[flips or ...]) for array in (target, source))
    if from_host:
        _copy_rows(target, np.ascontiguousarray(source), stream)
    elif target.flags.c_contiguous or runtime.find_allocation(address_of(target)):
        _copy_rows(target, source, stream)
    else:
        staged = np.empty(target.shape, target.dtype)
        _copy_rows(staged, source, stream)
        target[...] = staged


def _copy_rows(target: NumpyArray, source: NumpyArray, stream: StreamLike) -> None:
    queue, ends = resolve(stream), (address_of(target), address_of(source))
    if target.flags.c_contiguous and source.flags.c_contiguous:
        if isinstance(stream, Stream):
            runtime.memcpy_async(*ends, target.nbytes, queue)
        else:
            runtime.memcpy(*ends, target.nbytes)
        return
    rows = [array[0, ...] for array in (target, source)]
    pitches = target.strides[0], source.strides[0]
    if all(row.flags.c_contiguous for row in rows) and min(pitches) >= rows[0].nbytes:
        runtime.memcpy_2d(ends[0], pitches[0], ends[1], pitches[1], rows[0].nbytes, len(target), queue)
    else:
        for index in range(len(target)):
            _copy_rows(target[index, ...], source[index, ...], stream)


def _element_type(dtype: Any) -> np.dtype[Any]:
    """An array may hold what no Python kernel can read, such as the bfloat16 of `ml_dtypes`."""
    element = types.as_dtype(dtype)
    return types.from_dtype(element).dtype if element.hasobject or not element.isnative else element


def device_array(
    shape: Shape,
    dtype: Any = np.float64,
    strides: Sequence[int] | None = None,
    order: str = "C",
    stream: StreamLike = 0,
) -> DeviceArray:
    """An uninitialised array on the current device."""
    return DeviceArray(allocate_array(shape, _element_type(dtype), strides, order, runtime.malloc), stream)


def device_array_like(ary: Any, stream: StreamLike = 0) -> DeviceArray:
    """An uninitialised device array with the shape, type and order of another array."""
    return device_array(ary.shape, ary.dtype, None, order_of(ary), stream)


def to_device(
    obj: Any, stream: StreamLike = 0, copy: bool = True, to: DeviceArray | None = None
) -> DeviceArray:
    """Copy a NumPy array, or anything that converts to one, to a new device array or into `to`."""
    if to is None:
        if is_cuda_array(obj):
            return as_cuda_array(obj)
        obj = np.asarray(obj)
        to = device_array_like(obj, stream)
    if copy:
        to.copy_to_device(obj, stream)
    return to


def is_cuda_array(obj: Any) -> bool:
    """Whether an object offers `__cuda_array_interface__`."""
    return isinstance(obj, DeviceArray) or hasattr(obj, "__cuda_array_interface__")


def as_cuda_array(obj: Any, sync: bool = True) -> DeviceArray:
    """A device array on the memory of an object that offers `__cuda_array_interface__`."""
    if isinstance(obj, DeviceArray):
        return obj
    if not is_cuda_array(obj):
        raise RocprofError(f"a {type(obj).__name__} is not an array on the device")
    return from_cuda_array_interface(obj.__cuda_array_interface__, obj, sync)


def from_cuda_array_interface(desc: dict[str, Any], owner: object = None, sync: bool = True) -> DeviceArray:
    """A device array from the dictionary of `__cuda_array_interface__`. It keeps `owner` alive.

    With `sync`, this waits for the stream that the dictionary names, on which the data may be under way.
    """
    if desc.get("mask") is not None:
        raise RocprofError(
            "masked arrays are not supported", remedy="Pass the data and the mask as two arrays."
        )
    stream: StreamLike = 0
    if handle := desc.get("stream"):
        stream = external_stream(0 if handle in _DEFAULT_STREAMS else handle)
        if sync:
            stream.synchronize()
    dtype = np.dtype(desc["descr"] if "V" in desc["typestr"] and desc.get("descr") else desc["typestr"])
    # The dictionary cannot name bfloat16, nor tell a record's padding from its fields.
    own = getattr(owner, "dtype", None)
    if dtype.kind == "V" and isinstance(own, np.dtype) and own.kind == "V" and own.itemsize == dtype.itemsize:
        dtype = own
    return DeviceArray(view_of(desc["data"][0], desc["shape"], desc.get("strides"), dtype, owner), stream)


def from_dlpack(obj: Any, stream: StreamLike = 0) -> DeviceArray:
    """A device array on the memory of another package's, such as CuPy's, JAX's or PyTorch's."""
    return DeviceArray(dlpack.view_from(obj, stream), stream)


class ReachableArray(np.ndarray[Any, Any]):
    """A NumPy array in managed or mapped memory, which kernels use in place."""

    stream: StreamLike = 0

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        # NumPy gives this class to the results of arithmetic too, and those are in plain memory.
        if self.size and runtime.find_allocation(address_of(self)) is None:
            raise AttributeError("__cuda_array_interface__")
        return DeviceArray(np.asarray(self), self.stream).__cuda_array_interface__

    def copy_to_host(self, ary: NumpyArray | None = None, stream: StreamLike = 0) -> NumpyArray:
        return DeviceArray(np.asarray(self)).copy_to_host(ary, stream)


def _reachable(array: NumpyArray, stream: StreamLike) -> ReachableArray:
    view = array.view(ReachableArray)
    view.stream = stream
    return view


def pinned_array(
    shape: Shape, dtype: Any = np.float64, strides: Sequence[int] | None = None, order: str = "C"
) -> NumpyArray:
    """An uninitialised NumPy array in pinned memory, whose copies are faster and can be asynchronous."""
    return allocate_array(shape, _element_type(dtype), strides, order, runtime.host_malloc, runtime.host_free)


def mapped_array(
    shape: Shape,
    dtype: Any = np.float64,
    strides: Sequence[int] | None = None,
    order: str = "C",
    stream: StreamLike = 0,
    portable: bool = False,
    wc: bool = False,
) -> ReachableArray:
    """A pinned array that kernels read and write across the link, with no copy."""
    return _reachable(pinned_array(shape, dtype, strides, order), stream)


def managed_array(
    shape: Shape,
    dtype: Any = np.float64,
    strides: Sequence[int] | None = None,
    order: str = "C",
    stream: StreamLike = 0,
    attach_global: bool = True,
) -> ReachableArray:
    """An array in managed memory, which migrates to the device or the host that touches it."""
    return _reachable(
        allocate_array(shape, _element_type(dtype), strides, order, runtime.malloc_managed), stream
    )


def pinned_array_like(ary: Any) -> NumpyArray:
    return pinned_array(ary.shape, ary.dtype, None, order_of(ary))


def mapped_array_like(
    ary: Any, stream: StreamLike = 0, portable: bool = False, wc: bool = False
) -> ReachableArray:
    return mapped_array(ary.shape, ary.dtype, None, order_of(ary), stream)


@contextlib.contextmanager
def pinned(*arylist: NumpyArray) -> Iterator[None]:
    """Pin existing NumPy arrays for the length of a `with` block."""
    with contextlib.ExitStack() as stack:
        for array in arylist:
            low, high = np.lib.array_utils.byte_bounds(array)
            if array.size and runtime.find_allocation(low) is None:
                runtime.host_register(low, high - low)
                stack.callback(runtime.host_unregister, low)
        yield


@contextlib.contextmanager
def mapped(*arylist: NumpyArray, stream: StreamLike = 0) -> Iterator[DeviceArray | list[DeviceArray]]:
    """As `pinned`, and give device arrays on the same memory: one, or a list."""
    with pinned(*arylist):
        views = [DeviceArray(array, stream) for array in arylist]
        yield views[0] if len(views) == 1 else views
