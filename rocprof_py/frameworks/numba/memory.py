"""What Numba's device arrays have beyond ours: raw pointers, handles for other processes, and `transpose`."""

from __future__ import annotations

import contextlib
import ctypes
import functools
from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np

from rocprof_py import hip
from rocprof_py.frameworks.numba import conversion
from rocprof_py.hip.allocations import view_of
from rocprof_py.hip.arrays import DeviceArray, Shape, is_cuda_array
from rocprof_py.hip.devices import Context
from rocprof_py.hip.errors import BadValue
from rocprof_py.hip.kernels import Kernel
from rocprof_py.hip.streams import StreamLike
from rocprof_py.runtime.hip import sharing

_TILE = 16
_Made = TypeVar("_Made")


class MemoryPointer:
    """An array's `gpu_data`. `pointer` is an integer, or one of ctypes."""

    def __init__(self, context: object, pointer: Any, size: int, owner: object = None) -> None:
        self.device_pointer = int(getattr(pointer, "value", pointer) or 0)
        self.size, self.owner = size, owner

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MemoryPointer) and self.device_pointer == other.device_pointer

    def __hash__(self) -> int:
        return self.device_pointer

    @property
    def device_ctypes_pointer(self) -> ctypes.c_void_p:
        return ctypes.c_void_p(self.device_pointer)


class _AnyDeviceArray(type):
    def __instancecheck__(cls, thing: object) -> bool:
        return isinstance(thing, DeviceArray)


class DeviceNDArray(DeviceArray, metaclass=_AnyDeviceArray):
    """A device array that Numba's functions made. It differs from ours in `transpose`."""

    def __init__(
        self,
        shape: Shape,
        strides: Any,
        dtype: Any,
        stream: StreamLike = 0,
        gpu_data: MemoryPointer | None = None,
    ) -> None:
        lengths, steps = (np.atleast_1d(numbers).astype(int).tolist() for numbers in (shape, strides))
        if gpu_data is None:
            view = hip.device_array(lengths, dtype, steps)._view
        else:
            view = view_of(gpu_data.device_pointer, lengths, steps, np.dtype(dtype), gpu_data)
        super().__init__(view, stream)

    def transpose(self, axes: Sequence[int] | None = None) -> DeviceArray:
        """Of a matrix, a contiguous copy that a kernel makes."""
        view = super().transpose(axes)
        swapped = self.ndim == 2 and (axes is None or axes[0] % 2 == 1)
        return transpose(self) if swapped else view


def numbas(function: Callable[..., _Made]) -> Callable[..., _Made]:
    """A function of ours, whose new device arrays are of Numba's class."""

    @functools.wraps(function)
    def make(*arguments: Any, **keywords: Any) -> _Made:
        made = function(*arguments, **keywords)
        for array in made if isinstance(made, tuple) else (made,):
            if type(array) is DeviceArray and not any(
                array is old for old in (*arguments, *keywords.values())
            ):
                array.__class__ = DeviceNDArray
        return made

    return make


MAKERS = {
    name: numbas(getattr(hip, name))
    for name in (
        "to_device",
        "device_array",
        "device_array_like",
        "as_cuda_array",
        "from_cuda_array_interface",
    )
}


@numbas
def auto_device(obj: Any, stream: StreamLike = 0, copy: bool = True) -> tuple[DeviceArray, bool]:
    """An array on the device, and whether it is new. As in Numba, a host array may have no gaps."""
    if isinstance(obj, np.ndarray) and not is_cuda_array(obj):
        unbroadcast = obj[(*(slice(None if step else 1) for step in obj.strides), ...)]
        if not unbroadcast.flags.forc:
            raise BadValue("this array is not contiguous", remedy="Pass np.ascontiguousarray of it.")
    return hip.to_device(obj, stream, copy), not is_cuda_array(obj)


@contextlib.contextmanager
def open_ipc_array(
    handle: Any, shape: Shape, dtype: Any, strides: Sequence[int] | None = None, offset: int = 0
) -> Iterator[DeviceArray]:
    """Another process's memory as an array, from the bytes of a `hipIpcMemHandle_t`."""
    address = sharing.open_handle(bytes(handle))
    try:
        yield _array_at(address + offset, shape, dtype, strides)
    finally:
        sharing.close_handle(address)


class IpcHandle:
    """Device memory for another process to open. The owner has to keep its own."""

    def __init__(self, memory: MemoryPointer) -> None:
        self.base: MemoryPointer | None = memory
        self.handle = SimpleNamespace(reserved=sharing.get_handle(memory.device_pointer))
        self.size = memory.size
        self._address = 0

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "base": None, "_address": 0}

    def open(self, context: object = None) -> MemoryPointer:
        if self._address:
            raise BadValue("this handle is open already", remedy="Close it first.")
        self._address = sharing.open_handle(self.handle.reserved)
        return MemoryPointer(context, self._address, self.size)

    def open_array(self, context: object, shape: Shape, dtype: Any, strides: Any = None) -> DeviceArray:
        return _array_at(self.open(context).device_pointer, shape, dtype, strides)

    def close(self) -> None:
        if self._address:
            sharing.close_handle(self._address)
        self._address = 0


class IpcArrayHandle:
    """Send it to another process, where a `with` block gives the array."""

    def __init__(self, array: DeviceArray) -> None:
        self._memory, self._layout = IpcHandle(_gpu_data(array)), (array.shape, array.dtype, array.strides)

    def open(self) -> DeviceArray:
        return self._memory.open_array(None, *self._layout)

    def close(self, *error: object) -> None:
        self._memory.close()

    __enter__, __exit__ = open, close


@numbas
def _array_at(address: int, shape: Shape, dtype: Any, strides: Sequence[int] | None) -> DeviceArray:
    lengths = tuple(shape) if isinstance(shape, Sequence) else (shape,)
    return DeviceArray(view_of(address, lengths, strides, np.dtype(dtype), None))


def _gpu_data(array: DeviceArray) -> MemoryPointer:
    return MemoryPointer(None, array.data_ptr(), array.nbytes, array)


def extend_classes() -> None:
    members = {
        "gpu_data": property(_gpu_data),
        "device_ctypes_pointer": property(lambda array: ctypes.c_void_p(array.data_ptr())),
        "_numba_type_": property(lambda array: conversion.numba_type(array._type)),
        "getitem": lambda array, key, stream=0: array.bind(stream)[key],
        "setitem": lambda array, key, value, stream=0: array.bind(stream).__setitem__(key, value),
        "get_ipc_handle": lambda array: IpcArrayHandle(array),
    }
    for name, member in members.items():
        setattr(DeviceArray, name, member)
    Context.get_ipc_handle = lambda context, memory: IpcHandle(memory)  # type: ignore[attr-defined]


@Kernel
def transpose_tiles(source: Any, target: Any) -> None:
    tile = hip.shared.array((_TILE, _TILE + 1), source.dtype)
    x, y, left, top = hip.threadIdx.x, hip.threadIdx.y, hip.blockIdx.x * _TILE, hip.blockIdx.y * _TILE
    if top + y < source.shape[0] and left + x < source.shape[1]:
        tile[y, x] = source[top + y, left + x]
    hip.syncthreads()
    if left + y < source.shape[1] and top + x < source.shape[0]:
        target[left + y, top + x] = tile[x, y]


@numbas
def transpose(a: DeviceArray, b: DeviceArray | None = None) -> DeviceArray:
    """Copy a matrix's transpose into `b`, or into a new array."""
    if a.ndim != 2 or (b is not None and b.shape != a.shape[::-1]):
        raise BadValue("transpose takes a matrix, and optionally another of the transposed shape")
    b = hip.device_array(a.shape[::-1], a.dtype, stream=a.stream) if b is None else b
    if a.size:
        transpose_tiles[[-(-length // _TILE) for length in b.shape], (_TILE, _TILE), a.stream](a, b)
    return b
