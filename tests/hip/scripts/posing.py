"""AMD's numba.hip, posing as CUDA, with a spin lock and NumPy functions in a kernel."""

import numpy as np
from numba import hip

hip.pose_as_cuda()

from numba import cuda, types  # noqa: E402


@cuda.jit
def count(total, mutex):
    if cuda.threadIdx.x == 0:
        while cuda.atomic.compare_and_swap(mutex, 0, 1) != 0:
            pass
        cuda.threadfence()
        total[0] += np.int32(1)
        cuda.threadfence()
        cuda.atomic.exch(mutex, 0, 0)


@hip.jit(types.void(types.float64[:, ::1], types.float64[:, ::1]))
def sines(x, out):
    np.sin(x[hip.blockIdx.x], out[hip.blockIdx.x])
    out[hip.blockIdx.x][0] = x[hip.blockIdx.x][-1]


total = cuda.managed_array(1, np.int64)
total[0] = 0
count[20, 16](total, cuda.to_device(np.zeros(1, np.int64)))
cuda.synchronize()
assert total[0] == 20

x, out = np.arange(12.0).reshape(3, 4), np.zeros((3, 4))
sines[3, 1](x, out)
np.testing.assert_allclose(out, np.column_stack([x[:, -1], np.sin(x[:, 1:])]))
