"""Memory and a stream from hip-python, a Numba kernel and an OpenCL one, all on one runtime."""

import numpy as np
from hip import hip as bindings
from numba import hip

from rocprof_py.hip import RawKernel


@hip.jit
def square(values):
    values[hip.grid(1)] *= values[hip.grid(1)]


halve = RawKernel(
    "kernel void halve(global uint2* v) { v[get_global_id(0)] /= 2; }", "halve", language="opencl"
)

_, memory = bindings.hipMalloc(1024)
_, queue = bindings.hipStreamCreate()
bindings.hipMemsetD32(memory, 6, 256)
values = memory.configure(_force=True, shape=(256,), typestr="<u4")
square[1, 256, hip.external_stream(int(queue))](values)
bindings.hipDeviceSynchronize()
halve(2, 64, (values,))
np.testing.assert_array_equal(hip.as_cuda_array(values).copy_to_host(), np.full(256, 18))
