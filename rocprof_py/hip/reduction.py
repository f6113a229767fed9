"""`@hip.reduce`: a binary function as a reduction over an array."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from rocprof_py.compiler.python import intrinsics as device
from rocprof_py.errors import RocprofError
from rocprof_py.hip.arrays import DeviceArray, device_array, to_device
from rocprof_py.hip.kernels import Kernel
from rocprof_py.hip.streams import StreamLike

_THREADS = 256
_BLOCKS = 1024


class Reduce:
    """Reduces a one-dimensional array with an associative and commutative function of two values."""

    def __init__(self, functor: Callable[[Any, Any], Any]) -> None:
        functools.update_wrapper(self, functor, updated=())
        combine = Kernel(functor, device=True)

        def reduce_blocks(values: Any, results: Any, init: Any, is_last: bool) -> None:
            partial = device.shared.array(_THREADS, results.dtype)
            thread, position, step = device.threadIdx.x, device.grid(1), device.gridsize(1)
            live = min(values.size - (position - thread), _THREADS)
            if thread < live:
                total = values[position]
                for index in range(position + step, values.size, step):
                    total = combine(total, values[index])
                partial[thread] = total
            half = _THREADS // 2
            while half:
                device.syncthreads()
                if thread < half and thread + half < live:
                    partial[thread] = combine(partial[thread], partial[thread + half])
                half //= 2
            if thread == 0:
                results[device.blockIdx.x] = combine(partial[0], init) if is_last else partial[0]

        self._kernel = Kernel(reduce_blocks)

    def __call__(
        self,
        arr: Any,
        size: int | None = None,
        res: DeviceArray | None = None,
        init: Any = 0,
        stream: StreamLike = 0,
    ) -> Any:
        """The result of combining `init` and the first `size` elements. With `res`, it goes to `res[0]`."""
        if arr.ndim != 1:
            raise RocprofError(
                f"a reduction takes an array of one dimension, not {arr.ndim}", remedy="Use ravel()."
            )
        values, init = to_device(arr[:size], stream), arr.dtype.type(init)
        result = device_array(1, arr.dtype, stream=stream) if res is None else res
        if values.size == 0:
            result[0] = init
        else:
            blocks = min(-(-values.size // _THREADS), _BLOCKS)
            partials = device_array(blocks, arr.dtype, stream=stream)
            self._kernel[blocks, _THREADS, stream](values, partials, init, False)
            self._kernel[1, _THREADS, stream](partials, result, init, True)
        return result[0] if res is None else None
