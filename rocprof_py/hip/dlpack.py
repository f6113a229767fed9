"""DLPack, by which arrays on the device pass to and from other packages with no copy.

NumPy makes and consumes the capsules, and so keeps their memory alive. Only their device and type are ours.
"""

from __future__ import annotations

import ctypes
import importlib
from typing import Any

import numpy as np

from rocprof_py.errors import RocprofError
from rocprof_py.hip import streams
from rocprof_py.hip.allocations import NumpyArray, address_of, view_of
from rocprof_py.runtime import api as runtime

CPU, ROCM = 1, 10
"""Values of `DLDeviceType`."""
_NO_WAIT = -1
_UNSIGNED = 1
_NARROW_FLOATS = {
    "bfloat16": 4,
    "float8_e4m3fn": 10,
    "float8_e4m3fnuz": 11,
    "float8_e5m2": 12,
    "float8_e5m2fnuz": 13,
}
"""The `DLDataTypeCode` of each type that NumPy has only from ml_dtypes. These pass NumPy as integers."""
_TENSOR_OFFSETS = {b"dltensor": 0, b"dltensor_versioned": 32}

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Tensor(ctypes.Structure):
    """The start of a `DLTensor`."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
    )


def _tensor(capsule: object) -> _Tensor:
    name = _name_of(capsule)
    return _Tensor.from_address(_pointer_in(capsule, name) + _TENSOR_OFFSETS[name])


def export(
    view: NumpyArray,
    ordinal: int,
    producer: streams.StreamLike,
    consumer: int | None,
    max_version: tuple[int, int] | None,
) -> Any:
    """A capsule for device memory, whose pending work the `consumer`'s stream is made to wait for."""
    if consumer != _NO_WAIT and (consumer or 0) != int(producer or 0):
        ready = streams.event(timing=False)
        ready.record(producer)
        ready.wait(streams.external_stream(consumer or 0))
    code = _NARROW_FLOATS.get(view.dtype.name)
    plain: Any = view.view(f"u{view.itemsize}") if code else view
    has_versions = np.lib.NumpyVersion(np.__version__) >= "2.1.0"
    capsule = plain.__dlpack__(max_version=max_version) if has_versions else plain.__dlpack__()
    tensor = _tensor(capsule)
    tensor.device_type, tensor.device_id, tensor.code = ROCM, ordinal, code or tensor.code
    return capsule


class _Offer:
    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __dlpack__(self, **wishes: object) -> object:
        return self._capsule


def view_from(source: Any, stream: streams.StreamLike) -> NumpyArray:
    """NumPy's view of another package's array, whose pending work `stream` waits for."""
    if not hasattr(source, "__dlpack__") or source.__dlpack_device__()[0] == CPU:
        raise RocprofError(
            f"this {type(source).__name__} is not an array on the device that offers DLPack",
            remedy="hip.to_device copies an array from the host.",
        )
    capsule = source.__dlpack__(stream=int(stream or 0) or None)
    tensor = _tensor(capsule)
    device_type, code = tensor.device_type, tensor.code
    name = next((name for name, own in _NARROW_FLOATS.items() if own == code), None)
    dtype = np.dtype(getattr(importlib.import_module("ml_dtypes"), name)) if name else None
    tensor.device_type, tensor.code = CPU, _UNSIGNED if name else code
    owner = np.from_dlpack(_Offer(capsule))  # type: ignore[arg-type]
    tensor.device_type, tensor.code = device_type, code
    if owner.size and runtime.find_allocation(address_of(owner)) is None:
        raise RocprofError(f"this {type(source).__name__} is not in the simulated GPU's memory")
    return view_of(address_of(owner), owner.shape, owner.strides, dtype or owner.dtype, owner)
