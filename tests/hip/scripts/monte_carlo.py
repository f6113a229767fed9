"""Random numbers, a reduction and device queries."""

import math
import warnings

import numba
import numpy as np
from numba import cuda
from numba.core.errors import NumbaPerformanceWarning
from numba.cuda.random import create_xoroshiro128p_states, xoroshiro128p_uniform_float32

warnings.simplefilter("ignore", category=NumbaPerformanceWarning)
print(numba.__version__, cuda.gpus)
assert cuda.is_available() and cuda.detect()
gpu = cuda.get_current_device()
print(gpu.name.decode(), gpu.compute_capability, cuda.current_context().get_memory_info())


@cuda.jit(debug=True, opt=False)
def compute_pi(states, iterations, out):
    thread, inside = cuda.grid(1), 0
    for _ in range(iterations):
        x = xoroshiro128p_uniform_float32(states, thread)
        y = xoroshiro128p_uniform_float32(states, thread)
        if x**2 + y**2 <= 1.0:
            inside += 1
    out[thread] = 4.0 * inside / iterations


@cuda.reduce
def total(a, b):
    return a + b


with cuda.gpus[0]:
    out = cuda.device_array(gpu.WARP_SIZE * 16, dtype=numba.float32)
    compute_pi[16, gpu.WARP_SIZE](create_xoroshiro128p_states(out.size, seed=1), 100, out)
    assert abs(total(out) / len(out) - math.pi) < 0.02
    assert np.isclose(out[0], np.asarray(out)[0])
cuda.close()
