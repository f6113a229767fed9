"""What the two kinds of kernel share: the launch's shape, and NumPy arrays as arguments."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rocprof_py.gcd import Shape
from rocprof_py.hip.allocations import NumpyArray
from rocprof_py.hip.arrays import DeviceArray, as_cuda_array, is_cuda_array, to_device
from rocprof_py.hip.errors import BadType, BadValue
from rocprof_py.hip.streams import StreamLike


def dimensions(given: Any, role: str) -> Shape:
    """An integer, or up to three, as x, y and z."""
    if type(given) is int:
        return given, 1, 1
    if type(given) is tuple and 0 < len(given) < 4 and set(map(type, given)) == {int}:
        x, y, z = (*given, 1, 1)[:3]
        return x, y, z
    sizes = tuple(given) if isinstance(given, tuple | list | np.ndarray) else (given,)
    if not 1 <= len(sizes) <= 3 or not all(isinstance(size, int | np.integer) for size in sizes):
        remedy = "Use // or math.ceil in place of / to compute it."
        kind = BadType if 1 <= len(sizes) <= 3 else BadValue
        raise kind(f"{role} has to be one to three integers, not {given!r}", remedy=remedy)
    x, y, z = (*map(int, sizes), 1, 1)[:3]
    return x, y, z


@dataclass(frozen=True)
class InOut:
    """A NumPy array as an argument that is copied to the device and back, as a bare one is."""

    value: NumpyArray
    copies_in: ClassVar[bool] = True
    copies_back: ClassVar[bool] = True


class In(InOut):
    """A NumPy array that the kernel only reads."""

    copies_back = False


class Out(InOut):
    """A NumPy array that the kernel only writes."""

    copies_in = False


def wrap_arg(value: Any, default: type[InOut] = InOut) -> InOut:
    return value if isinstance(value, InOut) else default(value)


class Staging:
    """The NumPy arrays among a launch's arguments, which go to the device and come back afterwards."""

    def __init__(self, stream: StreamLike) -> None:
        self._stream = stream
        self._arrays: dict[int, tuple[InOut, DeviceArray]] = {}

    def on_device(self, array: Any) -> DeviceArray:
        wanted = wrap_arg(array)
        if is_cuda_array(wanted.value):
            return as_cuda_array(wanted.value)
        if id(array) not in self._arrays:
            self._arrays[id(array)] = wanted, to_device(wanted.value, self._stream, copy=wanted.copies_in)
        return self._arrays[id(array)][1]

    def copy_back(self) -> None:
        for wanted, copy in self._arrays.values():
            if wanted.copies_back and wanted.value.flags.writeable:
                copy.copy_to_host(wanted.value)
