"""Allocations that live as long as the arrays on them, and NumPy's view of a raw address."""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from rocprof_py.errors import RocprofError
from rocprof_py.hip import modules
from rocprof_py.hip.errors import BadType
from rocprof_py.runtime import api as runtime
from rocprof_py.runtime.host import calls

NumpyArray = npt.NDArray[Any]

_released: list[tuple[Callable[[int], None], int, calls.Process]] = []
_RELEASE_BATCH = 10
_RELEASE_BYTES = 256 << 20
_deferrals = 0
_released_bytes = 0


class Block:
    """An allocation. As in Numba, it is freed in a batch some time after its last array goes.

    Freeing waits for the device, which should not happen wherever the garbage collector happens to run.
    """

    def __init__(self, size: int, allocate: Callable[[int], int], free: Callable[[int], None]) -> None:
        if not _deferrals and (len(_released) >= _RELEASE_BATCH or _released_bytes >= _RELEASE_BYTES):
            free_released()
        try:
            self.address = allocate(size)
        except runtime.HipError:
            if not _released:
                raise
            free_released()
            self.address = allocate(size)
        self._size, self._entry = size, (free, self.address, calls.current().process)

    def __del__(self) -> None:
        global _released_bytes
        if getattr(self, "address", 0) and not sys.is_finalizing():
            _released.append(self._entry)
            _released_bytes += self._size


def free_released() -> None:
    """Free the allocations that no array uses any more, and the modules of the kernels that are gone."""
    global _released_bytes
    _released_bytes = 0
    modules.unload_released()
    while _released:
        free, address, process = _released.pop(0)
        if process is calls.current().process:
            with contextlib.suppress(runtime.HipError):  # The program may have reset the device.
                free(address)


@contextlib.contextmanager
def defer_cleanup() -> Iterator[None]:
    """Free no memory inside a `with` block, since freeing waits for the device."""
    global _deferrals
    _deferrals += 1
    try:
        yield
    finally:
        _deferrals -= 1


class _Window:
    """Presents raw memory to NumPy, and keeps its owner alive."""

    def __init__(self, interface: dict[str, Any], owner: object) -> None:
        self.__array_interface__ = interface
        self.owner = owner


def view_of(
    address: int, shape: Sequence[int], strides: Sequence[int] | None, dtype: np.dtype[Any], owner: object
) -> NumpyArray:
    """A NumPy array on the memory at an address. Device addresses are valid on the host."""
    if not math.prod(shape):
        return np.empty(shape, dtype)
    if not address:
        raise RocprofError(f"an array of shape {tuple(shape)} has a null pointer for its data")
    interface = {
        "data": (address, False),
        "shape": tuple(shape),
        "strides": strides and tuple(strides),
        "typestr": f"|V{dtype.itemsize}",
        "version": 3,
    }
    return np.asarray(_Window(interface, owner)).view(dtype)


def allocate_array(
    shape: int | Sequence[int],
    dtype: np.dtype[Any],
    strides: Sequence[int] | None,
    order: str,
    allocate: Callable[[int], int],
    free: Callable[[int], None] = runtime.free,
) -> NumpyArray:
    """A NumPy array on a new allocation."""
    lengths = _lengths(shape)
    if strides is None and order == "F":
        return allocate_array(lengths[::-1], dtype, None, "C", allocate, free).T
    if order not in ("C", "F") or (strides and (len(strides) != len(lengths) or min(strides) < 0)):
        raise RocprofError(f"an array of shape {lengths} cannot have order {order!r} and strides {strides}")
    size = math.prod(lengths) * dtype.itemsize
    if strides and size:
        size = dtype.itemsize + sum(
            (length - 1) * stride for length, stride in zip(lengths, strides, strict=True)
        )
    block = Block(size, allocate, free)
    return view_of(block.address, lengths, strides, dtype, block)


def _lengths(shape: Any) -> tuple[int, ...]:
    lengths = tuple(shape) if isinstance(shape, Sequence | np.ndarray) else (shape,)
    if not all(isinstance(length, int | np.integer) and length >= 0 for length in lengths):
        raise BadType(f"{shape!r} is not a shape", remedy="Give an integer, or a tuple of integers.")
    return tuple(map(int, lengths))


def address_of(array: NumpyArray) -> int:
    address: int = array.__array_interface__["data"][0]
    return address


def order_of(array: Any) -> Literal["C", "F"]:
    """F for an array whose first axis has the shortest steps, else C."""
    steps = [abs(step) for step, length in zip(array.strides, array.shape, strict=True) if length > 1]
    return "F" if len(steps) > 1 and 0 < steps[0] < steps[-1] else "C"


class Deallocations:
    """The allocations that wait to be freed, which `clear` does."""

    clear = staticmethod(free_released)

    def __len__(self) -> int:
        return len(_released)
