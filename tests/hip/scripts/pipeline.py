"""Streams, events, pinned arrays and kernels made by a factory."""

import numpy as np
from numba import cuda, float32
from numba.cuda.cudadrv.devicearray import DeviceNDArray


def make_partial_sum(threads):
    @cuda.jit("void(f4[::1], f4[:])", fastmath=True)
    def partial_sum(values, sums):
        cache = cuda.shared.array((threads,), float32)
        s = 0.0
        for i in range(cuda.grid(1), len(values), cuda.gridsize(1)):
            s += values[i]
        tid = cuda.threadIdx.x
        cache[tid] = s
        cuda.syncthreads()
        i = cuda.blockDim.x // 2
        while i > 0:
            if tid < i:
                cache[tid] += cache[tid + i]
            cuda.syncthreads()
            i //= 2
        if tid == 0:
            cuda.atomic.add(sums, 0, cache[0])

    return partial_sum


@cuda.jit
def divide(values, by):
    if (i := cuda.grid(1)) < values.shape[0]:
        values[i] /= by[0]


partial_sum = make_partial_sum(128)
arrays = [np.full(5000, i + 1, dtype="float32") for i in range(3)]
begin, end = cuda.event(timing=True), cuda.event()
begin.record()
with cuda.defer_cleanup(), cuda.pinned(*arrays):
    for array in arrays:
        stream = cuda.stream()
        with stream.auto_synchronize():
            values = cuda.to_device(array, stream=stream)
            total = cuda.to_device([np.float32(0)], stream=stream)
            assert isinstance(values, DeviceNDArray)
            partial_sum[4, 128, stream](values, total)
            divide.forall(array.size, stream=stream)(values, total)
            values.copy_to_host(array, stream=stream)
end.record()
end.synchronize()
assert cuda.event_elapsed_time(begin, end) > 0
np.testing.assert_allclose(arrays, 1 / 5000)
